//! The record of what each call changed in the workspace. Undo, `/diff` and the contracts all read it.
//!
//! A [`Tracker`] is told when calls begin and end, and writes a [`Record`] of [`Step`]s for each turn. The records and
//! the copies of the files lie in a [`Repository`], which also plans and carries out a restore.

mod git;
mod restore;
mod store;
#[cfg(all(test, unix))]
mod tests;
mod tracking;

pub use self::git::Git;
pub use self::restore::{Direction, GitRefusal, Left, Outcome, Plan, link};
pub use self::store::{
    Change, Origin, Record, Repository, Step, Version, all_in, collect_garbage, net_changes, set_mode,
};
pub use self::tracking::{Call, IgnoreRules, Listener, Running, Tracker};
