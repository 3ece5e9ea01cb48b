//! The changes that commands make to the draft. Each leaves the caret where Vim does.

use std::ops::Range;

use super::command::{Case, Operator, Shape, Side};
use super::text::{Region, Text};
use crate::frontends::tui::editor::Editor;

const INDENT: &str = "    ";
/// A count repeats text only up to this size.
const MOST_REPEATED_BYTES: usize = 1 << 20;

/// Text that was deleted or yanked. That of lines is without the last line break.
#[derive(Clone)]
pub struct Register {
    pub text: String,
    pub shape: Shape,
}

pub fn apply(editor: &mut Editor, operator: Operator, region: &Region) {
    let bytes = Text(editor).bytes(region);
    let lines = Text(editor).bytes(&Region::lines(region.range.clone()));
    // Undo brings the caret back to where it is when the text changes.
    editor.set_caret(region.range.start);
    match operator {
        Operator::Yank => {}
        Operator::Delete if region.shape == Shape::Lines => delete_lines(editor, bytes),
        Operator::Delete | Operator::Change => editor.splice(bytes, ""),
        Operator::Case(case) => {
            rewrite(editor, bytes, |character| with_case(character, case));
            editor.set_caret(region.range.start);
        }
        Operator::Replace(replacement) => {
            rewrite(editor, bytes.clone(), |_| replacement.into());
            editor.set_caret(bytes.start);
        }
        Operator::Indent => {
            shift(editor, lines, |line| if line.is_empty() { line.into() } else { [INDENT, line].concat() })
        }
        Operator::Outdent => shift(editor, lines, |line| {
            let spaces = line.bytes().take(INDENT.len()).take_while(|byte| *byte == b' ').count();
            line.strip_prefix('\t').unwrap_or(&line[spaces..]).into()
        }),
        Operator::Join { with_space } => join(editor, lines, with_space),
    }
}

fn delete_lines(editor: &mut Editor, lines: Range<usize>) {
    let is_last = lines.end == editor.text().len();
    editor.splice(if is_last { lines.start.saturating_sub(1)..lines.end } else { lines.start..lines.end + 1 }, "");
    editor.set_caret(Text(editor).first_non_blank(editor.caret()));
}

/// Changes each character other than chips and line breaks, and leaves the caret after the last.
pub fn rewrite(editor: &mut Editor, range: Range<usize>, change: impl Fn(&str) -> String) {
    let text = Text(editor);
    let changed = text.positions(range.clone()).map(|at| {
        let character = text.slice(at..text.step(at, Side::After).min(range.end));
        if editor.is_atom_at(at) || text.is_line_end(at) { character.into() } else { change(character) }
    });
    let changed: String = changed.collect();
    editor.splice(range, &changed);
}

pub fn with_case(character: &str, case: Case) -> String {
    match case {
        Case::Lower => character.to_lowercase(),
        Case::Swap if character.starts_with(char::is_uppercase) => character.to_lowercase(),
        Case::Upper | Case::Swap => character.to_uppercase(),
    }
}

fn shift(editor: &mut Editor, lines: Range<usize>, change: impl Fn(&str) -> String) {
    let shifted: Vec<_> = editor.text()[lines.clone()].split('\n').map(change).collect();
    editor.splice(lines.clone(), &shifted.join("\n"));
    editor.set_caret(Text(editor).first_non_blank(lines.start));
}

/// A single line is joined with the next.
fn join(editor: &mut Editor, mut lines: Range<usize>, with_space: bool) {
    let text = Text(editor);
    if text.line_end(lines.start) == lines.end {
        let Some(next) = text.lines(lines.start, Side::After).next() else { return };
        lines.end = text.line_end(next);
    }
    let mut parts = text.slice(lines.clone()).split('\n');
    let mut joined = String::from(parts.next().unwrap_or_default());
    let mut last_seam = 0;
    for part in parts {
        let part = if with_space { part.trim_start_matches([' ', '\t']) } else { part };
        last_seam = joined.len();
        let is_apart = joined.is_empty() || joined.ends_with([' ', '\t']) || part.is_empty() || part.starts_with(')');
        joined.extend([if with_space && !is_apart { " " } else { "" }, part]);
    }
    editor.splice(lines.clone(), &joined);
    editor.set_caret(lines.start + last_seam);
}

pub fn repeated(text: &str, count: usize) -> String {
    text.repeat(count.min((MOST_REPEATED_BYTES / text.len().max(1)).max(1)))
}

pub fn put(editor: &mut Editor, register: &Register, side: Side, count: usize) {
    let text = Text(editor);
    let caret = editor.caret();
    let (at, piece) = match (register.shape, side) {
        (Shape::Lines, Side::Before) => (text.line_start(caret), format!("{}\n", register.text)),
        (Shape::Lines, Side::After) => (text.line_end(caret), format!("\n{}", register.text)),
        (Shape::Characters, Side::After) if !text.is_line_end(caret) => (text.step(caret, side), register.text.clone()),
        (Shape::Characters, _) => (caret, register.text.clone()),
    };
    editor.splice(at..at, &repeated(&piece, count));
    let start = at + usize::from(register.shape == Shape::Lines && side == Side::After);
    rest_after_put(editor, start, register.shape);
}

/// `p` in visual mode.
pub fn put_over(editor: &mut Editor, register: &Register, selection: &Region, count: usize) {
    let bytes = Text(editor).bytes(selection);
    let has_lines = register.shape == Shape::Lines || selection.shape == Shape::Lines;
    if !has_lines {
        editor.splice(bytes.clone(), &repeated(&register.text, count));
        return rest_after_put(editor, bytes.start, Shape::Characters);
    }
    let lines = repeated(&format!("\n{}", register.text), count);
    let (piece, start) = match selection.shape {
        Shape::Lines => (lines[1..].to_owned(), bytes.start),
        Shape::Characters => (lines + "\n", bytes.start + 1),
    };
    editor.splice(bytes, &piece);
    rest_after_put(editor, start, Shape::Lines);
}

/// The text that was put lies between `start` and the caret.
fn rest_after_put(editor: &mut Editor, start: usize, shape: Shape) {
    let text = Text(editor);
    let end = editor.caret();
    editor.set_caret(match shape {
        Shape::Lines => text.first_non_blank(start),
        Shape::Characters if start == end || text.slice(start..end).contains('\n') => start,
        Shape::Characters => text.step(end, Side::Before),
    });
}
