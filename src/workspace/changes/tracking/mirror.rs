//! Keeping a copy of the workspace up to date, and saying what has changed each time.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::hidden::{self, Hidden};
use super::listing::{Census, Lister, Outline, OverCapacity};
use super::repositories::Repositories;
use super::scan::Copier;
use super::scope::{RULES_FILE, Rules, Scope, repository_around};
use super::snapshot::Snapshot;
use super::watch::Watcher;
use crate::base::spelling::Spelling;
use crate::workspace::changes::git::{self, Git, GitChange};
use crate::workspace::changes::store::{
    Difference, Entry, Held, Id, Reason, Repository, Version, identity_of, mode_of,
};

const MOST_THREADS: usize = 8;
/// Each of these is looked at on every call, so with more of them the workspace might as well be scanned.
const MOST_HARD_LINKED: usize = 1000;

/// The workspace as one session last saw it. With a watcher it looks only at the paths that have changed; without one,
/// or after events were lost, it scans everything. Its caller holds the repository, so that nothing is pruned meanwhile.
pub struct Mirror {
    repository: Arc<Repository>,
    snapshot: Snapshot,
    scope: Scope,
    /// The rules within the folders that have been looked into.
    rules: BTreeMap<PathBuf, Rules>,
    pub watcher: Option<Arc<Watcher>>,
    pub repositories: Repositories,
    hard_linked: BTreeSet<PathBuf>,
    /// What was covered at the last survey though a rule has hidden it.
    hidden: BTreeSet<PathBuf>,
    /// The copy departs from the rules or lacks files for want of room, so the next turn must begin afresh.
    needs_survey: bool,
    /// As it was when the copy was last stored.
    last_pruning: Option<String>,
    most_written: u64,
    /// Of its own, so that an idle omp has no threads.
    pool: Option<rayon::ThreadPool>,
}

/// What one look has found.
#[derive(Default)]
pub struct Found {
    pub differences: Vec<Difference>,
    pub git: Vec<GitChange>,
    pub held: Held,
    pub rewritten_arrivals: BTreeSet<PathBuf>,
    /// Files in ignored folders that git has begun to track. They have no earlier copy to differ from.
    pub newly_tracked: Vec<PathBuf>,
    /// Found by a scan, and not yet looked at.
    tops: Vec<PathBuf>,
    has_new_hard_links: bool,
}

impl Mirror {
    /// It starts from `top`, an earlier copy, and is of no use until it has been brought up to date.
    pub fn new(repository: Arc<Repository>, top: Option<Entry>, watches: bool) -> Self {
        Self {
            snapshot: Snapshot::new(&repository.root, top),
            scope: Scope::of(&repository.root),
            rules: BTreeMap::new(),
            watcher: watches.then(Watcher::new).flatten().map(Arc::new),
            repositories: Repositories::default(),
            hard_linked: BTreeSet::new(),
            hidden: BTreeSet::new(),
            needs_survey: true,
            last_pruning: None,
            most_written: u64::MAX,
            pool: None,
            repository,
        }
    }

    /// Brings the copy up to date for a new turn, and returns its tree. It fails if the workspace is too large.
    pub fn catch_up(&mut self) -> Result<Option<Id>> {
        let repository = self.repository.clone();
        let in_project = !repository.home.starts_with(&repository.root);
        ensure!(in_project, "omp works in your home folder or above it. Start it in a project");
        let tree = self.snapshot.close(&repository.objects, &repository.root)?.and_then(|top| top.tree);
        let latest = repository.latest();
        if repository.last_pruning() != self.last_pruning && latest.and_then(|latest| latest.tree) != tree {
            self.snapshot = Snapshot::new(&repository.root, latest);
            self.needs_survey = true;
        }
        if !self.repositories.are_stored(&repository.objects) {
            self.repositories = Repositories::default();
            self.needs_survey = true;
        }
        self.needs_survey = self.needs_survey || Hidden::load(&repository).covered != self.hidden;
        self.allow_growth();
        if !self.needs_survey && self.watcher.is_some() {
            self.refresh(false)?;
        }
        if self.needs_survey || self.watcher.is_none() {
            self.survey()?;
        }
        self.repositories.forget_departed();
        self.allow_growth();
        self.store()
    }

    /// A turn may add half of the capacity. What it makes beyond that is known, and not copied.
    fn allow_growth(&mut self) {
        self.most_written = self.repository.objects.written() + self.repository.capacity / 2;
    }

