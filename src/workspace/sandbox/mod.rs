//! What the agent's programs and file tools may touch. One set of rules serves both.

#[cfg(target_os = "linux")]
mod linux;
mod paths;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
mod setup;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};

#[cfg(target_os = "linux")]
use self::linux::System;
pub use self::paths::Veil;
#[cfg(target_os = "macos")]
use self::seatbelt::System;
pub use self::setup::Fixtures;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
use self::unsupported::System;
use crate::base::paths::real_path;
use crate::config::keys::SandboxMode;
use crate::secrets;

/// What holds at a path and below it. Anything else can only be read. At one path, a later kind wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    /// It cannot be renamed or removed, which would take a rule's path away from its file.
    Pin,
    Write,
    /// Git's hooks and settings, which run programs later. Read-only where the system can do that.
    Guard,
    /// omp's own settings.
    Keep,
    Hide,
}

type Rules = BTreeMap<PathBuf, Rule>;

/// The default confines nothing, and only keeps keys from programs.
#[derive(Clone, Default)]
pub struct Sandbox {
    pub mode: SandboxMode,
    is_offline: bool,
    /// By real path.
    rules: Rules,
    /// In place of the temporary folder.
    private_temp: Option<PathBuf>,
    /// The variables that reach programs although they hold keys.
    passed: Vec<String>,
    keeps_keys: bool,
    /// `None` if there is nothing to enforce.
    system: Option<Arc<System>>,
    #[cfg(target_os = "linux")]
    overlay: Option<Arc<linux::Overlay>>,
    /// The rules, for the user and for the model. Empty if there are none.
    pub summary: String,
}

impl Sandbox {
    pub fn is_active(&self) -> bool {
        self.system.is_some()
    }

    pub fn is_offline(&self) -> bool {
        self.is_offline
    }

    pub fn temp_dir(&self) -> PathBuf {
        self.private_temp.clone().unwrap_or_else(std::env::temp_dir)
    }

    /// A program that will run under the rules, with all that it starts.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = match &self.system {
            Some(system) => system.command(program.as_ref(), self).context("Cannot set up the sandbox")?,
            #[cfg(target_os = "linux")]
            None if let Some(overlay) = &self.overlay => overlay.command(program.as_ref()),
            None => Command::new(program),
        };
        for name in self.withheld() {
            command.env_remove(name);
        }
        command.envs(self.private_temp.iter().map(|folder| ("TMPDIR", folder)));
        Ok(command)
    }

    /// The variables of our environment that its commands do not get.
    pub fn withheld(&self) -> Vec<OsString> {
        let mut names = if self.keeps_keys { Vec::new() } else { secrets::key_variables() };
        names.retain(|name| self.passed.iter().all(|passed| name != &**passed));
        names
    }

    /// For a command that the user has let out. It still gets no keys.
    pub fn lifted(&self) -> Self {
        Self { passed: self.passed.clone(), ..Self::default() }
    }

    /// For what the user runs.
    pub fn none() -> Self {
        Self { keeps_keys: true, ..Self::default() }
    }

    /// For the user's own programs that serve as tools: all that holds is what is hidden.
    pub fn for_helpers(&self) -> Self {
        let mut rules = self.rules.clone();
        rules.retain(|_, rule| matches!(rule, Rule::Hide | Rule::Pin));
        let system = self.system.clone().filter(|_| !rules.is_empty());
        rules.insert("/".into(), Rule::Write);
        Self { rules, system, ..Self::none() }
    }

    /// For our own use of git, which runs programs that the repository names.
    pub fn for_git(&self, worktrees: &Path) -> Self {
        match self.mode {
            SandboxMode::Workspace => self.clone().with(real_path(worktrees), Rule::Write),
            SandboxMode::ReadOnly | SandboxMode::Off => self.for_helpers(),
        }
    }

    /// For an agent that works in a copy of the repository.
    pub fn in_copy(&self, original: &Path, copy: &Path) -> Self {
        let original = real_path(original);
        let copy = real_path(copy);
        let hidden = self.hidden().filter_map(|path| Some(copy.join(path.strip_prefix(&original).ok()?)));
        let sandbox = hidden.fold(self.clone(), |sandbox, path| sandbox.with(path, Rule::Hide));
        if self.mode == SandboxMode::Workspace { sandbox.with(copy, Rule::Write) } else { sandbox }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn with_overlays(&self, _: &[PathBuf], _: &Path) -> std::io::Result<Self> {
        Err(std::io::Error::other("only Linux has them"))
    }

    #[cfg(not(target_os = "linux"))]
    pub fn reach(&self, path: &Path) -> PathBuf {
        path.into()
    }

    pub fn hidden(&self) -> impl Iterator<Item = &PathBuf> {
        self.rules.iter().filter(|(_, rule)| **rule == Rule::Hide).map(|(path, _)| path)
    }

    fn with(mut self, path: PathBuf, rule: Rule) -> Self {
        self.add(path, rule);
        self
    }

    fn add(&mut self, path: PathBuf, rule: Rule) {
        self.rules.entry(path).and_modify(|earlier| *earlier = rule.max(*earlier)).or_insert(rule);
    }

    /// The rules that make a difference, a folder's before those of what is in it.
    #[cfg(unix)]
    fn steps(&self, counts: impl Fn(&Path) -> bool) -> Rules {
        let mut steps = Rules::new();
        for (path, &rule) in self.rules.iter().filter(|(path, _)| counts(path)) {
            let ruled = |folder| Some((folder, *steps.get(folder).filter(|rule| **rule != Rule::Pin)?));
            match (path.ancestors().skip(1).find_map(ruled), rule) {
                (Some((_, Rule::Hide)), _) | (Some((_, Rule::Write)), Rule::Write) => continue,
                (Some((root, Rule::Write)), _) => {
                    let between = path.ancestors().skip(1).take_while(|folder| *folder != root);
                    steps.extend(between.map(|folder| (folder.into(), Rule::Pin)));
                }
                (_, Rule::Write | Rule::Hide) => {}
                _ => continue,
            }
            steps.insert(path.clone(), rule);
        }
        steps
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::Rule::*;
    use super::*;

    pub(super) fn sample() -> Sandbox {
        let rules = [
            ("/home/a/.omp", Keep),
            ("/home/a/.ssh", Hide),
            ("/home/a/.ssh/cache", Write),
            ("/tmp", Write),
            ("/tmp/p", Write),
            ("/tmp/p/.omp", Keep),
            ("/tmp/p/.omp/copy", Write),
        ];
        let rules = rules.map(|(path, rule)| (path.into(), rule)).into();
        Sandbox { mode: SandboxMode::Workspace, is_offline: true, rules, ..Sandbox::default() }
    }

    #[test]
    fn only_rules_that_make_a_difference_are_applied_and_the_way_to_them_is_pinned() {
        let expected = [
            ("/home/a/.ssh", Hide),
            ("/tmp", Write),
            ("/tmp/p", Pin),
            ("/tmp/p/.omp", Keep),
            ("/tmp/p/.omp/copy", Write),
        ];
        assert_eq!(sample().steps(|_| true), expected.map(|(path, rule)| (path.into(), rule)).into());
    }
}
