//! Hooks and tools that are scripts in any language. They need no bun.

mod hooks;
mod launch;
mod tool;

use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;

pub use self::hooks::ScriptHooks;
pub(super) use self::launch::give_input;
pub use self::tool::add_script_tools;
use super::Admission;
use crate::base::dirs::Dirs;
use crate::discovery::Script;
use crate::workspace::changes::{Call, Tracker};
use crate::workspace::sandbox::Sandbox;

/// Where one agent's scripts run.
pub struct Surroundings {
    pub dirs: Dirs,
    pub admission: Admission,
    pub sandbox: Sandbox,
    /// `None` for an agent that works in a copy of the workspace.
    pub changes: Option<Arc<Tracker>>,
}

impl Surroundings {
    /// What a hook changes, as by formatting a file, is taken back with the turn.
    pub(super) async fn recording<T>(&self, hook: impl Future<Output = T>) -> T {
        match &self.changes {
            Some(changes) => changes.during(Call::titled("a hook"), hook).await,
            None => hook.await,
        }
    }

    async fn command(&self, script: &Script, input: &Value) -> Result<Command> {
        let script = script.clone();
        let cwd = self.dirs.cwd.clone();
        let line = format!("{input}\n");
        let sandbox = self.sandbox.clone();
        tokio::task::spawn_blocking(move || launch::command(&script, &cwd, &line, &sandbox)).await?
    }
}
