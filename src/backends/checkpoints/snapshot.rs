//! Copying what has changed since the last snapshot.

use std::fs;
use std::path::Path;

use anyhow::Result;
use gix_object::Kind;
use rayon::prelude::*;

use super::Repository;
use super::listing::{Listed, Shape};
use super::objects::Id;
use super::tree::{Entry, Node, Reason, Tree, UNSETTLED};
use crate::base::files;

const LATEST: &str = "latest";
const MOST_THREADS: usize = 8;

impl Repository {
    pub fn snapshot(&self) -> Result<Id> {
        // A pool of its own, so that an idle omp has none.
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
            let (stamp, children) = self.list()?;
            let (_held, latest) = (self.hold()?, self.latest());
            if let Some((id, _)) = latest.filter(|&(_, earlier)| earlier == stamp && stamp != UNSETTLED) {
                return Ok(id);
            }
            let id = self.store_folder(&self.root, children, latest.map(|(id, _)| id));
            self.count_growth();
            let id = id?;
            files::replace(&self.folder.join(LATEST), serde_json::to_string(&(id, stamp))?.as_bytes())?;
            Ok(id)
        })
    }

    /// With its stamp.
    pub(super) fn latest(&self) -> Option<(Id, u64)> {
        serde_json::from_str(&self.note(LATEST)?).ok().filter(|&(id, _)| self.objects.size(id) > 0)
    }

    fn store_folder(&self, path: &Path, children: Vec<Listed>, earlier: Option<Id>) -> Result<Id> {
        let earlier = earlier.and_then(|id| self.objects.get_tree(id).ok()).unwrap_or_default();
        let store = |Listed { name, stamp, shape }| {
            let node = self.store(&path.join(&name), stamp, shape, earlier.get(&name));
            node.map(|node| node.map(|node| (name, Entry { stamp, node }))).transpose()
        };
        self.objects.put_tree(&children.into_par_iter().filter_map(store).collect::<Result<Tree>>()?)
    }

    /// `None` if it has gone since it was listed.
    fn store(&self, path: &Path, stamp: u64, shape: Shape, earlier: Option<&Entry>) -> Result<Option<Node>> {
        let is_same = earlier.is_some_and(|earlier| earlier.stamp == stamp && stamp != UNSETTLED);
        Ok(Some(match (shape, earlier.map(|earlier| earlier.node)) {
            (Shape::Skipped(reason), _) => Node::Skipped(reason),
            (Shape::File { mode }, Some(Node::File { blob, .. })) if is_same => Node::File { mode, blob },
            (Shape::Link, Some(link @ Node::Link { .. })) if is_same => link,
            (Shape::Folder { mode, .. }, Some(Node::Folder { tree, .. })) if is_same => Node::Folder { mode, tree },
            (Shape::Folder { mode, children }, earlier) => {
                let earlier = if let Some(Node::Folder { tree, .. }) = earlier { Some(tree) } else { None };
                Node::Folder { mode, tree: self.store_folder(path, children, earlier)? }
            }
            (Shape::File { mode }, _) => match files::read_bytes(path, self.largest_file) {
                Ok(Some(bytes)) => Node::File { mode, blob: self.objects.put(Kind::Blob, &bytes)? },
                Ok(None) => return Ok(None),
                Err(_) => Node::Skipped(Reason::Unreadable),
            },
            (Shape::Link, _) => match fs::read_link(path) {
                Ok(target) => {
                    Node::Link { target: self.objects.put(Kind::Blob, target.as_os_str().as_encoded_bytes())? }
                }
                Err(_) => Node::Skipped(Reason::Unreadable),
            },
        }))
    }
}
