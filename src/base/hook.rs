//! The points at which features meet the turn loop.

use anyhow::Result;
use async_trait::async_trait;

use super::message::{Message, Reply, ToolCall, ToolResult};
use super::tool::{Tier, Tool};

/// Hooks run in order. Cancelling a run drops the future of the hook that it is waiting for.
#[async_trait]
pub trait Hook: Send + Sync {
    /// An error ends the run, and is shown to the user.
    async fn before_request(&self) -> Result<()> {
        Ok(())
    }

    /// An error stops this call, and goes to the model as its result.
    async fn before_tool(&self, _call: &ToolCall, _tool: &dyn Tool) -> Result<()> {
        Ok(())
    }

    /// The tier is that of the call, if it got as far as running.
    fn after_tool(&self, _result: &mut ToolResult, _ran_as: Option<Tier>) {}

    /// The model has answered without calling a tool. A message sends it back to work.
    async fn before_stop(&self, _reply: &Reply) -> Option<Message> {
        None
    }
}
