//! The files that the agent has edited within a worktree's caches and installed packages. Nothing on disk tells those
//! from what the tools put there, so they are noted as they are edited.

use std::io::Write;
use std::path::{Path, PathBuf};

use gix_object::bstr::ByteSlice;

use super::unpatched::is_cache;
use super::{Worktree, beside};
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::base::private;
use crate::config::Settings;

/// The ending of the list's name. Each path in it ends with a zero.
pub(super) const LIST: &str = "edits";

/// Does nothing outside a worktree.
pub fn note_edits(paths: &[PathBuf], dirs: &Dirs, settings: &Settings) {
    if paths.is_empty() {
        return;
    }
    let Some(worktree) = Worktree::around(dirs, settings) else { return };
    let mut entries = Vec::new();
    for path in paths.iter().map(|path| real_path(path)) {
        let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(&worktree.folder));
        if folders.any(can_be_made_again) {
            entries.extend([path.as_os_str().as_encoded_bytes(), b"\0"].concat());
        }
    }
    if !entries.is_empty() {
        let list = private::file_options().append(true).create(true).open(beside(&worktree.folder, LIST));
        if let Err(error) = list.and_then(|mut list| list.write_all(&entries)) {
            tracing::warn!("cannot note an edit in a worktree's cache: {error}");
        }
    }
}

impl Worktree {
    /// Those that are still there. This blocks.
    pub(super) fn edits(&self) -> Vec<PathBuf> {
        let list = std::fs::read(beside(&self.folder, LIST)).unwrap_or_default();
        list.split_str("\0").map(|path| path.to_path_lossy().into_owned()).filter(|path| path.is_file()).collect()
    }
}

/// Whether a folder is a cache, or holds installed packages.
pub(super) fn can_be_made_again(folder: &Path) -> bool {
    (folder.ends_with("node_modules") && folder.with_file_name("package.json").is_file()) || is_cache(folder)
}
