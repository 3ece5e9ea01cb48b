//! The entries of a journal that mean something to us. Any other is kept and passed over.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Title;
use super::checkpoint::{CHECKPOINT, Checkpoint, UNDO, Undo};
use super::compaction::Compaction;
use super::elision::Elision;
use super::record::merged;
use crate::conversation::message::{Message, Note, Part, Reply, ShellRun};
use crate::conversation::repair::Repair;
use crate::conversation::thinking::ThinkingLevel;
use crate::protocol::receipt::{RECEIPT, Receipt};

#[derive(Clone, Debug)]
pub enum Entry {
    Message(Arc<Message>),
    /// `provider/id`.
    Model(String),
    Thinking(ThinkingLevel),
    Title(Title),
    /// An empty label removes the entry's earlier one.
    Label {
        target: String,
        label: String,
    },
    /// The context begins again after it.
    Reset,
    /// Marks a move to its parent.
    Leaf,
    /// Also a move. It is read back as a note.
    BranchSummary {
        from: String,
        summary: String,
    },
    Compaction(Box<Compaction>),
    /// A provider took the history only after this repair, which holds for the messages before this entry.
    Repair(Repair),
    Elision(Elision),
    Aside(Aside),
    /// The provider refused its own result in the compaction with this id.
    Refused(String),
    Checkpoint(Checkpoint),
    Undo(Undo),
    Receipt(Box<Receipt>),
    /// What the system prompt says of the project at the start. It is kept so that a resumed session says the same.
    Overview(String),
    /// An extension's own state, which only it reads back.
    Custom {
        kind: String,
        data: Value,
    },
}

/// Something paid for that is not part of the context: the requests of a summary, or a reply that was asked for again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Aside {
    /// US dollars.
    pub cost: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Box<Reply>>,
    /// Whether its purpose was to keep the provider's cache alive.
    #[serde(default, rename = "refresh", skip_serializing_if = "std::ops::Not::not")]
    pub is_refresh: bool,
}

impl Aside {
    pub fn of(reply: Reply) -> Self {
        Self { cost: reply.usage.cost.total, reply: Some(reply.into()), is_refresh: false }
    }
}

/// What a request was paid for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Conversation,
    Side,
    CacheRefresh,
}

pub(super) const OVERVIEW: &str = "omp.overview";
const REPAIR: &str = "omp.repair";
const ELISION: &str = "omp.elision";
const REFUSED: &str = "omp.refused";
const LEAF: &str = "omp.leaf";
const ASIDE: &str = "omp.aside";

impl Entry {
    /// The entry's own fields, with its `type`.
    pub(super) fn to_json(&self) -> Value {
        fn custom(name: &str, data: impl Serialize) -> Value {
            json!({"type": "custom", "customType": name, "data": data})
        }
        match self {
            Self::Message(message) => match &**message {
                Message::Note(note) => merged(json!({"type": "custom_message", "attribution": "agent"}), json!(note)),
                Message::Shell(run) if run.is_python => {
                    let mut message = merged(json!({"role": "pythonExecution", "code": run.command}), json!(run));
                    if let Some(fields) = message.as_object_mut() {
                        fields.shift_remove("command");
                        fields.shift_remove("isPython");
                    }
                    json!({"type": "message", "message": message})
                }
                message => json!({"type": "message", "message": message}),
            },
            Self::Model(model) => json!({"type": "model_change", "model": model}),
            Self::Thinking(level) => {
                let concrete = (*level != ThinkingLevel::Auto).then_some(level);
                json!({"type": "thinking_level_change", "thinkingLevel": concrete, "configured": level})
            }
            Self::Title(title) => json!({"type": "title_change", "title": title.text, "source": title.source()}),
            Self::Label { target, label } if label.is_empty() => json!({"type": "label", "targetId": target}),
            Self::Label { target, label } => json!({"type": "label", "targetId": target, "label": label}),
            Self::Reset => json!({"type": "reset_boundary"}),
            Self::Leaf => custom(LEAF, json!({})),
            Self::BranchSummary { from, summary } => {
                json!({"type": "branch_summary", "fromId": from, "summary": summary})
            }
            Self::Compaction(compaction) => merged(json!({"type": "compaction"}), json!(compaction)),
            Self::Repair(repair) => custom(REPAIR, json!({"repair": repair})),
            Self::Elision(elision) => custom(ELISION, elision),
            Self::Refused(id) => custom(REFUSED, json!({"compaction": id})),
            Self::Aside(aside) => custom(ASIDE, aside),
            Self::Checkpoint(checkpoint) => custom(CHECKPOINT, checkpoint),
            Self::Undo(undo) => custom(UNDO, undo),
            Self::Receipt(receipt) => custom(RECEIPT, receipt),
            Self::Overview(text) => custom(OVERVIEW, json!({"text": text})),
            Self::Custom { kind, data } => custom(kind, data),
        }
    }

