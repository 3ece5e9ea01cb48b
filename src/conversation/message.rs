//! The messages of a conversation.
//!
//! Their JSON form is omp's, in the journal and in `--mode json` alike, so a serialised name is part of a format.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

pub type Arguments = Map<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role")]
pub enum Message {
    #[serde(rename = "user")]
    User(UserMessage),
    #[serde(rename = "assistant")]
    Assistant(Reply),
    #[serde(rename = "toolResult")]
    ToolResult(ToolResult),
    #[serde(rename = "bashExecution")]
    Shell(ShellRun),
    #[serde(rename = "custom", alias = "hookMessage", alias = "developer")]
    Note(Note),
}

impl Message {
    pub fn user(content: Vec<Part>) -> Self {
        Self::User(UserMessage { content, timestamp: now_ms() })
    }

    /// Words of the harness for the model alone. `kind` names their origin, as in `omp.date`.
    pub fn note(kind: &str, text: impl Into<String>) -> Self {
        Self::Note(Note { kind: kind.into(), content: vec![Part::text(text)], timestamp: now_ms(), ..Note::default() })
    }

    /// A note that the user sees too.
    pub fn shown_note(kind: &str, text: impl Into<String>) -> Self {
        let content = vec![Part::text(text)];
        Self::Note(Note { kind: kind.into(), content, display: true, timestamp: now_ms(), ..Note::default() })
    }

    /// What the message says when it is sent in the user's role; `None` for replies, results and private shell runs.
    pub fn as_user_turn(&self) -> Option<Cow<'_, [Part]>> {
        match self {
            Self::User(UserMessage { content, .. }) | Self::Note(Note { content, .. }) => Some(content.into()),
            Self::Shell(run) if !run.exclude_from_context => Some(vec![Part::text(run.report())].into()),
            _ => None,
        }
    }

    pub fn dense(&self) -> Option<&Dense> {
        match self {
            Self::Note(note) => note.dense.as_ref(),
            _ => None,
        }
    }

    pub fn as_result(&self) -> Option<&ToolResult> {
        match self {
            Self::ToolResult(result) => Some(result),
            _ => None,
        }
    }

    /// Whether it is a message of the user's, or a result that passes on their answers.
    pub fn has_user_words(&self) -> bool {
        matches!(self, Self::User(_)) || self.as_result().is_some_and(ToolResult::has_answers)
    }

    pub fn as_reply(&self) -> Option<&Reply> {
        match self {
            Self::Assistant(reply) => Some(reply),
            _ => None,
        }
    }

    /// The text and images of any message but a reply or a shell run.
    pub fn parts(&self) -> &[Part] {
        match self {
            Self::User(UserMessage { content, .. })
            | Self::Note(Note { content, .. })
            | Self::ToolResult(ToolResult { content, .. }) => content,
            Self::Assistant(_) | Self::Shell(_) => &[],
        }
    }

    pub fn parts_mut(&mut self) -> Option<&mut Vec<Part>> {
        match self {
            Self::User(UserMessage { content, .. })
            | Self::Note(Note { content, .. })
            | Self::ToolResult(ToolResult { content, .. }) => Some(content),
            Self::Assistant(_) | Self::Shell(_) => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserMessage {
    #[serde(deserialize_with = "parts_or_text")]
    pub content: Vec<Part>,
    pub timestamp: i64,
}

/// Something that neither the user nor the model said: a reminder, a summary, a finished job's output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    #[serde(rename = "customType")]
    pub kind: String,
    #[serde(deserialize_with = "parts_or_text")]
    pub content: Vec<Part>,
    /// Whether the user sees it too.
    pub display: bool,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub details: Value,
    #[serde(skip_deserializing)]
    pub timestamp: i64,
    #[serde(skip)]
    pub dense: Option<Dense>,
}

/// Compacted history in a form that only some models can read. `tokens` is what that form costs.
#[derive(Clone, Debug, PartialEq)]
pub enum Dense {
    /// The note's images are pages of text. `as_text` is the note's content without them, with nothing left out.
    Pages { tokens: u64, as_text: Vec<Part> },
    /// A provider's own result, which goes back to it unchanged, ahead of the note.
    Native { tokens: u64, items: Vec<Value> },
}

/// A command that the user ran with `!`, or Python that they ran with `$`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ShellRun {
    pub command: String,
    pub output: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub cancelled: bool,
    pub exclude_from_context: bool,
    /// The journal says this with a role of its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_python: bool,
    pub timestamp: i64,
}

impl ShellRun {
    fn report(&self) -> String {
        let ending = match self.exit_code {
            _ if self.cancelled => "cancelled".into(),
            Some(code) => format!("exit code {code}"),
            None => "no exit code".into(),
        };
        if self.is_python {
            return format!(
                "The user ran Python in the `eval` kernel ({ending}):\n{}\nOutput:\n{}",
                self.command, self.output
            );
        }
        format!("The user ran a shell command ({ending}):\n$ {}\n{}", self.command, self.output)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolResult {
    /// What the user typed into a dialog about this call. It comes first, where the journal's index looks for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub user_words: Vec<UserWords>,
    pub tool_call_id: String,
    /// The tool that ran, which differs from the name in the call after an alias or `use`.
    pub tool_name: String,
    #[serde(deserialize_with = "parts_or_text")]
    pub content: Vec<Part>,
    /// Data for front ends and later sessions. The model never sees it.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub details: Value,
    pub is_error: bool,
    pub timestamp: i64,
}

impl ToolResult {
    pub fn error(call: &ToolCall, text: impl Into<String>) -> Self {
        Self {
            user_words: Vec::new(),
            tool_call_id: call.id.clone(),
            tool_name: call.name.clone(),
            content: vec![Part::text(text)],
            details: Value::Null,
            is_error: true,
            timestamp: now_ms(),
        }
    }
}

/// Content that goes to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Part {
    Text { text: String },
    Image(Image),
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text { text: text.into() }
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text { text } => Some(text),
            Self::Image(_) => None,
        }
    }
}

