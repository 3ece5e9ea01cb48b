//! The latest messages, kept whole for the expanded transcript.

use std::collections::VecDeque;

use crate::conversation::message::{Message, Part};

const MOST_MESSAGES: usize = 200;
/// As JSON. The newest message is kept whatever its size.
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Recent {
    messages: VecDeque<(Message, usize)>,
    bytes: usize,
    /// The latest summary, once it is no longer among the messages.
    summary: Option<Message>,
}

pub fn is_summary(message: &Message) -> bool {
    matches!(message, Message::Note(note) if note.is_summary())
}

impl Recent {
    pub fn push(&mut self, mut message: Message) {
        for part in message.parts_mut().into_iter().flatten() {
            if let Part::Image(image) = part {
                image.data = String::new();
            }
        }
        if let Message::Note(note) = &mut message {
            note.dense = None;
        }
        if is_summary(&message) {
            self.summary = None;
        }
        let size = serde_json::to_vec(&message).map_or(0, |json| json.len());
        while (self.messages.len() >= MOST_MESSAGES || self.bytes + size > MOST_BYTES)
            && let Some((oldest, size)) = self.messages.pop_front()
        {
            self.bytes -= size;
            if is_summary(&oldest) && !is_summary(&message) && !self.iter().any(is_summary) {
                self.summary = Some(oldest);
            }
        }
        self.bytes += size;
        self.messages.push_back((message, size));
    }

    pub fn iter(&self) -> impl Iterator<Item = &Message> {
        self.summary.iter().chain(self.messages.iter().map(|(message, _)| message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_bounded_and_the_latest_summary_outlives_its_place() {
        let mut recent = Recent::default();
        let latest = Message::note("compactionSummary", "second");
        recent.push(Message::note("compactionSummary", "first"));
        recent.push(latest.clone());
        for _ in 0..50 {
            recent.push(Message::user(vec![Part::text("x".repeat(100_000))]));
        }
        assert_eq!((recent.iter().next(), recent.iter().count()), (Some(&latest), 11));
    }
}
