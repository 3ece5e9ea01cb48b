//! A copy of the workspace that can be changed path by path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::workspace::changes::store::{Entry, Objects, Tree, UNSETTLED};

/// The folders that are looked into stay in memory, and are written back only on [`Self::close`]. So a change costs the
/// same in a folder of any size.
pub struct Snapshot {
    root: PathBuf,
    /// `None` if the workspace is not there.
    top: Option<Entry>,
    open: BTreeMap<PathBuf, OpenFolder>,
}

struct OpenFolder {
    tree: Tree,
    is_changed: bool,
}

impl Snapshot {
    pub fn new(root: &Path, top: Option<Entry>) -> Self {
        Self { root: root.into(), top, open: BTreeMap::new() }
    }

    /// A folder's tree and stamp are out of date until it has been closed.
    pub fn get(&mut self, objects: &Objects, path: &Path) -> Result<Option<Entry>> {
        let Some((folder, name)) = self.split(path) else { return Ok(self.top) };
        Ok(self.folder(objects, folder)?.and_then(|folder| folder.tree.get(name).copied()))
    }

    /// Does nothing if the copy has no folder to hold it. What is open below `path` must have been closed.
    pub fn set(&mut self, objects: &Objects, path: &Path, entry: Option<Entry>) -> Result<()> {
        let Some((folder, name)) = self.split(path) else {
            self.top = entry;
            return Ok(());
        };
        if let Some(folder) = self.folder(objects, folder)? {
            let earlier = match entry {
                Some(entry) => folder.tree.insert(name.into(), entry),
                None => folder.tree.remove(name),
            };
            folder.is_changed |= earlier != entry;
        }
        Ok(())
    }

    /// Writes back the open folders at and below `path`, and gives its entry.
    pub fn close(&mut self, objects: &Objects, path: &Path) -> Result<Option<Entry>> {
        let below = self.open.range(path.to_owned()..).map(|(folder, _)| folder);
        let below: Vec<_> = below.take_while(|folder| folder.starts_with(path)).cloned().collect();
        for folder in below.iter().rev() {
            if let Some(OpenFolder { tree, is_changed: true }) = self.open.remove(folder) {
                let tree = Some(objects.put_tree(&tree)?);
                let entry = self.get(objects, folder)?.map(|entry| Entry { tree, stamp: UNSETTLED, ..entry });
                self.set(objects, folder, entry)?;
            }
        }
        self.get(objects, path)
    }

    /// `None` for the root.
    fn split<'a>(&self, path: &'a Path) -> Option<(&'a Path, &'a std::ffi::OsStr)> {
        path.parent().zip(path.file_name()).filter(|_| path != self.root)
    }

    fn folder(&mut self, objects: &Objects, path: &Path) -> Result<Option<&mut OpenFolder>> {
        if !self.open.contains_key(path) {
            let Some(tree) = self.get(objects, path)?.and_then(|entry| entry.tree) else { return Ok(None) };
            self.open.insert(path.into(), OpenFolder { tree: objects.get_tree(Some(tree))?, is_changed: false });
        }
        Ok(self.open.get_mut(path))
    }
}
