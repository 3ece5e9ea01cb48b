//! The todo list, as the `todo` tool keeps it in `details.phases` of its results.

use serde::{Deserialize, Serialize};

pub const DEFAULT_PHASE: &str = "Tasks";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub name: String,
    pub tasks: Vec<Task>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub content: String,
    pub status: TaskStatus,
    /// Why it is blocked or was dropped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocker: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    Pending,
    InProgress,
    Completed,
    Abandoned,
    Blocked,
}

impl Task {
    pub fn is_closed(&self) -> bool {
        matches!(self.status, TaskStatus::Completed | TaskStatus::Abandoned)
    }
}

pub fn tasks(phases: &[Phase]) -> impl Iterator<Item = &Task> + Clone {
    phases.iter().flat_map(|phase| &phase.tasks)
}

/// The list in a `todo` result's details, if it holds one.
pub fn phases_in(details: &serde_json::Value) -> Option<Vec<Phase>> {
    Vec::deserialize(details.get("phases")?).ok()
}
