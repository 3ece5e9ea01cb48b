//! Which calls need the user's consent, and asking for it.

mod commands;
mod judge;
mod scope;
#[cfg(all(test, unix))]
mod tests;
mod tool_policy;

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use tokio::task::spawn_blocking;

pub use self::judge::Judge;
use self::judge::Verdict;
pub use self::scope::{GrantStore, Scope};
pub use self::tool_policy::stray_policies;
use crate::base::text::head;
use crate::config::keys;
use crate::conversation::message::{ToolCall, UserWords};
use crate::conversation::user_words::Refusal;
use crate::hub::{Events, Happening};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tool;
use crate::protocol::dialog::{Approval, ApprovalRequest};
use crate::protocol::event::Level;
use crate::secrets;
use crate::workspace::changes::Tracker;

/// Of a refused call's arguments, this much is kept with the user's reason.
const QUOTED_BYTES: usize = 200;

/// Has each call judged, and puts to the user those that need consent.
pub struct Approvals {
    pub judge: Judge,
    /// Whether there is somebody to ask.
    pub interactive: bool,
    pub events: Events,
    /// It knows what undo can keep. `None` for an agent that works in a copy.
    pub changes: Option<Arc<Tracker>>,
}

/// Tells extensions how a request for approval has ended, even if its run is cancelled.
struct Resolution<'a> {
    events: &'a Events,
    call: &'a ToolCall,
    refusal: Option<&'static str>,
}

impl Drop for Resolution<'_> {
    fn drop(&mut self) {
        self.events.tell_extensions(Happening::ToolApprovalResolved {
            tool_call_id: &self.call.id,
            tool_name: &self.call.name,
            approved: self.refusal.is_none(),
            reason: self.refusal,
        });
    }
}

impl Approvals {
    /// The judge's, unless a look at the disk shows that the call would destroy more than undo can keep.
    async fn verdict(&self, call: &ToolCall, tool: &dyn Tool) -> Result<Verdict> {
        let verdict = self.judge.verdict(call, tool);
        let is_final = match &verdict {
            Verdict::Allow => false,
            Verdict::Ask { scope, .. } => scope.is_exceptional(),
            Verdict::Deny(_) => true,
        };
        let Some(changes) = self.changes.clone().filter(|_| !is_final) else { return Ok(verdict) };
        let Some(targets) = self.judge.guarded_targets(call) else { return Ok(verdict) };
        let hazard = spawn_blocking(move || changes.beyond_keeping(&targets)).await?;
        Ok(hazard.map_or(verdict, |hazard| self.judge.question_of_loss(call, tool, &hazard)))
    }

    async fn ask(&self, call: &ToolCall, tool: &dyn Tool, reason: String, scope: Scope) -> Result<()> {
        self.events.tell_extensions(Happening::ToolApprovalRequested {
            tool_call_id: &call.id,
            tool_name: &call.name,
            reason: &secrets::masked(&reason),
            approval_mode: self.judge.settings.get(keys::APPROVAL_MODE).name(),
        });
        let mut resolution = Resolution { events: &self.events, call, refusal: Some("approval aborted") };
        if !self.interactive {
            resolution.refusal = Some("no interactive UI available");
            let denial = format!("Denied: `{}` needs approval, and there is nobody to ask. {reason}", call.name);
            self.events.notice(Level::Warning, &denial);
            bail!(denial);
        }
        let request = ApprovalRequest {
            call_id: call.id.clone(),
            tool: call.name.clone(),
            preview: tool.preview(&call.arguments).await?,
            reason: Some(reason).filter(|_| scope.is_exceptional()),
            session_scope: scope.describe(),
            can_be_saved: matches!(scope, Scope::Prefixes(_)),
        };
        let grants = &self.judge.grants;
        let answer = self.events.ask(request).await;
        resolution.refusal = matches!(answer, Some(Approval::Deny(_)) | None).then_some("denied by user");
        match answer {
            Some(Approval::Once) => {}
            Some(Approval::Session) => grants.add(scope),
            Some(Approval::Project) => {
                if let Err(error) = grants.save(scope).await {
                    self.events.notice(Level::Warning, format!("It is allowed for this session only. {error:#}"));
                }
            }
            Some(Approval::Deny(reason)) if !reason.trim().is_empty() => {
                bail!(Refusal(UserWords { question: approval_question(call), answer: reason }))
            }
            Some(Approval::Deny(_)) | None => bail!("Denied by the user. Ask what they want instead of trying again."),
        }
        Ok(())
    }
}

/// Says what the user refused, for when the call itself has been compacted away.
fn approval_question(call: &ToolCall) -> String {
    let mut arguments = serde_json::Value::Object(call.arguments.clone());
    // Before the cut, since half a secret is not recognised.
    secrets::mask_json(&mut arguments);
    format!("Allow `{}` with {}? They refused.", call.name, head(&arguments.to_string(), QUOTED_BYTES))
}

#[async_trait]
impl Hook for Approvals {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        match self.verdict(call, tool).await? {
            Verdict::Allow => Ok(()),
            Verdict::Deny(rule) => bail!("Denied by the user's {rule}. Do not try to get around it."),
            Verdict::Ask { scope, .. } if self.judge.grants.has(&scope) => Ok(()),
            Verdict::Ask { reason, scope } => self.ask(call, tool, reason, scope).await,
        }
    }
}
