//! A call, as the record is told of it.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::originals::Originals;
use super::saves::CommandText;
use crate::base::dirs::Dirs;
use crate::base::paths::real_place;
use crate::conversation::message::Arguments;
use crate::shell::{Line, Targets};
use crate::workspace::changes::store::Origin;

/// What is known of a call before it runs. Its paths are absolute, with the links of their folders resolved.
pub struct Call {
    pub origin: Origin,
    /// For a file tool, all that it will change. For a command, what it plainly names to change or remove.
    pub paths: Vec<PathBuf>,
    /// Those of the paths that a command is told to remove.
    pub removed: Vec<PathBuf>,
    /// Those that it is told to move.
    pub moved: Vec<PathBuf>,
    /// Each of those with a path that it may get, where nothing is yet.
    pub destinations: Vec<(PathBuf, PathBuf)>,
    /// What a command may make copies of.
    pub copied: Vec<PathBuf>,
    /// Its command or its arguments, which may mention any file.
    pub texts: Vec<String>,
    /// The files that a command runs, which may too.
    pub scripts: Vec<PathBuf>,
    /// Where its commands run.
    pub folders: Vec<PathBuf>,
    /// What those texts mention and omp has no copy of. It is filled in when the call begins.
    pub(super) originals: Originals,
    /// Whether it unpacks or copies files with their old times.
    pub keeps_times: bool,
    /// Whether a program that lives on may write through a mapping, of which no watcher hears.
    pub needs_scan: bool,
    /// What a command would destroy, which is kept at any size and wherever it lies.
    pub targets: Targets,
    pub(super) command: Option<CommandText>,
}

impl Call {
    pub fn of(origin: Origin) -> Self {
        Self {
            origin,
            paths: Vec::new(),
            removed: Vec::new(),
            moved: Vec::new(),
            destinations: Vec::new(),
            copied: Vec::new(),
            texts: Vec::new(),
            scripts: Vec::new(),
            folders: Vec::new(),
            originals: Originals::default(),
            keeps_times: false,
            needs_scan: false,
            targets: Targets::default(),
            command: None,
        }
    }

    pub fn of_file_tool(paths: Vec<PathBuf>) -> Self {
        Self { paths, ..Self::of(Origin::FileTool) }
    }

    /// Outside the workspace its paths are only what it takes away, since that may be how a file comes in.
    pub fn of_command(origin: Origin, line: &Line, workspace: &Path) -> Self {
        let operands = line.operands();
        let real = |paths: Vec<PathBuf>| Vec::from_iter(paths.iter().map(|path| real_place(path)));
        let moved = real(operands.moved);
        let mut paths = moved.clone();
        let removed = real(operands.removed);
        paths.extend(removed.iter().cloned());
        paths.retain(|path| path.symlink_metadata().is_ok());
        paths.extend(real(operands.changed).into_iter().filter(|path| path.starts_with(workspace)));
        let destinations = operands.destinations.iter().filter(|(_, place)| place.symlink_metadata().is_err());
        let destinations = destinations.map(|(source, place)| (real_place(source), real_place(place))).collect();
        let copied = real(operands.copied);
        let texts = line.passages.first().cloned().into_iter().collect();
        let scripts = real(operands.scripts);
        Self {
            paths,
            removed,
            folders: operands.folders,
            moved,
            destinations,
            copied,
            texts,
            scripts,
            keeps_times: operands.keeps_times,
            ..Self::of(origin)
        }
    }

    /// With its command line, by which a test or a build is known.
    pub fn running(self, text: &str, folder: PathBuf, dirs: &Dirs) -> Self {
        Self { command: Some(CommandText { text: text.into(), folder, dirs: dirs.clone() }), ..self }
    }

    /// A call of a kernel, or of a tool of a server or an extension.
    pub fn of_tool(origin: Origin, arguments: &Arguments) -> Self {
        let mut texts = Vec::new();
        let mut waiting: Vec<_> = arguments.values().collect();
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) => texts.push(text.clone()),
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.values()),
                _ => {}
            }
        }
        Self { texts, ..Self::of(origin) }
    }

    /// A program that runs on the session's behalf without being a tool's call.
    pub fn titled(title: &str) -> Self {
        Self::of(Origin::Call { id: String::new(), title: title.into() })
    }
}
