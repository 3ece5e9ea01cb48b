//! Running a pass of context maintenance, and committing what it comes up with.

mod early;
mod extensions;
mod keep_alive;
mod triggers;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use self::keep_alive::KeepAlive;
use crate::agent::{History, Inbox, Setup};
use crate::base::text::short_count;
use crate::compaction::{self, Cause, Job, Method, Outcome, Prepared, Reduction, Size, Speaker, Surroundings, budget};
use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Reply};
use crate::conversation::thinking::ThinkingLevel;
use crate::dialect::real_call;
use crate::discovery::HookEvent;
use crate::extensions::claude::ClaudeHooks;
use crate::hub::Events;
use crate::protocol::event::{self, Event, Level};
use crate::runtime::{Recorder, Services};

pub struct Maintenance {
    pub keep_alive: Arc<KeepAlive>,
    services: Arc<Services>,
    recorder: Arc<Recorder>,
    inbox: Arc<Inbox>,
    setup: watch::Sender<Arc<Setup>>,
    hooks: Arc<ClaudeHooks>,
    spent: Arc<Mutex<Vec<Reply>>>,
    prepared: Mutex<Option<Prepared>>,
    /// After a pass has failed, the size at which to try again.
    retry_at: Mutex<u64>,
    run: Mutex<RunState>,
    /// The model of the last request, and its level.
    thinking_level: Mutex<Option<(String, ThinkingLevel)>>,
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
    pub fn new(
        services: Arc<Services>,
        recorder: Arc<Recorder>,
        inbox: Arc<Inbox>,
        setup: watch::Sender<Arc<Setup>>,
        hooks: Arc<ClaudeHooks>,
    ) -> Self {
        Self {
            keep_alive: Arc::new(KeepAlive::new(services.clone(), recorder.clone(), setup.subscribe())),
            services,
            recorder,
            inbox,
            setup,
            hooks,
            spent: Arc::default(),
            prepared: Mutex::default(),
            retry_at: Mutex::default(),
            run: Mutex::default(),
            thinking_level: Mutex::default(),
        }
    }

