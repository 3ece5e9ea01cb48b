//! The `read` tool.

mod directory;
mod outline;
pub mod read;
mod web;
mod window;
