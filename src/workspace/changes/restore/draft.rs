//! One attempt at a plan: going through the changes path by path, from what is on disk now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::leftovers::Leftovers;
use super::{Direction, Left, Plan};
use crate::base::spelling::Spelling;
use crate::workspace::changes::git;
use crate::workspace::changes::store::{
    Change, NetChange, Origin, Reason, Record, Repository, Rescued, Source, Uncopied, Version, is_folder, net_changes,
};

const ONLY_COPY: &str = "it came from elsewhere, and may be the only copy";
const SAVED: &str = "you seem to have saved it while a test, a build or a server ran";

/// What must stay where it is.
#[derive(Clone, Default, PartialEq)]
pub struct Holds {
    /// Each with all that is below it.
    pub pinned: BTreeMap<PathBuf, Left>,
    /// Paths that cannot be restored, each with how many steps back that begins. What was moved away from one of them
    /// then or earlier has no place to go back to.
    failed: BTreeMap<PathBuf, usize>,
    /// What those paths were to get back, by [`Version::content_key`].
    stranded: HashSet<u64>,
    /// Originals that are gone and do not come back, so that their copies are all there is.
    lost: BTreeSet<PathBuf>,
}

impl Holds {
    pub fn of_kept(kept: &[PathBuf]) -> Self {
        let left = Left { reason: "you keep it".into(), is_failure: false };
        Self { pinned: kept.iter().map(|path| (path.clone(), left.clone())).collect(), ..Self::default() }
    }
}

pub struct Draft<'a> {
    pub repository: &'a Repository,
    pub spelling: Spelling<'a>,
    earlier_leftovers: &'a Leftovers<'a>,
    pub rescued: &'a Rescued,
    pub holds: &'a Holds,
    /// Those for the next attempt.
    pub next: Holds,
    pub steps: BTreeMap<PathBuf, Change>,
    pub left: BTreeMap<PathBuf, Left>,
    /// The changes that stay for want of a copy.
    pub leftovers: Vec<Change>,
    /// For each `.git` that was moved, where from.
    pub moved_repositories: BTreeMap<PathBuf, PathBuf>,
    /// Of the records that have been gone through.
    steps_taken: usize,
    origins: BTreeMap<PathBuf, Origin>,
    merged: BTreeSet<PathBuf>,
    /// What was moved in and cannot go back. It needs a place once it is known what else comes to its path.
    arrivals: Vec<(PathBuf, Version)>,
    unrestored: Vec<(PathBuf, Version)>,
    /// The files that somebody saved during a call, each with the version before that.
    saved: BTreeMap<PathBuf, Option<Version>>,
    /// What copies were made from.
    originals: BTreeSet<PathBuf>,
    /// The paths that get something back at some point.
    revived: HashMap<PathBuf, Version>,
}

impl<'a> Draft<'a> {
    pub fn new(
        repository: &'a Repository,
        earlier_leftovers: &'a Leftovers<'a>,
        rescued: &'a Rescued,
        holds: &'a Holds,
    ) -> Self {
        Self {
            repository,
            spelling: Spelling::below(&repository.root),
            earlier_leftovers,
            rescued,
            holds,
            next: holds.clone(),
            steps: BTreeMap::new(),
            left: BTreeMap::new(),
            leftovers: Vec::new(),
            moved_repositories: BTreeMap::new(),
            steps_taken: 0,
            origins: BTreeMap::new(),
            merged: BTreeSet::new(),
            arrivals: Vec::new(),
            unrestored: Vec::new(),
            saved: BTreeMap::new(),
            originals: BTreeSet::new(),
            revived: HashMap::new(),
        }
    }

    pub fn take_record(&mut self, record: &Record, direction: Direction) {
        let mut changes = net_changes(&record.steps);
        if direction == Direction::Back {
            changes.reverse();
        }
        self.steps_taken += record.steps.len();
        for change in changes {
            self.take(change, direction);
        }
    }

