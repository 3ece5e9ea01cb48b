//! Passes on the diagnostics that came too late for the result of their change.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::agent::History;
use crate::conversation::message::{Message, Reply};
use crate::interfaces::hook::Hook;
use crate::tools::Builtins;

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