    /// Scans everything by the rules as they are now, and checks the limits before it copies anything.
    fn survey(&mut self) -> Result<()> {
        let repository = self.repository.clone();
        let mut found = Found::default();
        self.watcher.as_deref().and_then(Watcher::take_changed);
        self.scope = Scope::of(&repository.root);
        self.rules.clear();
        self.hard_linked.clear();
        self.most_written = repository.objects.written() + repository.capacity;
        let mut tops = self.repositories.tops();
        for top in &self.repositories.readable_tops() {
            self.scope.exceptions.extend(Git(top).tracked_ignored());
        }
        tops.extend(repository_around(&repository.root).map(PathBuf::from));
        self.scope.exceptions.extend(self.repositories.look_at(&repository.objects, tops)?.tracked_ignored);
        let earlier = self.snapshot.close(&repository.objects, &repository.root)?;
        let tracked = self.scope.exceptions.clone();
        let mut hidden = Hidden::load(&repository);
        let mut top = self.scan_with_hidden(earlier, &mut hidden, &mut found);
        if top.as_ref().is_err_and(|error| error.is::<OverCapacity>()) {
            self.scope.takes_ignored = false;
            self.scope.exceptions = tracked;
            top = self.scan(&repository.root, earlier, repository.capacity, &mut found);
        }
        self.snapshot = Snapshot::new(&repository.root, top?);
        self.hidden = hidden.covered;
        self.follow_new_repositories(&mut found)?;
        self.needs_survey = false;
        Ok(())
    }

    /// Scans the workspace, and again if a rule has come to hide something that is to stay covered.
    fn scan_with_hidden(
        &mut self,
        earlier: Option<Entry>,
        hidden: &mut Hidden,
        found: &mut Found,
    ) -> Result<Option<Entry>> {
        let repository = self.repository.clone();
        loop {
            self.add_exceptions(hidden.covered.iter().cloned());
            let top = self.scan(&repository.root, earlier, repository.capacity, found)?;
            let mut differences = Vec::new();
            if earlier.is_some() {
                repository.objects.compare(&repository.root, earlier, top, &mut differences)?;
            }
            if !hidden.add(hidden::among(&differences).map(PathBuf::from).collect(), &repository)? {
                return Ok(top);
            }
        }
    }

    /// Writes the copy down, so that other sessions can start from it, and lets go of memory. Returns its tree.
    pub fn store(&mut self) -> Result<Option<Id>> {
        let top = self.snapshot.close(&self.repository.objects, &self.repository.root)?;
        self.rules.clear();
        self.pool = None;
        self.last_pruning = self.repository.last_pruning();
        if let Some(top) = top {
            self.repository.set_latest(top)?;
        }
        Ok(top.and_then(|top| top.tree))
    }

    /// Finds all that has changed since the last look. With `scans` it does not rely on the watcher.
    pub fn refresh(&mut self, scans: bool) -> Result<Found> {
        let repository = self.repository.clone();
        let mut found = Found::default();
        let mut changed = self.watcher.as_deref().and_then(Watcher::take_changed);
        found.rewritten_arrivals =
            changed.as_mut().map(|it| std::mem::take(&mut it.rewritten_arrivals)).unwrap_or_default();
        let news = self.repositories.look_at(&repository.objects, self.repositories.tops())?;
        found.git = news.changes;
        let newly_tracked = self.add_exceptions(news.tracked_ignored);
        self.needs_survey |= news.has_new_rules;
        let is_told_all = !scans && !news.has_new_rules && self.is_root_unchanged()?;
        let mut paths = changed.filter(|_| is_told_all).map_or_else(|| [repository.root.clone()].into(), |it| it.paths);
        for path in &newly_tracked {
            if !self.covers(path, true)? {
                found.newly_tracked.push(path.clone());
            }
        }
        paths.extend(newly_tracked);
        paths.extend(self.hard_linked.iter().cloned());
        let is_whole = paths.contains(&repository.root);
        self.look_at(paths, &mut found)?;
        // Nothing says where the other name of such a file is, or what was written through it.
        if found.has_new_hard_links && !is_whole {
            self.look_at([repository.root.clone()].into(), &mut found)?;
        }
        self.follow_new_repositories(&mut found)?;
        Ok(found)
    }

