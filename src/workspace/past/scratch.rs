//! The folder that holds what one run in the past writes.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::base::dirs::Dirs;
use crate::base::lock::Lock;
use crate::base::paths::real_path;
use crate::base::private;
use crate::workspace::changes::set_mode;

/// It lies beside the sessions, since a temporary folder may be too small for a build, or unfit for an overlay.
pub struct Scratch {
    path: PathBuf,
    /// Held while it is in use, so that one which a kill has left behind can be told.
    _lock: File,
}

impl Scratch {
    pub fn new(dirs: &Dirs) -> io::Result<Self> {
        let all = dirs.agent.join("past");
        private::create_folder(&all)?;
        let all = real_path(&all);
        // The lock comes before its folder, so a folder without one is nobody's.
        for folder in all.read_dir()?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
            if !File::open(lock_of(&folder)).is_ok_and(|lock| !Lock::Exclusive.take(&lock)) {
                remove(&folder);
            }
        }
        let path = all.join(uuid::Uuid::now_v7().simple().to_string());
        let lock = private::create_file(&lock_of(&path))?;
        Lock::Exclusive.take(&lock);
        private::create_folder(&path)?;
        Ok(Self { path, _lock: lock })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

fn lock_of(folder: &Path) -> PathBuf {
    folder.with_extension("lock")
}

/// What cannot be removed now is tried again before the next run.
fn remove(folder: &Path) {
    // An overlay leaves a folder that nobody may enter, and Go's module cache is read-only.
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = set_mode(&folder, 0o700);
        let entries = folder.read_dir().into_iter().flatten().flatten();
        pending.extend(entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir())).map(|entry| entry.path()));
    }
    let _ = fs::remove_dir_all(folder);
    let _ = fs::remove_file(lock_of(folder));
}
