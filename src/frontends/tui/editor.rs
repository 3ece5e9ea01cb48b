//! A text and a caret in it.

use std::ops::Range;

use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::keys::{Action, Gesture, Motion};
use super::layout::{LongWords, Size, View, break_rows, cells};
use super::theme::Ink;

const UNDO_STEPS: usize = 500;
const KILLS: usize = 32;

/// What it takes to undo a change.
struct Change {
    inserted: Range<usize>,
    removed: String,
    caret: usize,
    /// Changes with the same number make one step for [`Editor::undo_step`].
    step: usize,
}

/// What the gesture before this one did, where the next may carry on from it.
#[derive(Clone, Copy, Default, PartialEq)]
enum Previous {
    #[default]
    Other,
    Typed,
    Killed,
    /// The index of the kill.
    Yanked(usize),
}

#[derive(Default)]
pub struct Editor {
    /// Pieces of text that the caret steps over, and that are deleted, as one.
    pub atoms: Vec<String>,
    /// The bytes that are shown as selected.
    pub highlight: Range<usize>,
    changes: Vec<Change>,
    /// What it takes to redo the changes that were undone, the next last.
    undone: Vec<Change>,
    step: usize,
    /// Deleted words and lines, latest first.
    kills: Vec<String>,
    previous: Previous,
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

    pub fn caret(&self) -> usize {
        self.caret
    }

    /// An offset that is no place for a caret stands for the nearest one before it.
    pub fn set_caret(&mut self, at: usize) {
        self.caret = self.outside_atoms(self.text.floor_char_boundary(at), false);
        self.goal = None;
        self.previous = Previous::Other;
    }

    /// Where the character before `at` starts. An atom is one character.
    pub fn before(&self, at: usize) -> usize {
        self.outside_atoms(at - self.text[..at].graphemes(true).next_back().map_or(0, str::len), false)
    }

    /// Where the character at `at` ends.
    pub fn after(&self, at: usize) -> usize {
        self.outside_atoms(at + self.text[at..].graphemes(true).next().map_or(0, str::len), true)
    }

    pub fn is_atom_at(&self, at: usize) -> bool {
        self.atoms.iter().any(|atom| self.text[at..].starts_with(atom))
    }

    /// Starts afresh, with the caret at the end of the new text and nothing to undo. Returns the old text.
    pub fn replace(&mut self, text: String) -> String {
        self.caret = text.len();
        self.goal = None;
        self.previous = Previous::Other;
        self.changes.clear();
        self.undone.clear();
        std::mem::replace(&mut self.text, text)
    }

