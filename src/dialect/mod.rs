//! Calls in the shapes that models learn in other agents, turned into ours before any guard or hook sees them.
//!
//! The journal and later requests keep a call as the model wrote it, since a provider may have signed it.

mod draft;
mod files;
mod gateway;
pub mod json;
pub mod patch;
mod planning;
pub mod schema;
mod shell;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use self::draft::Draft;
pub use self::gateway::{GATEWAY, unwrap_gateway};
pub use self::table::{ALIASES, our_name};
use crate::conversation::message::{Arguments, ToolCall};
use crate::interfaces::tool::BadArguments;

/// A call on its way from the words of the model to those of its tool.
#[derive(Debug, PartialEq)]
pub struct Translation {
    pub tool: String,
    pub arguments: Arguments,
    /// What the model should be told about how its call was taken.
    pub remarks: Vec<String>,
}

/// For a call of a built-in tool. Arguments that the table does not know are still there afterwards.
pub fn translate(Translation { tool: name, mut arguments, remarks }: Translation) -> Result<Translation, BadArguments> {
    gateway::open_envelope(&mut arguments, |_| false);
    let mut draft = Draft { said: &name, tool: our_name(&name).unwrap_or(&name), arguments, remarks };
    while let Some(entry) = table::entry(draft.tool) {
        entry.apply(&mut draft)?;
        // A call can turn out to be another tool's, as a patch inside a shell command does.
        if draft.tool == entry.tool {
            break;
        }
    }
    Ok(Translation { tool: draft.tool.into(), arguments: draft.arguments, remarks: draft.remarks })
}

/// What a stored call meant, for showing or summarising it. One that cannot be understood comes back as it is.
///
/// It does not know the session's custom tools, so whatever guards a call asks the toolbox instead.
pub fn real_call(call: &ToolCall) -> ToolCall {
    match unwrap_gateway(call).and_then(translate) {
        Ok(it) => ToolCall { id: call.id.clone(), name: it.tool, arguments: it.arguments, ..ToolCall::default() },
        Err(_) => call.clone(),
    }
}

/// Whether two names differ at most in case and underscores, as `filePath` and `file_path` do.
fn is_same_name(a: &str, b: &str) -> bool {
    // The case of a flag is its meaning.
    if a.starts_with('-') {
        return a == b;
    }
    let letters = |name| str::chars(name).filter(|c| *c != '_').map(|c| c.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

/// `path` as it is written from the working directory, when it was written from `folder`.
fn path_below(folder: &str, path: &str) -> String {
    let stands_alone = Path::new(path).has_root() || path == "~" || path.starts_with("~/") || path.contains("://");
    if stands_alone || folder.is_empty() { path.into() } else { format!("{}/{path}", folder.trim_end_matches('/')) }
}