/// The text among `parts`, one part a line.
pub fn text_of(parts: &[Part]) -> String {
    parts.iter().filter_map(Part::as_text).collect::<Vec<_>>().join("\n")
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Image {
    pub mime_type: String,
    /// Base64.
    pub data: String,
}

/// What a model answered. A failed or cancelled request ends as one too, so every consumer has one way to finish.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reply {
    #[serde(deserialize_with = "known_items")]
    pub content: Vec<Block>,
    pub api: String,
    pub provider: String,
    pub model: String,
    pub usage: Usage,
    pub stop_reason: StopReason,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    /// For a model that signs its thinking over the whole prefix: a digest of the system prompt and tools that it saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefix_digest: Option<String>,
    pub timestamp: i64,
}

impl Reply {
    pub fn text(&self) -> String {
        let texts = self.content.iter().filter_map(|block| match block {
            Block::Text { text, .. } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    pub fn calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|block| match block {
            Block::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// Whether the request failed or was cancelled. The calls of such a reply never run.
    pub fn failed(&self) -> bool {
        matches!(self.stop_reason, StopReason::Error | StopReason::Aborted)
    }
}

/// Content that comes from the model. Signatures are opaque and go back only to their issuer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Block {
    Text {
        text: String,
        #[serde(rename = "textSignature", default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
    Thinking {
        thinking: String,
        #[serde(rename = "thinkingSignature", default, skip_serializing_if = "Option::is_none")]
        signature: Option<String>,
    },
    RedactedThinking {
        data: String,
    },
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    pub arguments: Arguments,
    #[serde(rename = "thoughtSignature", skip_serializing_if = "Option::is_none")]
    pub signature: Option<String>,
    /// Why the arguments were unusable (cut short, or not a JSON object). Such a call is answered, never run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StopReason {
    ToolUse,
    Length,
    Error,
    Aborted,
    #[default]
    #[serde(other)]
    Stop,
}

/// Token counts that do not overlap: `input` leaves out what was read from or written to the cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    #[serde(deserialize_with = "stored_count")]
    pub input: u64,
    #[serde(deserialize_with = "stored_count")]
    pub output: u64,
    #[serde(deserialize_with = "stored_count")]
    pub cache_read: u64,
    #[serde(deserialize_with = "stored_count")]
    pub cache_write: u64,
    #[serde(deserialize_with = "stored_count")]
    pub total_tokens: u64,
    /// The part of `output` that was reasoning, if the provider says.
    #[serde(deserialize_with = "stored_count", skip_serializing_if = "is_zero")]
    pub reasoning_tokens: u64,
    pub cost: Cost,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// The size of the request.
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write
    }

    /// The cost is left as it is.
    pub fn add_tokens(&mut self, more: &Self) {
        self.input += more.input;
        self.output += more.output;
        self.reasoning_tokens += more.reasoning_tokens;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
    }
}

/// US dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cost {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    pub total: f64,
    /// Whether it rests on another model's prices.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

/// What goes before an amount: `$`, or `~$` for an estimate.
pub fn dollar_sign(is_estimate: bool) -> &'static str {
    if is_estimate { "~$" } else { "$" }
}

pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// Other writers add block types of their own; one of those must not cost the message around it.
fn known_items<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    Ok(Vec::<Value>::deserialize(deserializer)?.into_iter().filter_map(|item| T::deserialize(item).ok()).collect())
}

fn parts_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Part>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(vec![Part::Text { text }]),
        parts => known_items(parts).map_err(serde::de::Error::custom),
    }
}

/// A tool as a request declares it.
#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// What the user has entered, before it is a message.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Input {
    pub text: String,
    pub images: Vec<Image>,
}

impl Input {
    pub fn of(parts: &[Part]) -> Self {
        let image = |part: &Part| if let Part::Image(image) = part { Some(image.clone()) } else { None };
        Self { text: text_of(parts), images: parts.iter().filter_map(image).collect() }
    }
}

impl From<Input> for Message {
    fn from(Input { text, images }: Input) -> Self {
        let text = (!text.is_empty()).then_some(Part::Text { text });
        Self::user(text.into_iter().chain(images.into_iter().map(Part::Image)).collect())
    }
}

/// A count from a journal. It is capped, so that no sum overflows.
pub fn stored_count<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    u64::deserialize(deserializer).map(|count| count.min(u32::MAX.into()))
}

/// One answer of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserWords {
    /// What they were asked. Without it, "no, never" would mean nothing.
    pub question: String,
    pub answer: String,
}
