//! What differs between two moments, path by path.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gix_object::Kind;
use serde::{Deserialize, Serialize};

use super::listing::mode_of;
use super::objects::Id;
use super::tree::{Entry, Node, Tree};
use super::{Record, Repository};
use crate::base::files;
use crate::base::spelling::Spelling;

/// Far above any file that `edit` takes.
const LARGEST_SINGLE: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    File { mode: u32, blob: Id },
    Link { target: Id },
    Folder { mode: u32 },
}

/// `None` is for nothing at that path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "super::record::any_path")]
    pub path: PathBuf,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

#[derive(Default)]
pub struct Changes {
    pub covered: Vec<Change>,
    /// What changed and has no copy, with the reason.
    pub uncovered: Vec<(PathBuf, String)>,
}

pub(super) fn is_folder(version: Option<Version>) -> bool {
    matches!(version, Some(Version::Folder { .. }))
}

impl Change {
    pub fn is_of_folder(&self) -> bool {
        [self.from, self.to].into_iter().all(|version| version.is_none() || is_folder(version))
    }
}

impl Repository {
    pub fn changes(&self, record: &Record) -> Result<Changes> {
        let mut changes = Changes::default();
        let trees = record.before.zip(record.after);
        if let Some((before, after)) = trees {
            self.compare(&self.root, Some(before), Some(after), &mut changes)?;
        }
        for change in &record.files {
            let is_known = |tree| self.knows(tree, &change.path);
            if !trees.map_or(Ok(false), |(before, after)| anyhow::Ok(is_known(before)? && is_known(after)?))? {
                changes.uncovered.retain(|(path, _)| *path != change.path);
                changes.covered.extend((change.from != change.to).then(|| change.clone()));
            }
        }
        Ok(changes)
    }

    fn compare(&self, folder: &Path, before: Option<Id>, after: Option<Id>, changes: &mut Changes) -> Result<()> {
        if before == after {
            return Ok(());
        }
        let open = |tree: Option<Id>| tree.map_or(Ok(Tree::new()), |tree| self.objects.get_tree(tree));
        let (before, after) = (open(before)?, open(after)?);
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let (path, sides) = (folder.join(name), [before.get(name), after.get(name)]);
            let reason = |entry: &Entry| if let Node::Skipped(reason) = entry.node { Some(reason) } else { None };
            if let Some(reason) = sides.into_iter().flatten().find_map(reason) {
                let [old, new] = sides.map(|entry| entry.map(|entry| entry.stamp));
                changes.uncovered.extend((old != new).then(|| (path, reason.describe().into())));
                continue;
            }
            let [(from, inside_before), (to, inside_after)] = sides.map(|entry| match entry.map(|entry| entry.node) {
                Some(Node::File { mode, blob }) => (Some(Version::File { mode, blob }), None),
                Some(Node::Link { target }) => (Some(Version::Link { target }), None),
                Some(Node::Folder { mode, tree }) => (Some(Version::Folder { mode }), Some(tree)),
                _ => (None, None),
            });
            changes.covered.extend((from != to).then(|| Change { path: path.clone(), from, to }));
            self.compare(&path, inside_before, inside_after, changes)?;
        }
        Ok(())
    }

    /// Whether a snapshot says what was at `path`, be it nothing.
    fn knows(&self, mut tree: Id, path: &Path) -> Result<bool> {
        let Ok(inside) = path.strip_prefix(&self.root) else { return Ok(false) };
        for name in inside {
            match self.objects.get_tree(tree)?.get(name).map(|entry| entry.node) {
                Some(Node::Skipped(_)) => return Ok(false),
                Some(Node::Folder { tree: inner, .. }) => tree = inner,
                _ => break,
            }
        }
        Ok(true)
    }

    /// What is at `path` now, which is copied. Nothing is behind a link to a folder, or under another spelling.
    pub(super) fn version_of(&self, path: &Path, spelling: &Spelling) -> Result<Option<Version>> {
        let metadata = match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => return Ok(None),
            _ if path.ancestors().skip(1).any(Path::is_symlink) => return Ok(None),
            found => found?,
        };
        if spelling.of(path) != path {
            return Ok(None);
        }
        let mode = mode_of(&metadata);
        Ok(Some(if metadata.is_dir() {
            Version::Folder { mode }
        } else if metadata.is_symlink() {
            Version::Link { target: self.objects.put(Kind::Blob, fs::read_link(path)?.as_os_str().as_encoded_bytes())? }
        } else {
            let bytes = files::read_bytes(path, LARGEST_SINGLE)?.context("it has just gone")?;
            Version::File { mode, blob: self.objects.put(Kind::Blob, &bytes)? }
        }))
    }

    /// A file's bytes, or where a link leads.
    pub fn content(&self, version: Option<Version>) -> Result<Vec<u8>> {
        version.and_then(Version::object).map_or(Ok(Vec::new()), |id| self.objects.get(id))
    }
}

impl Version {
    pub(super) fn object(self) -> Option<Id> {
        match self {
            Self::File { blob: id, .. } | Self::Link { target: id } => Some(id),
            Self::Folder { .. } => None,
        }
    }
}
