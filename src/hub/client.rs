//! A client's end of a session.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::mpsc;

use crate::protocol::event::{Event, RequestId};
use crate::protocol::op::Op;
use crate::protocol::request::Request;

/// It is the same whether the session runs in this process or behind a socket. Dropping it hangs up.
pub struct Client {
    pub ops: Requester,
    /// Ends with `Event::Farewell`, unless the session's process has died.
    pub events: mpsc::UnboundedReceiver<Event>,
}

/// Sends a client's operations, and numbers its requests.
#[derive(Clone)]
pub struct Requester {
    ops: mpsc::UnboundedSender<Op>,
    last_id: Arc<AtomicU64>,
}

impl Requester {
    pub fn new(ops: mpsc::UnboundedSender<Op>) -> Self {
        Self { ops, last_id: Arc::default() }
    }

    pub fn send(&self, op: Op) {
        // A session that has gone closes its events, which is where the client notices.
        let _ = self.ops.send(op);
    }

    pub fn request(&self, request: Request) -> RequestId {
        let id = RequestId(self.last_id.fetch_add(1, Ordering::Relaxed));
        self.send(Op::Request(id, request));
        id
    }
}
