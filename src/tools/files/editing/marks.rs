//! Keeps the marks that results put around a file's text out of files.
//!
//! Looking like a mark is not enough, since tests and manuals hold such text. It must be new to the file, and either be
//! about that very file or have come from a result in the conversation.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, bail};
use regex::Regex;

use super::format::Refused;
use crate::base::text::{head, tail};
use crate::conversation::message::{Message, Part, ToolResult};
use crate::tools::files::context::FileContext;
use crate::tools::files::formats::notebook;
use crate::tools::files::output::LINE_BYTES;
use crate::tools::files::plan::Change;
use crate::tools::files::seen::sent::is_from_file_tool;
use crate::tools::files::text::diff::{ROW_BYTES, clipped};
use crate::tools::files::text::document::Content;

/// Headers, footers and the notes for what was left out. Each is a line of its own.
static NOTE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x) ^(?:
          \[ .+ \#[0-9A-F]{4} \] | \#{1,2}\ .+ \#[0-9A-F]{4}
        | \[ (?: Showing\ | An\ outline\ of\ | It\ stops\ here\. | More\ matches: | Long\ lines\ are\ cut\ | Empty\.
               | The\ changes\ from\ line\ | There\ is\ no\ such\ line\. | The\ rest\ is\ missing: | Cut\ at\ line\x20
               | Page\ \d+\ of\ \d+ | It\ may\ be\ a\ scan\. | Add\ :TABLE | \d+\ rows? | \d+\ bytes\ (?:left\ out|omitted)
               | Not\ UTF-8 | Opened\ | .+\ as\ cells\. | .+\ tokens\ elided; ) .* \]
        | …\ \d+-\d+ | [+-]?…\ \d+\ more\ lines?
        | \#\ %%\ \[ (?: output\] | \w+\]\ cell:\d+ .* )
    )$";
    Regex::new(pattern).expect("valid")
});

/// What stands for the rest of a long line, or for a value in a database.
static CUT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[\d+ more bytes; read .+?:\d+@\d+\]|… \[[\d.]+\w*B in all\]|\[blob of [\d.]+\w*B\]").expect("valid")
});

/// How much text beside a bare `…` tells which line was cut there.
const BESIDE_CUT: usize = 32;

enum Mark {
    Note,
    Cut,
    Row,
}

pub fn check(files: &FileContext, change: &Change) -> Result<()> {
    let Some(new) = &change.new else { return Ok(()) };
    let name = files.name(change.destination());
    let old = change.old.as_ref().map_or("", |old| &old.text);
    if notebook::is_notebook(&name) && notebook::is_broken_by(old, &new.text) {
        bail!(Refused(format!(
            "{name} is JSON, and its cells are only how read shows it. Read {name}:1- for the \
             JSON and edit those lines, or write a whole notebook in the nbformat 4 form."
        )));
    }
    let messages = files.state.conversation.lock().messages.clone();
    let search = Search { name: &name, old, old_lines: old.lines().collect(), new_lines: new.lines(), messages };
    let Some((index, mark)) = search.first_mark() else { return Ok(()) };
    let (what, cure) = match mark {
        Mark::Note => ("is a note from a tool's result", "Leave it out, and read any lines that it stands for"),
        Mark::Cut => (
            "has the mark of a line that was shown cut short",
            "Read the rest of that line with PATH:LINE@BYTE and give all of it, or change it with a command",
        ),
        Mark::Row => ("has a row number from the output of read", "Leave out the header and the `LINE:` prefixes"),
    };
    bail!(Refused(format!(
        "line {} of the new {name} {what}:\n{}\n{cure}. If the file is meant to hold this very \
         text, write it with bash.",
        index + 1,
        clipped(search.new_lines[index])
    )))
}

struct Search<'a> {
    name: &'a str,
    old: &'a str,
    old_lines: Vec<&'a str>,
    new_lines: Vec<&'a str>,
    messages: Vec<Arc<Message>>,
}

