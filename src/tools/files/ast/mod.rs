//! The tools that work on syntax trees: `ast_grep`, `ast_edit` and `resolve`.

pub mod rewrite;
pub mod search;
mod sources;
