//! Writing a reply to disk while it streams. A delta only joins a buffer, which a timer empties on another thread.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::agent::ReplyLog;
use crate::conversation::message::Reply;
use crate::protocol::event::Delta;
use crate::session::{PartialFile, Piece};

/// A reply that ends within this time of its first words is never written here.
const INTERVAL: Duration = Duration::from_secs(1);

pub struct StreamingReply {
    /// What has arrived since the last write.
    buffer: Arc<Mutex<Vec<Piece>>>,
    /// `None` once it has been removed, so that a write that was under way cannot create it again.
    file: Arc<Mutex<Option<PartialFile>>>,
    /// Started by the first words.
    writer: Option<AbortOnDropHandle<()>>,
}

impl StreamingReply {
    pub fn new(file: PartialFile, first_line: Piece) -> Self {
        Self { buffer: Arc::new(Mutex::new(vec![first_line])), file: Arc::new(Mutex::new(Some(file))), writer: None }
    }
}

impl ReplyLog for StreamingReply {
    fn begin_attempt(&mut self, identity: &Reply) {
        self.buffer.lock().push(Piece::Attempt { reply: identity.clone().into() });
    }

    fn add(&mut self, delta: &Delta) {
        let mut buffer = self.buffer.lock();
        match (delta, buffer.last_mut()) {
            (Delta::Text { content_index, delta }, Some(Piece::Text { index, text }))
            | (Delta::Thinking { content_index, delta }, Some(Piece::Thinking { index, text }))
                if index == content_index =>
            {
                text.push_str(delta);
            }
            (Delta::Text { content_index, delta }, _) => {
                buffer.push(Piece::Text { index: *content_index, text: delta.clone() });
            }
            (Delta::Thinking { content_index, delta }, _) => {
                buffer.push(Piece::Thinking { index: *content_index, text: delta.clone() });
            }
            // Half a call can never run, so it is not kept.
            _ => return,
        }
        if self.writer.is_none() {
            let writer = tokio::spawn(write_regularly(self.buffer.clone(), self.file.clone()));
            self.writer = Some(AbortOnDropHandle::new(writer));
        }
    }

    fn discard(self: Box<Self>) {
        if let Some(file) = self.file.lock().take() {
            file.remove();
        }
    }
}

async fn write_regularly(buffer: Arc<Mutex<Vec<Piece>>>, file: Arc<Mutex<Option<PartialFile>>>) {
    let mut is_behind = false;
    loop {
        tokio::time::sleep(INTERVAL).await;
        let pieces = std::mem::take(&mut *buffer.lock());
        if pieces.is_empty() && !is_behind {
            continue;
        }
        let file = file.clone();
        // A disk that refuses this refuses the journal too, which says so when the reply ends.
        let fails = move || file.lock().as_mut().is_some_and(|file| file.append(&pieces).is_err());
        is_behind = tokio::task::spawn_blocking(fails).await.unwrap_or(false);
    }
}
