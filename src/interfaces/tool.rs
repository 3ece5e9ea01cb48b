//! What a tool is, to the loop that calls it.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::conversation::message::{Arguments, Part, ToolCall, ToolSpec};
use crate::hub::Events;
use crate::protocol::dialog::Preview;
use crate::protocol::event::Event;

/// The names of the built-in tools, whether or not a session has them, and the other names that they go by.
pub const RESERVED_NAMES: &[&str] = &[
    "ask",
    "ast_edit",
    "ast_grep",
    "bash",
    "browser",
    "computer",
    "debug",
    "edit",
    "eval",
    "find",
    "glob",
    "grep",
    "hub",
    "irc",
    "jobs",
    "learn",
    "lsp",
    "read",
    "resolve",
    "search",
    "task",
    "todo",
    "todo_write",
    "use",
    "web_search",
    "write",
    "yield",
];

#[async_trait]
pub trait Tool: Send + Sync {
    fn name(&self) -> &str;

    /// The first line stands alone as the summary of a tool that is reached through `use`.
    fn description(&self) -> &str;

    /// A JSON Schema with an object at its root.
    fn parameters(&self) -> Value;

    /// The schema of all that it takes, which may be more than a request spends room on. Any other argument is refused.
    fn accepted(&self) -> Value {
        self.parameters()
    }

    /// Whether it comes from a script, an extension, a host or a server, and so has arguments that we do not know.
    fn is_custom(&self) -> bool {
        false
    }

    fn tier(&self, args: &Arguments) -> Tier;

    /// Whether the call changes nothing at all, in the session either. Such a call runs despite an unknown argument.
    fn only_looks(&self, args: &Arguments) -> bool {
        self.tier(args) == Tier::Read && self.is_parallel(args)
    }

    /// The same for a whole session.
    fn exposure(&self) -> Exposure {
        Exposure::Listed
    }

    /// False while the user has switched it off.
    fn is_on(&self) -> bool {
        true
    }

    /// Whether running it unasked takes the user's word for this tool or this process, beyond the saved mode.
    fn asks_by_default(&self) -> bool {
        false
    }

    /// Whether the call would run outside the sandbox, which only the user can allow.
    fn leaves_sandbox(&self, _args: &Arguments) -> bool {
        false
    }

    /// The call of another tool that this one amounts to. An error means that running it would fail the same way.
    fn stand_in(&self, _args: &Arguments) -> Result<Option<StandIn>> {
        Ok(None)
    }

    /// The files that a call would change, where its arguments do not plainly name them.
    fn paths(&self, _args: &Arguments) -> Vec<String> {
        Vec::new()
    }

    /// What the call would touch, as far as its arguments tell, for the user's rules and hooks.
    fn accesses(&self, _args: &Arguments) -> Vec<Access> {
        Vec::new()
    }

    fn placeholders(&self) -> Placeholders {
        Placeholders::Refused
    }

    /// Whether the call may overlap with its neighbours.
    fn is_parallel(&self, args: &Arguments) -> bool {
        self.tier(args) == Tier::Read
    }

    /// All that the call would do, for the user to approve. An error means that running it would fail the same way.
    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        Ok(Preview::Text(serde_json::to_string_pretty(args)?))
    }

    /// Once `context.cancel` fires this must return promptly, with what it has. An error goes to the model as text.
    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput>;
}

/// A call that every guard judges beside the real one, and that never runs.
pub struct StandIn {
    pub tool: Arc<dyn Tool>,
    pub arguments: Arguments,
}

/// What becomes of a secret's placeholder in a tool's arguments.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placeholders {
    /// A program or a server would take it for the value, and must not be handed the value in its place.
    Refused,
    /// The tool works on files, and gets the value.
    Restored,
    /// The tool only passes text on to another agent.
    Kept,
}

