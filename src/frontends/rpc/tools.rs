//! The tools and URL schemes that the host serves: checking its offer, and passing calls on to it.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::host::HostConnection;
use crate::conversation::message::{Part, ToolCall, ToolResult, text_of};
use crate::frontends::questions::Responder;
use crate::protocol::dialog::Response;
use crate::protocol::request::{OfferedScheme, OfferedTool};

/// Returns their names.
pub fn check_tools(tools: &mut [OfferedTool]) -> Result<Vec<String>> {
    let mut names: Vec<String> = Vec::new();
    for OfferedTool { name, parameters, .. } in tools {
        let is_valid = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        ensure!(
            is_valid && (1..=64).contains(&name.len()) && !name.eq_ignore_ascii_case("use"),
            "`{name}` cannot name a tool. Use up to 64 letters, digits, `_` and `-`, and not `use`"
        );
        ensure!(!names.iter().any(|other| other.eq_ignore_ascii_case(name)), "Two tools are named `{name}`");
        let kind = parameters.entry("type").or_insert("object".into());
        ensure!(kind == "object", "The parameters of `{name}` must be the schema of an object");
        names.push(name.clone());
    }
    Ok(names)
}

/// Returns their names.
pub fn check_schemes(schemes: &mut [OfferedScheme]) -> Result<Vec<String>> {
    for OfferedScheme { scheme, .. } in schemes.iter_mut() {
        *scheme = scheme.trim().to_ascii_lowercase();
        let is_valid = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
        ensure!(is_valid, "`{scheme}` cannot name a scheme. Begin with a letter, and leave out the `://`");
        ensure!(!["security", "local"].contains(&&**scheme), "{scheme}:// is reserved");
    }
    Ok(schemes.iter().map(|it| it.scheme.clone()).collect())
}

pub async fn call(host: &HostConnection, call: ToolCall, responder: &Responder) -> Result<ToolResult> {
    let request =
        json!({"type": "host_tool_call", "toolCallId": call.id, "toolName": call.name, "arguments": call.arguments});
    let mut call = host.call(request, json!({"type": "host_tool_cancel"}))?;
    loop {
        let reply = call.next().await?;
        if reply["type"] == "host_tool_update" {
            let partial = ToolResult::deserialize(&reply["partialResult"]).unwrap_or_default();
            responder.signal(Response::Progress(text_of(&partial.content)));
            continue;
        }
        let result = ToolResult::deserialize(&reply["result"]).context("The host's result is malformed")?;
        return Ok(ToolResult { is_error: result.is_error || reply["isError"] == true, ..result });
    }
}

/// Writes `content` to the URL, or else reads it.
pub async fn use_url(host: &HostConnection, url: String, content: Option<String>) -> Result<ToolResult> {
    let operation = if content.is_some() { "write" } else { "read" };
    let request = json!({"type": "host_uri_request", "operation": operation, "url": url, "content": content});
    let reply = host.call(request, json!({"type": "host_uri_cancel"}))?.next().await?;
    let text = reply["content"].as_str();
    if reply["isError"] == true {
        bail!("{}", reply["error"].as_str().or(text).unwrap_or("The host refused, and gave no reason."));
    }
    if content.is_some() {
        return Ok(ToolResult::default());
    }
    let text = text.with_context(|| format!("The host gave no content for {url}."))?;
    let notes = reply["notes"].as_array().into_iter().flatten().filter_map(Value::as_str);
    Ok(ToolResult { content: [text].into_iter().chain(notes).map(Part::text).collect(), ..ToolResult::default() })
}
