//! When maintenance starts by itself during a run, and what an overflow teaches about the window.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;

use super::Maintenance;
use crate::agent::Setup;
use crate::base::text::short_count;
use crate::compaction::{self, Cause, Prepared, budget};
use crate::config::keys;
use crate::conversation::message::{Message, Reply};
use crate::interfaces::hook::{Hook, Setback};
use crate::protocol::event::{self, Level};
use crate::provider::Model;
use crate::session::Entry;

/// Passes for one request that keeps overflowing, each aiming at half the size of the one before.
const MOST_RECOVERIES: u32 = 4;
/// Compactions in a row after which the model only read the same things again.
const MOST_FRUITLESS: u32 = 3;
const MOST_CONTINUES: usize = 2;
/// An overflow under this, with no limit named, more likely has another cause than so small a window.
const SMALLEST_GUESS: u64 = 8000;

impl Maintenance {
    /// Maintains the context if it is over the threshold, and starts a summary in the background if it is close.
    async fn check_threshold(&self, may_prepare: bool) -> Result<bool> {
        let tokens = self.tokens();
        let threshold = self.threshold();
        if tokens > threshold {
            let ceiling = budget::ceiling(self.setup.borrow().model.context_window);
            let is_due = tokens >= ceiling.min(*self.retry_at.lock());
            return Ok(is_due && self.automatically(Cause::Threshold, tokens).await?);
        }
        if may_prepare && tokens >= budget::preparation_point(threshold) && self.settings().get(keys::COMPACTION_ASYNC)
        {
            let start =
                || Prepared::start(self.job(Cause::Threshold, "", tokens), &compaction::method_order(self.settings()));
            let prepared = self.take_prepared().or_else(start);
            *self.prepared.lock() = prepared;
        }
        Ok(false)
    }

    pub(super) fn may_maintain_now(&self) -> bool {
        let session = self.recorder.session();
        let follows_a_prompt = session.context().messages.last().is_some_and(|last| matches!(**last, Message::User(_)));
        follows_a_prompt || self.settings().get(keys::COMPACTION_MID_TURN)
    }

    /// Ollama cuts a long prompt silently, so a local server is asked instead of waiting for an error.
    async fn ask_for_window(&self) -> Option<u64> {
        let model = Some(self.setup.borrow().model.clone()).filter(|model| model.local)?;
        self.services.registry().current_window(&model).await
    }

    fn learn_window(&self, window: u64) {
        let setup = self.setup.borrow().clone();
        if window != setup.model.context_window {
            let name = setup.model.selector();
            let was = short_count(setup.model.context_window);
            self.events()
                .notice(Level::Info, format!("The window of {name} is {} tokens, not {was}.", short_count(window)));
            let model = Model { context_window: window, ..setup.model.clone() };
            self.setup.send_replace(Arc::new(Setup { model, ..(*setup).clone() }));
            self.recorder.show_window(window);
        }
    }

    /// `bytes` says that the limit was on the size of the request, which tells nothing about the window.
    async fn after_overflow(&self, named: Option<u64>, bytes: bool) -> Result<bool> {
        let tokens = self.tokens();
        let Setup { model, preamble, .. } = &*self.setup.borrow().clone();
        let known = match named {
            Some(window) => Some(window.min(model.context_window)),
            None => self.ask_for_window().await,
        };
        // Else all that is known is that this request was too large.
        let window = known.unwrap_or((tokens * 9 / 10).max(preamble + 2000).min(model.context_window));
        if known.is_some() || (!bytes && window >= SMALLEST_GUESS) {
            self.learn_window(window);
        }
        {
            let mut run = self.run();
            run.overflows += 1;
            run.overflowed = window;
        }
        if !compaction::is_automatic(self.settings()) {
            return Ok(false);
        }
        ensure!(
            *preamble < budget::ceiling(window),
            "The system prompt and tools alone take about {preamble} of the model's {window} tokens. \
             Use a larger window, or shorten them with --tools and --system-prompt."
        );
        while self.run().overflows <= MOST_RECOVERIES {
            if self.automatically(Cause::Overflow, tokens.max(window + 1)).await? {
                return Ok(true);
            }
            self.run().overflows += 1;
        }
        Ok(false)
    }

    /// The provider's own compaction can expire, or belong to another account.
    fn after_refused_summary(&self) -> Result<bool> {
        let id = self.recorder.session().context().ids[0].clone();
        self.events().notice(
            Level::Warning,
            "The provider refused its own summary, so the history is rebuilt from the journal.",
        );
        self.recorder.append(Entry::Refused(id)).map(|()| true)
    }
}

#[async_trait]
impl Hook for Maintenance {
    async fn before_request(&self) -> Result<()> {
        let requests = {
            let mut run = self.run();
            run.requests += 1;
            run.overflows = 0;
            run.requests
        };
        // Some servers tell their window only once the first request has loaded the model.
        if requests <= 2
            && let Some(window) = self.ask_for_window().await
        {
            self.learn_window(window);
        }
        self.note_thinking_level();
        if !compaction::is_automatic(self.settings()) {
            return Ok(());
        }
        if requests == 1 {
            self.elide_stale()?;
        }
        self.elide_old()?;
        if self.may_maintain_now() {
            self.check_threshold(true).await?;
        }
        if self.run().fruitless >= MOST_FRUITLESS {
            bail!(
                "Stopped: after each of the last {MOST_FRUITLESS} compactions the model only read the same files again. \
                 They do not fit in its window together. Narrow the task, or use a model with a larger window."
            );
        }
        Ok(())
    }

    async fn after_setback(&self, setback: Setback) -> Result<bool> {
        let output = match setback {
            Setback::Overflow { window } => return self.after_overflow(window, false).await,
            Setback::TooManyBytes => return self.after_overflow(None, true).await,
            Setback::RefusedSummary => return self.after_refused_summary(),
            Setback::OutOfQuota => return Ok(false),
            Setback::Incomplete { output } => output,
        };
        // A reply that used up the model's own limit would be no longer in a smaller context.
        let tokens = self.tokens();
        let limit = self.setup.borrow().model.max_tokens;
        let may_help = output < limit * 9 / 10 || tokens + output > self.threshold();
        let is_first_try = {
            let mut run = self.run();
            let request = run.requests;
            run.recovered_for.replace(request) != Some(request)
        };
        Ok(compaction::is_automatic(self.settings())
            && may_help
            && is_first_try
            && self.automatically(Cause::Incomplete, tokens).await?)
    }

    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        if !compaction::is_automatic(self.settings()) {
            return None;
        }
        // A headless run is about to exit, and would pay for a summary that it never uses.
        let changed = self
            .check_threshold(self.services.options.interactive)
            .await
            .inspect_err(|error| self.events().notice(Level::Error, format!("{error:#}")))
            .ok()?;
        let mut run = self.run();
        // A model that has just answered this very note has nothing left to do.
        let may_ask = run.continued_at.len() < MOST_CONTINUES && !run.continued_at.contains(&run.requests);
        let goes_on =
            changed && may_ask && self.settings().get(keys::COMPACTION_AUTO_CONTINUE) && !self.inbox.has_input();
        goes_on.then(|| {
            let next = run.requests + 1;
            run.continued_at.push(next);
            Message::note(event::CONTINUE_NOTE, compaction::CONTINUE.trim())
        })
    }
}
