//! What the model sees: a fold over the entries of the current branch, the same while live and after a reload.

use std::sync::Arc;

use super::entry::Entry;
use crate::base::message::{Message, ToolCall};
use crate::base::tokens;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Context {
    pub messages: Vec<Arc<Message>>,
    /// How many messages the provider last counted, and its count, unless they have been rewritten since.
    measured: Option<(usize, u64)>,
    /// US dollars spent on these messages.
    pub cost: f64,
}

impl Context {
    pub(super) fn apply(&mut self, entry: Entry) {
        match entry {
            Entry::Message(message) => {
                if let Some(reply) = message.as_reply() {
                    self.cost += reply.usage.cost.total;
                    let usage = &reply.usage;
                    let prompt = usage.input + usage.cache_read + usage.cache_write;
                    if prompt > 0 && !reply.failed() {
                        self.measured = Some((self.messages.len() + 1, prompt + usage.output));
                    }
                }
                self.messages.push(message);
            }
            // The fold starts at the first kept entry, so there is nothing to drop.
            Entry::Compaction(compaction) => {
                self.messages.insert(0, Arc::new(compaction.message()));
                self.measured = None;
            }
            Entry::Repair(repair) => {
                repair.apply(&mut self.messages);
                self.measured = None;
            }
            Entry::Model(_) | Entry::Thinking(_) | Entry::Title(_) => {}
        }
    }

    /// The provider's last count plus an estimate of what followed. `preamble` estimates the system prompt and tools.
    pub fn tokens(&self, preamble: u64) -> u64 {
        let (counted, base) = self.measured.unwrap_or((0, preamble));
        base + self.messages[counted..].iter().map(|message| tokens::of_message(message)).sum::<u64>()
    }

    /// The calls of the last reply that have no result, if nothing else has been said since.
    pub fn unanswered_calls(&self) -> Vec<ToolCall> {
        let mut answered = Vec::new();
        for message in self.messages.iter().rev() {
            match &**message {
                Message::ToolResult(result) => answered.push(&result.tool_call_id),
                Message::Assistant(reply) if !reply.failed() => {
                    return reply.calls().filter(|call| !answered.contains(&&call.id)).cloned().collect();
                }
                _ => break,
            }
        }
        Vec::new()
    }
}
