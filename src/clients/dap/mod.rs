//! A client of the Debug Adapter Protocol.

mod adapters;
mod connection;
pub mod locate;
mod protocol;
mod session;
mod state;
mod transport;

pub use self::adapters::{Adapters, Target};
pub use self::protocol::{Frame, Stop, Variable};
pub use self::session::{Breakpoint, Breakpoints, Place, Session};
pub use self::state::Phase;
