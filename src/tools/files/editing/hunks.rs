//! Finding where the hunks of an `apply_patch` section belong, and applying them.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use memchr::memmem;

use super::{hashline, replace};
use crate::dialect::patch::{Hunk, Row};
use crate::tools::files::text::document::Document;

/// Each is a pass over the file.
const MOST_HUNKS: usize = 1000;

/// How far a quoted line may differ from the file's. The strictest at which a hunk is found holds.
#[derive(Clone, Copy, PartialEq)]
enum Tolerance {
    None,
    LineEnds,
    Indentation,
    /// Models quote typographic dashes, quotes and spaces as ASCII.
    Punctuation,
}

const LEEWAYS: [Tolerance; 4] = [Tolerance::None, Tolerance::LineEnds, Tolerance::Indentation, Tolerance::Punctuation];

impl Tolerance {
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

/// A file's lines, with what a search needs at each tolerance: their text, and where the break before each line is.
struct Haystack<'a> {
    lines: &'a [&'a str],
    joined: [OnceCell<(String, Vec<usize>)>; LEEWAYS.len()],
}

impl Haystack<'_> {
    /// The first place from line `from` on at which `wanted` starts.
    fn find(&self, wanted: &[&str], from: usize, tolerance: Tolerance) -> Option<usize> {
        let (text, breaks) = self.joined[tolerance as usize].get_or_init(|| {
            let text = tolerance.join(self.lines);
            let breaks = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
            (text, breaks)
        });
        let start = *breaks.get(from)?;
        let at = start + memmem::find(&text.as_bytes()[start..], tolerance.join(wanted).as_bytes())?;
        breaks.binary_search(&at).ok()
    }

    fn find_loosely(&self, wanted: &[&str], from: usize) -> Option<(usize, Tolerance)> {
        LEEWAYS.into_iter().find_map(|tolerance| Some((self.find(wanted, from, tolerance)?, tolerance)))
    }

    fn is_at(&self, wanted: &[&str], start: usize) -> Option<(usize, Tolerance)> {
        let found = self.lines.get(start..start.checked_add(wanted.len())?)?;
        LEEWAYS
            .into_iter()
            .find(|tolerance| tolerance.join(found) == tolerance.join(wanted))
            .map(|tolerance| (start, tolerance))
    }

    /// The first line from `from` on that an `@@` names. Models often give only the start of a function's line.
    fn anchor(&self, anchor: &str, from: usize) -> Option<usize> {
        if self.find(&[anchor], 0, Tolerance::Punctuation).is_some() {
            return self.find(&[anchor], from, Tolerance::Punctuation);
        }
        let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
        let ends_in_name = anchor.ends_with(is_in_name);
        let holds = |line: &&str| {
            line.match_indices(anchor)
                .any(|(at, _)| !(ends_in_name && line[at + anchor.len()..].starts_with(is_in_name)))
        };
        Some(from + self.lines.get(from..)?.iter().position(holds)?)
    }

    /// The first and the last of nested anchors.
    fn anchors(&self, anchors: &[&str], from: usize) -> Option<(usize, usize)> {
        let first = self.anchor(anchors.first()?, from)?;
        let mut last = first;
        for anchor in &anchors[1..] {
            last = self.anchor(anchor, last + 1)?;
        }
        Some((first, last))
    }

    /// The first line of the outermost block that holds the line `own` and ends before the line `other`.
    fn block_apart_from(&self, own: usize, other: usize) -> Option<usize> {
        let depth_of = |line: &&str| (!line.trim().is_empty()).then(|| indentation(line));
        let shallowest = self.lines.get(own + 1..=other)?.iter().filter_map(depth_of).min()?;
        self.lines[..=own].iter().rposition(|line| depth_of(line).is_some_and(|depth| depth <= shallowest))
    }

    /// Where `wanted` is, at or below an anchor. A loose match in the block that it opens beats an exact one further on.
    fn find_below(&self, wanted: &[&str], anchor: usize, from: usize) -> Option<(usize, Tolerance)> {
        let is_inside = |line: &&&str| line.trim().is_empty() || indentation(line) > indentation(self.lines[anchor]);
        let block_end = anchor + 1 + self.lines[anchor + 1..].iter().take_while(is_inside).count();
        let from = from.max(anchor);
        let inside =
            |tolerance| Some((self.find(wanted, from, tolerance).filter(|start| *start < block_end)?, tolerance));
        LEEWAYS.into_iter().find_map(inside).or_else(|| self.find_loosely(wanted, from))
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Where a hunk's old lines are.
struct Place {
    lines: Range<usize>,
    tolerance: Tolerance,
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

/// `from` is the line after the hunk before. New lines with nothing to tell their place go to `open_end`.
fn locate(file: &Haystack, hunk: &Hunk, from: usize, open_end: usize) -> Option<Place> {
    let mut wanted = old_lines(hunk);
    // The file's last line break looks like one more line.
    let ends_past_the_file = matches!(hunk.rows.last(), Some(Row::Kept(""))) && wanted.len() > 1;
    if ends_past_the_file && file.find_loosely(&wanted, 0).is_none() {
        wanted.pop();
    }
    let place = |(start, tolerance), rival| Some(Place { lines: start..start + wanted.len(), tolerance, rival });
    if hunk.is_at_end {
        return place(file.is_at(&wanted, file.lines.len().checked_sub(wanted.len())?)?, None);
    }
    // Models miscount, so a line number holds only if the lines are there, below the one that the header names.
    let is_below_anchor = |line: &usize| file.anchors(&hunk.anchors, 0).is_none_or(|(_, anchor)| anchor <= *line);
    if let Some(found) = hunk.line.filter(is_below_anchor).and_then(|line| file.is_at(&wanted, line)) {
        return place(found, None);
    }
    // The hunk before may be in the same function.
    if let Some((outermost, anchor)) = file.anchors(&hunk.anchors, from).or_else(|| file.anchors(&hunk.anchors, 0)) {
        let below = |anchor: usize| match wanted.is_empty() {
            true => Some((anchor + 1, Tolerance::None)),
            false => file.find_below(&wanted, anchor, from).or_else(|| file.find_below(&wanted, anchor, 0)),
        };
        let found = below(anchor)?;
        let rival = file.anchors(&hunk.anchors, outermost + 1).and_then(|(_, anchor)| below(anchor));
        return place(found, rival.filter(|rival| rival.0 != found.0 && rival.1 == found.1).map(|(start, _)| start));
    }
    if !hunk.anchors.is_empty() && hunk.line.is_none() {
        return None;
    }
    if wanted.is_empty() {
        return place((open_end, Tolerance::None), None);
    }
    // Hunks that are out of order can still have only one place.
    let (start, tolerance) = file.find_loosely(&wanted, from).or_else(|| file.find_loosely(&wanted, 0))?;
    place((start, tolerance), file.find(&wanted, start + 1, tolerance))
}

/// The format means the first place after the hunk before. That is a guess unless the other hunks show it to be meant
/// rather than the line `rival`.
fn is_placed_by_order(file: &Haystack, hunks: &[Hunk], places: &[Place], index: usize, rival: usize) -> bool {
    let start = places[index].lines.start;
    let Some(before) = index.checked_sub(1).filter(|before| places[*before].lines.end <= start) else { return false };
    let end_before = places[before].lines.end;
    let is_followed_before_rival = places.get(index + 1).is_some_and(|next| (start..rival).contains(&next.lines.start));
    let passes_over_a_place = || locate(file, &hunks[index], 0, 0).is_some_and(|first| first.lines.start < start);
    only_keeps(&hunks[before])
        || end_before == start
        || is_followed_before_rival
        || file.block_apart_from(start, rival).is_some_and(|heading| heading < end_before)
        || passes_over_a_place()
}

fn only_keeps(hunk: &Hunk) -> bool {
    hunk.rows.iter().all(|row| matches!(row, Row::Kept(_)))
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
        // A hunk that changes nothing is there to say where the next one goes.
        let follows_context = index > 0 && only_keeps(&hunks[index - 1]);
        let Some(place) = locate(&file, hunk, from, if follows_context { from } else { lines.len() }) else {
            bail!("{} {}", heading(index), why_missing(&file, hunk));
        };
        // New lines for the end of the file say nothing of where the next hunk is.
        if place.lines.start < lines.len() {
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
            ensure!(
                is_placed_by_order(&file, hunks, &places, index, rival - 1),
                "{} fits at line {first} and at line {rival}. Keep more lines around it, or name its class or function after `@@`.",
                heading(index)
            );
            notes.push(format!("{} was applied at line {first}. It also fits at line {rival}.", heading(index)));
        }
        if !matches!(place.tolerance, Tolerance::None | Tolerance::LineEnds) {
            notes.push(format!(
                "{} differs from line {first} on in indentation or punctuation. Its new lines are as you wrote them.",
                heading(index)
            ));
        }
        for (range, rows) in own {
            notes.extend(hashline::check_tabs(path, &lines, range.clone(), &rows, &heading(index))?);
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
