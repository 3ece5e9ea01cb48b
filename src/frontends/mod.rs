//! Front ends send operations to a session and show its events.

pub mod acp;
mod answer;
mod dialogs;
mod lines;
mod plain;
pub mod print;
mod questions;
pub mod rpc;
pub mod script;
pub mod signal;
pub mod stdio;
mod subject;
pub mod tui;
