//! A terminal coding agent. The crate has no library API; `docs/architecture.md` maps the code.

// These panic when a stream is closed or full; `frontends::stdio` does not.
#![cfg_attr(not(test), deny(clippy::print_stdout, clippy::print_stderr))]

mod agent;
mod assembly;
mod base;
#[doc(hidden)]
pub mod bench;
mod checks;
mod cli;
mod clients;
mod commands;
mod compaction;
mod config;
mod conversation;
mod dialect;
mod discovery;
mod export;
mod extensions;
mod features;
mod frontends;
mod hub;
mod interfaces;
mod log;
mod memory;
mod permissions;
mod prompt;
mod protocol;
mod provider;
mod runtime;
mod secrets;
mod server;
mod session;
mod shell;
mod tools;
mod transport;
mod workspace;

#[doc(hidden)]
pub use cli::main;
