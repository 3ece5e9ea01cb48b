//! What had a copy before an ignore rule hid it. It stays covered, since a rule is so often followed by `git clean`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::named::entries_of;
use super::scope::LARGEST_IGNORED;
use crate::workspace::changes::store::{Difference, Reason, Repository, Version, any_path};

const NOTE: &str = "hidden";
const MOST_NOTED: usize = 1000;
/// A folder with more entries, such as `node_modules`, is covered only until the turn ends.
const LARGEST_FOLDER: usize = 1000;

/// The hidden files and folders that stay covered from turn to turn, for as long as they are small. All sessions of the
/// workspace share the list. One that is deleted stays on it, since undo may bring it back.
#[derive(Default)]
pub struct Hidden {
    /// The newest is last.
    places: Vec<Place>,
    /// Those that have grown too large since they were noted.
    outgrown: BTreeSet<PathBuf>,
    /// The places, and all that is in them now.
    pub covered: BTreeSet<PathBuf>,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Place {
    #[serde(with = "any_path")]
    path: PathBuf,
    /// When it was hidden. A file that goes on growing is a log, which is not worth a copy after every call.
    size: u64,
}

impl Hidden {
    pub fn load(repository: &Repository) -> Self {
        let noted: Vec<Place> = repository.note(NOTE).and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
        let mut hidden = Self::default();
        for place in noted {
            hidden.cover(place, repository);
        }
        hidden
    }

    /// Returns whether any of the paths is covered now that was not before.
    pub fn add(&mut self, paths: Vec<PathBuf>, repository: &Repository) -> Result<bool> {
        let count = self.covered.len();
        for path in paths.into_iter().take(MOST_NOTED) {
            if !self.outgrown.contains(&path) && !self.covered.contains(&path) {
                let size = path.symlink_metadata().map_or(0, |metadata| metadata.len());
                self.cover(Place { path, size }, repository);
            }
        }
        let has_more = self.covered.len() > count;
        if has_more || !self.outgrown.is_empty() {
            let newest = &self.places[self.places.len().saturating_sub(MOST_NOTED)..];
            repository.write_note(NOTE, &serde_json::to_string(newest)?)?;
        }
        Ok(has_more)
    }

    fn cover(&mut self, place: Place, repository: &Repository) {
        let entries = entries_of(&place.path, LARGEST_FOLDER + 1);
        let bytes: u64 = entries.iter().filter(|(_, it)| it.is_file()).map(|(_, it)| it.len()).sum();
        let is_log = place.path.is_file() && bytes > place.size.max(LARGEST_IGNORED);
        if is_log || entries.len() > LARGEST_FOLDER || self.bytes + bytes > repository.capacity / 10 {
            self.outgrown.insert(place.path);
            return;
        }
        self.bytes += bytes;
        self.covered.extend(entries.into_iter().map(|(path, _)| path));
        self.places.push(place);
    }
}

/// The files and folders that had a copy, and that are now left out as ignored.
pub fn among(differences: &[Difference]) -> impl Iterator<Item = &Path> {
    let is_hidden = |Difference { change, .. }: &&Difference| {
        let is_ignored = change.to.and_then(Version::uncopied).is_some_and(|now| now.reason == Reason::Ignored);
        is_ignored && change.from.is_some_and(|from| from.uncopied().is_none())
    };
    differences.iter().filter(is_hidden).map(|difference| &*difference.change.path)
}
