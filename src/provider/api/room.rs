//! The output limit of a request. Many servers refuse one that, with the prompt, could overrun the window.

use serde_json::Value;

use crate::conversation::message::{Arguments, Block, Message, Part};
use crate::provider::Request;

/// Code and JSON run at three to four bytes a token, and guessing high is the safe side here.
const BYTES_PER_TOKEN: usize = 3;
const IMAGE_BYTES: usize = 3000 * BYTES_PER_TOKEN;
const USUAL_LIMIT: u64 = 16_384;
/// The least that Responses accepts.
const SMALLEST_LIMIT: u64 = 16;

pub fn max_tokens(request: &Request, prompt_tokens: u64) -> u64 {
    let model = request.model;
    let most = if model.max_tokens > 0 { model.max_tokens } else { USUAL_LIMIT };
    let wanted = request.max_tokens.map_or(most, |wanted| wanted.min(most));
    let room = match model.context_window {
        0 => wanted,
        window => room_within(window, prompt_tokens),
    };
    wanted.min(room).max(SMALLEST_LIMIT)
}

/// What the prompt leaves of `window`. With that nearly full, an overflow error is more use than a reply of a few words.
pub fn room_within(window: u64, prompt_tokens: u64) -> u64 {
    window.saturating_sub(prompt_tokens).max((window / 16).min(4096))
}

/// The provider's last count plus a guess for what came since, unless the history has been shortened after that count.
pub fn prompt_tokens(request: &Request) -> u64 {
    let tokens = |bytes: usize| (bytes / BYTES_PER_TOKEN) as u64;
    let tools = request.tools.iter().map(|tool| tool.description.len() + value_bytes(&tool.parameters));
    let mut guessed = tokens(request.system.len() + tools.sum::<usize>());
    let mut counted = guessed;
    for message in request.messages {
        let size = tokens(message_bytes(message));
        guessed += size;
        counted = match message.as_reply().map(|reply| reply.usage.total_tokens) {
            // Counts can lie far below any guess, where a server leaves cached tokens out.
            Some(total) if total > guessed / 2 => total,
            _ => counted.saturating_add(size),
        };
    }
    // Dense text such as CJK or hashes can take half as many tokens again as the guess.
    counted.min(guessed + guessed / 2)
}

fn message_bytes(message: &Message) -> usize {
    const FRAME: usize = 30;
    let part = |part: &Part| part.as_text().map_or(IMAGE_BYTES, str::len);
    let block = |block: &Block| match block {
        Block::Text { text, .. } | Block::Thinking { thinking: text, .. } | Block::RedactedThinking { data: text } => {
            text.len()
        }
        Block::ToolCall(call) => FRAME + object_bytes(&call.arguments),
    };
    FRAME
        + match message {
            Message::Assistant(reply) => reply.content.iter().map(block).sum(),
            Message::Shell(run) => run.command.len() + run.output.len(),
            _ => message.parts().iter().map(part).sum::<usize>(),
        }
}

fn object_bytes(object: &Arguments) -> usize {
    object.iter().map(|(key, value)| key.len() + 4 + value_bytes(value)).sum()
}

fn value_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 2,
        Value::Array(items) => items.iter().map(value_bytes).sum(),
        Value::Object(object) => object_bytes(object),
        _ => 4,
    }
}
