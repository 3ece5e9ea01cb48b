//! What an entry is and whose child, read with as little parsing as can be.

use std::borrow::Cow;

use memchr::memmem;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::conversation::user_words::ASK_TOOL;
use crate::protocol::receipt::RECEIPT;
use crate::session::checkpoint::{CHECKPOINT, UNDO};
use crate::session::entry::OVERVIEW;
use crate::session::{CHECKS, GOAL, KEEP, PLAN, record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The user's own words.
    User,
    /// Pinned with `/keep`.
    Keep,
    Plan,
    Reply,
    /// Of any tool but `todo`.
    Result,
    /// A `!command`.
    Shell,
    /// Of a branch that was left.
    Summary,
    /// Any other message.
    Message,
    /// Holds the whole todo list.
    Todo,
    Compaction,
    Reset,
    ModelChange,
    ThinkingChange,
    Label,
    Title,
    Checkpoint,
    Undo,
    Overview,
    Receipt,
    Checks,
    Goal,
    Other,
}

impl Kind {
    pub fn is_message(self) -> bool {
        use Kind::*;
        matches!(self, User | Keep | Plan | Reply | Result | Shell | Summary | Message | Todo)
    }
}

/// The few fields of an entry that place it in the tree.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head<'a> {
    #[serde(rename = "type")]
    pub entry_type: Cow<'a, str>,
    pub id: Option<Cow<'a, str>>,
    pub parent_id: Option<Cow<'a, str>>,
    custom_type: Option<String>,
    message: Option<MessageHead>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageHead {
    role: Option<Cow<'static, str>>,
    tool_name: Option<String>,
    user_words: Option<IgnoredAny>,
}

impl<'a> Head<'a> {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        record::decode(bytes)
    }

    /// Reads a message entry in its usual layout without looking at its content, which is most of a journal and is
    /// mostly behind a compaction. Damage inside is found if the entry is ever loaded.
    pub fn skim(bytes: &'a [u8]) -> Option<Self> {
        const ROLE: &[u8] = br#""message":{"role":""#;
        let id = |bytes: &'a [u8]| {
            let (id, rest) = bytes.split_at_checked(8).filter(|(id, _)| id.iter().all(u8::is_ascii_hexdigit))?;
            Some((Cow::from(str::from_utf8(id).ok()?), rest))
        };
        let (own, rest) = id(bytes.strip_prefix(br#"{"type":"message","id":""#)?)?;
        let (parent, rest) = id(rest.strip_prefix(br#"","parentId":""#)?)?;
        let start = &rest[..rest.len().min(512)];
        let after = &start[memmem::find(start, ROLE)? + ROLE.len()..];
        let has_role = |role: &&str| after.strip_prefix(role.as_bytes()).is_some_and(|rest| rest.starts_with(b"\""));
        let role = ["user", "assistant", "toolResult", "bashExecution"].into_iter().find(has_role).map(Cow::from);
        if role.as_deref() != Some("user") && memmem::find(after, br#""todo"#).is_some() {
            return None;
        }
        if role.as_deref() == Some("toolResult") && !is_plain_result(after) {
            return None;
        }
        let message = Some(MessageHead { role, tool_name: None, user_words: None });
        rest.starts_with(b"\"").then(|| Self {
            entry_type: "message".into(),
            id: Some(own),
            parent_id: Some(parent),
            custom_type: None,
            message,
        })
    }

    pub fn may_hold_answers(&self) -> bool {
        let Some(message) = &self.message else { return false };
        message.user_words.is_some() || message.tool_name.as_deref() == Some(ASK_TOOL)
    }

    pub fn kind(&self) -> Kind {
        let tool = self.message.as_ref().and_then(|message| message.tool_name.as_deref());
        let role = self.message.as_ref().and_then(|message| message.role.as_deref());
        match (&*self.entry_type, tool, self.custom_type.as_deref()) {
            ("message", ..) if role == Some("user") => Kind::User,
            ("custom_message", _, Some(KEEP)) => Kind::Keep,
            ("custom_message", _, Some(PLAN)) => Kind::Plan,
            ("message", Some("todo" | "todo_write"), _) | ("custom", _, Some("user_todo_edit")) => Kind::Todo,
            ("custom", _, Some(CHECKPOINT)) => Kind::Checkpoint,
            ("custom", _, Some(OVERVIEW)) => Kind::Overview,
            ("custom", _, Some(RECEIPT)) => Kind::Receipt,
            ("custom", _, Some(CHECKS)) => Kind::Checks,
            ("custom", _, Some(GOAL)) => Kind::Goal,
            ("custom", _, Some(UNDO)) => Kind::Undo,
            ("message", ..) if role == Some("assistant") => Kind::Reply,
            ("message", ..) if role == Some("toolResult") => Kind::Result,
            ("message", ..) if matches!(role, Some("bashExecution" | "pythonExecution")) => Kind::Shell,
            ("message" | "custom_message", ..) => Kind::Message,
            ("branch_summary", ..) => Kind::Summary,
            ("label", ..) => Kind::Label,
            ("title_change", ..) => Kind::Title,
            ("compaction", ..) => Kind::Compaction,
            ("reset_boundary", ..) => Kind::Reset,
            ("model_change", ..) => Kind::ModelChange,
            ("thinking_level_change", ..) => Kind::ThinkingChange,
            _ => Kind::Other,
        }
    }
}

/// Whether the start of a result shows that it holds no answers of the user's. A long id can push the name out of it.
fn is_plain_result(start: &[u8]) -> bool {
    const NAME: &[u8] = br#""toolName":""#;
    let Some(at) = memmem::find(start, NAME) else { return false };
    let name = start[at + NAME.len()..].get(..ASK_TOOL.len());
    name.is_some_and(|name| name != ASK_TOOL.as_bytes()) && memmem::find(start, br#""userWords""#).is_none()
}
