//! Calls that come wrapped: in the `use` tool, or in one more object.

use serde_json::Value;

use super::schema::LABELS;
use super::{Translation, draft, json};
use crate::conversation::message::{Arguments, ToolCall};
use crate::interfaces::tool::BadArguments;

/// The tool through which a model calls those that a request does not declare.
pub const GATEWAY: &str = "use";
const ENVELOPES: &[&str] = &["args", "arguments", "input", "parameters", "params"];

/// The tool and the arguments that a call is for, which for the gateway are inside it.
pub fn unwrap_gateway(call: &ToolCall) -> Result<Translation, BadArguments> {
    let mut outer = call.arguments.clone();
    let of_tool = |name: &str, arguments| Translation { tool: bare(name).into(), arguments, remarks: Vec::new() };
    if bare(&call.name) != GATEWAY {
        return Ok(of_tool(&call.name, outer));
    }
    let usage = || BadArguments(r#"`use` takes {"tool": "<name>", "args": {...}}."#.into());
    let named = |key| Some((key, call.arguments.get(key)?.as_str()?));
    let (key, name) = ["tool", "tool_name", "name"].into_iter().find_map(named).ok_or_else(usage)?;
    outer.shift_remove(key);
    let mut inner = match outer.get("args") {
        Some(Value::Null) => of_tool(name, Arguments::new()),
        Some(args) if let Some(arguments) = json::object(args) => of_tool(name, arguments),
        Some(_) if outer.len() == 1 => return Err(usage()),
        // The arguments are beside the tool's name. One of `debug` is itself called `args`.
        _ => return Ok(of_tool(name, outer)),
    };
    outer.shift_remove("args");
    if !inner.arguments.is_empty() {
        // A tool may have a real argument of this name, which a label must not fill.
        if outer.contains_key("description") {
            inner.remarks.push("The `description` outside `args` was not passed on.".into());
        }
        outer.retain(|key, _| !LABELS.contains(&key.as_str()));
    }
    for (key, value) in outer {
        draft::set(&mut inner.arguments, &key, value)?;
    }
    Ok(inner)
}

/// Without the namespace, and Kimi's counter, that a model's own prompt format puts around a tool's name.
fn bare(name: &str) -> &str {
    let name = name.trim();
    let inner = ["functions.", "default_api.", "default_api:"].iter().find_map(|prefix| name.strip_prefix(prefix));
    inner.map_or(name, |inner| inner.split(':').next().unwrap_or(inner))
}

/// Turns `{"arguments": {...}}` into what it holds, unless the tool takes an argument of that name.
pub fn open_envelope(arguments: &mut Arguments, is_declared: impl Fn(&str) -> bool) {
    let mut given = arguments.iter().filter(|(key, _)| !LABELS.contains(&key.as_str()) || is_declared(key));
    if let (Some((key, value)), None) = (given.next(), given.next())
        && ENVELOPES.contains(&key.as_str())
        && !is_declared(key)
        && let Some(inner) = json::object(value)
    {
        *arguments = inner;
    }
}
