//! Paths, files, text, HTTP and child processes. Nothing here knows a feature.

pub mod attributes;
pub mod dirs;
pub mod disk;
pub mod files;
#[cfg(test)]
pub mod fuzz;
pub mod http;
pub mod identity;
pub mod lock;
pub mod paths;
pub mod private;
pub mod process;
pub mod ranking;
pub mod redirect;
pub mod repository;
#[cfg(test)]
pub mod scratch;
pub mod spelling;
pub mod sse;
pub mod text;
pub mod walk;
#[cfg(windows)]
pub mod windows_paths;
