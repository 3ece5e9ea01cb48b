//! `maxCost`: stopping, or asking, once this process has spent that much.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use async_trait::async_trait;

use crate::config::{Settings, keys};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::protocol::choice::Choice;
use crate::runtime::{Services, Spending};

/// All the agents of a session share one.
pub struct Budget {
    settings: Arc<Settings>,
    spending: Arc<Spending>,
    events: Events,
    was_refused: AtomicBool,
    /// All agents wait for the one question.
    asking: tokio::sync::Mutex<()>,
}

impl Budget {
    pub fn new(services: &Services) -> Self {
        Self {
            settings: services.options.settings.clone(),
            spending: services.spending.clone(),
            events: services.events.clone(),
            was_refused: AtomicBool::new(false),
            asking: tokio::sync::Mutex::new(()),
        }
    }

    /// The user has spoken since refusing, and is asked again.
    pub fn begin_turn(&self) {
        self.was_refused.store(false, Ordering::Relaxed);
    }
}

#[async_trait]
impl Hook for Budget {
    async fn before_request(&self) -> Result<()> {
        let Some(limit) = self.settings.get(keys::MAX_COST) else { return Ok(()) };
        let _turn = self.asking.lock().await;
        if self.spending.allows(0.0) {
            return Ok(());
        }
        let news = format!("${:.4} has been spent, and the limit is ${limit}", self.spending.total());
        let options = [Choice::new(format!("Go on for another ${limit}"), ""), Choice::new("Stop", "")];
        let was_refused = self.was_refused.load(Ordering::Relaxed);
        let goes_on = !was_refused && self.events.confirm(format!("{news}."), options, 1).await == Some(true);
        self.was_refused.store(!goes_on, Ordering::Relaxed);
        ensure!(goes_on, "Stopped: {news}. Raise --max-cost or maxCost to go on.");
        self.spending.renew();
        Ok(())
    }
}
