//! What is in the workspace now, going by metadata alone.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;

use super::Repository;
use super::tree::{Reason, UNSETTLED};
use crate::config::keys;

const MOST_ENTRIES: u64 = 1_000_000;
/// A folder with fewer entries at all depths is listed again when needed, which spares remembering it.
pub(super) const LARGE: usize = 100;
/// The coarsest clock of a file system in use, FAT's.
const TICK: Duration = Duration::from_secs(2);

pub(super) struct Listed {
    pub name: OsString,
    /// A folder's stands for all that is in it.
    pub stamp: u64,
    pub shape: Shape,
}

pub(super) enum Shape {
    File { mode: u32 },
    Link,
    Folder { mode: u32, outline: Arc<Outline> },
    Skipped(Reason),
}

/// What is remembered of a folder once it has been listed.
#[derive(Default)]
pub(super) struct Outline {
    pub stamp: u64,
    entries: usize,
    large_folders: BTreeMap<OsString, Arc<Outline>>,
}

/// Files of ignore rules, the one that wins last.
pub(super) type Rules = Vec<Arc<Gitignore>>;

/// The workspace's outline, and what it takes to list its root again.
pub(super) struct Survey<'a> {
    pub outline: Outline,
    pub walk: Walk<'a>,
    pub rules: Rules,
}

pub(super) struct Walk<'a> {
    repository: &'a Repository,
    global: Arc<Gitignore>,
    settled: SystemTime,
    /// Only in the first pass, which meets each file once.
    found: Option<Tally>,
    /// The workspace can grow after that pass.
    pub copied: Tally,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum OverCapacity {
    #[error("it has over {MOST_ENTRIES} files. Put some in .gitignore")]
    Entries,
    #[error("its files take over {0} MB. Put some in .gitignore, or raise {key}", key = keys::UNDO_MAX_MB.name)]
    Megabytes(u64),
}

#[derive(Default)]
pub(super) struct Tally {
    entries: AtomicU64,
    bytes: AtomicU64,
}

impl Tally {
    pub fn add(&self, entries: u64, bytes: u64) {
        self.entries.fetch_add(entries, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn check(&self, capacity: u64) -> Result<()> {
        let [entries, bytes] = [&self.entries, &self.bytes].map(|count| count.load(Ordering::Relaxed));
        ensure!(entries <= MOST_ENTRIES, OverCapacity::Entries);
        ensure!(bytes <= capacity, OverCapacity::Megabytes(capacity >> 20));
        Ok(())
    }
}

impl Repository {
    pub(super) fn survey(&self) -> Result<Survey<'_>> {
        ensure!(!self.home.starts_with(&self.root), "omp works in your home folder or above it. Start it in a project");
        let global = Arc::new(GitignoreBuilder::new(&self.root).build_global().0);
        let rules = [vec![global.clone()], self.rules_above()].concat();
        let (found, copied) = (Some(Tally::default()), Tally::default());
        let mut walk = Walk { repository: self, global, settled: SystemTime::now() - TICK, found, copied };
        let outline =
            walk.outline(&self.root, &rules).with_context(|| format!("cannot list {}", self.root.display()))?;
        walk.found.take().unwrap_or_default().check(self.capacity)?;
        Ok(Survey { outline, walk, rules })
    }

    /// Those of a repository that the workspace lies within, unless they ignore all of it.
    fn rules_above(&self) -> Rules {
        let above: Vec<_> = self.root.ancestors().skip(1).collect();
        let Some(top) = above.iter().position(|folder| folder.join(".git").exists()) else { return Vec::new() };
        let own = above[..=top].iter().rev().map(|folder| rules_in(folder, ".gitignore"));
        let rules: Vec<_> = [rules_in(above[top], ".git/info/exclude")].into_iter().chain(own).collect();
        let ignores_all = rules.iter().any(|rules| rules.matched_path_or_any_parents(&self.root, true).is_ignore());
        if ignores_all { Vec::new() } else { rules }
    }
}

impl Walk<'_> {
    fn outline(&self, path: &Path, inherited: &Rules) -> io::Result<Outline> {
        if self.found.as_ref().is_some_and(|found| found.check(self.repository.capacity).is_err()) {
            return Ok(Outline::default());
        }
        let (children, _) = self.list(path, inherited, &Outline::default())?;
        let mut whole = Outline { stamp: stamp_of(&children), entries: children.len(), ..Outline::default() };
        for Listed { name, shape, .. } in children {
            if let Shape::Folder { outline, .. } = shape {
                whole.entries += outline.entries;
                whole.large_folders.extend((outline.entries >= LARGE).then_some((name, outline)));
            }
        }
        Ok(whole)
    }

