//! The first text of a reply, which may begin with reasoning in tags.

use super::think_tags::{self, Split, ThinkTags};
use super::{Assembler, Draft, Ending, Kind};
use crate::provider::Api;

/// The reply's first text while it is open. It is announced once it is known whether it starts with reasoning in tags.
/// If so, its block becomes that reasoning, and the answer gets a block of its own.
pub struct FirstText {
    index: usize,
    tags: ThinkTags,
    /// All that has arrived, tags included.
    raw: String,
    answer: Option<usize>,
}

impl FirstText {
    pub fn has_block(&self, index: usize) -> bool {
        self.index == index || self.answer == Some(index)
    }
}

fn is_speech(draft: &Draft) -> bool {
    matches!(draft.kind, Kind::Text | Kind::Call)
}

impl Assembler<'_> {
    pub(super) fn awaits_first_text(&self) -> bool {
        self.first_text.is_none() && !self.drafts.iter().any(is_speech)
    }

    /// The index under which decoders know it, while it is open.
    pub(super) fn first_text_index(&self) -> Option<usize> {
        self.first_text.as_ref().map(|first| first.index)
    }

    pub(super) fn open_first_text(&mut self) -> usize {
        let index = self.add_draft(Kind::Text, "", "");
        self.first_text = Some(FirstText { index, tags: ThinkTags::default(), raw: String::new(), answer: None });
        index
    }

    pub(super) fn feed_first_text(&mut self, text: &str) {
        let Some(mut first) = self.first_text.take() else { return };
        first.raw.push_str(text);
        let split = first.tags.feed(text);
        self.distribute(&mut first, split);
        self.first_text = Some(first);
    }

    pub(super) fn settle_first_text(&mut self, whole: &str) {
        let Some(first) = self.first_text.as_ref().filter(|_| !whole.is_empty()) else { return };
        if let Some(rest) = whole.strip_prefix(&first.raw) {
            return self.append(first.index, rest);
        }
        match first.answer {
            Some(answer) => self.drafts[answer].text = ThinkTags::default().feed(whole).answer,
            None => self.drafts[first.index].text = whole.into(),
        }
        self.first_text = None;
    }

    fn distribute(&mut self, first: &mut FirstText, Split { reasoning, answer }: Split) {
        if !reasoning.is_empty() {
            self.drafts[first.index].kind = Kind::Thinking;
            self.push(first.index, &reasoning);
        }
        if answer.is_empty() {
            return;
        }
        if first.answer.is_none() && self.drafts[first.index].kind == Kind::Thinking {
            self.end_block(first.index);
            first.answer = Some(self.start(Kind::Text, "", ""));
        }
        self.push(first.answer.unwrap_or(first.index), &answer);
    }

    /// Hands on what was held back. No more text follows.
    pub(super) fn flush_first_text(&mut self) -> Option<FirstText> {
        let mut first = self.first_text.take()?;
        self.unclosed = first.tags.is_inside().then(|| std::mem::take(&mut first.raw));
        let rest = first.tags.finish();
        self.distribute(&mut first, rest);
        Some(first)
    }

    pub(super) fn close_first_text(&mut self) {
        let Some(first) = self.flush_first_text() else { return };
        self.end_block(first.index);
        let draft = &mut self.drafts[first.index];
        if draft.kind == Kind::Thinking {
            // What the provider signed was text. Chat Completions keeps in that place how reasoning arrived.
            let marker = (self.model.api == Api::Chat).then(|| think_tags::OPENING.into());
            let signature = std::mem::replace(&mut draft.signature, marker);
            if let Some(answer) = first.answer {
                self.drafts[answer].signature = signature.or(self.drafts[answer].signature.take());
                self.end_block(answer);
            }
        }
    }

    /// For a reply that has ended. A model that has finished within the tag, and said nothing else, was not reasoning.
    /// Nor was one that was cut right after the tag.
    pub(super) fn end_first_text(&mut self) {
        self.close_first_text();
        let has_said_more = self.drafts.iter().any(|draft| is_speech(draft) && !draft.text.is_empty());
        let has_reasoned = self.drafts.iter().any(|draft| draft.kind == Kind::Thinking);
        let was_cut_reasoning = self.ending == Some(Ending::Length) && has_reasoned;
        if let Some(text) = self.unclosed.take().filter(|_| !was_cut_reasoning && !has_said_more) {
            let index = self.start(Kind::Text, "", "");
            self.push(index, &text);
        }
    }
}
