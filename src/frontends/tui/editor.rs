//! A text and a caret in it.

use std::ops::Range;

use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::keys::{Action, Gesture, Motion};
use super::layout::{LongWords, Size, View, break_rows, cells};
use super::theme::Ink;

#[derive(Default)]
pub struct Editor {
    text: String,
    caret: usize,
    /// The column that a run of vertical moves keeps to.
    goal: Option<usize>,
    /// The cells for text in a row, as last shown.
    width: Option<usize>,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Puts the caret at the end of the new text, and returns the old one.
    pub fn replace(&mut self, text: String) -> String {
        (self.caret, self.goal) = (text.len(), None);
        std::mem::replace(&mut self.text, text)
    }

    /// Applies a gesture that edits or moves within a line, and ignores any other.
    pub fn apply(&mut self, gesture: &Gesture) {
        self.goal = None;
        match gesture {
            Gesture::Typed(character) => self.insert(character.encode_utf8(&mut [0; 4])),
            Gesture::Pasted(text) => self.insert(&text.replace("\r\n", "\n").replace('\r', "\n")),
            Gesture::Action(Action::Newline) => self.insert("\n"),
            Gesture::Action(Action::Move(motion)) => self.caret = self.target(*motion),
            Gesture::Action(Action::Delete(motion)) => self.delete(*motion),
            Gesture::Action(Action::ExitOrDelete) => self.delete(Motion::Right),
            Gesture::Action(_) => {}
        }
    }

    /// Moves a row up (-1) or down (1); false if there is none.
    pub fn move_rows(&mut self, step: isize) -> bool {
        let (rows, current) = self.rows_around_caret(1);
        let Some(row) = current.checked_add_signed(step).and_then(|index| rows.get(index)) else { return false };
        let goal = *self.goal.get_or_insert(cells(&self.text[rows[current].start..self.caret]));
        // The end of a wrapped row is the start of the next, so the caret stops short of it.
        let wraps = rows.iter().any(|other| other.start == row.end && other != row);
        let mut column = 0;
        let mut graphemes = self.text[row.clone()].grapheme_indices(true);
        let hit = graphemes.find(|(at, grapheme)| {
            column += cells(grapheme);
            column > goal || (wraps && at + grapheme.len() == row.len())
        });
        self.caret = hit.map_or(row.end, |(at, _)| row.start + at);
        true
    }

    /// The rows around the caret, the first after `prompt` and the others lined up under it.
    pub fn view(&mut self, prompt: Span<'static>, placeholder: &str, size: Size) -> View {
        let indent = cells(&prompt.content);
        // One cell is left for the caret at the end of a full row.
        self.width = Some(size.width.saturating_sub(indent + 1).max(1));
        if self.text.is_empty() {
            return View { rows: vec![vec![prompt, Ink::Dim.span(placeholder)].into()], caret: Some((0, indent)) };
        }
        let height = size.height.max(1);
        let (rows, current) = self.rows_around_caret(height);
        let first = current.saturating_sub(height / 2).min(rows.len().saturating_sub(height));
        let shown = &rows[first..rows.len().min(first + height)];
        let lines = shown.iter().enumerate().map(|(index, row)| {
            let mark = |mark| Ink::Dim.span(format!("{mark:indent$}"));
            let margin = match index {
                0 if row.start == 0 => prompt.clone(),
                0 => mark("↑"),
                _ if index + 1 == shown.len() && row.end < self.text.len() => mark("↓"),
                _ => mark(""),
            };
            Line::from(vec![margin, self.text[row.clone()].to_owned().into()])
        });
        let column = indent + cells(&self.text[rows[current].start..self.caret]);
        View { rows: lines.collect(), caret: Some((current - first, column)) }
    }

    /// The rows of the caret's line and of `reach` lines either side, and the index of the caret's row.
    fn rows_around_caret(&self, reach: usize) -> (Vec<Range<usize>>, usize) {
        let mut start = self.text[..self.caret].rmatch_indices('\n').nth(reach).map_or(0, |(at, _)| at + 1);
        let after = self.text[self.caret..].match_indices('\n').nth(reach);
        let end = after.map_or(self.text.len(), |(at, _)| self.caret + at);
        let mut rows = Vec::new();
        for line in self.text[start..end].split('\n') {
            let parts = break_rows(line, self.width.unwrap_or(usize::MAX), LongWords::Split, |_| true);
            rows.extend(parts.into_iter().map(|part| start + part.start..start + part.end));
            start += line.len() + 1;
        }
        let current = rows.partition_point(|row| row.start <= self.caret) - 1;
        (rows, current)
    }

    fn insert(&mut self, text: &str) {
        self.text.insert_str(self.caret, text);
        self.caret += text.len();
    }

    fn delete(&mut self, motion: Motion) {
        let target = match (motion, self.target(motion)) {
            // At the edge of a line, deleting towards that edge joins the lines.
            (Motion::LineStart, at) if at == self.caret => self.target(Motion::Left),
            (Motion::LineEnd, at) if at == self.caret => self.target(Motion::Right),
            (_, at) => at,
        };
        let range = self.caret.min(target)..self.caret.max(target);
        self.caret = range.start;
        self.text.drain(range);
    }

    fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.caret);
        match motion {
            Motion::Left => self.caret - before.graphemes(true).next_back().map_or(0, str::len),
            Motion::Right => self.caret + after.graphemes(true).next().map_or(0, str::len),
            Motion::WordLeft => self.caret - word_length(before.graphemes(true).rev()),
            Motion::WordRight => self.caret + word_length(after.graphemes(true)),
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.caret + after.find('\n').unwrap_or(after.len()),
        }
    }
}

/// The bytes of any blanks and of the run of letters, or of punctuation, after them.
fn word_length<'a>(graphemes: impl Iterator<Item = &'a str>) -> usize {
    let mut run = None;
    let taken = graphemes.take_while(|grapheme| {
        let is_word = grapheme.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        if grapheme.trim().is_empty() { run.is_none() } else { *run.get_or_insert(is_word) == is_word }
    });
    taken.map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn editor(text: &str) -> Editor {
        let mut editor = Editor::default();
        editor.apply(&Gesture::Pasted(text.into()));
        editor
    }

    #[test]
    fn deletion_takes_whole_graphemes_words_and_lines() {
        let mut editor = editor("one\r\ntwo src/main.rs 👩‍👩‍👧");
        let steps = [
            (Motion::Left, "one\ntwo src/main.rs "),
            (Motion::WordLeft, "one\ntwo src/main."),
            (Motion::LineStart, "one\n"),
            (Motion::LineStart, "one"),
        ];
        for (motion, left) in steps {
            editor.apply(&Gesture::Action(Action::Delete(motion)));
            assert_eq!(editor.text(), left);
        }
    }

    #[test]
    fn the_caret_keeps_its_column_over_wrapped_and_short_rows() {
        let mut editor = editor("界界界 abcdef\nx\n12345");
        let mut carets = Vec::new();
        loop {
            carets.extend(editor.view("> ".into(), "", Size { width: 11, height: 9 }).caret);
            if !editor.move_rows(-1) {
                break;
            }
        }
        assert_eq!(carets, [(3, 7), (2, 3), (1, 7), (0, 6)]);
    }
}