    fn take(&mut self, NetChange { change, origin, last_step }: NetChange, direction: Direction) {
        let steps_back = self.steps_taken - last_step;
        let Change { path, from, to, source } = change;
        // Records of format 1 may name session files, and know nothing of git's state.
        let is_not_ours = || self.repository.is_private(&path) || path == self.repository.root.join(git::FOLDER);
        if *origin == Origin::WholeTurn && path.starts_with(&self.repository.root) && is_not_ours() {
            return;
        }
        if source == Some(Source::Saved) {
            self.saved.extend((direction == Direction::Back).then_some((path, from)));
            return;
        }
        let (base, wanted) = if direction == Direction::Back { (to, from) } else { (from, to) };
        let source = source.filter(|_| direction == Direction::Back);
        let known = self.origins.entry(path.clone()).or_insert_with(|| origin.clone());
        if *known == Origin::FileTool {
            known.clone_from(origin);
        }
        if let Some((pinned, left)) = path.ancestors().find_map(|place| self.holds.pinned.get_key_value(place)) {
            self.left.insert(pinned.clone(), left.clone());
            return self.strand(&path, base, wanted, steps_back);
        }
        if self.left.contains_key(&path) {
            self.unrestored.extend(wanted.map(|version| (path.clone(), version)));
            return self.strand(&path, base, wanted, steps_back);
        }
        if let Some(Source::Path(earlier)) = source.as_ref().filter(|_| path.ends_with(git::FOLDER)) {
            self.moved_repositories.insert(path.clone(), earlier.clone());
        }
        let has_no_way_back = match &source {
            Some(Source::Unknown) => true,
            Some(Source::CopyOf(original)) => {
                self.originals.insert(original.clone());
                wanted.is_none() && self.holds.lost.contains(original)
            }
            Some(Source::Path(earlier)) => {
                !is_folder(base) && self.holds.failed.get(earlier).is_some_and(|since| *since <= steps_back)
            }
            Some(Source::Saved) | None => {
                wanted.is_none()
                    && base.and_then(Version::content_key).is_some_and(|key| self.holds.stranded.contains(&key))
            }
        };
        if let Err(error) = self.step(&path, base, wanted, has_no_way_back) {
            // What other turns did to it is still taken back: one of them may have moved it away.
            let is_partly_done = self.steps.get(&path).is_some_and(|step| step.from != step.to);
            let extent = if is_partly_done { ", so it is restored only in part" } else { "" };
            let is_output = wanted.is_none() && base.and_then(Version::uncopied).is_some_and(is_output);
            self.unrestored.extend(wanted.map(|version| (path.clone(), version)));
            self.strand(&path, base, wanted, steps_back);
            self.left.insert(path, Left { reason: format!("{error:#}{extent}"), is_failure: !is_output });
        }
    }

    fn step(&mut self, path: &Path, mut base: Option<Version>, wanted: Option<Version>, stays: bool) -> Result<()> {
        if !self.steps.contains_key(path) {
            base = self.earlier_leftovers.follow(path, base, &self.spelling)?;
            let now = self.repository.version_like(path, base.or(wanted), &self.spelling)?;
            self.steps.insert(path.into(), Change::new(path, now, now));
        }
        let step = self.steps.get_mut(path).expect("it has just been added");
        if stays && step.to != wanted {
            self.arrivals.extend(step.to.map(|version| (path.into(), version)));
            step.to = wanted;
            return Ok(());
        }
        let (to, is_merged) = self.repository.three_way(base, step.to, wanted)?;
        step.to = to;
        if let Some(version) = to {
            self.revived.insert(path.into(), version);
        }
        if is_merged {
            self.merged.insert(path.into());
        }
        Ok(())
    }

    /// Notes that `path` does not get back what it should.
    fn strand(&mut self, path: &Path, base: Option<Version>, wanted: Option<Version>, steps_back: usize) {
        if wanted.is_some() {
            let since = self.next.failed.entry(path.into()).or_insert(steps_back);
            *since = steps_back.min(*since);
        }
        if base.is_none() {
            self.next.stranded.extend(wanted.and_then(Version::content_key));
        }
    }

