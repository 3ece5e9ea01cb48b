//! Telling from its text whether a module may be there to stop calls.

use std::path::{Path, PathBuf};

use ignore::DirEntry;

use super::manifest;
use crate::base::files::read_text;
use crate::base::walk::walker;

const MOST_SOURCES: usize = 500;
const SOURCE_ENDINGS: [&str; 6] = ["ts", "js", "tsx", "mts", "mjs", "cjs"];

/// Whether `tool_call` is written in the module, or in a file that it leads to by relative paths.
pub(super) fn mentions_calls(entry: &Path) -> bool {
    let mut files = starts(entry);
    let mut next = 0;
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

/// A manifest that cannot be read may have named any source of its package.
fn starts(entry: &Path) -> Vec<PathBuf> {
    let Some(package) = entry.parent().filter(|_| entry.ends_with(manifest::FILE)) else {
        return Vec::from_iter(entry.canonicalize());
    };
    let own = walker(package, false).filter_entry(|entry| entry.file_name() != "node_modules").build().flatten();
    own.map(DirEntry::into_path).filter(|path| manifest::has_ending(path, &SOURCE_ENDINGS)).take(MOST_SOURCES).collect()
}

/// An import may leave out the ending or `index`, and say `.js` for `.ts`.
fn source_at(path: &Path) -> Option<PathBuf> {
    let has_ending = path.extension().is_some_and(|own| SOURCE_ENDINGS.iter().any(|ending| own == *ending));
    let stems = [if has_ending { path.with_extension("") } else { path.into() }, path.join("index")];
    let mut files = stems.iter().flat_map(|stem| SOURCE_ENDINGS.map(|ending| stem.with_added_extension(ending)));
    files.find(|file| file.is_file())?.canonicalize().ok()
}
