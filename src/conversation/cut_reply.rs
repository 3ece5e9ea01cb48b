//! Keeping what a reply had said before it was cut, in case asking for it again fails.

use super::message::Block;

/// Stands between two attempts that say different things.
const SEPARATOR: &str = "[The reply was cut here, and asked for again.]";

/// The text and reasoning of the attempt that came furthest, among those at one reply that were cut.
#[derive(Default)]
pub struct CutReply {
    blocks: Vec<Block>,
}

impl CutReply {
    /// Takes note of an attempt that is about to be repeated.
    pub fn offer(&mut self, attempt: &[Block]) {
        if length(attempt) > length(&self.blocks) {
            let is_prose = |block: &&Block| matches!(block, Block::Text { .. } | Block::Thinking { .. });
            self.blocks = attempt.iter().filter(is_prose).cloned().collect();
        }
    }

    /// The content to keep once the `last` attempt has failed too. What both attempts said is kept once.
    pub fn followed_by(self, last: Vec<Block>) -> Vec<Block> {
        let earlier_text = text(&self.blocks);
        let last_text = text(&last);
        if earlier_text.starts_with(&last_text) || last_text.starts_with(&earlier_text) {
            return if length(&self.blocks) > length(&last) { self.blocks } else { last };
        }
        let mut both = self.blocks;
        both.push(Block::Text { text: SEPARATOR.into(), signature: None });
        both.extend(last);
        both
    }
}

/// The bytes of text, and then those of reasoning, which decide only between equal texts.
fn length(blocks: &[Block]) -> (usize, usize) {
    let mut text_bytes = 0;
    let mut reasoning_bytes = 0;
    for block in blocks {
        match block {
            Block::Text { text, .. } => text_bytes += text.len(),
            Block::Thinking { thinking, .. } => reasoning_bytes += thinking.len(),
            Block::RedactedThinking { .. } | Block::ToolCall(_) => {}
        }
    }
    (text_bytes, reasoning_bytes)
}

fn text(blocks: &[Block]) -> String {
    let mut whole = String::new();
    for block in blocks {
        if let Block::Text { text, .. } = block {
            whole.push_str(text);
        }
    }
    whole
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(earlier: &[&str], last: &str) -> String {
        let attempt = |text: &str| vec![Block::Text { text: text.into(), signature: None }];
        let mut cut = CutReply::default();
        for text in earlier {
            cut.offer(&attempt(text));
        }
        text(&cut.followed_by(attempt(last)))
    }

    #[test]
    fn the_furthest_attempt_and_the_last_are_kept_without_repetition() {
        assert_eq!(kept(&[], "Trim"), "Trim");
        assert_eq!(kept(&["Trim the", "Tr"], ""), "Trim the");
        assert_eq!(kept(&["Trim the"], "Trim"), "Trim the");
        assert_eq!(kept(&["Trim"], "Trim the"), "Trim the");
        assert_eq!(kept(&["Trim"], "First, fill"), format!("Trim{SEPARATOR}First, fill"));
    }
}
