//! Our calls and results in the form of Claude Code's payloads, and its forms of them in ours.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::base::dirs::Dirs;
use crate::conversation::message::{ToolCall, ToolResult, text_of};
use crate::discovery::ClaudeHook;
use crate::interfaces::tool::{Access, Tool};
use crate::permissions::{Call, ClaudeCall, Fit};

/// Claude Code's names for our arguments.
const RENAMED: [(&str, &str); 4] = [
    ("file_path", "path"),
    ("url", "path"),
    ("run_in_background", "async"),
    ("dangerouslyDisableSandbox", "unsandboxed"),
];

pub fn fits(hook: &ClaudeHook, call: &Call, part: &ClaudeCall) -> bool {
    let meets_condition = hook.condition.as_ref().is_none_or(|rule| match rule.command_pattern() {
        Some(_) => rule.fit(call) != Fit::No,
        None => rule.fit_of_part(call.name, part) != Fit::No,
    });
    meets_condition && (hook.matches(&part.name) || (part.name == "Agent" && hook.matches("Task")))
}

/// Whether the input lacks the text of its edit, as that of a patch does.
pub fn needs_diff(part: &ClaudeCall) -> bool {
    part.name == "Edit" && part.input.get("new_string").is_none()
}

/// Gives an edit the lines that `diff` takes out of its file and puts into it.
pub fn add_strings(part: &mut ClaudeCall, diff: &str, dirs: &Dirs) {
    let Some(Access::Change(path)) = &part.access else { return };
    let mut removed = Vec::new();
    let mut added = Vec::new();
    let mut is_own = false;
    let mut lines = diff.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(old) = line.strip_prefix("--- ")
            && let Some(new) = lines.next_if(|next| next.starts_with("+++ "))
        {
            is_own = [old, &new[4..]].iter().any(|name| dirs.resolve(name) == *path);
        } else if is_own {
            removed.extend(line.strip_prefix('-'));
            added.extend(line.strip_prefix('+'));
        }
    }
    part.input["old_string"] = removed.join("\n").into();
    part.input["new_string"] = added.join("\n").into();
}

/// Carries what a hook changed in the input `given` over to the call. It fails if that has no counterpart here.
pub fn update_input(call: &mut ToolCall, tool: &dyn Tool, given: &ClaudeCall, updated: &Value) -> Result<()> {
    let updated = updated.as_object().context("its `updatedInput` is not an object")?;
    if matches!(given.access, Some(Access::Mcp { .. })) {
        call.arguments = updated.clone();
        return Ok(());
    }
    let parameters = tool.accepted();
    for (name, value) in updated.iter().filter(|(name, value)| given.input[name] != **value && *name != "description") {
        let ours = RENAMED.iter().find(|(theirs, _)| theirs == name).map_or(&**name, |(_, ours)| ours);
        ensure!(
            parameters["properties"].get(ours).is_some(),
            "it changes `{name}`, which `{}` does not take",
            call.name
        );
        let in_seconds =
            value.as_f64().filter(|_| name == "timeout" && call.name == "bash").map(|ms| json!(ms / 1000.0));
        call.arguments.insert(ours.into(), in_seconds.unwrap_or_else(|| value.clone()));
    }
    Ok(())
}

/// The fields of `PostToolUse` or of `PostToolUseFailure`, beside those of the call.
pub fn outcome(part: &ClaudeCall, result: &ToolResult) -> Value {
    let text = text_of(&result.content);
    if result.is_error {
        let exit = result.details().exit_code().map(|code| format!("Exit code {code}\n")).unwrap_or_default();
        return json!({"error": exit + &text, "is_interrupt": false});
    }
    let path = &part.input["file_path"];
    let response = match &*part.name {
        "Bash" => json!({"stdout": text, "stderr": "", "interrupted": false, "isImage": false}),
        "Edit" | "Write" => json!({"filePath": path, "success": true}),
        "Read" => json!({"type": "text", "file": {"filePath": path, "content": text}}),
        name if name.starts_with("mcp__") => json!(result.content),
        _ => json!({"content": text}),
    };
    json!({"tool_response": response})
}

/// The text of an `updatedToolOutput`, in any of the shapes of [`outcome`].
pub fn text_of_output(output: &Value) -> String {
    match output {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of_output).collect::<Vec<_>>().join("\n"),
        _ => {
            let inner = ["stdout", "stderr", "file", "content", "text"].into_iter().filter_map(|name| output.get(name));
            let texts: Vec<_> = inner.map(text_of_output).collect();
            if texts.is_empty() { output.to_string() } else { texts.join("\n").trim_end().into() }
        }
    }
}
