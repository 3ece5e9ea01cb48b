//! When to elide old bulk for the sake of the bill, long before the window is full.
//!
//! Every request pays to read the old bulk again, and eliding it pays once to write the cache again. Nobody knows how
//! long a session will go on, so a batch waits until the reading has already cost a multiple of the writing. A session
//! that ends right after a batch has then lost only a part of what it was wasting, and a short one never has a batch.

use std::sync::Arc;
use std::time::Duration;

use super::elide::{self, PLACEHOLDER_TOKENS, PROTECTED_OUTPUT, Region, SMALLEST_BULK, SMALLEST_BULK_SAVING};
use crate::conversation::message::{Block, Message, Reply};
use crate::conversation::tokens;
use crate::dialect::real_call;
use crate::provider::{Cache, Model, Rates};
use crate::session::{Context, Occasion, texts};

/// How many times over the old bulk must have cost what a batch costs. A long session pays least at 1, and hardly more
/// at this value, which needs fewer batches.
const MARGIN: f64 = 1.5;
/// Between two batches that break a cache. This is what keeps them rare where a rewrite is free.
const FEWEST_REQUESTS: u64 = 20;
/// With the cache gone a batch costs nothing, but it still hides things from the model.
const SMALLEST_FREE_SAVING: u64 = 4000;
/// Models imitate their own earlier calls, so only large arguments are worth a placeholder.
const SMALLEST_ARGUMENT: u64 = 500;

pub struct Batch {
    pub regions: Vec<Region>,
    pub occasion: Occasion,
}

/// The batch to elide before a request of `size` tokens, at the time `now` in milliseconds, if one is due.
pub fn due(context: &Context, model: &Model, size: u64, now: i64) -> Option<Batch> {
    if size < PROTECTED_OUTPUT + SMALLEST_FREE_SAVING {
        return None;
    }
    let old = OldBulk::of(&context.messages, model);
    let first = old.regions.first()?.message;
    let saving = old.saving();
    let kept = size.saturating_sub(saving);
    let rates = Rates::of(model);
    let occasion = if let Some(loss) =
        loss_of_cache(context, model, first, now).filter(|_| old.is_worth_a_free_batch(rates))
    {
        loss
    } else if saving < SMALLEST_BULK_SAVING || Cache::of(model) == Cache::Local {
        return None;
    } else if model.prices.dearer_from().is_some_and(|tier| size >= tier / 20 * 19 && kept <= tier / 20 * 17) {
        // Both sizes are partly estimates, and a batch that only just gets under the tier would soon need another.
        Occasion::DearerTier
    } else if old.longest_carried >= FEWEST_REQUESTS && old.waste(rates) >= MARGIN * old.cost_of_batch(size, rates) {
        Occasion::Saving
    } else {
        return None;
    };
    Some(Batch { regions: old.regions, occasion })
}

/// What it would cost, in tokens of plain input, to write again a cached prompt of `size` tokens that batches keep small.
///
/// The batch that follows an expiry takes the place of one that would have been paid for later, so the nearer that
/// one is, the less is lost.
pub fn cost_of_expiry(context: &Context, model: &Model, size: u64) -> f64 {
    let old = OldBulk::of(&context.messages, model);
    let rates = Rates::of(model);
    if !old.is_worth_a_free_batch(rates) {
        return rates.rewriting(size);
    }
    // Waste grows with the square of the time since the last batch.
    let progress = (old.waste(rates) / old.cost_of_batch(size, rates)).sqrt().min(1.0);
    rates.rewriting(size.saturating_sub(old.saving())) * (1.0 - progress).powi(2)
}

/// Why the provider's cache no longer holds the message at `index`, if it does not.
pub fn loss_of_cache(context: &Context, model: &Model, index: usize, now: i64) -> Option<Occasion> {
    let mut replies = context.messages.iter().rev().filter_map(|message| message.as_reply());
    let last_reply = replies.find(|reply| !reply.failed() || reply.usage.prompt() > 0)?;
    if !is_by(last_reply, model) || context.rewritten_from.is_some_and(|first| first <= index) {
        return Some(Occasion::Break);
    }
    let pause = Duration::from_millis(now.saturating_sub(context.cache_used_at).try_into().unwrap_or(0));
    Cache::of(model).lifetime().is_some_and(|lifetime| pause > lifetime).then_some(Occasion::Expiry)
}

fn is_by(reply: &Reply, model: &Model) -> bool {
    reply.provider == model.provider && reply.model == model.id
}

/// What a batch would take out. All of it is worked out from the messages, so it holds after a resume.
#[derive(Default)]
struct OldBulk {
    regions: Vec<Region>,
    /// The sum of its tokens over all requests that were sent while it was old.
    tokens_carried: u64,
    /// The number of those requests, for the oldest region.
    longest_carried: u64,
    /// The tokens of reasoning about the work in hand, which any rewrite drops and the model may have to repeat.
    recent_reasoning: u64,
}

