//! The sandbox for the git commands that make, merge and remove worktrees. They run the repository's filters and merge
//! drivers, whose scripts the agent may have changed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::base::dirs::Dirs;
use crate::base::paths::{real_path, real_place};
use crate::base::repository::Repository;
use crate::base::spelling::is_same;
use crate::config::Settings;
use crate::config::keys::{self, SandboxMode};
use crate::workspace::git::Git;
use crate::workspace::sandbox::{Fixtures, Sandbox};

/// The user's settings for the sandbox. A session's own sandbox will not do, since it has one checkout to write to and
/// these commands need two.
#[derive(Clone, Debug)]
pub struct Confinement {
    dirs: Dirs,
    mode: SandboxMode,
    has_network: bool,
    passed: Vec<String>,
    pub hidden: Vec<PathBuf>,
}

/// Git at the top of a checkout, able to write there and in the worktrees.
pub struct Confined {
    pub git: Git,
    pub sandbox: Sandbox,
    _fixtures: Fixtures,
}

impl Confinement {
    pub fn of(dirs: &Dirs, settings: &Settings) -> Self {
        let mut hidden = Vec::new();
        for path in settings.paths(keys::SANDBOX_DENY_READ, dirs) {
            hidden.extend([real_place(&path), real_path(&path)]);
        }
        hidden.dedup();
        Self {
            dirs: dirs.clone(),
            mode: settings.get(keys::SANDBOX_MODE),
            has_network: settings.get(keys::SANDBOX_NETWORK),
            passed: settings.get(keys::SANDBOX_PASS_ENV),
            hidden,
        }
    }

    /// What is hidden in the current checkout or in one of `checkouts` is hidden in all of those.
    pub fn mirrored(mut self, checkouts: &[&Path]) -> Self {
        let current = real_path(self.dirs.project_root());
        for path in self.hidden.clone() {
            // A worktree may lie inside its origin, so the nearest top counts.
            let is_top = |folder: &&Path| *folder == current || checkouts.contains(folder);
            let top = path.ancestors().skip(1).find(is_top);
            if let Some(inside) = top.and_then(|top| path.strip_prefix(top).ok()) {
                self.hidden.extend(checkouts.iter().map(|checkout| checkout.join(inside)));
            }
        }
        self.hidden.sort();
        self.hidden.dedup();
        self
    }

    pub fn hides(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.hidden.iter().any(|hidden| is_same(hidden, folder)))
    }

    /// `worktrees` is the folder that holds those of this repository.
    pub async fn git(&self, checkout: &Path, worktrees: &Path) -> Result<Confined> {
        let confinement = self.clone();
        let checkout = checkout.to_owned();
        let worktrees = worktrees.to_owned();
        spawn_blocking(move || confinement.set_up(&checkout, &worktrees)).await?
    }

    fn set_up(self, checkout: &Path, worktrees: &Path) -> Result<Confined> {
        // Git would take a tracked file that it cannot see for deleted, and a merge would carry that out.
        let repository = Repository::at(checkout);
        let is_needed =
            |path: &Path| path.starts_with(worktrees) || repository.as_ref().is_some_and(|it| it.tracks(path));
        let hidden = self.hidden.iter().filter(|path| !is_needed(path));

        let mut settings = Settings::default();
        settings.set(keys::SANDBOX_MODE, self.mode);
        settings.set(keys::SANDBOX_NETWORK, self.has_network);
        settings.set(keys::SANDBOX_PASS_ENV, self.passed);
        settings.set(keys::SANDBOX_DENY_READ, hidden.map(|path| path.to_string_lossy().into_owned()).collect());
        let (sandbox, fixtures) = Sandbox::set_up(&Dirs { cwd: checkout.into(), ..self.dirs }, &settings, &[])?;
        let sandbox = sandbox.for_git(worktrees);
        Ok(Confined { git: Git::at(checkout, sandbox.clone().into()), sandbox, _fixtures: fixtures })
    }
}

/// For commands that only look at refs and settings, and so start no other program.
pub fn plain_git(folder: &Path) -> Git {
    Git::at(folder, Sandbox::default().into())
}
