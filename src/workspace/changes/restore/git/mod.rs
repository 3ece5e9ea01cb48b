//! Bringing HEAD, the branches and the index back with the files, or refusing as a whole.

mod apply;
mod checks;
mod index;
mod wanted;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};

pub use self::apply::{apply, repair_worktrees, revert};
use self::checks::{check_files, check_pushed, check_sparse};
use self::wanted::State;
use super::{Direction, Plan};
use crate::base::text::counted;
use crate::workspace::changes::git::{FOLDER, Git, GitChange, GitState, Head, Refs, differing};
use crate::workspace::changes::store::{Origin, Record, Repository};

#[derive(Debug, thiserror::Error)]
#[error("git's state cannot come back with them, since {why}")]
pub struct GitRefusal {
    pub why: String,
    /// The `.git` to keep, for the files to go back without it.
    pub folder: String,
}

#[derive(Default)]
pub struct GitPlan {
    /// The repositories that the turns made and nobody has used since, by identity.
    pub removable: HashSet<u64>,
    repositories: Vec<Planned>,
    /// It only returns to where the user was, so no commit is newly dropped.
    is_redo: bool,
}

struct Planned {
    top: PathBuf,
    identity: u64,
    now: State,
    /// Or why it cannot be had.
    wanted: Result<State>,
}

impl GitPlan {
    pub fn new(repository: &Repository, records: &[(Record, Direction)], kept: &[PathBuf]) -> Result<Self> {
        let objects = &repository.objects;
        let mut changes = Vec::new();
        for (record, direction) in records {
            let first = changes.len();
            changes.extend(record.steps.iter().flat_map(|step| &step.git).map(|change| (change, *direction)));
            if *direction == Direction::Back {
                changes[first..].reverse();
            }
        }
        let is_redo = records.iter().flat_map(|(record, _)| &record.steps).all(|step| step.origin == Origin::Restore);
        let mut plan = Self { is_redo, ..Self::default() };
        let mut seen = HashSet::new();
        for (first, _) in changes.iter().filter(|(change, _)| seen.insert(change.identity)) {
            let top = locate(first, records);
            if Git(&top).identity().is_none() || is_kept(&top, &repository.root, kept) {
                continue;
            }
            let now = Git(&top).state(objects)?.ok_or_else(|| refusal(repository, &top, "git cannot read it"))?;
            let now = State::load(now, objects)?;
            let mut wanted = Ok(now.clone());
            for (change, direction) in changes.iter().filter(|(change, _)| change.identity == first.identity) {
                let Ok(state) = &mut wanted else { break };
                let to = State::load(change.to, objects)?;
                let moved = match (change.from, direction) {
                    // A submodule or a linked worktree is entered in another repository, which would be left broken.
                    (None, Direction::Back) if state.refs == to.refs && top.join(FOLDER).is_dir() => {
                        plan.removable.insert(first.identity);
                        Ok(())
                    }
                    (None, _) => Ok(()),
                    (Some(_), _) if let Some(obstacle) = &change.obstacle => Err(anyhow!("{obstacle}")),
                    (Some(from), Direction::Back) => state.shift(&to, &State::load(from, objects)?),
                    (Some(from), Direction::Forward) => state.shift(&State::load(from, objects)?, &to),
                };
                wanted = moved.and(wanted);
            }
            plan.repositories.push(Planned { top, identity: first.identity, now, wanted });
        }
        Ok(plan)
    }

