//! The second pass of a scan: copying what has changed. A changed folder is listed again, with its small subfolders.

use std::fs::Metadata;
use std::io;
use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::listing::{Listed, Lister, Outline, Shape, stamp_of};
use super::scope::Rules;
use crate::base::files;
use crate::workspace::changes::store::{Entry, Id, Reason, Repository, Tree, UNSETTLED, Uncopied, identity_of};

/// A run that is killed during a long copy leaves no more than this uncounted.
const COUNTED_EVERY: u64 = 8 << 20;

pub struct Copier<'a> {
    pub repository: &'a Repository,
    pub lister: Lister<'a>,
    /// Files are no longer copied once this process has written this many bytes.
    pub most_written: u64,
}

impl Copier<'_> {
    /// `None` if it has gone since it was listed. `rules` are those of the folder that holds it.
    pub fn store(&self, path: &Path, rules: &Rules, listed: &Listed, earlier: Option<Entry>) -> Result<Option<Entry>> {
        let Listed { metadata, stamp, shape, .. } = listed;
        let uncopied = |reason| Ok(Some(Entry::of_uncopied(Uncopied::of(metadata, reason))));
        let unchanged = earlier.filter(|earlier| earlier.stamp == *stamp && *stamp != UNSETTLED);
        let (tree, stamp) = match shape {
            Shape::LeftOut(reason) => return uncopied(*reason),
            Shape::File if unchanged.is_some() => return Ok(unchanged),
            Shape::File if !self.has_room_for(path, metadata) => return uncopied(Reason::NoRoom),
            Shape::File => (None, *stamp),
            Shape::Folder(_) if let Some(tree) = unchanged.and_then(|entry| entry.tree) => (Some(tree), *stamp),
            Shape::Folder(_) if path.is_symlink() => return Ok(None),
            Shape::Folder(outline) => match self.store_folder(path, rules, outline, earlier.and_then(|it| it.tree))? {
                Ok((tree, stamp)) => (Some(tree), stamp),
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                Err(_) => return uncopied(Reason::Unreadable),
            },
        };
        let Some(version) = self.repository.copy(path, metadata, self.repository.largest_file)? else {
            return Ok(None);
        };
        self.repository.count_growth(COUNTED_EVERY);
        Ok(Some(match version.uncopied() {
            Some(uncopied) => Entry::of_uncopied(uncopied),
            None => Entry { stamp, identity: identity_of(metadata), version, tree },
        }))
    }

    /// What is stored already needs none.
    fn has_room_for(&self, path: &Path, metadata: &Metadata) -> bool {
        let objects = &self.repository.objects;
        let is_stored =
            || files::read_bytes(path, metadata.len()).ok().flatten().is_some_and(|it| objects.has_blob(&it));
        objects.written() + metadata.len() <= self.most_written || metadata.is_symlink() || is_stored()
    }

    /// With its stamp, which is that of what was stored: the folder may have changed since it was outlined.
    fn store_folder(
        &self,
        path: &Path,
        outer: &Rules,
        outline: &Outline,
        earlier: Option<Id>,
    ) -> Result<io::Result<(Id, u64)>> {
        let (mut children, rules) = match self.lister.list(path, outer, outline) {
            Ok(listing) => listing,
            Err(error) => return Ok(Err(error)),
        };
        let objects = &self.repository.objects;
        let earlier = objects.get_tree(earlier).unwrap_or_default();
        let store = |child: &mut Listed| {
            let entry = self.store(&path.join(&child.name), &rules, child, earlier.get(&child.name).copied())?;
            child.stamp = entry.map_or(UNSETTLED, |entry| entry.stamp);
            Ok(entry.map(|entry| (child.name.clone(), entry)))
        };
        let tree = children.par_iter_mut().map(store).filter_map(Result::transpose).collect::<Result<Tree>>()?;
        Ok(Ok((objects.put_tree(&tree)?, stamp_of(&children))))
    }
}
