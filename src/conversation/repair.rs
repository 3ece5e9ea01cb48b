//! Rewrites of a history that a provider rejected.
//!
//! The journal records which repair was made and replays it, so names and effects are part of its format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::message::{Block, Dense, Message, Note, Part, ToolResult};

const IMAGE_REMOVED: &str = "[An image was removed here because the provider rejected it.]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Repair {
    /// Removes reasoning and every signature.
    Reasoning,
    /// Replaces the images that the model has already answered with a note.
    OldImages,
    /// Replaces every image with a note.
    Images,
    /// Retells calls and their results as plain text.
    Calls,
}

impl Repair {
    /// Rewrites messages one for one. Those that need no change stay shared.
    pub fn apply(self, messages: &mut [Arc<Message>]) {
        let answered = |message: &Arc<Message>| message.as_reply().is_some_and(|reply| !reply.failed());
        let end = match self {
            Self::OldImages => messages.iter().rposition(answered).unwrap_or(0),
            _ => messages.len(),
        };
        for message in messages[..end].iter_mut().filter(|message| self.concerns(message)) {
            let message = Arc::make_mut(message);
            match self {
                Self::Reasoning => remove_reasoning(message),
                Self::OldImages | Self::Images => remove_images(message),
                Self::Calls => retell_calls(message),
            }
        }
    }

    /// What the repair does, to follow "retrying".
    pub fn describe(self) -> &'static str {
        match self {
            Self::Reasoning => "without earlier reasoning",
            Self::OldImages => "without earlier images",
            Self::Images => "without images",
            Self::Calls => "with earlier tool calls as text",
        }
    }

    fn concerns(self, message: &Message) -> bool {
        match (self, message) {
            (Self::Reasoning, Message::Assistant(reply)) => reply.content.iter().any(|block| match block {
                Block::Text { signature, .. } => signature.is_some(),
                Block::ToolCall(call) => call.signature.is_some(),
                Block::Thinking { .. } | Block::RedactedThinking { .. } => true,
            }),
            (Self::Calls, Message::ToolResult(_)) => true,
            (Self::Calls, Message::Assistant(reply)) => reply.calls().next().is_some(),
            (Self::OldImages | Self::Images, _) => message.parts().iter().any(|part| matches!(part, Part::Image(_))),
            _ => false,
        }
    }
}

/// Introduces a result that is sent in the user's role, so that it is not taken for the user's words.
pub fn result_heading(result: &ToolResult) -> String {
    let outcome = if result.is_error { "Error from" } else { "Output of" };
    format!("[{outcome} an earlier `{}` tool call:]", result.tool_name)
}

fn remove_reasoning(message: &mut Message) {
    let Message::Assistant(reply) = message else { return };
    reply.content.retain_mut(|block| {
        match block {
            Block::Text { signature, .. } => *signature = None,
            Block::ToolCall(call) => call.signature = None,
            Block::Thinking { .. } | Block::RedactedThinking { .. } => return false,
        }
        true
    });
}

fn remove_images(message: &mut Message) {
    if let Message::Note(note) = message
        && let Some(Dense::Pages { as_text, .. }) = note.dense.take_if(|dense| matches!(dense, Dense::Pages { .. }))
    {
        note.content = as_text;
    }
    for part in message.parts_mut().into_iter().flatten().filter(|part| matches!(part, Part::Image(_))) {
        *part = Part::text(IMAGE_REMOVED);
    }
}

fn retell_calls(message: &mut Message) {
    // Signed reasoning is tied to the calls that followed it.
    remove_reasoning(message);
    match message {
        Message::Assistant(reply) if reply.failed() => {
            reply.content.retain(|block| !matches!(block, Block::ToolCall(_)));
        }
        Message::Assistant(reply) => {
            for block in &mut reply.content {
                if let Block::ToolCall(call) = block {
                    let arguments = serde_json::Value::Object(std::mem::take(&mut call.arguments));
                    let text = format!("[I called the `{}` tool with {arguments}]", call.name);
                    *block = Block::Text { text, signature: None };
                }
            }
        }
        Message::ToolResult(result) => {
            let mut content = vec![Part::text(result_heading(result))];
            content.append(&mut result.content);
            let kind = "omp.toolResult".into();
            *message = Message::Note(Note { kind, content, timestamp: result.timestamp, ..Note::default() });
        }
        _ => {}
    }
}
