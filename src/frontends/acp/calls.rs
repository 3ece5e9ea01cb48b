//! Tool calls as an editor shows them.

use agent_client_protocol::v1::schema::{self as acp, ToolCallContent, ToolCallStatus, ToolKind};
use serde_json::Value;

use super::diffs::{self, Changes, Hunk};
use super::editor::fenced;
use crate::base::dirs::Dirs;
use crate::base::text::{head, inert};
use crate::conversation::message::{Part, ToolCall, ToolResult};
use crate::dialect::real_call;
use crate::frontends::subject;
use crate::protocol::dialog::Preview;
use crate::tools::canonical_name;

const TITLE_BYTES: usize = 300;

/// A call as the model made it, which may be in another agent's words or through `use`.
pub fn announce(call: &ToolCall, dirs: &Dirs) -> acp::ToolCall {
    let ToolCall { name, arguments, .. } = real_call(call);
    let name = canonical_name(&name);
    let path = arguments.get("path").and_then(Value::as_str);
    let kind = match &*name {
        "read" if path.is_some_and(|path| path.starts_with("http://") || path.starts_with("https://")) => {
            ToolKind::Fetch
        }
        "read" => ToolKind::Read,
        "edit" | "write" | "ast_edit" => ToolKind::Edit,
        "grep" | "glob" | "ast_grep" => ToolKind::Search,
        "bash" | "eval" => ToolKind::Execute,
        "web_search" | "browser" => ToolKind::Fetch,
        "todo" | "task" => ToolKind::Think,
        _ => ToolKind::Other,
    };
    let (label, subject) = subject::of_call(&name, &arguments, dirs);
    let title = if name == "bash" && !subject.is_empty() { subject } else { format!("{label} {subject}") };
    let first = head(title.trim().lines().next().unwrap_or_default(), TITLE_BYTES);
    let title = format!("{}{}", inert(first), if first.len() < title.trim().len() { " …" } else { "" });
    let file = path.map(|path| dirs.resolve(path)).filter(|path| path.is_file());
    let locations = Vec::from_iter(file.map(acp::ToolCallLocation::new));
    acp::ToolCall::new(call.id.clone(), title)
        .name(name)
        .kind(kind)
        .locations(locations)
        .raw_input(Value::from(arguments))
}

/// All that the call would do.
pub fn preview(preview: &Preview, dirs: &Dirs) -> Vec<ToolCallContent> {
    match preview {
        Preview::Diff(diff) => changes(diff, dirs).0,
        Preview::Command(text) | Preview::Text(text) => vec![output(text)],
    }
}

pub fn output(text: &str) -> ToolCallContent {
    fenced(&inert(text)).into()
}

pub fn outcome(result: &ToolResult, dirs: &Dirs) -> acp::ToolCallUpdateFields {
    let (mut content, mut locations) = changes(result.diff().unwrap_or_default(), dirs);
    if content.is_empty() || result.is_error {
        content.extend(result.content.iter().map(|part| match part {
            Part::Text { text } => output(text),
            Part::Image(_) => block(part).into(),
        }));
    } else {
        content.extend(result.details().diagnostics().map(|diagnostics| output(diagnostics.text())));
        content.extend(result.details().is_diff_truncated().then(|| "The rest of the diff is left out.".into()));
    }
    if locations.is_empty() {
        let files = result.paths().map(|path| dirs.resolve(path)).filter(|path| path.is_file());
        locations.extend(files.map(acp::ToolCallLocation::new));
    }
    acp::ToolCallUpdateFields::new()
        .status(if result.is_error { ToolCallStatus::Failed } else { ToolCallStatus::Completed })
        .content(content)
        .locations(Some(locations).filter(|locations| !locations.is_empty()))
}

pub fn block(part: &Part) -> acp::ContentBlock {
    match part {
        Part::Text { text } => text.as_str().into(),
        Part::Image(image) => acp::ContentBlock::Image(acp::ImageContent::new(&image.data, &image.mime_type)),
    }
}

fn changes(diff: &str, dirs: &Dirs) -> (Vec<ToolCallContent>, Vec<acp::ToolCallLocation>) {
    let Changes { hunks, remarks } = diffs::parse(diff);
    // The model's own notes have no path that an editor could open.
    if hunks.iter().any(|hunk| hunk.path.to_string_lossy().contains("://")) {
        return (vec![output(diff)], Vec::new());
    }
    let change = |Hunk { path, line, old, new }| {
        let path = dirs.resolve(path);
        (ToolCallContent::from(acp::Diff::new(&path, new).old_text(old)), acp::ToolCallLocation::new(path).line(line))
    };
    let (mut content, locations): (Vec<_>, _) = hunks.into_iter().map(change).unzip();
    content.extend((!remarks.is_empty()).then(|| output(&remarks.join("\n"))));
    (content, locations)
}
