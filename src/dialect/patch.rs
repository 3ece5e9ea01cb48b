//! The syntax of `apply_patch`, the patch format of Codex, whose hunks are found by the lines around them.

use anyhow::{Context, Result, bail, ensure};

use super::path_below;
use crate::base::text::first_line;

pub const BEGIN: &str = "*** Begin Patch";
pub const END: &str = "*** End Patch";
pub const ADD: &str = "*** Add File:";
pub const DELETE: &str = "*** Delete File:";
pub const UPDATE: &str = "*** Update File:";
pub const MOVE: &str = "*** Move to:";
const END_OF_FILE: &str = "*** End of File";

/// What a patch asks of one file.
#[derive(Debug, PartialEq)]
pub struct Section<'a> {
    pub path: &'a str,
    pub action: Action<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Action<'a> {
    /// With the whole content.
    Add(String),
    Delete,
    Update {
        moved_to: Option<&'a str>,
        hunks: Vec<Hunk<'a>>,
    },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk<'a> {
    /// The lines that `@@` names, outermost first. The hunk is below them.
    pub anchors: Vec<&'a str>,
    /// Where the header of a unified diff puts it, counted from 0.
    pub line: Option<usize>,
    pub rows: Vec<Row<'a>>,
    pub is_at_end: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Row<'a> {
    Kept(&'a str),
    Removed(&'a str),
    Added(&'a str),
}

impl Section<'_> {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let destination = if let Action::Update { moved_to, .. } = self.action { moved_to } else { None };
        [self.path].into_iter().chain(destination)
    }
}

/// The path in a line that opens a section.
pub fn header(line: &str) -> Option<&str> {
    [ADD, DELETE, UPDATE].iter().find_map(|marker| line.strip_prefix(marker)).map(str::trim)
}

/// Whether `input` is in this format. A line-anchored patch may have the same first and last lines.
pub fn is_patch(input: &str) -> bool {
    body(input).lines().map(str::trim).find(|line| !line.is_empty() && *line != BEGIN).and_then(header).is_some()
}

pub fn is_whole(input: &str) -> bool {
    input.trim_start().starts_with(BEGIN) && input.trim_end().lines().next_back() == Some(END)
}

/// Without a code fence or the lines of a here-document around it.
fn body(input: &str) -> &str {
    let input = input.trim_start_matches('\u{feff}').trim_start();
    let is_wrapped = ["```", "<<", "apply_patch <<"].iter().any(|opening| input.starts_with(opening));
    let inside = input.trim_end().split_once('\n').and_then(|(_, rest)| rest.rsplit_once('\n'));
    inside.filter(|_| is_wrapped).map_or(input, |(inside, _)| inside)
}

/// The same patch with its paths taken from `folder`.
pub fn below(folder: &str, input: &str) -> String {
    let moved = |line: &str| {
        let named = [ADD, DELETE, UPDATE, MOVE].iter().find_map(|marker| Some((marker, line.strip_prefix(marker)?)));
        match named {
            Some((marker, path)) => format!("{marker} {}", path_below(folder, path.trim())),
            None => line.into(),
        }
    };
    body(input).lines().map(moved).collect::<Vec<_>>().join("\n")
}

pub fn parse(input: &str) -> Result<Vec<Section<'_>>> {
    let mut sections = Vec::new();
    let mut is_open = false;
    let mut has_ended = false;
    let mut blank_lines = 0;
    for (index, line) in body(input).lines().enumerate() {
        // Between sections a blank line is only spacing, so it counts once a row follows.
        if line.is_empty() || (has_ended && line.trim().is_empty()) {
            blank_lines += 1;
            continue;
        }
        let skipped = std::mem::take(&mut blank_lines);
        match line.trim_end() {
            marker @ (BEGIN | END) => {
                is_open = marker == BEGIN;
                has_ended = marker == END;
            }
            _ => add_line(&mut sections, line, skipped)
                .with_context(|| format!("Line {} of the patch, `{}`", index + 1, first_line(line, 200)))?,
        }
    }
    ensure!(!is_open, "The patch has no `{END}` line, so it may have been cut. Send all of it.");
    for Section { path, action } in &sections {
        if let Action::Update { moved_to, hunks } = action {
            ensure!(moved_to.is_some() || !hunks.is_empty(), "The patch has no hunk for {path}.");
        }
    }
    Ok(sections)
}

