//! Dropping the steps that the disk would not allow, or that would change something else.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::Left;
use super::draft::Draft;
use crate::base::spelling::Spelling;
use crate::workspace::changes::store::{Change, Repository, is_folder};

type Steps = BTreeMap<PathBuf, Change>;

impl Draft<'_> {
    pub fn drop_impossible(&mut self) {
        let repository = self.repository;
        for path in self.paths() {
            self.check(&path, |step, _| repository.content(step.to).map(drop));
        }
        for path in self.paths().into_iter().rev() {
            if let Some(step) = self.steps.get(&path).filter(|step| !can_be_emptied(step, &self.steps)) {
                let left = Left { reason: "it holds other files".into(), is_failure: step.to.is_some() };
                self.leave(&path, left);
            }
        }
        self.respect_spellings();
        for path in self.paths() {
            self.check(&path, check_reachable);
        }
    }

    pub fn paths(&self) -> BTreeSet<PathBuf> {
        self.steps.keys().cloned().collect()
    }

    fn check(&mut self, path: &Path, check: impl Fn(&Change, &Steps) -> Result<()>) {
        if let Some(Err(error)) = self.steps.get(path).map(|step| check(step, &self.steps)) {
            self.leave(path, Left { reason: format!("{error:#}"), is_failure: true });
        }
    }

    /// Nothing is made whose place another spelling keeps. What was to go in such a folder goes in the one that stays.
    fn respect_spellings(&mut self) {
        let Self { repository, spelling, steps, left, .. } = self;
        let mut unchecked: BTreeSet<_> = steps.keys().cloned().collect();
        while let Some(path) = unchecked.pop_first() {
            let goes = |other: &Path| steps.get(other).is_some_and(|other| other.to.is_none());
            let Some(Err(reason)) = steps.get(&path).map(|step| repository.check_vacant(step, goes, spelling)) else {
                continue;
            };
            let inside = steps.range(path.clone()..).map_while(|(inner, _)| inner.strip_prefix(&path).ok());
            for rest in Vec::from_iter(inside.skip(1).map(PathBuf::from)) {
                let to = steps.remove(&path.join(&rest)).and_then(|step| step.to);
                let place = spelling.of(&path).join(rest);
                if !left.contains_key(&place) {
                    unchecked.insert(place.clone());
                    steps.entry(place.clone()).or_insert(Change::new(&place, None, to)).to = to;
                }
            }
            let is_failure = !is_folder(steps.remove(&path).and_then(|step| step.to));
            left.insert(path, Left { reason: format!("{reason:#}"), is_failure });
        }
        steps.retain(|_, step| step.from != step.to);
    }
}

impl Repository {
    /// Where letter case is ignored, making `foo` would overwrite a `Foo` that stays.
    pub(super) fn check_vacant(&self, step: &Change, goes: impl Fn(&Path) -> bool, spelling: &Spelling) -> Result<()> {
        let listed = spelling.of(&step.path);
        let is_vacant = step.to.is_none() || listed == step.path || goes(&listed) || listed.symlink_metadata().is_err();
        ensure!(is_vacant, "{} has its place", self.name(&listed));
        Ok(())
    }
}

/// True also for a step that removes no folder.
fn can_be_emptied(step: &Change, steps: &Steps) -> bool {
    let is_removed = |entry: fs::DirEntry| steps.get(&entry.path()).is_some_and(|step| step.to.is_none());
    !is_folder(step.from)
        || is_folder(step.to)
        || match fs::read_dir(&step.path) {
            Ok(entries) => entries.flatten().all(is_removed),
            Err(_) => false,
        }
}

/// Writing through a link would change something else.
fn check_reachable(step: &Change, steps: &Steps) -> Result<()> {
    let is_in_the_way = |folder: &Path| match steps.get(folder) {
        Some(step) => !is_folder(step.to),
        None => fs::symlink_metadata(folder).is_ok_and(|found| !found.is_dir()),
    };
    let is_blocked = step.to.is_some() && step.path.ancestors().skip(1).any(is_in_the_way);
    ensure!(!is_blocked, "its folder has been replaced since");
    Ok(())
}
