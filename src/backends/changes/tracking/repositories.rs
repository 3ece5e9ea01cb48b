//! Following the git repositories in and around the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use crate::backends::changes::git::{Git, GitChange, GitView, differing};
use crate::backends::changes::store::{Objects, Repository, changed_at, hash};

#[derive(Default)]
pub struct Repositories {
    /// By their top folders.
    views: BTreeMap<PathBuf, GitView>,
    /// Those that have left their place, and may turn up in another.
    departed: Vec<GitView>,
    /// For each top folder, a stamp of its own list of what to ignore.
    excludes: BTreeMap<PathBuf, u64>,
}

#[derive(Default)]
pub struct News {
    pub changes: Vec<GitChange>,
    /// What git tracks and a rule would ignore, in the repositories whose index has changed.
    pub tracked_ignored: BTreeSet<PathBuf>,
    pub has_new_rules: bool,
}

impl Repositories {
    pub fn views(&self) -> Vec<GitView> {
        self.views.values().cloned().collect()
    }

    pub fn tops(&self) -> Vec<PathBuf> {
        self.views.keys().cloned().collect()
    }

    pub fn readable_tops(&self) -> Vec<PathBuf> {
        self.views.values().filter(|view| view.state.is_some()).map(|view| view.top.clone()).collect()
    }

    pub fn knows(&self, top: &Path) -> bool {
        self.views.contains_key(top)
    }

    /// Whether a pruning has spared all that the views refer to.
    pub fn are_stored(&self, objects: &Objects) -> bool {
        self.views.values().flat_map(GitView::objects).all(|id| objects.size(id) > 0)
    }

    pub fn forget_departed(&mut self) {
        self.departed.clear();
    }

    /// Looks at the repositories that are, or were, at these top folders.
    pub fn look_at(&mut self, objects: &Objects, tops: Vec<PathBuf>) -> Result<News> {
        let mut news = News::default();
        let mut present = Vec::new();
        for top in tops {
            let identity = Git(&top).identity();
            if self.views.get(&top).is_some_and(|view| Some(view.identity) != identity) {
                self.departed.extend(self.views.remove(&top));
            }
            present.extend(identity.map(|identity| (top, identity)));
        }
        for (top, identity) in present {
            let git = Git(&top);
            let excludes = git.excludes_file().metadata().map_or(0, |file| hash((changed_at(&file), file.len())));
            news.has_new_rules |= self.excludes.insert(top.clone(), excludes).is_some_and(|old| old != excludes);
            let stamp = git.stamp().hash;
            let in_place = self.views.get(&top);
            if in_place.is_some_and(|view| view.stamp == stamp) {
                continue;
            }
            let moved = self.departed.iter().rfind(|view| view.identity == identity);
            let earlier = in_place.or(moved).map(|view| view.state);
            let state = git.state(objects)?;
            if state.is_some()
                && in_place.and_then(|view| view.state).map(|old| old.index) != state.map(|new| new.index)
            {
                news.tracked_ignored.extend(git.tracked_ignored());
            }
            // One that git could not read before is not new for all that.
            if let Some(to) = state.filter(|_| earlier != Some(state) && earlier != Some(None)) {
                news.changes.push(GitChange {
                    top: top.clone(),
                    identity,
                    from: earlier.flatten(),
                    to,
                    obstacle: None,
                });
            }
            self.views.insert(top.clone(), GitView { top, identity, stamp, state });
        }
        Ok(news)
    }
}

/// Names a file outside the workspace that changed along with HEAD, if there is one. Undo has no copy of it.
pub fn note_outside(repository: &Repository, change: &mut GitChange, since: SystemTime) -> Result<()> {
    let objects = &repository.objects;
    let Some(from) = change.from.filter(|_| !change.top.starts_with(&repository.root)) else { return Ok(()) };
    if from.refs(objects)?.commit() == change.to.refs(objects)?.commit() {
        return Ok(());
    }
    let old = from.index(objects)?;
    let new = change.to.index(objects)?;
    let was_touched = |path: &Path| {
        let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
        nearest.is_some_and(|metadata| changed_at(&metadata) >= since)
    };
    let mut paths = differing(&old, &new).into_iter().map(|path| change.top.join(path.to_path_lossy()));
    let outside = paths.find(|path| !path.starts_with(&repository.root) && was_touched(path));
    let name = outside.map(|path| repository.name(&path));
    change.obstacle = name.map(|name| format!("git changed {name}, which is outside this folder and has no copy"));
    Ok(())
}
