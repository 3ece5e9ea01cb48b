//! Reading records of format 1, which hold two copies of the whole workspace, from before a turn and after it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::Deserialize;

use super::{Change, Id, Origin, Owner, Record, Repository, Source, Step, Unfinished, Version};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    before: Option<Id>,
    /// `None` if omp was killed during the turn.
    after: Option<Id>,
    /// A turn's are those that the file tools changed, wherever they lie. A restore has only these.
    files: Vec<Change>,
    failure: Option<String>,
    was_cut: bool,
    is_undone: bool,
    flips: Vec<(String, bool)>,
}

impl Repository {
    /// A finished one is stored anew, and keeps its age.
    pub(super) fn migrate(&self, id: &str, text: &str, written: SystemTime) -> Result<Record> {
        let Stored { before, after, files, failure, was_cut, is_undone, flips } = serde_json::from_str(text)?;
        let mut record = Record { id: id.into(), was_cut, is_undone, flips, ..Record::default() };
        let began = time_of(id).unwrap_or(written);
        match (failure, before, after) {
            (Some(failure), ..) => _ = record.gaps.insert(failure),
            (None, None, _) => record.steps.push(Step { origin: Origin::Restore, changes: files, git: Vec::new() }),
            (None, Some(before), Some(after)) => {
                let changes = self.changes_between(before, after, files, began)?;
                record.steps.push(Step { origin: Origin::WholeTurn, changes, git: Vec::new() });
            }
            // Nothing says when omp died, so the turn takes in all that has changed since.
            (None, Some(before), None) => {
                let mut named = Vec::new();
                for change in files {
                    if !self.knows(before, &change.path)? {
                        named.push(change);
                    }
                }
                let running = Some(Owner { origin: Origin::WholeTurn, began, named });
                record.unfinished =
                    Some(Unfinished { base: Some(before), running, ..Unfinished::new(SystemTime::now()) });
                return Ok(record);
            }
        }
        if self.save(&record).is_ok() {
            File::options().write(true).open(self.record_path(id))?.set_modified(written)?;
        }
        Ok(record)
    }

    fn changes_between(&self, before: Id, after: Id, files: Vec<Change>, began: SystemTime) -> Result<Vec<Change>> {
        let mut found = Vec::new();
        self.objects.compare_trees(&self.root, Some(before), Some(after), &mut found)?;
        let mut changes: Vec<_> = found.into_iter().map(|difference| difference.change).collect();
        mark_moves(&mut changes, began);
        for change in files {
            if !(self.knows(before, &change.path)? && self.knows(after, &change.path)?) {
                changes.retain(|other| other.path != change.path);
                changes.push(change);
            }
        }
        Ok(changes)
    }

    /// Whether a copy of the workspace says what was at `path`, be it nothing.
    fn knows(&self, tree: Id, path: &Path) -> Result<bool> {
        let Ok(inside) = path.strip_prefix(&self.root) else { return Ok(false) };
        let mut tree = Some(tree);
        for name in inside {
            let Some(entry) = self.objects.get_tree(tree)?.remove(name) else { break };
            if entry.version.uncopied().is_some() {
                return Ok(false);
            }
            tree = entry.tree;
        }
        Ok(true)
    }
}

/// The format does not say what was moved, but a new file that is older than the turn must have been.
fn mark_moves(changes: &mut [Change], began: SystemTime) {
    let content = |version: Option<Version>| version.and_then(Version::content);
    let removed = changes.iter().filter(|change| change.to.is_none());
    let removed: HashMap<_, _> =
        removed.filter_map(|change| Some((content(change.from)?, change.path.clone()))).collect();
    let replaced: HashSet<_> = changes.iter().filter_map(|change| content(change.from)).collect();
    for change in changes.iter_mut().filter(|change| change.from.is_none()) {
        let Some(blob) = content(change.to) else { continue };
        let born = change.path.symlink_metadata().and_then(|file| file.created());
        change.source = match removed.get(&blob) {
            Some(path) => Some(Source::Path(path.clone())),
            None if !replaced.contains(&blob) && born.is_ok_and(|born| born < began) => Some(Source::Unknown),
            None => None,
        };
    }
}

/// An id holds the time at which it was made. File times lag a little behind that clock.
fn time_of(id: &str) -> Option<SystemTime> {
    let (seconds, nanoseconds) = uuid::Uuid::parse_str(id).ok()?.get_timestamp()?.to_unix();
    Some(SystemTime::UNIX_EPOCH + Duration::new(seconds, nanoseconds) - Duration::from_millis(20))
}
