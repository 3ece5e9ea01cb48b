//! Calls that come wrapped: in the `use` tool, or in one more object.

use serde_json::Value;

use super::schema::LABELS;
use super::{draft, json};
use crate::base::message::{Arguments, ToolCall};
use crate::base::tool::BadArguments;

/// The tool through which a model calls those that a request does not declare.
pub const GATEWAY: &str = "use";
const ENVELOPES: &[&str] = &["args", "arguments", "input", "parameters", "params"];

/// The name and arguments that a call is for, which for the gateway are inside it.
pub fn unwrap_gateway(call: &ToolCall) -> Result<(&str, Arguments), BadArguments> {
    let mut outer = call.arguments.clone();
    if call.name != GATEWAY {
        return Ok((&call.name, outer));
    }
    let usage = || BadArguments(r#"`use` takes {"tool": "<name>", "args": {...}}."#.into());
    let named = |key| Some((key, call.arguments.get(key)?.as_str()?));
    let (key, name) = ["tool", "tool_name", "name"].into_iter().find_map(named).ok_or_else(usage)?;
    outer.shift_remove(key);
    let mut inner = match outer.get("args") {
        Some(Value::Null) => Arguments::new(),
        Some(args) if let Some(inner) = json::object(args) => inner,
        Some(_) if outer.len() == 1 => return Err(usage()),
        // The arguments are beside the tool's name. One of `debug` is itself called `args`.
        _ => return Ok((name, outer)),
    };
    outer.shift_remove("args");
    if !inner.is_empty() {
        outer.retain(|key, _| !LABELS.contains(&key.as_str()));
    }
    for (key, value) in outer {
        draft::set(&mut inner, &key, value)?;
    }
    Ok((name, inner))
}

/// Turns `{"arguments": {...}}` into what it holds, unless the tool takes an argument of that name.
pub fn open_envelope(arguments: &mut Arguments, is_declared: impl Fn(&str) -> bool) {
    if let Some((key, value)) = arguments.iter().next().filter(|_| arguments.len() == 1)
        && ENVELOPES.contains(&key.as_str())
        && !is_declared(key)
        && let Some(inner) = json::object(value)
    {
        *arguments = inner;
    }
}
