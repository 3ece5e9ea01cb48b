//! The traits through which tools and features meet the turn loop.

pub mod health;
pub mod hook;
pub mod tool;
pub mod url;