    /// Finds what has changed at these paths alone.
    pub fn refresh_paths(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Result<Found> {
        let mut found = Found::default();
        let root = self.repository.root.clone();
        let spelling = Spelling::below(&root);
        let inside: BTreeSet<_> = paths.into_iter().filter(|path| path.starts_with(&root)).collect();
        for path in inside {
            self.update(&path, &spelling, &mut found)?;
        }
        self.follow_new_repositories(&mut found)?;
        Ok(found)
    }

    /// Whether a copy of `path` itself would add nothing. What is ignored needs none to be moved back, if it `is_moved`.
    pub fn covers(&mut self, path: &Path, is_moved: bool) -> Result<bool> {
        let repository = self.repository.clone();
        for place in path.ancestors().take_while(|place| place.starts_with(&repository.root)) {
            if let Some(entry) = self.snapshot.get(&repository.objects, place)? {
                let Some(uncopied) = entry.version.uncopied() else { return Ok(true) };
                return Ok(place == path && (is_moved || uncopied.reason != Reason::Ignored));
            }
        }
        Ok(false)
    }

    pub fn has_copy(&mut self, path: &Path) -> Result<bool> {
        let Repository { objects, root, .. } = &*self.repository;
        Ok(path.starts_with(root)
            && self.snapshot.get(objects, path)?.is_some_and(|it| it.version.uncopied().is_none()))
    }

    /// The ignored things without a copy, at any depth.
    pub fn ignored_in(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        self.walk_below(folder, &mut |path, entry| {
            if entry.version.uncopied().is_some_and(|uncopied| uncopied.reason == Reason::Ignored) {
                paths.push(path.into());
            }
        })?;
        Ok(paths)
    }

    /// Visits every entry. This takes as long as the workspace is large.
    pub fn walk(&mut self, visit: &mut dyn FnMut(&Path, &Entry), held: &mut Held) -> Result<()> {
        held.trees.extend(self.walk_below(&self.repository.root.clone(), visit)?);
        Ok(())
    }

    /// Returns the folder's tree.
    fn walk_below(&mut self, folder: &Path, visit: &mut dyn FnMut(&Path, &Entry)) -> Result<Option<Id>> {
        let objects = &self.repository.objects;
        let tree = self.snapshot.close(objects, folder)?.and_then(|entry| entry.tree);
        objects.walk(folder, tree, visit)?;
        Ok(tree)
    }

    /// No watch reports that a folder above the workspace has moved.
    fn is_root_unchanged(&mut self) -> Result<bool> {
        let Repository { objects, root, .. } = &*self.repository;
        let Some((top, now)) = self.snapshot.get(objects, root)?.zip(root.symlink_metadata().ok()) else {
            return Ok(false);
        };
        let has_its_mode = matches!(top.version, Version::Folder { mode, .. } if mode == mode_of(&now));
        Ok(has_its_mode && top.identity == identity_of(&now))
    }

    /// Returns those that are new.
    fn add_exceptions(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
        let inside = paths.into_iter().filter(|path| path.starts_with(&self.repository.root));
        inside.filter(|path| self.scope.exceptions.insert(path.clone())).collect()
    }

    fn follow_new_repositories(&mut self, found: &mut Found) -> Result<()> {
        let mut tops = std::mem::take(&mut found.tops);
        tops.retain(|top| !self.repositories.knows(top));
        if tops.is_empty() {
            return Ok(());
        }
        let news = self.repositories.look_at(&self.repository.objects, tops)?;
        found.git.extend(news.changes);
        let newly_tracked = self.add_exceptions(news.tracked_ignored);
        self.look_at(newly_tracked.into_iter().collect(), found)
    }

    fn look_at(&mut self, changed: BTreeSet<PathBuf>, found: &mut Found) -> Result<()> {
        let root = self.repository.root.clone();
        let spelling = Spelling::below(&root);
        let mut paths = BTreeSet::new();
        for path in changed {
            let sets_rules = path.file_name().is_some_and(|name| name == RULES_FILE || name == git::FOLDER);
            self.needs_survey |= sets_rules;
            let path = if sets_rules { path.parent().unwrap_or(&path) } else { &path };
            paths.insert(self.outermost_unknown(path)?);
        }
        let mut last: Option<PathBuf> = None;
        for path in paths {
            if !last.as_ref().is_some_and(|last| path.starts_with(last)) {
                self.update(&path, &spelling, found)?;
                last = Some(path);
            }
        }
        Ok(())
    }

    /// `path`, or the outermost folder above it that the copy does not have as one.
    fn outermost_unknown(&mut self, path: &Path) -> Result<PathBuf> {
        let Repository { objects, root, .. } = &*self.repository;
        let mut place = path;
        while let Some(folder) = place.parent().filter(|_| place != root) {
            if self.snapshot.get(objects, folder)?.is_some_and(|entry| entry.tree.is_some()) {
                break;
            }
            place = folder;
        }
        Ok(place.into())
    }

    /// Scans one file or folder again, and adds what differs.
    fn update(&mut self, path: &Path, spelling: &Spelling, found: &mut Found) -> Result<()> {
        let repository = self.repository.clone();
        let path = &self.outermost_unknown(path)?;
        if repository.is_private(path) {
            return Ok(());
        }
        let old = self.snapshot.close(&repository.objects, path)?;
        while let Some(folder) = self.rules.range(path.clone()..).next().map(|(folder, _)| folder.clone())
            && folder.starts_with(path)
        {
            self.rules.remove(&folder);
        }
        let is_there = Repository::metadata_at(path, spelling).is_ok_and(|metadata| metadata.is_some());
        let (new, differences) = loop {
            let new = if is_there { self.scan(path, old, u64::MAX, found)? } else { None };
            let mut differences = Vec::new();
            repository.objects.compare(path, old, new, &mut differences)?;
            if !self.hold_on_to_hidden(&differences)? {
                break (new, differences);
            }
        };
        let has_no_room =
            |it: &Difference| it.change.to.and_then(Version::uncopied).is_some_and(|it| it.reason == Reason::NoRoom);
        self.needs_survey |= differences.iter().any(has_no_room);
        found.differences.extend(differences);
        if let Some(new) = new.filter(|_| new != old) {
            found.held.trees.extend(new.tree);
            found.held.blobs.extend(new.version.objects());
        }
        self.snapshot.set(&repository.objects, path, new)
    }

    /// What the copy holds stays in it for the turn, though a new rule ignores it. Returns whether there is any such.
    fn hold_on_to_hidden(&mut self, differences: &[Difference]) -> Result<bool> {
        let mut copied = Vec::new();
        for path in hidden::among(differences) {
            copied.push(path.to_owned());
            self.walk_below(path, &mut |inner, entry| {
                if entry.version.uncopied().is_none() {
                    copied.push(inner.into());
                }
            })?;
        }
        self.needs_survey |= !copied.is_empty();
        Ok(!self.add_exceptions(copied).is_empty())
    }

    /// Lists what is at `path`, and copies what differs from `earlier`.
    fn scan(
        &mut self,
        path: &Path,
        earlier: Option<Entry>,
        most_bytes: u64,
        found: &mut Found,
    ) -> Result<Option<Entry>> {
        let Ok(metadata) = path.symlink_metadata() else { return Ok(None) };
        let rules = self.rules_around(path);
        if metadata.is_dir() && self.pool.is_none() {
            let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
            self.pool = Some(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?);
        }
        let Self { repository, scope, most_written, .. } = &*self;
        let watcher = self.watcher.clone();
        let census = Census::new(watcher.as_deref(), most_bytes);
        let pool = self.pool.as_ref().filter(|_| metadata.is_dir());
        let work = || {
            let listed =
                Lister::new(repository, scope, Some(&census)).describe(path, metadata, &rules, &Outline::default());
            census.check()?;
            let copier =
                Copier { repository, lister: Lister::new(repository, scope, None), most_written: *most_written };
            copier.store(path, &rules, &listed, earlier)
        };
        let entry = match pool {
            Some(pool) => pool.install(work)?,
            None => work()?,
        };
        found.tops.extend(census.repositories.into_inner());
        if self.watcher.is_some() {
            for linked in census.hard_linked.into_inner() {
                found.has_new_hard_links |= self.hard_linked.insert(linked);
            }
        }
        if self.watcher.take_if(|watcher| !watcher.is_complete() || self.hard_linked.len() > MOST_HARD_LINKED).is_some()
        {
            self.hard_linked.clear();
        }
        Ok(entry)
    }

    /// Those of the folder that holds `path`.
    fn rules_around(&mut self, path: &Path) -> Rules {
        let Some(folder) = path.parent().filter(|_| path != self.repository.root) else {
            return self.scope.around.clone();
        };
        if let Some(rules) = self.rules.get(folder) {
            return rules.clone();
        }
        let outer = self.rules_around(folder);
        let rules = self.scope.rules_in(folder, &outer, |name| folder.join(name).symlink_metadata().is_ok());
        self.rules.insert(folder.into(), rules.clone());
        rules
    }
}
