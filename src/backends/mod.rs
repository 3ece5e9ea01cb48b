//! The outside programs and services that tools work through. Each starts on first use.

pub mod browser;
pub mod changes;
pub mod dap;
pub mod desktop;
pub mod git;
pub mod kernel;
pub mod lsp;
pub mod mcp;
pub mod sandbox;
pub mod syntax;
mod wire;
