//! Messages as plain text: in full for `history://`, and with tool traffic shortened for summaries and pages.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::Value;

use crate::conversation::message::{Block, Message, Part, ToolResult};
use crate::conversation::tokens::excerpt;
use crate::secrets;

/// Tokens of each tool result, and of each argument, that a summary is written from.
pub const RESULT_TOKENS: u64 = 500;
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
    body(message, None)
}

/// One item a message, each under its speaker's name. Reasoning and results that said nothing are left out.
pub fn condensed(messages: &[Arc<Message>]) -> impl DoubleEndedIterator<Item = String> {
    messages.iter().filter_map(|message| item(message, RESULT_TOKENS))
}

/// The same for pages, on which no model has picked what matters. A file can be read again, so a read is only named.
/// The output of a command and an error cannot, and get `output_tokens` each.
pub fn for_pages(messages: &[Arc<Message>], output_tokens: u64) -> Vec<String> {
    let on_page = |message: &Arc<Message>| match message.as_result().and_then(file_read) {
        Some(place) => Some(format!("[{}] {}\n", speaker(message), secrets::masked(&place))),
        None => item(message, if is_output_or_error(message) { output_tokens } else { RESULT_TOKENS }),
    };
    messages.iter().filter_map(on_page).collect()
}

/// The path and range, if this is the text of a file. A web page or a saved output is none.
fn file_read(result: &ToolResult) -> Option<String> {
    let details = result.details();
    let path = details.path().unwrap_or_default();
    let is_url = path.contains("://") || details.url().is_some();
    if result.tool_name != "read" || result.is_error || result.has_answers() || is_url {
        return None;
    }
    // Results that omp 18 stored have neither, and then the call says what was read.
    let range = details.summary().unwrap_or_default();
    Some(format!("{path} {range} (left out)").trim_start().into())
}

fn is_output_or_error(message: &Message) -> bool {
    match message {
        Message::ToolResult(result) => {
            result.is_error || matches!(&*result.tool_name, "bash" | "jobs" | "eval" | "debug")
        }
        Message::Shell(_) => true,
        Message::Note(note) => note.kind == "omp.job",
        Message::User(_) | Message::Assistant(_) => false,
    }
}

fn item(message: &Message, result_tokens: u64) -> Option<String> {
    let is_useless = message.as_result().is_some_and(|result| result.details().is_useless());
    let text = if is_useless { "(nothing)".into() } else { body(message, Some(result_tokens)) };
    (!text.trim().is_empty()).then(|| format!("[{}] {}\n", speaker(message), text.trim()))
}

/// Without `result_tokens`, nothing is shortened.
fn body(message: &Message, result_tokens: Option<u64>) -> String {
    let condense = result_tokens.is_some();
    // Half a secret is no longer recognised, and none is once it has been drawn on a page.
    let shortened = |text: &str, most| {
        excerpt(&secrets::masked(text), if condense { most } else { u64::MAX }, " […] ").into_owned()
    };
    let lines =
        |parts: &[Part]| parts.iter().map(|part| part.as_text().unwrap_or("(image)")).collect::<Vec<_>>().join("\n");
    let Message::Assistant(reply) = message else {
        let text = lines(&message.as_user_turn().unwrap_or(message.parts().into()));
        return match result_tokens {
            Some(most) if !message.has_user_words() => shortened(&text, most),
            _ => secrets::masked(&text).into(),
        };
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
