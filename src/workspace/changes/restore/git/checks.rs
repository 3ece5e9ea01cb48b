//! What forbids giving a repository the state that is wanted.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use gix_object::bstr::ByteSlice;

use super::short;
use super::wanted::State;
use crate::workspace::changes::git::{Git, Head, INTENDED, Index, Refs, SUBMODULE, differing};
use crate::workspace::changes::restore::Plan;
use crate::workspace::changes::store::Repository;

/// How the reflog begins an entry for a commit that was made in this repository.
const MAKERS: [&str; 5] = ["commit", "cherry-pick", "revert", "rebase", "am"];

pub fn check_files(top: &Path, now: &State, wanted: &State, plan: &Plan, repository: &Repository) -> Result<()> {
    let git = Git(top);
    let differing = differing(&now.index, &wanted.index);
    let moves_head = now.refs.commit() != wanted.refs.commit();
    for name in &differing {
        let mut entries = [now, wanted].into_iter().filter_map(|state| state.index.get(*name)).flatten();
        if moves_head || entries.any(|entry| entry.contains(SUBMODULE)) {
            let path = top.join(name.to_path_lossy());
            let mut inside = plan.left.range(path.clone()..).take_while(|(inner, _)| inner.starts_with(&path));
            if let Some((path, left)) = inside.find(|(_, left)| left.is_failure) {
                bail!("{} cannot be restored ({})", repository.name(path), left.reason);
            }
        }
    }
    // Git does not check this itself, and would be left with an index that it cannot commit.
    let entries = differing.iter().filter_map(|path| wanted.index.get(*path)).flatten();
    let files = entries.filter(|entry| !entry.contains(SUBMODULE)).filter_map(|entry| entry.split(' ').nth(2));
    let needed: String = files.map(|object| format!("{object}\n")).collect();
    let is_whole =
        needed.is_empty() || !git.feed(&["cat-file", "--batch-check"], needed.as_bytes())?.contains_str("missing");
    ensure!(is_whole, "git no longer has what was staged");
    Ok(())
}

/// Settings stay as they are, so git would take the files away again at the next checkout, or bring them back.
pub fn check_sparse(git: &Git, now: &Index, wanted: &Index) -> Result<()> {
    let is_skipped =
        |entries: &Vec<String>| entries.iter().any(|entry| entry.trim_start_matches(INTENDED).starts_with(['S', 's']));
    let mut pairs = differing(now, wanted).into_iter().filter_map(|path| now.get(path).zip(wanted.get(path)));
    let changes_marks = pairs.any(|(now, wanted)| is_skipped(now) != is_skipped(wanted));
    ensure!(!(changes_marks && git.has_sparse_patterns()), "the sparse checkout was changed");
    Ok(())
}

pub fn check_pushed(git: &Git, now: &Refs, wanted: &Refs) -> Result<()> {
    if let Head::Detached(commit) = &now.head {
        let staying: Vec<_> = wanted.branches.values().chain(wanted.commit()).collect();
        if let Some(pushed) = first_pushed(git, "HEAD", commit, &staying)? {
            bail!("commit {pushed:.8} has been pushed");
        }
    }
    for (name, commit) in &now.branches {
        let staying: Vec<_> = match wanted.branches.get(name) {
            Some(same) if same == commit => continue,
            Some(earlier) => vec![earlier],
            None => wanted.branches.values().collect(),
        };
        if let Some(pushed) = first_pushed(git, name, commit, &staying)? {
            bail!("commit {pushed:.8} of {} has been pushed", short(name));
        }
    }
    Ok(())
}

/// Among the commits that a branch would lose, one that was made here and that a remote has. One that was only pulled
/// is no obstacle.
fn first_pushed(git: &Git, branch: &str, tip: &str, staying: &[&String]) -> Result<Option<String>> {
    let range: String = staying.iter().map(|commit| format!("^{commit}\n")).chain([format!("{tip}\n")]).collect();
    let lost = git.feed(&["rev-list", "--stdin"], range.as_bytes())?;
    let unpushed = git.feed(&["rev-list", "--stdin", "--not", "--remotes"], range.as_bytes())?;
    let unpushed: HashSet<_> = unpushed.lines().collect();
    let pushed: HashSet<_> = lost.lines().filter(|commit| !unpushed.contains(commit)).collect();
    let log = git.reflog(branch);
    if log.is_empty() {
        return Ok(pushed.iter().next().map(|commit| commit.to_str_lossy().into()));
    }
    let is_made_here = |why: &str| MAKERS.iter().any(|maker| why.starts_with(maker)) || why.contains("Merge made by");
    let mut made = log.into_iter().chain(git.reflog("HEAD")).filter(|(_, why)| is_made_here(why));
    Ok(made.find(|(commit, _)| pushed.contains(commit.as_bytes())).map(|(commit, _)| commit))
}
