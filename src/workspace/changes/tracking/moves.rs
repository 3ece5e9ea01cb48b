//! Telling what a call moved to a path from what it made there. Undo must not remove the former, which may be the only
//! copy, unless it can put it back.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::listing::TICK;
use super::originals::Originals;
use crate::workspace::changes::store::{
    Change, Difference, Id, Source, Uncopied, Version, has_other_names, identity_of, is_folder,
};

/// What is known of the call.
pub struct Clues<'a> {
    pub began: SystemTime,
    /// It unpacks or copies files with their old times, so an old time is no sign of a move from another disk.
    pub keeps_times: bool,
    /// The paths that it was told to move.
    pub moved: &'a [PathBuf],
    /// Those that it may have copied, and of which omp has no copy.
    pub copied: &'a [PathBuf],
    /// Those that its text mentions, and of which omp has no copy.
    pub originals: Option<&'a Originals>,
    /// Where a watcher saw something moved in and then replaced.
    pub rewritten_arrivals: BTreeSet<PathBuf>,
}

impl Clues<'_> {
    pub fn of(began: SystemTime) -> Self {
        Self {
            began,
            keeps_times: false,
            moved: &[],
            copied: &[],
            originals: None,
            rewritten_arrivals: BTreeSet::new(),
        }
    }
}

/// The changes, each with its source. `is_elsewhere` says whether the workspace has all these contents at other paths
/// than the given ones.
pub fn trace(
    mut differences: Vec<Difference>,
    clues: &Clues,
    is_elsewhere: impl FnOnce(&HashSet<&Path>, HashSet<Id>) -> bool,
) -> Vec<Change> {
    adopt_copies(&mut differences);
    let origins = Origins::of(&differences);
    let mut changes: Vec<Change> = Vec::new();
    let mut arrived = HashSet::new();
    let mut moved_in: Option<PathBuf> = None;
    let mut moved_whole: Option<PathBuf> = None;
    let mut with_old_times = Vec::new();
    let mut made = Vec::new();
    let mut rewritten = Vec::new();
    for Difference { change, old_identity } in &differences {
        if change.from.is_none() && moved_whole.as_ref().is_some_and(|folder| change.path.starts_with(folder)) {
            continue;
        }
        let mut change = change.clone();
        let now = change.path.symlink_metadata().ok().filter(|_| change.to.is_some());
        if let Some(now) = now.filter(|now| is_another(&change, *old_identity, now)) {
            arrived.insert(identity_of(&now));
            let is_older = now.created().is_ok_and(|born| is_before(born, clues.began));
            if let Some(origin) = origins.by_identity.get(&identity_of(&now)) {
                change.source = Some(Source::Path(origin.path.clone()));
                // There is no copy of what such a folder held, so it can only go back as it is.
                if is_folder(change.to) && change.from.is_none() && origin.from.and_then(Version::uncopied).is_some() {
                    change.to = origin.from;
                    moved_whole = Some(change.path.clone());
                }
            } else if moved_in.as_ref().is_some_and(|folder| change.path.starts_with(folder)) {
                change.source = Some(Source::Unknown);
            } else if let Some(origin) = content(change.to).and_then(|content| origins.by_content.get(&content)) {
                change.source = Some(Source::Path(origin.path.clone()));
            } else if is_older && !has_other_names(&now) {
                change.source = Some(Source::Unknown);
                moved_in = now.is_dir().then(|| change.path.clone());
            } else if !has_other_names(&now) {
                if clues.rewritten_arrivals.contains(&change.path) {
                    rewritten.push(changes.len());
                }
                made.push(changes.len());
                if !clues.keeps_times && now.modified().is_ok_and(|time| is_before(time, clues.began)) {
                    with_old_times.push(changes.len());
                }
            }
        }
        changes.push(change);
    }
    // Between disks a move is a copy and a removal, and so is a move with a rewrite. Only the command may show it.
    let has_vanished = |Difference { change, old_identity }: &&Difference| {
        change.to.is_none() && clues.moved.contains(&change.path) && !arrived.contains(old_identity)
    };
    let vanished: Vec<_> = differences.iter().filter(has_vanished).map(|it| &it.change).collect();
    let originals: Vec<_> = vanished.iter().map(|change| &change.path).chain(clues.copied).collect();
    for &index in &made {
        let change = &mut changes[index];
        let is_namesake = |source: &&&PathBuf| change.path.iter().any(|name| Some(name) == source.file_name());
        change.source =
            originals.iter().find(is_namesake).or(originals.first()).map(|it| Source::CopyOf((*it).clone()));
    }
    // A command that says what it moves needs no such guess.
    if clues.moved.is_empty() {
        for index in rewritten {
            changes[index].source = Some(Source::Unknown);
        }
    }
    if let Some(originals) = clues.originals {
        originals.trace(&mut changes, &arrived);
    }
    let suspects = with_old_times;
    let paths = suspects.iter().map(|&index| &*changes[index].path).collect();
    let contents = suspects.iter().filter_map(|&index| content(changes[index].to)).collect();
    let has_uncopied = suspects.iter().any(|&index| changes[index].to.and_then(Version::uncopied).is_some());
    if !suspects.is_empty() && (has_uncopied || !is_elsewhere(&paths, contents)) {
        for index in suspects {
            changes[index].source = Some(Source::Unknown);
        }
    }
    changes
}

