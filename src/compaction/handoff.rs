//! `handoff`: the working model writes its own notes, as one more turn on the prefix that the provider has cached.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;

use super::{Change, Job, Method, Summary};
use crate::conversation::message::Message;
use crate::provider::Request;

/// The request for the notes, and the least that notes worth having take.
const SMALLEST_HEADROOM: u64 = 1000;

pub struct Handoff;

#[async_trait]
impl Method for Handoff {
    fn name(&self) -> &'static str {
        "handoff"
    }

    fn status(&self) -> &'static str {
        "Auto-handoff…"
    }

    fn asks_a_model(&self) -> bool {
        true
    }

    fn check(&self, job: &Job) -> Result<()> {
        let headroom = job.speaker.model.context_window.saturating_sub(job.tokens_before);
        ensure!(headroom >= SMALLEST_HEADROOM, "the window has no room left to write one in");
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let ask = Arc::new(Message::note("omp.handoff", job.instructions()));
        let messages = [&job.context.messages[..], &[ask]].concat();
        let document = job.ask(Request { allow_calls: false, ..job.speaker.request(&messages) }).await?;
        Ok(Change::Summarise(Summary::text(document)))
    }
}
