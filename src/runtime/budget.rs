//! `maxCost`: what this process may spend, over all its agents.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};

use crate::config::{Settings, keys};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::protocol::dialog::Choice;

pub struct Budget {
    settings: Arc<Settings>,
    /// `None` with nobody to ask.
    events: Option<Events>,
    account: Mutex<Account>,
    /// All agents wait for the one question.
    asking: tokio::sync::Mutex<()>,
}

/// US dollars.
#[derive(Default)]
struct Account {
    spent: f64,
    /// What had been spent when the user last said to go on.
    renewed_at: f64,
    was_refused: bool,
}

impl Budget {
    pub fn new(settings: Arc<Settings>, events: Option<Events>) -> Self {
        Self { settings, events, account: Mutex::default(), asking: tokio::sync::Mutex::new(()) }
    }

    pub fn charge(&self, dollars: f64) {
        self.account().spent += dollars;
    }

    /// The user has spoken since refusing, and is asked again.
    pub fn begin_turn(&self) {
        self.account().was_refused = false;
    }

    /// Whether spending this much more would stay under the limit.
    pub fn allows(&self, dollars: f64) -> bool {
        let account = self.account();
        self.settings.get(keys::MAX_COST).is_none_or(|limit| account.spent - account.renewed_at + dollars < limit)
    }

    pub fn is_asking(&self) -> bool {
        self.asking.try_lock().is_err()
    }

    fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock()
    }
}

#[async_trait]
impl Hook for Budget {
    async fn before_request(&self) -> Result<()> {
        let Some(limit) = self.settings.get(keys::MAX_COST) else { return Ok(()) };
        let _turn = self.asking.lock().await;
        let Account { spent, renewed_at, was_refused } = *self.account();
        if spent - renewed_at < limit {
            return Ok(());
        }
        let news = format!("${spent:.4} has been spent, and the limit is ${limit}");
        let options = [Choice::new(format!("Go on for another ${limit}"), ""), Choice::new("Stop", "")];
        let goes_on = match self.events.as_ref().filter(|_| !was_refused) {
            Some(events) => events.confirm(format!("{news}."), options, 1).await == Some(true),
            None => false,
        };
        let mut account = self.account();
        account.was_refused = !goes_on;
        ensure!(goes_on, "Stopped: {news}. Raise --max-cost or maxCost to go on.");
        account.renewed_at = account.spent;
        Ok(())
    }
}
