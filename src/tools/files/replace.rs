//! `edit` in replace mode: exact text for exact text.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::json;

use super::change::{Change, Kind, Plan};
use super::document::Document;
use super::{Files, counted, edit, patch};
use crate::base::message::Arguments;
use crate::base::tool::parse_arguments;

pub static TOOL: Kind = Kind {
    name: "edit",
    description: include_str!("descriptions/replace.md"),
    parameters: || {
        json!({
            "type": "object",
            "properties": {
                "path": {"type": "string"},
                "old_string": {"type": "string"},
                "new_string": {"type": "string"},
                "replace_all": {"type": "boolean"},
            },
            "required": ["path", "old_string", "new_string"],
        })
    },
    plan,
};

#[derive(Deserialize)]
struct Request {
    path: String,
    old_string: String,
    new_string: String,
    #[serde(default)]
    replace_all: bool,
}

fn plan(files: &Files, args: &Arguments) -> Result<Plan> {
    let request: Request = parse_arguments(args)?;
    let [wanted, replacement] = [request.old_string, request.new_string].map(|text| text.replace("\r\n", "\n"));
    ensure!(!wanted.is_empty(), "old_string is empty. Quote the text to replace, or use write for a whole file.");
    ensure!(wanted != replacement, "old_string and new_string are the same, so nothing would change.");
    let path = files.target(patch::untagged(&request.path))?;
    let (old, name) = (files.open(&path)?, files.name(&path));
    let first = old.text.find(&wanted).ok_or_else(|| not_found(&name, &old, &wanted))?;
    // A second match may overlap the first, as `}\n}` does in three closing braces.
    let after = old.text.ceil_char_boundary(first + 1);
    if let Some(second) = old.text[after..].find(&wanted) {
        let [first, second] = [first, after + second].map(|at| old.text[..at].matches('\n').count() + 1);
        ensure!(
            request.replace_all,
            "old_string occurs {} times in {name}, first at lines {first} and {second}. \
             Add neighbouring lines to make it unique, or set replace_all.",
            old.text.matches(&wanted).count().max(2)
        );
    }
    let edits: Vec<_> = old.text.match_indices(&wanted).map(|(at, _)| (at..at + wanted.len(), &*replacement)).collect();
    let new = old.splice(&edits)?;
    let notes = request.replace_all.then(|| format!("Replaced {}.", counted(edits.len(), "occurrence")));
    let change = Change { path, old: Some(old), new: Some(new), moved_to: None };
    Ok(Plan { changes: vec![change], notes: notes.into_iter().collect(), ..Plan::default() })
}

/// Shows the passage that was probably meant, so that the next try needs no read.
fn not_found(name: &str, document: &Document, wanted: &str) -> anyhow::Error {
    const COMPARED_LINES: usize = 40;
    let squeeze = |line: &str| line.split_whitespace().collect::<String>();
    let wanted: Vec<_> = wanted.trim().lines().take(COMPARED_LINES).map(squeeze).collect();
    let lines = document.lines();
    let squeezed: Vec<_> = lines.iter().map(|line| squeeze(line)).collect();
    let likeness = |start: &usize| -> usize {
        let pairs = squeezed[*start..].iter().zip(&wanted);
        pairs.filter(|(line, wanted)| line.contains(*wanted)).map(|(_, wanted)| wanted.len()).sum()
    };
    let Some(start) = (0..lines.len()).rev().max_by_key(likeness).filter(|start| likeness(start) > 0) else {
        return anyhow!("old_string is not in {name}. Read the file and copy the text exactly.");
    };
    let passage = start..lines.len().min(start + wanted.len());
    let rows = edit::excerpt(&lines, std::slice::from_ref(&passage));
    if likeness(&start) < wanted.iter().map(String::len).sum() {
        return anyhow!("old_string is not in {name}. The closest passage is:{rows}");
    }
    anyhow!(
        "old_string is not in {name}, but this passage differs only in whitespace (→ stands for a tab):{}",
        rows.replace('\t', "→")
    )
}
