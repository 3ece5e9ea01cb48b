//! A line of descent through the tree.

use std::iter::Flatten;
use std::ops::Range;

use super::Position;

/// Its entries, oldest first, as the few stretches of the journal that they fill.
#[derive(Clone)]
pub struct Line(pub(super) Vec<Range<Position>>);

impl Line {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Position> {
        self.0.iter().cloned().flatten()
    }

    pub fn contains(&self, position: Position) -> bool {
        let place = self.0.partition_point(|stretch| stretch.end <= position);
        self.0.get(place).is_some_and(|stretch| stretch.contains(&position))
    }

    /// What follows `position`.
    pub fn after(mut self, position: Option<Position>) -> Self {
        let first = position.map_or(0, |position| position + 1);
        self.0.retain_mut(|stretch| {
            stretch.start = stretch.start.max(first);
            stretch.start < stretch.end
        });
        self
    }
}

impl IntoIterator for Line {
    type Item = Position;
    type IntoIter = Flatten<std::vec::IntoIter<Range<Position>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter().flatten()
    }
}
