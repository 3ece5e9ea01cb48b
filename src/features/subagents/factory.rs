//! What subagents need of the session that assembles them.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::member::Member;
use crate::features::contracts::Evidence;
use crate::provider::registry::Selection;
use crate::runtime::{Recorder, Runner};
use crate::tools::Authors;
use crate::workspace::changes::Tracker;

#[async_trait]
pub trait AgentFactory: Send + Sync {
    /// Makes the agent for a new member of the team, ready for its first prompt.
    async fn launch(
        self: Arc<Self>,
        member: Arc<Member>,
        model: Selection,
        cancel: &CancellationToken,
    ) -> Result<Arc<dyn Subagent>>;

    /// Whether an isolated agent's changes must stay out of the workspace for now.
    fn is_planning(&self) -> bool;

    /// The record of changes to the workspace.
    fn tracker(&self) -> &Arc<Tracker>;

    /// What the main agent's contracts go by.
    fn evidence(&self) -> &Arc<Evidence>;

    fn authors(&self) -> &Authors;
}

#[async_trait]
pub trait Subagent: Runner {
    fn recorder(&self) -> &Recorder;

    /// Ends its extensions, and stores what it has said.
    async fn finish(&self) -> Result<()>;
}
