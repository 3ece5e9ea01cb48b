//! Modules that may be guards and did not load. No tool runs until the user agrees to go on without them.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio::sync::Mutex;

use super::Launch;
use crate::base::event::{Choice, Events};
use crate::base::files::read_text;
use crate::discovery::Module;

const MOST_SOURCES: usize = 500;
const SOURCE_ENDINGS: [&str; 6] = ["ts", "js", "tsx", "mts", "mjs", "cjs"];

pub(super) struct MissingGuards {
    names: Mutex<Vec<String>>,
    /// `None` if there is nobody to ask.
    user: Option<Events>,
}

impl MissingGuards {
    pub fn new(launch: &Launch) -> Self {
        Self { names: Mutex::default(), user: launch.interactive.then(|| launch.events.clone()) }
    }

    pub async fn add(&self, failed: &Module, name: String) {
        let entry = failed.path.clone();
        if failed.is_guard || tokio::task::spawn_blocking(move || mentions_calls(&entry)).await.unwrap_or(true) {
            self.names.lock().await.push(name);
        }
    }

    pub async fn check(&self) -> Result<()> {
        let mut names = self.names.lock().await;
        let list = names.join(", ");
        if let Some(user) = self.user.as_ref().filter(|_| !names.is_empty()) {
            let text = format!("{list} may be a guard, and did not load. Run tools without it?");
            let answers = [Choice::new("Run them", "until the next reload"), Choice::new("Do not", "")];
            if user.confirm(text, answers, 1).await == Some(true) {
                names.clear();
            }
        }
        ensure!(names.is_empty(), "Blocked: {list} may be a guard, and did not load. The user must mend or remove it.");
        Ok(())
    }
}

/// Whether `tool_call` is written in the module, or in a file that it leads to by relative paths.
fn mentions_calls(entry: &Path) -> bool {
    let (mut files, mut next) = (Vec::from_iter(entry.canonicalize()), 0);
    while let Some(file) = files.get(next).filter(|_| next < MOST_SOURCES).cloned() {
        let source = read_text(&file).ok().flatten().unwrap_or_default();
        if source.contains("tool_call") {
            return true;
        }
        let relative = source.split(['"', '\'']).filter(|text| text.starts_with("./") || text.starts_with("../"));
        for imported in relative.filter_map(|path| source_at(&file.parent()?.join(path))) {
            if !files.contains(&imported) {
                files.push(imported);
            }
        }
        next += 1;
    }
    false
}

/// An import may leave out the ending or `index`, and say `.js` for `.ts`.
fn source_at(path: &Path) -> Option<PathBuf> {
    let has_ending = path.extension().is_some_and(|own| SOURCE_ENDINGS.iter().any(|ending| own == *ending));
    let stems = [if has_ending { path.with_extension("") } else { path.into() }, path.join("index")];
    let mut files = stems.iter().flat_map(|stem| SOURCE_ENDINGS.map(|ending| stem.with_added_extension(ending)));
    files.find(|file| file.is_file())?.canonicalize().ok()
}
