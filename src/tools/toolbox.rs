//! The tools of a session: which are declared to the model, and which tool a call means.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use serde_json::json;

use super::mcp::{McpTools, is_mcp_name};
use crate::base::text;
use crate::clients::mcp::{PREFIX, plain_name};
use crate::conversation::message::{Block, Reply, ToolCall, ToolSpec};
use crate::dialect::schema::{self, Surplus};
use crate::dialect::{self, ALIASES, GATEWAY, Translation};
use crate::interfaces::tool::{BadArguments, Exposure, Tool, with_schema};

/// Declared in full. Every other tool costs a request one line, and is called through the gateway.
const EVERYDAY: &[&str] = &["read", "write", "edit", "bash", "grep", "glob", "todo", "ask", "task", "learn"];

/// The name that a tool has here, for any name that a user may give it.
pub fn canonical_name(name: &str) -> String {
    let name = name.trim().to_lowercase();
    if let Some(rest) = name.strip_prefix(PREFIX) {
        return format!("{PREFIX}{}", plain_name(rest));
    }
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, real)| (*real).into())
}

/// A call as its tool sees it, and as every guard and hook does.
pub struct Resolved {
    pub tool: Arc<dyn Tool>,
    pub call: ToolCall,
    /// What its result must tell the model about how the call was taken.
    pub remarks: Vec<String>,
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

    pub fn resolve(&self, call: &ToolCall) -> Result<Resolved> {
        if let Some(problem) = &call.arguments_error {
            bail!("This call did not run: {problem}\nSend it again in full, or as several smaller calls.");
        }
        let unwrapped = dialect::unwrap_gateway(call)?;
        let (tool, Translation { mut arguments, mut remarks, .. }) = match self.custom(&unwrapped.tool)? {
            Some(tool) => (tool, unwrapped),
            None => {
                let translation = dialect::translate(unwrapped)?;
                (self.find(&translation.tool)?.clone(), translation)
            }
        };
        ensure!(tool.is_on(), "The `{0}` tool is off. Only the user can switch it on, with /{0} on.", tool.name());
        let Surplus { labels, mut unknown } = schema::fit(&mut arguments, &tool.accepted());
        if !unknown.is_empty() && !tool.only_looks(&arguments) {
            let problem = format!("nothing ran, since `{}` has no {}.", tool.name(), listed(&unknown));
            return Err(with_schema(BadArguments(problem).into(), &*tool));
        }
        // For all we know, a `description` was meant as the body of the ticket that this tool files.
        if tool.is_custom() {
            unknown.extend(labels.into_iter().filter(|label| label.ends_with("description")));
        }
        if !unknown.is_empty() {
            remarks.push(format!("This ran without {}, which `{}` does not take.", listed(&unknown), tool.name()));
        }
        let call = ToolCall { id: call.id.clone(), name: tool.name().into(), arguments, ..ToolCall::default() };
        Ok(Resolved { tool, call, remarks })
    }

    /// `reply` with each call as its tool would see it.
    pub fn with_real_calls(&self, reply: &Reply) -> Reply {
        let mut reply = reply.clone();
        for block in &mut reply.content {
            if let Block::ToolCall(call) = block
                && let Ok(resolved) = self.resolve(call)
            {
                *call = resolved.call;
            }
        }
        reply
    }

    /// The tool that `name` means, if it is not built in. Its arguments are its own, even if it has a built-in's name.
    fn custom(&self, name: &str) -> Result<Option<Arc<dyn Tool>>> {
        let found = match (self.find(name), &self.mcp) {
            (Ok(tool), _) => Some(tool.clone()),
            (Err(_), Some(mcp)) if is_mcp_name(name) => Some(mcp.find(name)?),
            (Err(_), _) => dialect::our_name(name).and_then(|ours| self.find(ours).ok()).cloned(),
        };
        Ok(found.filter(|tool| tool.is_custom()))
    }

    /// An extension's tool named `search` comes before the alias of that name.
    pub fn find(&self, name: &str) -> Result<&Arc<dyn Tool>> {
        let wanted = canonical_name(name);
        let exact = self.tools.iter().find(|tool| tool.name() == name);
        exact.or_else(|| self.tools.iter().find(|tool| tool.name().eq_ignore_ascii_case(&wanted))).ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().filter(|tool| tool.is_on()).map(|tool| tool.name()).collect();
            match text::closest(name, names.iter().copied()) {
                Some(near) => anyhow!("There is no tool `{name}`. Did you mean `{near}`?"),
                None if names.is_empty() => anyhow!("There is no tool `{name}`. This session has no tools."),
                None => anyhow!("There is no tool `{name}`. This session has: {}.", names.join(", ")),
            }
        })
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

fn listed(names: &[String]) -> String {
    const MOST: usize = 10;
    let shown: Vec<_> = names.iter().take(MOST).map(|name| format!("`{}`", text::first_line(name, 80))).collect();
    shown.join(", ") + if names.len() > MOST { " and more" } else { "" }
}
