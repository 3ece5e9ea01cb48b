//! Keeping the repositories within their size, oldest records first.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use super::objects::Id;
use super::tree::Node;
use super::{Repository, WORKSPACE, all_in, record};
use crate::base::dirs::Dirs;
use crate::config::Settings;

/// About how many bytes the objects take, which spares counting them after each turn.
const SIZE: &str = "size";
/// And how many the last pruning had to leave.
const LEFT: &str = "left";
const KEPT_FOR: Duration = Duration::from_hours(30 * 24);

/// The bytes that each workspace's repository can lose. They go only with `removes`.
pub fn collect_garbage(dirs: &Dirs, settings: &Settings, removes: bool) -> Result<Vec<(PathBuf, u64)>> {
    let mut found = Vec::new();
    for folder in fs::read_dir(all_in(dirs)).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let Ok(root) = fs::read(folder.join(WORKSPACE)) else { continue };
        let repository = Repository::at(folder.clone(), root.to_path_lossy().into(), dirs, settings);
        found.extend(Some(repository.prune(removes)?).filter(|bytes| *bytes > 0).map(|bytes| (folder, bytes)));
    }
    Ok(found)
}

impl Repository {
    /// It is only an estimate, so nothing is lost if it cannot be written.
    pub(super) fn count_growth(&self) {
        if let growth @ 1.. = self.objects.take_growth() {
            let _ = fs::write(self.folder.join(SIZE), (self.bytes(SIZE) + growth).to_string());
        }
    }

    fn bytes(&self, note: &str) -> u64 {
        self.note(note).and_then(|text| text.parse().ok()).unwrap_or(0)
    }

    /// If it fails, the next turn tries again, and `omp gc` says why.
    pub(super) fn keep_within_capacity(&self) {
        // Many small files can fill it on their own, and then every turn would prune in vain.
        let left = self.bytes(LEFT);
        let most = if left > self.capacity { left + self.capacity / 4 } else { self.capacity };
        if self.bytes(SIZE) > most {
            let _ = self.prune(true);
        }
    }

    /// Returns the bytes that are freed. One that is in use is left alone.
    fn prune(&self, removes: bool) -> Result<u64> {
        let lock = self.lock_file()?;
        if matches!(lock.0.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            return Ok(0);
        }
        let records = fs::read_dir(self.folder.join(record::FOLDER))?.flatten();
        let mut records: Vec<_> = records.map(|entry| entry.path()).collect();
        records.sort();
        let pending = self.pending().map(|record| record.id);
        let (mut kept, mut size, mut doomed, mut is_full) = (HashSet::new(), 0, Vec::new(), false);
        let latest = self.latest().filter(|_| !is_old(&self.folder));
        size += self.reach(latest.map(|(tree, _)| (tree, true)), &mut kept).1;
        for (age, path) in records.into_iter().rev().enumerate() {
            let id = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let is_needed = pending.as_ref() == Some(&id);
            let record = self.record(&id).ok().filter(|_| is_needed || !(is_full || is_old(&path)));
            let Some(record) = record else {
                doomed.push(path);
                continue;
            };
            let trees = [record.before, record.after].into_iter().flatten().map(|tree| (tree, true));
            let versions = record.files.iter().flat_map(|change| [change.from, change.to]).flatten();
            let blobs = versions.filter_map(|version| Some((version.object()?, false)));
            let (added, bytes) = self.reach(trees.chain(blobs), &mut kept);
            // Some room is left, or every turn would have to prune.
            is_full |= age > 0 && size + bytes > self.capacity / 4 * 3;
            if is_full && !is_needed {
                added.iter().for_each(|id| _ = kept.remove(id));
                doomed.push(path);
            } else {
                size += bytes;
            }
        }
        let unused: Vec<_> = self.objects.all().filter(|id| !kept.contains(id)).collect();
        let freed = unused.iter().map(|&id| self.objects.size(id)).sum();
        if removes {
            // Records go first, so that none is left without its objects.
            let half_written = fs::read_dir(self.folder.join("objects"))?.flatten().map(|entry| entry.path());
            let objects = unused.into_iter().map(|id| self.objects.path(id));
            let all = doomed.into_iter().chain(objects).chain(half_written.filter(|path| path.is_file()));
            all.into_iter().try_for_each(fs::remove_file)?;
            [SIZE, LEFT].iter().try_for_each(|note| fs::write(self.folder.join(note), size.to_string()))?;
        }
        Ok(freed)
    }

    /// Adds to `kept` what these objects lead to, each given with whether it is a tree. Returns what was new, and its size.
    fn reach(&self, start: impl IntoIterator<Item = (Id, bool)>, kept: &mut HashSet<Id>) -> (Vec<Id>, u64) {
        let (mut waiting, mut added) = (Vec::from_iter(start), Vec::new());
        while let Some((id, is_tree)) = waiting.pop() {
            if !kept.insert(id) {
                continue;
            }
            added.push(id);
            let entries = is_tree.then(|| self.objects.get_tree(id).ok()).flatten().unwrap_or_default();
            waiting.extend(entries.values().map(|entry| match entry.node {
                Node::File { blob: id, .. } | Node::Link { target: id } => (id, false),
                Node::Folder { tree, .. } => (tree, true),
                Node::Skipped(_) => (Id(gix_hash::ObjectId::empty_blob(id.0.kind())), false),
            }));
        }
        let bytes = added.iter().map(|&id| self.objects.size(id)).sum();
        (added, bytes)
    }
}

fn is_old(path: &Path) -> bool {
    path.metadata().and_then(|found| found.modified()).is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_FOR))
}
