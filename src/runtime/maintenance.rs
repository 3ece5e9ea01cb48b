//! When the context is maintained, and committing what a pass comes up with.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use tokio::sync::watch;

use super::Host;
use super::recorder::Recorder;
use crate::agent::{History, Inbox, Setup};
use crate::base::event::{self, Event, Events, Level};
use crate::base::hook::{Hook, Setback};
use crate::base::message::{Message, Reply, now_ms};
use crate::base::text::short_count;
use crate::compaction::{
    self, Cause, Job, Method, Outcome, Prepared, Reduction, Size, Speaker, Surroundings, budget, elide,
};
use crate::config::{Settings, keys};
use crate::provider::{Api, Model};
use crate::session::Entry;

/// Passes for one request that keeps overflowing, each aiming at half the size of the one before.
const MOST_RECOVERIES: u32 = 4;
/// Compactions in a row after which the model only read the same things again.
const MOST_FRUITLESS: u32 = 3;
const MOST_CONTINUES: usize = 2;
/// An overflow under this, with no limit named, more likely has another cause than so small a window.
const SMALLEST_GUESS: u64 = 8000;

pub struct Maintenance {
    host: Arc<Host>,
    recorder: Arc<Recorder>,
    inbox: Arc<Inbox>,
    setup: watch::Sender<Arc<Setup>>,
    spent: Arc<Mutex<Vec<Reply>>>,
    prepared: Mutex<Option<Prepared>>,
    /// After a pass has failed, the size at which to try again.
    retry_at: Mutex<u64>,
    run: Mutex<RunState>,
}

#[derive(Default)]
struct RunState {
    requests: u32,
    /// Overflows since the last reply.
    overflows: u32,
    /// The window that the last of them is taken to show.
    overflowed: u64,
    /// The request whose incomplete reply was last asked for again.
    recovered_for: Option<u32>,
    /// The requests that sent the model back to work after it had stopped.
    continued_at: Vec<u32>,
    /// The reads that earlier compactions of this run took out of view.
    dropped_reads: HashSet<String>,
    fruitless: u32,
}

impl Maintenance {
    pub fn new(host: Arc<Host>, recorder: Arc<Recorder>, inbox: Arc<Inbox>, setup: watch::Sender<Arc<Setup>>) -> Self {
        let (spent, prepared, retry_at, run) = Default::default();
        Self { host, recorder, inbox, setup, spent, prepared, retry_at, run }
    }

    pub fn begin_run(&self) {
        *self.run() = RunState::default();
    }

    pub fn threshold(&self) -> u64 {
        let setup = self.setup.borrow();
        budget::threshold(self.settings(), setup.model.context_window, setup.preamble)
    }

    pub fn tokens(&self) -> u64 {
        self.recorder.session().context().tokens(self.setup.borrow().preamble)
    }

    /// How long the session must be left alone before idle maintenance; `None` if none is due.
    pub fn idle_delay(&self) -> Option<Duration> {
        let settings = self.settings();
        let is_due = compaction::is_automatic(settings)
            && settings.get(keys::COMPACTION_IDLE)
            && self.tokens() >= settings.get(keys::COMPACTION_IDLE_THRESHOLD_TOKENS);
        is_due.then(|| Duration::from_secs(settings.get(keys::COMPACTION_IDLE_TIMEOUT_SECONDS)))
    }

