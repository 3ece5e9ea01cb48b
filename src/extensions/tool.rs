//! Modules' tools, and which of an agent's tools are active.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use futures::FutureExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::link::Answering;
use super::manifest::ToolEntry;
use super::modules::Extensions;
use crate::clients::mcp::PREFIX;
use crate::conversation::message::{Arguments, ToolResult};
use crate::interfaces::tool::{
    Access, BadArguments, Exposure, RESERVED_NAMES, StandIn, Tier, Tool, ToolContext, ToolOutput,
};
use crate::protocol::event::Level;
use crate::secrets;

/// Tools of pi that ours do the work of. A module's tool of that name can invoke ours, under the rules for ours.
const PI_NAMES: [(&str, &str); 2] = [("find", "glob"), ("ls", "read")];

struct ModuleTool {
    extensions: Arc<Extensions>,
    entry: ToolEntry,
    replaced: Option<Arc<dyn Tool>>,
}

#[derive(Clone)]
pub(super) struct Running {
    context: ToolContext,
    replaced: Option<Arc<dyn Tool>>,
}

impl Extensions {
    /// Adds the modules' tools, active or not.
    pub fn equip(self: &Arc<Self>, tools: &mut Vec<Arc<dyn Tool>>) {
        for entry in &self.manifest().tools {
            let place = tools.iter().position(|tool| tool.name().eq_ignore_ascii_case(&entry.name));
            let ours = PI_NAMES.iter().find(|(name, _)| *name == entry.name).map(|(_, ours)| *ours);
            let counterpart = tools.iter().position(|tool| Some(tool.name()) == ours);
            let replaced = place.or(counterpart).map(|place| tools[place].clone());
            let tool = Arc::new(ModuleTool { extensions: self.clone(), entry: entry.clone(), replaced });
            match place {
                None if entry.may_replace || !RESERVED_NAMES.contains(&&*entry.name) => tools.push(tool),
                Some(place) if entry.may_replace => tools[place] = tool,
                _ if self.id == 0 && self.turn().refused_tools.insert(entry.name.clone()) => {
                    let warning =
                        format!("The custom tool `{}` is left out: that name is taken. Rename it.", entry.name);
                    self.events.notice(Level::Warning, warning);
                }
                _ => {}
            }
        }
    }

    pub fn is_active(&self, name: &str) -> bool {
        let switch = self.switches.lock().get(name).copied();
        // A mode that takes tools away could not name those of a server that answered later.
        switch.unwrap_or_else(|| self.starts_active(name) && !(name.starts_with(PREFIX) && self.restricts_tools()))
    }

    pub fn restricts_tools(&self) -> bool {
        self.switches.lock().iter().any(|(name, is_on)| !is_on && self.starts_active(name))
    }

    fn starts_active(&self, name: &str) -> bool {
        self.manifest().tools.iter().all(|entry| entry.name != name || entry.is_active)
    }

    pub fn set_active(&self, name: &str, is_active: bool) {
        self.switches.lock().insert(name.into(), is_active);
    }

    pub(super) fn serve_tool(&self, method: &str, mut params: Value) -> Answering {
        let running = self.running.lock().get(params["callId"].as_str().unwrap_or("")).cloned();
        let is_progress = method == "progress";
        async move {
            if is_progress {
                if let Some(call) = running {
                    call.context.show_progress(secrets::masked(params["text"].as_str().unwrap_or("")).into());
                }
                return Ok(Value::Null);
            }
            let Running { context, replaced } = running.context("invokeTool came after its call had ended")?;
            let tool = replaced.context("invokeTool is for a tool that replaces a built-in one")?;
            let output = tool.run(&serde_json::from_value(params["args"].take())?, &context).await?;
            Ok(json!({"content": output.content, "details": output.details, "isError": output.is_error}))
        }
        .boxed()
    }
}

#[async_trait]
impl Tool for ModuleTool {
    fn name(&self) -> &str {
        &self.entry.name
    }

    fn description(&self) -> &str {
        &self.entry.description
    }

    fn parameters(&self) -> Value {
        self.entry.parameters.clone()
    }

    fn accepted(&self) -> Value {
        if self.entry.prepares_arguments { json!({"type": "object"}) } else { self.parameters() }
    }

    fn is_custom(&self) -> bool {
        true
    }

    fn tier(&self, _: &Arguments) -> Tier {
        self.entry.tier
    }

    fn exposure(&self) -> Exposure {
        Exposure::Declared
    }

    fn paths(&self, args: &Arguments) -> Vec<String> {
        self.replaced.iter().flat_map(|tool| tool.paths(args)).collect()
    }

    fn accesses(&self, args: &Arguments) -> Vec<Access> {
        self.replaced.iter().flat_map(|tool| tool.accesses(args)).collect()
    }

    fn stand_in(&self, args: &Arguments) -> Result<Option<StandIn>> {
        match self.replaced.as_ref().map(|tool| tool.stand_in(args)) {
            // The replacement may take other arguments.
            Some(Err(error)) if error.is::<BadArguments>() => Ok(None),
            stand_in => stand_in.unwrap_or(Ok(None)),
        }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let extensions = &self.extensions;
        let id = &context.call_id;
        let running = Running { context: context.clone(), replaced: self.replaced.clone() };
        extensions.running.lock().insert(id.clone(), running);
        let request = json!({
            "agent": extensions.id, "name": self.entry.name, "callId": id, "args": args,
            "replacesBuiltIn": self.replaced.is_some(),
        });
        let answer = context.cancel.run_until_cancelled(extensions.sidecar.run("tool", request)).await;
        extensions.running.lock().remove(id);
        let answer = answer.context("Interrupted. The call may have run in part.")??;
        if let Some(problem) = answer["badArguments"].as_str() {
            bail!(BadArguments(problem.into()));
        }
        let ToolResult { content, details, is_error, .. } =
            ToolResult::deserialize(answer).context("The tool ran, but its result is not {content: [...]}")?;
        let content = extensions.admit(content, &[]).await.context("The tool ran, but its result cannot be used")?;
        Ok(ToolOutput { content, details, is_error })
    }
}
