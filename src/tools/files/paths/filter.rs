//! The `glob` argument of `grep`, which picks files as ripgrep's `-g` does.

use std::path::{MAIN_SEPARATOR, Path};

use anyhow::{Context, Result, ensure};
use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::tools::files::output::MOST_ENTRIES;

/// Globs in the syntax of a `.gitignore`, in which a match picks a file and `!` leaves it out. The last match decides.
pub struct FileFilter {
    /// A glob with a `/` starts at the working directory in ripgrep, and at the folder searched in other tools. These
    /// are the globs under each reading, and either counts.
    readings: [Gitignore; 2],
}

impl FileFilter {
    /// `None` if `written`, a list separated by semicolons, is empty.
    pub fn parse(written: &str, cwd: &Path, root: &Path) -> Result<Option<Self>> {
        let globs: Vec<_> = written.split(';').map(str::trim).filter(|glob| !glob.is_empty()).collect();
        ensure!(globs.len() <= MOST_ENTRIES, "`glob` holds at most {MOST_ENTRIES} globs.");
        if globs.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { readings: [compile(&globs, cwd)?, compile(&globs, root)?] }))
    }

    /// A folder is left out only by name, since it may hold files that are picked.
    pub fn excludes(&self, path: &Path, is_folder: bool) -> bool {
        let matches = self.readings.each_ref().map(|globs| globs.matched(path, is_folder));
        let picks_some = self.readings[0].num_ignores() > 0;
        matches.iter().any(Match::is_whitelist) || (picks_some && !is_folder && matches.iter().all(Match::is_none))
    }
}

fn compile(globs: &[&str], start: &Path) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new(start);
    builder.allow_unclosed_class(false);
    // On Windows a backslash parts folders, and escapes nothing.
    let with_slashes = |text: &str| text.replace(MAIN_SEPARATOR, "/");
    let absolute = with_slashes(&format!("{}/", start.display()));
    for glob in globs {
        let glob = with_slashes(glob);
        let (negation, pattern) = glob.split_at(usize::from(glob.starts_with('!')));
        let line = match pattern.strip_prefix("./").or(pattern.strip_prefix(&absolute)) {
            Some(anchored) => format!("{negation}/{anchored}"),
            None => glob,
        };
        builder.add_line(None, &line).context("Cannot use `glob`")?;
    }
    builder.build().context("Cannot use `glob`")
}
