//! A session's language servers, and the diagnostics that come too late for the result of their change.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::agent::History;
use crate::clients::lsp::Pool;
use crate::config::keys;
use crate::conversation::message::{Message, Reply};
use crate::discovery::Knowledge;
use crate::interfaces::hook::Hook;
use crate::runtime::{Options, Services};
use crate::tools::Builtins;

/// All the agents that see the session's own files share one pool. No server starts before it is needed.
pub fn pool(services: &Services, knowledge: &Knowledge) -> Arc<Pool> {
    let Options { dirs, settings, .. } = &services.options;
    if !settings.get(keys::LSP_ENABLED) {
        return Arc::default();
    }
    let servers = &knowledge.servers;
    let definitions = servers.language.iter();
    Arc::new(Pool::new(dirs, settings, definitions, servers.is_trusted, &services.sandbox(), &services.events))
}

pub struct LateDiagnostics {
    pub builtins: Arc<Builtins>,
    pub history: Arc<dyn History>,
}

impl LateDiagnostics {
    fn note(&self) -> Option<Message> {
        self.builtins.files.late_diagnostics().map(|text| Message::shown_note("omp.diagnostics", text))
    }
}

#[async_trait]
impl Hook for LateDiagnostics {
    async fn before_request(&self) -> Result<()> {
        self.note().map_or(Ok(()), |note| self.history.record(Arc::new(note)))
    }

    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        self.builtins.files.wait_for_diagnostics().await;
        self.note()
    }
}
