//! Modules that may be guards and did not load. No tool runs until the user agrees to go on without them.

use anyhow::{Result, ensure};
use tokio::sync::Mutex;

use super::Launch;
use crate::discovery::Module;
use crate::hub::Events;
use crate::protocol::choice::Choice;

pub(super) struct MissingGuards {
    names: Mutex<Vec<String>>,
    /// `None` if there is nobody to ask.
    user: Option<Events>,
}

impl MissingGuards {
    pub fn new(launch: &Launch) -> Self {
        Self { names: Mutex::default(), user: launch.interactive.then(|| launch.events.clone()) }
    }

    pub async fn add(&self, failed: &Module, name: String) {
        let module = failed.clone();
        if tokio::task::spawn_blocking(move || module.may_guard()).await.unwrap_or(true) {
            self.names.lock().await.push(name);
        }
    }

    pub async fn check(&self) -> Result<()> {
        let mut names = self.names.lock().await;
        let list = names.join(", ");
        if let Some(user) = self.user.as_ref().filter(|_| !names.is_empty()) {
            let text = format!("{list} may be a guard, and did not load. Run tools without it?");
            let answers = [Choice::new("Run them", "until the next reload"), Choice::new("Do not", "")];
            if user.confirm(text, answers, 1).await == Some(true) {
                names.clear();
            }
        }
        ensure!(names.is_empty(), "Blocked: {list} may be a guard, and did not load. The user must mend or remove it.");
        Ok(())
    }
}
