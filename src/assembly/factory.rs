//! Assembling a subagent.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::agent::Agent;
use super::shared::SessionFeatures;
use crate::config::keys;
use crate::features::contracts::Evidence;
use crate::features::extensions;
use crate::features::subagents::{AgentFactory, Member, Subagent};
use crate::provider::registry::Selection;
use crate::runtime::Recorder;
use crate::session::Session;
use crate::tools::Authors;
use crate::workspace::changes::Tracker;

#[async_trait]
impl AgentFactory for SessionFeatures {
    async fn launch(
        self: Arc<Self>,
        member: Arc<Member>,
        Selection { model, thinking }: Selection,
        cancel: &CancellationToken,
    ) -> Result<Arc<dyn Subagent>> {
        let services = member.services.clone();
        let session = Session::new(&services.options.store)?;
        if let Some(of_main) = self.services.extensions() {
            let launch = extensions::launch(&services);
            let own = cancel.run_until_cancelled(of_main.for_child(&launch)).await.context("it was stopped")?;
            services.set_extensions(Some(own?));
        }
        let agent = Agent::of_child(session, self, member);
        agent.survey().await;
        agent.choose(model, thinking.unwrap_or_else(|| services.options.settings.get(keys::DEFAULT_THINKING_LEVEL)));
        if let Some(extensions) = services.extensions() {
            extensions.notify(json!({"type": "session_start"}));
        }
        agent.claude_hooks.start("startup").await;
        Ok(agent)
    }

    fn is_planning(&self) -> bool {
        self.plan.is_on()
    }

    fn evidence(&self) -> &Arc<Evidence> {
        &self.evidence
    }

    fn authors(&self) -> &Authors {
        &self.authors
    }

    fn tracker(&self) -> &Arc<Tracker> {
        &self.checkpoints.tracker
    }
}

#[async_trait]
impl Subagent for Agent {
    fn recorder(&self) -> &Recorder {
        &self.recorder
    }

    async fn finish(&self) -> Result<()> {
        if let Some(extensions) = self.services.extensions() {
            extensions.close().await;
        }
        self.store().await
    }
}
