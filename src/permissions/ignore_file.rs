//! The files in which other agents' users list what no model should see, such as `.cursorignore`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use parking_lot::RwLock;

use super::path::{add_copies, spellings};
use crate::base::files::read_text;

/// Gemini Code Assist's. It alone counts in any folder, and when it is empty it hides that whole folder.
pub const AIEXCLUDE: &str = ".aiexclude";
/// A search of a large tree must not fill the memory.
const MOST_CACHED_FOLDERS: usize = 4096;
/// Dependencies, build output, caches, logs and lock files. People list these to spare an index, and an agent needs them daily.
const NOISE: &str = "node_modules bower_components vendor .venv venv site-packages Pods .yarn .pnpm-store \
    dist build out target bin obj coverage htmlcov .next .nuxt .output .svelte-kit storybook-static \
    __pycache__ .cache .turbo .parcel-cache .gradle .dart_tool .pytest_cache .mypy_cache .ruff_cache .tox *.egg-info \
    *.lock package-lock.json pnpm-lock.yaml yarn.lock bun.lock bun.lockb Cargo.lock Gemfile.lock composer.lock \
    poetry.lock uv.lock go.sum *.min.js *.min.css *.bundle.js *.map *.d.ts *.pyc *.class *.o *.log *.snap .DS_Store";

/// One file, whose lines are those of a `.gitignore`.
#[derive(Clone, Debug)]
pub struct IgnoreFile {
    /// The folder that its lines are taken from, as written and with its links resolved, and any copies of that.
    bases: Vec<PathBuf>,
    lines: Arc<Gitignore>,
}

impl IgnoreFile {
    /// `None` if there is no such file. One that cannot be read hides all of `folder`, and adds to `problems`.
    pub fn read(path: &Path, folder: &Path, problems: &mut Vec<String>) -> Option<Self> {
        path.metadata().ok().filter(|found| !found.is_dir())?;
        let text = match read_text(path) {
            Ok(text) => text?,
            Err(error) => {
                problems.push(format!("it cannot be read, so every file counts as listed: {}", error.root_cause()));
                "*".into()
            }
        };
        let text = if text.trim().is_empty() && path.ends_with(AIEXCLUDE) { "*" } else { &text };
        let mut builder = GitignoreBuilder::new(".");
        builder.case_insensitive(cfg!(any(target_os = "macos", windows))).ok()?;
        for line in text.lines().filter(|line| !is_noise(line)) {
            if let Err(error) = builder.add_line(None, line) {
                problems.push(format!("a line hides nothing: {error}"));
            }
        }
        let lines = builder.build().map_err(|error| problems.push(format!("it hides nothing: {error}"))).ok()?;
        Some(Self { bases: both_spellings(folder), lines: Arc::new(lines) })
    }

    /// As in git, nothing in a folder that is listed can be taken off the list.
    fn lists(&self, path: &Path) -> bool {
        self.bases.iter().filter_map(|base| path.strip_prefix(base).ok()).any(|inside| {
            let mut parts = inside.ancestors().filter(|part| !part.as_os_str().is_empty());
            let is_listed = |part: &Path, is_folder| self.lines.matched(part, is_folder).is_ignore();
            // The disk is asked only if that decides it.
            let is_itself =
                parts.next().is_some_and(|itself| match (is_listed(itself, false), is_listed(itself, true)) {
                    (as_file, as_folder) if as_file == as_folder => as_file,
                    (_, as_folder) => as_folder == path.is_dir(),
                });
            (is_itself && !is_sample(path)) || parts.any(|folder| is_listed(folder, true))
        })
    }
}

/// `.env*` is not meant for it.
fn is_sample(path: &Path) -> bool {
    [".env.example", ".env.sample", ".env.template"].iter().any(|name| path.ends_with(name))
}

fn is_noise(line: &str) -> bool {
    let name = line.trim().trim_end_matches("/**").trim_end_matches("/*").trim_matches('/');
    let name = name.strip_prefix("**/").unwrap_or(name);
    // `web/node_modules` is noise too, but `contracts/vendor` and `mail/out` may be anything.
    name.ends_with("/node_modules") || NOISE.split(' ').any(|noise| noise == name)
}

fn both_spellings(folder: &Path) -> Vec<PathBuf> {
    let mut bases = spellings(folder).to_vec();
    bases.dedup();
    bases
}

/// The `.aiexclude` files anywhere in a project. Each is looked for when a path below it is first judged.
#[derive(Clone, Debug)]
pub struct NestedIgnoreFiles {
    roots: Vec<PathBuf>,
    /// For a folder, its own file and those above it.
    cache: Arc<RwLock<HashMap<PathBuf, Vec<IgnoreFile>>>>,
}

impl NestedIgnoreFiles {
    pub fn below(root: &Path) -> Self {
        Self { roots: both_spellings(root), cache: Arc::default() }
    }

    fn in_force(&self, folder: &Path) -> Vec<IgnoreFile> {
        if let Some(files) = self.cache.read().get(folder) {
            return files.clone();
        }
        if !self.roots.iter().any(|root| folder.starts_with(root)) {
            return Vec::new();
        }
        let mut files = folder.parent().map(|parent| self.in_force(parent)).unwrap_or_default();
        files.extend(IgnoreFile::read(&folder.join(AIEXCLUDE), folder, &mut Vec::new()));
        let mut cache = self.cache.write();
        if cache.len() >= MOST_CACHED_FOLDERS {
            cache.clear();
        }
        cache.insert(folder.into(), files.clone());
        files
    }
}

#[derive(Clone, Debug)]
pub enum Ignored {
    File(IgnoreFile),
    Nested(NestedIgnoreFiles),
}

impl Ignored {
    /// A search's pattern is judged by the folder in which it begins, since the search leaves out what is listed.
    pub(super) fn matches_named(&self, path: &Path) -> bool {
        let is_fixed = |part: &&Path| !part.to_string_lossy().contains(['*', '?', '[', '{']) || part.exists();
        spellings(path.ancestors().find(is_fixed).unwrap_or(path)).iter().any(|path| self.matches(path))
    }

    pub(super) fn matches(&self, path: &Path) -> bool {
        match self {
            Self::File(file) => file.lists(path),
            Self::Nested(nested) => {
                path.parent().is_some_and(|folder| nested.in_force(folder).iter().any(|file| file.lists(path)))
            }
        }
    }

    /// The same, also for a copy of the folder `original`.
    pub(super) fn with_copy(mut self, original: &Path, copy: &Path) -> Self {
        match &mut self {
            Self::File(file) => add_copies(&mut file.bases, original, copy),
            Self::Nested(nested) => {
                add_copies(&mut nested.roots, original, copy);
                nested.cache = Arc::default();
            }
        }
        self
    }
}
