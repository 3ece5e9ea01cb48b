//! Running commands against earlier states of the workspace: `/prove` and `/bisect`. Neither asks a model anything.

pub mod bisect;
mod lab;
pub mod prove;
mod setting;
mod timeline;

pub use self::lab::{Lab, Trial, UserCommand};
pub use self::timeline::Timeline;
