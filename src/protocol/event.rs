//! The boundary between a session and its front end: operations go in, events come out.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::dialog::{Answer, Approval, ApprovalRequest, Document, Draft, Field, Picker, Question};
use super::listing::Feed;
use super::report::{AgentRow, ContextReport};
use super::request::Request;
use super::surface::Change;
use crate::conversation::message::{Block, Input, Message, ToolCall};
use crate::conversation::thinking::ThinkingLevel;

/// The kind of the note that sends the model back to work after it has answered and the context was compacted.
pub const CONTINUE_NOTE: &str = "omp.continue";
/// The same after an answer that the output limit cut, perhaps in the middle of a word.
pub const CUT_NOTE: &str = "omp.cut";
/// And of the one that sends it back under a contract.
pub const CONTRACT_NOTE: &str = "omp.contract";

/// A front end's end of a session.
pub struct Client {
    pub ops: mpsc::UnboundedSender<Op>,
    /// Closes once the session has shut down and everything is on disk.
    pub events: mpsc::UnboundedReceiver<Event>,
}

/// Which front end a session has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Terminal,
    Print,
    Json,
    Rpc,
    Acp,
}

#[derive(Debug)]
pub enum Op {
    /// What the user entered: a prompt, a `/command` or a `!command`.
    Submit(Input, Delivery),
    /// Stops what is running. Queued input comes back as [`Event::Returned`].
    Interrupt,
    /// Asks for the queued input back, as [`Event::Returned`].
    TakeBack,
    Request(Request),
    Shutdown,
}

/// When input that arrives during a run reaches the model. An idle session starts on either at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Before the next request.
    Steer,
    /// When the agent would otherwise stop.
    FollowUp,
}

#[derive(Debug)]
pub enum Event {
    /// A session was begun or resumed, with the messages to print for it.
    Opened {
        header: SessionHeader,
        transcript: Vec<Arc<Message>>,
    },
    /// The session goes on from another point, with the messages to print under a divider.
    Moved {
        divider: &'static str,
        /// `None` if what has been printed still holds.
        transcript: Option<Vec<Arc<Message>>>,
    },
    /// For the clipboard.
    Copy(String),
    /// The slash commands that the session accepts.
    Commands(Vec<CommandInfo>),
    /// The files of the themes that packages bring.
    Themes(Vec<PathBuf>),
    Status(Status),
    /// The user asked for `/help`; the front end knows its own keys.
    Help,
    Hotkeys,
    /// The setting with this key has a new value in the settings that the front end shares with the session.
    Setting(&'static str),
    Notice(Level, String),
    Decorate(Decoration),
    /// Only the terminal interface gets these.
    Surface(Change),

    /// A run: everything from a prompt until the agent stops.
    AgentStart,
    AgentEnd {
        /// Whether the reports of agents in the background will start another.
        resumes: bool,
    },
    /// No run is under way, and no report is awaited.
    Settled,
    /// A turn: one reply and the results of its calls.
    TurnStart,
    TurnEnd,
    /// A request is on its way. The model's identity is set in the message, which has no content yet.
    ReplyStart(Arc<Message>),
    Delta(Delta),
    /// The deltas since [`Event::ReplyStart`] are void; the request is made again after the delay.
    Retry(Retry),
    /// A message of any role is complete and in the journal.
    Message(Arc<Message>),

    /// Carries the tool's real name and arguments, after aliases and `use`.
    ToolStart(ToolCall),
    /// The latest lines of a running tool's output. Each replaces the one before.
    ToolUpdate {
        call_id: String,
        output: String,
    },
    /// Sent as each call finishes. The same results follow as [`Event::Message`], in call order.
    ToolEnd(Arc<Message>),
    /// The user's `!command` or `$ code` started. Its updates have an empty `call_id`, and it ends as [`Event::Message`].
    ShellStart {
        command: String,
        is_python: bool,
    },

    /// Context maintenance has turned to this method. It may go on to others before it ends.
    MaintenanceStart(Maintenance),
    /// `changed` is false if it failed or was cancelled, which leaves the context as it was.
    MaintenanceEnd {
        changed: bool,
    },
    /// This summary now stands for the earlier history.
    Compacted(Arc<Message>),
    /// The user asked for `/context`.
    Context(ContextReport),

    /// The subagents that are at work or waiting to be.
    Agents(Vec<AgentRow>),
    /// An event of the subagent with this name, in omp's JSON form. Only RPC gets these.
    OfAgent(String, serde_json::Value),
    /// An extension's handler or command threw. Only RPC gets these, and no notice of it.
    ExtensionFailed(ExtensionFault),
    /// A turn has ended partial or blocked, under `contracts.strict`.
    ContractUnmet,

    /// All the input that waits for the agent, oldest first.
    Queue(Vec<(Delivery, Input)>),
    /// Input that was never sent and belongs in the editor again.
    Returned(Vec<Input>),
    /// Everything submitted so far has been dealt with.
    Idle,
    /// To the oldest [`Op::Request`] that had no answer yet.
    Answered(Result<serde_json::Value, String>),

    // Dropping one of these senders declines. A question whose sender `is_closed` has been withdrawn.
    Approve(ApprovalRequest, oneshot::Sender<Approval>),
    Ask(Question, oneshot::Sender<Answer>),
    Pick(Picker, oneshot::Sender<usize>),
    Browse(Feed),
    /// The list being browsed has a new result.
    Listed,
    /// The answer is the key of an action.
    Read(Document, oneshot::Sender<char>),
    /// The answer is the text to save.
    Edit(Draft, oneshot::Sender<String>),
    Input(Field, oneshot::Sender<String>),
}

/// What an extension puts in the interface. `None` takes it away. Text may hold colour codes.
#[derive(Clone, Debug, PartialEq)]
pub enum Decoration {
    Status {
        key: String,
        text: Option<String>,
    },
    Widget {
        key: String,
        lines: Option<Vec<String>>,
        is_below: bool,
    },
    Working(Option<String>),
    Title(String),
    /// Replaces the text in the editor.
    Draft(String),
    /// Unlike an [`Event::Notice`], it says nothing of how the work went.
    Notice(Level, String),
}

/// In the form of omp's `extension_error`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExtensionFault {
    pub extension_path: String,
    pub event: String,
    pub error: String,
}

