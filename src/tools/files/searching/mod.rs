//! The `grep` and `glob` tools.

pub mod glob;
pub mod grep;
pub mod ignored;
pub mod matcher;
pub mod results;
