//! Front ends send operations to a session and show its events.

pub mod print;
pub mod tui;
