//! How many requests a subagent may make.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;

use crate::agent::History;
use crate::conversation::message::Message;
use crate::interfaces::hook::Hook;

pub struct Allowance {
    /// `task.softRequestBudget`; 0 is none.
    pub budget: u32,
    /// The `maxTurns` of the agent's file.
    pub most_turns: Option<u32>,
    pub history: Arc<dyn History>,
    pub used: AtomicU32,
}

#[async_trait]
impl Hook for Allowance {
    async fn before_request(&self) -> Result<()> {
        let used = self.used.fetch_add(1, Ordering::Relaxed);
        ensure!(self.most_turns.is_none_or(|most| used < most), "it made {used} requests, the limit of its maxTurns");
        match self.budget {
            0 => Ok(()),
            budget if used >= budget + budget.div_ceil(2) => {
                bail!("it made {used} requests, far past task.softRequestBudget")
            }
            budget if used == budget => {
                let note = "You have used up your budget of requests. Call `yield` now with what you have.";
                self.history.record(Arc::new(Message::note("omp.budget", note)))
            }
            _ => Ok(()),
        }
    }
}
