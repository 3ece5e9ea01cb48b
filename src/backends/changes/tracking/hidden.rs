//! What had a copy before an ignore rule hid it. It stays covered, since a rule is so often followed by `git clean`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;

use super::snapshot::Snapshot;
use crate::backends::changes::store::{Difference, Entry, Objects, Reason, Repository, Version};

/// The note that lists the paths. They stay in it when they are deleted, since undo may bring them back.
const NOTE: &str = "hidden";
const MOST_NOTED: usize = 10_000;
/// A folder with more entries, such as `node_modules`, is covered only until the turn ends.
const LARGEST_FOLDER: usize = 1000;

/// A file or folder that the copy holds, and that a rule now ignores.
pub struct Hidden {
    pub path: PathBuf,
    pub entry: Entry,
    /// Itself, and all in it that has a copy.
    pub copied: Vec<PathBuf>,
}

impl Hidden {
    /// `before` is the copy as it was before these differences.
    pub fn among(differences: &[Difference], before: &mut Snapshot, objects: &Objects) -> Result<Vec<Self>> {
        let mut hidden = Vec::new();
        for Difference { change, .. } in differences {
            let is_ignored = change.to.and_then(Version::uncopied).is_some_and(|now| now.reason == Reason::Ignored);
            if !is_ignored || change.from.is_none_or(|from| from.uncopied().is_some()) {
                continue;
            }
            let Some(entry) = before.get(objects, &change.path)? else { continue };
            let mut copied = vec![change.path.clone()];
            objects.walk(&change.path, entry.tree, &mut |inner, entry| {
                if entry.version.uncopied().is_none() {
                    copied.push(inner.into());
                }
            })?;
            hidden.push(Self { path: change.path.clone(), entry, copied });
        }
        Ok(hidden)
    }
}

/// The paths that earlier turns, of any session, have chosen to keep covered.
pub fn kept(repository: &Repository) -> Vec<PathBuf> {
    repository.note(NOTE).and_then(|note| serde_json::from_str(&note).ok()).unwrap_or_default()
}

/// Chooses those that stay covered beyond the turn, and notes them.
pub fn keep_small(mut hidden: Vec<Hidden>, repository: &Repository) -> Result<Vec<Hidden>> {
    let mut room = repository.capacity / 10;
    hidden.retain(|hidden| {
        let bytes = || hidden.copied.iter().filter_map(|path| path.symlink_metadata().ok()).map(|it| it.len()).sum();
        let rest = (hidden.copied.len() <= LARGEST_FOLDER).then(bytes).and_then(|bytes| room.checked_sub(bytes));
        room = rest.unwrap_or(room);
        rest.is_some()
    });
    if !hidden.is_empty() {
        let earlier = kept(repository);
        let all = hidden.iter().flat_map(|hidden| &hidden.copied).chain(&earlier);
        // JSON cannot hold a name that is not Unicode. Such a file is found to be hidden anew each time.
        let mut seen = HashSet::new();
        let names = all.filter_map(|path| path.to_str()).filter(|name| seen.insert(*name));
        repository.write_note(NOTE, &serde_json::to_string(&Vec::from_iter(names.take(MOST_NOTED)))?)?;
    }
    Ok(hidden)
}
