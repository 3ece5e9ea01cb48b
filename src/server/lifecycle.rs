//! A session from its start to its last event.

use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::listening::Listening;
use super::resumption::Resumption;
use super::state::{Open, Server};
use super::{clients, neighbours, opening, requests, unattended};
use crate::commands::{self, Caller, Conclusion, Relocation};
use crate::conversation::message::Message;
use crate::conversation::thinking::ThinkingLevel;
use crate::features::memory;
use crate::hub::{Client, Events};
use crate::protocol::event::{Event, Farewell, Level};
use crate::provider::Model;
use crate::runtime::open::AttachInstead;
use crate::runtime::{Options, OwnRequest, Spending, Start};
use crate::workspace::worktree::{Worktree, Worktrees};

/// How long cancelled work may delay the exit once the session is closed. A read of a lost disk never returns.
const STRAGGLERS: Duration = Duration::from_secs(3);
/// How long a client that does not read may delay it.
const SLOW_CLIENTS: Duration = Duration::from_secs(2);

/// Starts a session, and returns its launcher's client. The task fails if it cannot be opened or runs out of time.
pub fn start(options: Options) -> (Client, JoinHandle<Result<()>>) {
    let (_, client, task) = start_server(options);
    (client, task)
}

pub(super) fn start_server(options: Options) -> (Arc<Server>, Client, JoinHandle<Result<()>>) {
    let events = Events::of_session(options.interactive);
    let server = Arc::new(Server::new(events, options.has_own_process, options.starts_detached));
    let client = clients::connect(&server, options.launcher);
    let lifecycle = Lifecycle {
        server: server.clone(),
        spending: Arc::new(Spending::new(options.settings.clone())),
        deadline: options.max_time.and_then(|limit| Instant::now().checked_add(limit)),
        listening: None,
        options,
    };
    (server, client, tokio::spawn(lifecycle.run()))
}

/// Opens the session, serves it and closes it, once for each folder that it works in.
struct Lifecycle {
    server: Arc<Server>,
    options: Options,
    spending: Arc<Spending>,
    deadline: Option<Instant>,
    /// From when the session has first opened.
    listening: Option<Listening>,
}

/// What is carried over when a session has closed in order to move. It is plain data, which keeps no journal locked.
struct Move {
    relocation: Relocation,
    /// `None` if nothing has been said.
    journal: Option<String>,
    title: String,
    model: Option<(Model, ThinkingLevel)>,
}

impl Lifecycle {
    async fn run(mut self) -> Result<()> {
        let outcome = self.serve().await;
        let server = &self.server;
        server.stopping.cancel();
        self.listening = None;
        let mut remarks = Vec::new();
        if self.options.has_own_process {
            remarks = crate::tools::left_running();
        }
        if server.was_stopped_from_outside.load(Ordering::Relaxed) {
            remarks.push("The session was stopped from outside. `omp attach` resumes it.".into());
        }
        // The requests that were still waiting get their replies first.
        tokio::task::yield_now().await;
        server.events.send(Event::Farewell(match &outcome {
            Err(error) if let Some(AttachInstead(id)) = error.downcast_ref() => Farewell::GoTo(id.clone()),
            outcome => Farewell::Ended { error: outcome.as_ref().err().map(|error| format!("{error:#}")), remarks },
        }));
        for (client, _) in server.events.clients() {
            server.events.dismiss(client);
        }
        server.ended.cancel();
        server.writers.close();
        let _ = timeout(SLOW_CLIENTS, server.writers.wait()).await;
        outcome
    }

    async fn serve(&mut self) -> Result<()> {
        for warning in &self.options.warnings {
            self.server.events.notice(Level::Warning, warning);
        }
        if let Some(name) = self.options.worktree.take() {
            let worktrees = Worktrees::of(&self.options.dirs, &self.options.settings).await?;
            let entered = worktrees.enter(name.as_deref()).await?;
            self.change_folder(entered.cwd)?;
            self.server.events.notice(Level::Info, entered.report);
        }
        let mut arrival = None;
        loop {
            let (events, unused) = self.server.events.counted();
            let departure = self.serve_in_folder(events, arrival.as_ref()).await;
            // Until then the journal may be locked, and a temporary folder still there.
            let _ = timeout(STRAGGLERS, unused.cancelled()).await;
            let Some(mut departure) = departure? else { break };
            self.prepare_move(&mut departure).await?;
            arrival = Some(departure);
        }
        let was_stopped = self.server.was_stopped_from_outside.load(Ordering::Relaxed);
        ensure!(!was_stopped || self.options.has_own_process, "Stopped by `omp sessions stop`");
        Ok(())
    }

