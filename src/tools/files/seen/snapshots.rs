//! The versions of files that tags name, and where their lines have gone since.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use similar::DiffTag;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};
use xxhash_rust::xxh32::Xxh32;

use crate::base::paths::real_place;
use crate::tools::files::text::diff;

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
            lines.push(xxh3_64(content.as_bytes()));
        }
        lines.push(0);
        Self { hash: whole.digest() as u16, lines: lines.into() }
    }

    /// For a file that is binary or too large to hold: one line, which stands for its size and its time of change.
    pub fn of_opaque(path: &Path) -> Self {
        let stamp = path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        Self::of(&format!("{stamp:?}"))
    }

    pub fn line_count(&self) -> usize {
        self.lines.len() - 2
    }

    /// Tells versions apart across runs. Blank lines at the end do not count, since an attached file loses them.
    pub fn digest(&self) -> String {
        let blank = xxh3_64(b"");
        let lines = self.own_lines();
        let end = lines.iter().rposition(|line| *line != blank).map_or(0, |last| last + 1);
        let mut digest = Xxh3Default::new();
        for line in &lines[..end] {
            digest.update(&line.to_le_bytes());
        }
        format!("{:016x}", digest.digest())
    }

    pub fn compare(&self, new: &Self) -> Comparison {
        let mut comparison = Comparison::default();
        for step in diff::compare(self.own_lines(), new.own_lines()) {
            match step.as_tag_tuple() {
                (DiffTag::Equal, old_lines, new_lines) => comparison.kept.push((old_lines, new_lines)),
                (DiffTag::Delete, ..) => {
                    let gap = comparison.kept.last().map_or(0, |(_, new_lines)| new_lines.end);
                    comparison.beside_removals.extend(gap.saturating_sub(1)..new.line_count().min(gap + 1));
                }
                (DiffTag::Insert | DiffTag::Replace, ..) => {}
            }
        }
        comparison
    }

    fn own_lines(&self) -> &[u64] {
        &self.lines[1..self.lines.len() - 1]
    }

    /// Where these lines, counted from 0, start in `current`. They must be unchanged, and either they or their
    /// surroundings must occur once in each version.
    pub fn relocate(&self, lines: Range<usize>, current: &Self) -> Option<usize> {
        if self == current {
            return Some(lines.start);
        }
        let old = &*self.lines;
        let new = &*current.lines;
        let start = lines.start + 1;
        let end = lines.end + 1;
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

/// How an older version's lines appear in a newer one. Lines are counted from 0.
#[derive(Default)]
pub struct Comparison {
    /// Each run of unchanged lines, in the older version and in the newer.
    pub kept: Vec<(Range<usize>, Range<usize>)>,
    /// The lines of the newer version on each side of a place where lines were only removed.
    pub beside_removals: Vec<usize>,
}

impl Comparison {
    /// The lines at which the newer version, which has this many, differs.
    pub fn differing(self, line_count: usize) -> BTreeSet<usize> {
        let mut is_kept = vec![false; line_count];
        for (_, lines) in self.kept {
            is_kept[lines].fill(true);
        }
        (0..line_count).filter(|line| !is_kept[*line]).chain(self.beside_removals).collect()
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

/// The same for a file that has just been moved or deleted.
pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| real_place(path))
}
