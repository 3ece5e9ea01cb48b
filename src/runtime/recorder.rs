//! Holds a session's journal for all who write to it. Whatever is recorded is stored first and announced second.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};

use super::spending::Spending;
use super::streaming::StreamingReply;
use crate::agent::{History, ReplyLog};
use crate::base::disk;
use crate::compaction::snapcompact;
use crate::conversation::message::{Message, Reply};
use crate::conversation::repair::Repair;
use crate::conversation::thinking::ThinkingLevel;
use crate::hub::Events;
use crate::protocol::event::{Event, Level, Status};
use crate::provider::Model;
use crate::secrets;
use crate::session::{Aside, Entry, Reader, Session};

pub struct Recorder {
    session: Arc<Mutex<Session>>,
    /// The last status shown, and the estimated tokens of the system prompt and tools.
    shown: Mutex<(Status, u64)>,
    spending: Arc<Spending>,
    events: Events,
}

impl Recorder {
    pub fn new(session: Session, spending: Arc<Spending>, events: Events) -> Self {
        Self { session: Arc::new(Mutex::new(session)), shown: Mutex::default(), spending, events }
    }

    pub fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock()
    }

    /// The path of the journal, unless nothing is saved.
    pub fn file(&self) -> Option<String> {
        file_of(&self.session())
    }

    /// For work in the background that reads the session.
    pub fn shared(&self) -> Arc<Mutex<Session>> {
        self.session.clone()
    }

    pub fn append(&self, entry: Entry) -> Result<()> {
        let is_title = matches!(entry, Entry::Title(_));
        let stored = self.session().append(entry);
        self.show_warnings();
        if is_title {
            self.show_totals();
        }
        stored
    }

    /// A session in which only an extension has spoken is not worth a file.
    pub fn append_once_begun(&self, entry: Entry) -> Result<()> {
        if self.session().has_begun() {
            return self.append(entry);
        }
        self.session().stage(entry);
        Ok(())
    }

    pub fn show_warnings(&self) {
        for warning in self.session().take_warnings() {
            self.events.notice(Level::Warning, warning);
        }
    }

    /// Shows `status` now, and again with new totals whenever a reply is recorded.
    pub fn show_status(&self, status: Status, preamble_tokens: u64) {
        *self.shown.lock() = (status, preamble_tokens);
        self.show_totals();
    }

    pub fn change_model(&self, model: &Model, thinking: ThinkingLevel) {
        let mut session = self.session();
        if session.model() != Some(model.selector()) {
            session.stage(Entry::Model(model.selector()));
        }
        if session.thinking() != Some(thinking) {
            session.stage(Entry::Thinking(thinking));
        }
        let reader =
            Reader { api: model.api.name(), provider: model.provider.clone(), pages: snapcompact::page_limits(model) };
        if let Err(error) = session.set_reader(reader) {
            self.events.notice(Level::Warning, format!("The history cannot be rebuilt for this model: {error:#}"));
        }
        let status = &mut self.shown.lock().0;
        (status.model, status.context_window) = (Some(model.selector()), model.context_window);
    }

    /// What a subagent has spent, which the budget has been charged already.
    pub fn record_receipt(&self, receipt: Reply) -> Result<()> {
        let stored = self.append_once_begun(Entry::Aside(Aside::of(receipt)));
        self.show_totals();
        stored
    }

    /// What a request to keep the provider's cache alive has used.
    pub fn record_refresh(&self, receipt: Reply) -> Result<()> {
        self.spending.charge(receipt.usage.cost.total);
        let stored = self.append(Entry::Aside(Aside { is_refresh: true, ..Aside::of(receipt) }));
        self.show_totals();
        stored
    }

    pub fn show_goal(&self, label: Option<String>) {
        self.shown.lock().0.goal = label;
        self.show_totals();
    }

    pub fn show_window(&self, window: u64) {
        self.shown.lock().0.context_window = window;
        self.show_totals();
    }

    pub fn show_totals(&self) {
        let (status, preamble_tokens) = self.shown.lock().clone();
        let session = self.session();
        let context_tokens = session.context().tokens(preamble_tokens);
        let cost = session.context().cost;
        let is_cost_estimated = session.context().is_cost_estimated;
        self.events.send(Event::Status(Status {
            session_id: session.header().id.clone(),
            title: session.title().text.clone(),
            journal: file_of(&session),
            context_tokens,
            cost,
            is_cost_estimated,
            ..status
        }));
    }
}

#[async_trait]
impl History for Recorder {
    fn session_id(&self) -> String {
        self.session().header().id.clone()
    }

    fn messages(&self) -> Vec<Arc<Message>> {
        self.session().context().messages.clone()
    }

    fn record(&self, message: Arc<Message>) -> Result<()> {
        let message = secrets::mask_message(message);
        let stored = self.append(Entry::Message(message.clone()));
        let cost = message.as_reply().map(|reply| reply.usage.cost.total);
        self.events.send(Event::Message(message));
        if let Some(cost) = cost {
            self.spending.charge(cost);
            self.show_totals();
        }
        stored
    }

    fn record_repair(&self, repair: Repair) -> Result<()> {
        self.append(Entry::Repair(repair))
    }

    fn set_aside(&self, reply: Reply) -> Result<()> {
        self.spending.charge(reply.usage.cost.total);
        self.append(Entry::Aside(Aside::of(reply)))
    }

    fn reply_log(&self) -> Option<Box<dyn ReplyLog>> {
        let (file, first_line) = self.session().partial_file()?;
        Some(Box::new(StreamingReply::new(file, first_line)))
    }

    async fn sync(&self) -> Result<()> {
        let Some(file) = self.session().take_unsynced() else { return Ok(()) };
        tokio::task::spawn_blocking(move || disk::sync_data(&file))
            .await?
            .context("The disk did not confirm the session")
    }
}

fn file_of(session: &Session) -> Option<String> {
    session.path().map(|path| path.to_string_lossy().into())
}