impl Search<'_> {
    /// With the index of its line.
    fn first_mark(&self) -> Option<(usize, Mark)> {
        let kept: HashSet<_> = self.old_lines.iter().collect();
        let is_added = |index: &usize| !kept.contains(&self.new_lines[*index]);
        let added: Vec<_> = (0..self.new_lines.len()).filter(is_added).collect();
        if let Some(index) = self.first_row(&added) {
            return Some((index, Mark::Row));
        }
        let mut tried = HashSet::new();
        added.into_iter().filter(|index| tried.insert(self.new_lines[*index])).find_map(|index| {
            let line = self.new_lines[index];
            if self.is_note(line.trim()) || (index == 0 && self.is_plain_header(line)) {
                return Some((index, Mark::Note));
            }
            (self.has_cut_note(line) || self.has_bare_cut(line)).then_some((index, Mark::Cut))
        })
    }

    fn is_note(&self, line: &str) -> bool {
        // This stands in the model's own earlier calls, which it may imitate with any numbers.
        if line.starts_with("[old argument: ~") && NOTE.is_match(line) {
            return true;
        }
        // Between rows it stands for the lines that are left out, so a file that takes it in loses those.
        let is_gap = line == "…" && self.new_lines.len() <= self.old_lines.len();
        let may_be_note = line.starts_with(['[', '#']) || line.contains('…');
        if !(is_gap || may_be_note && NOTE.is_match(line)) {
            return false;
        }
        // The text of a PDF has its notes in numbered rows.
        let is_shown_in = |result: &ToolResult| {
            lines_of(result).any(|shown| shown == line || (line.starts_with("[Page ") && unnumbered(shown) == line))
        };
        let is_for_any_tool =
            ["[Cut at line ", " bytes omitted ", " tokens elided; "].iter().any(|it| line.contains(it));
        let mut results = self.all_results().filter(|result| is_for_any_tool || is_from_file_tool(result));
        self.names_this_file(line) || results.any(|result| is_shown_in(result) && !source_holds(result, line))
    }

    /// The header of a web page or a converted file, and of any file in replace mode, has no tag.
    fn is_plain_header(&self, line: &str) -> bool {
        let Some(name) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else { return false };
        self.results().any(|result| {
            lines_of(result).next() == Some(line)
                && result.paths().any(|path| path.ends_with(name.trim_start_matches('~')))
                && !source_holds(result, line)
        })
    }

    fn has_cut_note(&self, line: &str) -> bool {
        // Most changes then need no regular expression built.
        if !["B]", "B in all]", " more bytes; "].iter().any(|part| line.contains(part)) {
            return false;
        }
        let was_shown = |mark: &str| {
            // A line is cut only if it is long, while a database's values stand anywhere in their rows.
            let is_in = |row: &str| row.contains(mark) && (row.len() >= LINE_BYTES || !mark.contains(" more bytes; "));
            let mut reads = self.results().filter(|result| result.tool_name == "read");
            reads.any(|result| lines_of(result).any(is_in) && !source_holds(result, mark))
        };
        let mut marks = CUT.find_iter(line).map(|found| found.as_str()).filter(|mark| !self.old.contains(mark));
        marks.any(|mark| self.names_this_file(mark) || was_shown(mark))
    }

    /// Searches and diffs cut a long line with a bare `…`, at either end.
    fn has_bare_cut(&self, line: &str) -> bool {
        if line.len() < ROW_BYTES / 2 || !line.contains('…') {
            return false;
        }
        for result in self.results() {
            for row in lines_of(result).filter(|row| row.len() >= ROW_BYTES) {
                let start = Some(head(unnumbered(row), BESIDE_CUT)).filter(|start| start.starts_with('…'));
                let end = Some(tail(row, BESIDE_CUT)).filter(|end| end.ends_with('…'));
                let is_mark =
                    |piece: &str| line.contains(piece) && !self.old.contains(piece) && !source_holds(result, piece);
                if start.is_some_and(is_mark) || end.is_some_and(is_mark) {
                    return true;
                }
            }
        }
        false
    }

    /// The first added line that is a row of this file, or of another if most of the added lines are such rows.
    fn first_row(&self, added: &[usize]) -> Option<usize> {
        let numbered: Vec<_> = added.iter().filter_map(|&index| Some((index, row(self.new_lines[index])?))).collect();
        if numbered.is_empty() {
            return None;
        }
        let shown: HashSet<_> = self.results_with_rows().flat_map(lines_of).filter_map(row).collect();
        let has_own_numbers = self.old_lines.iter().any(|line| row(line).is_some());
        let is_own_row = |&&(index, (number, text)): &&(usize, (usize, &str))| {
            let Some(&old) = self.old_lines.get(number - 1) else { return false };
            if text == old && text.contains(char::is_alphabetic) {
                return true;
            }
            // A row that the model has changed is known by its place, or by what is left of its text.
            let is_in_place = number == index + 1 && !is_ordinary_after_colon(text);
            !has_own_numbers && shown.contains(&(number, old)) && (is_in_place || resembles(old, text))
        };
        if let Some((index, _)) = numbered.iter().find(is_own_row) {
            return Some(*index);
        }
        let copied: Vec<_> = numbered.iter().filter(|(_, row)| shown.contains(row)).collect();
        let written = added.iter().filter(|&&index| !self.new_lines[index].trim().is_empty()).count();
        let is_telling = copied.len() > 1 || copied.iter().any(|(_, (_, text))| text.contains(char::is_alphabetic));
        // A report may quote rows, and then does so in a block of code.
        let is_quoted =
            |index: usize| self.new_lines[..index].iter().filter(|it| it.starts_with("```")).count() % 2 == 1;
        let first = copied.first()?.0;
        (is_telling && copied.len() * 2 >= written && !is_quoted(first)).then_some(first)
    }

    fn names_this_file(&self, mark: &str) -> bool {
        mark.starts_with(&format!("[{}#", self.name)) || mark.contains(&format!(" {}:", self.name))
    }

    fn all_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.messages.iter().filter_map(|message| message.as_result())
    }

    /// Those of the file tools. What looks like their marks in a command's output is some file's own text.
    fn results(&self) -> impl Iterator<Item = &ToolResult> {
        self.all_results().filter(|result| is_from_file_tool(result))
    }

    /// Rows stand below a header, which a raw read lacks.
    fn results_with_rows(&self) -> impl Iterator<Item = &ToolResult> {
        let has_header = |result: &ToolResult| lines_of(result).next().is_some_and(|line| line.starts_with('['));
        self.results().filter(move |result| result.tool_name != "read" || has_header(result))
    }
}

