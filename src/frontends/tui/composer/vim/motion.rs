//! Where each motion leads, and what an operator takes on the way there.

use super::command::{Find, Motion, Side, Word};
use super::text::{Class, Region, Text};
use crate::frontends::tui::layout::cells;

const BRACKETS: [(char, char); 3] = [('(', ')'), ('[', ']'), ('{', '}')];

/// What earlier motions have left for later ones.
#[derive(Default)]
pub struct Memory {
    /// The column that a run of moves between lines keeps to.
    pub column: Option<usize>,
    find: Option<Find>,
}

/// How much of its destination an operator takes.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Exclusive,
    Inclusive,
    Lines,
}

/// Where the caret goes, or `None` if the motion fails.
pub fn destination(text: Text, motion: Motion, count: Option<usize>, memory: &mut Memory) -> Option<usize> {
    follow(text, motion, count, memory).map(|(to, _)| to)
}

/// What an operator takes.
pub fn region(text: Text, motion: Motion, count: Option<usize>, memory: &mut Memory) -> Option<Region> {
    let from = text.0.caret();
    if let Motion::WordStart(Side::After, word) = motion {
        // The last word is taken without the line break after it.
        let last = repeat(from, count.unwrap_or(1) - 1, |at| next_word_start(text, at, word));
        let limit = if text.is_empty_line(last) { last + 1 } else { text.line_end(last) };
        return Some(up_to(text, from, next_word_start(text, last, word).min(limit)));
    }
    let (to, reach) = follow(text, motion, count, memory)?;
    let start = from.min(to);
    let end = from.max(to);
    Some(match reach {
        Reach::Lines => Region::lines(start..end),
        Reach::Inclusive if text.is_line_end(end) => Region::characters(start..end),
        Reach::Inclusive => Region::characters(start..text.step(end, Side::After)),
        Reach::Exclusive if matches!(motion, Motion::CharacterOverLines(_)) => Region::characters(start..end),
        Reach::Exclusive => up_to(text, start, end),
    })
}

/// What `cw` takes on a word: unlike `dw`, it leaves the blanks after it.
pub fn changed_words(text: Text, word: Word, count: usize) -> Region {
    let from = text.0.caret();
    let last = repeat(run_edge(text, from, Side::After, word), count - 1, |at| next_word_end(text, at, word));
    Region::characters(from..text.step(last, Side::After))
}

/// A region that stops at the start of a line leaves that line out. If it also starts a line, it is whole lines.
pub fn up_to(text: Text, start: usize, end: usize) -> Region {
    match start < end && text.is_line_start(end) {
        true if start <= text.first_non_blank(start) => Region::lines(start..end - 1),
        true => Region::characters(start..end - 1),
        false => Region::characters(start..end),
    }
}

fn follow(text: Text, motion: Motion, count: Option<usize>, memory: &mut Memory) -> Option<(usize, Reach)> {
    use Reach::{Exclusive, Inclusive, Lines};
    let from = text.0.caret();
    let times = count.unwrap_or(1);
    let column = memory.column.take();
    let numbered_line = |number: usize| text.line_away(0, Side::After, number - 1).unwrap_or(0);
    Some(match motion {
        Motion::Character(side) => (text.walk_line(from, side).take(times).last().unwrap_or(from), Exclusive),
        Motion::CharacterOverLines(side) => {
            (text.walk(from, side).filter(|at| text.on_character(*at) == *at).take(times).last()?, Exclusive)
        }
        Motion::Line(side) | Motion::Row(side) => {
            let column = column.unwrap_or_else(|| cells(text.slice(text.line_start(from)..from)));
            memory.column = Some(column);
            (at_column(text, text.line_away(from, side, times)?, column), Lines)
        }
        Motion::StartOfLine(side) => (text.first_non_blank(text.line_away(from, side, times)?), Lines),
        Motion::WordStart(Side::After, word) => (repeat(from, times, |at| next_word_start(text, at, word)), Exclusive),
        Motion::WordStart(Side::Before, _) | Motion::WordEnd(Side::Before, _) if from == 0 => return None,
        Motion::WordStart(Side::Before, word) => (repeat(from, times, |at| last_word_start(text, at, word)), Exclusive),
        Motion::WordEnd(Side::After, word) => (repeat(from, times, |at| next_word_end(text, at, word)), Inclusive),
        Motion::WordEnd(Side::Before, word) => (repeat(from, times, |at| last_word_end(text, at, word)), Inclusive),
        Motion::Column => (text.on_character(at_column(text, text.line_start(from), times - 1)), Exclusive),
        Motion::FirstNonBlank => (text.on_character(text.first_non_blank(from)), Exclusive),
        Motion::LineEnd => {
            memory.column = Some(usize::MAX);
            (text.line_end(text.line_away(from, Side::After, times - 1)?), Inclusive)
        }
        Motion::FirstLine => (text.first_non_blank(numbered_line(times)), Lines),
        Motion::LastLine => (text.first_non_blank(count.map_or(text.end(), numbered_line)), Lines),
        Motion::Paragraph(side) => (repeat(from, times, |at| paragraph_edge(text, at, side)), Exclusive),
        Motion::MatchingBracket => (matching_bracket(text, from)?, Inclusive),
        Motion::Find(wanted) => find(text, *memory.find.insert(wanted), times, false)?,
        Motion::FindAgain { is_reversed } => {
            let mut wanted = memory.find?;
            if is_reversed {
                wanted.side = if wanted.side == Side::After { Side::Before } else { Side::After };
            }
            find(text, wanted, times, true)?
        }
    })
}