    /// A pass that the user asked for, shown as `status`.
    pub async fn on_request(
        &self,
        methods: &[&'static dyn Method],
        focus: &str,
        status: &'static str,
    ) -> Result<Outcome> {
        self.pass(self.job(Cause::Manual, focus, self.tokens()), Cause::Manual, methods, Some(status)).await
    }

    /// A pass over the configured methods. True if the context changed.
    pub async fn automatically(&self, cause: Cause, tokens: u64) -> Result<bool> {
        let methods = compaction::method_order(self.settings());
        match self.pass(self.job(cause, "", tokens), cause, &methods, None).await? {
            Outcome::Reduced(_) => return Ok(true),
            Outcome::Failed(reasons) => {
                self.events()
                    .notice(Level::Warning, format!("Auto-compaction failed, so the context is as it was. {reasons}."));
                *self.retry_at.lock().expect("never poisoned") = tokens + self.threshold() / 20;
            }
            Outcome::TooSmall | Outcome::AlreadyCompacted => {}
        }
        Ok(false)
    }

    async fn pass(
        &self,
        job: Job,
        cause: Cause,
        methods: &[&'static dyn Method],
        status: Option<&'static str>,
    ) -> Result<Outcome> {
        let prepared = self.take_prepared().filter(|_| cause != Cause::Manual);
        let shown = Shown::new(self.events());
        let announce = |method: &dyn Method| shown.start(status.unwrap_or(method.status()), method.name(), cause);
        let mut outcome = compaction::reduce(job, methods, prepared, &announce).await;
        if let Outcome::Reduced(reduction) = &mut outcome {
            self.commit(reduction, cause)?;
            shown.succeed();
        }
        let spent = std::mem::take(&mut *self.spent.lock().expect("never poisoned"));
        spent.into_iter().try_for_each(|receipt| self.recorder.set_aside(receipt))?;
        self.recorder.show_totals();
        self.recorder.sync().await?;
        Ok(outcome)
    }

    fn commit(&self, reduction: &mut Reduction, cause: Cause) -> Result<()> {
        let before = self.recorder.session().context().clone();
        let tokens_before = self.tokens();
        for entry in reduction.entries.drain(..) {
            self.recorder.append(entry)?;
        }
        *self.retry_at.lock().expect("never poisoned") = 0;
        let after = self.recorder.session().context().clone();
        let change = format!("{}→{}", short_count(tokens_before), short_count(self.tokens()));
        if after.ids.first() != before.ids.first() {
            self.events().send(Event::Compacted(after.messages[0].clone()));
            let dropped = (before.messages.len() + 1).saturating_sub(after.messages.len());
            self.note_dropped(&before.messages[..dropped]);
        } else if reduction.method == "shake" {
            let name = if cause == Cause::Manual { "Shake" } else { "Auto-shake" };
            self.events().notice(Level::Info, format!("{name} completed ({change})"));
        } else if reduction.remarks.is_empty() {
            self.events().notice(Level::Info, format!("Old tool output set aside ({change})"));
        }
        reduction.remarks.iter().for_each(|remark| self.events().notice(Level::Warning, remark));
        if let Some(document) = after.compaction.filter(|_| reduction.method == "handoff" && cause != Cause::Manual)
            && self.settings().get(keys::COMPACTION_HANDOFF_SAVE)
        {
            let name = format!("handoff-{}.md", jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S-%3fZ"));
            match self.recorder.session().artifacts().save_as(&name, &document.summary) {
                Ok(path) => self.events().notice(Level::Info, format!("Handoff saved to {}", path.display())),
                Err(error) => self.events().notice(Level::Warning, format!("{error:#}")),
            }
        }
        Ok(())
    }

    /// Counts the rounds in which the model did nothing but read again what an earlier summary had replaced.
    fn note_dropped(&self, messages: &[Arc<Message>]) {
        let calls: Vec<_> = messages.iter().filter_map(|message| message.as_reply()).flat_map(Reply::calls).collect();
        let reads: Vec<_> =
            calls.iter().filter(|call| call.name == "read").filter_map(|call| call.arguments.get("path")).collect();
        let mut run = self.run();
        let new_reads = reads.iter().filter(|path| run.dropped_reads.insert(path.to_string())).count();
        run.fruitless =
            if !reads.is_empty() && reads.len() == calls.len() && new_reads == 0 { run.fruitless + 1 } else { 0 };
    }

    fn job(&self, cause: Cause, focus: &str, tokens: u64) -> Job {
        let setup = self.setup.borrow().clone();
        let around = Surroundings {
            session: self.recorder.shared(),
            settings: self.host.options.settings.clone(),
            dirs: self.host.options.dirs.clone(),
            spent: self.spent.clone(),
        };
        let mut speaker = Speaker {
            model: setup.model.clone(),
            thinking: setup.thinking,
            system: setup.system.clone(),
            tools: setup.toolbox.declared().into(),
            session_id: self.recorder.session_id(),
        };
        let mut misjudged = 0;
        if cause == Cause::Overflow {
            let run = self.run();
            (speaker.model.context_window, misjudged) = (run.overflowed, run.overflows - 1);
        }
        Job::new(around, speaker, Size { preamble: setup.preamble, tokens, misjudged }, cause, focus)
    }

    /// Dropping one that no longer applies cancels it.
    fn take_prepared(&self) -> Option<Prepared> {
        let (epoch, model) = (self.recorder.session().context().epoch, self.setup.borrow().model.selector());
        self.prepared.lock().expect("never poisoned").take().filter(|prepared| prepared.is_for(epoch, &model))
    }

    /// Maintains the context if it is over the threshold, and starts a summary in the background if it is close.
    async fn check_threshold(&self, may_prepare: bool) -> Result<bool> {
        let (tokens, threshold) = (self.tokens(), self.threshold());
        if tokens > threshold {
            let ceiling = budget::ceiling(self.setup.borrow().model.context_window);
            let is_due = tokens >= ceiling.min(*self.retry_at.lock().expect("never poisoned"));
            return Ok(is_due && self.automatically(Cause::Threshold, tokens).await?);
        }
        if may_prepare && tokens >= budget::preparation_point(threshold) && self.settings().get(keys::COMPACTION_ASYNC)
        {
            let start =
                || Prepared::start(self.job(Cause::Threshold, "", tokens), &compaction::method_order(self.settings()));
            let prepared = self.take_prepared().or_else(start);
            *self.prepared.lock().expect("never poisoned") = prepared;
        }
        Ok(false)
    }

    /// Between runs is when a break in the cache hurts least, and after a pause there is no cache to break.
    fn elide_cheaply(&self) -> Result<()> {
        let (context, artifacts) = {
            let session = self.recorder.session();
            (session.context().clone(), session.artifacts())
        };
        let cache_minutes = if self.setup.borrow().model.api == Api::Messages { 5 } else { 30 };
        let last_reply = context.messages.iter().rev().find_map(|message| message.as_reply());
        let is_cold = last_reply.is_some_and(|reply| now_ms() - reply.timestamp > cache_minutes * 60_000);
        let regions = elide::cheap(&context.messages, self.settings(), is_cold);
        if regions.is_empty() {
            Ok(())
        } else {
            self.recorder.append(Entry::Elision(elide::store(&context, &regions, &artifacts)))
        }
    }

    /// Ollama cuts a long prompt silently, so a local server is asked instead of waiting for an error.
    async fn ask_for_window(&self) -> Option<u64> {
        let model = Some(self.setup.borrow().model.clone()).filter(|model| model.local)?;
        self.host.registry().current_window(&model).await
    }

    fn learn_window(&self, window: u64) {
        let setup = self.setup.borrow().clone();
        if window != setup.model.context_window {
            let (name, was) = (setup.model.selector(), short_count(setup.model.context_window));
            self.events()
                .notice(Level::Info, format!("The window of {name} is {} tokens, not {was}.", short_count(window)));
            let model = Model { context_window: window, ..setup.model.clone() };
            self.setup.send_replace(Arc::new(Setup { model, ..(*setup).clone() }));
            self.recorder.show_window(window);
        }
    }

    /// `bytes` says that the limit was on the size of the request, which tells nothing about the window.
    async fn after_overflow(&self, named: Option<u64>, bytes: bool) -> Result<bool> {
        let (tokens, Setup { model, preamble, .. }) = (self.tokens(), &*self.setup.borrow().clone());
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
            (run.overflows, run.overflowed) = (run.overflows + 1, window);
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

    fn settings(&self) -> &Settings {
        &self.host.options.settings
    }

    fn events(&self) -> &Events {
        &self.host.events
    }

    fn run(&self) -> MutexGuard<'_, RunState> {
        self.run.lock().expect("never poisoned")
    }
}

#[async_trait]
impl Hook for Maintenance {
    async fn before_request(&self) -> Result<()> {
        let requests = {
            let mut run = self.run();
            (run.requests, run.overflows) = (run.requests + 1, 0);
            run.requests
        };
        // Some servers tell their window only once the first request has loaded the model.
        if requests <= 2
            && let Some(window) = self.ask_for_window().await
        {
            self.learn_window(window);
        }
        if !compaction::is_automatic(self.settings()) {
            return Ok(());
        }
        if requests == 1 {
            self.elide_cheaply()?;
        }
        let follows_a_prompt =
            self.recorder.session().context().messages.last().is_some_and(|last| matches!(**last, Message::User(_)));
        if follows_a_prompt || self.settings().get(keys::COMPACTION_MID_TURN) {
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
            Setback::Incomplete { output } => output,
        };
        // A reply that used up the model's own limit would be no longer in a smaller context.
        let (tokens, limit) = (self.tokens(), self.setup.borrow().model.max_tokens);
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
            .check_threshold(self.host.options.interactive)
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

/// Tells the front end that maintenance is over, however it ends. Esc ends it by dropping its future.
struct Shown<'a> {
    events: &'a Events,
    /// `None` until a method has been announced, then whether the context has changed.
    changed: Mutex<Option<bool>>,
}

impl<'a> Shown<'a> {
    fn new(events: &'a Events) -> Self {
        Self { events, changed: Mutex::default() }
    }

    fn start(&self, status: &'static str, method: &'static str, cause: Cause) {
        *self.changed.lock().expect("never poisoned") = Some(false);
        self.events.send(Event::MaintenanceStart(event::Maintenance { status, method, cause: cause.name() }));
    }

    fn succeed(&self) {
        self.changed.lock().expect("never poisoned").iter_mut().for_each(|changed| *changed = true);
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        if let Ok(Some(changed)) = self.changed.get_mut() {
            self.events.send(Event::MaintenanceEnd { changed: *changed });
        }
    }
}
