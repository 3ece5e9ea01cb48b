//! Finding and making the worktrees of one repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tokio::task::spawn_blocking;

use super::confinement::{Confinement, plain_git};
use super::record::Record;
use super::status::{self, Status};
use super::{BRANCH_PREFIX, Worktree, include, listed, name, reserve};
use crate::base::dirs::Dirs;
use crate::base::paths::real_path;
use crate::base::private;
use crate::base::text::{counted, head};
use crate::config::{Settings, keys};

/// The session worktrees of one repository, as seen from one of its checkouts. They share a folder, whichever checkout
/// they came from. A new one starts from the HEAD of this checkout.
pub struct Worktrees {
    folder: PathBuf,
    git_folder: PathBuf,
    checkout: PathBuf,
    /// The working directory, from the top of the checkout.
    subfolder: PathBuf,
    include: Vec<String>,
    confinement: Confinement,
}

pub struct Entered {
    /// The working directory, as it is in the worktree.
    pub cwd: PathBuf,
    /// For the user.
    pub report: String,
}

impl Worktrees {
    /// Of the repository that holds the working directory, which may itself be in one of these worktrees.
    pub async fn of(dirs: &Dirs, settings: &Settings) -> Result<Self> {
        let git = plain_git(&dirs.cwd);
        let top = git.line(["rev-parse", "--show-toplevel"]).await;
        let top = top.context("A worktree needs a git repository. Start in one, or run `git init` and commit")?;
        ensure!(
            status::commit_of(&git, "HEAD").await.is_some(),
            "A worktree starts from a commit, and this branch has none yet. Commit something first"
        );
        let git_folder = real_path(&dirs.cwd.join(git.line(["rev-parse", "--git-common-dir"]).await?));
        Ok(Self {
            folder: super::store(dirs, settings).join(folder_name(&git_folder)),
            git_folder,
            checkout: real_path(Path::new(&top)),
            subfolder: git.line(["rev-parse", "--show-prefix"]).await?.into(),
            include: settings.get(keys::WORKTREE_INCLUDE),
            confinement: Confinement::of(dirs, settings),
        })
    }

    /// By name. One whose folder was deleted by hand is listed as long as git has anything of it.
    pub async fn list(&self) -> Result<Vec<Worktree>> {
        let git = plain_git(&self.checkout);
        let mut worktrees = Vec::new();
        for folder in Record::folders_in(&self.folder)? {
            let Some(record) = Record::read(&folder)? else { continue };
            let worktree = Worktree::new(folder, record, self.confinement.clone());
            if worktree.folder.exists()
                || worktree.own_git_folder().is_some()
                || status::commit_of(&git, &worktree.branch_ref()).await.is_some()
            {
                worktrees.push(worktree);
            }
        }
        Ok(worktrees)
    }

    pub async fn find(&self, name: &str) -> Result<Worktree> {
        let all = self.list().await?;
        match all.iter().find(|worktree| worktree.name == name) {
            Some(worktree) => Ok(worktree.clone()),
            None if all.is_empty() => bail!("There is no worktree {name}. This repository has none of omp's"),
            None => bail!("There is no worktree {name}. Choose from: {}", listed(all.iter().map(|it| &it.name))),
        }
    }

    /// Makes the worktree with this name or a generated one, or reopens it if it exists.
    pub async fn enter(&self, name: Option<&str>) -> Result<Entered> {
        let all = self.list().await?;
        let existing = all.iter().find(|worktree| Some(&*worktree.name) == name);
        let (worktree, report) = match existing {
            Some(worktree) => self.reopen(worktree.clone()).await?,
            None => self.create(&self.free_name(name, &all).await?).await?,
        };
        let cwd: PathBuf = worktree.folder.join(&self.subfolder).components().collect();
        // Git checks out no folder that is empty or untracked.
        fs::create_dir_all(&cwd).with_context(|| format!("Cannot make {}", cwd.display()))?;
        Ok(Entered { cwd, report: report.join("\n") })
    }

