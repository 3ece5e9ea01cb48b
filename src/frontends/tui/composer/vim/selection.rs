//! What is selected in visual mode.

use super::command::{Object, ObjectKind, Shape, Side};
use super::object;
use super::text::{Region, Text};
use crate::frontends::tui::editor::Editor;

/// It runs from `anchor` to the editor's caret, and has the characters at both.
#[derive(Clone, Copy)]
pub struct Selection {
    pub anchor: usize,
    pub shape: Shape,
}

/// The size of a selection, for `.` to select as much again elsewhere.
#[derive(Clone, Copy)]
pub struct Extent {
    shape: Shape,
    line_breaks: usize,
    /// How many selected characters come before the last in its line.
    characters: usize,
}

impl Selection {
    /// Selects from the caret on.
    pub fn of_extent(Extent { shape, line_breaks, characters }: Extent, editor: &mut Editor) -> Self {
        let text = Text(editor);
        let anchor = editor.caret();
        let start = text.lines(anchor, Side::After).take(line_breaks).last().unwrap_or(anchor);
        editor.set_caret(text.walk_line(start, Side::After).take(characters).last().unwrap_or(start));
        Self { anchor, shape }
    }

    pub fn extent(self, editor: &Editor) -> Extent {
        let text = Text(editor);
        let (first, last) = self.ends(editor);
        Extent {
            shape: self.shape,
            line_breaks: text.slice(first..last).matches('\n').count(),
            characters: text.positions(first.max(text.line_start(last))..last).count(),
        }
    }

    pub fn region(self, editor: &Editor) -> Region {
        let text = Text(editor);
        let (first, last) = self.ends(editor);
        match self.shape {
            Shape::Characters => Region::characters(first..text.step(last, Side::After)),
            // An operator leaves the caret at the start of its region, so a caret at the top stays where it is.
            Shape::Lines if first < self.anchor => Region::lines(first..last),
            Shape::Lines => Region::lines(text.line_start(first)..last),
        }
    }

    /// The lines that it touches.
    pub fn lines(self, editor: &Editor) -> Region {
        Self { shape: Shape::Lines, ..self }.region(editor)
    }

    /// Selects a text object. Asked again, it takes in the next word or paragraph, or the brackets further out.
    pub fn take_in(self, object: Object, count: usize, editor: &mut Editor) -> Option<Self> {
        let text = Text(editor);
        let caret = editor.caret();
        let (first, last) = self.ends(editor);
        let (region, anchor) = match object.kind {
            ObjectKind::Word(_) if self.anchor < caret => {
                (object::region(text, text.step(caret, Side::After), object, count)?, Some(self.anchor))
            }
            ObjectKind::Paragraph if self.anchor < text.line_start(caret) => {
                (object::region(text, text.lines(caret, Side::After).next()?, object, count)?, Some(self.anchor))
            }
            ObjectKind::Brackets(..) if first < last => {
                let mut outwards = (count..).map_while(|count| object::region(text, first, object, count));
                (outwards.find(|it| it.range.start < first || it.range.end > text.step(last, Side::After))?, None)
            }
            _ => (object::region(text, caret, object, count)?, None),
        };
        let range = region.range;
        let end = if region.shape == Shape::Lines { range.end } else { text.step(range.end, Side::Before) };
        editor.set_caret(end.max(range.start));
        Some(Self { anchor: anchor.unwrap_or(range.start), shape: region.shape })
    }

    fn ends(self, editor: &Editor) -> (usize, usize) {
        (self.anchor.min(editor.caret()), self.anchor.max(editor.caret()))
    }
}
