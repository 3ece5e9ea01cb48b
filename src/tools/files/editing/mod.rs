//! The `edit` and `write` tools, their guards, and the one way in which any tool changes files.

pub mod apply_patch;
mod commit;
pub mod editor;
mod format;
mod generated;
pub mod hashline;
mod hashline_syntax;
mod hunks;
mod marks;
mod overwrite;
mod replace;
mod write;
