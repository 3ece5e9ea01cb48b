//! A terminal coding agent. The crate has no library API; `docs/architecture.md` maps the code.

// These panic when a stream is closed or full; `frontends::stdio` does not.
#![cfg_attr(not(test), deny(clippy::print_stdout, clippy::print_stderr))]

mod agent;
mod backends;
mod base;
#[doc(hidden)]
pub mod bench;
mod cli;
mod compaction;
mod config;
mod dialect;
mod discovery;
mod export;
mod extensions;
mod frontends;
mod log;
mod memory;
mod permissions;
mod prompt;
mod provider;
mod runtime;
mod secrets;
mod session;
mod shell;
mod tools;

#[doc(hidden)]
pub use cli::main;