    /// Drops the step for `path`.
    pub fn leave(&mut self, path: &Path, left: Left) {
        if let Some(step) = self.steps.remove(path) {
            self.unrestored.extend(step.to.map(|version| (path.into(), version)));
            self.strand(path, None, step.to, 0);
        }
        self.left.insert(path.into(), left);
    }

    /// Drops the steps that cannot be carried out. `removable` are the new repositories that may go, by identity.
    pub fn finish(&mut self, removable: &HashSet<u64>, set_aside: &Path) {
        let arrived: HashSet<_> = self.arrivals.iter().map(|(path, _)| path.clone()).collect();
        self.place_arrivals();
        self.steps.retain(|_, step| step.from != step.to);
        loop {
            let count = self.steps.len();
            self.drop_unpaired(removable, set_aside);
            self.drop_impossible();
            if self.steps.len() == count {
                break;
            }
        }
        self.leftovers.retain(|change| !arrived.contains(&change.path));
        for original in self.originals.iter().filter(|original| !original.exists()) {
            let comes_back = |place: &Path| {
                // Nothing is recorded of what lies in a folder that has no copy.
                let brings_it = |version: &Version| place == original || version.uncopied().is_some();
                self.revived.get(place).is_some_and(brings_it) && !self.next.failed.contains_key(place)
            };
            if !original.ancestors().take_while(|place| !place.exists()).any(comes_back) {
                self.next.lost.insert(original.clone());
            }
        }
        self.keep_repositories_whole();
        self.send_aside(set_aside);
    }

    /// Each stays at its path, or beside it if that is needed for what it had replaced.
    fn place_arrivals(&mut self) {
        // A folder comes before what is in it, which then needs no line of its own.
        self.arrivals.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (path, version) in std::mem::take(&mut self.arrivals) {
            let step = self.steps.get_mut(&path).expect("an arrival has a step");
            let mut place = path.clone();
            if step.to.is_none() {
                step.to = Some(version);
            } else if step.to == Some(version) || is_folder(Some(version)) {
                continue;
            } else {
                while self.steps.contains_key(&place) || place.symlink_metadata().is_ok() {
                    place.add_extension("moved-in");
                }
                self.steps.insert(place.clone(), Change::new(&place, None, Some(version)));
                self.origins.extend(self.origins.get(&path).cloned().map(|origin| (place.clone(), origin)));
            }
            let is_named = |folder: &Path| self.left.get(folder).is_some_and(|left| left.reason == ONLY_COPY);
            if !place.ancestors().any(is_named) {
                self.left.insert(place, Left { reason: ONLY_COPY.into(), is_failure: false });
            }
        }
    }

    /// `None` if this attempt has found none that it did not have.
    pub fn more_holds(&mut self) -> Option<Holds> {
        (self.next != *self.holds).then(|| std::mem::take(&mut self.next))
    }

    pub fn into_plan(self) -> Plan {
        let Self { steps, mut left, origins, merged, mut unrestored, leftovers, saved, .. } = self;
        // That is a guess, so the earlier version is set aside.
        for (path, earlier) in saved {
            unrestored.extend(earlier.map(|version| (path.clone(), version)));
            if !steps.contains_key(&path) {
                left.entry(path).or_insert(Left { reason: SAVED.into(), is_failure: false });
            }
        }
        Plan { changes: steps.into_values().collect(), left, origins, merged, unrestored, leftovers, ..Plan::default() }
    }
}

/// Whether it is what builds and package managers leave, which nobody expects undo to remove.
pub fn is_output(uncopied: Uncopied) -> bool {
    uncopied.reason != Reason::Git
        && (uncopied.is_folder || matches!(uncopied.reason, Reason::Ignored | Reason::Special))
}
