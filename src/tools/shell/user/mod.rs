//! The user's own shell: which one it is, and what their rc file and an `.envrc` add to a command.

mod direnv;
mod rc;
mod report;
mod snapshot;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;

use self::direnv::Direnv;
pub use self::rc::RcFiles;
pub use self::snapshot::Snapshot;
use super::UNATTENDED;
use super::invocation::{Invocation, Rights};
use crate::base::process::{Exit, OutputPipe, Process, shell};
use crate::config::keys;
use crate::conversation::message::ToolCall;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tool;
use crate::tools::Workspace;

/// How much is kept of what an rc file or direnv complains of.
const LONGEST_COMPLAINT: usize = 64 << 10;
const DIRENV_RECORD: &str = "DIRENV_DIFF";

/// Changes to our own environment. `None` removes a variable.
pub type Variables = BTreeMap<String, Option<String>>;

/// What one agent knows of the user's shell. The default has no login shell, and so uses bash.
#[derive(Default)]
pub struct UserShell {
    login_shell: Option<PathBuf>,
    /// Shared with subagents and later sessions, so that an rc file runs once.
    rc_files: Arc<RcFiles>,
    direnv: Direnv,
}

/// What one command gets beyond our own environment.
#[derive(Clone, Default)]
pub struct Additions {
    pub rc: Arc<Snapshot>,
    pub variables: Variables,
    /// What could not be loaded, in whole sentences. Each is said once.
    pub problems: Vec<String>,
}

impl UserShell {
    pub fn new(rc_files: Arc<RcFiles>) -> Self {
        Self { login_shell: shell::login_shell(), rc_files, direnv: Direnv::default() }
    }
}

impl Workspace {
    pub(super) fn shell(&self) -> Result<PathBuf> {
        let chosen = self.settings.program(keys::SHELL_PATH, &self.dirs);
        chosen.or_else(|| self.user_shell.login_shell.clone()).map_or_else(shell::bash, Ok)
    }

    /// For the model, such as `zsh`.
    pub fn shell_name(&self) -> String {
        let shell = self.shell().unwrap_or_else(|_| "bash".into());
        shell.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }
}

/// Waits for the rc file, and has direnv load the command's `.envrc`.
pub(super) async fn additions(invocation: &Invocation, workspace: &Workspace) -> Result<Additions> {
    let UserShell { rc_files, direnv, .. } = &workspace.user_shell;
    let rc = rc_files.read(workspace.shell()?, workspace).await;
    let mut additions = Additions { variables: rc.exports.clone(), problems: rc.take_problems(), rc };
    if cfg!(unix) && workspace.settings.get(keys::BASH_DIRENV) != "off" {
        direnv.load(invocation, workspace, &mut additions).await;
    }
    // If omp was started under direnv, this holds all that it loaded, encoded, where masking would miss a secret.
    if invocation.rights != Rights::Users && std::env::var_os(DIRENV_RECORD).is_some() {
        additions.variables.insert(DIRENV_RECORD.into(), None);
    }
    Ok(additions)
}

/// What `command` already sets or removes stays so, which is how the sandbox withholds keys.
pub(super) fn add_variables(command: &mut Command, variables: &Variables) {
    for (name, value) in variables {
        if command.get_envs().any(|(taken, _)| taken == name.as_str()) {
            continue;
        }
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// Has the rc file read while the model thinks, and holds a command back until that is done. Every later hook thus
/// judges the command with the aliases and functions that it will run with.
pub struct RcHook(pub(super) Arc<Workspace>);

#[async_trait]
impl Hook for RcHook {
    async fn before_request(&self) -> Result<()> {
        if let (true, Ok(shell)) = (self.0.settings.get(keys::BASH_ENABLED), self.0.shell()) {
            drop(self.0.user_shell.rc_files.read(shell, &self.0));
        }
        Ok(())
    }

    async fn revise_call(&self, call: &mut ToolCall, _: &dyn Tool) -> Result<()> {
        if call.name == "bash" {
            self.0.user_shell.rc_files.read(self.0.shell()?, &self.0).await;
        }
        Ok(())
    }
}

/// How a program that sets up an environment has ended.
struct Outcome {
    /// `None` if its time ran out.
    exit: Option<Exit>,
    /// The start of its standard error.
    complaint: String,
}

/// Runs it with no input and no terminal. What it leaves running is ended, unless that has made itself a daemon.
async fn run_unattended(mut command: Command, folder: &Path, limit: Duration) -> Result<Outcome> {
    let (mut errors, writer) = OutputPipe::new()?;
    // Many rc files stop early on a dumb terminal.
    command.envs(UNATTENDED.iter().copied().filter(|(name, _)| *name != "TERM")).env_remove("GPG_TTY");
    command.current_dir(folder).stdin(Stdio::null()).stderr(writer);
    let mut process = Process::spawn(command)?;
    let mut complaint = Vec::new();
    let mut buffer = vec![0; LONGEST_COMPLAINT];
    let listen = async {
        while let Ok(length @ 1..) = errors.read(&mut buffer).await {
            if complaint.len() < LONGEST_COMPLAINT {
                complaint.extend(&buffer[..length]);
            }
        }
        std::future::pending().await
    };
    let exit = tokio::select! {
        exit = tokio::time::timeout(limit, process.exited()) => exit.ok().transpose()?,
        never = listen => never,
    };
    let length = errors.read_now(&mut buffer).unwrap_or(0);
    complaint.extend(&buffer[..length]);
    Ok(Outcome { exit, complaint: String::from_utf8_lossy(&complaint).into_owned() })
}
