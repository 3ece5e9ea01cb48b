//! What the model sees: a fold over the entries of the current branch, the same while live and after a reload.

use std::sync::Arc;

use super::{Compaction, Entry, Occasion, Reader};
use crate::conversation::message::{Message, ToolCall};
use crate::conversation::repair::Repair;
use crate::conversation::tokens;

#[derive(Clone, Debug, Default)]
pub struct Context {
    pub messages: Vec<Arc<Message>>,
    /// The entry of each message.
    pub ids: Vec<String>,
    /// What the first message stands for, if it is a summary.
    pub compaction: Option<Arc<Compaction>>,
    /// US dollars spent on the branch.
    pub cost: f64,
    /// Whether part of it rests on estimated prices.
    pub is_cost_estimated: bool,
    /// Why a request last failed to extend the one before it.
    pub last_break: Option<&'static str>,
    /// When the last request that used the provider's cache began, in milliseconds since 1970.
    pub cache_used_at: i64,
    /// The first message that has changed since that request.
    pub rewritten_from: Option<usize>,
    /// While this stays the same, messages have only been added.
    pub epoch: u64,
    /// How many messages the provider last counted, and its count, unless they have been rewritten since.
    pub(super) measured: Option<(usize, u64)>,
    pub(super) depends_on_reader: bool,
}

impl Context {
    /// A compaction only puts its summary first: the fold that meets one has started at its first kept entry.
    pub(super) fn apply(&mut self, id: String, entry: Entry, reader: Option<&Reader>) {
        match entry {
            Entry::Message(message) => {
                if let Some(reply) = message.as_reply() {
                    self.cost += reply.usage.cost.total;
                    self.is_cost_estimated |= reply.usage.cost.estimated;
                    if reply.usage.prompt() > 0 || !reply.failed() {
                        self.cache_used_at = reply.timestamp;
                        self.rewritten_from = None;
                    }
                    if reply.usage.prompt() > 0 && !reply.failed() {
                        self.measured = Some((self.messages.len() + 1, reply.usage.prompt() + reply.usage.output));
                    }
                }
                self.messages.push(message);
                self.ids.push(id);
            }
            Entry::Compaction(compaction) => {
                // Signatures cover all that came before them, so those in the kept messages would now be refused.
                Repair::Reasoning.apply(&mut self.messages);
                self.messages.insert(0, Arc::new(compaction.message(reader)));
                self.ids.insert(0, id);
                self.cost = compaction.preserve_data.own.as_ref().map_or(self.cost, |own| own.cost);
                self.compaction = Some(compaction.into());
                self.rewritten(0, "compaction");
            }
            Entry::Elision(elision) => {
                let first = elision.apply(&self.ids, &mut self.messages);
                let cause = match elision.occasion {
                    None => "elision",
                    Some(Occasion::Saving) => "elision of old output, to lower the bill",
                    Some(Occasion::DearerTier) => "elision of old output, to stay under a dearer price tier",
                    Some(Occasion::Expiry) => "a pause that outlasted the cache, and then elision of old output",
                    Some(Occasion::Break) => self.last_break.unwrap_or("elision"),
                };
                self.rewritten(first, cause);
            }
            Entry::Repair(repair) => {
                repair.apply(&mut self.messages);
                self.rewritten(0, "a repair that the provider demanded");
            }
            Entry::Aside(aside) => {
                self.cost += aside.cost;
                self.is_cost_estimated |= aside.reply.as_ref().is_some_and(|reply| reply.usage.cost.estimated);
                if let Some(refresh) = aside.reply.filter(|_| aside.is_refresh) {
                    self.cache_used_at = self.cache_used_at.max(refresh.timestamp);
                }
            }
            Entry::Model(_) if !self.messages.is_empty() => self.last_break = Some("a change of model"),
            Entry::Model(_) | Entry::Thinking(_) | Entry::Title(_) | Entry::Label { .. } | Entry::Custom { .. } => {}
            Entry::Checkpoint(_) | Entry::Undo(_) | Entry::Receipt(_) | Entry::Overview(_) => {}
            // The context is built afresh after these.
            Entry::Refused(_) | Entry::Reset | Entry::Leaf | Entry::BranchSummary { .. } => {}
        }
    }

    fn rewritten(&mut self, from: usize, cause: &'static str) {
        self.measured = None;
        self.last_break = Some(cause);
        self.rewritten_from = Some(self.rewritten_from.map_or(from, |earlier| earlier.min(from)));
        self.epoch += 1;
    }

    /// The provider's last count plus an estimate of what followed. `preamble` estimates the system prompt and tools.
    pub fn tokens(&self, preamble: u64) -> u64 {
        let (counted, base) = self.measured.unwrap_or((0, preamble));
        base + tokens::of_messages(&self.messages[counted..])
    }

    /// The index of the first message after any summary.
    pub fn start(&self) -> usize {
        usize::from(self.compaction.is_some())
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
