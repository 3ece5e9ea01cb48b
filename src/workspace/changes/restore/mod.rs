//! Taking changes back, or making them again, without harm to what anyone else has done.

mod apply;
mod draft;
mod git;
mod leftovers;
mod merge;
mod obstacles;
mod set_aside;
mod uncopied;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;

pub use self::apply::{Outcome, link};
use self::draft::{Draft, Holds};
use self::git::GitPlan;
pub use self::git::GitRefusal;
use self::leftovers::Leftovers;
use super::git::GitChange;
use super::store::{Change, Origin, Reason, Record, Repository, Rescued, Step, Version};

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Back,
    Forward,
}

/// What a restore would do, given the files as they are now. Making one changes nothing in the workspace.
#[derive(Default)]
pub struct Plan {
    /// A folder comes before what is in it.
    pub changes: Vec<Change>,
    /// Who changed each path.
    pub origins: BTreeMap<PathBuf, Origin>,
    /// The paths that keep later changes too.
    pub merged: BTreeSet<PathBuf>,
    pub left: BTreeMap<PathBuf, Left>,
    /// What happens in git repositories, one line for each thing.
    pub git_lines: Vec<String>,
    /// Why some changes are not known, and so stay.
    pub gaps: BTreeSet<String>,
    pub was_cut: bool,
    /// The folder that gets whatever is removed or overwritten.
    pub set_aside: PathBuf,
    /// What should have come back to a path that is left. It is set aside too.
    unrestored: Vec<(PathBuf, Version)>,
    leftovers: Vec<Change>,
    rescued: Rescued,
    git: Vec<GitChange>,
    flips: Vec<(String, bool)>,
}

/// Why a path stays as it is.
#[derive(Clone, PartialEq)]
pub struct Left {
    pub reason: String,
    /// False where staying is right, as for a file that the user keeps, or the output of a build.
    pub is_failure: bool,
}

impl Plan {
    /// Even with no file to change, its turns must be marked as taken back.
    pub fn is_needed(&self) -> bool {
        !self.flips.is_empty() || self.changes_anything()
    }

    /// The `.git` of each repository whose state it changes.
    pub fn git_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.git.iter().map(|change| change.top.join(super::git::FOLDER))
    }

    pub fn changes_anything(&self) -> bool {
        !self.changes.is_empty() || !self.git.is_empty()
    }
}

impl Repository {
    /// Takes back one step, and leaves the rest of its turn standing.
    pub fn plan_for_step(&self, step: Step) -> Result<Plan> {
        let record = Record { steps: vec![step], ..Record::default() };
        Ok(Plan { flips: Vec::new(), ..self.plan(&[(record, Direction::Back)], &[])? })
    }

    /// For the records in the order given. Whatever is at or below a path of `kept` stays, and so does the state of a
    /// repository whose `.git` is among them. It fails if git's state cannot come back with the files.
    pub fn plan(&self, records: &[(Record, Direction)], kept: &[PathBuf]) -> Result<Plan> {
        if records.is_empty() {
            return Ok(Plan::default());
        }
        let _held = self.hold()?;
        let set_aside = self.new_set_aside_folder();
        let git = GitPlan::new(self, records, kept)?;
        let mut holds = Holds::of_kept(kept);
        let leftovers = Leftovers::of(self);
        let changes = records.iter().flat_map(|(record, _)| &record.steps).flat_map(|step| &step.changes);
        let mut uncopied = changes.flat_map(|change| [change.from, change.to]).flatten().filter_map(Version::uncopied);
        let rescued = if uncopied.any(|it| it.reason == Reason::Rescued) { self.rescued() } else { Rescued::default() };
        // A path that cannot be restored may hold others in place, so this goes round until none is added.
        let mut draft = loop {
            let mut draft = Draft::new(self, &leftovers, &rescued, &holds);
            for (record, direction) in records {
                draft.take_record(record, *direction);
            }
            draft.finish(&git.removable, &set_aside);
            match draft.more_holds() {
                Some(more) => holds = more,
                None => break draft.into_plan(),
            }
        };
        git.add_to(&mut draft, self)?;
        let mut plan = Plan { set_aside, rescued, ..draft };
        for (record, direction) in records {
            let is_back = *direction == Direction::Back;
            plan.was_cut |= record.was_cut;
            plan.gaps.extend(record.gaps.iter().cloned());
            plan.flips.push((record.id.clone(), is_back));
            plan.flips.extend(record.flips.iter().map(|(id, is_undone)| (id.clone(), *is_undone != is_back)));
        }
        Ok(plan)
    }
}
