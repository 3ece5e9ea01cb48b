//! The loop that owns a session's work, its handle, its journal, and the services that its agents share.

mod activity;
pub mod aside;
mod escapes;
pub mod git;
mod handle;
pub mod open;
mod options;
mod own_requests;
pub mod project;
mod recorder;
mod services;
mod session_loop;
mod spending;
mod streaming;
#[cfg(test)]
mod tests;
mod work;

pub use self::activity::Activity;
pub use self::handle::{BUSY, Handle, Hold, Revision};
pub use self::options::{Options, Start};
pub use self::own_requests::{OwnRequest, OwnRequests};
pub use self::recorder::Recorder;
pub use self::services::Services;
pub use self::spending::Spending;
pub use self::work::{News, Runner, Work};
