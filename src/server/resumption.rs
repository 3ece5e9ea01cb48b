//! Keeping a session's [`ResumeRecord`] current. A script may resume it, which must not lift its restrictions.

use tokio::task::{JoinHandle, spawn_blocking};

use super::state::Server;
use crate::commands::Caller;
use crate::config::keys;
use crate::conversation::message::Input;
use crate::protocol::event::{Event, Level};
use crate::protocol::greeting::{State, Summary};
use crate::protocol::snapshot::Snapshot;
use crate::runtime::Options;
use crate::transport::ResumeRecord;

#[derive(Default)]
pub struct Resumption {
    /// Of the session that the rest is about. It changes with `/new` and `/resume`.
    id: String,
    /// `None` while there is no record.
    saved: Option<Content>,
    writing: Option<JoinHandle<()>>,
}

#[derive(Clone, Default, PartialEq)]
struct Content {
    flags: Vec<String>,
    unsent: Vec<Input>,
}

impl Resumption {
    /// Begins to write the record if it is out of date. Cancelling this loses nothing.
    pub async fn update(&mut self, server: &Server, caller: &Caller) {
        self.finish_writing().await;
        let agent = caller.agent();
        let has_begun = agent.recorder.session().has_begun();
        let Some(journal) = agent.recorder.file().filter(|_| has_begun) else { return };
        let options = &caller.services.options;
        let summary = server.summary();
        if self.id != summary.id {
            self.adopt(&summary.id, server, options);
        }
        let mut unsent = server.events.unclaimed();
        // A terminal keeps the queue with its draft.
        if summary.attached == 0 {
            unsent.extend(server.events.with_snapshot(Snapshot::queued).unwrap_or_default());
        }
        let content = Content { flags: flags(options), unsent };
        let is_due = match &self.saved {
            // At the end it gets the final cost and title.
            Some(saved) => *saved != content || (server.is_detached() && summary.state == State::Ended),
            None => server.is_detached() || content != Content::default(),
        };
        if !is_due {
            return;
        }
        self.saved = Some(content.clone());
        let cost = summary.cost.filter(|_| summary.state == State::Ended);
        let summary = Summary { state: State::Ended, activity: String::new(), cost, attached: 0, pid: None, ..summary };
        let record = ResumeRecord { journal: journal.into(), flags: content.flags, unsent: content.unsent, summary };
        let dirs = options.dirs.clone();
        let events = server.events.clone();
        self.writing = Some(spawn_blocking(move || {
            if let Err(error) = record.save(&dirs) {
                events.notice(
                    Level::Warning,
                    format!("`omp attach` would resume this session without its flags. {error:#}"),
                );
            }
        }));
    }

    pub async fn finish_writing(&mut self) {
        if let Some(task) = &mut self.writing {
            let _ = task.await;
        }
        self.writing = None;
    }

    /// Takes over the record that the session has left earlier, and hands back what it had not got to.
    fn adopt(&mut self, id: &str, server: &Server, options: &Options) {
        self.id = id.into();
        self.saved = ResumeRecord::of(id, &options.dirs).map(|it| Content { flags: it.flags, unsent: it.unsent });
        if let Some(saved) = self.saved.as_ref().filter(|saved| !saved.unsent.is_empty()) {
            server.events.send(Event::Returned(saved.unsent.clone()));
        }
    }
}

/// With the approval and sandbox modes as they are now.
fn flags(options: &Options) -> Vec<String> {
    let settings = &options.settings;
    let mut flags = options.flags_to_resume.clone();
    if settings.is_pinned(keys::APPROVAL_MODE.into()) {
        flags.push(format!("--approval-mode={}", settings.get(keys::APPROVAL_MODE).name()));
    }
    if settings.is_pinned(keys::SANDBOX_MODE.into()) {
        flags.push(format!("--sandbox={}", settings.get(keys::SANDBOX_MODE).name()));
    }
    flags
}
