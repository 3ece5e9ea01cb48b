//! Insert mode: where it starts, and what was typed in it, for a count and for `.` to type again.

use unicode_segmentation::UnicodeSegmentation;

use super::command::{Place, Side};
use super::text::Text;
use crate::frontends::tui::editor::Editor;

pub fn go_to(editor: &mut Editor, place: Place) {
    let text = Text(editor);
    let caret = editor.caret();
    let at = match place {
        Place::Caret(Side::After) if !text.is_line_end(caret) => text.step(caret, Side::After),
        Place::Caret(_) => caret,
        Place::FirstNonBlank => text.first_non_blank(caret),
        Place::LineEnd | Place::NewLine(Side::After) => text.line_end(caret),
        Place::NewLine(Side::Before) => text.line_start(caret),
    };
    match place {
        Place::NewLine(side) => {
            editor.splice(at..at, "\n");
            editor.set_caret(at + usize::from(side == Side::After));
        }
        _ => editor.set_caret(at),
    }
}

/// The draft as insert mode found it. Comparing with that catches pastes and completions as well as keys.
#[derive(Default)]
pub struct Start {
    before_caret: String,
    after_caret: String,
}

/// What a stay in insert mode came to.
#[derive(Clone, Default)]
pub struct Typed {
    /// How many characters that were there before it have been deleted backwards.
    pub erased: usize,
    pub text: String,
}

impl Start {
    pub fn of(editor: &Editor) -> Self {
        let (before, after) = editor.text().split_at(editor.caret());
        Self { before_caret: before.into(), after_caret: after.into() }
    }

    /// `None` if the caret has wandered off, so that there is no one edit to repeat.
    pub fn typed_since(&self, editor: &Editor) -> Option<Typed> {
        let (before, after) = editor.text().split_at(editor.caret());
        let same = before.bytes().zip(self.before_caret.bytes()).take_while(|(new, old)| new == old).count();
        let kept = editor.outside_atoms(before.floor_char_boundary(same), false);
        let erased = self.before_caret[kept..].graphemes(true).count();
        (after == self.after_caret).then(|| Typed { erased, text: before[kept..].into() })
    }
}

impl Typed {
    pub fn type_again(&self, editor: &mut Editor) {
        let caret = editor.caret();
        let start = Text(editor).walk(caret, Side::Before).take(self.erased).last().unwrap_or(caret);
        editor.splice(start..caret, &self.text);
    }
}
