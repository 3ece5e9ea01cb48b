//! A folder as a git tree. Git keeps little about a file, so each name has the rest before it:
//! `TAG STAMP:IDENTITY:MORE NAME`. Format 1 has only the stamp. The stamps make the last copy the cache of the next.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use gix_object::bstr::ByteSlice;
use gix_object::tree::{EntryKind, EntryRef};
use gix_object::{Kind, TreeRef, WriteTo};

use super::{Change, Id, Objects, Uncopied, Version};

pub type Tree = BTreeMap<OsString, Entry>;

#[derive(Clone, Copy, PartialEq)]
pub struct Entry {
    /// While it stays the same and is not [`UNSETTLED`], so does the content. A folder's stands for all that is in it.
    pub stamp: u64,
    /// 0 if it is not known.
    pub identity: u64,
    pub version: Version,
    /// What a folder holds.
    pub tree: Option<Id>,
}

/// The stamp of something so new that it could change again within the same tick of the clock.
pub const UNSETTLED: u64 = 0;
const FOLDER_MARK: &str = "folder";

/// A change, with the identity of the file that was there before.
pub struct Difference {
    pub change: Change,
    pub old_identity: u64,
}

impl Entry {
    pub fn of_root(tree: Id, stamp: u64) -> Self {
        Self { stamp, identity: 0, version: Version::Folder { mode: 0, attributes: None }, tree: Some(tree) }
    }

    pub fn of_uncopied(uncopied: Uncopied) -> Self {
        Self { stamp: uncopied.stamp, identity: uncopied.identity, version: Version::Uncopied(uncopied), tree: None }
    }

    fn parse(stored: &EntryRef) -> Option<(OsString, Self)> {
        let mut words = stored.filename.splitn_str(3, " ");
        let tag = words.next()?.to_str().ok()?;
        let mut facts = words.next()?.to_str().ok()?.split(':');
        let name = words.next()?.to_os_str_lossy().into_owned();
        let stamp = u64::from_str_radix(facts.next()?, 16).ok()?;
        let identity = u64::from_str_radix(facts.next().unwrap_or("0"), 16).ok()?;
        let more = facts.next().unwrap_or_default();
        let attributes = more.parse().ok().map(Id);
        let id = Id(stored.oid.to_owned());
        let version = match (stored.mode.kind(), u32::from_str_radix(tag, 8)) {
            (EntryKind::Link, _) => Version::Link { target: id, attributes },
            (EntryKind::Tree, Ok(mode)) => Version::Folder { mode, attributes },
            (_, Ok(mode)) => Version::File { mode, blob: id, attributes },
            _ => Version::Uncopied(Uncopied {
                reason: tag.parse().ok()?,
                is_folder: more == FOLDER_MARK,
                identity,
                stamp,
            }),
        };
        let tree = stored.mode.is_tree().then_some(id);
        Some((name, Self { stamp, identity, version, tree }))
    }
}

impl Objects {
    pub fn put_tree(&self, tree: &Tree) -> Result<Id> {
        let mut entries = Vec::with_capacity(tree.len());
        for (name, Entry { stamp, identity, version, tree }) in tree {
            let (kind, tag, id) = match *version {
                Version::File { mode, blob, .. } => (EntryKind::Blob, format!("{mode:o}"), blob),
                Version::Link { target, .. } => (EntryKind::Link, "link".into(), target),
                Version::Folder { mode, .. } => (EntryKind::Tree, format!("{mode:o}"), tree.context("it has no tree")?),
                Version::Uncopied(it) => (EntryKind::Blob, <&str>::from(it.reason).into(), self.put_blob(b"")?),
            };
            let more = match version.uncopied() {
                Some(uncopied) if uncopied.is_folder => FOLDER_MARK.into(),
                _ => version.attributes().map(String::from).unwrap_or_default(),
            };
            let facts = format!("{tag} {stamp:x}:{identity:x}:{more} ");
            let filename = [facts.as_bytes(), name.as_encoded_bytes()].concat().into();
            entries.push(gix_object::tree::Entry { mode: kind.into(), filename, oid: id.0 });
        }
        entries.sort();
        let mut bytes = Vec::new();
        gix_object::Tree { entries }.write_to(&mut bytes)?;
        self.put(Kind::Tree, &bytes)
    }

    /// Empty for `None`.
    pub fn get_tree(&self, id: Option<Id>) -> Result<Tree> {
        let Some(id) = id else { return Ok(Tree::new()) };
        let bytes = self.get(id)?;
        let entries = TreeRef::from_bytes(&bytes, id.0.kind())?.entries;
        entries.iter().map(Entry::parse).collect::<Option<_>>().context("its copy is damaged")
    }

    /// Adds what differs between two entries for `path`, a folder before what is in it.
    pub fn compare(
        &self,
        path: &Path,
        old: Option<Entry>,
        new: Option<Entry>,
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        let is_same_one = old.zip(new).is_some_and(|(old, new)| old.identity == new.identity || old.identity == 0);
        let from = old.map(|entry| entry.version);
        let to = new.map(|entry| entry.version);
        // It was there all along, and is only now being copied.
        if let Some(uncopied) = from.and_then(Version::uncopied).filter(|_| is_same_one)
            && let Some(now) = to.filter(|now| now.uncopied().is_none())
        {
            let is_unchanged = |now: std::fs::Metadata| Uncopied::of(&now, uncopied.reason) == uncopied;
            if matches!(now, Version::Folder { .. }) || path.symlink_metadata().is_ok_and(is_unchanged) {
                return Ok(());
            }
        }
        if from != to {
            let old_identity = old.map_or(0, |entry| entry.identity);
            found.push(Difference { change: Change::new(path, from, to), old_identity });
        }
        // What it holds is out of sight now, and not deleted.
        if is_same_one && to.and_then(Version::uncopied).is_some() {
            return Ok(());
        }
        self.compare_trees(path, old.and_then(|entry| entry.tree), new.and_then(|entry| entry.tree), found)
    }

    pub fn compare_trees(
        &self,
        folder: &Path,
        old: Option<Id>,
        new: Option<Id>,
        found: &mut Vec<Difference>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let old = self.get_tree(old)?;
        let new = self.get_tree(new)?;
        for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.compare(&folder.join(name), old.get(name).copied(), new.get(name).copied(), found)?;
        }
        Ok(())
    }

    /// Visits all that a tree holds, at every depth.
    pub fn walk(&self, folder: &Path, tree: Option<Id>, visit: &mut dyn FnMut(&Path, &Entry)) -> Result<()> {
        for (name, entry) in self.get_tree(tree)? {
            let path = folder.join(name);
            visit(&path, &entry);
            self.walk(&path, entry.tree, visit)?;
        }
        Ok(())
    }
}
