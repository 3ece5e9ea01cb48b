//! The files that a turn has changed: what each was, what it is, and what it was in between.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::checks::{MarkKind, Outline, Test, is_test_support};
use crate::protocol::receipt::{ChangeKind, FileChange};

/// Counts changes, so that a check can be placed among them.
pub(super) type Tick = u64;
/// What a file holds. `None` is for no file.
pub(super) type Content = Option<u64>;

#[derive(Default)]
pub(super) struct Ledger {
    /// By the path within the workspace, or the whole path of a file outside it.
    files: BTreeMap<PathBuf, Entry>,
    pub now: Tick,
}

pub(super) struct Entry {
    original: Option<Outline>,
    current: Option<Outline>,
    history: Vec<(Tick, Content)>,
    /// Whether it needs a check.
    pub is_code: bool,
    /// Whether it was changed by an interrupted turn before this one, and not since.
    is_carried: bool,
}

/// What a change means for the contracts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nature {
    Code,
    /// Settings that a check has to see again, which then count as code.
    Settings,
    /// Prose, data or output.
    Other,
    /// Git has put another commit's version there, which is nobody's work of this turn.
    CheckedOut,
}

fn content(outline: &Option<Outline>) -> Content {
    outline.as_ref().map(|outline| outline.id)
}

impl Entry {
    pub fn original(&self) -> Content {
        content(&self.original)
    }

    pub fn current(&self) -> Content {
        content(&self.current)
    }

    pub fn at(&self, tick: Tick) -> Content {
        self.history.iter().rfind(|(own, _)| *own <= tick).map_or(self.original(), |(_, content)| *content)
    }

    pub fn has_changed_tests(&self) -> bool {
        tests(&self.current).iter().any(|test| !tests(&self.original).contains(test))
    }

    fn differs(&self) -> bool {
        self.original() != self.current()
    }
}

pub(super) fn name_of(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/").replace('\n', "\\n")
}

impl Ledger {
    /// `before` is asked for only at a file's first change.
    pub fn note(
        &mut self,
        path: &Path,
        before: impl FnOnce() -> Option<Outline>,
        after: Option<Outline>,
        nature: Nature,
    ) {
        let fresh = || {
            let original = before();
            Entry { current: original.clone(), original, history: Vec::new(), is_code: false, is_carried: false }
        };
        let entry = self.files.entry(path.into()).or_insert_with(fresh);
        if entry.current() == content(&after) {
            return;
        }
        if !entry.is_code && nature == Nature::Code && !entry.history.is_empty() && entry.original.is_some() {
            // What git or a tool had put there is what the work began from.
            entry.original = entry.current.take();
            entry.history.clear();
        }
        self.now += 1;
        entry.history.push((self.now, content(&after)));
        entry.current = after;
        entry.is_carried = false;
        entry.is_code =
            matches!(nature, Nature::Code | Nature::Settings) || (entry.is_code && nature != Nature::CheckedOut);
    }

    /// A ledger for the turn after an interrupted one, in which these files still await their check.
    pub fn carrying(mut self, unchecked: &[PathBuf]) -> Self {
        let unchecked: HashSet<_> = unchecked.iter().collect();
        self.files.retain(|path, _| unchecked.contains(path));
        for entry in self.files.values_mut() {
            entry.is_carried = true;
        }
        self
    }

    pub fn entry(&self, path: &Path) -> Option<&Entry> {
        self.files.get(path)
    }

    /// Forgets what has changed between two turns.
    pub fn only_carried(mut self) -> Self {
        self.files.retain(|_, entry| entry.is_carried);
        self
    }

    /// Those that are code, even if they are as they were again.
    pub fn code(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.files.iter().filter(|(_, entry)| entry.is_code)
    }

    pub fn changed_code(&self) -> impl Iterator<Item = (&PathBuf, &Entry)> {
        self.code().filter(|(_, entry)| entry.differs())
    }

    pub fn has_own_changes(&self) -> bool {
        self.files.values().any(|entry| entry.differs() && !entry.is_carried)
    }