    /// Once it is known what becomes of the files.
    pub fn add_to(self, plan: &mut Plan, repository: &Repository) -> Result<()> {
        let own = repository.root.join(FOLDER);
        if own.exists() && plan.left.get(&own).is_some_and(|left| left.is_failure) {
            bail!(refusal(
                repository,
                &repository.root,
                "the turn made the repository, which has been used since or is on another disk than omp's own folder"
            ));
        }
        for Planned { top, identity, now, wanted } in self.repositories {
            let is_held_whole = top != repository.root && plan.left.get(&top).is_some_and(|left| left.is_failure);
            if is_held_whole {
                continue;
            }
            let checked = wanted.and_then(|wanted| {
                check_files(&top, &now, &wanted, plan, repository)?;
                check_sparse(&Git(&top), &now.index, &wanted.index)?;
                if !self.is_redo {
                    check_pushed(&Git(&top), &now.refs, &wanted.refs)?;
                }
                Ok(wanted)
            });
            let wanted = checked.map_err(|why| refusal(repository, &top, &format!("{why:#}")))?;
            // A new repository is set aside as it is.
            let goes =
                self.removable.contains(&identity) && plan.changes.iter().any(|step| step.path == top.join(FOLDER));
            if now == wanted || goes {
                continue;
            }
            let place = if top == repository.root { String::new() } else { format!("{}: ", repository.name(&top)) };
            plan.git_lines.extend(describe(&now, &wanted).into_iter().map(|line| format!("{place}{line}")));
            let from = GitState::put(&repository.objects, &now.refs, &now.index)?;
            let to = GitState::put(&repository.objects, &wanted.refs, &wanted.index)?;
            plan.git.push(GitChange { top, identity, from: Some(from), to, obstacle: None });
        }
        Ok(())
    }
}

/// Where the repository is now, which may be anywhere that the records have had it.
fn locate(change: &GitChange, records: &[(Record, Direction)]) -> PathBuf {
    let steps = records.iter().flat_map(|(record, _)| &record.steps);
    let folders = steps.flat_map(|step| &step.changes).filter(|change| change.path.ends_with(FOLDER));
    let mut tops = [&*change.top].into_iter().chain(folders.filter_map(|change| change.path.parent()));
    tops.find(|top| Git(top).identity() == Some(change.identity)).unwrap_or(&change.top).into()
}

/// In a workspace below the top of its repository, `.git` stands for that repository too.
fn is_kept(top: &Path, root: &Path, kept: &[PathBuf]) -> bool {
    let is_meant =
        |kept: &PathBuf| top.join(FOLDER).starts_with(kept) || (root.starts_with(top) && *kept == root.join(FOLDER));
    kept.iter().any(is_meant)
}

fn refusal(repository: &Repository, top: &Path, why: &str) -> GitRefusal {
    let folder = if repository.root.starts_with(top) { FOLDER.into() } else { repository.name(&top.join(FOLDER)) };
    GitRefusal { why: why.into(), folder }
}

fn describe(now: &State, wanted: &State) -> Vec<String> {
    let mut lines = Vec::new();
    if now.refs.head != wanted.refs.head {
        lines.push(format!("HEAD goes from {} to {}", head_of(&now.refs), head_of(&wanted.refs)));
    }
    for name in now.refs.differing_branches(&wanted.refs) {
        lines.push(match (now.refs.branches.get(name), wanted.refs.branches.get(name)) {
            (Some(from), Some(to)) => format!("branch {} goes from {from:.8} to {to:.8}", short(name)),
            (Some(from), None) => format!("branch {} is deleted, at {from:.8}", short(name)),
            (None, _) => format!("branch {} comes back", short(name)),
        });
    }
    let returning = wanted.refs.stashes.iter().filter(|stash| !now.refs.stashes.contains(stash));
    lines.extend(returning.map(|(_, message)| format!("a stash comes back, as the newest: {message}")));
    if let count @ 1.. = differing(&now.index, &wanted.index).len() {
        lines.push(format!("the index is restored for {}", counted(count, "file")));
    }
    lines
}

fn head_of(refs: &Refs) -> String {
    match &refs.head {
        Head::Branch(name) => short(name).into(),
        Head::Detached(commit) => format!("{commit:.8}"),
    }
}

fn short(branch: &str) -> &str {
    branch.strip_prefix("refs/heads/").unwrap_or(branch)
}
