//! A worktree's folder and its link to the repository.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::confinement::{Confined, plain_git};
use super::record::Record;
use super::{Worktree, status};
use crate::workspace::git::Git;

impl Worktree {
    pub(super) fn whereabouts(&self) -> String {
        format!("{} at {}, on the branch {}", self.name, self.folder.display(), self.branch)
    }

    pub(super) fn own_git_folder(&self) -> Option<PathBuf> {
        self.record.own_git_folder(&self.folder)
    }

    /// The folder of all this repository's worktrees.
    pub(super) fn parent_folder(&self) -> &Path {
        self.folder.parent().unwrap_or(&self.folder)
    }

    /// Git in the origin, or in the main checkout if the origin is gone.
    pub(super) async fn git_outside(&self) -> Result<Confined> {
        let mut checkout = self.origin.clone();
        if !checkout.join(".git").exists() {
            let git_folder = &self.record.git_folder;
            ensure!(git_folder.is_dir(), "The repository {} is gone. Copy out what you need", git_folder.display());
            let checkouts = status::checkouts(&plain_git(git_folder)).await?;
            checkout = checkouts.into_iter().next().context("The repository has no checkout left")?.folder;
        }
        self.confinement.git(&checkout, self.parent_folder()).await
    }

    /// Without its link to the repository, git would take the folder for part of whatever repository lies above it.
    pub(super) fn check_known_to_git(&self) -> Result<()> {
        ensure!(
            self.own_git_folder().is_some() && self.folder.join(".git").is_file(),
            "Git no longer knows {} as a worktree. Run `git worktree repair` with that path, or move the folder away",
            self.folder.display()
        );
        Ok(())
    }

    /// Leaves no branch behind if it fails.
    pub(super) async fn check_out_anew(&self, git: &Git) -> Result<()> {
        let branch = self.branch_ref();
        let start = &self.record.start;
        // The empty old value refuses a branch that exists.
        git.run(["update-ref", "-m", "omp: new worktree", &branch, start, ""]).await?;
        let added = self.check_out(git).await;
        if added.is_err() {
            git.run(["update-ref", "-d", &branch, start]).await?;
            Record::remove(&self.folder)?;
        }
        added
    }

    async fn check_out(&self, git: &Git) -> Result<()> {
        let add = ["worktree", "add", "--quiet"].map(OsStr::new);
        git.run([&add[..], &[self.folder.as_os_str(), OsStr::new(&self.branch)]].concat()).await?;
        Ok(())
    }

    /// Makes the folder again if it was deleted by hand. Git may still have its HEAD and what was staged.
    pub(super) async fn restore(&self, git: &Git) -> Result<()> {
        if self.folder.exists() {
            return self.check_known_to_git();
        }
        let restore = async {
            let Some(own) = self.own_git_folder() else { return self.check_out(git).await };
            fs::create_dir(&self.folder)?;
            fs::write(self.folder.join(".git"), format!("gitdir: {}\n", own.display()))?;
            git.in_folder(&self.folder).run(["checkout-index", "--all", "--index"]).await?;
            Ok(())
        };
        restore.await.with_context(|| format!("{} was deleted, and cannot be made again", self.folder.display()))
    }
}
