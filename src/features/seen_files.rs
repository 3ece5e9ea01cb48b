//! Tells the file tools what has reached the model, so that they can tell what it has not seen.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::task::spawn_blocking;

use crate::base::dirs::Dirs;
use crate::conversation::message::{ToolCall, ToolResult};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tier, Tool};
use crate::runtime::Recorder;
use crate::shell::Line;
use crate::tools::Builtins;

pub struct SeenFiles {
    pub builtins: Arc<Builtins>,
    pub recorder: Arc<Recorder>,
    pub dirs: Dirs,
}

impl SeenFiles {
    /// This reads much of a long journal, so it waits for the first call and does not delay a resume.
    async fn recall_compacted(&self) -> Result<()> {
        if !self.builtins.files.lacks_compacted() || self.recorder.session().context().compaction.is_none() {
            return Ok(());
        }
        let builtins = self.builtins.clone();
        let recorder = self.recorder.clone();
        let recall = move || {
            let positions = recorder.session().compacted();
            // The session is locked for one message at a time, since the interface needs it too.
            let messages = positions.filter_map(|position| recorder.session().input_at(position));
            builtins.files.recall_compacted(messages);
        };
        Ok(spawn_blocking(recall).await?)
    }
}

#[async_trait]
impl Hook for SeenFiles {
    async fn before_request(&self) -> Result<()> {
        let session = self.recorder.session();
        let context = session.context();
        self.builtins.files.catch_up(&context.ids, &context.messages);
        Ok(())
    }

    async fn before_tool(&self, call: &ToolCall, _: &dyn Tool) -> Result<()> {
        self.recall_compacted().await?;
        // Before the command, since what changes meanwhile may not be in its output.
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
