//! Finding where the hunks of an `apply_patch` section belong, and applying them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use memchr::memmem;

use super::document::Document;
use super::{edit, replace};
use crate::dialect::patch::{Hunk, Row};

/// Each is a pass over the file.
const MOST_HUNKS: usize = 1000;

/// How far a quoted line may differ from the file's. The strictest at which a hunk is found holds.
#[derive(Clone, Copy, PartialEq)]
enum Leeway {
    None,
    LineEnds,
    Indentation,
    /// Models quote typographic dashes, quotes and spaces as ASCII.
    Punctuation,
}

const LEEWAYS: [Leeway; 4] = [Leeway::None, Leeway::LineEnds, Leeway::Indentation, Leeway::Punctuation];

impl Leeway {
    fn reduce(self, line: &str) -> Cow<'_, str> {
        let plain = |c| match c {
            '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
            '\u{2018}'..='\u{201b}' => '\'',
            '\u{201c}'..='\u{201f}' => '"',
            _ if c.is_whitespace() => ' ',
            _ => c,
        };
        match self {
            Self::None => line.into(),
            Self::LineEnds => line.trim_end().into(),
            Self::Indentation => line.trim().into(),
            Self::Punctuation => line.trim().chars().map(plain).collect(),
        }
    }

    /// The lines as one text to search, each between two line breaks.
    fn join(self, lines: &[&str]) -> String {
        let mut text = String::from("\n");
        for line in lines {
            text.push_str(&self.reduce(line));
            text.push('\n');
        }
        text
    }
}

/// A file's lines, with what a search needs at each leeway: their text, and where the break before each line is.
struct Haystack<'a> {
    lines: &'a [&'a str],
    joined: [OnceCell<(String, Vec<usize>)>; LEEWAYS.len()],
}

impl Haystack<'_> {
    /// The first place from line `from` on at which `wanted` starts.
    fn find(&self, wanted: &[&str], from: usize, leeway: Leeway) -> Option<usize> {
        let (text, breaks) = self.joined[leeway as usize].get_or_init(|| {
            let text = leeway.join(self.lines);
            let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
            (text, breaks)
        });
        let start = *breaks.get(from)?;
        let at = start + memmem::find(&text.as_bytes()[start..], leeway.join(wanted).as_bytes())?;
        breaks.binary_search(&at).ok()
    }

    fn find_loosely(&self, wanted: &[&str], from: usize) -> Option<(usize, Leeway)> {
        LEEWAYS.into_iter().find_map(|leeway| Some((self.find(wanted, from, leeway)?, leeway)))
    }

    fn is_at(&self, wanted: &[&str], start: usize) -> Option<(usize, Leeway)> {
        let found = self.lines.get(start..start.checked_add(wanted.len())?)?;
        LEEWAYS.into_iter().find(|leeway| leeway.join(found) == leeway.join(wanted)).map(|leeway| (start, leeway))
    }

    /// Models often name a function by the start of its line.
    fn anchor(&self, anchor: &str, from: usize) -> Option<usize> {
        let whole = |from| self.find(&[anchor], from, Leeway::Punctuation);
        let partial = |from: usize| Some(from + self.lines[from..].iter().position(|line| line.contains(anchor))?);
        // The hunk before may have named the same function.
        whole(from).or_else(|| whole(0)).or_else(|| partial(from)).or_else(|| partial(0))
    }
}

/// Where a hunk's old lines are.
struct Place {
    lines: Range<usize>,
    leeway: Leeway,
    /// Another start that fits as well, if the hunk does not say which it means.
    rival: Option<usize>,
}

fn old_lines<'a>(hunk: &Hunk<'a>) -> Vec<&'a str> {
    let old = |row: &Row<'a>| match *row {
        Row::Kept(line) | Row::Removed(line) => Some(line),
        Row::Added(_) => None,
    };
    hunk.rows.iter().filter_map(old).collect()
}

/// `from` is the line after the hunk before.
fn locate(file: &Haystack, hunk: &Hunk, from: usize) -> Option<Place> {
    let mut wanted = old_lines(hunk);
    let mut anchor = None;
    for text in &hunk.anchors {
        anchor = Some(file.anchor(text, anchor.map_or(from, |line| line + 1))?);
    }
    let end = file.lines.len();
    if wanted.is_empty() {
        let line = anchor.map(|line| line + 1).or(hunk.line).filter(|_| !hunk.is_at_end).unwrap_or(end).min(end);
        return Some(Place { lines: line..line, leeway: Leeway::None, rival: None });
    }
    // The file's last line break looks like one more line.
    let ends_past_the_file = matches!(hunk.rows.last(), Some(Row::Kept(""))) && wanted.len() > 1;
    if ends_past_the_file && file.find_loosely(&wanted, 0).is_none() {
        wanted.pop();
    }
    let place = |(start, leeway), rival| Some(Place { lines: start..start + wanted.len(), leeway, rival });
    if hunk.is_at_end {
        return place(file.is_at(&wanted, end.checked_sub(wanted.len())?)?, None);
    }
    if let Some(found) = hunk.line.and_then(|line| file.is_at(&wanted, line)) {
        return place(found, None);
    }
    if let Some(anchor) = anchor {
        // A hunk may repeat the line that its `@@` names.
        let found = file.is_at(&wanted, anchor).filter(|_| anchor >= from);
        let below = || file.find_loosely(&wanted, from.max(anchor + 1)).or_else(|| file.find_loosely(&wanted, anchor));
        return place(found.or_else(below)?, None);
    }
    // Hunks that are out of order can still have only one place.
    let (start, leeway) = file.find_loosely(&wanted, from).or_else(|| file.find_loosely(&wanted, 0))?;
    place((start, leeway), file.find(&wanted, start + 1, leeway))
}

