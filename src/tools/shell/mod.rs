//! Shell commands: the `bash` and `jobs` tools, and the user's `!command`.

mod bash;
mod capture;
mod collector;
mod detach;
mod finder;
mod handover;
mod invocation;
mod jobs;
mod run;
mod statuses;
mod terminal;
#[cfg(test)]
mod tests;
mod user;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

pub use self::bash::time_limit;
pub use self::collector::Collector;
pub use self::detach::left_running;
pub use self::invocation::UNATTENDED;
use self::invocation::{Invocation, Rights};
pub use self::jobs::Jobs;
use self::run::{Ending, Run};
pub use self::user::{RcFiles, UserShell};
use super::Workspace;
use crate::base::dirs::variable;
use crate::conversation::checks::StageRun;
use crate::conversation::message::{Message, ShellRun, now_ms};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tool, ToolContext};
use crate::workspace::changes::Call;
use crate::workspace::past::Past;

/// These build tools would hand their work to a server, which sees only the present.
const WITHOUT_SERVERS: [(&str, &str); 4] = [
    ("RUSTC_WRAPPER", ""),
    ("NX_DAEMON", "false"),
    ("TURBO_DAEMON", "false"),
    ("GRADLE_OPTS", "-Dorg.gradle.daemon=false"),
];

/// A command that no tool has run.
pub struct Finished {
    pub output: String,
    pub exit_code: Option<i32>,
    pub stages: Vec<StageRun>,
    was_cancelled: bool,
}

/// The commands of one session. Dropping it ends those that still run in the background, unless they are detached.
pub struct Shell {
    workspace: Arc<Workspace>,
    pub jobs: Arc<Jobs>,
}

impl Shell {
    /// `finished_jobs` gets a note for each job that ends while nobody waits for it.
    pub fn new(workspace: Arc<Workspace>, finished_jobs: mpsc::UnboundedSender<Message>) -> Self {
        Self { jobs: Arc::new(Jobs::new(finished_jobs, workspace.clone())), workspace }
    }

    pub fn bash(&self) -> Arc<dyn Tool> {
        Arc::new(bash::Bash {
            workspace: self.workspace.clone(),
            jobs: self.jobs.clone(),
            description: Default::default(),
        })
    }

    /// It must come before every hook that judges a command.
    pub fn hook(&self) -> Arc<dyn Hook> {
        Arc::new(user::RcHook(self.workspace.clone()))
    }

    pub fn name(&self) -> String {
        self.workspace.shell_name()
    }

    pub fn jobs(&self) -> Arc<dyn Tool> {
        self.jobs.clone()
    }

    pub fn has_running_jobs(&self) -> bool {
        !self.jobs.running().is_empty()
    }

    /// The user's `!command`, which has no time-out.
    pub async fn run_for_user(&self, command: &str, context: &ToolContext) -> Result<ShellRun> {
        let invocation = Invocation { command: command.into(), rights: Rights::Users, ..Invocation::default() };
        let run = self.run(invocation.prepared(&self.workspace, context).await?, context).await?;
        Ok(ShellRun {
            command: command.into(),
            output: run.output,
            exit_code: run.exit_code,
            cancelled: run.was_cancelled,
            timestamp: now_ms(),
            ..ShellRun::default()
        })
    }

    /// A command of the user's that runs code which the model has written, and so in the sandbox. Dropping the future
    /// ends it.
    pub async fn run_check(&self, command: &str, folder: PathBuf, past: Option<&Past>) -> Result<Finished> {
        let context = unheard();
        let invocation = Invocation { command: command.into(), cwd: Some(folder.clone()), ..Invocation::default() };
        let mut invocation = invocation.prepared(&self.workspace, &context).await?;
        if let Some(past) = past {
            invocation.cwd = Some(past.place_of(&folder));
            invocation.past = Some(past.sandbox.clone());
            invocation.env.extend(WITHOUT_SERVERS.map(|(name, value)| (name.into(), value.into())));
        }
        let check = self.run(invocation, &context);
        match self.workspace.changes.as_ref().filter(|_| past.is_none()) {
            Some(changes) => {
                changes.during(Call::titled(command).running(command, folder, &self.workspace.dirs), check).await
            }
            None => check.await,
        }
    }

    /// Those of `names` that a command in `folder` would get, with their values.
    pub async fn variables(&self, names: &[&str], folder: &Path) -> Result<BTreeMap<String, String>> {
        let invocation = Invocation { cwd: Some(folder.into()), ..Invocation::default() };
        let added = invocation.prepared(&self.workspace, &unheard()).await?.additions.variables;
        let value = |name: &str| added.get(name).cloned().unwrap_or_else(|| variable(name));
        Ok(names.iter().filter_map(|name| Some(((*name).into(), value(name)?))).collect())
    }

    async fn run(&self, invocation: Invocation, context: &ToolContext) -> Result<Finished> {
        let run = Run::start(&invocation, &self.workspace)?;
        let output = run.output();
        let stages = run.stages();
        let (ending, leftover) = run.finish(None, &context.cancel, Some(context)).await;
        match leftover {
            // Nothing may go on running in a past that is about to be removed.
            Some(leftover) if invocation.past.is_some() => leftover.end_all().await,
            Some(leftover) => {
                // Not a job, whose output would reach the model: the user may have kept this command from it.
                let shutdown = self.jobs.shutdown.clone();
                tokio::spawn(async move { leftover.linger(&shutdown, &shutdown).await });
            }
            None => {}
        }
        let output = output.lock().take_new();
        let was_cancelled = ending == Ending::Cancelled;
        Ok(Finished { output, exit_code: ending.exit_code(), stages: stages.get(), was_cancelled })
    }
}

fn unheard() -> ToolContext {
    ToolContext::new("", CancellationToken::new(), Events::unheard())
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.jobs.shutdown.cancel();
    }
}
