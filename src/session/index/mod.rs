//! Where each entry of a journal lies and what its parent is. Memory grows only with the turnings of the tree.

mod head;
mod line;
mod nodes;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use self::head::Head;
pub use self::head::Kind;
pub use self::line::Line;
use self::nodes::{Node, Nodes};
pub use self::scan::{LINE_LIMIT, Scan};

/// An entry's place in file order. A parent's is always lower than its child's.
pub type Position = u32;

/// Finding that an id is free takes a pass over the nodes, so many are found at once.
const SPARE_IDS: usize = 256;

#[derive(Default)]
pub struct Index {
    nodes: Nodes,
    /// The parents that are not simply the entry before.
    turnings: BTreeMap<Position, Option<Position>>,
    resets: Vec<Position>,
    /// The results that may hold answers of the user's, in order.
    answers: Vec<Position>,
    /// Where references to an entry on a damaged line lead.
    stand_ins: HashMap<u64, Position>,
    loose_ends: Vec<LooseEnd>,
    spare_ids: Vec<String>,
    hasher: RandomState,
    /// The newest entry's id. It is the leaf: a move to another branch is itself an entry.
    leaf_id: String,
}

/// A parent that is yet to be found.
struct LooseEnd {
    parent: u64,
    /// The child's place, or the place that it would have had.
    at: Position,
    /// The child's id, if its line is damaged.
    lost: Option<u64>,
}

impl Index {
    /// Adds an entry that was just written.
    pub fn append(&mut self, line: &[u8], offset: u64) {
        self.add(&Head::parse(line).expect("our own entries are readable"), offset, line.len());
        self.tie_loose_ends();
    }

    pub fn len(&self) -> Position {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn leaf_id(&self) -> Option<&str> {
        (!self.is_empty()).then_some(&self.leaf_id)
    }

    pub fn position_of(&self, id: &str) -> Option<Position> {
        let id = self.hash(id);
        (0..self.len()).rfind(|&position| self.node(position).id == id).or_else(|| self.stand_ins.get(&id).copied())
    }

    /// As [`Self::position_of`], in one pass for all.
    pub fn positions_of(&self, ids: &[String]) -> Vec<Option<Position>> {
        let mut found = ids.iter().map(|id| (self.hash(id), None)).collect();
        self.look_among(0..self.len(), &mut found);
        ids.iter().map(|id| self.hash(id)).map(|id| found[&id].or_else(|| self.stand_ins.get(&id).copied())).collect()
    }

    pub fn node(&self, position: Position) -> Node {
        self.nodes.get(position)
    }

    pub fn may_hold_answers(&self, position: Position) -> bool {
        self.answers.binary_search(&position).is_ok()
    }

    pub fn parent_of(&self, position: Position) -> Option<Position> {
        self.turnings.get(&position).copied().unwrap_or(position.checked_sub(1))
    }

    /// From the root to `last`.
    pub fn line_to(&self, mut last: Option<Position>) -> Line {
        let mut stretches = Vec::new();
        while let Some(end) = last {
            let (&start, &parent) = self.turnings.range(..=end).next_back().unwrap_or((&0, &None));
            stretches.push(start..end + 1);
            last = parent;
        }
        stretches.reverse();
        Line(stretches)
    }

    pub fn branch(&self) -> Line {
        self.line_to(self.len().checked_sub(1))
    }

    pub fn branch_since_reset(&self) -> Line {
        let branch = self.branch();
        let reset = self.resets.iter().copied().rfind(|&reset| branch.contains(reset));
        branch.after(reset)
    }

    pub fn unused_id(&mut self) -> String {
        loop {
            if let Some(id) = self.spare_ids.pop() {
                return id;
            }
            let mut ids = Vec::from_iter((0..SPARE_IDS).map(|_| format!("{:08x}", fastrand::u32(..))));
            ids.sort();
            ids.dedup();
            fastrand::shuffle(&mut ids);
            let found = self.positions_of(&ids);
            self.spare_ids =
                ids.into_iter().zip(found).filter_map(|(id, found)| found.is_none().then_some(id)).collect();
        }
    }

    /// Format 1 has no ids. Its entries are named after their place, which is the same on every load.
    pub fn implied_id(position: Position) -> String {
        format!("{position:08x}")
    }

    fn hash(&self, id: &str) -> u64 {
        self.hasher.hash_one(id)
    }

    fn add(&mut self, head: &Head, offset: u64, length: usize) {
        let (at, kind) = (self.len(), head.kind());
        match (&head.id, head.parent_id.as_deref()) {
            (None, _) => {}
            (Some(_), None) => _ = self.turnings.insert(at, None),
            (Some(_), parent) if parent == self.leaf_id() => {}
            (Some(_), Some(parent)) => self.loose_ends.push(LooseEnd { parent: self.hash(parent), at, lost: None }),
        }
        if kind == Kind::Reset {
            self.resets.push(at);
        }
        if head.may_hold_answers() {
            self.answers.push(at);
        }
        self.leaf_id.clear();
        self.leaf_id.push_str(&head.id.clone().unwrap_or_else(|| Self::implied_id(at).into()));
        self.nodes.push(Node { offset, length: length as u32, id: self.hash(&self.leaf_id), kind });
    }

    /// Lets references to an entry on a damaged line lead to its parent.
    fn add_lost(&mut self, id: &str, parent: &str) {
        self.loose_ends.push(LooseEnd { parent: self.hash(parent), at: self.len(), lost: Some(self.hash(id)) });
    }

    /// In one pass, however many there are.
    fn tie_loose_ends(&mut self) {
        let (mut found, mut passed) = (self.loose_ends.iter().map(|end| (end.parent, None)).collect(), 0);
        for LooseEnd { parent, at, lost } in std::mem::take(&mut self.loose_ends) {
            self.look_among(std::mem::replace(&mut passed, at)..at, &mut found);
            match (found[&parent].or_else(|| self.stand_ins.get(&parent).copied()), lost) {
                (Some(position), None) => _ = self.turnings.insert(at, Some(position)),
                (Some(position), Some(lost)) => _ = self.stand_ins.insert(lost, position),
                // An unknown parent was on a damaged line, whose own parent is most likely the entry before it.
                (None, None) => self.stand_ins.extend(at.checked_sub(1).map(|before| (parent, before))),
                (None, Some(_)) => {}
            }
        }
    }

    /// Notes the last place of each of the `wanted` ids.
    fn look_among(&self, positions: std::ops::Range<Position>, wanted: &mut BTreeMap<u64, Option<Position>>) {
        for position in positions {
            if let Some(place) = wanted.get_mut(&self.node(position).id) {
                *place = Some(position);
            }
        }
    }
}
