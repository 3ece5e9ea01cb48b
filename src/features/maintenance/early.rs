//! Elision that the window does not call for, made because it lowers the bill.

use anyhow::Result;

use super::Maintenance;
use crate::agent::Setup;
use crate::base::text::short_count;
use crate::compaction::{self, batch, elide};
use crate::config::{Settings, keys};
use crate::conversation::message::now_ms;
use crate::protocol::event::Level;
use crate::provider::Api;
use crate::session::{Elision, Entry};

impl Maintenance {
    /// Anthropic and OpenAI keep a separate cache for each thinking level.
    pub(super) fn note_thinking_level(&self) {
        let setup = self.setup.borrow().clone();
        let before = self.thinking_level.lock().replace((setup.model.selector(), setup.thinking));
        let has_changed =
            before.is_some_and(|(model, level)| model == setup.model.selector() && level != setup.thinking);
        if has_changed && setup.model.reasoning && matches!(setup.model.api, Api::Messages | Api::Responses) {
            self.recorder.session().note_break("a change of thinking level");
        }
    }

    /// Between runs is when a break in the cache hurts least, and after a pause there is no cache to break.
    pub(super) fn elide_stale(&self) -> Result<()> {
        let (context, artifacts) = {
            let session = self.recorder.session();
            (session.context().clone(), session.artifacts())
        };
        let loss = batch::loss_of_cache(&context, &self.setup.borrow().model, 0, now_ms());
        let regions = elide::cheap(&context.messages, self.settings(), loss.is_some());
        if regions.is_empty() {
            return Ok(());
        }
        self.recorder.append(Entry::Elision(Elision { occasion: loss, ..elide::store(&context, &regions, &artifacts) }))
    }

    /// Elides the old bulk if a batch is due.
    pub fn elide_old(&self) -> Result<()> {
        let setup = self.setup.borrow().clone();
        let before = self.tokens();
        // A summary that is due or under way will rewrite the prefix anyway.
        let awaits_summary = before > self.threshold() || self.has_prepared();
        if awaits_summary || !self.may_maintain_now() || !elides_early(self.settings(), &setup) {
            return Ok(());
        }
        let elision = {
            let session = self.recorder.session();
            let Some(batch) = batch::due(session.context(), &setup.model, before, now_ms()) else { return Ok(()) };
            let elision = elide::store(session.context(), &batch.regions, &session.artifacts());
            Elision { occasion: Some(batch.occasion), ..elision }
        };
        self.recorder.append(Entry::Elision(elision))?;
        let change = format!("{}→{}", short_count(before), short_count(self.tokens()));
        self.events().notice(Level::Info, format!("Old tool output set aside ({change})"));
        self.recorder.show_totals();
        Ok(())
    }
}

/// A model without `read` could not get anything back.
pub(super) fn elides_early(settings: &Settings, setup: &Setup) -> bool {
    compaction::is_automatic(settings)
        && settings.get(keys::COMPACTION_ELIDE_EARLY)
        && setup.toolbox.find("read").is_ok()
}
