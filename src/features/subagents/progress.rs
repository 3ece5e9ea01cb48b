//! What is known of a subagent while it works.

use std::collections::VecDeque;
use std::sync::Arc;

use super::factory::Subagent;
use crate::conversation::message::{Message, Reply, StopReason};
use crate::session::{Purpose, Session};

/// Of an agent that does not finish, this many of its last replies are passed on.
const LAST_WORDS: usize = 3;

#[derive(Default)]
pub struct Progress {
    pub is_queued: bool,
    pub activity: String,
    /// With the sum of its usage.
    pub receipt: Reply,
    pub last_words: VecDeque<String>,
    pub changed: Vec<String>,
    pub failure: Option<String>,
    /// What it was told too late.
    pub unread: Vec<String>,
    /// Only while it works.
    pub agent: Option<Arc<dyn Subagent>>,
}

impl Progress {
    /// Adds the requests that were not part of its conversation, such as summaries. Their cost has been counted already.
    pub fn count_side_requests(&mut self, session: &Session) {
        for (reply, purpose) in session.positions().iter().filter_map(|position| session.receipt_at(position)) {
            if purpose != Purpose::Conversation {
                self.receipt.usage.add_tokens(&reply.usage);
            }
        }
    }

    pub fn follow(&mut self, message: &Message) {
        if let Some(reply) = message.as_reply() {
            self.receipt.usage.add_tokens(&reply.usage);
            self.receipt.provider = reply.provider.clone();
            self.receipt.model = reply.model.clone();
            self.last_words.extend(Some(reply.text()).filter(|text| !text.trim().is_empty()));
            self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
            self.failure = reply.error_message.clone().filter(|_| reply.stop_reason == StopReason::Error);
        }
        let edits = message.as_result().filter(|result| result.diff().is_some());
        for path in edits.into_iter().flat_map(|result| result.paths()) {
            if !self.changed.iter().any(|known| known == path) {
                self.changed.push(path.into());
            }
        }
    }
}
