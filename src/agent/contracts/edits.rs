//! A step of the record of changes, file by file.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::signs::{Doubt, File};
use crate::base::files;
use crate::workspace::changes::{Change, Repository, Source, Step, Version};

const PATIENCE: Duration = Duration::from_millis(200);

/// What became of one file. A move is one edit, at the new path.
pub struct Edit {
    /// From the working directory.
    pub path: String,
    from: Option<Version>,
    to: Option<Version>,
}

pub fn of(repository: &Repository, step: &Step) -> Vec<Edit> {
    let is_of_file =
        |change: &&Change| [change.from, change.to].iter().any(|it| matches!(it, Some(Version::File { .. })));
    let changes = || step.changes.iter().filter(is_of_file);
    let removed: HashMap<&Path, _> = changes().filter(|it| it.to.is_none()).map(|it| (&*it.path, it.from)).collect();
    let moved_from = |change: &Change| match &change.source {
        Some(Source::Path(source)) => removed.get_key_value(&**source),
        _ => None,
    };
    let moved: HashSet<_> = changes().filter_map(moved_from).map(|(path, _)| *path).collect();
    let edit = |change: &Change| {
        let from = moved_from(change).map_or(change.from, |(_, from)| *from);
        Edit { path: repository.name(&change.path).replace(std::path::MAIN_SEPARATOR, "/"), from, to: change.to }
    };
    let is_touched_only = |change: &Change| change.from.map(Version::content) == change.to.map(Version::content);
    changes().filter(|change| !moved.contains(&*change.path) && !is_touched_only(change)).map(edit).collect()
}

impl Edit {
    pub fn is_new(&self) -> bool {
        self.from.is_none()
    }

    pub fn is_deleted(&self) -> bool {
        self.to.is_none()
    }

    /// This blocks.
    pub fn doubts(&self, repository: &Repository) -> Vec<(Doubt, i32)> {
        let [old, new] = [self.from, self.to].map(|it| files::decode(&repository.content(it).unwrap_or_default()));
        let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
        let lines = diff.iter_all_changes().filter_map(|line| match line.tag() {
            ChangeTag::Insert => Some((1, line.value().trim())),
            ChangeTag::Delete => Some((-1, line.value().trim())),
            ChangeTag::Equal => None,
        });
        File { path: &self.path, is_deleted: self.is_deleted(), lines: lines.collect() }.doubts()
    }
}
