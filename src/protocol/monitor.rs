//! A live view of the jobs and subagents, for as long as its question is open.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::conversation::message::Message;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkerId {
    Job(u64),
    Agent(String),
}

/// A job or a subagent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub id: WorkerId,
    pub name: String,
    /// 0 unless a subagent has started it.
    pub depth: usize,
    pub state: WorkerState,
    /// What it is doing, or how it has ended.
    pub facts: String,
    pub takes_input: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum WorkerState {
    Running,
    Done,
    Failed,
}

/// From the client.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// Asks for this one's output or transcript, from now on.
    Follow(WorkerId),
    Stop(WorkerId),
    /// A line for a job's terminal, or a steering message for an agent.
    Tell(WorkerId, String),
}

/// From the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Update {
    Roster(Vec<Worker>),
    /// The end of a job's output, in place of the last.
    Output(WorkerId, String),
    /// What follows the first `kept` messages that were sent of an agent.
    Transcript {
        of: WorkerId,
        kept: usize,
        messages: Vec<Arc<Message>>,
    },
    /// What became of the last signal.
    Remark(String),
}
