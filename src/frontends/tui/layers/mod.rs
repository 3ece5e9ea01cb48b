//! What takes the keyboard from the draft for a while.

mod dialog;
mod draft;
mod field;
mod pager;
mod picker;

pub use dialog::{approval, question};
pub use draft::DraftLayer;
pub use field::FieldLayer;
pub use pager::Pager;
pub use picker::PickerLayer;
use ratatui::buffer::{Buffer, Cell};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Span};

use super::keys::Gesture;
use super::layout::{Lines, Size, View, cells};

pub trait Layer {
    fn placement(&self) -> Placement;

    /// Whether the session no longer wants the answer.
    fn is_withdrawn(&self) -> bool;

    fn handle(&mut self, gesture: &Gesture) -> Outcome;

    /// Esc was pressed. False keeps the layer open.
    fn may_close(&mut self) -> bool {
        true
    }

    /// Until it is `armed`, an inline layer gets no gesture that could answer it.
    fn view(&mut self, size: Size, armed: bool) -> View;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// In place of the draft. Such a layer opens unasked, perhaps while the user is typing.
    Inline,
    Fullscreen,
}

pub enum Outcome {
    Handled,
    Closed,
    /// The gesture means nothing here, so it was meant for the draft.
    Ignored,
}

/// What ratatui's widgets drew, as rows.
fn rows_of(buffer: &Buffer) -> Lines {
    let row = |row: &[Cell]| {
        let used = row.iter().rposition(|cell| cell.symbol() != " ").map_or(0, |last| last + 1);
        let (mut line, mut column) = (Line::default(), 0);
        while let Some(cell) = row[..used].get(column) {
            let style = Style { fg: (cell.fg != Color::Reset).then_some(cell.fg), ..Style::new() };
            line.push_span(Span::styled(cell.symbol().to_owned(), style.add_modifier(cell.modifier)));
            column += cells(cell.symbol()).max(1);
        }
        line
    };
    buffer.content.chunks(usize::from(buffer.area.width).max(1)).map(row).collect()
}
