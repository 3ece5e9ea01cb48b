//! What the tasks that serve a session share.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail, ensure};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::base::text::first_line;
use crate::commands::Caller;
use crate::config::Settings;
use crate::config::keys::{self, OnHangup};
use crate::hub::{ClientId, Events};
use crate::protocol::event::{Event, Farewell, Level};
use crate::protocol::greeting::{State, Summary};
use crate::protocol::op::Departure;
use crate::protocol::report::describe_call;
use crate::protocol::snapshot::Snapshot;

const LONGEST_ACTIVITY: usize = 200;

/// One session as its clients reach it. It outlasts `/new`, `/resume` and a move to another folder.
///
/// The session belongs to the client that launched it and ends with that client, until somebody detaches it. From then
/// on it belongs to nobody, and ends when it is told to or has long been idle.
pub struct Server {
    pub events: Events,
    /// `None` while the session is being opened or closed.
    pub open: watch::Sender<Option<Open>>,
    /// Fires when the session is to end.
    pub stopping: CancellationToken,
    /// Fires when it has ended.
    pub ended: CancellationToken,
    pub launcher: OnceLock<ClientId>,
    /// `None` until the session has first opened.
    pub settings: Mutex<Option<Arc<Settings>>>,
    /// Why other terminals cannot join, if they cannot.
    pub unreachable: OnceLock<String>,
    pub was_stopped_from_outside: AtomicBool,
    /// Of the tasks that still have something to write to a socket.
    pub writers: TaskTracker,
    has_own_process: bool,
    is_detached: AtomicBool,
}

#[derive(Clone)]
pub struct Open {
    /// That of the session's own requests, from which each client's is made.
    pub caller: Caller,
    /// Requests wait while the first model is chosen and extensions start.
    pub is_ready: bool,
}

impl Server {
    pub fn new(events: Events, has_own_process: bool, is_detached: bool) -> Self {
        Self {
            events,
            open: watch::Sender::new(None),
            stopping: CancellationToken::new(),
            ended: CancellationToken::new(),
            launcher: OnceLock::new(),
            settings: Mutex::default(),
            unreachable: OnceLock::new(),
            was_stopped_from_outside: AtomicBool::new(false),
            writers: TaskTracker::new(),
            has_own_process,
            is_detached: AtomicBool::new(is_detached),
        }
    }

    pub fn caller(&self) -> Option<Caller> {
        self.open.borrow().as_ref().map(|open| open.caller.clone())
    }

    /// `None` if the session ends first.
    pub async fn ready_caller(&self) -> Option<Caller> {
        let is_ready = |open: &Option<Open>| {
            open.as_ref().is_some_and(|open| open.is_ready && !open.caller.control.closing.is_cancelled())
        };
        let mut open = self.open.subscribe();
        self.stopping.run_until_cancelled(async { open.wait_for(is_ready).await.map(drop) }).await?.ok()?;
        self.caller()
    }

    pub fn is_detached(&self) -> bool {
        self.is_detached.load(Ordering::Relaxed)
    }

    /// Whether ending it would interrupt nothing, not even a job.
    pub fn has_nothing_to_do(&self) -> bool {
        let has_jobs = self.caller().is_some_and(|caller| caller.agent().builtins.shell.has_running_jobs());
        self.summary().state == State::Idle && !has_jobs
    }

    pub fn depart(&self, client: ClientId, departure: Departure) {
        let is_launcher = self.launcher.get() == Some(&client);
        let is_owner = is_launcher && !self.is_detached();
        let ends = match departure {
            Departure::Detach => match self.detach() {
                Err(error) if is_launcher => return self.refuse_detaching(client, format!("{error:#}")),
                _ => false,
            },
            Departure::HangUp => is_owner && !(self.continues_after_hangup() && self.detach().is_ok()),
            Departure::Quit => is_owner,
            Departure::Exit => {
                let is_alone = self.events.clients().iter().all(|(id, _)| *id == client);
                is_owner || (self.is_detached() && is_alone && self.has_nothing_to_do())
            }
        };
        if ends {
            let news =
                format!("The session has ended with another terminal. `omp attach {}` resumes it.", self.summary().id);
            for (other, capabilities) in self.events.clients() {
                if other != client && capabilities.answers {
                    self.events.for_client(other).notice(Level::Info, &news);
                }
            }
            self.stopping.cancel();
        } else if !self.stopping.is_cancelled() {
            self.events.for_client(client).send(Event::Farewell(Farewell::Left(self.summary().id)));
            self.events.dismiss(client);
        }
    }

    /// A person can stay with the session. A script cannot, so the session ends.
    fn refuse_detaching(&self, launcher: ClientId, why: String) {
        let launcher = self.events.for_client(launcher);
        if launcher.can_ask() {
            launcher.notice(Level::Error, why);
        } else {
            launcher.send(Event::Farewell(Farewell::Ended { error: Some(why), remarks: Vec::new() }));
            self.stopping.cancel();
        }
    }

    fn detach(&self) -> Result<()> {
        ensure!(self.has_own_process, "Only a session of the terminal interface can be detached. Use --background");
        if let Some(why) = self.unreachable.get() {
            bail!("This session cannot be detached, since nobody could attach to it again. {why}");
        }
        ensure!(self.settings.lock().is_some(), "The session has not opened yet, so it cannot be detached");
        self.is_detached.store(true, Ordering::Relaxed);
        self.events.send(Event::Unowned);
        Ok(())
    }

    fn continues_after_hangup(&self) -> bool {
        self.settings.lock().as_ref().is_some_and(|settings| settings.get(keys::ON_HANGUP) == OnHangup::Continue)
    }

    pub fn summary(&self) -> Summary {
        let question = self.events.awaited().map(|(_, headline)| headline);
        let is_settled =
            self.open.borrow().as_ref().is_some_and(|open| open.is_ready && open.caller.handle.is_settled());
        let attached = self.events.clients().iter().filter(|(_, client)| client.answers).count();
        let describe = |snapshot: &Snapshot| {
            let status = snapshot.status().cloned().unwrap_or_default();
            let (state, activity) = match question {
                _ if self.stopping.is_cancelled() => (State::Ended, String::new()),
                Some(headline) => (State::Waiting, headline),
                None if snapshot.has_overlay() => (State::Waiting, "An extension waits for keys".into()),
                None if is_settled => (State::Idle, last_words(snapshot)),
                None if snapshot.is_compacting() => (State::Working, "compacting".into()),
                None => (State::Working, snapshot.running_call().map_or("thinking".into(), describe_call)),
            };
            Summary {
                id: status.session_id,
                state,
                title: status.title,
                cwd: status.cwd,
                branch: status.branch,
                activity: first_line(activity.trim(), LONGEST_ACTIVITY),
                cost: Some(status.cost),
                cost_estimated: status.is_cost_estimated,
                attached,
                pid: Some(std::process::id()),
                modified: None,
            }
        };
        self.events.with_snapshot(describe).unwrap_or_default()
    }
}

fn last_words(snapshot: &Snapshot) -> String {
    match snapshot.last_reply() {
        Some(reply) if reply.failed() => {
            format!("The last turn failed. {}", reply.error_message.as_deref().unwrap_or_default())
        }
        Some(reply) => reply.text(),
        None => String::new(),
    }
}
