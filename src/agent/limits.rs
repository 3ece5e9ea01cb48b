//! What the user's settings hold the model's calls to, beside approvals.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::config::keys::{self, InterceptorRule};
use crate::conversation::message::ToolCall;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tool;
use crate::shell::{Command, Line};
use crate::tools::Toolbox;

/// The tools that take a `timeout`, each with the seconds that it has without one.
const TIMED: &[(&str, u64)] =
    &[("bash", 300), ("eval", 30), ("jobs", 300), ("browser", 30), ("debug", 30), ("lsp", 20)];

pub struct Limits {
    pub settings: Arc<Settings>,
    pub dirs: Dirs,
    pub toolbox: Arc<Toolbox>,
}

impl Limits {
    /// `bashInterceptor`: what to tell a model that should have used a tool. A rule holds only if its tool is there.
    fn interception(&self, line: &Line) -> Result<Option<String>> {
        // No tool can stand in for a command that reads a pipe.
        let commands = || line.commands.iter().filter(|command| !command.is_piped);
        let Some(rules) = self.settings.get(keys::INTERCEPTOR_RULES) else {
            let tool = commands().filter_map(tool_for).find(|tool| self.toolbox.find(tool).is_ok());
            return Ok(tool.map(|tool| format!("Use `{tool}` for this.")));
        };
        let without_assignments =
            |command: &Command| command.words.iter().map(|word| &*word.written).collect::<Vec<_>>().join(" ");
        let parts = commands().flat_map(|command| [command.written(), without_assignments(command)]);
        let texts: Vec<_> = line.passages.iter().map(|passage| passage.trim().to_owned()).chain(parts).collect();
        for InterceptorRule { pattern, flags, tool, message } in rules {
            let modes: String =
                flags.chars().filter(|flag| "ims".contains(*flag)).map(|flag| format!("(?{flag})")).collect();
            let regex = fancy_regex::Regex::new(&(modes + &pattern))?;
            // One that takes too long to match is taken to have matched.
            if self.toolbox.find(&tool).is_ok() && texts.iter().any(|text| regex.is_match(text).unwrap_or(true)) {
                return Ok(Some(if message.is_empty() { format!("Use `{tool}` for this.") } else { message }));
            }
        }
        Ok(None)
    }
}

fn tool_for(command: &Command) -> Option<&'static str> {
    let has = |options: &[&str]| command.arguments().iter().any(|word| options.contains(&&*word.text));
    Some(match command.program()? {
        "cat" | "echo" | "printf" if !command.writes.is_empty() => "write",
        "cat" | "head" | "less" | "more" | "tail" if !command.arguments().is_empty() => "read",
        "ack" | "ag" | "grep" | "rg" => "grep",
        "fd" | "find" | "locate" if has(&["-name", "-iname", "-type", "--type", "--glob"]) => "glob",
        _ if command.edited_in_place().next().is_some() => "edit",
        _ => return None,
    })
}

#[async_trait]
impl Hook for Limits {
    /// `tools.maxTimeout`.
    async fn revise_call(&self, call: &mut ToolCall, _: &dyn Tool) -> Result<()> {
        let most = self.settings.get(keys::MAX_TIMEOUT);
        let Some(&(_, usual)) = TIMED.iter().find(|(name, _)| most > 0 && *name == call.name) else { return Ok(()) };
        let is_endless = call.arguments.get("async").is_some_and(|it| it == true);
        let usual = if is_endless { 0.0 } else { usual as f64 };
        let wanted = call.arguments.get("timeout").and_then(Value::as_f64).unwrap_or(usual);
        if wanted == 0.0 || wanted > most as f64 {
            call.arguments.insert("timeout".into(), most.into());
        }
        Ok(())
    }

    async fn before_tool(&self, call: &ToolCall, _: &dyn Tool) -> Result<()> {
        if self.settings.get(keys::INTERCEPTOR_ENABLED)
            && let Some(line) = Line::of_call(call, &self.dirs)
            && let Some(advice) = self.interception(&line)?
        {
            bail!("Blocked by the user's bashInterceptor: {advice}");
        }
        Ok(())
    }
}