    /// `Ok(None)` for an entry that is sound but of no use to us.
    pub(super) fn from_json(mut json: Value) -> serde_json::Result<Option<Self>> {
        let text = |field: &str| json[field].as_str().map(str::to_owned);
        let message = |message| Self::Message(Arc::new(message));
        Ok(match (text("type").unwrap_or_default().as_str(), text("customType").as_deref()) {
            ("message", _) => message_from(json["message"].take())?.map(message),
            ("custom_message", _) => {
                let time = text("timestamp").and_then(|time| time.parse::<jiff::Timestamp>().ok()).unwrap_or_default();
                Some(message(Message::Note(Note { timestamp: time.as_millisecond(), ..Note::deserialize(json)? })))
            }
            ("branch_summary", _) => text("summary").map(|summary| {
                let text = format!("The conversation tried another path and came back. Its summary:\n\n{summary}");
                message(foreign_note("branchSummary", vec![Part::text(text)], true))
            }),
            ("model_change", _) if text("role").is_none_or(|role| role == "default") => {
                let before_roles = || Some(format!("{}/{}", text("provider")?, text("modelId")?));
                text("model").or_else(before_roles).map(Self::Model)
            }
            ("thinking_level_change", _) => {
                let level = |field| text(field)?.parse().ok();
                level("configured").or_else(|| level("thinkingLevel")).map(Self::Thinking)
            }
            ("compaction", _) => Some(Self::Compaction(serde_json::from_value(json)?)),
            ("custom", Some(REPAIR)) => Repair::deserialize(&json["data"]["repair"]).ok().map(Self::Repair),
            ("custom", Some(ELISION)) => Some(Self::Elision(Elision::deserialize(&json["data"])?)),
            ("custom", Some(REFUSED)) => json["data"]["compaction"].as_str().map(|id| Self::Refused(id.into())),
            ("custom", Some(ASIDE)) => Some(Self::Aside(Aside::deserialize(&json["data"])?)),
            _ => None,
        })
    }
}

/// The blocks of an entry that may have their bulk in the blob store.
pub(super) fn blocks_mut(json: &mut Value) -> impl Iterator<Item = &mut Value> {
    let place = match json["type"].as_str() {
        Some("message") => "/message/content",
        Some("compaction") => "/preserveData/snapcompact/frames",
        _ => "/content",
    };
    json.pointer_mut(place).and_then(Value::as_array_mut).into_iter().flatten().filter(|block| block.is_object())
}

/// Roles that only omp 18 writes become notes.
fn message_from(json: Value) -> serde_json::Result<Option<Message>> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    Ok(match json["role"].as_str().unwrap_or_default() {
        "user" | "assistant" | "toolResult" | "bashExecution" | "custom" | "hookMessage" | "developer" => {
            Some(Message::deserialize(json)?)
        }
        "pythonExecution" => Some(Message::Shell(ShellRun {
            command: text(&json["code"]),
            is_python: true,
            ..ShellRun::deserialize(&json)?
        })),
        "fileMention" => {
            let files = json["files"].as_array().into_iter().flatten();
            let quote = |file: &Value| format!("<file name={}>\n{}\n</file>", file["path"], text(&file["content"]));
            Some(foreign_note("fileMention", files.map(quote).map(Part::text).collect(), false))
        }
        _ => None,
    })
}

fn foreign_note(kind: &str, content: Vec<Part>, display: bool) -> Message {
    Message::Note(Note { kind: kind.into(), content, display, ..Note::default() })
}
