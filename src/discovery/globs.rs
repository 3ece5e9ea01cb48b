//! Patterns of paths and names, as rules, skills and settings write them.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

/// One that is not valid matches nothing.
pub fn compile(patterns: &[String]) -> GlobSet {
    let glob = |pattern: &String| {
        let pattern = pattern.trim().trim_start_matches("./");
        // Without a slash it is a name at any depth, and with a last one a folder, as in .gitignore.
        let depth = if pattern.trim_end_matches('/').contains('/') { "" } else { "**/" };
        let contents = if pattern.ends_with('/') { "**" } else { "" };
        GlobBuilder::new(&format!("{depth}{}{contents}", pattern.trim_start_matches('/')))
            .literal_separator(true)
            .build()
            .ok()
    };
    GlobSet::new(patterns.iter().filter_map(glob)).unwrap_or_default()
}

/// Whether `path` matches when it is taken from any of `folders`.
pub fn matches(globs: &GlobSet, path: &Path, folders: &[&Path]) -> bool {
    folders.iter().filter_map(|folder| path.strip_prefix(folder).ok()).any(|inside| globs.is_match(inside))
}
