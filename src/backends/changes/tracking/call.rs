//! A call, as the record is told of it.

use std::path::{Path, PathBuf};

use crate::backends::changes::store::Origin;
use crate::base::paths::real_place;
use crate::shell::Line;

/// What is known of a call before it runs. Its paths are absolute, with the links of their folders resolved.
pub struct Call {
    pub origin: Origin,
    /// For a file tool, all that it will change. For a command, what it plainly names to change or remove.
    pub paths: Vec<PathBuf>,
    /// Those of the paths that a command is told to move.
    pub moved: Vec<PathBuf>,
    /// Each of those with a path that it may get, where nothing is yet.
    pub destinations: Vec<(PathBuf, PathBuf)>,
    /// What a command may make copies of.
    pub copied: Vec<PathBuf>,
    /// Whether it unpacks or copies files with their old times.
    pub keeps_times: bool,
    /// Whether a program that lives on may write through a mapping, of which no watcher hears.
    pub needs_scan: bool,
}

impl Call {
    pub fn of(origin: Origin) -> Self {
        Self {
            origin,
            paths: Vec::new(),
            moved: Vec::new(),
            destinations: Vec::new(),
            copied: Vec::new(),
            keeps_times: false,
            needs_scan: false,
        }
    }

    pub fn of_file_tool(paths: Vec<PathBuf>) -> Self {
        Self { paths, ..Self::of(Origin::FileTool) }
    }

    /// Outside the workspace only what a command takes away counts, since that may be how a file comes in.
    pub fn of_command(origin: Origin, line: &Line, workspace: &Path) -> Self {
        let operands = line.operands();
        let real = |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().map(|path| real_place(path)));
        let moved = real(operands.moved);
        let mut paths = moved.clone();
        paths.extend(real(operands.removed));
        paths.retain(|path| path.symlink_metadata().is_ok());
        paths.extend(real(operands.changed).into_iter().filter(|path| path.starts_with(workspace)));
        let destinations = operands.destinations.iter().filter(|(_, place)| place.symlink_metadata().is_err());
        let destinations = destinations.map(|(source, place)| (real_place(source), real_place(place))).collect();
        let copied = real(operands.copied);
        Self { paths, moved, destinations, copied, keeps_times: operands.keeps_times, ..Self::of(origin) }
    }

    /// A program that runs on the session's behalf without being a tool's call.
    pub fn titled(title: &str) -> Self {
        Self::of(Origin::Call { id: String::new(), title: title.into() })
    }
}
