//! Outside programs that tools work through: one folder each.

pub mod browser;
