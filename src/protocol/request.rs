//! What a program that drives a session can ask of it. Each request gets one [`Event::Answered`], in omp's JSON form.
//!
//! [`Event::Answered`]: super::event::Event::Answered

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::event::Delivery;
use crate::conversation::message::{Input, ShellRun};
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::todo::Phase;
use crate::interfaces::tool::Tool;

/// One that an extension cancels is answered with `false`.
#[derive(Debug)]
pub enum Request {
    /// Answers whether it has started work or joined the queue.
    Submit(Input, Delivery),
    /// A built-in slash command, with its argument.
    Command(&'static str, String),
    /// Interrupts, and answers once the work has ended.
    Stop,
    /// `compact` or `handoff`, with a focus. Answers once it has ended: `null` if nothing was compacted.
    Compact(&'static str, String),
    /// Runs a command beside whatever else is running. The conversation gets it only through [`Self::Record`].
    Shell(String, CancellationToken, oneshot::Sender<anyhow::Result<ShellRun>>),
    Record(ShellRun),

    State,
    /// The system prompt and the tools.
    Preamble,
    Statistics,
    /// Those of the context that are in this range, their total, and a `revision` that changes when they do.
    Messages(Range<usize>),
    /// The user's messages on this branch, with the ids of their entries.
    Prompts,
    LastAnswer,
    Models,
    Providers,
    Agents,
    /// A subagent's journal, by its name or its path, from this byte on.
    AgentJournal(String, u64),

    /// By exactly this `provider/id`.
    SetModel(String),
    SetThinking(ThinkingLevel),
    SetTodos(Vec<Phase>),
    /// In place of any earlier one.
    Equip(Equipment),
    Export(Option<String>),
    /// With its parent's id or path.
    New(Option<String>),
    Switch(String),
    /// Goes on in a copy, from before the prompt in this entry, and answers with its text.
    Branch(String),
}

pub type Tools = Vec<Arc<dyn Tool>>;

/// A front end's change to the main agent's tools.
#[derive(Clone)]
pub struct Equipment(pub Arc<dyn Fn(&mut Tools) + Send + Sync>);

impl fmt::Debug for Equipment {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Equipment")
    }
}
