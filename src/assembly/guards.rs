//! The user's rules and hooks as they apply to one agent.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;

use crate::agent::{History, stray_policies};
use crate::config::keys::{self, ApprovalMode};
use crate::discovery::Knowledge;
use crate::extensions::claude::ClaudeHooks;
use crate::extensions::scripts::Surroundings;
use crate::features::plan::Plan;
use crate::features::subagents::Member;
use crate::interfaces::hook::Hook;
use crate::permissions::Rules;
use crate::protocol::event::Level;
use crate::runtime::{Recorder, Services};
use crate::tools::{Isolation, Toolbox};

pub fn rules(knowledge: &Knowledge, member: &Member, isolation: Option<&Isolation>) -> Arc<Rules> {
    let all = Rules([&knowledge.claude.rules.0, &knowledge.ignore_files.rules, member.denials()].concat());
    Arc::new(match isolation {
        Some(Isolation { original, copy }) => all.with_copy(original, copy),
        None => all,
    })
}

pub fn claude_hooks(
    services: &Services,
    knowledge: &Knowledge,
    member: &Member,
    plan: Arc<Plan>,
    recorder: Arc<Recorder>,
    surroundings: Arc<Surroundings>,
) -> Arc<ClaudeHooks> {
    let hooks = knowledge.claude.hooks.iter().chain(member.kind().into_iter().flat_map(|kind| &kind.hooks));
    let kind = member.kind().map(|kind| kind.name.clone());
    let agent = kind.clone().map(|kind| (member.name.clone(), kind));
    let settings = services.options.settings.clone();
    let cwd = services.options.dirs.cwd.clone();
    let common_fields = move || {
        let mode = match settings.get(keys::APPROVAL_MODE) {
            _ if plan.is_on() => "plan",
            ApprovalMode::AlwaysAsk => "default",
            ApprovalMode::Write => "acceptEdits",
            ApprovalMode::Yolo => "bypassPermissions",
        };
        let journal = recorder.session().path().map(|path| path.to_string_lossy().into_owned());
        let mut fields = json!({
            "session_id": recorder.session_id(), "transcript_path": journal.unwrap_or_default(),
            "cwd": cwd.to_string_lossy(), "permission_mode": mode,
        });
        if let Some((name, kind)) = &agent {
            fields["agent_id"] = name.clone().into();
            fields["agent_type"] = kind.clone().into();
        }
        fields
    };
    Arc::new(ClaudeHooks::new(
        hooks.cloned().collect(),
        surroundings,
        services.events.clone(),
        kind,
        Box::new(common_fields),
    ))
}

/// Names each entry of `tools.approval` that is for no tool, once. MCP servers list theirs late, so it looks in every run.
pub struct UnknownPolicies {
    pub services: Arc<Services>,
    /// `None` once this run has looked.
    pub toolbox: Mutex<Option<Arc<Toolbox>>>,
    pub named: Arc<Mutex<Vec<String>>>,
}

#[async_trait]
impl Hook for UnknownPolicies {
    async fn before_request(&self) -> Result<()> {
        let policies = self.services.options.settings.get(keys::TOOL_APPROVAL);
        let toolbox = self.toolbox.lock().take();
        // With `--tools`, the others are only left out of this session.
        let Some(toolbox) = toolbox.filter(|_| !policies.is_empty() && self.services.options.tools.is_none()) else {
            return Ok(());
        };
        let tools: Vec<_> = toolbox.specs().map(|tool| tool.name).collect();
        let unlisted = self.services.mcp.servers().into_iter().filter(|server| server.offer().is_none());
        let unlisted: Vec<_> = unlisted.map(|server| server.name().to_owned()).collect();
        let mut named = self.named.lock();
        for warning in stray_policies(&policies, &tools, &unlisted) {
            if !named.contains(&warning) {
                self.services.events.notice(Level::Warning, &warning);
                named.push(warning);
            }
        }
        Ok(())
    }
}
