//! A line of descent through the tree.

use super::Position;

/// The positions of a line's entries, oldest first, and so in ascending order.
#[derive(Clone)]
pub struct Line(pub(super) Vec<Position>);

impl Line {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Position> {
        self.0.iter().copied()
    }

    pub fn contains(&self, position: Position) -> bool {
        self.0.binary_search(&position).is_ok()
    }

    /// What follows `position`.
    pub fn after(mut self, position: Option<Position>) -> Self {
        self.0.retain(|&own| Some(own) > position);
        self
    }
}

impl IntoIterator for Line {
    type Item = Position;
    type IntoIter = std::vec::IntoIter<Position>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
