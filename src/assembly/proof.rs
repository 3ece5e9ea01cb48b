//! What commands ask of the main agent's contracts and goal.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::agent::Agent;
use crate::base::text::first_line;
use crate::conversation::message::{Arguments, ToolCall};
use crate::extensions::claude::HooksInRun;
use crate::protocol::event::Level;
use crate::protocol::receipt::CheckResult;

impl Agent {
    /// Newest first.
    pub fn latest_checks(&self) -> Vec<CheckResult> {
        self.contracts.as_ref().map(|contracts| contracts.latest_checks()).unwrap_or_default()
    }

    /// Puts a command to the guards as if the model had called `bash`, which may ask the user. Returns it as their
    /// hooks have revised it.
    pub async fn admit_command(&self, command: &str) -> Result<String> {
        ensure!(self.can_run_commands, "this session has no bash tool");
        let bash = self.builtins.shell.bash();
        let arguments = Arguments::from_iter([("command".into(), command.into())]);
        let mut call = ToolCall { name: "bash".into(), arguments, ..ToolCall::default() };
        let mut guards = vec![self.builtins.shell.hook(), self.features.plan.guard(true, &self.services.options.dirs)];
        guards.extend(self.services.extensions().map(|extensions| extensions as _));
        guards.push(self.script_hooks.clone());
        guards.push(self.approvals.clone());
        guards.push(Arc::new(HooksInRun::new(self.claude_hooks.clone())));
        for guard in &guards {
            guard.revise_call(&mut call, &*bash).await?;
        }
        for guard in &guards {
            guard.before_tool(&call, &*bash).await?;
        }
        Ok(call.arguments.get("command").and_then(Value::as_str).unwrap_or(command).into())
    }

    pub(super) fn follow_branch_with_evidence(&self) {
        if let Some((contracts, goals)) = self.contracts.as_ref().zip(self.goals.as_ref()) {
            contracts.follow_branch();
            goals.follow_branch();
        }
    }

    /// Opening a session never spends anything by itself, so the user is told how to go on.
    pub(super) fn mention_goal(&self) {
        if let Some(goal) = self.goals.as_ref().and_then(|goals| goals.active()) {
            let mut objective = first_line(&goal.objective, 100);
            objective.extend(goal.command.map(|command| format!(" (decided by `{command}`)")));
            let advice = "It goes on with your next message, or with /goal resume. /goal drop ends it.";
            self.services.events.notice(Level::Info, format!("This session has a goal: {objective}\n{advice}"));
        }
    }
}
