//! The model's last answer, as a script gets it.

use crate::conversation::message::Message;
use crate::protocol::event::{CONTINUE_NOTE, CONTRACT_NOTE, CUT_NOTE};

#[derive(Default)]
pub struct LastAnswer {
    pub text: Option<String>,
    /// What the model had answered before it was asked to go on, which is still part of the answer.
    earlier: String,
}

impl LastAnswer {
    pub fn follow(&mut self, message: &Message) {
        match message {
            Message::User(_) => self.earlier.clear(),
            Message::Note(note) if [CONTINUE_NOTE, CONTRACT_NOTE].contains(&&*note.kind) => {
                self.earlier = self.text.take().map(|text| text + "\n\n").unwrap_or_default();
            }
            Message::Note(note) if note.kind == CUT_NOTE => self.earlier = self.text.take().unwrap_or_default(),
            Message::Assistant(reply) => self.text = Some(self.earlier.clone() + &reply.text()),
            _ => {}
        }
    }
}
