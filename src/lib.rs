//! A terminal coding agent. The crate has no library API; `docs/architecture.md` maps the code.

mod base;
mod cli;
mod config;
mod frontends;
mod provider;
mod session;
mod tools;

#[doc(hidden)]
pub use cli::main;
