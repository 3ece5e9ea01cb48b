//! Fitting text to a width: measured in cells, cut between graphemes.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::Ink;
use crate::base::text::inert;

pub type Lines = Vec<Line<'static>>;

/// Marks a span that wraps as one word. It borrows an attribute that is never sent to the terminal.
pub const UNBROKEN: Modifier = Modifier::RAPID_BLINK;
/// Marks a span that is a whole web address, in the same way.
pub const LINKED: Modifier = Modifier::SLOW_BLINK;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

/// Rows to show, and the row and column of the caret among them.
#[derive(Default)]
pub struct View {
    pub rows: Lines,
    pub caret: Option<(usize, usize)>,
}

impl View {
    pub fn append(&mut self, below: Self) {
        self.caret = below.caret.map(|(row, column)| (row + self.rows.len(), column)).or(self.caret);
        self.rows.extend(below.rows);
    }

    /// Drops rows from the top, or from the bottom where the caret would go with them.
    pub fn limit(&mut self, height: usize) {
        let excess = self.rows.len().saturating_sub(height).min(self.caret.map_or(usize::MAX, |(row, _)| row));
        self.rows.drain(..excess);
        self.rows.truncate(height);
        self.caret = self.caret.map(|(row, column)| (row - excess, column));
    }
}

impl From<Lines> for View {
    fn from(rows: Lines) -> Self {
        Self { rows, caret: None }
    }
}

/// `text` as it looks within one row.
pub fn visible(text: &str) -> Cow<'_, str> {
    if is_simple(text) {
        return text.into();
    }
    let text = inert(text);
    if text.contains(['\t', '\n']) { text.replace('\t', "    ").replace('\n', " ").into() } else { text }
}

pub fn cells(text: &str) -> usize {
    if is_simple(text) { text.len() } else { visible(text).width() }
}

/// Whether each byte is one cell. Most text is so, and needs no tables.
fn is_simple(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn line_cells(line: &Line) -> usize {
    line.iter().map(|span| cells(&span.content)).sum()
}

/// What happens to a word that is wider than a row.
#[derive(Clone, Copy, PartialEq)]
pub enum LongWords {
    Split,
    /// The terminal wraps it, so that it copies in one piece.
    Overflow,
}

/// The byte ranges of the rows that `text` fills. Rows end between words, wherever `may_break` agrees.
pub fn break_rows(text: &str, width: usize, long: LongWords, may_break: impl Fn(usize) -> bool) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut start = 0;
    let mut used = 0;
    let mut in_text = false;
    let mut after_gap = false;
    let mut opportunity = None;
    for (at, grapheme) in text.grapheme_indices(true) {
        let size = cells(grapheme);
        let blank = grapheme == " ";
        // Chinese and Japanese have no spaces: a row may end anywhere but before closing punctuation.
        let starts_word = !blank && (after_gap || size == 2) && !"，。、）」』！？：；".contains(grapheme);
        if in_text && starts_word && at > start && may_break(at) {
            opportunity = Some((at, used));
        }
        if used + size > width && (!blank || long == LongWords::Split) {
            if let Some((word, before)) = opportunity.take() {
                rows.push(start..word);
                start = word;
                used -= before;
            }
            if long == LongWords::Split && used + size > width && at > start {
                rows.push(start..at);
                start = at;
                used = 0;
            }
        }
        used += size;
        in_text |= !blank;
        after_gap = blank || size == 2;
    }
    rows.push(start..text.len());
    rows
}

/// Prose, broken between words.
pub fn wrap(line: Line<'static>, width: usize, long: LongWords) -> Lines {
    if line_cells(&line) <= width {
        return vec![line];
    }
    let text = line.to_string();
    let kept =
        placed(&line).filter(|(_, span)| long == LongWords::Overflow && span.style.add_modifier.contains(UNBROKEN));
    let kept: Vec<_> = kept.map(|(range, _)| range).collect();
    let rows = break_rows(&text, width, long, |at| !kept.iter().any(|range| range.start < at && at < range.end));
    rows.into_iter().map(|row| slice(&line, row.start..row.start + text[row].trim_end_matches(' ').len())).collect()
}

