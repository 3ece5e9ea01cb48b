//! `write`: a whole file at once.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::format::EditFormat;
use super::{commit, overwrite};
use crate::base::files::check_replaceable;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::parse_arguments;
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::{Change, Plan};
use crate::tools::files::text::document::{Content, Document};
use crate::tools::files::text::header::untagged;

pub static FORMAT: EditFormat = EditFormat {
    description: include_str!("write.md"),
    parameters: || {
        json!({
            "type": "object",
            "properties": {"path": {"type": "string"}, "content": {"type": "string"}},
            "required": ["path", "content"],
        })
    },
    plan,
};

#[derive(Deserialize)]
struct Request {
    path: String,
    content: String,
}

fn plan(files: &FileContext, args: &Arguments) -> Result<Plan> {
    let Request { path, content } = parse_arguments(args)?;
    let change = whole_file(files, untagged(&path), content)?;
    let same = "The file already had this content. Its encoding and line ends are always kept.";
    let notes = if change.alters_bytes() { vec![] } else { vec![same.into()] };
    Ok(Plan { changes: vec![change], notes, is_blind: true, ..Plan::default() })
}

/// Makes `content` all of the file, unless that would destroy what the model has not seen.
pub fn whole_file(files: &FileContext, path: &str, content: String) -> Result<Change> {
    ensure!(!path.ends_with('/'), "{path} names a directory. Name a file in it; its folders are created.");
    files.check_replaces_no_lookalike(path)?;
    let path = files.target(path)?;
    // Advice to read the file first would be of no use for one that cannot be written.
    commit::check_isolation(files, &path)?;
    if path.is_file() {
        check_replaceable(&path)?;
    }
    let existing = path.exists().then(|| Content::of(&path)).transpose();
    let (old, new) = match existing.with_context(|| format!("Cannot write {}", path.display()))? {
        None => (None, Document::verbatim(content)),
        Some(Content::Text(old)) => {
            let new = rewritten(&old, content)?;
            overwrite::check_text(files, &path, &old, &new)?;
            (Some(old), new)
        }
        Some(opaque) => {
            overwrite::check_opaque(files, &path, &opaque)?;
            (Some(Document::opaque()), Document::verbatim(content))
        }
    };
    Ok(Change { path, old, new: Some(new), moved_to: None })
}

/// `content` in the encoding and with the line ends of `old`.
pub fn rewritten(old: &Document, content: String) -> Result<Document> {
    if old.bytes().is_empty() {
        return Ok(Document::verbatim(content));
    }
    let content = content.trim_start_matches('\u{feff}');
    // A file of one line has no style of line end to keep.
    let content = if old.text.contains('\n') { content.replace("\r\n", "\n") } else { content.into() };
    old.splice(&[(0..old.text.len(), &content)])
}
