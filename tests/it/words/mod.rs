//! Words that must not be lost: the user's answers, a reply that was cut, and what is typed, sent or not.

mod answers;
mod drafts;
mod keys;
mod prompts;
mod replies;

use std::path::{Path, PathBuf};

use crate::support::home::Home;
use crate::support::terminal::Terminal;

fn open(home: &Home, flags: &[&str]) -> Terminal {
    let terminal = Terminal::open(home, &[&["--model", "chat/m", "--no-title"], flags].concat());
    terminal.wait_for("chat/m");
    terminal
}

fn paste(terminal: &mut Terminal, text: &str) {
    terminal.press(&format!("\x1b[200~{text}\x1b[201~"));
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries.map(ignore::DirEntry::into_path).filter(|path| path.is_file()).collect()
}

/// The files under `folder` that hold the words.
pub fn holders(folder: &Path, words: &str) -> Vec<PathBuf> {
    let holds = |path: &PathBuf| std::fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(words));
    files_under(folder).into_iter().filter(holds).collect()
}

#[track_caller]
fn assert_private(file: &Path) {
    let mode = std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap());
    assert_eq!(mode & 0o077, 0, "{}", file.display());
}
