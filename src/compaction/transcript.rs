//! Messages as plain text: in full for `history://`, and with tool traffic shortened for summaries and pages.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value;

use crate::base::message::{Block, Message, Part};
use crate::base::tokens::excerpt;
use crate::secrets;

/// Tokens of each tool result, and of each argument, that a summary is written from.
const RESULT_TOKENS: u64 = 500;
const ARGUMENT_TOKENS: u64 = 125;

pub fn speaker(message: &Message) -> String {
    match message {
        Message::User(_) => "user".into(),
        Message::Assistant(_) => "assistant".into(),
        Message::ToolResult(result) => {
            format!("{} {}", result.tool_name, if result.is_error { "error" } else { "result" })
        }
        Message::Shell(_) => "user's shell".into(),
        Message::Note(_) => "note".into(),
    }
}

/// All that a message says; nothing for one that is kept from the model.
pub fn in_full(message: &Message) -> String {
    body(message, false)
}

/// One item a message, each under its speaker's name. Reasoning and results that said nothing are left out.
pub fn condensed(messages: &[Arc<Message>]) -> impl DoubleEndedIterator<Item = String> {
    let said = |message: &Arc<Message>| {
        let is_useless = message.as_result().is_some_and(|result| result.details["useless"] == true);
        let text = if is_useless { "(nothing)".into() } else { body(message, true) };
        (!text.trim().is_empty()).then(|| format!("[{}] {}\n", speaker(message), text.trim()))
    };
    messages.iter().filter_map(said)
}

fn body(message: &Message, condense: bool) -> String {
    // Half a secret is no longer recognised, and none is once it has been drawn on a page.
    let shortened = |text: &str, most| {
        excerpt(&secrets::masked(text), if condense { most } else { u64::MAX }, " […] ").into_owned()
    };
    let lines =
        |parts: &[Part]| parts.iter().map(|part| part.as_text().unwrap_or("(image)")).collect::<Vec<_>>().join("\n");
    let Message::Assistant(reply) = message else {
        let text = lines(&message.as_user_turn().unwrap_or(message.parts().into()));
        return if message.has_user_words() { secrets::masked(&text).into() } else { shortened(&text, RESULT_TOKENS) };
    };
    let mut text = String::new();
    for block in &reply.content {
        let _ = match block {
            Block::Text { text: said, .. } => writeln!(text, "{said}"),
            Block::Thinking { thinking, .. } if !condense && !thinking.is_empty() => {
                writeln!(text, "(thinking) {thinking}")
            }
            Block::ToolCall(call) => {
                let argument = |(name, value): (&String, &Value)| {
                    let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                    format!("{name}: {}", shortened(&value, ARGUMENT_TOKENS))
                };
                writeln!(text, "{}({})", call.name, call.arguments.iter().map(argument).collect::<Vec<_>>().join(", "))
            }
            _ => Ok(()),
        };
    }
    secrets::masked(&text).into()
}