/// The runs of lines that a hunk replaces, with their new rows. Lines that it keeps stay as the file has them.
fn edits_of(hunk: &Hunk, place: &Place) -> Vec<(Range<usize>, String)> {
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    let mut line = place.lines.start;
    for row in &hunk.rows {
        if let Row::Kept(_) = row {
            line += 1;
            continue;
        }
        if edits.last().is_none_or(|(lines, _)| lines.end != line) {
            edits.push((line..line, String::new()));
        }
        let (lines, rows) = edits.last_mut().expect("one was just added");
        match row {
            Row::Added(text) => rows.extend([text, "\n"]),
            _ => line += 1,
        }
        lines.end = line;
    }
    edits
}

pub fn apply(
    path: &Path,
    name: &str,
    document: &Document,
    hunks: &[Hunk],
    notes: &mut Vec<String>,
) -> Result<Document> {
    ensure!(hunks.len() <= MOST_HUNKS, "One call takes up to {MOST_HUNKS} hunks for a file. Send them in several.");
    let lines = document.lines();
    let file = Haystack { lines: &lines, joined: Default::default() };
    let heading = |index: usize| format!("Hunk {} of {name}", index + 1);
    let mut places: Vec<Place> = Vec::new();
    let mut from = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let Some(place) = locate(&file, hunk, from) else {
            bail!("{} {}", heading(index), why_missing(&file, hunk));
        };
        // New lines for the end of the file say nothing of where the next hunk is.
        if !place.lines.is_empty() {
            from = place.lines.end;
        }
        places.push(place);
    }
    let mut edits = Vec::new();
    for (index, (hunk, place)) in hunks.iter().zip(&places).enumerate() {
        let own = edits_of(hunk, place);
        let first = place.lines.start + 1;
        let is_unclaimed = |rival: &usize| places.iter().all(|other| other.lines.start != *rival);
        if let Some(rival) = place.rival.filter(is_unclaimed).filter(|_| !own.is_empty()).map(|line| line + 1) {
            // The format means the first place after the hunk before. With no such hunk, that is a guess.
            ensure!(
                index > 0 && places[index - 1].lines.end <= place.lines.start,
                "{} fits at line {first} and at line {rival}. Keep more lines around it, or name one above it after `@@`.",
                heading(index)
            );
            notes.push(format!("{} was applied at line {first}. It also fits at line {rival}.", heading(index)));
        }
        if !matches!(place.leeway, Leeway::None | Leeway::LineEnds) {
            notes.push(format!(
                "{} differs from line {first} on in indentation or punctuation. Its new lines are as you wrote them.",
                heading(index)
            ));
        }
        for (range, rows) in own {
            notes.extend(edit::check_tabs(path, &lines, range.clone(), &rows, &heading(index))?);
            edits.push((range, rows, index));
        }
    }
    edits.sort_by_key(|(range, ..)| (range.start, range.end));
    for [(earlier, _, first), (later, _, second)] in edits.array_windows() {
        ensure!(earlier.end <= later.start, "{} overlaps hunk {}. Make them one.", heading(*first), second + 1);
    }
    document.splice_lines(&edits.iter().map(|(range, rows, _)| (range.clone(), &**rows)).collect::<Vec<_>>())
}

/// Completes "Hunk 1 of a.rs …".
fn why_missing(file: &Haystack, hunk: &Hunk) -> String {
    let wanted = old_lines(hunk);
    if let Some(anchor) = hunk.anchors.iter().find(|anchor| file.anchor(anchor, 0).is_none()) {
        return format!("names `{anchor}` after `@@`, which is not in the file. Name a line that is, or none.");
    }
    match file.find_loosely(&wanted, 0) {
        Some((start, _)) if hunk.is_at_end => format!("is not at the end of the file, but at line {}.", start + 1),
        Some((start, _)) => format!("is at line {}, above the line that its `@@` names.", start + 1),
        None => format!("is not in the file{}", replace::closest_passage(file.lines, &wanted.join("\n"))),
    }
}