fn repeat(from: usize, times: usize, step: impl Fn(usize) -> usize) -> usize {
    (0..times).fold(from, |at, _| step(at))
}

/// The character that covers `column` in the line that starts at `start`, or else the line's end.
fn at_column(text: Text, start: usize, column: usize) -> usize {
    let end = text.line_end(start);
    let mut width = 0;
    let found = text.positions(start..end).find(|&at| {
        width += cells(text.slice(at..text.step(at, Side::After)));
        width > column
    });
    found.unwrap_or(end)
}

/// The furthest character of the run of one class that `at` is in, within its line.
pub fn run_edge(text: Text, at: usize, side: Side, word: Word) -> usize {
    let class = text.class(at, word);
    let run = text.walk(at, side).take_while(|&next| !text.is_line_end(next) && text.class(next, word) == class);
    if text.is_line_end(at) { at } else { run.last().unwrap_or(at) }
}

/// The first character past the blanks on one side of `at`. An empty line counts as a word.
fn past_blanks(text: Text, at: usize, side: Side) -> usize {
    let found = text.walk(at, side).find(|&next| !text.is_blank(next) || text.is_empty_line(next));
    found.unwrap_or(if side == Side::After { text.end() } else { 0 })
}

fn next_word_start(text: Text, at: usize, word: Word) -> usize {
    past_blanks(text, run_edge(text, at, Side::After, word), Side::After)
}

fn last_word_start(text: Text, at: usize, word: Word) -> usize {
    run_edge(text, past_blanks(text, at, Side::Before), Side::Before, word)
}

fn next_word_end(text: Text, at: usize, word: Word) -> usize {
    let start = text.walk(at, Side::After).find(|&next| text.class(next, word) != Class::Blank);
    start.map_or(text.on_character(text.end()), |start| run_edge(text, start, Side::After, word))
}

fn last_word_end(text: Text, at: usize, word: Word) -> usize {
    past_blanks(text, run_edge(text, at, Side::Before, word), Side::Before)
}

/// The next empty line that follows text, or else the end of the draft on that side.
fn paragraph_edge(text: Text, at: usize, side: Side) -> usize {
    let mut has_passed_text = !text.is_empty_line(at);
    let edge = text.lines(at, side).find(|&start| {
        has_passed_text |= !text.is_empty_line(start);
        has_passed_text && text.is_empty_line(start)
    });
    edge.unwrap_or(if side == Side::After { text.end() } else { 0 })
}

/// The partner of the first bracket from the caret on in its line.
fn matching_bracket(text: Text, from: usize) -> Option<usize> {
    let (at, side, pair) = text.positions(from..text.line_end(from)).find_map(|at| {
        let found = text.char_at(at)?;
        let pair = BRACKETS.into_iter().find(|pair| found == pair.0 || found == pair.1)?;
        Some((at, if found == pair.0 { Side::After } else { Side::Before }, pair))
    })?;
    text.unmatched(at, side, pair)
}

fn find(text: Text, wanted: Find, times: usize, is_repeated: bool) -> Option<(usize, Reach)> {
    // A repeated `t` would otherwise find the character that it has stopped at.
    let skipped = usize::from(wanted.stops_short && is_repeated && times == 1);
    let line = text.walk_line(text.0.caret(), wanted.side).skip(skipped);
    let found = line.filter(|at| text.char_at(*at) == Some(wanted.character)).nth(times - 1)?;
    let (back, reach) = match wanted.side {
        Side::After => (Side::Before, Reach::Inclusive),
        Side::Before => (Side::After, Reach::Exclusive),
    };
    Some((if wanted.stops_short { text.step(found, back) } else { found }, reach))
}