    /// The first `most` changed files, code first, and how many there are in all.
    pub fn changes(&self, most: usize) -> (Vec<FileChange>, usize) {
        let mut changed: Vec<_> = self.files.iter().filter(|(_, entry)| entry.differs() && !entry.is_carried).collect();
        let removed = changed.iter().filter(|(_, entry)| entry.current.is_none());
        let mut removed: HashMap<_, _> = removed.map(|(path, entry)| (entry.original(), *path)).collect();
        let created = changed.iter().filter(|(_, entry)| entry.original.is_none());
        let moves: HashMap<_, _> =
            created.filter_map(|(path, entry)| Some((*path, removed.remove(&entry.current())?))).collect();
        let sources: HashSet<_> = moves.values().collect();
        changed.retain(|(path, _)| !sources.contains(path));
        changed.sort_by_key(|(_, entry)| !entry.is_code);
        let describe = |(path, entry): &(&PathBuf, &Entry)| {
            let from = moves.get(path).map(|from| name_of(from));
            let (change, lines) = match (&entry.original, &entry.current) {
                _ if from.is_some() => (ChangeKind::Moved, Some((0, 0))),
                (None, new) => (ChangeKind::Created, Outline::lines_changed(None, new.as_ref())),
                (old, None) => (ChangeKind::Deleted, Outline::lines_changed(old.as_ref(), None)),
                (old, new) => (ChangeKind::Modified, Outline::lines_changed(old.as_ref(), new.as_ref())),
            };
            let (added, removed) = lines.unzip();
            FileChange { path: name_of(path), change, added, removed, from }
        };
        (changed.iter().take(most).map(describe).collect(), changed.len())
    }

    /// The names of the tests that are new or changed.
    pub fn changed_tests(&self) -> BTreeSet<String> {
        let old: HashSet<_> = self.changed_code().flat_map(|(_, entry)| tests(&entry.original)).collect();
        let new = self.changed_code().flat_map(|(_, entry)| tests(&entry.current));
        new.filter(|test| !old.contains(test)).map(|test| test.name.clone()).collect()
    }

    /// The tests that assert less than they did. That is often right, and so only worth a look.
    pub fn weakened_tests(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        for (_, entry) in self.changed_code().filter(|(_, entry)| !entry.is_carried) {
            for old in tests(&entry.original) {
                let mut namesakes = tests(&entry.current).iter().filter(|new| new.name == old.name).peekable();
                if namesakes.peek().is_some() && namesakes.all(|new| new.asserts_less_than(old)) {
                    remarks.push(format!("assertion removed or weakened in {}", old.name));
                }
            }
        }
        remarks
    }

    /// The tests that are gone or switched off, and the stubs that are new. What has only moved is none of these.
    pub fn disclosures(&self) -> Vec<String> {
        let own = || self.changed_code().filter(|(_, entry)| !entry.is_carried);
        let mut remarks = Vec::new();
        let mut arrivals: Vec<_> = own().flat_map(|(_, entry)| lacking(&entry.current, &entry.original)).collect();
        let contents: HashSet<_> =
            self.files.iter().filter(|(path, _)| is_test_support(path)).map(|it| it.1.current()).collect();
        for (path, entry) in own() {
            let mut lost = lacking(&entry.original, &entry.current);
            lost.retain(|test| {
                let successor = arrivals.iter().position(|new| new.name == test.name || new.body == test.body);
                successor.map(|index| arrivals.swap_remove(index)).is_none()
            });
            let has_no_known = tests(&entry.original).is_empty() && !contents.contains(&entry.original());
            let is_whole = !lost.is_empty() && lost.len() == tests(&entry.original).len();
            if entry.current.is_none() && (is_whole || (has_no_known && is_named_as_test(path))) {
                remarks.push(format!("tests deleted: {}", name_of(path)));
            } else {
                remarks.extend(lost.iter().map(|test| format!("test deleted: {}", test.name)));
            }
        }
        let mut earlier = HashMap::new();
        for mark in own().flat_map(|(_, entry)| &entry.original).flat_map(|outline| &outline.marks) {
            *earlier.entry(mark).or_insert(0) += 1;
        }
        for (path, entry) in own() {
            for mark in entry.current.iter().flat_map(|outline| &outline.marks) {
                match (earlier.get_mut(mark), mark.kind) {
                    (Some(count @ 1..), _) => *count -= 1,
                    (_, MarkKind::Skip) => {
                        remarks.push(format!("test switched off in {}: {}", name_of(path), mark.line))
                    }
                    (_, MarkKind::Stub) => remarks.push(format!("stub added in {}: {}", name_of(path), mark.line)),
                }
            }
        }
        remarks.dedup();
        remarks
    }
}

fn tests(outline: &Option<Outline>) -> &[Test] {
    outline.as_ref().map_or(&[], |outline| &outline.tests)
}

/// The tests of `one` for whose names `other` has none left.
fn lacking<'a>(one: &'a Option<Outline>, other: &Option<Outline>) -> Vec<&'a Test> {
    let mut names = HashMap::new();
    for test in tests(other) {
        *names.entry(&test.name).or_insert(0) += 1;
    }
    let is_lacking =
        |test: &&Test| names.get_mut(&test.name).filter(|count| **count > 0).map(|count| *count -= 1).is_none();
    tests(one).iter().filter(is_lacking).collect()
}

/// For a script that tests without declaring any test in a form that we know.
fn is_named_as_test(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    is_test_support(path)
        && !["__init__", "conftest", "mod", "helper", "util", "common"].iter().any(|it| stem.contains(it))
}
