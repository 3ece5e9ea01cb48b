//! An entry that takes bulk out of earlier messages. The messages themselves stay in the journal as they were.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::conversation::message::{Block, Message, Part, Reply};
use crate::conversation::repair::Repair;

const IMAGE_REMOVED: &str = "[An image was removed here to save room.]";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Elision {
    /// Those in one text do not overlap, and are in its order.
    pub cuts: Vec<Cut>,
    /// The entries whose images go.
    pub images: Vec<String>,
    /// Whether all reasoning goes.
    pub reasoning: bool,
    /// Set if its purpose was to lower the bill.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub occasion: Option<Occasion>,
}

/// Why old bulk was elided although the window had room for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Occasion {
    /// Carrying it had come to cost more than writing the cache again.
    Saving,
    DearerTier,
    Expiry,
    /// Something else had already broken the prefix.
    Break,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cut {
    pub entry: String,
    /// Which of the message's [`texts`], and which bytes of its UTF-8.
    pub text: usize,
    pub start: usize,
    pub end: usize,
    pub with: String,
}

impl Elision {
    pub fn is_empty(&self) -> bool {
        self.cuts.is_empty() && self.images.is_empty() && !self.reasoning
    }

    /// Returns the index of the first message that may have changed.
    pub(super) fn apply(&self, ids: &[String], messages: &mut [Arc<Message>]) -> usize {
        let indexes: HashMap<_, _> = ids.iter().zip(0..).collect();
        let mut first_changed = if self.reasoning { 0 } else { messages.len() };
        let mut change = |id| {
            let index = *indexes.get(id)?;
            first_changed = first_changed.min(index);
            Some(index)
        };
        for cut in self.cuts.iter().rev() {
            let Some(index) = change(&cut.entry) else { continue };
            let text = texts_mut(Arc::make_mut(&mut messages[index])).into_iter().nth(cut.text);
            // Another program may have rewritten the message since.
            if let Some(text) = text.filter(|text| text.get(cut.start..cut.end).is_some()) {
                *text = [&text[..cut.start], &cut.with, &text[cut.end..]].concat();
            }
        }
        for index in self.images.iter().filter_map(change) {
            let parts = Arc::make_mut(&mut messages[index]).parts_mut().into_iter().flatten();
            for part in parts.filter(|part| part.as_text().is_none()) {
                *part = Part::text(IMAGE_REMOVED);
            }
        }
        // Some models sign their reasoning over all that came before it, and would now refuse it. The others need that of
        // the turn in progress back.
        let turn = messages.iter().rposition(|message| matches!(**message, Message::User(_))).unwrap_or(0);
        let is_bound = |message: &Arc<Message>| message.as_reply().is_some_and(may_be_bound_to_prefix);
        let end = if self.reasoning || messages[turn..].iter().any(is_bound) { messages.len() } else { turn };
        Repair::Reasoning.apply(&mut messages[first_changed.min(end)..end]);
        first_changed
    }
}

/// A gateway's own name for a model may hide one of the Claude models that are known to be.
fn may_be_bound_to_prefix(reply: &Reply) -> bool {
    reply.prefix_digest.is_some() || (reply.api == "anthropic-messages" && !reply.model.contains("claude"))
}

/// The texts of a message that can be cut, in a fixed order that is part of the journal's format.
pub fn texts(message: &Message) -> Vec<&str> {
    fn within<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
        match value {
            Value::String(text) => found.push(text),
            Value::Array(items) => {
                for item in items {
                    within(item, found);
                }
            }
            Value::Object(fields) => {
                for field in fields.values() {
                    within(field, found);
                }
            }
            _ => {}
        }
    }
    let mut found: Vec<_> = message.parts().iter().filter_map(Part::as_text).collect();
    if let Message::Shell(run) = message {
        found.push(&run.output);
    }
    for block in message.as_reply().into_iter().flat_map(|reply| &reply.content) {
        match block {
            Block::Text { text, .. } => found.push(text),
            Block::ToolCall(call) => {
                for value in call.arguments.values() {
                    within(value, &mut found);
                }
            }
            Block::Thinking { .. } | Block::RedactedThinking { .. } => {}
        }
    }
    found
}

fn texts_mut(message: &mut Message) -> Vec<&mut String> {
    fn within(value: &mut Value) -> Vec<&mut String> {
        match value {
            Value::String(text) => vec![text],
            Value::Array(items) => items.iter_mut().flat_map(within).collect(),
            Value::Object(fields) => fields.values_mut().flat_map(within).collect(),
            _ => Vec::new(),
        }
    }
    fn of_block(block: &mut Block) -> Vec<&mut String> {
        match block {
            Block::Text { text, .. } => vec![text],
            Block::ToolCall(call) => call.arguments.values_mut().flat_map(within).collect(),
            Block::Thinking { .. } | Block::RedactedThinking { .. } => Vec::new(),
        }
    }
    match message {
        Message::Shell(run) => vec![&mut run.output],
        Message::Assistant(reply) => reply.content.iter_mut().flat_map(of_block).collect(),
        other => {
            let parts = other.parts_mut().into_iter().flatten();
            parts.filter_map(|part| if let Part::Text { text } = part { Some(text) } else { None }).collect()
        }
    }
}
