//! Following the git repositories in and around the workspace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::workspace::changes::git::{Git, GitChange, GitView, Stamp};
use crate::workspace::changes::store::{Objects, changed_at, hash};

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
    /// One may leave the state as it was, as `git reset --hard` does, and still have changed files.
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
            let Stamp { hash: stamp, refs_changed, .. } = git.stamp();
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
            let has_acted = earlier != Some(state) || in_place.is_some_and(|view| view.refs_changed != refs_changed);
            if let Some(to) = state.filter(|_| has_acted && earlier != Some(None)) {
                news.changes.push(GitChange {
                    top: top.clone(),
                    identity,
                    from: earlier.flatten(),
                    to,
                    obstacle: None,
                });
            }
            self.views.insert(top.clone(), GitView { top, identity, stamp, refs_changed, state });
        }
        Ok(news)
    }
}
