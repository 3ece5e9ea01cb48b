//! Finding what a user and a project want the model to know.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::base::dirs::Dirs;
use crate::base::{files, text};

const FILE_BUDGET: usize = 65_536;

pub struct Instructions {
    pub path: PathBuf,
    pub text: String,
}

/// The user's `AGENTS.md`, then the project's from the repository's root down to the working directory, and warnings.
pub fn instructions(dirs: &Dirs) -> (Vec<Instructions>, Vec<String>) {
    let root = dirs.repository().unwrap_or(&dirs.cwd);
    let mut folders: Vec<&Path> = dirs.cwd.ancestors().take_while(|folder| folder.starts_with(root)).collect();
    folders.push(&dirs.agent);

    let (mut found, mut warnings, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in folders.into_iter().rev().map(|folder| folder.join("AGENTS.md")) {
        match files::read_text(&path) {
            Ok(Some(whole)) if !whole.trim().is_empty() && seen.insert(whole.clone()) => {
                let text = text::head(whole.trim(), FILE_BUDGET).to_owned();
                if text.len() < whole.trim().len() {
                    warnings.push(format!("Only the first 64 KB of {} reach the model.", dirs.shorten(&path)));
                }
                found.push(Instructions { path, text });
            }
            Ok(_) => {}
            Err(error) => warnings.push(format!("{error:#}")),
        }
    }
    (found, warnings)
}
