//! Refusing whatever could change the workspace.

use anyhow::{Result, ensure};
use async_trait::async_trait;

use crate::base::dirs::Dirs;
use crate::conversation::message::ToolCall;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tier, Tool};
use crate::shell::Line;

pub struct ReadOnly {
    /// As the start of a sentence.
    pub reason: &'static str,
    pub dirs: Dirs,
}

#[async_trait]
impl Hook for ReadOnly {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        let only_reads = || Line::of_call(call, &self.dirs).is_some_and(|line| line.only_reads());
        ensure!(
            tool.tier(&call.arguments) == Tier::Read || only_reads(),
            "Refused: {}, and this call could change something. Commands run only if each plainly just reads, as ls, cat, \
             rg, find and git log do, with no output to a file.",
            self.reason
        );
        Ok(())
    }
}
