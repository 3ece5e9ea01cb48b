//! Removing a worktree, after all the work in it has been put somewhere else.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::record::Record;
use super::unpatched::Kind;
use super::work::Survey;
use super::{Worktree, listed, reserve, status};
use crate::workspace::git::Git;

const DISCARDED_REFS: &str = "refs/omp/discarded";
/// Beside the worktrees.
const DISCARDED_FOLDER: &str = ".discarded";

impl Worktree {
    /// Removes the worktree and its branch. Commits and changes are first kept under a ref, and ignored files are moved
    /// aside. Returns the report for the user, which says where they are.
    pub async fn discard(&self) -> Result<String> {
        let _reserved = reserve(&self.folder)?;
        let outside = self.git_outside().await?;
        self.restore(&outside.git).await?;
        self.check_unlocked().context("Nothing was discarded")?;
        let own = outside.git.in_folder(&self.folder);
        let survey = self.survey(&own).await?;
        let mut stuck = survey.leftovers.clone();
        stuck.retain(|path, kind| !self.can_move(path, *kind));
        ensure!(
            stuck.is_empty(),
            "Nothing was discarded, since this cannot be kept elsewhere: {}. Once you have saved all that you want \
             of the worktree, run `git worktree remove --force {}`, and discard again",
            self.name_leftovers(&stuck),
            self.folder.display()
        );
        let tip = if survey.changed.is_empty() { &survey.head } else { &survey.snapshot };
        let staged = self.keep_staged(&own, &survey).await.context("Nothing was discarded")?;
        let mut report = self.keep_commits(&own, tip).await?;
        report.extend(staged);
        let removed = async {
            report.extend(self.move_aside(&survey.leftovers)?);
            self.remove(&outside.git, &survey).await
        };
        let removed = removed.await;
        // Whoever reads of a failure must still learn where the work went.
        let removed = removed.with_context(|| {
            [&report[..], &[format!("The worktree {} could not be removed", self.name)]].concat().join("\n")
        })?;
        Ok([removed, report].concat().join("\n"))
    }

    pub(super) fn check_unlocked(&self) -> Result<()> {
        ensure!(
            !self.own_git_folder().is_some_and(|own| own.join("locked").exists()),
            "it is locked. Run `git worktree unlock {}` first",
            self.folder.display()
        );
        Ok(())
    }

    /// A submodule's commits are stored in git's own folder for the worktree.
    fn can_move(&self, path: &Path, kind: Kind) -> bool {
        match kind {
            Kind::Ignored | Kind::Unrecorded => true,
            Kind::Repository => path != self.folder && path.join(".git").is_dir(),
        }
    }

    pub(super) fn name_leftovers(&self, leftovers: &BTreeMap<PathBuf, Kind>) -> String {
        listed(leftovers.iter().map(|(path, kind)| {
            let what = match kind {
                Kind::Ignored => "ignored",
                Kind::Repository => "a repository or submodule",
                Kind::Unrecorded => "has a version that is only staged, or that a git filter strips",
            };
            format!("{} ({what})", self.relative(path).display())
        }))
    }

    /// Gives a ref to each line of commits that only this worktree leads to: by `tip`, its branch or its reflog.
    /// Returns what to tell the user.
    pub(super) async fn keep_commits(&self, own: &Git, tip: &str) -> Result<Vec<String>> {
        let mut visited = BTreeSet::from([tip.to_owned()]);
        visited.extend(status::commit_of(own, &self.branch_ref()).await);
        // Reflogs can be switched off.
        if own.run(["reflog", "exists", "HEAD"]).await.is_ok() {
            let log = own.line(["rev-list", "--walk-reflogs", "HEAD", "--"]).await?;
            visited.extend(log.lines().map(String::from));
        }
        let not_own = format!("--exclude={}", self.branch);
        let mut arguments = vec!["rev-list", "--parents"];
        arguments.extend(visited.iter().map(String::as_str));
        arguments.extend(["--not", &not_own, "--branches", "--tags", "--remotes", "--"]);
        let commits = own.line(arguments).await?;
        let ids: Vec<_> = commits.lines().filter_map(|line| line.split(' ').next()).collect();
        let parents: BTreeSet<_> = commits.lines().flat_map(|line| line.split(' ').skip(1)).collect();

        let mut report = Vec::new();
        if ids.contains(&tip) {
            let kept = self.new_ref(own, tip).await?;
            report.push(format!("Its work is kept as {kept}. `git branch {} {kept}` brings it back.", self.name));
        }
        let mut others = Vec::new();
        for id in ids.into_iter().filter(|id| *id != tip && !parents.contains(id)) {
            others.push(self.new_ref(own, id).await?);
        }
        if !others.is_empty() {
            report.push(format!("Earlier commits that are on no branch are kept as {}.", listed(others)));
        }
        Ok(report)
    }

