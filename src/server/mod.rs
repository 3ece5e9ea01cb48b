//! Serves one session to its clients: opens it, takes their operations, and decides when it ends.

mod clients;
mod connection;
mod life;
mod listening;
mod neighbours;
mod opening;
mod process;
mod requests;
mod state;
mod unattended;

pub use self::life::start;
pub use self::process::serve_launcher;
