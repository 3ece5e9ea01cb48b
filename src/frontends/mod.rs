//! Front ends send operations to a session and show its events.

pub mod tui;
