//! Estimates of token counts, for what no provider has counted yet.

use super::message::{Block, Message, Part};
use super::tool::ToolSpec;

/// About what the APIs bill for a screenshot.
const IMAGE: u64 = 1600;
/// Role markers and the like.
const PER_MESSAGE: u64 = 4;

pub fn of_text(text: &str) -> u64 {
    // Four bytes of English make a token, but each three-byte CJK character is one.
    let wide = text.bytes().filter(|&byte| byte >= 0xe0).count();
    (text.len() + wide).div_ceil(4) as u64
}

pub fn of_parts(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.as_text().map_or(IMAGE, of_text)).sum()
}

pub fn of_message(message: &Message) -> u64 {
    let content = match message {
        Message::Assistant(reply) => reply.content.iter().map(of_block).sum(),
        Message::ToolResult(result) => of_parts(&result.content),
        other => other.as_user_turn().map_or(0, |parts| of_parts(&parts)),
    };
    PER_MESSAGE + content
}

fn of_block(block: &Block) -> u64 {
    match block {
        Block::Text { text, .. } | Block::Thinking { thinking: text, .. } | Block::RedactedThinking { data: text } => {
            of_text(text)
        }
        Block::ToolCall(call) => of_text(&serde_json::to_string(&(&call.name, &call.arguments)).unwrap_or_default()),
    }
}

pub fn of_tools(tools: &[ToolSpec]) -> u64 {
    tools.iter().map(|tool| of_text(&tool.description) + of_text(&tool.parameters.to_string())).sum()
}
