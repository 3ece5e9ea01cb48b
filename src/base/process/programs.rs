//! Finding the user's programs.

use std::path::{Path, PathBuf};

const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

/// A name is looked for on `PATH`, and first among the project's own programs if `in_project`.
pub fn find(command: &str, cwd: &Path, in_project: bool) -> Option<PathBuf> {
    let own = [cwd.join("node_modules/.bin"), cwd.join(".venv").join(BIN), cwd.join("venv").join(BIN)];
    let own = std::env::join_paths(own).ok().filter(|_| in_project);
    which::which_in(command, own, cwd).or_else(|_| which::which_in(command, std::env::var_os("PATH"), cwd)).ok()
}
