//! Talking to models: which ones there are, and the four APIs that they speak.

mod model;
pub mod registry;

pub use model::{Api, Model};
