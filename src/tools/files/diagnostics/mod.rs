//! Keeping language servers up to date with changes, and reporting what they find.

pub mod rows;
pub mod server_sync;
pub mod watch;
