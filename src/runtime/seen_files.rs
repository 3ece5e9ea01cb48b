//! Tells the file tools what has reached the model, so that they can tell what it has not seen.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::task::spawn_blocking;

use super::recorder::Recorder;
use crate::base::dirs::Dirs;
use crate::base::hook::Hook;
use crate::base::message::{ToolCall, ToolResult};
use crate::base::tool::{Tier, Tool};
use crate::shell::Line;
use crate::tools::Builtins;

pub struct SeenFiles {
    pub builtins: Arc<Builtins>,
    pub recorder: Arc<Recorder>,
    pub dirs: Dirs,
}

#[async_trait]
impl Hook for SeenFiles {
    async fn before_request(&self) -> Result<()> {
        let session = self.recorder.session();
        let context = session.context();
        self.builtins.files.catch_up(&context.ids, &context.messages);
        Ok(())
    }

    /// Before the command, since what changes meanwhile may not be in its output.
    async fn before_tool(&self, call: &ToolCall, _: &dyn Tool) -> Result<()> {
        let Some(line) = Line::of_call(call, &self.dirs).filter(|line| line.may_read_files() && line.only_reads())
        else {
            return Ok(());
        };
        let builtins = self.builtins.clone();
        Ok(spawn_blocking(move || builtins.files.meet(&line.files_read())).await?)
    }

    fn after_tool(&self, result: &mut ToolResult, _: Option<Tier>) {
        self.builtins.files.record(result);
    }
}
