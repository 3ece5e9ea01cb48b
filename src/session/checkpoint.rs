//! The entries that tie copies of the workspace to the conversation.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Kind, Position, Session, partial};

pub(super) const CHECKPOINT: &str = "omp.checkpoint";
pub(super) const UNDO: &str = "omp.undo";

/// Comes before the first call of a turn that can change the workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Undo {
    /// The leaf before it.
    pub from: String,
    /// The record of what it did to the files.
    pub restore: Option<String>,
}

impl Session {
    /// Undo must leave these alone, should they lie in the workspace.
    pub fn own_files(&self) -> Vec<PathBuf> {
        self.path().map_or_else(Vec::new, |journal| {
            vec![journal.into(), partial::path_beside(journal), self.artifacts().path()]
        })
    }

    pub fn checkpoint_at(&self, position: Position) -> Option<Checkpoint> {
        self.data_at(position, Kind::Checkpoint)
    }

    /// Those of this branch, oldest first.
    pub fn checkpoints(&self) -> impl Iterator<Item = Checkpoint> {
        self.branch().into_iter().filter_map(|position| self.checkpoint_at(position))
    }

    /// On any branch.
    pub fn latest_checkpoint(&self) -> Option<Checkpoint> {
        self.all_positions().rev().find_map(|position| self.checkpoint_at(position))
    }

    /// Unless the user has said or run something since.
    pub fn latest_undo(&self) -> Option<Undo> {
        let mut since = self
            .branch()
            .into_iter()
            .rev()
            .take_while(|&it| !matches!(self.kind_at(it), Kind::User | Kind::Reply | Kind::Shell));
        since.find_map(|position| self.data_at(position, Kind::Undo))
    }

    pub(super) fn data_at<T: for<'a> Deserialize<'a>>(&self, position: Position, kind: Kind) -> Option<T> {
        (self.kind_at(position) == kind).then(|| T::deserialize(&self.json_at(position).ok()??["data"]).ok())?
    }
}
