//! The syntax of line-anchored patches.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::tools::files::text::diff::clipped;
use crate::tools::files::text::header::parse_header;

const OPERATIONS: &str = "`PUT N.=M:`, `PUT N*:`, `PUT <N:`, `PUT >N:`, `PUT >$:`, `CUT N.=M`, `MV path` and `REM`";

pub struct Section {
    pub path: String,
    pub tag: Option<u16>,
    pub operations: Vec<Operation>,
}

pub struct Operation {
    /// As written, for messages.
    pub heading: String,
    pub action: Action,
}

pub enum Action {
    /// With whole lines, each ending in `\n`.
    Put(Place, String),
    /// With the name of a register, which is empty for the anonymous one.
    Paste(Place, String),
    Cut(Place, String),
    Move(String),
    Remove,
}

/// Lines are counted from 0.
pub enum Place {
    Lines(Range<usize>),
    /// The construct that opens on this line.
    Block(usize),
    AfterBlock(usize),
    Before(usize),
    After(usize),
    Start,
    End,
}

impl Place {
    /// The lines that give the place its meaning. The ends of a file need none.
    pub fn anchor(&self) -> Option<Range<usize>> {
        match *self {
            Self::Lines(ref lines) => Some(lines.clone()),
            Self::Before(line) | Self::After(line) | Self::Block(line) | Self::AfterBlock(line) => Some(line..line + 1),
            Self::Start | Self::End => None,
        }
    }
}

impl Action {
    pub fn place(&self) -> Option<&Place> {
        match self {
            Self::Put(place, _) | Self::Paste(place, _) | Self::Cut(place, _) => Some(place),
            Self::Move(_) | Self::Remove => None,
        }
    }
}

/// The sections of a patch. Any slip that was forgiven is added to `notes`.
pub fn parse(input: &str, notes: &mut Vec<String>) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut blank_lines = 0;
    for (index, line) in input.trim_start_matches('\u{feff}').lines().enumerate() {
        let failed = || format!("Nothing was changed. Line {} of the patch, `{}`", index + 1, clipped(line));
        let trimmed = line.trim();
        if trimmed.is_empty() {
            blank_lines += 1;
            continue;
        }
        let skipped = std::mem::take(&mut blank_lines);
        if matches!(trimmed, "*** Begin Patch" | "*** End Patch") {
            continue;
        }
        if let Some((path, tag)) = parse_header(line.trim_end()) {
            sections.push(Section { path: path.into(), tag, operations: Vec::new() });
            continue;
        }
        let section = sections.last_mut().context("a patch starts with `[path#TAG]`, copied from read or grep.");
        let operations = &mut section.with_context(failed)?.operations;
        match (line.strip_prefix('+'), operations.last_mut()) {
            (Some(row), Some(Operation { heading, action: Action::Put(_, rows) })) => {
                if skipped > 0 && !rows.is_empty() {
                    rows.push_str(&"\n".repeat(skipped));
                    notes.push(format!("`{heading}` had an empty row without `+`, which was kept as a blank line."));
                    notes.dedup();
                }
                rows.extend([row, "\n"]);
            }
            (Some(_), _) => bail!("{}: rows belong under a PUT that ends with a colon.", failed()),
            (None, _) => {
                operations.push(Operation { heading: trimmed.into(), action: action(trimmed).with_context(failed)? });
            }
        }
    }
    ensure!(!sections.is_empty(), "The patch is empty. Start it with `[path#TAG]`.");
    for Section { path, operations, .. } in &sections {
        ensure!(!operations.is_empty(), "Nothing was changed. {path} has no operation. They are {OPERATIONS}.");
        for Operation { heading, action } in operations {
            let is_empty = matches!(action, Action::Put(_, rows) if rows.is_empty());
            ensure!(!is_empty, "Nothing was changed. `{heading}` has no `+` rows. To delete lines, write `CUT N.=M`.");
        }
    }
    Ok(sections)
}

/// The files that a patch names. One that cannot be parsed changes none.
pub fn paths(input: &str) -> Vec<String> {
    let mut paths = Vec::new();
    for section in parse(input, &mut Vec::new()).unwrap_or_default() {
        paths.push(section.path);
        for operation in section.operations {
            if let Action::Move(to) = operation.action {
                paths.push(to);
            }
        }
    }
    paths
}

fn action(line: &str) -> Result<Action> {
    let (verb, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let rest = rest.trim();
    let (operand, has_rows) = rest.strip_suffix(':').map_or((rest, false), |operand| (operand, true));
    let (operand, register) = operand.split_once('@').unwrap_or((operand, ""));
    match &*verb.to_ascii_uppercase() {
        "PUT" if has_rows => {
            ensure!(register.is_empty(), "a PUT takes either rows or a register. Drop the colon to paste.");
            Ok(Action::Put(place(operand)?, String::new()))
        }
        "PUT" => match place(operand)? {
            Place::Lines(_) | Place::Block(_) if register.is_empty() => {
                bail!("end it with a colon, and put `+` rows below.")
            }
            place => Ok(Action::Paste(place, register.into())),
        },
        "CUT" => match place(operand)? {
            lines @ (Place::Lines(_) | Place::Block(_)) => Ok(Action::Cut(lines, register.into())),
            _ => bail!("CUT takes a range, as in `CUT 4.=6`."),
        },
        "MV" => Ok(Action::Move(rest.trim_matches(['"', '\'']).into())),
        "REM" if rest.is_empty() => Ok(Action::Remove),
        "REM" => bail!("REM stands alone and deletes the whole file. To delete lines, write `CUT N.=M`."),
        _ if line.starts_with(['-', '@']) => {
            bail!("this is not a unified diff. Name the old lines with `PUT N.=M:` and give only the new ones.")
        }
        _ => bail!("every row of new text starts with `+`, and the operations are {OPERATIONS}."),
    }
}

fn place(written: &str) -> Result<Place> {
    let written = written.trim();
    let number = |digits: &str| {
        let number = digits.trim().parse::<u32>().map_err(|_| anyhow!("the operations are {OPERATIONS}."))?;
        (number as usize).checked_sub(1).context("lines are numbered from 1. `PUT <1:` inserts at the start.")
    };
    Ok(match written.split_at_checked(1) {
        Some((">", "$")) => Place::End,
        Some(("<", "1") | (">", "0")) => Place::Start,
        Some(("<", line)) => Place::Before(number(line.trim_end_matches('*'))?),
        Some((">", line)) if let Some(line) = line.strip_suffix('*') => Place::AfterBlock(number(line)?),
        _ if let Some(line) = written.strip_suffix('*') => Place::Block(number(line)?),
        Some((">", line)) => Place::After(number(line)?),
        _ => {
            let ends = ["..=", ".=", "..", "-"].iter().find_map(|separator| written.split_once(separator));
            let (first, last) = ends.unwrap_or((written, written));
            let first = number(first)?;
            let last = number(last)?;
            ensure!(first <= last, "the range runs backwards. In `N.=M`, M is the last line, not a count.");
            Place::Lines(first..last + 1)
        }
    })
}
