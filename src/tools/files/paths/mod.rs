//! From a path argument to the files, lines or parts of a file that it names.

mod access;
pub mod container;
mod filter;
pub mod selector;
mod target;
pub mod walk;
