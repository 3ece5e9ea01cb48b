//! Merging a worktree into the branch that it came from.
//!
//! The commits are made first, without touching any file, index or ref. The branch then moves by one fast-forward, so a
//! refusal leaves both checkouts as they were.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::confinement::{Confined, plain_git};
use super::status::{self, Status};
use super::unpatched::Kind;
use super::work::Survey;
use super::{Worktree, listed, reserve};
use crate::base::dirs::variable;
use crate::base::text::counted;
use crate::workspace::git::{Git, excluding};

impl Worktree {
    /// Commits what is uncommitted with `message`, merges, and removes the worktree unless that would lose something.
    /// Returns the report for the user. After an error, nothing has been merged.
    pub async fn merge(&self, message: &str) -> Result<String> {
        let _reserved = reserve(&self.folder)?;
        self.restore(&self.git_outside().await?.git).await?;
        let (base, checkout) = self.destination().await?;
        let target = self.confinement.git(&checkout, self.parent_folder()).await?;
        let own = target.git.in_folder(&self.folder);
        check_idle(&target.git).await?;
        check_idle(&own).await?;
        ensure!(
            status::current_branch(&own).await.as_ref() == Some(&self.branch),
            "Nothing was merged: the worktree has left its branch. Run `git switch {}` in {}, or merge with git",
            self.branch,
            self.folder.display()
        );
        let mut survey = self.survey(&own).await?;
        ensure!(
            survey.conflicted.is_empty(),
            "Nothing was merged: the worktree has unresolved conflicts in {}. Resolve and `git add` them first",
            listed(survey.conflicted.iter().map(|path| path.display()))
        );

        // The hook may format files.
        if !survey.changed.is_empty() && self.run_hook(&target.git, &survey).await? {
            survey = self.survey(&own).await?;
        }

        let mut report = Vec::new();
        let mut tip = survey.head.clone();
        if !survey.changed.is_empty() {
            let new_files = self.check_private(&own, &survey).await?;
            let message = if message.trim().is_empty() { &format!("Work in {}", self.name) } else { message };
            tip = commit(&own, &format!("{}^{{tree}}", survey.snapshot), &[&survey.head], message).await?;
            report.push(format!("Committed {}.", counted(survey.changed.len(), "changed file")));
            if !new_files.is_empty() {
                report.push(format!("New: {}.", listed(new_files.iter().map(|path| path.display()))));
            }
        }
        report.push(self.land(&tip, base, &target).await?);
        match self.clear_up(&tip, &survey, &target.git).await {
            Ok(sentences) => report.extend(sentences),
            Err(error) => report.push(format!("The worktree {} is kept: {error:#}.", self.folder.display())),
        }
        Ok(report.join("\n"))
    }

    /// The branch that it came from, and the checkout that has it.
    async fn destination(&self) -> Result<(&str, PathBuf)> {
        let git = plain_git(&self.folder);
        let by_hand = format!("Commit in the worktree, and run `git merge {}` where you want the work", self.branch);
        let Some(base) = self.base() else { bail!("Nothing was merged: the worktree came from no branch. {by_hand}") };
        ensure!(
            status::commit_of(&git, &format!("refs/heads/{base}")).await.is_some(),
            "Nothing was merged: the branch {base}, which the worktree came from, is gone. {by_hand}"
        );
        let checkouts = status::checkouts(&git).await?;
        if let Some(checkout) = checkouts.into_iter().find(|checkout| checkout.branch.as_deref() == Some(base)) {
            return Ok((base, checkout.folder));
        }
        ensure!(self.origin.exists(), "Nothing was merged: no checkout is on {base}. Run `git switch {base}` in one");
        // A rebase detaches HEAD.
        check_idle(&plain_git(&self.origin)).await?;
        bail!("Nothing was merged: {} is no longer on {base}. Run `git switch {base}` there", self.origin.display())
    }

    /// Brings the commit `tip` into the branch `base`, which `target` has checked out. Says how.
    async fn land(&self, tip: &str, base: &str, target: &Confined) -> Result<String> {
        let git = &target.git;
        let before = git.line(["rev-parse", "--verify", "HEAD"]).await?;
        if status::is_ancestor(git, tip, &before).await {
            return Ok(format!("{base} already has all the commits of {}.", self.branch));
        }
        let (after, way) = if status::is_ancestor(git, &before, tip).await {
            (tip.to_owned(), "by fast-forward")
        } else {
            let tree = self.merged_tree(git, base, &before, tip).await?;
            let message = format!("Merge branch '{}'", self.branch);
            (commit(git, &tree, &[&before, tip], &message).await?, "with a merge commit")
        };
        self.check_way_clear(target, &status::changed_files(git, &before, &after).await?).await?;
        let settings = ["-c", "gc.auto=0", "-c", "maintenance.auto=false"];
        let merge = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-autostash", "--no-overwrite-ignore", &after];
        git.run([&settings[..], &merge].concat()).await.context("Nothing was merged")?;
        Ok(format!("Merged {} into {base} in {}, {way}.", self.branch, git.folder.display()))
    }

