//! Keeping the repositories within their size, oldest records first. What undo has set aside goes only by its age.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use super::{BLOCK, Change, Id, LATEST, LOCK, Record, Repository, Version, WORKSPACE, all_in, net_changes};
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::workspace::changes::git;

/// About how many bytes the objects and records take, which spares counting them after each turn.
const SIZE: &str = "size";
/// Differs after each pruning, which tells other sessions that the objects they know of may be gone.
const PRUNED: &str = "pruned";
/// The folder of what undo has removed or overwritten.
const SET_ASIDE: &str = "undone";
/// Every turn leaves a few outdated listings of folders behind.
const WORTH_NAMING: u64 = 1 << 20;
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// The bytes that each workspace's repository can lose. They go only with `removes`.
pub fn collect_garbage(dirs: &Dirs, settings: &Settings, removes: bool) -> Result<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    for folder in fs::read_dir(all_in(dirs)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(root) = fs::read(folder.join(WORKSPACE)) else { continue };
        let repository = Repository::at(folder.clone(), root.to_path_lossy().into(), dirs, settings);
        let pruned = repository.prune(removes)?;
        let expired = repository.expire_set_aside(removes)?;
        if pruned.has_turns || expired > 0 || pruned.bytes > WORTH_NAMING {
            found.push((folder, pruned.bytes + expired));
        }
    }
    Ok(found)
}

/// What a pruning frees.
#[derive(Default)]
pub struct Pruned {
    bytes: u64,
    has_turns: bool,
}

/// Objects that must be kept together to be of use.
#[derive(Default)]
struct Roots {
    trees: Vec<Id>,
    blobs: Vec<Id>,
    /// Of the record's own file.
    bytes: u64,
}

/// The objects that a pruning keeps so far.
struct Kept<'a> {
    repository: &'a Repository,
    objects: HashSet<Id>,
    size: u64,
}

impl Repository {
    /// Does nothing until `least` bytes are uncounted. It is only an estimate, so a failure loses nothing.
    pub(in crate::workspace::changes) fn count_growth(&self, least: u64) {
        if let growth @ 1.. = self.objects.take_growth(least) {
            let _ = fs::write(self.folder.join(SIZE), (self.size() + growth).to_string());
        }
    }

