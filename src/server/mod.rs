//! Serves one session to its clients: opens it, takes their operations, and decides when it ends.

mod clients;
mod connection;
mod history;
mod lifecycle;
mod listening;
mod neighbours;
mod opening;
mod process;
mod requests;
mod resumption;
mod state;
mod unattended;

pub use self::lifecycle::start;
pub use self::process::serve_launcher;