fn add_line<'a>(sections: &mut Vec<Section<'a>>, line: &'a str, blank_lines: usize) -> Result<()> {
    if let Some(path) = header(line) {
        let action = match line {
            _ if line.starts_with(ADD) => Action::Add(String::new()),
            _ if line.starts_with(DELETE) => Action::Delete,
            _ => Action::Update { moved_to: None, hunks: Vec::new() },
        };
        sections.push(Section { path, action });
        return Ok(());
    }
    let section = sections.last_mut().context("it belongs to no file. The line that names one is not indented.")?;
    let names_file = |marker| line.strip_prefix(marker).is_some_and(|name| name.trim().ends_with(section.path));
    let is_unified_header = names_file("--- ") || names_file("+++ ");
    match &mut section.action {
        Action::Update { hunks, .. } if hunks.is_empty() && is_unified_header => {}
        Action::Add(_) if line.trim_end() == END_OF_FILE => {}
        Action::Add(content) => {
            let row = line.strip_prefix('+').context("every line of a new file starts with `+`.")?;
            content.extend(["\n".repeat(blank_lines).as_str(), row, "\n"]);
        }
        Action::Delete => bail!("nothing follows `{DELETE}` but the next file."),
        Action::Update { moved_to, .. } if let Some(to) = line.strip_prefix(MOVE) => {
            ensure!(moved_to.replace(to.trim()).is_none(), "the file is moved twice.");
        }
        Action::Update { hunks, .. } => add_to_hunks(hunks, line, blank_lines)?,
    }
    Ok(())
}

fn add_to_hunks<'a>(hunks: &mut Vec<Hunk<'a>>, line: &'a str, blank_lines: usize) -> Result<()> {
    let heading = line.strip_prefix("@@").map(str::trim);
    if hunks.last().is_none_or(|last| heading.is_some() && !last.rows.is_empty()) {
        hunks.push(Hunk::default());
    }
    let hunk = hunks.last_mut().expect("one was just added");
    let row = match (heading, line.split_at_checked(1)) {
        (Some(heading), _) => {
            let mut anchor = heading.strip_suffix("@@").unwrap_or(heading).trim();
            if let Some(line) = unified_start(heading) {
                hunk.line = Some(line);
                anchor = heading.split_once("@@").map_or("", |(_, above)| above.trim());
            }
            hunk.anchors.extend(Some(anchor).filter(|anchor| !matches!(*anchor, "" | "...")));
            return Ok(());
        }
        _ if line.trim_end() == END_OF_FILE => {
            hunk.is_at_end = true;
            return Ok(());
        }
        _ if line.starts_with("\\ No newline") => return Ok(()),
        (_, Some((" ", text))) => Row::Kept(text),
        (_, Some(("-", text))) => Row::Removed(text),
        (_, Some(("+", text))) => Row::Added(text),
        _ => bail!("a line of a hunk starts with a space if it stays, `-` if it goes, and `+` if it is new."),
    };
    if !hunk.rows.is_empty() {
        hunk.rows.extend(std::iter::repeat_n(Row::Kept(""), blank_lines));
    }
    hunk.rows.push(row);
    Ok(())
}

/// For `-12,3 +12,4 @@`, the index of the first old line, or with `-12,0` of the line that new ones go before.
fn unified_start(heading: &str) -> Option<usize> {
    let (old, _) = heading.strip_prefix('-')?.split_once(" +")?;
    let (start, count) = old.split_once(',').unwrap_or((old, "1"));
    Some(start.parse::<usize>().ok()?.saturating_sub(usize::from(count != "0")))
}
