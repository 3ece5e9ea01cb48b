//! Copying the paths that a call names, before it runs and after. This is all there is to a file tool's changes. For a
//! command it reaches what the copy of the workspace does not.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::rescue::Rescue;
use super::scope::LARGEST_IGNORED;
use crate::base::spelling::Spelling;
use crate::workspace::changes::store::{
    Change, Difference, LARGEST_SINGLE, Reason, Repository, Uncopied, Version, identity_of, is_folder,
};

/// Of the files that one command names. Together they may be as large as the largest file that is copied.
const MOST_FILES: usize = 200;

/// What was at some paths before a call, with its identity.
#[derive(Default)]
pub struct Named {
    before: BTreeMap<PathBuf, (Option<Version>, u64)>,
    /// The paths by which a file tool reaches these, where it spells a folder otherwise. For a moment after the write, a
    /// disk on FUSE shows the new content under no other spelling.
    reached_by: BTreeMap<PathBuf, PathBuf>,
    /// A file tool's files are copied at any size.
    is_exact: bool,
    /// It holds the files that were too large or too many to copy.
    pub rescue: Option<Arc<Rescue>>,
}

impl Named {
    /// With the folders that writing would create.
    pub fn exactly(repository: &Repository, paths: &[PathBuf]) -> Result<Self> {
        let spelling = Spelling::below(&repository.root);
        let mut named = Self { is_exact: true, ..Self::default() };
        for path in paths {
            let listed = spelling.of(path);
            // Writing a file may give it the spelling that the tool used.
            let written = listed.with_file_name(path.file_name().unwrap_or_default());
            if written != *path {
                named.reached_by.insert(written.clone(), path.clone());
            }
            let missing = listed.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err());
            for path in missing.chain([&*written, &*listed]) {
                if !named.before.contains_key(path) {
                    named.add(path, repository.version_at(path, &spelling)?);
                }
            }
        }
        Ok(named)
    }

    /// A folder is copied whole, or not at all.
    pub fn as_far_as_small(repository: &Repository, paths: &[PathBuf]) -> Result<Self> {
        let mut named = Self::default();
        let mut bytes = 0;
        for path in paths.iter().filter(|path| !repository.is_private(path)) {
            let Ok(metadata) = path.symlink_metadata() else {
                named.add(path, None);
                continue;
            };
            let room = MOST_FILES.saturating_sub(named.before.len());
            let all = entries_of(path, room + 1);
            let size: u64 = all.iter().filter(|(_, it)| it.is_file()).map(|(_, it)| it.len()).sum();
            let is_barred = |(path, _): &(PathBuf, Metadata)| path.ends_with(".git") || repository.is_private(path);
            if all.len() > room || bytes + size > repository.largest_file || all.iter().any(is_barred) {
                named.add(path, Some(Version::Uncopied(Uncopied::of(&metadata, reason_for(repository, path)))));
                continue;
            }
            bytes += size;
            for (path, metadata) in all {
                named.add(&path, repository.copy(&path, &metadata, repository.largest_file)?);
            }
        }
        Ok(named)
    }

    fn add(&mut self, path: &Path, version: Option<Version>) {
        let identity = path.symlink_metadata().map_or(0, |metadata| identity_of(&metadata));
        self.before.entry(path.into()).or_insert((version, identity));
    }

    /// In place of whatever was noted for `path`.
    pub fn set(&mut self, path: &Path, metadata: &Metadata, version: Option<Version>) {
        self.before.insert(path.into(), (version, identity_of(metadata)));
    }

    /// Whether undo could bring back what was at `path`, or it was not there.
    pub fn has_kept(&self, path: &Path) -> bool {
        let is_kept = |version: Option<Version>| {
            version.and_then(Version::uncopied).is_none_or(|it| it.reason == Reason::Rescued)
        };
        self.before.get(path).is_some_and(|(version, _)| is_kept(*version))
    }

    /// For the job that the call becomes, which may not have removed anything yet.
    pub fn for_job(&self) -> Self {
        Self { rescue: self.rescue.clone(), ..Self::default() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.before.keys()
    }

    pub fn contains(&self, path: &Path) -> bool {
        self.before.contains_key(path)
    }

    /// As a record keeps it while the call runs.
    pub fn to_changes(&self) -> Vec<Change> {
        self.before.iter().map(|(path, (from, _))| Change::new(path, *from, None)).collect()
    }

    pub fn from_changes(changes: Vec<Change>, is_exact: bool) -> Self {
        let before = changes.into_iter().map(|change| (change.path, (change.from, 0))).collect();
        Self { before, is_exact, ..Self::default() }
    }

    pub fn differences(&self, repository: &Repository) -> Result<Vec<Difference>> {
        let changes = self.after(repository)?.into_iter().zip(self.before.values());
        let changed = changes.filter(|(change, _)| change.from != change.to);
        Ok(changed.map(|(change, &(_, old_identity))| Difference { change, old_identity }).collect())
    }

    /// Each path with what is there now, changed or not.
    pub fn after(&self, repository: &Repository) -> Result<Vec<Change>> {
        let spelling = Spelling::below(&repository.root);
        let mut changes = Vec::new();
        let mut copies = 0;
        for (path, &(from, _)) in &self.before {
            let to = match (Repository::metadata_at(path, &spelling)?, from.and_then(Version::uncopied)) {
                (None, _) => None,
                (Some(now), _) if self.is_exact => {
                    repository.copy(self.reached_by.get(path).unwrap_or(path), &now, LARGEST_SINGLE)?
                }
                (Some(now), Some(before)) if before.reason == Reason::Rescued => {
                    let uncopied = Uncopied::of(&now, before.reason);
                    // A plain copy has an identity of its own.
                    if uncopied.stamp == before.stamp {
                        from
                    } else if copies < MOST_FILES && !now.is_dir() {
                        copies += 1;
                        repository.copy(path, &now, LARGEST_IGNORED)?
                    } else {
                        Some(Version::Uncopied(uncopied))
                    }
                }
                (Some(now), Some(before)) => Some(Version::Uncopied(Uncopied::of(&now, before.reason))),
                // What a new folder holds has not been named.
                (Some(now), None) if now.is_dir() && !is_folder(from) => {
                    Some(Version::Uncopied(Uncopied::of(&now, reason_for(repository, path))))
                }
                (Some(now), None) => repository.copy(path, &now, repository.largest_file)?,
            };
            changes.push(Change::new(path, from, to));
        }
        Ok(changes)
    }
}

fn reason_for(repository: &Repository, path: &Path) -> Reason {
    if path.starts_with(&repository.root) { Reason::Large } else { Reason::Outside }
}

/// `path` itself and the first of what is in it.
pub fn entries_of(path: &Path, most: usize) -> Vec<(PathBuf, Metadata)> {
    let mut found = Vec::new();
    let mut waiting = vec![path.to_owned()];
    while let Some(path) = waiting.pop().filter(|_| found.len() < most) {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        if metadata.is_dir() {
            waiting.extend(path.read_dir().into_iter().flatten().flatten().take(most).map(|entry| entry.path()));
        }
        found.push((path, metadata));
    }
    found
}