    /// A folder's children, and the rules that hold within it. What is `known` of it is not walked again.
    pub fn list(&self, path: &Path, inherited: &Rules, known: &Outline) -> io::Result<(Vec<Listed>, Rules)> {
        let named = |entry: io::Result<DirEntry>| entry.map(|entry| (entry.file_name(), entry));
        let entries = fs::read_dir(path)?.map(named).collect::<io::Result<Vec<_>>>()?;
        self.found.iter().for_each(|found| found.add(entries.len() as u64, 0));
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let excluded = has(".git").then(|| rules_in(path, ".git/info/exclude"));
        let own = has(".gitignore").then(|| rules_in(path, ".gitignore"));
        // A repository inside another has only its own rules.
        let mut rules = excluded.map_or_else(|| inherited.clone(), |excluded| vec![self.global.clone(), excluded]);
        rules.extend(own);
        rules.retain(|rules| !rules.is_empty());
        let private = self.repository.private.iter().filter(|private| private.parent() == Some(path));
        let private: Vec<_> = private.filter_map(|private| private.file_name()).collect();
        let listed = entries.into_par_iter().filter_map(|(name, entry)| {
            let is_private = private.contains(&&*name);
            self.entry(name, &entry, &rules, is_private, known)
        });
        Ok((listed.collect(), rules))
    }

    /// `None` if it has gone.
    fn entry(
        &self,
        name: OsString,
        entry: &DirEntry,
        rules: &Rules,
        is_private: bool,
        known: &Outline,
    ) -> Option<Listed> {
        let metadata = match entry.metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return None,
            Err(_) => return Some(Listed { name, stamp: 1, shape: Shape::Skipped(Reason::Unreadable) }),
        };
        let is_ignored = || {
            let path = entry.path();
            let verdict = rules.iter().rev().map(|it| it.matched(&path, metadata.is_dir())).find(|it| !it.is_none());
            verdict.is_some_and(|verdict| verdict.is_ignore())
        };
        let mode = mode_of(&metadata);
        let shape = match () {
            () if is_private => Shape::Skipped(Reason::Private),
            () if name == ".git" => Shape::Skipped(Reason::Git),
            () if !rules.is_empty() && is_ignored() => Shape::Skipped(Reason::Ignored),
            () if metadata.is_dir()
                && let Some(outline) = known.large_folders.get(&name) =>
            {
                Shape::Folder { mode, outline: outline.clone() }
            }
            () if metadata.is_dir() => match self.outline(&entry.path(), rules) {
                Ok(outline) => Shape::Folder { mode, outline: outline.into() },
                Err(_) => Shape::Skipped(Reason::Unreadable),
            },
            () if metadata.is_symlink() => Shape::Link,
            () if !metadata.is_file() => Shape::Skipped(Reason::Special),
            () if metadata.len() > self.repository.largest_file => Shape::Skipped(Reason::Large),
            () => {
                self.found.iter().for_each(|found| found.add(0, metadata.len()));
                Shape::File { mode }
            }
        };
        let (identity, changed) = identity_of(&metadata);
        let stamp = match &shape {
            Shape::Folder { outline, .. } => outline.stamp,
            Shape::Skipped(_) if metadata.is_dir() => hash(identity),
            Shape::File { .. } | Shape::Link if changed > self.settled => UNSETTLED,
            _ => hash((identity, changed, metadata.len(), metadata.modified().ok())),
        };
        Some(Listed { name, stamp, shape })
    }
}

fn rules_in(folder: &Path, file: &str) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    // As in git, a line that makes no sense costs only itself.
    let text = crate::base::files::read_text(&folder.join(file)).ok().flatten().unwrap_or_default();
    text.lines().for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty()).into()
}

pub(super) fn stamp_of(children: &[Listed]) -> u64 {
    let of_child = |Listed { name, stamp, shape }: &Listed| {
        let (mode, reason) = match *shape {
            Shape::File { mode } | Shape::Folder { mode, .. } => (mode, None),
            Shape::Link => (0, None),
            Shape::Skipped(reason) => (0, Some(reason)),
        };
        (*stamp != UNSETTLED).then(|| hash((name, stamp, mode, reason)))
    };
    children.iter().try_fold(0_u64, |sum, child| Some(sum.wrapping_add(of_child(child)?))).map_or(UNSETTLED, hash)
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A number for the file itself, and when anything about it last changed.
#[cfg(unix)]
fn identity_of(metadata: &Metadata) -> (u64, SystemTime) {
    use std::os::unix::fs::MetadataExt;
    let since = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    (metadata.ino(), SystemTime::UNIX_EPOCH + since)
}

#[cfg(windows)]
fn identity_of(metadata: &Metadata) -> (u64, SystemTime) {
    let identity = std::os::windows::fs::MetadataExt::creation_time(metadata);
    (identity, metadata.modified().unwrap_or_else(|_| SystemTime::now()))
}

#[cfg(unix)]
pub(super) fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o7777
}

#[cfg(windows)]
pub(super) fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o555 } else { 0o755 }
}
