//! The rules as the file tools obey them, which run in our own process.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Rule, Sandbox};
use crate::base::paths::{real_path, real_place};
use crate::base::spelling::is_same;
use crate::config::keys::SandboxMode;

/// Tells a file under any of its names, and in any letter case.
type Identity = (u64, u64);

/// What is hidden at this moment.
#[derive(Default)]
pub struct Veil(Vec<(PathBuf, Option<Identity>)>);

impl Veil {
    pub fn covers(&self, path: &Path) -> bool {
        !self.0.is_empty() && real_path(path).ancestors().any(|folder| self.covers_entry(folder))
    }

    /// Quicker, for what a walk meets in a folder that is not covered.
    pub fn covers_entry(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        let identity = identity_of(path);
        self.0.iter().any(|(hidden, its)| is_same(hidden, path) || (its.is_some() && *its == identity))
    }
}

impl Sandbox {
    pub fn veil(&self) -> Veil {
        Veil(self.hidden().map(|path| (path.clone(), identity_of(path))).collect())
    }

    pub fn check_read(&self, path: &Path) -> Result<()> {
        ensure!(
            !self.veil().covers(path),
            "The user has hidden {} with sandbox.denyRead. Do without it, or ask them.",
            path.display()
        );
        Ok(())
    }

    pub fn check_write(&self, path: &Path) -> Result<()> {
        self.check_read(path)?;
        if self.mode == SandboxMode::Off {
            return Ok(());
        }
        let rules = self.rules.iter().filter(|(_, rule)| **rule != Rule::Pin);
        let rules: Vec<_> = rules.map(|(path, rule)| (path, identity_of(path), *rule)).collect();
        let rule_at = |path: &Path| {
            let identity = identity_of(path);
            let here = rules.iter().filter(|(own, its, _)| is_same(own, path) || (its.is_some() && *its == identity));
            here.map(|(.., rule)| *rule).max()
        };
        for real in [real_place(path), real_path(path)] {
            let why = match real.ancestors().find_map(rule_at) {
                Some(Rule::Write) => continue,
                Some(Rule::Keep) => "it is among omp's own settings",
                Some(Rule::Guard) => "git would run what it says, outside the sandbox",
                _ if self.mode == SandboxMode::ReadOnly => "the sandbox is read-only",
                _ => "it is outside the workspace",
            };
            bail!("The sandbox does not let you change {}: {why}. If that is needed, ask the user.", real.display());
        }
        Ok(())
    }

    /// Changes files under the system's eye too, where it can watch a thread: a link may be swapped after its check.
    pub fn while_confined(&self, work: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        #[cfg(target_os = "linux")]
        if self.mode != SandboxMode::Off {
            let confined = || super::linux::confine_thread(self).and_then(|()| work());
            let outcome = std::thread::scope(|scope| scope.spawn(confined).join());
            return outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
        work()
    }
}

#[cfg(unix)]
fn identity_of(path: &Path) -> Option<Identity> {
    use std::os::unix::fs::MetadataExt;
    path.symlink_metadata().ok().map(|found| (found.dev(), found.ino()))
}

#[cfg(windows)]
fn identity_of(_: &Path) -> Option<Identity> {
    None
}
