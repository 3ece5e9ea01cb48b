//! The user's files: the record of changes, git, worktrees, the sandbox and syntax trees.

pub mod changes;
pub mod git;
pub mod past;
pub mod sandbox;
pub mod syntax;
pub mod worktree;