    /// Applies a gesture that edits or moves within a line, and ignores any other.
    pub fn apply(&mut self, gesture: &Gesture) {
        self.goal = None;
        let previous = std::mem::take(&mut self.previous);
        match gesture {
            Gesture::Typed(character) => self.type_character(*character, previous),
            Gesture::Pasted(text) => self.insert(&with_plain_line_ends(text)),
            Gesture::Action(Action::Newline) => self.insert("\n"),
            Gesture::Action(Action::Move(motion)) => self.caret = self.target(*motion),
            Gesture::Action(Action::Delete(motion)) => self.delete(*motion, previous),
            Gesture::Action(Action::ExitOrDelete) => self.delete(Motion::Right, previous),
            Gesture::Action(Action::Yank) => self.yank(0),
            Gesture::Action(Action::YankEarlier) => {
                if let Previous::Yanked(index) = previous {
                    self.undo();
                    self.yank((index + 1) % self.kills.len());
                }
            }
            Gesture::Action(Action::Transpose) => self.transpose(),
            Gesture::Action(Action::Undo) => self.undo(),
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
        self.caret = self.outside_atoms(self.caret, step > 0);
        self.previous = Previous::Other;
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
            [margin].into_iter().chain(self.spans(row.clone())).collect::<Line>()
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

    /// One change that can be undone, with the caret after it.
    pub fn splice(&mut self, range: Range<usize>, text: &str) {
        let inserted = range.start..range.start + text.len();
        let removed = self.text[range.clone()].to_owned();
        let caret = std::mem::replace(&mut self.caret, inserted.end);
        self.goal = None;
        self.previous = Previous::Other;
        if removed != text {
            self.text.replace_range(range, text);
            if self.changes.len() == UNDO_STEPS {
                self.changes.remove(0);
            }
            self.changes.push(Change { inserted, removed, caret, step: self.step });
            self.undone.clear();
        }
    }

    pub fn insert(&mut self, text: &str) {
        self.splice(self.caret..self.caret, text);
    }

    /// Changes an atom into other text, without taking the caret from where the user is typing.
    pub fn substitute(&mut self, atom: &str, text: &str) {
        if let Some(start) = self.text.find(atom) {
            let caret = self.caret;
            self.splice(start..start + atom.len(), text);
            self.caret = if caret > start { self.caret + caret.saturating_sub(start + atom.len()) } else { caret };
        }
    }

    /// A word and the blank before it are undone together.
    fn type_character(&mut self, character: char, previous: Previous) {
        match self.changes.last_mut().filter(|_| previous == Previous::Typed && !character.is_whitespace()) {
            Some(change) => {
                self.text.insert(self.caret, character);
                self.caret += character.len_utf8();
                change.inserted.end = self.caret;
            }
            None => self.insert(character.encode_utf8(&mut [0; 4])),
        }
        self.previous = Previous::Typed;
    }

    fn delete(&mut self, motion: Motion, previous: Previous) {
        let target = match (motion, self.target(motion)) {
            // At the edge of a line, deleting towards that edge joins the lines.
            (Motion::LineStart, at) if at == self.caret => self.target(Motion::Left),
            (Motion::LineEnd, at) if at == self.caret => self.target(Motion::Right),
            (_, at) => at,
        };
        let range = self.caret.min(target)..self.caret.max(target);
        let deleted = self.text[range.clone()].to_owned();
        let is_backward = target < self.caret;
        self.splice(range, "");
        if matches!(motion, Motion::Left | Motion::Right) || deleted.is_empty() {
            return;
        }
        match self.kills.first_mut().filter(|_| previous == Previous::Killed) {
            Some(kill) => kill.insert_str(if is_backward { 0 } else { kill.len() }, &deleted),
            None => self.kills.insert(0, deleted),
        }
        self.kills.truncate(KILLS);
        self.previous = Previous::Killed;
    }

    fn yank(&mut self, index: usize) {
        if let Some(kill) = self.kills.get(index).cloned() {
            self.insert(&kill);
            self.previous = Previous::Yanked(index);
        }
    }

    /// Swaps the characters either side of the caret, or at the end of a line the two before it.
    fn transpose(&mut self) {
        let caret = self.caret;
        if caret == self.target(Motion::LineEnd) {
            self.caret = self.target(Motion::Left);
        }
        let start = self.target(Motion::Left);
        let end = self.target(Motion::Right);
        let middle = std::mem::replace(&mut self.caret, caret);
        if start < middle && middle < end && !self.text[start..end].contains('\n') {
            self.splice(start..end, &[&self.text[middle..end], &self.text[start..middle]].concat());
        }
    }

    fn undo(&mut self) {
        if let Some(change) = self.changes.pop() {
            let reverse = self.revert(change);
            self.undone.push(reverse);
        }
    }

    /// The changes from here to the next call are undone and redone together.
    pub fn start_step(&mut self) {
        self.step += 1;
        self.previous = Previous::Other;
    }

    pub fn undo_step(&mut self) {
        let Some(step) = self.changes.last().map(|change| change.step) else { return };
        while self.changes.last().is_some_and(|change| change.step == step) {
            self.undo();
        }
    }

    pub fn redo_step(&mut self) {
        let Some(&Change { step, caret, .. }) = self.undone.last() else { return };
        while let Some(change) = self.undone.pop_if(|change| change.step == step) {
            let reverse = self.revert(change);
            self.changes.push(reverse);
        }
        self.set_caret(caret);
    }

    /// Returns what it takes to make the change again.
    fn revert(&mut self, change: Change) -> Change {
        let removed = self.text[change.inserted.clone()].to_owned();
        let inserted = change.inserted.start..change.inserted.start + change.removed.len();
        self.text.replace_range(change.inserted, &change.removed);
        self.set_caret(change.caret);
        Change { inserted, removed, ..change }
    }

    /// The atoms that have a part in `range`, or that lie around it, in order.
    fn atoms_at(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let places = self.atoms.iter().flat_map(|atom| {
            let start = self.text.floor_char_boundary(range.start.saturating_sub(atom.len()));
            let near = &self.text[start..self.text.ceil_char_boundary(range.end + atom.len())];
            near.match_indices(atom).map(move |(at, _)| start + at..start + at + atom.len())
        });
        let mut places: Vec<_> = places.filter(|atom| atom.start < range.end && range.start < atom.end).collect();
        places.sort_by_key(|atom| atom.start);
        places
    }

    pub fn outside_atoms(&self, at: usize, forward: bool) -> usize {
        self.atoms_at(at..at).first().map_or(at, |atom| if forward { atom.end } else { atom.start })
    }

    fn spans(&self, row: Range<usize>) -> Vec<Span<'static>> {
        let start = self.highlight.start.clamp(row.start, row.end);
        let end = self.highlight.end.clamp(start, row.end);
        if start == end {
            return self.inked_spans(row);
        }
        let selected = self.inked_spans(start..end).into_iter().map(Stylize::reversed);
        self.inked_spans(row.start..start).into_iter().chain(selected).chain(self.inked_spans(end..row.end)).collect()
    }

    fn inked_spans(&self, row: Range<usize>) -> Vec<Span<'static>> {
        let mut spans = Vec::new();
        let mut done = row.start;
        for atom in self.atoms_at(row.clone()) {
            let start = atom.start.max(done);
            let end = atom.end.clamp(done, row.end);
            spans.extend([self.text[done..start].to_owned().into(), Ink::Accent.span(&self.text[start..end])]);
            done = end;
        }
        spans.push(self.text[done..row.end].to_owned().into());
        spans
    }