fn lines_of(result: &ToolResult) -> impl Iterator<Item = &str> {
    result.content.iter().filter_map(Part::as_text).flat_map(str::lines)
}

/// Whether the text is really in a file that the result is about, and so is no mark.
fn source_holds(result: &ToolResult, text: &str) -> bool {
    let holds = |path| matches!(Content::of(Path::new(path)), Ok(Content::Text(source)) if source.text.contains(text));
    result.paths().any(holds)
}

/// The number and the text of `12:text`, which a search or a diff puts a sign before.
fn row(line: &str) -> Option<(usize, &str)> {
    let (number, text) = line.strip_prefix([' ', '*', '+']).unwrap_or(line).split_once(':')?;
    if number.starts_with(['0', '+']) {
        return None;
    }
    Some((number.parse().ok()?, text))
}

fn unnumbered(line: &str) -> &str {
    row(line).map_or(line, |(_, text)| text)
}

/// As in the time `12:30`, or the key `1: one`.
fn is_ordinary_after_colon(text: &str) -> bool {
    let is_value = text.strip_prefix(' ').is_some_and(|value| !value.starts_with(' '));
    text.is_empty() || is_value || text.starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `new` starts with the first half of `old`, or ends with the second.
fn resembles(old: &str, new: &str) -> bool {
    let half = old.len() / 2;
    old.trim().len() >= 8
        && half > old.len() - old.trim_start().len() + 2
        && (new.starts_with(head(old, half)) || new.ends_with(tail(old, half)))
}
