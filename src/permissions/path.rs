//! The path in a `Read(…)` or `Edit(…)` rule, which is a line of a `.gitignore` with one of four anchors.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};

use super::Anchors;
use crate::base::paths::{lexical, real_path};

#[derive(Clone, Debug)]
pub struct PathPattern {
    /// The folders that it is taken from, as written and with their links resolved.
    bases: Vec<PathBuf>,
    glob: GlobMatcher,
}

impl PathPattern {
    /// A restriction errs towards matching: `secrets/**` is any folder of that name.
    pub fn new(written: &str, anchors: &Anchors, is_restriction: bool) -> Result<Self> {
        let (mut bases, pattern) = if let Some(rest) = written.strip_prefix("//") {
            (vec![PathBuf::from("/")], rest.to_owned())
        } else if let Some(rest) = ["~/", "$HOME/", "${HOME}/"].iter().find_map(|home| written.strip_prefix(home)) {
            (vec![anchors.home.clone()], rest.to_owned())
        } else if let Some(rest) = written.strip_prefix('/') {
            (vec![anchors.source.clone()], rest.to_owned())
        } else {
            let rest = written.strip_prefix("./").unwrap_or(written);
            let name = if is_restriction { rest.trim_end_matches("/**") } else { rest }.trim_end_matches('/');
            let floats = !name.contains('/') && (is_restriction || rest == written);
            (anchors.working.clone(), if floats { format!("**/{rest}") } else { rest.to_owned() })
        };
        // What a folder holds is matched through the folder.
        let mut pattern = pattern.trim_end_matches("/**").trim_end_matches('/');
        while let Some(rest) = pattern.strip_prefix("../") {
            bases = bases.iter().map(|base| lexical(&base.join(".."))).collect();
            pattern = rest;
        }
        let pattern = if pattern.is_empty() { "**" } else { pattern };
        let ignores_case = is_restriction && cfg!(any(target_os = "macos", windows));
        let glob = GlobBuilder::new(pattern).literal_separator(true).case_insensitive(ignores_case).build()?;
        bases.extend(bases.clone().iter().map(|base| real_path(base)));
        bases.dedup();
        Ok(Self { bases, glob: glob.compile_matcher() })
    }

    /// Goes by the path's text alone.
    pub fn matches(&self, path: &Path) -> bool {
        let insides = self.bases.iter().filter_map(|base| path.strip_prefix(base).ok());
        // Claude Code writes `C:\work` as `//c/work`.
        #[cfg(windows)]
        let from_top = crate::base::windows_paths::to_bash(path);
        #[cfg(windows)]
        let insides = insides.chain(self.bases.iter().filter_map(|base| from_top.strip_prefix(base).ok()));
        insides.flat_map(Path::ancestors).any(|inside| !inside.as_os_str().is_empty() && self.glob.is_match(inside))
    }

    /// The same pattern, also for a copy of the folder `original`.
    pub fn with_copy(mut self, original: &Path, copy: &Path) -> Self {
        add_copies(&mut self.bases, original, copy);
        self
    }
}

/// For each of `folders` that is in `original`, adds its place in `copy`.
pub fn add_copies(folders: &mut Vec<PathBuf>, original: &Path, copy: &Path) {
    let copied = folders.iter().filter_map(|folder| Some(copy.join(folder.strip_prefix(original).ok()?)));
    folders.extend(copied.collect::<Vec<_>>());
}

/// A path as it is written and as it really leads. A restriction holds for either, and a permission needs both.
pub fn spellings(path: &Path) -> [PathBuf; 2] {
    [lexical(path), real_path(path)]
}
