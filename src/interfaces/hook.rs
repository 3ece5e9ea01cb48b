//! The points at which features meet the turn loop.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::tool::{Tier, Tool};
use crate::conversation::message::{Message, Reply, ToolCall, ToolResult};
use crate::protocol::event::Delta;

/// Hooks run in order. Cancelling a run drops the future of the hook that it is waiting for.
#[async_trait]
pub trait Hook: Send + Sync {
    /// These messages have joined the conversation. What is returned follows them.
    async fn accompany(&self, _input: &[Arc<Message>]) -> Vec<Message> {
        Vec::new()
    }

    /// An error ends the run, and is shown to the user.
    async fn before_request(&self) -> Result<()> {
        Ok(())
    }

    /// Changes what this one request says, and nothing that is stored.
    async fn revise_request(&self, _system: &mut String, _messages: &mut Vec<Arc<Message>>) {}

    /// A piece of the reply has arrived. This runs on the interface's thread, so it must be quick.
    fn on_delta(&self, _delta: &Delta) -> Option<Objection> {
        None
    }

    /// The reply is complete, and none of its calls has run. Each call is as its tool will see it.
    async fn after_reply(&self, _reply: &Reply) -> Option<Objection> {
        None
    }

    /// The context or the model was the trouble. True means that it has changed, so the request is made again.
    async fn after_setback(&self, _setback: Setback) -> Result<bool> {
        Ok(false)
    }

    /// May change the arguments before any hook judges them. An error stops the call.
    async fn revise_call(&self, _call: &mut ToolCall, _tool: &dyn Tool) -> Result<()> {
        Ok(())
    }

    /// An error stops this call, and goes to the model as its result.
    async fn before_tool(&self, _call: &ToolCall, _tool: &dyn Tool) -> Result<()> {
        Ok(())
    }

    /// The tool has returned, and no hook has seen its result yet.
    async fn after_run(&self, _call: &ToolCall, _tool: &dyn Tool) {}

    /// The tier is that of the call, if it got as far as running.
    fn after_tool(&self, _result: &mut ToolResult, _ran_as: Option<Tier>) {}

    /// Follows [`Self::after_tool`] for a call that ran. If the run is cancelled meanwhile, the result is withheld.
    async fn revise_result(&self, _call: &ToolCall, _tool: &dyn Tool, _result: &mut ToolResult) {}

    /// Whether the calls just made were the run's last.
    fn ends_run(&self) -> bool {
        false
    }

    /// The model has answered without calling a tool. A message sends it back to work.
    async fn before_stop(&self, _reply: &Reply) -> Option<Message> {
        None
    }

    /// No hook has sent it back, so the turn is over. A message begins another.
    async fn after_stop(&self) -> Option<Message> {
        None
    }
}

/// Has a say in whether the user is asked about a call.
pub trait Adviser: Send + Sync {
    /// What it made of the call with this id. It says so once.
    fn take_advice(&self, call_id: &str) -> Option<Advice>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Advice {
    /// The mode need not ask. Rules still may.
    Allow,
    /// With the reason, in whole sentences.
    Ask(String),
}

/// Sets a reply aside, and asks for it again after `note`. A hook must run out of objections within a turn.
pub struct Objection {
    /// For the user.
    pub reason: String,
    pub note: Message,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setback {
    /// `window` is the size that the provider named.
    Overflow {
        window: Option<u64>,
    },
    /// The request was refused for its size in bytes.
    TooManyBytes,
    /// The provider did not accept the compaction that it had made itself.
    RefusedSummary,
    OutOfQuota,
    /// The reply ran out of room after this many tokens.
    Incomplete {
        output: u64,
    },
}