    pub fn begin_run(&self) {
        *self.run() = RunState::default();
        self.keep_alive.set_working(true);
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
                *self.retry_at.lock() = tokens + self.threshold() / 20;
            }
            Outcome::TooSmall | Outcome::AlreadyCompacted => {}
        }
        Ok(false)
    }

    async fn pass(
        &self,
        mut job: Job,
        cause: Cause,
        methods: &[&'static dyn Method],
        status: Option<&'static str>,
    ) -> Result<Outcome> {
        let prepared = self.take_prepared().filter(|_| cause != Cause::Manual);
        let shown = Shown::new(self.events());
        let announce = |method: &dyn Method| shown.start(status.unwrap_or(method.status()), method.name(), cause);
        let only_shakes = methods.iter().all(|method| method.name() == "shake");
        let is_manual = cause == Cause::Manual;
        if !only_shakes
            && self.hooks.has(HookEvent::PreCompact)
            && job.preparation().is_some()
            && let Some(reason) = self.hooks.before_compaction(is_manual, job.focus()).await
        {
            return Ok(Outcome::Failed(reason.trim_end_matches('.').into()));
        }
        let theirs = match self.services.extensions().filter(|_| !only_shakes) {
            Some(extensions) => {
                let announce = || shown.start(status.unwrap_or("Compacting context…"), "extension", cause);
                extensions::before_compaction(&extensions, &mut job, announce, self.events()).await
            }
            None => None,
        };
        let mut outcome = match theirs {
            Some(outcome) => outcome,
            None => compaction::reduce(job, methods, prepared, &announce).await,
        };
        let mut summary = None;
        if let Outcome::Reduced(reduction) = &mut outcome {
            summary = self.commit(reduction, cause)?;
            shown.succeed();
        }
        let spent = std::mem::take(&mut *self.spent.lock());
        spent.into_iter().try_for_each(|receipt| self.recorder.set_aside(receipt))?;
        if let Some(summary) = summary
            && let Some(note) = self.hooks.after_compaction(is_manual, &summary).await
        {
            self.recorder.record(Arc::new(note))?;
        }
        self.recorder.show_totals();
        self.recorder.sync().await?;
        Ok(outcome)
    }

    /// Returns the summary, if there is a new one.
    fn commit(&self, reduction: &mut Reduction, cause: Cause) -> Result<Option<String>> {
        let before = self.recorder.session().context().clone();
        let tokens_before = self.tokens();
        for entry in reduction.entries.drain(..) {
            self.recorder.append(entry)?;
        }
        *self.retry_at.lock() = 0;
        let after = self.recorder.session().context().clone();
        let change = format!("{}→{}", short_count(tokens_before), short_count(self.tokens()));
        let is_summarised = after.ids.first() != before.ids.first();
        let summary = after.compaction.as_ref().filter(|_| is_summarised).map(|it| it.summary.clone());
        if is_summarised {
            self.events().send(Event::Compacted(after.messages[0].clone()));
            let dropped = (before.messages.len() + 1).saturating_sub(after.messages.len());
            self.note_dropped(&before.messages[..dropped]);
        } else if reduction.method == "shake" {
            let name = if cause == Cause::Manual { "Shake" } else { "Auto-shake" };
            self.events().notice(Level::Info, format!("{name} completed ({change})"));
        } else if reduction.remarks.is_empty() {
            self.events().notice(Level::Info, format!("Old tool output set aside ({change})"));
        }
        for remark in &reduction.remarks {
            self.events().notice(Level::Warning, remark);
        }
        if let Some(document) = after.compaction.filter(|_| reduction.method == "handoff" && cause != Cause::Manual)
            && self.settings().get(keys::COMPACTION_HANDOFF_SAVE)
        {
            let name = format!("handoff-{}.md", jiff::Timestamp::now().strftime("%Y-%m-%dT%H-%M-%S-%3fZ"));
            match self.recorder.session().artifacts().save_as(&name, &document.summary) {
                Ok(path) => self.events().notice(Level::Info, format!("Handoff saved to {}", path.display())),
                Err(error) => self.events().notice(Level::Warning, format!("{error:#}")),
            }
        }
        Ok(summary)
    }

    /// Counts the rounds in which the model did nothing but read again what an earlier summary had replaced.
    fn note_dropped(&self, messages: &[Arc<Message>]) {
        let replies = messages.iter().filter_map(|message| message.as_reply());
        let calls: Vec<_> = replies.flat_map(Reply::calls).map(real_call).collect();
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
            settings: self.services.options.settings.clone(),
            dirs: self.services.options.dirs.clone(),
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
            speaker.model.context_window = run.overflowed;
            misjudged = run.overflows - 1;
        }
        Job::new(around, speaker, Size { preamble: setup.preamble, tokens, misjudged }, cause, focus)
    }

    /// Dropping one that no longer applies cancels it.
    fn take_prepared(&self) -> Option<Prepared> {
        let epoch = self.recorder.session().context().epoch;
        let model = self.setup.borrow().model.selector();
        self.prepared.lock().take().filter(|prepared| prepared.is_for(epoch, &model))
    }

    fn has_prepared(&self) -> bool {
        let epoch = self.recorder.session().context().epoch;
        let model = self.setup.borrow().model.selector();
        self.prepared.lock().as_ref().is_some_and(|prepared| prepared.is_for(epoch, &model))
    }

    fn settings(&self) -> &Settings {
        &self.services.options.settings
    }

    fn events(&self) -> &Events {
        &self.services.events
    }

    fn run(&self) -> MutexGuard<'_, RunState> {
        self.run.lock()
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
        *self.changed.lock() = Some(false);
        self.events.send(Event::MaintenanceStart(event::Maintenance {
            status: status.into(),
            method: method.into(),
            cause: cause.name().into(),
        }));
    }

    fn succeed(&self) {
        for changed in self.changed.lock().iter_mut() {
            *changed = true;
        }
    }
}

impl Drop for Shown<'_> {
    fn drop(&mut self) {
        if let Some(changed) = self.changed.get_mut() {
            self.events.send(Event::MaintenanceEnd { changed: *changed });
        }
    }
}
