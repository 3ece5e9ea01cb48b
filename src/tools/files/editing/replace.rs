//! `edit` in replace mode: exact text for exact text.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::format::EditFormat;
use super::{hashline, write};
use crate::base::text::counted;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{BadArguments, parse_arguments};
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::{Change, Plan};
use crate::tools::files::text::document::Document;
use crate::tools::files::text::header::untagged;

pub static FORMAT: EditFormat = EditFormat {
    description: include_str!("replace.md"),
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

/// Each is a pass over the file.
const MOST_EDITS: usize = 500;

/// Beside the declared arguments, a count to check, and `edits` for several replacements in one file.
pub fn accepted() -> Value {
    let mut schema = (FORMAT.parameters)();
    schema["properties"]["expected_replacements"] = json!({"type": "integer"});
    let mut fields = schema["properties"].clone();
    fields.as_object_mut().expect("it is an object").shift_remove("path");
    schema["properties"]["edits"] = json!({"type": "array", "items": {"type": "object", "properties": fields}});
    schema
}

#[derive(Deserialize)]
struct Request {
    path: String,
    #[serde(default)]
    edits: Vec<Replacement>,
}

#[derive(Deserialize)]
struct Replacement {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    expected_replacements: Option<usize>,
}

fn plan(files: &FileContext, args: &Arguments) -> Result<Plan> {
    let Request { path: written, mut edits } = parse_arguments(args)?;
    match parse_arguments::<Replacement>(args) {
        single if edits.is_empty() => edits.push(single?),
        Ok(single) if single.old_string != single.new_string => {
            return Err(BadArguments("give either `edits` or `old_string` and `new_string`".into()).into());
        }
        _ => {}
    }
    ensure!(edits.len() <= MOST_EDITS, "One call takes up to {MOST_EDITS} edits. Send them in several.");
    let written = untagged(&written);
    let path = files.target(written)?;
    let name = files.name(&path);
    // Other agents make a file by replacing nothing.
    let is_new = edits[0].old_string.is_empty() && path.metadata().map_or(true, |file| file.len() == 0);
    let (old, start) = if is_new {
        let Change { old, new, .. } = write::whole_file(files, written, edits.remove(0).new_string)?;
        (old, new.unwrap_or_default())
    } else {
        let old = files.open(&path)?;
        (Some(old.clone()), old)
    };
    // Claude Code applies a list in turn, and pi all to the original. For the lists of pi, both give one result.
    let (new, count) = in_turn(&name, &start, &edits).or_else(|error| at_once(&name, &start, &edits).ok_or(error))?;
    let is_open_ended = edits.iter().any(|edit| edit.replace_all == Some(true));
    let notes = Vec::from_iter(is_open_ended.then(|| format!("Replaced {}.", counted(count, "occurrence"))));
    Ok(Plan { changes: vec![Change { path, old, new: Some(new), moved_to: None }], notes, ..Plan::default() })
}

/// The result, and how many places were changed.
fn in_turn(name: &str, document: &Document, edits: &[Replacement]) -> Result<(Document, usize)> {
    let mut document = document.clone();
    let mut count = 0;
    for (index, edit) in edits.iter().enumerate() {
        let places = match edit.places(name, &document) {
            places if edits.len() == 1 => places?,
            places => places.with_context(|| format!("Nothing was changed. Edit {} of {}", index + 1, edits.len()))?,
        };
        count += places.len();
        let new = edit.new_string.replace("\r\n", "\n");
        document = document.splice(&places.into_iter().map(|place| (place, &*new)).collect::<Vec<_>>())?;
    }
    Ok((document, count))
}

fn at_once(name: &str, document: &Document, edits: &[Replacement]) -> Option<(Document, usize)> {
    let texts: Vec<_> = edits.iter().map(|edit| edit.new_string.replace("\r\n", "\n")).collect();
    let mut splices = Vec::new();
    for (edit, new) in edits.iter().zip(&texts) {
        splices.extend(edit.places(name, document).ok()?.into_iter().map(|place| (place, &**new)));
    }
    splices.sort_by_key(|(place, _)| place.start);
    if splices.array_windows().any(|[(earlier, _), (later, _)]| earlier.end > later.start) {
        return None;
    }
    Some((document.splice(&splices).ok()?, splices.len()))
}

impl Replacement {
    fn places(&self, name: &str, document: &Document) -> Result<Vec<Range<usize>>> {
        let text = &document.text;
        let wanted = self.old_string.replace("\r\n", "\n");
        ensure!(!wanted.is_empty(), "old_string is empty. Quote the text to replace, or use write for a whole file.");
        ensure!(
            wanted != self.new_string.replace("\r\n", "\n"),
            "old_string and new_string are the same, so nothing would change."
        );
        let places: Vec<_> = text.match_indices(&wanted).map(|(at, _)| at..at + wanted.len()).collect();
        let first = places.first().ok_or_else(|| not_found(name, document, &wanted))?.start;
        if let Some(expected) = self.expected_replacements.filter(|expected| *expected > 1) {
            ensure!(
                places.len() == expected,
                "old_string occurs {} in {name}, not {expected}.",
                counted(places.len(), "time")
            );
            return Ok(places);
        }
        // A second match may overlap the first, as `}\n}` does in three closing braces.
        let after = text.ceil_char_boundary(first + 1);
        if let Some(second) = text[after..].find(&wanted) {
            let [first, second] = [first, after + second].map(|at| text[..at].matches('\n').count() + 1);
            ensure!(
                self.replace_all == Some(true),
                "old_string occurs {} times in {name}, first at lines {first} and {second}. \
                 Add neighbouring lines to make it unique, or set replace_all.",
                places.len().max(2)
            );
        }
        Ok(places)
    }
}

/// Shows the passage that was probably meant, so that the next try needs no read.
fn not_found(name: &str, document: &Document, wanted: &str) -> anyhow::Error {
    anyhow!("old_string is not in {name}{}", closest_passage(&document.lines(), wanted))
}

/// Ends a sentence which says that `wanted` is not among these lines.
pub fn closest_passage(lines: &[&str], wanted: &str) -> String {
    const COMPARED_LINES: usize = 40;
    let squeeze = |line: &str| line.split_whitespace().collect::<String>();
    let wanted: Vec<_> = wanted.trim().lines().take(COMPARED_LINES).map(squeeze).collect();
    let squeezed: Vec<_> = lines.iter().map(|line| squeeze(line)).collect();
    let likeness = |start: &usize| -> usize {
        let pairs = squeezed[*start..].iter().zip(&wanted);
        pairs.filter(|(line, wanted)| line.contains(*wanted)).map(|(_, wanted)| wanted.len()).sum()
    };
    let Some(start) = (0..lines.len()).rev().max_by_key(likeness).filter(|start| likeness(start) > 0) else {
        return ". Read the file and copy the text exactly.".into();
    };
    let passage = start..lines.len().min(start + wanted.len());
    let rows = hashline::excerpt(lines, std::slice::from_ref(&passage));
    if likeness(&start) < wanted.iter().map(String::len).sum() {
        return format!(". The closest passage is:{rows}");
    }
    format!(", but this passage differs only in whitespace (→ stands for a tab):{}", rows.replace('\t', "→"))
}
