//! What takes the keyboard from the draft for a while.

mod dialog;
mod draft;
mod field;
mod pager;
mod picker;

use super::keys::Gesture;
use super::layout::{Size, View};
pub use dialog::{approval, aside, question};
pub use draft::DraftLayer;
pub use field::FieldLayer;
pub use pager::Pager;
pub use picker::PickerLayer;

pub trait Layer {
    fn placement(&self) -> Placement;

    /// Whether the session no longer wants the answer.
    fn is_withdrawn(&self) -> bool;

    fn handle(&mut self, gesture: &Gesture) -> Outcome;

    /// Esc was pressed. False keeps the layer open.
    fn may_close(&mut self) -> bool {
        true
    }

    /// Whether closing it with Esc also interrupts the session.
    fn interrupts(&self) -> bool {
        false
    }

    /// Whether a single letter answers it.
    fn acts_on_letters(&self) -> bool {
        false
    }

    /// Until it is `armed`, a layer gets no gesture that could answer it.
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
