//! Text objects: the word, the quotation, the brackets or the paragraph around a position.

use super::command::{Object, ObjectKind, Side, Word};
use super::motion::{run_edge, up_to};
use super::text::{Region, Text};

pub fn region(text: Text, at: usize, Object { kind, is_around }: Object, count: usize) -> Option<Region> {
    match kind {
        ObjectKind::Word(word) => words(text, at, word, is_around, count),
        ObjectKind::Quotes(quote) => quotation(text, at, quote, is_around, count),
        ObjectKind::Brackets(opening, closing) => brackets(text, at, (opening, closing), is_around, count),
        ObjectKind::Paragraph => paragraphs(text, at, is_around, count),
    }
}

/// Inside, a run of blanks counts as a word. Around, each word comes with the blanks on one side of it.
fn words(text: Text, at: usize, word: Word, is_around: bool, count: usize) -> Option<Region> {
    let past_run = |at| text.step(run_edge(text, at, Side::After, word), Side::After);
    let is_space = |at| text.is_blank(at) && !text.is_line_end(at);
    let start = run_edge(text, at, Side::Before, word);
    if text.is_line_end(start) {
        return Some(Region::characters(start..start));
    }
    let mut end = start;
    for _ in 0..count {
        if text.is_line_end(end) {
            end = text.walk(end, Side::After).next().filter(|next| *next < text.end())?;
        }
        let starts_blank = text.is_blank(end);
        if is_around && starts_blank {
            end = text.walk(end, Side::After).find(|next| !text.is_blank(*next))?;
        }
        end = past_run(end);
        if is_around && !starts_blank && is_space(end) {
            end = past_run(end);
        }
    }
    if !is_around || text.is_blank(start) || text.is_blank(text.step(end, Side::Before)) {
        return Some(Region::characters(start..end));
    }
    // With no blanks after it, a word takes those before it, unless they are the line's indentation.
    let before = blanks_before(text, start);
    Some(Region::characters(if text.is_line_start(before) { start } else { before }..end))
}

fn blanks_before(text: Text, at: usize) -> usize {
    text.walk_line(at, Side::Before).take_while(|at| text.is_blank(*at)).last().unwrap_or(at)
}

fn quotation(text: Text, at: usize, quote: char, is_around: bool, count: usize) -> Option<Region> {
    let line_end = text.line_end(at);
    let mut is_escaped = false;
    let is_quote = |at: &usize| {
        let found = text.char_at(*at).filter(|_| !is_escaped);
        is_escaped = found == Some('\\');
        found == Some(quote)
    };
    let quotes: Vec<_> = text.positions(text.line_start(at)..line_end).filter(is_quote).collect();
    let first = match quotes.binary_search(&at) {
        // On a quote, only counting from the start of the line tells whether it opens or closes.
        Ok(index) => index - index % 2,
        Err(next) => next.saturating_sub(1),
    };
    let opening = *quotes.get(first)?;
    let closing = *quotes.get(first + 1)?;
    if !is_around && count == 1 {
        return Some(Region::characters(text.step(opening, Side::After)..closing));
    }
    let end = text.step(closing, Side::After);
    let past_blanks = text.positions(end..line_end).find(|at| !text.is_blank(*at)).unwrap_or(line_end);
    Some(Region::characters(match is_around {
        false => opening..end,
        true if past_blanks > end => opening..past_blanks,
        true => blanks_before(text, opening)..end,
    }))
}

fn brackets(text: Text, at: usize, pair: (char, char), is_around: bool, count: usize) -> Option<Region> {
    let enclosing = |at| text.unmatched(at, Side::Before, pair);
    let mut opening = match text.char_at(at) {
        Some(found) if found == pair.0 => at,
        // Outside of any pair, the next one is meant.
        _ => enclosing(at).or_else(|| text.walk(at, Side::After).find(|at| text.char_at(*at) == Some(pair.0)))?,
    };
    for _ in 1..count {
        opening = enclosing(opening)?;
    }
    let closing = text.unmatched(opening, Side::After, pair)?;
    if is_around {
        return Some(Region::characters(opening..text.step(closing, Side::After)));
    }
    // Brackets on lines of their own keep those lines.
    let inside = text.step(opening, Side::After);
    let start = if text.is_line_end(inside) { inside + 1 } else { inside };
    let end = if text.first_non_blank(closing) == closing { text.line_start(closing) } else { closing };
    Some(up_to(text, start, end))
}

/// Inside, a run of blank lines counts as a paragraph. Around, each comes with the blank lines on one side of it.
fn paragraphs(text: Text, at: usize, is_around: bool, count: usize) -> Option<Region> {
    let is_blank = |line| text.is_line_end(text.first_non_blank(line));
    let edge = |line, side| {
        let kind = is_blank(line);
        text.lines(line, side).take_while(|next| is_blank(*next) == kind).last().unwrap_or(line)
    };
    let mut first = edge(text.line_start(at), Side::Before);
    let mut last = edge(first, Side::After);
    let runs = if is_around { count * 2 } else { count };
    for run in 2..=runs {
        match text.lines(last, Side::After).next() {
            Some(next) => last = edge(next, Side::After),
            None if is_around && run == runs && !is_blank(first) => {
                first = text.lines(first, Side::Before).next().map_or(first, |above| edge(above, Side::Before));
            }
            None => return None,
        }
    }
    Some(Region::lines(first..last))
}
