//! Copying what has changed since the last snapshot. A changed folder is listed a second time, with its small subfolders.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result};
use gix_object::Kind;
use rayon::prelude::*;

use super::Repository;
use super::listing::{Listed, Outline, Rules, Shape, Survey, Walk, stamp_of};
use super::objects::Id;
use super::tree::{Entry, Node, Reason, Tree, UNSETTLED};
use crate::base::files;

const LATEST: &str = "latest";
const MOST_THREADS: usize = 8;

impl Repository {
    pub fn snapshot(&self) -> Result<Id> {
        // A pool of its own, so that an idle omp has none.
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| self.copy(self.survey()?))
    }

    pub(super) fn copy(&self, Survey { outline, walk, rules }: Survey) -> Result<Id> {
        let (_held, latest) = (self.hold()?, self.latest());
        if let Some((id, _)) = latest.filter(|&(_, earlier)| earlier == outline.stamp && earlier != UNSETTLED) {
            return Ok(id);
        }
        let stored = self.store_folder(&walk, &self.root, &rules, &outline, latest.map(|(id, _)| id));
        self.count_growth();
        let (id, stamp) = stored?.with_context(|| format!("cannot list {}", self.root.display()))?;
        files::replace(&self.folder.join(LATEST), serde_json::to_string(&(id, stamp))?.as_bytes())?;
        Ok(id)
    }

    /// With its stamp.
    pub(super) fn latest(&self) -> Option<(Id, u64)> {
        serde_json::from_str(&self.note(LATEST)?).ok().filter(|&(id, _)| self.objects.size(id) > 0)
    }

    /// With its stamp, which is that of what was stored: the folder may have changed since it was outlined.
    fn store_folder(
        &self,
        walk: &Walk,
        path: &Path,
        rules: &Rules,
        outline: &Outline,
        earlier: Option<Id>,
    ) -> Result<io::Result<(Id, u64)>> {
        let (mut children, rules) = match walk.list(path, rules, outline) {
            Ok(listing) => listing,
            Err(error) => return Ok(Err(error)),
        };
        let earlier = earlier.and_then(|id| self.objects.get_tree(id).ok()).unwrap_or_default();
        let store = |child: &mut Listed| {
            let entry = self.store(walk, &path.join(&child.name), &rules, child, earlier.get(&child.name))?;
            child.stamp = entry.map_or(UNSETTLED, |entry| entry.stamp);
            Ok(entry.map(|entry| (child.name.clone(), entry)))
        };
        let tree = children.par_iter_mut().map(store).filter_map(Result::transpose).collect::<Result<Tree>>()?;
        Ok(Ok((self.objects.put_tree(&tree)?, stamp_of(&children))))
    }

    /// `None` if it has gone since it was listed.
    fn store(
        &self,
        walk: &Walk,
        path: &Path,
        rules: &Rules,
        listed: &Listed,
        earlier: Option<&Entry>,
    ) -> Result<Option<Entry>> {
        let mut stamp = listed.stamp;
        let is_same = earlier.is_some_and(|earlier| earlier.stamp == stamp && stamp != UNSETTLED);
        let node = match (&listed.shape, earlier.map(|earlier| earlier.node)) {
            (&Shape::Skipped(reason), _) => Node::Skipped(reason),
            (&Shape::File { mode }, Some(Node::File { blob, .. })) if is_same => Node::File { mode, blob },
            (Shape::Link, Some(link @ Node::Link { .. })) if is_same => link,
            (&Shape::Folder { mode, .. }, Some(Node::Folder { tree, .. })) if is_same => Node::Folder { mode, tree },
            (Shape::Folder { .. }, _) if path.is_symlink() => return Ok(None),
            (&Shape::Folder { mode, ref outline }, earlier) => {
                let earlier = if let Some(Node::Folder { tree, .. }) = earlier { Some(tree) } else { None };
                let stored = self.store_folder(walk, path, rules, outline, earlier)?;
                stamp = stored.as_ref().map_or(UNSETTLED, |&(_, stamp)| stamp);
                match stored {
                    Ok((tree, _)) => Node::Folder { mode, tree },
                    Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
                    Err(_) => Node::Skipped(Reason::Unreadable),
                }
            }
            (&Shape::File { mode }, _) => match files::read_bytes(path, self.largest_file) {
                Ok(Some(bytes)) => {
                    walk.copied.add(1, bytes.len() as u64);
                    walk.copied.check(self.capacity)?;
                    Node::File { mode, blob: self.objects.put(Kind::Blob, &bytes)? }
                }
                Ok(None) => return Ok(None),
                Err(_) => Node::Skipped(Reason::Unreadable),
            },
            (Shape::Link, _) => match fs::read_link(path) {
                Ok(target) => {
                    Node::Link { target: self.objects.put(Kind::Blob, target.as_os_str().as_encoded_bytes())? }
                }
                Err(_) => Node::Skipped(Reason::Unreadable),
            },
        };
        Ok(Some(Entry { stamp, node }))
    }
}
