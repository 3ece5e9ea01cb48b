//! The `debug` tool: one program at a time, under a debug adapter.

mod actions;
mod args;
mod report;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::Mutex;

use self::actions::Debugger;
use self::args::Action;
use super::Workspace;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};

/// The most bytes of a result that the model gets unasked.
const SHOWN: usize = 16_000;

pub struct DebugTool {
    workspace: Arc<Workspace>,
    debugger: Mutex<Debugger>,
}

impl DebugTool {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, debugger: Mutex::default() }
    }
}

#[async_trait]
impl Tool for DebugTool {
    fn name(&self) -> &str {
        "debug"
    }

    fn description(&self) -> &str {
        include_str!("debug.md")
    }

    fn parameters(&self) -> Value {
        args::schema()
    }

    fn tier(&self, args: &Arguments) -> Tier {
        use Action::{Output, Scopes, StackTrace, Threads, Variables};
        match args.get("action").and_then(|action| serde_json::from_value(action.clone()).ok()) {
            Some(Output | Scopes | StackTrace | Threads | Variables) => Tier::Read,
            _ => Tier::Exec,
        }
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args = parse_arguments(args)?;
        let work = Box::pin(async { self.debugger.lock().await.perform(&args, &self.workspace).await });
        let outcome = context.cancel.run_until_cancelled(work).await;
        match outcome.context("Interrupted. A program that was running runs on: `pause` or `terminate` it.")? {
            Ok(text) => Ok(ToolOutput::text(self.workspace.within_bounds("debug", text, SHOWN).await?)),
            Err(error) if error.is::<BadArguments>() => Err(error),
            Err(error) => Err(anyhow!(self.workspace.within_bounds("debug", format!("{error:#}"), SHOWN).await?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::config::Settings;

    #[test]
    fn only_looking_is_in_the_read_tier() {
        let folder = crate::base::scratch::folder();
        let tool = DebugTool::new(Workspace::scratch(folder.path(), Settings::default()));
        let schema = tool.parameters();
        let actions = schema["properties"]["action"]["enum"].as_array().unwrap();
        assert!(actions.iter().all(|action| serde_json::from_value::<Action>(action.clone()).is_ok()));
        let reads = |action: &&Value| tool.tier(json!({"action": action}).as_object().unwrap()) == Tier::Read;
        let read: Vec<_> = actions.iter().filter(reads).collect();
        assert_eq!(read, ["threads", "stack_trace", "scopes", "variables", "output"]);
    }
}
