//! The last resort, which needs no model and cannot fail: keep the end of the older history, and cut inside messages
//! that are too large for the window on their own.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::elide::{PLACEHOLDER_TOKENS, Region};
use super::{Change, Job, Method, Summary, transcript};
use crate::conversation::message::Message;
use crate::conversation::tokens::{self, excerpt};
use crate::session::texts;

const HEADING: &str =
    "## The latest steps before this point\nNo summary could be made. For anything earlier, search the history.\n";
const STEP_TOKENS: u64 = 120;

pub struct Truncate;

#[async_trait]
impl Method for Truncate {
    fn name(&self) -> &'static str {
        "truncate"
    }

    fn status(&self) -> &'static str {
        "Shrinking the context…"
    }

    fn check(&self, _: &Job) -> Result<()> {
        Ok(())
    }

    async fn run(&self, job: &Job) -> Result<Change> {
        let earlier = job.context.compaction.as_ref().and_then(|compaction| compaction.readable()).unwrap_or_default();
        // The steps of an earlier truncation are older than any that fit now.
        let earlier = excerpt(earlier.split(HEADING).next().unwrap_or_default(), job.budget.summary / 2, "\n[…]\n");
        let mut left = job.budget.summary.saturating_sub(tokens::of_text(&earlier));
        let steps = transcript::condensed(&job.context.messages[job.context.start()..job.cut]).rev();
        let steps = steps.map(|step| excerpt(&step, STEP_TOKENS, " […] ").into_owned());
        let fits = |step: &String| left.checked_sub(tokens::of_text(step)).map(|rest| left = rest).is_some();
        let latest: Vec<_> = steps.take_while(fits).collect();
        let body = format!("{}\n\n{HEADING}{}", earlier.trim(), latest.into_iter().rev().collect::<String>());
        Ok(Change::Summarise(Summary::text(body.trim().into())))
    }
}

/// What to take out of `messages[start..]` for them to fit in `limit`.
#[derive(Default)]
pub struct Trim {
    pub regions: Vec<Region>,
    /// The messages that lose their images.
    pub images: Vec<usize>,
    /// What the messages then take.
    pub left: u64,
}

/// Cuts the middle out of the longest texts, down to one common length. Images go only if that is not enough.
pub fn trim(messages: &[Arc<Message>], start: usize, limit: u64) -> Trim {
    let kept = || messages.iter().enumerate().skip(start);
    let all: Vec<_> =
        kept().flat_map(|(index, message)| Region::whole(index, message, 1, "too long for the window")).collect();
    let reasoning = |message: &Message| message.as_reply().map_or(0, tokens::of_reasoning);
    // Reasoning goes with any rewrite.
    let total = kept().map(|(_, message)| tokens::of_message(message) - reasoning(message)).sum::<u64>();
    let with_cap =
        |cap: u64| total - all.iter().map(|text| text.tokens.saturating_sub(cap + PLACEHOLDER_TOKENS)).sum::<u64>();

    let mut images = Vec::new();
    let mut freed = 0;
    for (index, message) in kept() {
        let count = message.parts().iter().filter(|part| part.as_text().is_none()).count() as u64;
        if count > 0 && with_cap(200) - freed > limit {
            images.push(index);
            freed += count * tokens::IMAGE;
        }
    }
    let caps: Vec<_> = std::iter::successors(Some(limit), |&cap| (cap > 0).then_some(cap * 9 / 10)).collect();
    let cap = caps.into_iter().find(|&cap| with_cap(cap) - freed <= limit).unwrap_or(0);
    let middle = |region: &Region| {
        let bytes = tokens::middle_over(texts(&messages[region.message])[region.text], cap)?;
        (region.tokens > cap + PLACEHOLDER_TOKENS).then(|| Region {
            bytes,
            tokens: region.tokens - cap,
            ..region.clone()
        })
    };
    Trim { regions: all.iter().filter_map(middle).collect(), images, left: with_cap(cap) - freed }
}
