//! Copies of a workspace, in a private repository of git objects. The user's own repository is never opened.

mod apply;
mod changes;
mod listing;
mod objects;
mod plan;
mod prune;
mod record;
mod snapshot;
#[cfg(all(test, unix))]
mod tests;
mod tree;
mod turns;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub use self::changes::{Change, Version};
use self::objects::Objects;
pub use self::plan::{Direction, Plan};
pub use self::prune::collect_garbage;
pub use self::record::Record;
pub use self::turns::Turns;
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::base::spelling::Spelling;
use crate::config::{Settings, keys};

/// The file that names the workspace.
const WORKSPACE: &str = "workspace";

/// Unlocks when dropped. Closing is not enough: a program that another thread is starting has the file open too.
struct LockFile(File);

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// All of its methods block.
pub struct Repository {
    /// The workspace, with its links resolved.
    pub root: PathBuf,
    home: PathBuf,
    folder: PathBuf,
    objects: Objects,
    /// Never copied.
    private: Vec<PathBuf>,
    pub largest_file: u64,
    capacity: u64,
}

impl Repository {
    /// Nothing is written yet.
    pub fn of(dirs: &Dirs, settings: &Settings) -> Self {
        let root = real_path(&dirs.cwd);
        let name = format!("{:.16x}", Sha256::digest(root.as_os_str().as_encoded_bytes()));
        Self::at(all_in(dirs).join(name), root, dirs, settings)
    }

    fn at(folder: PathBuf, root: PathBuf, dirs: &Dirs, settings: &Settings) -> Self {
        let hidden = settings.paths(keys::SANDBOX_DENY_READ, dirs).into_iter();
        let spelling = Spelling::below(&root);
        let private = hidden.chain([dirs.agent.clone()]).map(|path| spelling.of(&real_path(&path))).collect();
        Self {
            root,
            home: real_path(&dirs.home),
            objects: Objects::at(folder.join("objects")),
            folder,
            private,
            largest_file: settings.get(keys::UNDO_MAX_FILE_MB) << 20,
            capacity: settings.get(keys::UNDO_MAX_MB) << 20,
        }
    }

    /// Creates it if need be. Nothing is pruned until the result is dropped.
    fn hold(&self) -> Result<LockFile> {
        let create = || {
            if !self.folder.join(WORKSPACE).exists() {
                let mut builder = fs::DirBuilder::new();
                #[cfg(unix)]
                std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
                for part in ["objects", "refs", record::FOLDER] {
                    builder.recursive(true).create(self.folder.join(part))?;
                }
                fs::write(self.folder.join("HEAD"), "ref: refs/heads/main\n")?;
                fs::write(self.folder.join(WORKSPACE), self.root.as_os_str().as_encoded_bytes())?;
            }
            self.lock_file()
        };
        let lock = create().with_context(|| format!("cannot write in {}", self.folder.display()))?;
        // A file system without locks refuses nobody.
        let _ = lock.0.lock_shared();
        Ok(lock)
    }

    fn lock_file(&self) -> std::io::Result<LockFile> {
        File::options().read(true).append(true).create(true).open(self.folder.join("lock")).map(LockFile)
    }

    /// One of the small files beside the objects.
    fn note(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(name)).ok()
    }

    /// The path as the user knows it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).display().to_string().replace('\n', "\\n")
    }
}

/// Holds a repository for each workspace.
pub fn all_in(dirs: &Dirs) -> PathBuf {
    dirs.agent.join("checkpoints")
}
