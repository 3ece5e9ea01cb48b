//! The tools of a session: which are declared to the model, and which tool a call means.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use super::mcp::{McpTools, is_mcp_name};
use crate::backends::mcp::{PREFIX, plain_name};
use crate::base::message::{Arguments, ToolCall};
use crate::base::text;
use crate::base::tool::{Exposure, Tool, ToolSpec};

const GATEWAY: &str = "use";
/// Declared in full. Every other tool costs a request one line, and is called through the gateway.
const EVERYDAY: &[&str] = &["read", "write", "edit", "bash", "grep", "glob", "todo", "ask", "task", "learn"];
const ALIASES: &[(&str, &str)] = &[("search", "grep"), ("find", "glob"), ("todo_write", "todo"), ("hub", "irc")];

/// The name that a tool has here, for any name that it goes by.
pub fn canonical_name(name: &str) -> String {
    let name = name.trim().to_lowercase();
    if let Some(rest) = name.strip_prefix(PREFIX) {
        return format!("{PREFIX}{}", plain_name(rest));
    }
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| (*real).into())
}

#[derive(Default)]
pub struct Toolbox {
    tools: Vec<Arc<dyn Tool>>,
    declared: Vec<ToolSpec>,
    pub(super) mcp: Option<Arc<McpTools>>,
}

impl Toolbox {
    /// `eager` names tools to declare in full beside the everyday ones.
    pub fn new(tools: Vec<Arc<dyn Tool>>, eager: &[String]) -> Self {
        let in_full =
            |name: &str| EVERYDAY.contains(&name) || eager.iter().any(|wanted| canonical_name(wanted) == name);
        let exposure = |tool: &dyn Tool| if in_full(tool.name()) { Exposure::Declared } else { tool.exposure() };
        let [mut declared, listed] = [Exposure::Declared, Exposure::Listed].map(|wanted| {
            tools
                .iter()
                .filter(|tool| exposure(&***tool) == wanted)
                .map(|tool| ToolSpec::of(&**tool))
                .collect::<Vec<_>>()
        });
        if !listed.is_empty() {
            declared.push(gateway(&listed));
        }
        Self { tools, declared, mcp: None }
    }

    /// Makes those tools reachable, whenever they arrive.
    pub fn with_mcp(mut self, mcp: Option<Arc<McpTools>>) -> Self {
        if mcp.is_some() && self.declared.iter().all(|spec| spec.name != GATEWAY) {
            self.declared.push(gateway(&[]));
        }
        Self { mcp, ..self }
    }

    pub fn declared(&self) -> &[ToolSpec] {
        &self.declared
    }

    /// Every tool that is on, declared or not.
    pub fn specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.fixed_specs().chain(self.mcp.iter().flat_map(|mcp| mcp.specs()))
    }

    pub(super) fn fixed_specs(&self) -> impl Iterator<Item = ToolSpec> {
        self.tools.iter().filter(|tool| tool.is_on()).map(|tool| ToolSpec::of(&**tool))
    }

    /// The tool that a call means, and the call as that tool sees it.
    pub fn resolve(&self, call: &ToolCall) -> Result<(Arc<dyn Tool>, ToolCall)> {
        if let Some(problem) = &call.arguments_error {
            bail!("This call did not run: {problem}\nSend it again in full, or as several smaller calls.");
        }
        let (name, arguments) = meant_by(call)?;
        let tool = match (self.find(name), &self.mcp) {
            (Err(_), Some(mcp)) if is_mcp_name(name) => mcp.find(name)?,
            (found, _) => found?.clone(),
        };
        ensure!(tool.is_on(), "The `{0}` tool is off. Only the user can switch it on, with /{0} on.", tool.name());
        let call = ToolCall { id: call.id.clone(), name: tool.name().into(), arguments, ..ToolCall::default() };
        Ok((tool, call))
    }

    pub fn find(&self, name: &str) -> Result<&Arc<dyn Tool>> {
        let wanted = canonical_name(name);
        self.tools.iter().find(|tool| tool.name() == name || tool.name().eq_ignore_ascii_case(&wanted)).ok_or_else(
            || {
                let names: Vec<_> = self.tools.iter().filter(|tool| tool.is_on()).map(|tool| tool.name()).collect();
                match text::closest(name, names.iter().copied()) {
                    Some(near) => anyhow!("There is no tool `{name}`. Did you mean `{near}`?"),
                    None if names.is_empty() => anyhow!("There is no tool `{name}`. This session has no tools."),
                    None => anyhow!("There is no tool `{name}`. This session has: {}.", names.join(", ")),
                }
            },
        )
    }
}

fn gateway(listed: &[ToolSpec]) -> ToolSpec {
    let lines: Vec<_> = listed.iter().map(summary).collect();
    ToolSpec {
        name: GATEWAY.into(),
        description: format!("{}{}", include_str!("use.md"), lines.join("\n")),
        parameters: json!({
            "type": "object",
            "properties": {"tool": {"type": "string"}, "args": {"type": "object", "additionalProperties": true}},
            "required": ["tool"],
        }),
    }
}

pub(super) fn summary(spec: &ToolSpec) -> String {
    format!("- {}: {}", spec.name, spec.description.lines().next().unwrap_or_default())
}

/// The name and arguments that a call is for, which for the gateway are inside it.
pub fn meant_by(call: &ToolCall) -> Result<(&str, Arguments)> {
    if call.name == GATEWAY { unwrap_gateway(&call.arguments) } else { Ok((&call.name, call.arguments.clone())) }
}

fn unwrap_gateway(arguments: &Arguments) -> Result<(&str, Arguments)> {
    let usage = || anyhow!(r#"Invalid arguments: `use` takes {{"tool": "<name>", "args": {{...}}}}."#);
    let name = arguments.get("tool").and_then(Value::as_str).ok_or_else(usage)?;
    let inner = match arguments.get("args") {
        None | Some(Value::Null) => Arguments::new(),
        Some(Value::Object(inner)) => inner.clone(),
        // Models often write a free-form object as a string of JSON.
        Some(Value::String(json)) => serde_json::from_str(json).map_err(|_| usage())?,
        Some(_) => return Err(usage()),
    };
    Ok((name, inner))
}
