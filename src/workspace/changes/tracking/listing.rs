//! The first pass of a scan: what is there now, going by metadata alone. It checks the limits, and remembers only the
//! stamps of large folders.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rayon::prelude::*;

use super::scope::{Rules, Scope};
use super::watch::Watcher;
use crate::config::keys;
use crate::workspace::changes::git;
use crate::workspace::changes::store::{
    BLOCK, Reason, Repository, UNSETTLED, Uncopied, changed_at, has_other_names, hash, identity_of, mode_of,
};

const MOST_ENTRIES: u64 = 1_000_000;
/// A folder with fewer entries at all depths is listed again when needed, which spares remembering it.
pub const LARGE: usize = 100;
/// The coarsest clock of a file system in use, FAT's.
pub const TICK: Duration = Duration::from_secs(2);

pub struct Listed {
    pub name: OsString,
    pub metadata: Metadata,
    /// A folder's stands for all that is in it.
    pub stamp: u64,
    pub shape: Shape,
}

pub enum Shape {
    /// Or a link.
    File,
    Folder(Arc<Outline>),
    LeftOut(Reason),
}

/// What is remembered of a folder once it has been listed.
#[derive(Default)]
pub struct Outline {
    stamp: u64,
    entries: usize,
    large_folders: BTreeMap<OsString, Arc<Outline>>,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum OverCapacity {
    #[error("it has over {MOST_ENTRIES} files. Put some in .gitignore")]
    Entries,
    #[error("its files take over {0} MB. Put some in .gitignore, or raise {key}", key = keys::UNDO_MAX_MB.name)]
    Megabytes(u64),
}

pub struct Lister<'a> {
    repository: &'a Repository,
    scope: &'a Scope,
    settled: SystemTime,
    /// Only in the first pass, which meets each file once.
    census: Option<&'a Census<'a>>,
}

/// What the first pass counts and notes.
pub struct Census<'a> {
    watcher: Option<&'a Watcher>,
    most_bytes: u64,
    entries: AtomicU64,
    bytes: AtomicU64,
    /// The top folders of git repositories.
    pub repositories: Mutex<Vec<PathBuf>>,
    /// Files with several names. They can change through another name, of which their folder hears nothing.
    pub hard_linked: Mutex<Vec<PathBuf>>,
}

impl<'a> Census<'a> {
    pub fn new(watcher: Option<&'a Watcher>, most_bytes: u64) -> Self {
        let (entries, bytes, repositories, hard_linked) = Default::default();
        Self { watcher, most_bytes, entries, bytes, repositories, hard_linked }
    }

    pub fn check(&self) -> Result<(), OverCapacity> {
        if self.entries.load(Ordering::Relaxed) > MOST_ENTRIES {
            return Err(OverCapacity::Entries);
        }
        if self.bytes.load(Ordering::Relaxed) > self.most_bytes {
            return Err(OverCapacity::Megabytes(self.most_bytes >> 20));
        }
        Ok(())
    }

    fn count(&self, path: &Path, metadata: &Metadata, shape: &Shape) {
        self.entries.fetch_add(1, Ordering::Relaxed);
        match shape {
            Shape::LeftOut(Reason::Git) => {
                self.repositories.lock().extend(path.parent().map(PathBuf::from));
            }
            Shape::LeftOut(_) => {}
            Shape::Folder(_) => _ = self.bytes.fetch_add(BLOCK, Ordering::Relaxed),
            Shape::File => {
                self.bytes.fetch_add(metadata.len().next_multiple_of(BLOCK), Ordering::Relaxed);
                if has_other_names(metadata) {
                    self.hard_linked.lock().push(path.into());
                }
            }
        }
    }
}

impl<'a> Lister<'a> {
    pub fn new(repository: &'a Repository, scope: &'a Scope, census: Option<&'a Census<'a>>) -> Self {
        Self { repository, scope, settled: SystemTime::now() - TICK, census }
    }

    /// `rules` are those of the folder that holds `path`. What is `known` of that folder is not walked again.
    pub fn describe(&self, path: &Path, metadata: Metadata, rules: &Rules, known: &Outline) -> Listed {
        let name = path.file_name().unwrap_or_default().to_owned();
        let shape = if name == git::FOLDER {
            Shape::LeftOut(Reason::Git)
        } else if self.scope.leaves_out(path, &metadata, rules) {
            Shape::LeftOut(Reason::Ignored)
        } else if metadata.is_dir() {
            let outline = known.large_folders.get(&name).cloned();
            let outline = outline.map_or_else(|| self.outline(path, rules).map(Arc::new), Ok);
            outline.map_or(Shape::LeftOut(Reason::Unreadable), Shape::Folder)
        } else if !metadata.is_file() && !metadata.is_symlink() {
            Shape::LeftOut(Reason::Special)
        } else if metadata.len() > self.repository.largest_file {
            Shape::LeftOut(Reason::Large)
        } else {
            Shape::File
        };
        if let Some(census) = self.census {
            census.count(path, &metadata, &shape);
        }
        let stamp = match &shape {
            Shape::Folder(outline) => outline.stamp,
            Shape::LeftOut(reason) => Uncopied::of(&metadata, *reason).stamp,
            Shape::File if changed_at(&metadata) > self.settled => UNSETTLED,
            Shape::File => {
                hash((identity_of(&metadata), changed_at(&metadata), metadata.len(), metadata.modified().ok()))
            }
        };
        Listed { name, metadata, stamp, shape }
    }

    fn outline(&self, path: &Path, outer: &Rules) -> io::Result<Outline> {
        if let Some(census) = self.census {
            if census.check().is_err() {
                return Ok(Outline::default());
            }
            // Before the listing, or a change between the two would go unseen.
            if let Some(watcher) = census.watcher {
                watcher.add(path);
            }
        }
        let (children, _) = self.list(path, outer, &Outline::default())?;
        let mut whole = Outline { stamp: stamp_of(&children), entries: children.len(), ..Outline::default() };
        for Listed { name, shape, .. } in children {
            if let Shape::Folder(outline) = shape {
                whole.entries += outline.entries;
                whole.large_folders.extend((outline.entries >= LARGE).then_some((name, outline)));
            }
        }
        Ok(whole)
    }

    /// A folder's children, and the rules that hold within it.
    pub fn list(&self, path: &Path, outer: &Rules, known: &Outline) -> io::Result<(Vec<Listed>, Rules)> {
        let mut entries = fs::read_dir(path)?.collect::<io::Result<Vec<_>>>()?;
        let rules = self.scope.rules_in(path, outer, |name| entries.iter().any(|entry| entry.file_name() == name));
        let is_private = self.repository.private_in(path);
        entries.retain(|entry| !is_private(&entry.file_name()));
        let describe = |entry: DirEntry| match entry.metadata() {
            Ok(metadata) => Some(Ok(self.describe(&entry.path(), metadata, &rules, known))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => Some(Err(error)),
        };
        Ok((entries.into_par_iter().filter_map(describe).collect::<io::Result<_>>()?, rules))
    }
}

pub fn stamp_of(children: &[Listed]) -> u64 {
    let mut sum = 0_u64;
    for Listed { name, metadata, stamp, shape } in children {
        if *stamp == UNSETTLED {
            return UNSETTLED;
        }
        let own = match shape {
            Shape::File => 0,
            Shape::Folder(_) => hash((identity_of(metadata), changed_at(metadata), mode_of(metadata))),
            Shape::LeftOut(reason) => hash((identity_of(metadata), reason)),
        };
        sum = sum.wrapping_add(hash((name, stamp, own)));
    }
    hash(sum)
}
