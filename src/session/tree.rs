//! The whole tree of a session: its shape, its labels, and moving to another place in it.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use super::index::{Index, Kind, Line, Position};
use super::{Entry, Session};

/// An entry's place in an outline of the tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutlineRow {
    pub position: Position,
    /// 0 on the current branch, and one more for each turning off it.
    pub depth: usize,
    /// Whether a side branch begins here.
    pub turns_off: bool,
}

impl Session {
    pub fn kind_at(&self, position: Position) -> Kind {
        self.index.node(position).kind
    }

    pub fn parent_of(&self, position: Position) -> Option<Position> {
        self.index.parent_of(position)
    }

    /// From the root to `last`.
    pub fn line_to(&self, last: Option<Position>) -> Line {
        self.index.line_to(last)
    }

    pub fn position_of(&self, id: &str) -> Option<Position> {
        self.index.position_of(id)
    }

    /// `None` for a damaged entry.
    pub fn leaf_id(&self) -> Option<String> {
        self.index.leaf_id().map(str::to_owned)
    }

    pub fn id_at(&self, position: Position) -> Option<String> {
        let json = self.json_at(position).ok()??;
        Some(json["id"].as_str().map_or_else(|| Index::implied_id(position), str::to_owned))
    }

    /// The entries that are `shown`, in reading order: side branches come before the line that they turn off goes on,
    /// so the current branch is never indented. No entry is read.
    pub fn outline(&self, shown: impl Fn(Position, Kind) -> bool) -> Vec<OutlineRow> {
        let count = self.index.len() as usize;
        let root = count;
        let current = self.branch();
        // For each entry, itself if it is shown, or else its nearest ancestor that is.
        let mut anchors = Vec::with_capacity(count);
        let mut children = vec![Vec::new(); count + 1];
        for position in 0..count as Position {
            let mut anchor = self.parent_of(position).map_or(root, |parent| anchors[parent as usize]);
            if shown(position, self.kind_at(position)) {
                children[anchor].push(position);
                anchor = position as usize;
            }
            anchors.push(anchor);
        }
        let mut outline = Vec::new();
        let mut waiting = Vec::new();
        let mut parent = root;
        let mut depth = 0;
        loop {
            let next = &children[parent];
            let straight = if depth == 0 { next.iter().find(|&&child| current.contains(child)) } else { next.last() };
            waiting.extend(straight.map(|&position| OutlineRow { position, depth, turns_off: false }));
            let sides = next.iter().rev().filter(|&child| Some(child) != straight);
            waiting.extend(sides.map(|&position| OutlineRow { position, depth: depth + 1, turns_off: true }));
            let Some(row) = waiting.pop() else { return outline };
            parent = row.position as usize;
            depth = row.depth;
            outline.push(row);
        }
    }

    /// Labels hold on every branch, whichever they were set on.
    pub fn labels(&self) -> HashMap<Position, String> {
        let label = |json: Value| {
            let target = self.index.position_of(json["targetId"].as_str()?)?;
            Some((target, json["label"].as_str().unwrap_or_default().to_owned()))
        };
        let mut labels: HashMap<_, _> = self.all(Kind::Label).filter_map(label).collect();
        labels.retain(|_, label| !label.is_empty());
        labels
    }

    /// Where going to `chosen` leads: to just before a message of the user's, which is taken back.
    pub fn destination(&self, chosen: Position) -> Option<Position> {
        if self.kind_at(chosen) == Kind::User { self.parent_of(chosen) } else { Some(self.after_results(chosen)) }
    }

    /// The entry itself or, where that would part calls from their results, the last of those.
    pub fn after_results(&self, position: Position) -> Position {
        let mut last = position;
        let mut tip = position;
        for next in position + 1..self.index.len() {
            match self.kind_at(next) {
                _ if self.parent_of(next) != Some(tip) => {}
                Kind::Result | Kind::Todo => (last, tip) = (next, next),
                Kind::Other | Kind::Title | Kind::Label | Kind::ModelChange | Kind::ThinkingChange => tip = next,
                Kind::Checkpoint | Kind::Overview | Kind::Receipt | Kind::Checks | Kind::Goal => tip = next,
                _ => break,
            }
        }
        last
    }

    /// The messages that a move to `target` would take off the current branch, newest first.
    pub fn left_behind(&self, target: Option<Position>) -> Vec<Position> {
        let kept = self.line_to(target);
        let left = self.branch().into_iter().rev().take_while(|&position| !kept.contains(position));
        left.filter(|&position| self.kind_at(position).is_message()).collect()
    }

    /// Goes on from `target`, or from before the first entry. The move is an entry, which makes it the leaf for any
    /// program that opens the journal.
    pub fn move_to(&mut self, target: Option<Position>, summary: Option<String>) -> Result<()> {
        let parent = self.line_to(target).into_iter().rev().find_map(|position| self.id_at(position));
        let from = parent.clone().unwrap_or_else(|| "root".into());
        self.stage_under(parent, summary.map_or(Entry::Leaf, |summary| Entry::BranchSummary { from, summary }));
        self.refold()?;
        self.answer_open_calls();
        self.flush()
    }
}
