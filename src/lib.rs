//! A terminal coding agent. The crate has no library API; `docs/architecture.md` maps the code.

mod agent;
mod backends;
mod base;
#[doc(hidden)]
pub mod bench;
mod cli;
mod compaction;
mod config;
mod discovery;
mod export;
mod extensions;
mod frontends;
mod memory;
mod prompt;
mod provider;
mod runtime;
mod session;
mod tools;

#[doc(hidden)]
pub use cli::main;