    async fn free_name(&self, wanted: Option<&str>, all: &[Worktree]) -> Result<String> {
        let listing = ["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/omp"];
        let branches = plain_git(&self.checkout).line(listing).await?;
        ensure!(
            branches != "omp",
            "Git cannot make a branch omp/NAME while there is a branch omp. Rename it with `git branch -m omp NEW`"
        );
        let obstacle = |name: &str| {
            let own = format!("{BRANCH_PREFIX}{name}");
            let clashes = |branch: &&str| {
                let first_parts: Vec<_> = branch.split('/').take(2).collect();
                first_parts.join("/").eq_ignore_ascii_case(&own)
            };
            if let Some(other) = all.iter().find(|other| other.name.eq_ignore_ascii_case(name)) {
                Some(format!("it differs from the worktree {} only in case", other.name))
            } else if let Some(branch) = branches.lines().find(clashes) {
                Some(format!("there is already a branch {branch}"))
            } else {
                let folder = self.folder.join(name);
                folder.symlink_metadata().is_ok().then(|| format!("{} is in the way", folder.display()))
            }
        };
        let Some(name) = wanted else { return Ok(name::generate(|name| obstacle(name).is_some())) };
        name::check(name)?;
        match obstacle(name) {
            Some(why) => bail!("Cannot make the worktree {name}: {why}. Choose another name"),
            None => Ok(name.into()),
        }
    }

    async fn create(&self, name: &str) -> Result<(Worktree, Vec<String>)> {
        self.make_folder().with_context(|| format!("Cannot make {}. Check worktree.base", self.folder.display()))?;
        let folder = self.folder.join(name);
        let _reserved = reserve(&folder)?;
        ensure!(!folder.exists(), "Another omp has just made the worktree {name}. Try again to join it");
        let confined = self.confinement.git(&self.checkout, &self.folder).await?;
        let git = &confined.git;
        let status = Status::of(git).await?;
        let record = Record {
            git_folder: self.git_folder.clone(),
            origin: self.checkout.clone(),
            base: status::current_branch(git).await,
            start: git.line(["rev-parse", "--verify", "HEAD"]).await?,
            began: SystemTime::now(),
            copied: BTreeMap::new(),
        };
        record.write(&folder)?;
        let mut worktree = Worktree::new(folder, record, self.confinement.clone());
        worktree.check_out_anew(git).await.with_context(|| format!("Cannot make the worktree {name}"))?;

        let from = worktree.base().unwrap_or(head(&worktree.record.start, 12));
        let mut report = vec![format!("Made the worktree {}, from {from}.", worktree.whereabouts())];
        report.extend(self.copy_included(&mut worktree, &status).await?);
        let uncommitted = status.uncommitted().count();
        if uncommitted > 0 {
            let files = counted(uncommitted, "file");
            report.push(format!("Uncommitted changes to {files} stay in {}.", self.checkout.display()));
        }
        if worktree.folder.join(".gitmodules").exists() {
            report.push("Submodules are empty until you run `git submodule update --init` there.".into());
        }
        Ok((worktree, report))
    }

    fn make_folder(&self) -> std::io::Result<()> {
        private::create_folder(&self.folder)?;
        let rules = self.folder.with_file_name(".gitignore");
        if self.folder.starts_with(&self.checkout) && !rules.exists() {
            fs::write(rules, "/*\n")?;
        }
        Ok(())
    }

    async fn reopen(&self, mut worktree: Worktree) -> Result<(Worktree, Vec<String>)> {
        let mut report = vec![format!("Reopened the worktree {}.", worktree.whereabouts())];
        if worktree.folder.exists() {
            worktree.check_known_to_git()?;
        } else {
            let _reserved = reserve(&worktree.folder)?;
            let confined = self.confinement.git(&self.checkout, &self.folder).await?;
            worktree.restore(&confined.git).await?;
            report.push("Its folder had been deleted, and was made again from what git had of it.".into());
            report.extend(self.copy_included(&mut worktree, &Status::of(&confined.git).await?).await?);
        }
        Ok((worktree, report))
    }

    /// Completes the record of a fresh checkout. Returns what to tell the user.
    async fn copy_included(&self, worktree: &mut Worktree, status: &Status) -> Result<Vec<String>> {
        let from = self.checkout.clone();
        let to = worktree.folder.clone();
        let ignored = status.ignored.clone();
        let patterns = self.include.clone();
        let confinement = self.confinement.clone().mirrored(&[&from, &worktree.origin]);
        let copied = spawn_blocking(move || include::copy(&from, &to, &ignored, &patterns, &confinement)).await?;
        worktree.record.copied = copied.files;
        // By the clock that stamps files, which runs behind the system's.
        worktree.record.began = tempfile::tempfile_in(&self.folder)?.metadata()?.modified()?;
        worktree.record.write(&worktree.folder)?;
        Ok(copied.report)
    }
}

/// The repository's name, and a hash that tells it from others of that name.
fn folder_name(git_folder: &Path) -> String {
    let named = git_folder.parent().filter(|_| git_folder.ends_with(".git")).unwrap_or(git_folder);
    let name = named.file_name().unwrap_or_default().to_string_lossy();
    format!("{}-{:.8x}", head(&name, 40), Sha256::digest(git_folder.as_os_str().as_encoded_bytes()))
}