/// The first record of a journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionHeader {
    #[serde(default)]
    pub version: u32,
    pub id: String,
    #[serde(default)]
    pub timestamp: String,
    #[serde(default)]
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_session: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct CommandInfo {
    pub name: String,
    pub aliases: &'static [&'static str],
    /// As in `[model]`; empty when the command takes none. Alternatives, as in `[on|off|<name>]`, are completed.
    pub arguments: String,
    /// What else the argument may be completed to.
    pub values: Vec<String>,
    pub summary: String,
    /// `builtin`, `file` or `skill`, unless it is an extension's.
    pub source: Option<&'static str>,
}

impl CommandInfo {
    pub fn is_called(&self, name: &str) -> bool {
        self.aliases.iter().chain([&&*self.name]).any(|own| own.eq_ignore_ascii_case(name))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// `provider/id`, once a model is chosen.
    pub model: Option<String>,
    /// `None` for a model that does not reason.
    pub thinking: Option<ThinkingLevel>,
    /// The approval mode, unless everything runs unasked.
    pub approval: Option<&'static str>,
    /// The sandbox's mode, unless it is off.
    pub sandbox: Option<&'static str>,
    pub is_planning: bool,
    pub cwd: PathBuf,
    pub branch: Option<String>,
    pub context_tokens: u64,
    pub context_window: u64,
    /// US dollars.
    pub cost: f64,
    pub is_cost_estimated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Info,
    Warning,
    /// What the user asked for did not happen. A headless run exits non-zero.
    Error,
}

/// A step of a streaming reply, in the form of omp's `assistantMessageEvent`. Blocks may interleave.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub enum Delta {
    TextStart {
        content_index: usize,
    },
    #[serde(rename = "text_delta")]
    Text {
        content_index: usize,
        delta: String,
    },
    TextEnd {
        content_index: usize,
        content: String,
    },
    ThinkingStart {
        content_index: usize,
    },
    #[serde(rename = "thinking_delta")]
    Thinking {
        content_index: usize,
        delta: String,
    },
    ThinkingEnd {
        content_index: usize,
        content: String,
    },
    ToolcallStart {
        content_index: usize,
        name: String,
    },
    #[serde(rename = "toolcall_delta")]
    Toolcall {
        content_index: usize,
        delta: String,
    },
    ToolcallEnd {
        content_index: usize,
        tool_call: Block,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    pub attempt: u32,
    pub max_attempts: u32,
    pub delay: Duration,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Maintenance {
    /// As in `Auto-handoff…`.
    pub status: &'static str,
    pub method: &'static str,
    /// `manual`, `threshold`, `overflow`, `incomplete` or `idle`.
    pub cause: &'static str,
}