    fn size(&self) -> u64 {
        self.note(SIZE).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    pub(in crate::workspace::changes) fn last_pruning(&self) -> Option<String> {
        self.note(PRUNED)
    }

    /// If it fails, the next turn tries again, and `omp gc` says why.
    pub(in crate::workspace::changes) fn keep_within_capacity(&self) {
        self.count_growth(0);
        if self.size() > self.capacity {
            let _ = self.prune(true);
        }
    }

    /// A repository that is in use is left alone.
    pub(in crate::workspace::changes) fn prune(&self, removes: bool) -> Result<Pruned> {
        let lock = self.lock_file(LOCK)?;
        if matches!(lock.0.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Ok(Pruned::default());
        }
        let mut kept = Kept { repository: self, objects: HashSet::new(), size: 0 };
        let mut doomed = self.choose(&mut kept)?;
        let has_turns = !doomed.is_empty();
        let unused = self.objects.all().filter(|id| !kept.objects.contains(id));
        // Records go first, so that none is left without its objects.
        doomed.extend(unused.filter_map(|id| self.objects.path(id)));
        let half_written = fs::read_dir(self.folder.join("objects"))?.flatten().map(|entry| entry.path());
        doomed.extend(half_written.filter(|path| path.is_file()));
        let bytes = doomed.iter().map(|path| size_of(path)).sum();
        if removes {
            // A full disk may have no room for the note until the rest has gone. Its absence says the same.
            let _ = fs::remove_file(self.folder.join(PRUNED));
            doomed.into_iter().try_for_each(fs::remove_file)?;
            self.objects.take_growth(0);
            fs::write(self.folder.join(SIZE), kept.size.to_string())?;
            fs::write(self.folder.join(PRUNED), Record::new_id())?;
        }
        Ok(Pruned { bytes, has_turns })
    }

    /// Keeps what fits, the most needed first. Returns the records and notes that go.
    fn choose(&self, kept: &mut Kept) -> Result<Vec<PathBuf>> {
        let ids = self.record_ids()?;
        let pending = self.pending_id().filter(|id| self.read_record(id).is_ok());
        let (in_use, mut ids): (Vec<_>, Vec<_>) =
            ids.into_iter().partition(|id| pending.as_ref() == Some(id) || self.is_live(id));
        for id in in_use {
            kept.add(self.roots_of(&self.read_record(&id)?), u64::MAX);
        }
        let mut doomed = Vec::new();
        let usable = |id: &str| self.read_record(id).ok().filter(|_| !is_old(&self.record_path(id)));
        let mut newest = None;
        if let Some(id) = ids.pop() {
            newest = usable(&id).filter(|record| kept.add(self.roots_for_undo(record), self.capacity));
            if newest.is_none() {
                doomed.push(self.record_path(&id));
            }
        }
        if let Some(tree) = self.latest().and_then(|latest| latest.tree) {
            let roots = Roots { trees: vec![tree], ..Roots::default() };
            if is_old(&self.folder) || !kept.add(roots, self.capacity) {
                doomed.push(self.folder.join(LATEST));
            }
        }
        if let Some(record) = newest {
            kept.add(Roots { bytes: 0, ..self.roots_of(&record) }, self.capacity);
        }
        let mut is_full = false;
        for id in ids.into_iter().rev() {
            let record = usable(&id).filter(|_| !is_full);
            // Some room is left, or every turn would have to prune.
            is_full |= record.as_ref().is_some_and(|record| !kept.add(self.roots_of(record), self.capacity / 4 * 3));
            if is_full || record.is_none() {
                doomed.push(self.record_path(&id));
            }
        }
        Ok(doomed)
    }

    fn roots_of(&self, record: &Record) -> Roots {
        let mut roots = self.roots_for_undo(record);
        roots.blobs.extend(record.steps.iter().flat_map(|step| &step.changes).flat_map(Change::objects));
        roots
    }

    /// Without what the turn left behind, which only a merge or `/diff` reads.
    fn roots_for_undo(&self, record: &Record) -> Roots {
        let mut roots = Roots { bytes: size_of(&self.record_path(&record.id)), ..Roots::default() };
        let replaced = net_changes(&record.steps).into_iter().filter_map(|net| net.change.from);
        roots.blobs.extend(replaced.flat_map(Version::objects));
        roots.blobs.extend(record.steps.iter().flat_map(|step| &step.git).flat_map(git::GitChange::objects));
        if let Some(unfinished) = &record.unfinished {
            roots.trees.extend(unfinished.base.iter().chain(&unfinished.held.trees));
            roots.blobs.extend(&unfinished.held.blobs);
            let named = unfinished.running.iter().flat_map(|owner| &owner.named);
            roots.blobs.extend(unfinished.seen.iter().chain(named).flat_map(Change::objects));
            roots.blobs.extend(unfinished.git.iter().flat_map(git::GitView::objects));
        }
        roots
    }

    pub(in crate::workspace::changes) fn set_aside_folder(&self) -> PathBuf {
        self.folder.join(SET_ASIDE)
    }

    /// Returns the bytes that are freed.
    pub(in crate::workspace::changes) fn expire_set_aside(&self, removes: bool) -> Result<u64> {
        let mut freed = 0;
        let listings = [self.set_aside_folder(), self.rescue_folder()].into_iter().flat_map(fs::read_dir);
        for folder in listings.flatten().flatten().map(|entry| entry.path()) {
            if !is_old(&folder) {
                continue;
            }
            let inside = ignore::WalkBuilder::new(&folder).standard_filters(false).build().flatten();
            freed += inside.map(|entry| size_of(entry.path())).sum::<u64>();
            if removes {
                fs::remove_dir_all(&folder)?;
            }
        }
        Ok(freed)
    }
}

impl Kept<'_> {
    /// Adds all that the roots lead to, unless the whole would then be over `limit`.
    fn add(&mut self, Roots { mut trees, mut blobs, bytes }: Roots, limit: u64) -> bool {
        let objects = &self.repository.objects;
        let mut added = Vec::new();
        while let Some(tree) = trees.pop() {
            if self.objects.insert(tree) {
                added.push(tree);
                for entry in objects.get_tree(Some(tree)).unwrap_or_default().into_values() {
                    trees.extend(entry.tree);
                    blobs.extend(entry.version.objects());
                    blobs.extend(entry.version.uncopied().map(|_| Id::of_empty_file()));
                }
            }
            added.extend(blobs.drain(..).filter(|blob| self.objects.insert(*blob)));
        }
        added.extend(blobs.into_iter().filter(|blob| self.objects.insert(*blob)));
        let size = self.size + bytes + added.iter().map(|&id| objects.size(id)).sum::<u64>();
        if size > limit {
            for id in &added {
                self.objects.remove(id);
            }
            return false;
        }
        self.size = size;
        true
    }
}

fn size_of(path: &Path) -> u64 {
    path.symlink_metadata().map_or(0, |file| file.len().next_multiple_of(BLOCK))
}

fn is_old(path: &Path) -> bool {
    path.metadata().and_then(|found| found.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
}
