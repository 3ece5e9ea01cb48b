//! Changing a repository's state through git's own commands, so that its reflog keeps every commit.

use anyhow::{Result, ensure};

use super::wanted::State;
use super::{index, short};
use crate::workspace::changes::git::{FOLDER, Git, GitChange, Head, Refs};
use crate::workspace::changes::store::{Change, Objects};

const REASON: &str = "omp undo";
/// Its reflog keeps a deleted branch that HEAD was never on, since a branch's own goes with it.
const DELETED: &str = "refs/omp/deleted";

/// All of them or none.
pub fn apply(objects: &Objects, changes: &[GitChange]) -> Result<()> {
    for (index, change) in changes.iter().enumerate() {
        if let Err(error) = apply_one(objects, change) {
            revert(objects, &changes[..index]);
            return Err(error);
        }
    }
    Ok(())
}

fn apply_one(objects: &Objects, change: &GitChange) -> Result<()> {
    let git = Git(&change.top);
    let now = read(&git, objects)?;
    let planned = change.from.map(|from| State::load(from, objects)).transpose()?;
    ensure!(planned.as_ref() == Some(&now), "git's state changed while the list was shown");
    let changed = change_to(&git, &now, &State::load(change.to, objects)?);
    if changed.is_err() {
        revert(objects, std::slice::from_ref(change));
    }
    changed
}

/// As far as git allows.
pub fn revert(objects: &Objects, changes: &[GitChange]) {
    for change in changes {
        let git = Git(&change.top);
        if let (Ok(now), Some(Ok(earlier))) = (read(&git, objects), change.from.map(|from| State::load(from, objects)))
        {
            let _ = change_to(&git, &now, &earlier);
        }
    }
}

/// A linked worktree that has been moved back must tell its repository where it is.
pub fn repair_worktrees(changes: &[Change]) {
    let arrived = changes.iter().filter(|change| change.to.is_some() && change.path.ends_with(FOLDER));
    for top in arrived.filter(|change| change.path.is_file()).filter_map(|change| change.path.parent()) {
        let _ = Git(top).run(&["worktree", "repair"]);
    }
}

fn read(git: &Git, objects: &Objects) -> Result<State> {
    State::load(git.state(objects)?.ok_or_else(|| anyhow::anyhow!("git cannot read {}", git.0.display()))?, objects)
}

fn change_to(git: &Git, now: &State, wanted: &State) -> Result<()> {
    // First, since its lock is the likeliest to be taken.
    index::change(git, &now.index, &wanted.index)?;
    change_refs(git, &now.refs, &wanted.refs)
}

fn change_refs(git: &Git, now: &Refs, wanted: &Refs) -> Result<()> {
    let update = |why: &str, args: &[&str]| git.run(&[&["update-ref", "--create-reflog", "-m", why], args].concat());
    let visited = git.reflog("HEAD");
    let mut branches = now.differing_branches(wanted);
    // Renaming it back keeps its reflog and its upstream.
    for name in branches.clone().into_iter().filter(|name| !wanted.branches.contains_key(*name)) {
        let log = git.reflog(name);
        let was_renamed_from = |earlier: &&&String| {
            let entry = format!("Branch: renamed {earlier} to {name}");
            !now.branches.contains_key(**earlier) && log.iter().any(|(_, why)| *why == entry)
        };
        if let Some(earlier) = branches.iter().find(was_renamed_from).copied() {
            git.run(&["branch", "--move", "--", short(name), short(earlier)])?;
            update(REASON, &[earlier, &wanted.branches[earlier]])?;
            branches.retain(|other| ![name, earlier].contains(other));
        }
    }
    // Deleting comes first, since `a` cannot come back while `a/b` is there.
    for (name, commit) in branches.iter().filter_map(|name| now.branches.get_key_value(*name)) {
        if wanted.branches.contains_key(name) {
            continue;
        }
        if visited.iter().all(|(known, _)| known != commit) {
            update(&format!("{REASON}: deleted {name}"), &[DELETED, commit])?;
        }
        git.run(&["update-ref", "-m", REASON, "-d", name, commit])?;
    }
    for (name, commit) in branches.iter().filter_map(|name| wanted.branches.get_key_value(*name)) {
        update(REASON, &[name, commit, now.branches.get(name).map_or("", String::as_str)])?;
    }
    match &wanted.head {
        head if *head == now.head => {}
        Head::Branch(name) => _ = git.run(&["symbolic-ref", "-m", REASON, "HEAD", name])?,
        Head::Detached(commit) => _ = update(REASON, &["--no-deref", "HEAD", commit])?,
    }
    for (commit, message) in wanted.stashes.iter().rev().filter(|stash| !now.stashes.contains(stash)) {
        update(message, &["refs/stash", commit])?;
    }
    Ok(())
}