    fn target(&self, motion: Motion) -> usize {
        let (before, after) = self.text.split_at(self.caret);
        let target = match motion {
            Motion::Left => self.before(self.caret),
            Motion::Right => self.after(self.caret),
            Motion::WordLeft => self.caret - word_length(before.graphemes(true).rev()),
            Motion::WordRight => self.caret + word_length(after.graphemes(true)),
            Motion::LineStart => before.rfind('\n').map_or(0, |at| at + 1),
            Motion::LineEnd => self.caret + after.find('\n').unwrap_or(after.len()),
        };
        self.outside_atoms(target, target > self.caret)
    }
}

pub fn with_plain_line_ends(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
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

    fn after(editor: &mut Editor, actions: &[Action]) -> String {
        for action in actions {
            editor.apply(&Gesture::Action(*action));
        }
        editor.text().into()
    }

    #[test]
    fn kills_in_a_row_come_back_together_and_earlier_ones_in_turn() {
        let mut editor = editor("one two three");
        let word = Action::Delete(Motion::WordLeft);
        assert_eq!(after(&mut editor, &[word, word, Action::Move(Motion::LineEnd), word]), "");
        assert_eq!(after(&mut editor, &[Action::YankEarlier, Action::Yank]), "one ");
        assert_eq!(after(&mut editor, &[Action::YankEarlier]), "two three");
        assert_eq!(after(&mut editor, &[Action::YankEarlier]), "one ");
    }

    #[test]
    fn transposing_swaps_graphemes_and_undo_goes_back_by_words() {
        let mut editor = Editor::default();
        for character in "ab 界👩‍👩‍👧".chars() {
            editor.apply(&Gesture::Typed(character));
        }
        assert_eq!(after(&mut editor, &[Action::Transpose]), "ab 👩‍👩‍👧界");
        for left in ["ab 界👩‍👩‍👧", "ab", "", ""] {
            assert_eq!(after(&mut editor, &[Action::Undo]), left);
        }
    }

    #[test]
    fn any_editing_keeps_atoms_whole_and_can_be_undone() {
        let mut random = fastrand::Rng::with_seed(7);
        let actions = crate::frontends::tui::keys::BINDINGS.iter().map(|binding| Gesture::Action(binding.action));
        let texts = ["界", "e\u{301} ", "[a b]", "x\n"].map(|text| Gesture::Pasted(text.into()));
        let gestures: Vec<_> =
            actions.chain(texts.iter().cycle().take(16).cloned()).chain([Gesture::Typed('y')]).collect();
        for _ in 0..50 {
            let mut editor = Editor { atoms: vec!["[a b]".into()], ..Editor::default() };
            for _ in 0..100 {
                editor.apply(&gestures[random.usize(..gestures.len())]);
                editor.view("> ".into(), "", Size { width: 7, height: 4 });
                if random.u8(..8) == 0 {
                    editor.move_rows(if random.bool() { 1 } else { -1 });
                }
                assert!(!editor.text().replace("[a b]", "").contains(['[', 'a', 'b', ']']), "{}", editor.text());
            }
            assert_eq!(after(&mut editor, &[Action::Undo; 100]), "");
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
