//! The whole of a session's branch, which a client reads from its end, a page at a time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::conversation::message::Message;

/// Where a page ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Bookmark {
    End,
    /// Only the session knows what the number means.
    Before(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub asked: Bookmark,
    /// Oldest first, and without their images. A result is on the same page as its call.
    pub messages: Vec<Arc<Message>>,
    /// `None` if the session begins here.
    pub earlier: Option<Bookmark>,
}
