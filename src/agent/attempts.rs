//! The attempts at one reply. Until the history has the reply, this keeps what they said from being lost.

use super::History;
use crate::conversation::cut_reply::CutReply;
use crate::conversation::message::Reply;
use crate::protocol::event::Delta;

/// Holds a reply while it streams, so that it outlasts a kill. Dropping it leaves what it holds.
pub trait ReplyLog: Send {
    /// A request is made, perhaps not the first. `identity` names its model.
    fn begin_attempt(&mut self, identity: &Reply);
    /// This runs for every delta, so it must be quick.
    fn add(&mut self, delta: &Delta);
    fn discard(self: Box<Self>);
}

pub(super) struct Attempts {
    /// `None` if the conversation is not stored.
    log: Option<Box<dyn ReplyLog>>,
    cut: CutReply,
}

impl Attempts {
    pub fn new(history: &dyn History) -> Self {
        Self { log: history.reply_log(), cut: CutReply::default() }
    }

    pub fn begin(&mut self, identity: &Reply) {
        if let Some(log) = &mut self.log {
            log.begin_attempt(identity);
        }
    }

    pub fn add(&mut self, delta: &Delta) {
        if let Some(log) = &mut self.log {
            log.add(delta);
        }
    }

    /// The reply is asked for again because it ran out of room or failed, and not for what it said.
    pub fn was_cut(&mut self, reply: &Reply) {
        self.cut.offer(&reply.content);
    }

    /// The reply to record after the `last` attempt. If that failed, it also has what an earlier one said.
    pub fn outcome(&mut self, last: Reply) -> Reply {
        if !last.failed() {
            return last;
        }
        let content = std::mem::take(&mut self.cut).followed_by(last.content);
        Reply { content, ..last }
    }

    /// The history has the reply now, in the conversation or set aside.
    pub fn end(self) {
        if let Some(log) = self.log {
            log.discard();
        }
    }
}