/// An ignored file that is moved into the light gets a copy there, which serves for its old place too.
fn adopt_copies(differences: &mut [Difference]) {
    let had_no_copy = |it: &Difference| it.change.from.and_then(Version::uncopied).filter(|old| !old.is_folder);
    if differences.iter().all(|it| had_no_copy(it).is_none()) {
        return;
    }
    let mut copies = HashMap::new();
    for Difference { change, .. } in differences.iter().filter(|it| it.change.to.and_then(Version::content).is_some()) {
        if let Ok(now) = change.path.symlink_metadata() {
            copies.insert(identity_of(&now), (change.clone(), now));
        }
    }
    for difference in differences {
        if let Some(old) = had_no_copy(difference)
            && let Some((copy, now)) = copies.get(&old.identity)
            && copy.path != difference.change.path
            && Uncopied::of(now, old.reason) == old
        {
            difference.change.from = copy.to;
        }
    }
}

/// The changes that took something from its place.
#[derive(Default)]
struct Origins<'a> {
    by_identity: HashMap<u64, &'a Change>,
    by_content: HashMap<Id, &'a Change>,
}

impl<'a> Origins<'a> {
    fn of(differences: &'a [Difference]) -> Self {
        let mut origins = Self::default();
        for Difference { change, old_identity } in differences.iter().filter(|it| it.change.from.is_some()) {
            origins.by_identity.insert(*old_identity, change);
            if let Some(old) = content(change.from).filter(|old| Some(*old) != content(change.to)) {
                origins.by_content.insert(old, change);
            }
        }
        origins
    }
}

/// Whether what is there now is not just what was there before, changed in place.
fn is_another(change: &Change, old_identity: u64, now: &Metadata) -> bool {
    let is_same_kind = is_folder(change.from) && is_folder(change.to);
    let is_same_content = content(change.to).is_some() && content(change.to) == content(change.from);
    change.from.is_none() || !(identity_of(now) == old_identity || is_same_kind || is_same_content)
}

/// Empty files are all alike, so they show nothing.
fn content(version: Option<Version>) -> Option<Id> {
    version.and_then(Version::content).filter(|content| *content != Id::of_empty_file())
}

/// A round time may have been rounded down by a file system with a coarse clock.
fn is_before(time: SystemTime, began: SystemTime) -> bool {
    let is_round = time.duration_since(UNIX_EPOCH).is_ok_and(|since| since.subsec_nanos() % 10_000_000 == 0);
    time < if is_round { began - TICK } else { began }
}
