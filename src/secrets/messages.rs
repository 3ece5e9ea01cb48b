//! Masking messages, and with that whole requests.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;

use super::{is_on, mask, mask_json, masked, state};
use crate::conversation::message::{Block, Dense, Message, Part, Reply};

/// Every request repeats the messages of the one before, so each is looked at once.
static CHECKED: LazyLock<Mutex<Checked>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Checked {
    /// Of what is known. More knowledge calls for another look.
    version: usize,
    /// By address, which the weak pointer keeps from being used again. `None` if it is clean.
    messages: HashMap<usize, (Weak<Message>, Option<Arc<Message>>)>,
    /// The size of `messages` after the last sweep.
    alive: usize,
    /// The last system prompt, and the same masked.
    system: (String, Arc<str>),
}

impl Checked {
    fn current<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let version = state().known.version();
        let mut checked = CHECKED.lock();
        if checked.version != version {
            checked.messages.retain(|_, (message, masked)| {
                masked.is_none() && message.upgrade().is_some_and(|it| it.as_reply().is_some())
            });
            checked.version = version;
            checked.system = Default::default();
        }
        if checked.messages.len() > 2 * checked.alive {
            checked.messages.retain(|_, (message, _)| message.strong_count() > 0);
            checked.alive = checked.messages.len().max(64);
        }
        work(&mut checked)
    }

    fn note(&mut self, message: &Arc<Message>, masked: Option<Arc<Message>>) {
        self.messages.insert(Arc::as_ptr(message).addr(), (Arc::downgrade(message), masked));
    }

    fn masked(&mut self, message: &Arc<Message>) -> Arc<Message> {
        if let Some((_, masked)) = self.messages.get(&Arc::as_ptr(message).addr()) {
            return masked.as_ref().unwrap_or(message).clone();
        }
        let mut copy = Message::clone(message);
        let masked = mask_in_place(&mut copy).then(|| Arc::new(copy));
        self.note(message, masked.clone());
        masked.unwrap_or_else(|| message.clone())
    }
}

/// For a message that joins a conversation now. A reply stays as it is, here and in later requests: its provider knows
/// what it wrote, and has signed its reasoning.
pub fn mask_message(mut message: Arc<Message>) -> Arc<Message> {
    if !is_on() {
        return message;
    }
    Checked::current(|checked| {
        if message.as_reply().is_none() {
            message = checked.masked(&message);
        }
        checked.note(&message, None);
        message
    })
}

/// The system prompt and the messages as they may be sent.
pub fn mask_request(system: &str, messages: &[Arc<Message>]) -> (Arc<str>, Vec<Arc<Message>>) {
    if !is_on() {
        return (system.into(), messages.into());
    }
    Checked::current(|checked| {
        if checked.system.0 != system {
            checked.system = (system.into(), masked(system).into());
        }
        (checked.system.1.clone(), messages.iter().map(|message| checked.masked(message)).collect())
    })
}

/// Returns whether it held a secret.
pub fn mask_in_place(message: &mut Message) -> bool {
    match message {
        Message::User(user) => mask_parts(&mut user.content),
        Message::Assistant(reply) => mask_reply(reply),
        Message::ToolResult(result) => {
            let mut found = mask_parts(&mut result.content) | mask_json(&mut result.details);
            for words in &mut result.user_words {
                found |= mask(&mut words.question) | mask(&mut words.answer);
            }
            found
        }
        Message::Shell(run) => mask(&mut run.command) | mask(&mut run.output),
        Message::Note(note) => {
            // Pages that were drawn with a secret on them give way to their text.
            if let Some(Dense::Pages { as_text, .. }) = &mut note.dense
                && mask_parts(as_text)
            {
                note.content = std::mem::take(as_text);
                note.dense = None;
                return true;
            }
            mask_parts(&mut note.content) | mask_json(&mut note.details)
        }
    }
}

fn mask_parts(parts: &mut [Part]) -> bool {
    let mut found = false;
    for part in parts {
        if let Part::Text { text } = part {
            found |= mask(text);
        }
    }
    found
}

/// Reasoning that has changed no longer fits its signature, so it is left out.
fn mask_reply(reply: &mut Reply) -> bool {
    let mut found = reply.error_message.as_mut().is_some_and(mask);
    reply.content.retain_mut(|block| {
        let is_changed = match block {
            Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => mask(text),
            Block::ToolCall(call) => call.arguments.values_mut().fold(false, |found, value| mask_json(value) | found),
            Block::RedactedThinking { .. } => false,
        };
        found |= is_changed;
        !(is_changed && matches!(block, Block::Thinking { .. }))
    });
    found
}
