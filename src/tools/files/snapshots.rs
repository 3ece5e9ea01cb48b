//! The versions of files that tags name, and where their lines have gone since.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use xxhash_rust::xxh32::Xxh32;

/// Eight bytes each. Past either limit the version that was shown longest ago is forgotten.
const KEPT_LINES: usize = 1 << 20;
const KEPT_VERSIONS: usize = 2048;

/// One version of a file: enough to recognise its lines, without their text.
#[derive(Clone, PartialEq)]
pub struct Snapshot {
    /// The low half of the XXH32 of the text without trailing blanks, which is omp's tag.
    pub hash: u16,
    /// A hash of each line, between two zeros that stand for the ends of the file.
    lines: Arc<[u64]>,
}

impl Snapshot {
    pub fn of(text: &str) -> Self {
        let mut whole = Xxh32::new(0);
        let mut lines = vec![0];
        for line in text.split_inclusive('\n') {
            let content = line.trim_end_matches('\n');
            whole.update(content.trim_end_matches([' ', '\t', '\r']).as_bytes());
            whole.update(&line.as_bytes()[content.len()..]);
            let mut hasher = DefaultHasher::new();
            content.hash(&mut hasher);
            lines.push(hasher.finish());
        }
        lines.push(0);
        Self { hash: whole.digest() as u16, lines: lines.into() }
    }

    pub fn line_count(&self) -> usize {
        self.lines.len() - 2
    }

    /// Where these lines, counted from 0, start in `current`. They must be unchanged, and either they or their
    /// surroundings must occur once in each version.
    pub fn relocate(&self, lines: Range<usize>, current: &Self) -> Option<usize> {
        if self == current {
            return Some(lines.start);
        }
        let (old, new) = (&*self.lines, &*current.lines);
        let (start, end) = (lines.start + 1, lines.end + 1);
        [0, 1, 2, 4, 8, 16, 32].into_iter().find_map(|margin| {
            let from = start.saturating_sub(margin);
            let passage = &old[from..old.len().min(end + margin)];
            only_place(passage, old)?;
            let found = only_place(passage, new)? + (start - from);
            // With both neighbours new, it may be a different line that reads the same.
            (new[found - 1] == old[start - 1] || new[found + lines.len()] == old[end]).then_some(found - 1)
        })
    }
}

fn only_place(passage: &[u64], lines: &[u64]) -> Option<usize> {
    let mut places = lines.windows(passage.len()).enumerate().filter(|(_, window)| *window == passage);
    let (first, _) = places.next()?;
    places.next().is_none().then_some(first)
}

#[derive(Default)]
pub struct Snapshots(VecDeque<Version>);

struct Version {
    path: PathBuf,
    tag: u16,
    snapshot: Snapshot,
}

impl Snapshots {
    /// The version's tag: its hash, or the next free number if another version of the file has that.
    pub fn record(&mut self, path: &Path, snapshot: Snapshot) -> u16 {
        let path = canonical(path);
        let known = self.0.iter().position(|version| version.snapshot == snapshot && version.path == path);
        let version = known.and_then(|index| self.0.remove(index)).unwrap_or_else(|| {
            let mut tag = snapshot.hash;
            while self.get(&path, tag).is_some() {
                tag = tag.wrapping_add(1);
            }
            Version { path, tag, snapshot }
        });
        let tag = version.tag;
        self.0.push_back(version);
        let mut lines: usize = self.0.iter().map(|version| version.snapshot.line_count()).sum();
        while self.0.len() > KEPT_VERSIONS || (lines > KEPT_LINES && self.0.len() > 1) {
            lines -= self.0.pop_front().map_or(0, |version| version.snapshot.line_count());
        }
        tag
    }

    pub fn find(&self, path: &Path, tag: u16) -> Option<Snapshot> {
        self.get(&canonical(path), tag).cloned()
    }

    fn get(&self, path: &Path, tag: u16) -> Option<&Snapshot> {
        self.0.iter().find(|version| version.tag == tag && version.path == path).map(|version| &version.snapshot)
    }
}

pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
