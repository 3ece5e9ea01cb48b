//! Which calls need the user's consent, and asking for it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::command_rules::CommandRules;
use crate::base::dialog::{Approval, ApprovalRequest};
use crate::base::event::{Event, Events, Level};
use crate::base::hook::Hook;
use crate::base::message::ToolCall;
use crate::base::tool::{Tier, Tool};
use crate::config::Settings;
use crate::config::keys::{self, ApprovalMode, Policy};
use crate::tools::canonical_name;

/// What the user has allowed for the rest of the session, to all its agents.
pub type Grants = Arc<Mutex<HashSet<String>>>;

pub struct Approvals {
    /// Read for each call, since the user may change them during a run.
    settings: Arc<Settings>,
    granted: Grants,
    interactive: bool,
    events: Events,
}

impl Approvals {
    pub fn new(settings: &Arc<Settings>, granted: Grants, interactive: bool, events: Events) -> Self {
        Self { settings: settings.clone(), granted, interactive, events }
    }

    /// The policy for a call, and the setting that it comes from.
    fn policy(&self, call: &ToolCall, tool: &dyn Tool) -> (Policy, String) {
        let tier = tool.tier(&call.arguments);
        let by_tool = self.settings.get(keys::TOOL_APPROVAL).into_iter();
        // Under two of a tool's names, the stricter policy holds.
        let for_tool = by_tool.filter(|(name, _)| canonical_name(name) == call.name).map(|(_, policy)| policy).min();
        let for_tool = for_tool.map(|policy| (policy, format!("tools.approval.{}", call.name)));
        let for_command = self.command_policy(call).map(|policy| (policy, keys::BASH_PATTERNS.name.into()));
        let unasked = match self.settings.get(keys::APPROVAL_MODE) {
            ApprovalMode::AlwaysAsk => Tier::Read,
            ApprovalMode::Write => Tier::Write,
            ApprovalMode::Yolo => Tier::Exec,
        };
        let for_mode = if tier > unasked {
            (Policy::Prompt, keys::APPROVAL_MODE.name.into())
        } else if tier == Tier::Exec && tool.asks_by_default() && !self.settings.is_pinned(keys::APPROVAL_MODE.into()) {
            (Policy::Prompt, format!("the default of tools.approval.{}", call.name))
        } else {
            (Policy::Allow, keys::APPROVAL_MODE.name.into())
        };
        match (for_tool, for_command) {
            (Some(denial @ (Policy::Deny, _)), _) | (_, Some(denial @ (Policy::Deny, _))) => denial,
            _ if tool.leaves_sandbox(&call.arguments) => (Policy::Prompt, "the sandbox".into()),
            (for_tool, for_command) => for_command.or(for_tool).unwrap_or(for_mode),
        }
    }

    fn command_policy(&self, call: &ToolCall) -> Option<Policy> {
        let command = call.arguments.get("command").filter(|_| call.name == "bash")?.as_str()?;
        // Variables can make a permitted command do anything.
        let sets_variables = call.arguments.get("env").is_some_and(|env| !env.is_null() && *env != json!({}));
        CommandRules::new(&self.settings.get(keys::BASH_PATTERNS))
            .judge(command)
            .filter(|policy| !(sets_variables && *policy == Policy::Allow))
    }
}

/// What "for this session" covers: its key among the grants, and its name for the user.
fn session_scope(call: &ToolCall) -> (String, String) {
    let argument = |name| call.arguments.get(name).unwrap_or(&Value::Null);
    match &*call.name {
        "bash" => (json!(["command", "cwd", "env", "unsandboxed"].map(argument)).to_string(), "this command".into()),
        name if call.arguments.contains_key("action") => (name.into(), format!("every {name} action")),
        name => (name.into(), format!("every {name}")),
    }
}

#[async_trait]
impl Hook for Approvals {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        let (policy, setting) = self.policy(call, tool);
        let (grant, session_scope) = session_scope(call);
        match policy {
            Policy::Allow => return Ok(()),
            Policy::Deny => bail!("Denied by the user's setting {setting}. Do not try to get around it."),
            Policy::Prompt if self.granted.lock().expect("never poisoned").contains(&grant) => return Ok(()),
            Policy::Prompt => {}
        }
        if !self.interactive {
            let denial =
                format!("Denied: under {setting}, `{}` needs approval, and there is nobody to ask.", call.name);
            self.events.notice(Level::Warning, &denial);
            bail!(denial);
        }
        let preview = tool.preview(&call.arguments).await?;
        let request = ApprovalRequest { call_id: call.id.clone(), tool: call.name.clone(), preview, session_scope };
        match self.events.ask(|answer| Event::Approve(request, answer)).await {
            Some(Approval::Once) => {}
            Some(Approval::Session) => _ = self.granted.lock().expect("never poisoned").insert(grant),
            Some(Approval::Deny(reason)) if !reason.trim().is_empty() => bail!("Denied by the user: {reason}"),
            Some(Approval::Deny(_)) | None => bail!("Denied by the user. Ask what they want instead of trying again."),
        }
        Ok(())
    }
}
