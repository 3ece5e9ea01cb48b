//! Copies of a workspace's files and the records that refer to them, in a private repository of git objects.

mod attributes;
mod format1;
mod log;
mod objects;
mod prune;
mod record;
mod rescued;
mod tree;
mod version;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub use self::attributes::{mode_of, set_mode};
pub use self::log::{Log, LogLine};
pub use self::objects::{BLOCK, Id, Objects};
pub use self::prune::collect_garbage;
pub use self::record::{
    Change, Held, NetChange, Origin, Owner, Record, Source, Step, Unfinished, any_path, net_changes,
};
pub use self::rescued::{Rescued, copy_file, link_or_copy};
pub use self::tree::{Difference, Entry, Tree, UNSETTLED};
pub use self::version::{
    LARGEST_SINGLE, Reason, Uncopied, Version, changed_at, has_other_names, hash, identity_of, is_folder, is_like,
    is_on_same_disk,
};
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::base::private;
use crate::base::spelling::Spelling;
use crate::config::{Settings, keys};

/// Shared by all who write objects, and held alone to prune them.
const LOCK: &str = "lock";
/// The note that names the workspace.
const WORKSPACE: &str = "workspace";
/// The note that names the newest copy of the whole workspace, which spares the next session from reading every file.
const LATEST: &str = "latest";

/// Unlocks when dropped. Closing is not enough: a program that another thread is starting has the file open too.
pub struct LockFile(pub(super) File);

impl Drop for LockFile {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// What omp keeps about one workspace. All sessions there share it, also across processes. All of its methods block.
pub struct Repository {
    /// The workspace, with its links resolved.
    pub root: PathBuf,
    pub(super) home: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) objects: Objects,
    /// Never copied, and never restored.
    private: Vec<PathBuf>,
    pub largest_file: u64,
    pub(super) capacity: u64,
}

impl Repository {
    /// Nothing is written yet.
    pub fn of(dirs: &Dirs, settings: &Settings) -> Self {
        let root = real_path(&dirs.cwd);
        let name = format!("{:.16x}", Sha256::digest(root.as_os_str().as_encoded_bytes()));
        Self::at(real_path(&all_in(dirs)).join(name), root, dirs, settings)
    }

    /// One that writes nothing to disk. It holds a file's content only while the call that changes it is looked at.
    pub fn in_memory(dirs: &Dirs, settings: &Settings) -> Self {
        Self { objects: Objects::in_memory(), ..Self::of(dirs, settings) }
    }

    fn at(folder: PathBuf, root: PathBuf, dirs: &Dirs, settings: &Settings) -> Self {
        let hidden = settings.paths(keys::SANDBOX_DENY_READ, dirs).into_iter();
        let spelling = Spelling::below(&root);
        let private = hidden.chain([dirs.agent.clone(), dirs.logs()]).map(|path| spelling.of(&real_path(&path)));
        let private = private.filter(|path| !root.starts_with(path)).collect();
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

    /// Leaves out these files and folders of omp's own. Sessions with the usual names are left out anyway.
    pub fn without(mut self, paths: Vec<PathBuf>) -> Self {
        let paths = paths.iter().map(|path| real_path(path));
        self.private.extend(paths.filter(|path| !self.root.starts_with(path)));
        self
    }

    pub fn is_on_disk(&self) -> bool {
        self.objects.is_on_disk()
    }

    pub(super) fn is_private(&self, path: &Path) -> bool {
        let is_of_a_session = path.strip_prefix(&self.root).is_ok_and(|inside| inside.iter().any(is_session_name));
        is_of_a_session || self.private.iter().any(|private| path.starts_with(private))
    }

    /// Says which names in `folder` are private. This is quicker than asking about each path of a scan.
    pub(super) fn private_in(&self, folder: &Path) -> impl Fn(&OsStr) -> bool {
        let paths = self.private.iter().filter(|private| private.parent() == Some(folder));
        let names: Vec<_> = paths.filter_map(|private| private.file_name()).collect();
        move |name| is_session_name(name) || names.contains(&name)
    }

    /// Creates the repository if need be. Nothing is pruned until the result is dropped.
    pub(super) fn hold(&self) -> Result<Option<LockFile>> {
        if !self.is_on_disk() {
            return Ok(None);
        }
        let create = || {
            if !self.folder.join(WORKSPACE).exists() {
                for part in ["objects", "refs", log::FOLDER] {
                    private::create_folder(&self.folder.join(part))?;
                }
                fs::write(self.folder.join("HEAD"), "ref: refs/heads/main\n")?;
                fs::write(self.folder.join(WORKSPACE), self.root.as_os_str().as_encoded_bytes())?;
            }
            self.lock_file(LOCK)
        };
        let lock = create().with_context(|| format!("cannot write in {}", self.folder.display()))?;
        // A file system without locks refuses nobody.
        let _ = lock.0.lock_shared();
        Ok(Some(lock))
    }

    pub(super) fn lock_file(&self, name: &str) -> std::io::Result<LockFile> {
        File::options().read(true).append(true).create(true).open(self.folder.join(name)).map(LockFile)
    }

    /// One of the small files beside the objects.
    pub(super) fn note(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(name)).ok()
    }

    /// Replaces a note in one step. A power cut may lose it, so it suits only what can be worked out again.
    pub(super) fn write_note(&self, name: &str, text: &str) -> Result<()> {
        let staged = tempfile::NamedTempFile::new_in(&self.folder)?;
        fs::write(&staged, text)?;
        staged.persist(self.folder.join(name))?;
        Ok(())
    }

    pub(super) fn latest(&self) -> Option<Entry> {
        let (tree, stamp) = serde_json::from_str(&self.note(LATEST)?).ok()?;
        (self.objects.size(tree) > 0).then(|| Entry::of_root(tree, stamp))
    }

    pub(super) fn set_latest(&self, root: Entry) -> Result<()> {
        match root.tree {
            Some(tree) if self.latest() != Some(Entry::of_root(tree, root.stamp)) => {
                self.write_note(LATEST, &serde_json::to_string(&(tree, root.stamp))?)
            }
            _ => Ok(()),
        }
    }

    /// The path as the user knows it.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.root).unwrap_or(path) {
            inside if inside.as_os_str().is_empty() => ".".into(),
            shown => shown.display().to_string().replace('\n', "\\n"),
        }
    }
}

/// Journals and their folders of artifacts are named after the time at which the session began, and its id.
fn is_session_name(name: &OsStr) -> bool {
    const START: &[u8] = b"0000-00-00T00-00-00-000Z_xxxxxxxx";
    let fits = |(byte, wanted): (&u8, &u8)| match wanted {
        b'0' => byte.is_ascii_digit(),
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == wanted,
    };
    name.len() > START.len() && name.as_encoded_bytes().iter().zip(START).all(fits)
}

/// Holds a repository for each workspace.
pub fn all_in(dirs: &Dirs) -> PathBuf {
    dirs.agent.join("checkpoints")
}
