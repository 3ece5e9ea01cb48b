//! Applying a language server's text edits to a document.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::document::Document;
use crate::clients::lsp::position::Lines;
use crate::clients::lsp::types::TextEdit;

pub fn apply_text_edits(document: &Document, edits: &Value) -> Result<Document> {
    let lines = Lines::of(&document.text);
    let edits = Vec::<TextEdit>::deserialize(edits)?;
    let bytes = |edit: &TextEdit| lines.offset(edit.range.start)..lines.offset(edit.range.end);
    let mut edits: Vec<_> = edits.iter().map(|edit| (bytes(edit), edit.new_text.replace("\r\n", "\n"))).collect();
    // Insertions at one place stay in the order given.
    edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    edits.dedup_by(|later, earlier| later == earlier && !later.0.is_empty());
    let is_orderly = edits.iter().flat_map(|(bytes, _)| [bytes.start, bytes.end]).is_sorted();
    ensure!(is_orderly, "Its edits overlap, so nothing was changed.");
    document.splice(&edits.iter().map(|(bytes, new)| (bytes.clone(), &**new)).collect::<Vec<_>>())
}
