//! Estimates of token counts, for what no provider has counted yet.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::message::{Block, Dense, Message, Part, Reply, ToolSpec};

/// About what the APIs bill for a screenshot.
pub const IMAGE: u64 = 1600;
/// Role markers and the like.
const PER_MESSAGE: u64 = 4;

pub fn of_text(text: &str) -> u64 {
    // Four bytes of English make a token, but each three-byte CJK character is one.
    let wide = text.bytes().filter(|&byte| byte >= 0xe0).count();
    (text.len() + wide).div_ceil(4) as u64
}

fn of_parts(parts: &[Part]) -> u64 {
    parts.iter().map(|part| part.as_text().map_or(IMAGE, of_text)).sum()
}

pub fn of_message(message: &Message) -> u64 {
    let content = match (message, message.dense()) {
        (Message::Assistant(reply), _) => reply.content.iter().map(of_block).sum(),
        (Message::Shell(_), _) => message.as_user_turn().map_or(0, |parts| of_parts(&parts)),
        (_, Some(Dense::Pages { tokens, .. } | Dense::Native { tokens, .. })) => {
            tokens + message.parts().iter().filter_map(Part::as_text).map(of_text).sum::<u64>()
        }
        (_, None) => of_parts(message.parts()),
    };
    PER_MESSAGE + content
}

pub fn of_messages(messages: &[Arc<Message>]) -> u64 {
    messages.iter().map(|message| of_message(message)).sum()
}

/// Where to cut the middle out of `text` so that about `budget` tokens are left, more of them from its start.
pub fn middle_over(text: &str, budget: u64) -> Option<Range<usize>> {
    let size = of_text(text);
    let kept = (size > budget).then(|| (text.len() as u64 * budget / size) as usize)?;
    Some(text.floor_char_boundary(kept * 3 / 5)..text.ceil_char_boundary(text.len() - kept * 2 / 5))
}

/// `text` in about `budget` tokens, with `gap` in place of its middle if need be.
pub fn excerpt<'a>(text: &'a str, budget: u64, gap: &str) -> Cow<'a, str> {
    middle_over(text, budget).map_or(text.into(), |cut| [&text[..cut.start], gap, &text[cut.end..]].concat().into())
}

pub fn of_reasoning(reply: &Reply) -> u64 {
    let is_reasoning = |block: &&Block| matches!(block, Block::Thinking { .. } | Block::RedactedThinking { .. });
    reply.content.iter().filter(is_reasoning).map(of_block).sum()
}

pub fn of_block(block: &Block) -> u64 {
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
