//! The placeholders of secrets in a call. They are dealt with first, so that rules and hooks judge what would happen.

use anyhow::{Result, bail};
use serde_json::Value;

use crate::base::files::read_text;
use crate::conversation::message::{Arguments, ToolCall};
use crate::interfaces::tool::{Access, Placeholders, Tool};
use crate::secrets;

/// The arguments with real values, if the tool is to get any.
pub async fn restored(call: &ToolCall, tool: &dyn Tool) -> Result<Option<Arguments>> {
    let Some(mask) = call.arguments.values().find_map(secrets::first_mask) else { return Ok(None) };
    let is_address = |name: &str| {
        call.arguments
            .get(name)
            .and_then(Value::as_str)
            .is_some_and(|path| path.contains("://") && secrets::has_placeholder(path))
    };
    match tool.placeholders() {
        Placeholders::Kept => return Ok(None),
        Placeholders::Restored if !is_address("path") => {}
        _ => bail!(
            "Not run: {mask} stands for a secret, and this call does not turn it back. Use the variable or the file \
             that holds it, as in \"$NAME\". To put it in a file, use write or edit."
        ),
    }
    let accesses = tool.accesses(&call.arguments);
    let arguments = call.arguments.clone();
    tokio::task::spawn_blocking(move || restore(arguments, &accesses).map(Some)).await?
}

fn restore(mut arguments: Arguments, accesses: &[Access]) -> Result<Arguments> {
    let mut changing = String::new();
    for access in accesses {
        if let Access::Change(path) = access {
            secrets::learn_file(path);
            changing.extend(read_text(path).ok().flatten());
        }
    }
    for (name, value) in &mut arguments {
        // That of `grep` is a regular expression.
        secrets::restore_json(value, &changing, if name == "pattern" { regex::escape } else { str::to_owned });
        secrets::check_known(value, &changing)?;
    }
    Ok(arguments)
}
