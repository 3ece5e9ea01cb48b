//! The `lsp` tool.

mod edits;
mod refactor;
mod rename;
mod report;
mod request;
pub mod tool;
