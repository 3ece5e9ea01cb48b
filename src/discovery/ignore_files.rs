//! Finding the ignore files of other agents. They only restrict, so they need no trust.

use std::path::Path;

use crate::base::dirs::Dirs;
use crate::permissions::{AIEXCLUDE, IgnoreFile, Ignored, NestedIgnoreFiles, Rule};

/// Their own tools keep a model from reading what these list. Files that only trim an index or a map of the
/// repository, such as `.cursorindexingignore` and `.aiderignore`, are not among them.
const NAMES: [&str; 7] =
    [AIEXCLUDE, ".aiignore", ".clineignore", ".codeiumignore", ".cursorignore", ".geminiignore", ".rooignore"];
/// Windsurf's list for every project, in the home folder.
const USERS_FILE: &str = ".codeium/.codeiumignore";

#[derive(Default)]
pub struct IgnoreFiles {
    pub rules: Vec<Rule>,
    pub(super) warnings: Vec<String>,
}

impl IgnoreFiles {
    pub(super) fn find(dirs: &Dirs) -> Self {
        let root = dirs.project_root();
        let mut found = Self::default();
        for folder in dirs.cwd.ancestors().take_while(|folder| folder.starts_with(root)) {
            for name in NAMES {
                found.add(&folder.join(name), folder, dirs);
            }
        }
        // A worktree lacks a file that was never committed.
        if let Some(checkout) = dirs.main_checkout() {
            for name in NAMES.iter().filter(|name| !root.join(name).exists()) {
                found.add(&checkout.join(name), root, dirs);
            }
        }
        found.add(&dirs.home.join(USERS_FILE), root, dirs);
        let nested = Ignored::Nested(NestedIgnoreFiles::below(root));
        found.rules.push(Rule::of_ignored(nested, &format!("a subfolder's {AIEXCLUDE}")));
        found
    }

    fn add(&mut self, path: &Path, folder: &Path, dirs: &Dirs) {
        let mut problems = Vec::new();
        if let Some(file) = IgnoreFile::read(path, folder, &mut problems) {
            self.rules.push(Rule::of_ignored(Ignored::File(file), &dirs.shorten(path)));
        }
        self.warnings
            .extend(problems.iter().map(|problem| format!("{}: {problem}. Correct the file.", dirs.shorten(path))));
    }
}
