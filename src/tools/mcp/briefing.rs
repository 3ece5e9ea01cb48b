//! What the model is told of the servers: a note of bounded size, and pages to read for the rest.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Map, Value};
use xxhash_rust::xxh32::xxh32;

use super::{McpTools, covers};
use crate::base::text::head;
use crate::clients::mcp::{Server, ToolInfo};

/// Shared among the servers, however many tools they have.
const BUDGET: usize = 3400;
const SUMMARY_BYTES: usize = 100;
const STARTING: &str = "starting";

/// News for the model, and a mark for each server that it covers.
pub struct Briefing {
    pub text: String,
    pub marks: Map<String, Value>,
    /// The servers that it had to go without.
    pub starting: Vec<String>,
}

impl McpTools {
    /// What has changed since the briefings whose marks are `told`.
    pub fn briefing(&self, told: &Map<String, Value>) -> Option<Briefing> {
        let servers = self.pool.servers();
        let mut sections = Vec::new();
        let mut marks = Map::new();
        let mut starting = Vec::new();
        for server in &servers {
            let name = server.name();
            let tools = self.tools_of(server);
            let last = told.get(name).unwrap_or(&Value::Null);
            let has_resources = server.offer().map(|offer| offer.has_resources && self.only.is_none());
            let mark = match has_resources {
                None if server.is_starting() && last.is_null() => STARTING.into(),
                None if server.is_starting() => continue,
                Some(has_resources) if has_resources || !tools.is_empty() => mark(&tools).into(),
                _ => Value::Null,
            };
            match &mark {
                mark if mark == last => continue,
                Value::Null => sections.push(format!("{name} has no tools now.")),
                Value::String(_) => starting.push(name.to_owned()),
                _ => sections.push(self.section(server, &tools, BUDGET / servers.len())),
            }
            marks.insert(name.into(), mark);
        }
        for (name, _) in told.iter().filter(|(name, mark)| !mark.is_null() && self.pool.server(name).is_none()) {
            sections.push(format!("{name} has no tools now."));
            marks.insert(name.clone(), Value::Null);
        }
        if !starting.is_empty() {
            sections
                .push(format!("Still starting: {}. If you need one, read mcp://<name> to wait.", starting.join(", ")));
        }
        let heading = if told.is_empty() { include_str!("briefing.md") } else { "MCP servers have changed.\n" };
        (!marks.is_empty()).then(|| Briefing { text: format!("{heading}{}", sections.join("\n")), marks, starting })
    }

    /// The fullest form that fits in `share` bytes, and then the tools that the user wants described in full.
    fn section(&self, server: &Server, tools: &[Arc<ToolInfo>], share: usize) -> String {
        let offer = server.offer().unwrap_or_default();
        let mut heading = format!("## {}: prefix {}, {} tools", server.name(), server.prefix, tools.len());
        heading.extend(offer.has_resources.then(|| format!(", resources at mcp://{}", server.name())));
        let room = share.saturating_sub(heading.len() + 2);
        let short =
            |tool: &ToolInfo| tool.name.strip_prefix(&format!("{}_", server.prefix)).unwrap_or(&tool.name).to_owned();
        let join =
            |form: &dyn Fn(&ToolInfo) -> String, between| Vec::from_iter(tools.iter().map(|it| form(it))).join(between);
        let names = join(&short, " ");
        let fuller = [join(&|tool| line(&short(tool), tool), "\n"), join(&|tool| short(tool) + &arguments(tool), " ")];
        let list = fuller.into_iter().chain([names.clone()]).find(|list| list.len() <= room).unwrap_or_else(|| {
            let fitting = head(&names, room.saturating_sub(16)).rsplit_once(' ').unwrap_or_default().0;
            format!("{fitting} and {} more", tools.len() - fitting.split_whitespace().count())
        });
        let advice = match (offer.instructions.len(), room.saturating_sub(list.len())) {
            (0, _) => String::new(),
            (length, left) if length + 10 <= left => format!("\nIt says: {}", offer.instructions),
            _ => "\nIts page has instructions.".into(),
        };
        let eager = tools.iter().filter(|tool| covers(&self.eager, server, &tool.name));
        format!("{heading}\n{list}{advice}{}", String::from_iter(eager.map(|tool| format!("\n#{}", tool_page(tool)))))
    }

    /// A line for each server, for `omp://tools`.
    pub(in crate::tools) fn index(&self) -> String {
        let line = |server: &Arc<Server>| match self.tools_of(server).len() {
            0 => String::new(),
            count => format!("\n- {}: The {count} tools of the MCP server {}.", server.prefix, server.name()),
        };
        self.pool.servers().iter().map(line).collect()
    }

    /// The page of a tool or a server, by its canonical name.
    pub(in crate::tools) fn page(&self, name: &str) -> Result<String> {
        if let Some((_, tool)) = self.all().find(|(_, tool)| tool.name == name) {
            return Ok(tool_page(&tool));
        }
        let servers = self.pool.servers();
        if let Some(server) = servers.iter().find(|it| it.offer().is_none() && name.starts_with(&it.prefix)) {
            anyhow::bail!(
                "MCP server {0} is not connected. Read mcp://{0} to wait for it, or to see why.",
                server.name()
            );
        }
        let server = servers.iter().find(|server| server.prefix == name).ok_or_else(|| self.unknown(name))?;
        let lines: Vec<_> = self.tools_of(server).iter().map(|tool| line(&tool.name, tool)).collect();
        let instructions = &server.offer().unwrap_or_default().instructions;
        Ok(format!("# {}\n\n{}\n\n{instructions}", server.name(), lines.join("\n")).trim_end().into())
    }
}

fn tool_page(tool: &ToolInfo) -> String {
    format!("# {}\n\n{}\n\nArguments: {}", tool.name, tool.description, tool.schema)
}

fn line(name: &str, tool: &ToolInfo) -> String {
    let first = tool.description.lines().next().and_then(|line| line.split_inclusive(". ").next()).unwrap_or_default();
    format!("- {name}{} {}", arguments(tool), head(first, SUMMARY_BYTES)).trim_end().into()
}

/// As in `(path, limit?)`.
fn arguments(tool: &ToolInfo) -> String {
    let is_required = |name: &str| tool.schema["required"].as_array().is_some_and(|names| names.contains(&name.into()));
    let names = tool.schema["properties"].as_object().into_iter().flat_map(Map::keys);
    let names: Vec<_> = names.map(|name| format!("{name}{}", if is_required(name) { "" } else { "?" })).collect();
    format!("({})", names.join(", "))
}

fn mark(tools: &[Arc<ToolInfo>]) -> u32 {
    tools.iter().fold(0, |mark, tool| xxh32(format!("{}{}", tool.name, arguments(tool)).as_bytes(), mark))
}
