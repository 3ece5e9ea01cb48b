//! Tells the file tools what has reached the model, so that they can tell what it has not seen.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::recorder::Recorder;
use crate::base::hook::Hook;
use crate::base::message::ToolResult;
use crate::base::tool::Tier;
use crate::tools::Builtins;

pub struct SeenFiles {
    pub builtins: Arc<Builtins>,
    pub recorder: Arc<Recorder>,
}

#[async_trait]
impl Hook for SeenFiles {
    async fn before_request(&self) -> Result<()> {
        let session = self.recorder.session();
        let context = session.context();
        self.builtins.files.catch_up(&context.ids, &context.messages);
        Ok(())
    }

    fn after_tool(&self, result: &mut ToolResult, _: Option<Tier>) {
        self.builtins.files.record(result);
    }
}