    /// Opens the session in one folder, serves it, and closes it. Returns where it goes on, if it does.
    async fn serve_in_folder(&mut self, events: Events, arrival: Option<&Move>) -> Result<Option<Move>> {
        let server = self.server.clone();
        let _occupation = Worktree::around(&self.options.dirs, &self.options.settings).and_then(|it| it.occupy());
        // After a move, the launcher may have gone.
        let asked = if arrival.is_some() { events.for_terminal() } else { None };
        let asked = asked.unwrap_or_else(|| events.for_client(*server.launcher.get().expect("it has connected")));
        let opening =
            opening::open(self.options.clone(), asked.clone(), self.spending.clone(), server.stopping.child_token());
        let Some(opened) = server.stopping.run_until_cancelled(opening).await else { return Ok(None) };
        let (caller, own_requests) = opened?;
        if let Some(arrival) = arrival {
            arrive(&caller, arrival)?;
        }
        let mut resumption = Resumption::default();
        *server.settings.lock() = Some(caller.services.options.settings.clone());
        let mut session_loop = AbortOnDropHandle::new(tokio::spawn(caller.handle.clone().run()));
        let _digesting = memory::digest_in_background(&caller.services);
        let listening = self.listening.get_or_insert_with(|| Listening::begin(&server, &self.options));
        server.open.send_replace(Some(Open { caller: caller.clone(), is_ready: false }));

        let out_of_time = async {
            match self.deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        };
        let is_out_of_time = tokio::select! {
            biased;
            () = caller.control.closing.cancelled() => false,
            () = out_of_time => true,
            // Without its loop the session could not even close.
            _ = &mut session_loop => bail!("A fault in omp has ended the session. What it had said is saved"),
            () = unattended::watch_until_long_idle(&server, &caller, listening, &mut resumption) => false,
            () = begin(&server, &caller, asked, own_requests) => false,
        };
        let relocation = caller.control.take_relocation().filter(|_| !server.stopping.is_cancelled());
        if relocation.is_none() {
            server.stopping.cancel();
        }
        server.open.send_replace(None);
        let closed = opening::close(&caller).await;
        resumption.update(&server, &caller).await;
        resumption.finish_writing().await;
        closed?;
        if let Some(limit) = self.options.max_time.filter(|_| is_out_of_time) {
            bail!("Stopped: the --max-time of {limit:?} ran out");
        }
        let agent = caller.agent();
        let has_begun = agent.recorder.session().has_begun();
        let journal = agent.recorder.file().filter(|_| has_begun);
        let title = agent.recorder.session().title().text.clone();
        let model = agent.setup().map(|setup| (setup.model.clone(), setup.thinking));
        Ok(relocation.map(|relocation| Move { relocation, journal, title, model }))
    }

    /// Merges or discards the worktree that is left. If that fails, the session opens where it was.
    async fn prepare_move(&mut self, departure: &mut Move) -> Result<()> {
        let Move { relocation, journal, title, .. } = departure;
        // A folder cannot be removed everywhere while a process works in it.
        std::env::set_current_dir(&relocation.cwd)
            .with_context(|| format!("Cannot enter {}", relocation.cwd.display()))?;
        let concluded = match &relocation.conclusion {
            Some((worktree, Conclusion::Merge)) => worktree.merge(title).await,
            Some((worktree, Conclusion::Discard)) => worktree.discard().await,
            None => Ok(relocation.report.clone()),
        };
        let start: fn(String) -> Start = match concluded {
            Ok(report) => {
                relocation.report = report;
                Start::Fork
            }
            Err(error) => {
                relocation.report = format!("{error:#}");
                relocation.cwd.clone_from(&self.options.dirs.cwd);
                Start::Resume
            }
        };
        self.options.start = journal.clone().map_or(Start::New, start);
        self.change_folder(relocation.cwd.clone())
    }

    fn change_folder(&mut self, cwd: PathBuf) -> Result<()> {
        std::env::set_current_dir(&cwd).with_context(|| format!("Cannot enter {}", cwd.display()))?;
        self.options = self.options.moved_to(cwd);
        Ok(())
    }
}

fn arrive(caller: &Caller, Move { relocation, model, .. }: &Move) -> Result<()> {
    if let Some((model, thinking)) = model {
        caller.agent().choose(model.clone(), *thinking);
    }
    caller.events.notice(Level::Info, &relocation.report);
    if matches!(caller.services.options.start, Start::Fork(_)) {
        let note = format!(
            "The user has moved this session. Work in {} from now on, and not in the earlier folder.",
            relocation.cwd.display()
        );
        caller.handle.tell_model(Message::note("omp.folder", note))?;
    }
    Ok(())
}

/// Chooses a model and starts the extensions, after which clients' requests are served. It never returns.
async fn begin(server: &Server, caller: &Caller, launcher: Events, own_requests: mpsc::UnboundedReceiver<OwnRequest>) {
    neighbours::warn(caller, &server.summary().id).await;
    // Otherwise the first prompt does this, and a failure is reported just once.
    if launcher.can_ask() {
        let launcher = Caller { events: launcher, ..caller.clone() };
        let interruption = caller.control.next_interruption();
        if let Some(Err(error)) = interruption.run_until_cancelled(commands::get_ready(&launcher)).await {
            caller.events.notice(Level::Error, format!("{error:#}"));
        }
    }
    let start_extensions = async {
        commands::begin_extensions(caller).await;
        server.open.send_replace(Some(Open { caller: caller.clone(), is_ready: true }));
        caller.services.activity.note_change();
    };
    tokio::join!(requests::serve_own(caller.clone(), own_requests), start_extensions);
}