/// One thing that a call would touch. Paths are absolute.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// A file, or a folder to list or search.
    Read(PathBuf),
    Change(PathBuf),
    /// Files that are known only once the call runs.
    ChangeOthers,
    /// A web address.
    Fetch(String),
    /// A request to a service that the user has set up.
    Service,
    /// Keys for a terminal.
    Typing {
        /// The command lines that they could turn out to be.
        readings: Vec<String>,
        /// Names the reader, unless that is a shell.
        program: Option<String>,
    },
    Skill(String),
    Agent {
        kind: String,
        prompt: String,
        is_isolated: bool,
    },
    /// Both names are as the server's entry and the server give them.
    Mcp {
        server: String,
        tool: String,
    },
}

impl Access {
    /// Whether it can carry the model's words off this machine.
    pub fn is_request(&self) -> bool {
        matches!(self, Self::Fetch(_) | Self::Service)
    }
}

/// What a request says of a tool that is neither an everyday one nor named in `tools.eager`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exposure {
    Declared,
    /// Its name and one line.
    Listed,
    /// Nothing: the model is told of it when it can use it.
    Unlisted,
}

impl ToolSpec {
    pub fn of(tool: &dyn Tool) -> Self {
        Self { name: tool.name().into(), description: tool.description().trim().into(), parameters: tool.parameters() }
    }
}

/// How much a call can change, which decides whether it needs approval.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Read,
    Write,
    Exec,
}

#[derive(Clone)]
pub struct ToolContext {
    pub call_id: String,
    pub cancel: CancellationToken,
    /// Fires when the user would rather not wait. A call that can go on in the background then returns.
    pub hurry: CancellationToken,
    pub events: Events,
}

impl ToolContext {
    pub fn new(call_id: impl Into<String>, cancel: CancellationToken, events: Events) -> Self {
        Self { call_id: call_id.into(), cancel, hurry: CancellationToken::new(), events }
    }

    /// Shows the latest lines of output while the call runs. Callers keep this small and infrequent, and mask it.
    pub fn show_progress(&self, output: String) {
        self.events.send(Event::ToolUpdate { call_id: self.call_id.clone(), output });
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ToolOutput {
    pub content: Vec<Part>,
    pub details: Value,
    pub is_error: bool,
}

impl ToolOutput {
    pub fn text(text: impl Into<String>) -> Self {
        Self { content: vec![Part::text(text)], ..Self::default() }
    }

    pub fn with_details(self, details: Value) -> Self {
        Self { details, ..self }
    }
}

/// Arguments that do not fit a tool. The loop answers them with the tool's schema.
#[derive(Debug, thiserror::Error)]
#[error("Invalid arguments: {0}")]
pub struct BadArguments(pub String);

pub fn with_schema(error: anyhow::Error, tool: &dyn Tool) -> anyhow::Error {
    if error.is::<BadArguments>() { anyhow!("{error}\n`{}` takes: {}", tool.name(), tool.parameters()) } else { error }
}

pub fn parse_arguments<T: DeserializeOwned>(args: &Arguments) -> Result<T, BadArguments> {
    // Models write `null` for an optional argument that they mean to leave out.
    let given = args.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.as_str(), value));
    let fields = serde::de::value::MapDeserializer::<_, serde_json::Error>::new(given);
    serde_path_to_error::deserialize(fields).map_err(|error| BadArguments(error.to_string()))
}

/// An argument that only some of a tool's actions need.
pub fn required<T>(value: Option<T>, name: &str) -> Result<T, BadArguments> {
    value.ok_or_else(|| BadArguments(format!("this action needs {name}")))
}

/// Some models fill every argument in, leaving the unused ones empty.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

/// A call's arguments as users' hooks see them. A patch has `paths` too, and `path` if there is only one.
pub fn call_input(call: &ToolCall, tool: &dyn Tool) -> Arguments {
    let mut input = call.arguments.clone();
    let paths = tool.paths(&call.arguments);
    if !paths.is_empty() {
        // A `path` that the tool ignores must not mislead a guard.
        input.shift_remove("path");
        if let [only] = &paths[..] {
            input.insert("path".into(), only.as_str().into());
        }
        input.insert("paths".into(), paths.into());
    }
    input
}
