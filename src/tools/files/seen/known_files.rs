//! What the model knows of each file: the last version that it met, and which lines of that it has yet to see.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::snapshots::{Snapshot, canonical};

/// Past either limit, the file that was met longest ago is remembered only by its [`Summary`].
const KEPT_LINES: usize = 1 << 20;
const KEPT_FILES: usize = 512;

/// Of a line, or of a file by the worst of its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// The model was shown it, or wrote it.
    Seen,
    Unread,
    /// Something other than the model's file tools changed it after the model had met the file.
    Changed,
}

/// What is stored with a tool's result, and so outlasts the process.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub digest: String,
    pub state: State,
}

#[derive(Default)]
pub struct KnownFiles {
    summaries: HashMap<PathBuf, Summary>,
    /// The latest is last. Each has a summary too.
    recent: VecDeque<(PathBuf, Lines)>,
    /// The files whose summaries have yet to be stored.
    unsaved: BTreeSet<PathBuf>,
}

struct Lines {
    snapshot: Snapshot,
    states: Vec<State>,
    /// Lines in a result that has not been sent yet. Another call of the same reply was made without them.
    on_their_way: Vec<Range<usize>>,
}

impl KnownFiles {
    /// The model meets this version, as in a search. Returns the state of each of its lines.
    pub fn meet(&mut self, path: &Path, current: &Snapshot) -> &[State] {
        let path = canonical(path);
        let lines = self.take(&path, current);
        &self.put(path, lines).states
    }

    /// These lines, counted from 0, go into a result.
    pub fn show(&mut self, path: &Path, current: &Snapshot, shown: impl IntoIterator<Item = Range<usize>>) {
        let path = canonical(path);
        let mut lines = self.take(&path, current);
        lines.on_their_way.extend(shown);
        self.put(path, lines);
    }

    pub fn show_all(&mut self, path: &Path, current: &Snapshot) {
        self.show(path, current, Some(0..usize::MAX));
    }

    /// The model has given the file all of its content.
    pub fn wrote(&mut self, path: &Path, new: Snapshot) {
        let path = canonical(path);
        self.recent.retain(|(known, _)| *known != path);
        self.put(path, Lines::all(new, State::Seen));
    }

    /// The model has changed some lines, which tells it nothing of the others.
    pub fn edited(&mut self, from: &Path, old: &Snapshot, to: &Path, new: &Snapshot) {
        let mut lines = self.take(&canonical(from), old);
        lines.follow(new, State::Seen);
        let to = canonical(to);
        self.recent.retain(|(known, _)| *known != to);
        self.put(to, lines);
    }

    /// All results so far are being sent to the model.
    pub fn deliver(&mut self) {
        for (_, lines) in &mut self.recent {
            lines.deliver();
        }
    }

    pub fn take_unsaved(&mut self) -> Vec<(PathBuf, Summary)> {
        let unsaved = std::mem::take(&mut self.unsaved);
        unsaved.into_iter().map(|path| (path.clone(), self.summaries[&path].clone())).collect()
    }

    pub fn summary(&self, path: &Path) -> Option<&Summary> {
        self.summaries.get(&canonical(path))
    }

    /// Takes what the conversation says of a file in place of what was known.
    pub fn recall(&mut self, path: &Path, summary: Summary) {
        let path = canonical(path);
        self.recent.retain(|(known, _)| *known != path);
        self.summaries.insert(path, summary);
    }

    /// What is known of the lines of `current`.
    fn take(&mut self, path: &Path, current: &Snapshot) -> Lines {
        let index = self.recent.iter().position(|(known, _)| known == path);
        if let Some((_, mut lines)) = index.and_then(|index| self.recent.remove(index)) {
            lines.follow(current, State::Changed);
            return lines;
        }
        let state = match self.summaries.get(path) {
            None => State::Unread,
            Some(summary) if summary.digest == current.digest() => summary.state,
            Some(_) => State::Changed,
        };
        Lines::all(current.clone(), state)
    }

    fn put(&mut self, path: PathBuf, lines: Lines) -> &Lines {
        let summary = lines.summary();
        if self.summaries.get(&path) != Some(&summary) {
            self.summaries.insert(path.clone(), summary);
            self.unsaved.insert(path.clone());
        }
        let mut kept = lines.states.len() + self.recent.iter().map(|(_, it)| it.states.len()).sum::<usize>();
        while (kept > KEPT_LINES || self.recent.len() >= KEPT_FILES)
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            kept -= oldest.states.len();
        }
        self.recent.push_back((path, lines));
        &self.recent[self.recent.len() - 1].1
    }
}

impl Lines {
    /// An empty file has one state all the same, since emptying it is a change.
    fn all(snapshot: Snapshot, state: State) -> Self {
        let state = if snapshot.line_count() == 0 && state == State::Unread { State::Seen } else { state };
        Self { states: vec![state; snapshot.line_count().max(1)], snapshot, on_their_way: Vec::new() }
    }

    /// Moves on to another version. The lines that differ get the state `differing`.
    fn follow(&mut self, new: &Snapshot, differing: State) {
        if self.snapshot == *new {
            return;
        }
        self.deliver();
        let mut next = Self::all(new.clone(), differing);
        let comparison = self.snapshot.compare(new);
        for (old, new) in comparison.kept {
            next.states[new].copy_from_slice(&self.states[old]);
        }
        for line in comparison.beside_removals {
            next.states[line] = next.states[line].max(differing);
        }
        *self = next;
    }

    fn deliver(&mut self) {
        for lines in self.on_their_way.drain(..) {
            mark_seen(&mut self.states, &lines);
        }
    }

    /// As it will be once the results have been sent, since it is stored with them.
    fn summary(&self) -> Summary {
        let mut states = self.states.clone();
        for lines in &self.on_their_way {
            mark_seen(&mut states, lines);
        }
        Summary { digest: self.snapshot.digest(), state: states.into_iter().max().unwrap_or(State::Seen) }
    }
}

fn mark_seen(states: &mut [State], lines: &Range<usize>) {
    for state in states.iter_mut().take(lines.end).skip(lines.start) {
        *state = State::Seen;
    }
}
