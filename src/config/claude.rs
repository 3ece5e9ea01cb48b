//! Where Claude Code keeps the settings that are not a project's.

use std::path::PathBuf;

use crate::base::dirs::{Dirs, variable};

pub fn user_folder(dirs: &Dirs) -> PathBuf {
    variable("CLAUDE_CONFIG_DIR").map_or_else(|| dirs.home.join(".claude"), |folder| dirs.resolve(folder))
}

/// An administrator's, for the whole machine.
pub fn managed_folder() -> PathBuf {
    if cfg!(windows) {
        r"C:\Program Files\ClaudeCode".into()
    } else if cfg!(target_os = "macos") {
        "/Library/Application Support/ClaudeCode".into()
    } else {
        "/etc/claude-code".into()
    }
}