    async fn merged_tree(&self, git: &Git, base: &str, ours: &str, theirs: &str) -> Result<String> {
        let merge = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs];
        let outcome = git.attempt(merge).await?;
        let output = String::from_utf8_lossy(&outcome.output);
        let mut fields = output.split_terminator('\0');
        let by_hand = format!("In {}, commit and run `git merge {base}`", self.folder.display());
        match fields.next() {
            Some(tree) if outcome.succeeded => Ok(tree.into()),
            Some(_) => bail!(
                "Nothing was merged: the work conflicts with {base} in {}. {by_hand}, resolve the conflicts, and merge \
                 again",
                listed(fields)
            ),
            // Git has had this command since 2.38.
            None => bail!(
                "Nothing was merged: {base} has moved on, and git cannot try the merge ({}). {by_hand}, and merge again",
                outcome.complaint.lines().next().unwrap_or_default()
            ),
        }
    }

    /// `incoming` are the files that the merge changes.
    async fn check_way_clear(&self, target: &Confined, incoming: &[PathBuf]) -> Result<()> {
        let top = &target.git.folder;
        let status = Status::of(&target.git).await?;
        let mut overlap = Vec::new();
        for path in status.uncommitted() {
            if incoming.iter().any(|other| other.starts_with(path) || path.starts_with(other)) {
                overlap.push(path.display());
            }
        }
        ensure!(
            overlap.is_empty(),
            "Nothing was merged: {} has uncommitted changes to {}, which the merge would overwrite. Commit or stash \
             them, and merge again",
            top.display(),
            listed(overlap)
        );
        // Git would stop halfway at such a file.
        let barred: Vec<_> =
            incoming.iter().filter(|path| target.sandbox.check_write(&top.join(path)).is_err()).collect();
        ensure!(
            barred.is_empty(),
            "Nothing was merged: the sandbox keeps omp from changing {}. Commit in the worktree, look at those, and run \
             `git merge {}` in {}",
            listed(barred.iter().map(|path| path.display())),
            self.branch,
            top.display()
        );
        Ok(())
    }

    /// Moves the worktree's branch to the merged commit `tip`, and removes the worktree if it holds nothing else.
    async fn clear_up(&self, tip: &str, survey: &Survey, outside: &Git) -> Result<Vec<String>> {
        let own = outside.in_folder(&self.folder);
        if tip != survey.head {
            own.run(["update-ref", "-m", "omp: commit to merge", &self.branch_ref(), tip, &survey.head]).await?;
            // The index may hold the only copy of these.
            let unrecorded = survey.leftovers.iter().filter(|(_, kind)| **kind == Kind::Unrecorded);
            let mut reset = Vec::from(["reset", "--quiet", "--", "."].map(OsString::from));
            reset.extend(unrecorded.map(|(path, _)| excluding(self.relative(path))));
            own.run(reset).await?;
        }
        ensure!(
            survey.leftovers.is_empty(),
            "it has what git did not merge: {}. Take what you need, then run `omp worktree discard {}`",
            self.name_leftovers(&survey.leftovers),
            self.name
        );
        self.check_unlocked()?;
        let mut report = self.keep_commits(&own, tip).await?;
        report.extend(self.remove(outside, survey).await?);
        Ok(report)
    }
}

async fn check_idle(git: &Git) -> Result<()> {
    if let Some(operation) = status::unfinished_operation(git).await? {
        bail!(
            "Nothing was merged: {} is in the middle of {operation}. Finish or abort that, and merge again",
            git.folder.display()
        );
    }
    Ok(())
}

/// Makes a commit that no ref leads to yet, as the user if git knows who that is.
async fn commit(git: &Git, tree: &str, parents: &[&str], message: &str) -> Result<String> {
    let mut arguments = Vec::new();
    for (key, fallback) in [("user.name", None), ("user.email", variable("EMAIL"))] {
        let values = git.line(["config", "--get-all", key]).await?;
        // The last value is the one that `Git` adds.
        let own = values.lines().rev().nth(1).filter(|value| !value.is_empty());
        if let Some(value) = own.or(fallback.as_deref()) {
            arguments.extend(["-c".into(), format!("{key}={value}")]);
        }
    }
    arguments.extend(["commit-tree", "--no-gpg-sign", "-m", message].map(String::from));
    for parent in parents {
        arguments.extend(["-p", parent].map(String::from));
    }
    arguments.push(tree.into());
    git.line(arguments).await.context("Nothing was merged, since no commit could be made")
}
