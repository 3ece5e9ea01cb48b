//! How a session's process is started, found and reached. Each has a socket of its own, and there is no daemon.

mod connection;
mod process;
mod records;
mod socket;
mod wire;

pub use self::connection::{holder_of, join, join_spawned, look, stop};
pub use self::process::{Spawned, Starting, launcher, spawn};
pub use self::records::{Record, Registration, ResumeRecord, running};
pub use self::socket::{Listener, Stream};
pub use self::wire::{Reader, encode, split, write};
