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
mod terminal;
#[cfg(test)]
mod tests;
mod user;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::mpsc;

pub use self::bash::time_limit;
pub use self::collector::Collector;
pub use self::detach::left_running;
pub use self::invocation::UNATTENDED;
use self::invocation::{Invocation, Rights};
use self::jobs::Jobs;
use self::run::{Ending, Run};
pub use self::user::{RcFiles, UserShell};
use super::Workspace;
use crate::conversation::message::{Message, ShellRun, now_ms};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tool, ToolContext};
use crate::workspace::changes::Call;

/// The commands of one session. Dropping it ends those that still run in the background, unless they are detached.
pub struct Shell {
    workspace: Arc<Workspace>,
    jobs: Arc<Jobs>,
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
        self.jobs.running() > 0
    }

    pub fn job_list(&self) -> Vec<String> {
        self.jobs.headlines()
    }

    /// The user's `!command`, which has no time-out.
    pub async fn run_for_user(&self, command: &str, context: &ToolContext) -> Result<ShellRun> {
        self.run(command, None, Rights::Users, context).await
    }

    /// The same in the sandbox, for a check: it runs code that the model has written.
    pub async fn run_check(&self, command: &str, cwd: Option<PathBuf>, context: &ToolContext) -> Result<ShellRun> {
        let check = self.run(command, cwd, Rights::Sandboxed, context);
        match &self.workspace.changes {
            Some(changes) => changes.during(Call::titled(command), check).await,
            None => check.await,
        }
    }

    async fn run(
        &self,
        command: &str,
        cwd: Option<PathBuf>,
        rights: Rights,
        context: &ToolContext,
    ) -> Result<ShellRun> {
        let invocation = Invocation { command: command.into(), cwd, rights, ..Invocation::default() };
        let invocation = invocation.prepared(&self.workspace, context).await?;
        let run = Run::start(&invocation, &self.workspace)?;
        let output = run.output();
        let (ending, leftover) = run.finish(None, &context.cancel, Some(context)).await;
        if let Some(leftover) = leftover {
            // Not a job, whose output would reach the model: the user may have kept this command from it.
            let shutdown = self.jobs.shutdown.clone();
            tokio::spawn(async move { leftover.linger(&shutdown, &shutdown).await });
        }
        let output = output.lock().take_new();
        Ok(ShellRun {
            command: invocation.command,
            output,
            exit_code: ending.exit_code(),
            cancelled: ending == Ending::Cancelled,
            timestamp: now_ms(),
            ..ShellRun::default()
        })
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.jobs.shutdown.cancel();
    }
}
