//! Thresholds, shares of the window and cut points. All of it is pure.

use std::sync::Arc;

use crate::config::{Settings, keys};
use crate::conversation::message::Message;
use crate::conversation::tokens;

const USUAL_RESERVE: u64 = 16_384;
/// A threshold that leaves messages less than this would have every request compact.
const SMALLEST_ROOM: u64 = 2000;

/// The size at which automatic maintenance starts, given the tokens of the system prompt and tools.
pub fn threshold(settings: &Settings, window: u64, preamble: u64) -> u64 {
    let proportional = window * 15 / 100;
    let usual = if USUAL_RESERVE <= window / 2 { proportional.max(USUAL_RESERVE) } else { proportional };
    let wanted =
        match (settings.get(keys::COMPACTION_THRESHOLD_TOKENS), settings.get(keys::COMPACTION_THRESHOLD_PERCENT)) {
            (tokens @ 1.., _) => tokens as u64,
            (_, percent @ 1..) => window * percent.min(99) as u64 / 100,
            _ => window.saturating_sub(
                settings.get(keys::COMPACTION_RESERVE_TOKENS).filter(|&set| set < window).unwrap_or(usual),
            ),
        };
    let is_exact = settings.get(keys::COMPACTION_THRESHOLD_TOKENS) > 0;
    (if is_exact { wanted } else { wanted.max(lowest(window, preamble)) }).min(ceiling(window))
}

fn lowest(window: u64, preamble: u64) -> u64 {
    preamble + SMALLEST_ROOM.min(window.saturating_sub(preamble) * 85 / 100)
}

/// The largest request that still leaves room for a useful reply.
pub fn ceiling(window: u64) -> u64 {
    window - (window / 16).min(4096)
}

/// Where background preparation starts.
pub fn preparation_point(threshold: u64) -> u64 {
    threshold - (threshold / 8).clamp(8192, 32_000).min(threshold / 5)
}

/// How the room for messages is shared out, in estimated tokens.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The provider's tokens for each estimated one.
    pub ratio: f64,
    /// What messages may take up to the threshold.
    pub room: u64,
    /// What they may take at the very most.
    pub ceiling: u64,
    /// For the recent messages that stay as they are.
    pub keep: u64,
    pub summary: u64,
    pub user_words: u64,
}

impl Budget {
    /// `counted` and `estimated` are two measures of the same request. `squeeze` halves the room that many times.
    pub fn new(
        settings: &Settings,
        window: u64,
        preamble: u64,
        (counted, estimated): (u64, u64),
        squeeze: u32,
    ) -> Self {
        let ratio = (counted as f64 / estimated.max(1) as f64).clamp(1.0, 4.0);
        let scaled = |tokens: u64| (tokens as f64 / ratio) as u64;
        let counted_preamble = (preamble as f64 * ratio) as u64;
        let threshold = threshold(settings, window, counted_preamble).max(lowest(window, counted_preamble));
        let room = scaled(threshold).saturating_sub(preamble) >> squeeze;
        Self {
            ratio,
            room,
            ceiling: scaled(ceiling(window)).saturating_sub(preamble) >> squeeze,
            keep: scaled(settings.get(keys::COMPACTION_KEEP_RECENT_TOKENS)).min(room / 3),
            summary: (room / 6).min(6000),
            user_words: settings.get(keys::COMPACTION_USER_WORDS_TOKENS).min(room / 6),
        }
    }

    /// What a summary and all that is carried with it are expected to take.
    pub fn head(&self) -> u64 {
        self.room * 2 / 5
    }

    /// The size to get under, so that the next pass is not just a few requests away.
    pub fn goal(&self) -> u64 {
        self.room * 4 / 5
    }
}

/// The index of the first message to keep: as many as fit in `keep`, and at least the last step.
/// It is never that of a result, or of anything between a call and its result.
pub fn cut_point(messages: &[Arc<Message>], start: usize, keep: u64) -> usize {
    let mut cut = None;
    let mut kept = 0;
    let mut awaits_call = false;
    for (index, message) in messages.iter().enumerate().skip(start).rev() {
        kept += tokens::of_message(message);
        if kept > keep && cut.is_some() {
            break;
        }
        awaits_call = message.as_result().is_some() || (awaits_call && message.as_reply().is_none());
        // A note belongs with what it follows, unless it is all there is.
        if !awaits_call && (cut.is_some() || !matches!(**message, Message::Note(_))) {
            cut = Some(index);
        }
    }
    cut.unwrap_or(start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::message::{Block, Part, Reply, ToolCall, ToolResult};

    #[test]
    fn the_reserve_is_the_larger_of_two_unless_the_window_is_small() {
        let at = |window| threshold(&Settings::default(), window, 1500);
        assert_eq!([1_000_000, 200_000, 64_000, 32_000, 8000].map(at), [850_000, 170_000, 47_616, 27_200, 6800]);
    }

    #[test]
    fn tokens_beat_a_percentage_which_beats_the_reserve() {
        let mut settings = Settings::default();
        settings.set(keys::COMPACTION_RESERVE_TOKENS, Some(10_000));
        assert_eq!(threshold(&settings, 100_000, 0), 90_000);
        settings.set(keys::COMPACTION_THRESHOLD_PERCENT, 50);
        assert_eq!(threshold(&settings, 100_000, 0), 50_000);
        for (tokens, expected) in [(7000, 7000), (1, 1), (500_000, 95_904)] {
            settings.set(keys::COMPACTION_THRESHOLD_TOKENS, tokens);
            assert_eq!(threshold(&settings, 100_000, 1500), expected);
        }
    }

    #[test]
    fn a_cut_never_parts_parallel_calls_from_their_results() {
        let call = ToolCall::default();
        let user = || Message::user(vec![Part::text("word".repeat(96))]);
        let calls = Message::Assistant(Reply { content: vec![Block::ToolCall(call.clone()); 2], ..Reply::default() });
        let result = || Message::ToolResult(ToolResult::error(&call, "word".repeat(96)));
        let messages = [user(), calls, result(), Message::note("x", "between"), result(), user()].map(Arc::new);
        let cuts: Vec<_> = (0..600).map(|keep| cut_point(&messages, 0, keep)).collect();
        assert_eq!(cuts.chunk_by(usize::eq).map(|run| run[0]).collect::<Vec<_>>(), [5, 1, 0]);
        assert_eq!(cut_point(&messages[..5], 0, 0), 1);
    }
}
