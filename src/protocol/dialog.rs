//! What a session can ask of the user, and the answers.

use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct ApprovalRequest {
    pub call_id: String,
    pub tool: String,
    pub preview: Preview,
    /// Why it is asked, unless the mode is reason enough.
    pub reason: Option<String>,
    /// What [`Approval::Session`] would allow, as in "every edit" or "this command".
    pub session_scope: String,
    /// Whether the same can be allowed for good, by [`Approval::Project`].
    pub can_be_saved: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Approval {
    Once,
    Session,
    Project,
    /// The reason, which may be empty, goes to the model.
    Deny(String),
}

#[derive(Clone, Debug)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    pub multi: bool,
    /// Whether an answer in the user's own words is offered too.
    pub open: bool,
    pub recommended: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Chosen(Vec<usize>),
    Typed(String),
}

/// A list to filter and choose one entry from.
#[derive(Clone, Debug, Default)]
pub struct Picker {
    pub title: String,
    pub choices: Vec<Choice>,
    /// The one in use, which gets a tick.
    pub current: Option<usize>,
    /// Where the cursor starts, if not on the current one.
    pub cursor: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Document {
    pub title: String,
    pub text: String,
    /// A key and what it does, as in `('e', "edit")`.
    pub actions: Vec<(char, &'static str)>,
    pub opens_at_end: bool,
    /// The text is a unified diff.
    pub is_diff: bool,
}

/// As the key of a document's action.
pub const ENTER: char = '\n';

#[derive(Clone, Debug)]
pub struct Draft {
    pub title: String,
    pub text: String,
    /// More bytes than this cannot be saved.
    pub limit: usize,
    /// More than this can, but would not all be used.
    pub budget: Option<usize>,
}

/// One line to fill in.
#[derive(Clone, Debug, Default)]
pub struct Field {
    pub title: String,
    pub help: String,
    /// What was wrong with the last answer.
    pub problem: String,
    pub text: String,
    /// Never shown or remembered.
    pub secret: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Choice {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

impl Choice {
    pub fn new(label: impl Into<String>, description: impl Into<String>) -> Self {
        Self { label: label.into(), description: description.into() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Preview {
    Command(String),
    /// Unified, with `---` and `+++` headers; it may cover several files.
    Diff(String),
    Text(String),
}
