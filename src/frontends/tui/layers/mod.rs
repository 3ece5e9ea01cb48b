//! What takes the keyboard from the draft for a while.

mod changes;
mod dialog;
mod draft;
mod field;
mod frame;
mod messages;
mod monitor;
mod pager;
mod picker;
mod reader;

pub use self::changes::ChangesLayer;
pub use self::dialog::{approval, aside, question};
pub use self::draft::DraftLayer;
pub use self::field::FieldLayer;
pub use self::monitor::MonitorLayer;
pub use self::pager::Pager;
pub use self::picker::PickerLayer;
pub use self::reader::Reader;
use super::highlight::Row;
use super::keys::Gesture;
use super::layout::{Size, View};
use crate::protocol::history::Page;
use crate::protocol::surface::Drawing;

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

    /// A page of the session has come. `under_way` is what would follow its last message.
    fn take_history(&mut self, _page: &Page, _under_way: &[Row]) {}

    /// An extension has drawn a card, which may be one of this layer's.
    fn take_drawing(&mut self, _ticket: u64, _drawing: &Drawing) {}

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