    /// Gives the index a ref of its own, if it may hold the only copy of a file. Returns what to tell the user.
    async fn keep_staged(&self, own: &Git, survey: &Survey) -> Result<Option<String>> {
        if !survey.leftovers.values().any(|kind| *kind == Kind::Unrecorded) {
            return Ok(None);
        }
        let tree = own.line(["write-tree"]).await.context("Resolve the worktree's conflicts first")?;
        let commit = own.line(["commit-tree", "--no-gpg-sign", "-m", "Staged", "-p", &survey.head, &tree]).await?;
        Ok(Some(format!("What was staged is kept as {}.", self.new_ref(own, &commit).await?)))
    }

    async fn new_ref(&self, git: &Git, commit: &str) -> Result<String> {
        let taken = git.line(["for-each-ref", "--format=%(refname)", DISCARDED_REFS]).await?;
        let is_taken =
            |name: &str| taken.lines().any(|it| it.eq_ignore_ascii_case(&format!("{DISCARDED_REFS}/{name}")));
        let name = format!("{DISCARDED_REFS}/{}", self.numbered(is_taken));
        // The empty old value refuses a ref that exists.
        git.run(["update-ref", &name, commit, ""]).await?;
        Ok(name)
    }

    /// The first of `NAME-1`, `NAME-2` and so on that is free.
    fn numbered(&self, is_taken: impl Fn(&str) -> bool) -> String {
        let mut names = (1..).map(|number| format!("{}-{number}", self.name));
        names.find(|name| !is_taken(name)).expect("the numbers do not end")
    }

    /// Returns what to tell the user.
    fn move_aside(&self, leftovers: &BTreeMap<PathBuf, Kind>) -> Result<Option<String>> {
        let discarded = self.parent_folder().join(DISCARDED_FOLDER);
        let aside = discarded.join(self.numbered(|name| discarded.join(name).exists()));
        let mut moved: Vec<&Path> = Vec::new();
        for path in leftovers.keys() {
            let inside = self.relative(path);
            // It went with its folder, or was only ever staged.
            if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
                continue;
            }
            let target = aside.join(inside);
            let outcome =
                fs::create_dir_all(target.parent().unwrap_or(&aside)).and_then(|()| fs::rename(path, &target));
            outcome.with_context(|| format!("Cannot move {} into {}", inside.display(), aside.display()))?;
            moved.push(inside);
        }
        if moved.is_empty() {
            return Ok(None);
        }
        let names = listed(moved.iter().map(|path| path.display()));
        Ok(Some(format!("What git does not record was moved to {}: {names}.", aside.display())))
    }

    /// Deletes the folder, the branch and the record. Returns what to tell the user.
    pub(super) async fn remove(&self, outside: &Git, survey: &Survey) -> Result<Vec<String>> {
        let remove = ["worktree", "remove", "--force"].map(OsStr::new);
        outside.run([&remove[..], &[self.folder.as_os_str()]].concat()).await?;
        let checkouts = status::checkouts(outside).await?;
        let mut report = Vec::new();
        if let Some(other) = checkouts.iter().find(|other| other.branch.as_ref() == Some(&self.branch)) {
            let place = other.folder.display();
            report.push(format!("Removed the worktree {}. Its branch stays, since {place} is on it.", self.name));
        } else {
            outside.run(["update-ref", "-d", &self.branch_ref()]).await?;
            report.push(format!("Removed the worktree {} and its branch.", self.name));
        }
        self.hand_down_origin()?;
        Record::remove(&self.folder)?;

        let caches: Vec<_> = survey.caches.iter().filter(|cache| !is_within(cache, &survey.leftovers)).collect();
        if !caches.is_empty() {
            let names = listed(caches.iter().map(|path| self.relative(path).display()));
            report.push(format!("Its caches and installed packages went with it: {names}."));
        }
        let stashes = self.stashes(outside).await;
        if !stashes.is_empty() {
            report.push(format!("What was stashed there is still in `git stash list`: {}.", listed(stashes)));
        }
        Ok(report)
    }

    /// A worktree that was made from this one now belongs to where this one came from.
    fn hand_down_origin(&self) -> Result<()> {
        for folder in Record::folders_in(self.parent_folder())? {
            if let Ok(Some(mut record)) = Record::read(&folder)
                && record.origin == self.folder
            {
                record.origin = self.origin.clone();
                if record.base.as_ref() == Some(&self.branch) {
                    record.base = self.record.base.clone();
                    record.start = self.record.start.clone();
                }
                record.write(&folder)?;
            }
        }
        Ok(())
    }

    /// Those that were made on its branch. All worktrees share one list, so they outlast this one.
    async fn stashes(&self, git: &Git) -> Vec<String> {
        let all = git.line(["stash", "list", "--format=%gd %gs"]).await.unwrap_or_default();
        let mark = format!("n {}:", self.branch);
        let own = all.lines().filter(|line| line.contains(&mark));
        own.filter_map(|line| line.split(' ').next()).map(String::from).collect()
    }
}

fn is_within(path: &Path, leftovers: &BTreeMap<PathBuf, Kind>) -> bool {
    path.ancestors().any(|folder| leftovers.contains_key(folder))
}