impl OldBulk {
    fn of(messages: &[Arc<Message>], model: &Model) -> Self {
        let instructions = elide::instructions_read(messages);
        let mut output = vec![Vec::new(); messages.len()];
        let mut arguments = vec![Vec::new(); messages.len()];
        for (index, message) in messages.iter().enumerate() {
            // A subagent's report is what is left of much work, and is no bulk.
            let is_report = message.as_result().is_some_and(|result| result.tool_name == "task");
            if elide::is_bulk(message) && !is_report && !instructions.contains(&index) {
                output[index] = Region::whole(index, message, 0, "old output");
            } else {
                arguments[index] = written_text(index, message);
            }
        }
        let size = |regions: &[Region]| regions.iter().map(|region| region.tokens).sum::<u64>();
        // Arguments age by both kinds of bulk, but do not push any output out of the part that stays whole.
        let output_ages = ages(messages, |index| size(&output[index]));
        let bulk_ages = ages(messages, |index| size(&output[index]) + size(&arguments[index]));

        let mut old = Self::default();
        for index in 0..elide::consumed(messages) {
            old.add(&output[index], output_ages[index]);
            old.add(&arguments[index], bulk_ages[index]);
        }
        let recent = messages.iter().zip(bulk_ages).rev();
        let in_hand = recent.take_while(|(message, age)| age.is_none() && !matches!(***message, Message::User(_)));
        let replies = in_hand.filter_map(|(message, _)| message.as_reply());
        old.recent_reasoning = replies.filter(|reply| is_by(reply, model)).map(reasoning_tokens).sum();
        old
    }

    fn saving(&self) -> u64 {
        elide::saving(&self.regions)
    }

    /// What reading it has cost so far. Like the other costs, this is in tokens of plain input.
    fn waste(&self, rates: Rates) -> f64 {
        self.tokens_carried as f64 * rates.read
    }

    fn cost_of_thinking_again(&self, rates: Rates) -> f64 {
        self.recent_reasoning as f64 * rates.output
    }

    /// For a prompt of `size` tokens that is in the cache.
    fn cost_of_batch(&self, size: u64, rates: Rates) -> f64 {
        rates.rewriting(size.saturating_sub(self.saving())) + self.cost_of_thinking_again(rates)
    }

    fn is_worth_a_free_batch(&self, rates: Rates) -> bool {
        self.saving() >= SMALLEST_FREE_SAVING
            && self.saving() as f64 * rates.write >= self.cost_of_thinking_again(rates)
    }

    fn add(&mut self, regions: &[Region], age: Option<u64>) {
        let Some(requests) = age else { return };
        for region in regions.iter().filter(|region| region.tokens >= SMALLEST_BULK) {
            self.tokens_carried += (region.tokens - PLACEHOLDER_TOKENS) * requests;
            self.longest_carried = self.longest_carried.max(requests);
            self.regions.push(region.clone());
        }
    }
}

/// For each message, how many requests were sent after enough bulk had followed it to make it old. `None` if it is
/// not old yet.
fn ages(messages: &[Arc<Message>], bulk_of: impl Fn(usize) -> u64) -> Vec<Option<u64>> {
    let mut total = 0;
    let mut totals = Vec::with_capacity(messages.len());
    let mut totals_at_requests = Vec::new();
    for (index, message) in messages.iter().enumerate() {
        if message.as_reply().is_some() {
            totals_at_requests.push(total);
        }
        total += bulk_of(index);
        totals.push(total);
    }
    let age = |total_there: u64| {
        let old_from = total_there + PROTECTED_OUTPUT;
        let requests_before = totals_at_requests.partition_point(|&sent| sent < old_from);
        (total >= old_from).then_some((totals_at_requests.len() - requests_before) as u64)
    };
    totals.into_iter().map(age).collect()
}

/// The large arguments of a reply that only writes or edits files. Elision drops the signatures that cover them, and
/// the file tools refuse a placeholder that the model has copied.
fn written_text(index: usize, message: &Message) -> Vec<Region> {
    let Some(reply) = message.as_reply() else { return Vec::new() };
    let mut regions = Region::whole(index, message, SMALLEST_ARGUMENT, "old argument");
    if regions.is_empty() || !reply.calls().all(|call| matches!(&*real_call(call).name, "write" | "edit")) {
        return Vec::new();
    }
    let prose = reply.text();
    let texts = texts(message);
    regions.retain(|region| !prose.contains(texts[region.text]));
    regions
}

/// Most providers show only a summary of the reasoning, but count all of it as output.
fn reasoning_tokens(reply: &Reply) -> u64 {
    let is_reasoning = |block: &&Block| matches!(block, Block::Thinking { .. } | Block::RedactedThinking { .. });
    if !reply.content.iter().any(|block| is_reasoning(&block)) {
        return 0;
    }
    let said: u64 = reply.content.iter().filter(|block| !is_reasoning(block)).map(tokens::of_block).sum();
    reply.usage.output.saturating_sub(said).max(tokens::of_reasoning(reply))
}

#[cfg(test)]
mod tests;
