//! Where each entry of a journal lies and what its parent is.

mod head;
mod line;
mod scan;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use self::head::Head;
pub use self::head::Kind;
pub use self::line::Line;
pub use self::scan::{LINE_LIMIT, Scan};

/// An entry's place in file order. A parent's is always lower than its child's.
pub type Position = u32;

/// The tree of a journal's entries, without their content. A session builds it in one pass when it opens the journal,
/// and adds to it with each entry that it writes.
#[derive(Default)]
pub struct Index {
    nodes: Vec<Node>,
    /// The last entry with each id. Ids are kept as hashes, which need no allocation.
    by_id: HashMap<u64, Position>,
    /// Where references to an entry on a damaged line lead.
    stand_ins: HashMap<u64, Position>,
    hasher: RandomState,
    /// The newest entry's id. It is the leaf: a move to another branch is itself an entry.
    leaf_id: String,
}

/// What the index knows of one entry.
#[derive(Clone, Copy)]
pub struct Node {
    offset: u64,
    length: u32,
    parent: Option<Position>,
    pub kind: Kind,
    /// Whether it is a result that may hold answers of the user's.
    pub may_hold_answers: bool,
}

impl Node {
    /// Counted from the end of the header, so that it holds in a fork too.
    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }
}

impl Index {
    /// Adds an entry that was just written.
    pub fn append(&mut self, line: &[u8], offset: u64) {
        self.add(&Head::parse(line).expect("our own entries are readable"), offset, line.len());
    }

    pub fn len(&self) -> Position {
        self.nodes.len() as Position
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn leaf_id(&self) -> Option<&str> {
        (!self.is_empty()).then_some(&self.leaf_id)
    }

    pub fn position_of(&self, id: &str) -> Option<Position> {
        let id = self.hash(id);
        self.by_id.get(&id).or_else(|| self.stand_ins.get(&id)).copied()
    }

    pub fn node(&self, position: Position) -> Node {
        self.nodes[position as usize]
    }

    pub fn parent_of(&self, position: Position) -> Option<Position> {
        self.node(position).parent
    }

    /// From the root to `last`.
    pub fn line_to(&self, last: Option<Position>) -> Line {
        let mut positions: Vec<_> = std::iter::successors(last, |&position| self.parent_of(position)).collect();
        positions.reverse();
        Line(positions)
    }

    pub fn branch(&self) -> Line {
        self.line_to(self.leaf())
    }

    pub fn branch_since_reset(&self) -> Line {
        let branch = self.branch();
        let reset = branch.iter().rfind(|&position| self.node(position).kind == Kind::Reset);
        branch.after(reset)
    }

    pub fn unused_id(&self) -> String {
        loop {
            let id = format!("{:08x}", fastrand::u32(..));
            if self.position_of(&id).is_none() {
                return id;
            }
        }
    }

    /// Format 1 has no ids. Its entries are named after their place, which is the same on every load.
    pub fn implied_id(position: Position) -> String {
        format!("{position:08x}")
    }

    fn leaf(&self) -> Option<Position> {
        self.len().checked_sub(1)
    }

    fn hash(&self, id: &str) -> u64 {
        self.hasher.hash_one(id)
    }

    fn add(&mut self, head: &Head, offset: u64, length: usize) {
        let position = self.len();
        let parent = match (&head.id, &head.parent_id) {
            (None, _) => self.leaf(),
            (Some(_), None) => None,
            (Some(_), Some(parent)) => self.find_parent(parent),
        };
        self.leaf_id.clear();
        self.leaf_id.push_str(&head.id.clone().unwrap_or_else(|| Self::implied_id(position).into()));
        self.by_id.insert(self.hash(&self.leaf_id), position);
        let may_hold_answers = head.may_hold_answers();
        self.nodes.push(Node { offset, length: length as u32, parent, kind: head.kind(), may_hold_answers });
    }

    /// An unknown parent was on a damaged line, whose own parent is most likely the entry before it.
    fn find_parent(&mut self, id: &str) -> Option<Position> {
        if let Some(position) = self.position_of(id) {
            return Some(position);
        }
        let before = self.leaf()?;
        self.stand_ins.insert(self.hash(id), before);
        Some(before)
    }

    /// Lets references to an entry on a damaged line lead to its parent.
    fn add_lost(&mut self, id: &str, parent: &str) {
        if let Some(position) = self.position_of(parent) {
            self.stand_ins.insert(self.hash(id), position);
        }
    }
}
