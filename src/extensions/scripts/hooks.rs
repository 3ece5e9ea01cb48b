//! The scripts in `hooks/pre` and `hooks/post`. One that fails lets nothing through.

use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::Surroundings;
use crate::base::process::Exit;
use crate::base::text;
use crate::config::keys;
use crate::conversation::message::{Part, ToolCall, ToolResult};
use crate::discovery::{Knowledge, ScriptHook, Stage};
use crate::extensions::capture::{self, Ending};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{RESERVED_NAMES, Tool, call_input};
use crate::protocol::event::Level;

const LONGEST_REASON: usize = 4 << 10;

pub struct ScriptHooks {
    hooks: Vec<ScriptHook>,
    surroundings: Arc<Surroundings>,
    agent: String,
    strays_named: Once,
}

impl ScriptHooks {
    /// `canonical` gives a tool's name for any name that it goes by.
    pub fn new(
        knowledge: &Knowledge,
        surroundings: Arc<Surroundings>,
        agent: &str,
        canonical: fn(&str) -> String,
    ) -> Self {
        let renamed = |hook: &ScriptHook| ScriptHook { tool: hook.tool.as_deref().map(canonical), ..hook.clone() };
        let hooks = knowledge.script_hooks().map(renamed).collect();
        Self { hooks, surroundings, agent: agent.into(), strays_named: Once::new() }
    }

    /// A guard that is named for no tool would never run, and nobody would know.
    pub fn warn_of_strays(&self, exists: impl Fn(&str) -> bool, events: &Events) {
        let is_known = |name: &str| RESERVED_NAMES.contains(&name) || name.starts_with("mcp__") || exists(name);
        self.strays_named.call_once(|| {
            for hook in &self.hooks {
                if let Some(tool) = hook.tool.as_deref().filter(|tool| !is_known(tool)) {
                    let path = self.name(hook);
                    let meant = text::closest(tool, RESERVED_NAMES.iter().copied());
                    let meant = meant.unwrap_or("bash");
                    let advice = format!("Start its name with a tool's, such as `{meant}.`, or with `all.`");
                    events.notice(Level::Warning, format!("{path} will not run: there is no tool `{tool}`. {advice}"));
                }
            }
        });
    }

    fn name(&self, hook: &ScriptHook) -> String {
        self.surroundings.dirs.shorten(&hook.script.path)
    }

    fn matching(&self, stage: Stage, call: &ToolCall) -> impl Iterator<Item = &ScriptHook> {
        let is_for_call = |tool: &String| tool.eq_ignore_ascii_case(&call.name);
        self.hooks.iter().filter(move |hook| hook.stage == stage && hook.tool.as_ref().is_none_or(is_for_call))
    }

    fn event(&self, kind: &str, call: &ToolCall, tool: &dyn Tool) -> Value {
        json!({
            "type": kind, "toolName": call.name, "toolCallId": call.id, "input": call_input(call, tool),
            "cwd": self.surroundings.dirs.cwd.to_string_lossy(), "agent": self.agent,
        })
    }

    /// Its stdout if it passes, and else the reason.
    async fn ask(&self, hook: &ScriptHook, event: &Value) -> Result<String> {
        let limit = Duration::from_millis(self.surroundings.admission.settings.get(keys::EXTENSION_TIMEOUT));
        let run = async {
            let command = self.surroundings.command(&hook.script, event).await?;
            anyhow::Ok(capture::run(command, limit, &CancellationToken::new(), |_| ()).await?)
        };
        let ran = self.surroundings.recording(run).await.context("it cannot start")?;
        let said = [ran.stderr.trim(), ran.stdout.trim()].into_iter().find(|said| !said.is_empty());
        match (ran.ending, said) {
            (Ending::Exited(Exit::Code(0)), _) => Ok(ran.stdout),
            (Ending::Exited(Exit::Code(_)), Some(said)) => bail!("{}", text::tail(said, LONGEST_REASON)),
            (Ending::TimedOut(_), _) => bail!("it {} ({})", ran.ending.describe(), keys::EXTENSION_TIMEOUT.name),
            (ending, _) => bail!("it {}", ending.describe()),
        }
    }

    async fn judge(&self, hook: &ScriptHook, event: &Value) -> Result<()> {
        // As a hook in TypeScript would answer.
        let answer: Value = serde_json::from_str(&self.ask(hook, event).await?).unwrap_or_default();
        let reason = answer["reason"].as_str().unwrap_or("it gave no reason");
        ensure!(answer["block"] != true, "{}", text::head(reason, LONGEST_REASON));
        Ok(())
    }

    async fn revise(&self, hook: &ScriptHook, mut event: Value, result: &mut ToolResult) -> Result<()> {
        event["content"] = json!(result.content);
        event["details"] = result.details.clone();
        event["isError"] = result.is_error.into();
        let printed = self.ask(hook, &event).await?;
        let answer: Value = serde_json::from_str(&printed).unwrap_or_default();
        let content = match &answer["content"] {
            Value::Null if printed.trim().is_empty() || answer == json!({}) || answer["isError"].is_boolean() => None,
            Value::Null => Some(vec![Part::text(printed.trim_end())]),
            Value::String(text) => Some(vec![Part::text(text)]),
            parts => Some(
                Vec::deserialize(parts)
                    .map_err(|error| anyhow!("the `content` that it printed is invalid: {error}"))?,
            ),
        };
        if let Some(content) = content {
            result.content = self.surroundings.admission.parts(content, &result.content).await?;
        }
        result.is_error = answer["isError"].as_bool().unwrap_or(result.is_error);
        Ok(())
    }
}

#[async_trait]
impl Hook for ScriptHooks {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        for hook in self.matching(Stage::Pre, call) {
            let verdict = self.judge(hook, &self.event("tool_call", call, tool)).await;
            verdict.with_context(|| format!("Blocked by the hook {}", self.name(hook)))?;
        }
        Ok(())
    }

    async fn revise_result(&self, call: &ToolCall, tool: &dyn Tool, result: &mut ToolResult) {
        for hook in self.matching(Stage::Post, call) {
            // It may be there to take secrets out.
            if let Err(error) = self.revise(hook, self.event("tool_result", call, tool), result).await {
                let news = format!("The call ran, but the hook {} withheld its result: {error:#}", self.name(hook));
                result.content = vec![Part::text(news)];
                result.is_error = true;
            }
        }
    }
}
