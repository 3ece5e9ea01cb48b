//! What every call of a file tool works with.

pub mod authors;
mod file_context;
pub mod lookalike;
pub mod state;

pub use self::file_context::FileContext;