/// A line as the terminal itself would wrap it.
pub fn fold(line: &Line, width: usize) -> Lines {
    let line: Line = line.iter().map(|span| Span::styled(visible(&span.content), span.style)).collect();
    if line_cells(&line) <= width {
        return vec![slice(&line, 0..usize::MAX)];
    }
    let rows = break_rows(&line.to_string(), width, LongWords::Split, |_| false);
    rows.into_iter().map(|row| slice(&line, row)).collect()
}

/// One row, ending in an ellipsis if the line does not fit.
pub fn clip(line: &Line, width: usize) -> Line<'static> {
    if line_cells(line) <= width {
        return line.iter().map(|span| Span::styled(visible(&span.content).into_owned(), span.style)).collect();
    }
    let mut row = fold(line, width.saturating_sub(1)).swap_remove(0);
    if line_cells(&row) >= width {
        row.spans.clear();
    }
    row.push_span(Ink::Dim.span("…"));
    row
}

/// Wrapped text whose first row begins with `mark` and whose other rows line up under it.
pub fn hang(mark: Span<'static>, text: &str, ink: Ink, width: usize) -> Lines {
    let indent = cells(&mark.content);
    let room = width.saturating_sub(indent);
    let mut rows: Lines = text.lines().flat_map(|line| wrap(ink.line(line), room, LongWords::Overflow)).collect();
    let mut mark = Some(mark);
    for row in &mut rows {
        row.spans.insert(0, mark.take().unwrap_or_else(|| " ".repeat(indent).into()));
    }
    rows
}

/// Gives `style` to the text in `ranges`, which are in order.
pub fn restyle(line: &Line, ranges: impl IntoIterator<Item = Range<usize>>, style: Style) -> Line<'static> {
    let mut styled = Line::default();
    let mut done = 0;
    for range in ranges {
        styled.extend(slice(line, done..range.start));
        done = range.end;
        styled.extend(slice(line, range).into_iter().map(|span| span.patch_style(style)));
    }
    styled.extend(slice(line, done..usize::MAX));
    styled
}

/// `left`, cut where it must be, and `right` at the end of the row.
pub fn spread(left: &Line, right: Line<'static>, width: usize) -> Line<'static> {
    let room = width.saturating_sub(line_cells(&right) + 1).max(width / 2).max(1);
    let mut row = clip(left, room);
    row.push_span(" ".repeat(room + 1 - line_cells(&row)));
    row.extend(right);
    clip(&row, width)
}

fn placed<'a>(line: &'a Line<'a>) -> impl Iterator<Item = (Range<usize>, &'a Span<'a>)> {
    line.iter().scan(0, |end, span| {
        let start = std::mem::replace(end, *end + span.content.len());
        Some((start..*end, span))
    })
}

pub fn slice(line: &Line, range: Range<usize>) -> Line<'static> {
    let parts = placed(line).filter_map(|(place, span)| {
        let start = range.start.max(place.start);
        let end = range.end.min(place.end);
        (start < end).then(|| Span::styled(span.content[start - place.start..end - place.start].to_owned(), span.style))
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(rows: Lines) -> Vec<String> {
        rows.iter().map(Line::to_string).collect()
    }

    #[test]
    fn wide_and_joined_characters_stay_whole() {
        let line = Line::from("İ，界👩‍👩‍👧e\u{301}");
        assert_eq!(texts(fold(&line, 4)), ["İ，", "界👩‍👩‍👧", "e\u{301}"]);
        assert_eq!(clip(&line, 7).to_string(), "İ，界…");
        assert_eq!(clip(&Line::from("界界"), 2).to_string(), "…");
    }

    #[test]
    fn prose_breaks_between_words_but_not_inside_code_or_addresses() {
        let line =
            Line::from(vec!["so run ".into(), Span::styled("make -j 4 all", UNBROKEN), " at http://a.b/c/d".into()]);
        assert_eq!(texts(wrap(line, 10, LongWords::Overflow)), ["so run", "make -j 4 all", "at", "http://a.b/c/d"]);
        assert_eq!(texts(wrap("你好世界，再见".into(), 8, LongWords::Overflow)), ["你好世", "界，再见"]);
    }
}
