//! A client's side of the session's questions.

use std::collections::HashMap;

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::hub::Requester;
use crate::protocol::dialog::{Asked, Feed, QuestionId, Response};
use crate::protocol::op::Op;

/// The questions that are open, as far as this client knows.
pub struct Questions {
    ops: Requester,
    open: HashMap<QuestionId, Open>,
}

struct Open {
    is_shared: bool,
    closed: CancellationToken,
    feed: mpsc::UnboundedSender<Feed>,
}

/// Answers one question. Dropping it declines.
pub struct Responder {
    id: QuestionId,
    ops: Requester,
    closed: CancellationToken,
    pub feed: mpsc::UnboundedReceiver<Feed>,
}

impl Questions {
    pub fn new(ops: Requester) -> Self {
        Self { ops, open: HashMap::new() }
    }

    pub fn open(&mut self, asked: &Asked) -> Responder {
        let closed = CancellationToken::new();
        let (sender, feed) = mpsc::unbounded_channel();
        self.open.insert(asked.id, Open { is_shared: asked.is_shared, closed: closed.clone(), feed: sender });
        Responder { id: asked.id, ops: self.ops.clone(), closed, feed }
    }

    pub fn feed(&self, id: QuestionId, feed: Feed) {
        if let Some(open) = self.open.get(&id) {
            let _ = open.feed.send(feed);
        }
    }

    pub fn close(&mut self, id: QuestionId) {
        if let Some(open) = self.open.remove(&id) {
            open.closed.cancel();
        }
    }

    pub fn is_shared(&self, id: QuestionId) -> bool {
        self.open.get(&id).is_some_and(|open| open.is_shared)
    }

    /// Whether the work waits for an answer.
    pub fn is_awaited(&self) -> bool {
        self.open.values().any(|open| open.is_shared && !open.closed.is_cancelled())
    }

    /// Gives up the questions that other clients have too, without declining them.
    pub fn leave_to_others(&mut self) {
        for (_, open) in self.open.extract_if(|_, open| open.is_shared) {
            open.closed.cancel();
        }
    }
}

impl Responder {
    pub fn respond(&self, response: Response) {
        self.signal(response);
        self.closed.cancel();
    }

    /// For a response that leaves the question open.
    pub fn signal(&self, response: Response) {
        self.ops.send(Op::Answer(self.id, Some(response)));
    }

    /// Whether it has been answered, here or elsewhere, or withdrawn.
    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// Responds with what `dialog` gives. If the question closes first, `dialog` is dropped.
    pub async fn respond_with(&self, dialog: impl Future<Output = Option<Response>>) {
        if let Some(Some(response)) = self.closed.run_until_cancelled(dialog).await {
            self.respond(response);
        }
    }
}

impl Drop for Responder {
    fn drop(&mut self) {
        if !self.is_closed() {
            self.ops.send(Op::Answer(self.id, None));
        }
    }
}
