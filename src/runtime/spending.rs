//! What this process has spent, over all its sessions and agents.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::{Settings, keys};

pub struct Spending {
    settings: Arc<Settings>,
    account: Mutex<Account>,
}

/// US dollars.
#[derive(Default)]
struct Account {
    spent: f64,
    /// What had been spent when the user last said to go on.
    renewed_at: f64,
}

impl Spending {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { settings, account: Mutex::default() }
    }

    pub fn charge(&self, dollars: f64) {
        self.account.lock().spent += dollars;
    }

    pub fn total(&self) -> f64 {
        self.account.lock().spent
    }

    /// Whether spending this much more would stay under `maxCost`.
    pub fn allows(&self, dollars: f64) -> bool {
        let account = self.account.lock();
        self.settings.get(keys::MAX_COST).is_none_or(|limit| account.spent - account.renewed_at + dollars < limit)
    }

    /// The limit counts from now.
    pub fn renew(&self) {
        let mut account = self.account.lock();
        account.renewed_at = account.spent;
    }
}
