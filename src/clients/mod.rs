//! Clients of the outside programs and services that tools work through. Each starts on first use.

pub mod browser;
pub mod dap;
pub mod desktop;
pub mod kernel;
pub mod lsp;
pub mod mcp;
mod wire;
