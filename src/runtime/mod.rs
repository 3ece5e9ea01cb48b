//! Owns one session: takes operations from a front end, runs the agent, and is the only writer of the journal.

mod aside;
mod browse;
mod budget;
mod commands;
mod confinement;
mod diagnostics;
mod discretion;
mod extensions;
mod fallback;
mod git;
mod history_url;
mod host;
mod live;
mod maintenance;
pub mod mcp;
mod memory;
mod open;
mod operations;
mod plan;
mod project;
mod recorder;
mod requests;
mod seen_files;
mod sight;
mod streaming;
mod team;
mod touched;
pub mod undo;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures::FutureExt;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::commands::Entered;
pub use self::commands::built_in_names as built_in_commands;
use self::extensions::{Errands, Vetoed};
use self::host::Host;
use self::live::Live;
pub use self::open::Start;
use self::operations::Operations;
use crate::agent::{Ending, History};
use crate::base::dirs::Dirs;
use crate::compaction::Cause;
use crate::config::Settings;
use crate::config::keys::{ApprovalMode, SandboxMode};
use crate::conversation::attach;
use crate::conversation::message::{Input, Message, text_of};
use crate::conversation::thinking::ThinkingLevel;
use crate::discovery::Choices;
use crate::hub::Events;
use crate::prompt;
use crate::protocol::event::{Client, Delivery, Event, Level, Mode, Op};
use crate::session::{Session, Store};
use crate::workspace::sandbox::Fixtures;

/// What the command line decides about a session.
#[derive(Clone)]
pub struct Options {
    pub dirs: Dirs,
    /// Shared with the front end, and updated once it is known whether the project is trusted.
    pub settings: Arc<Settings>,
    pub overlays: Vec<PathBuf>,
    pub trust_project: bool,
    pub approval_mode: Option<ApprovalMode>,
    pub sandbox: Option<SandboxMode>,
    pub added_folders: Vec<String>,
    pub no_lsp: bool,
    pub max_cost: Option<f64>,
    pub choices: Choices,
    pub store: Store,
    pub start: Start,
    pub model: Option<String>,
    pub thinking: Option<ThinkingLevel>,
    pub api_key: Option<String>,
    /// `None` enables every tool.
    pub tools: Option<Vec<String>>,
    /// MCP servers that a front end adds, by name, each with the fields of `mcp.json`. Their values are taken literally.
    pub mcp_servers: serde_json::Map<String, serde_json::Value>,
    /// The values of the flags that extensions declare.
    pub extension_flags: serde_json::Map<String, serde_json::Value>,
    pub prompt: prompt::Overrides,
    pub titles: bool,
    pub max_time: Option<Duration>,
    pub mode: Mode,
    /// Whether somebody can answer questions: in the terminal, and over RPC and ACP.
    pub interactive: bool,
    /// Found before the session began, and shown once it has.
    pub warnings: Vec<String>,
}

/// How long cancelled work may delay the exit once the session is closed. A read of a lost disk never returns.
const STRAGGLERS: Duration = Duration::from_secs(3);

/// Starts a session. The task fails if the session cannot be opened or runs out of time.
pub fn start(options: Options) -> (Client, JoinHandle<Result<()>>) {
    let (ops, receiver) = mpsc::unbounded_channel();
    let (events, event_receiver) = Events::channel();
    let operations = Operations::new(receiver);
    let close_events = events.closer();
    let session = tokio::spawn(async move {
        let outcome = serve(options, operations, events).await;
        tokio::spawn(tokio::time::sleep(STRAGGLERS).map(|()| close_events()));
        outcome
    });
    (Client { ops, events: event_receiver }, session)
}

async fn serve(mut options: Options, mut operations: Operations, events: Events) -> Result<()> {
    options.warnings.iter().for_each(|warning| events.notice(Level::Warning, warning));
    // Sessions may begin from copies of the same options.
    options.choices.resources = Arc::default();
    let Some(knowledge) = operations.unless_shut_down(project::open(&options, &events)).await else { return Ok(()) };
    let knowledge = knowledge?;
    let (orders, awaited_orders) = mpsc::unbounded_channel();
    // Both this and `Live::new` read files, and the first keys should not wait for them.
    let settings = knowledge.settings.clone();
    let host = Arc::new(spawn_blocking(move || Host::new(options, &settings, events, orders)).await??);
    let fixtures = confinement::confine(&host).await?;
    let Some(session) = operations.unless_shut_down(open::open(&host.options, &host.events)).await else {
        return Ok(());
    };
    let session = session?;
    let Some(knowledge) = operations.unless_shut_down(extensions::load(&host, knowledge, "startup")).await else {
        return Ok(());
    };

    let source = if session.has_begun() { "resume" } else { "startup" };
    let for_live = host.clone();
    let assemble = move || Live::new(for_live, session, knowledge);
    // Modules that have loaded may call at any moment, and must find the session.
    let live = if host.guest().is_some() { assemble() } else { spawn_blocking(assemble).await? };
    live.claude_hooks.start(source).await;
    let mut runtime = Runtime {
        host: host.clone(),
        live,
        fixtures,
        work: None,
        after_work: VecDeque::new(),
        errands: Errands::new(awaited_orders),
        idle_at: None,
        is_idle_pass_due: true,
    };
    let _digesting = memory::digest_in_background(&host);
    if matches!(host.options.start, Start::Choose) {
        operations
            .backlog
            .push_front(Op::Submit(Input { text: "/resume".into(), ..Input::default() }, Delivery::Steer));
    }
    let limit = host.options.max_time;
    let outcome = tokio::time::timeout(limit.unwrap_or(Duration::MAX), runtime.serve(&mut operations)).await;
    runtime.stop_work().await;
    runtime.live.member.team.wind_down().await;
    runtime.end_extensions().await;
    runtime.close().await?;
    let reason = if host.options.mode == Mode::Terminal { "prompt_input_exit" } else { "other" };
    runtime.live.claude_hooks.end(reason).await;
    host.mcp.close().await;
    outcome.map_err(|_| anyhow!("Stopped: the --max-time of {:?} ran out", limit.unwrap_or_default()))
}

struct Runtime {
    host: Arc<Host>,
    live: Arc<Live>,
    fixtures: Fixtures,
    work: Option<Work>,
    /// `!commands` entered during other work. Their output must not land between a call and its result.
    after_work: VecDeque<Input>,
    errands: Errands,
    /// When idle maintenance is due.
    idle_at: Option<Instant>,
    /// There is one idle pass for each run, whatever comes of it.
    is_idle_pass_due: bool,
}

/// A run of the agent or a command of the user's. There is one at a time.
struct Work {
    cancel: CancellationToken,
    task: JoinHandle<Ending>,
    /// The end of the run has been announced, and only its checkpoint is left.
    has_ended: Arc<AtomicBool>,
}

#[derive(PartialEq, Eq)]
enum Flow {
    Continue,
    Exit,
}

impl Runtime {
    async fn serve(&mut self, operations: &mut Operations) {
        // Headless, the first prompt does this, and a failure is reported just once.
        if self.host.options.interactive
            && let Some(Err(error)) = operations.unless_stopped(commands::get_ready(self)).await
        {
            self.report(&error);
        }
        operations.unless_stopped(self.begin_extensions()).await;
        loop {
            if let Some(knowledge) = self.errands.wants_restart.take() {
                let Some(()) = operations.unless_shut_down(self.restart(knowledge)).await else { return };
            }
            operations.unless_stopped(self.obey_waiting()).await;
            if std::mem::take(&mut self.errands.wants_reload) {
                let Some(reloaded) = operations.unless_shut_down(self.reload()).await else { return };
                reloaded.unwrap_or_else(|error| self.report(&error));
                continue;
            }
            if self.errands.wants_exit && self.work.is_none() {
                return;
            }
            if self.errands.owes_idle {
                self.announce_idle();
            }
            let team = self.live.member.team.clone();
            if self.work.is_none() {
                team.exchange.set_main_idle(true);
                self.errands.all_work_has_ended();
            }
            tokio::select! {
                op = operations.next() => match op {
                    Op::Submit(input, delivery) => {
                        match operations.unless_stopped(self.submit(input.clone(), delivery)).await {
                            Some(Ok(Flow::Exit)) => return,
                            Some(Ok(Flow::Continue)) => {}
                            Some(Err(error)) if error.is::<Vetoed>() => self.host.events.notice(Level::Info, error.to_string()),
                            failed => {
                                failed.and_then(Result::err).inspect(|error| self.report(error));
                                self.host.events.send(Event::Returned(vec![input]));
                            }
                        }
                        self.announce_idle();
                    }
                    Op::Interrupt => {
                        self.interrupt();
                        self.errands.tasks.abort_all();
                    }
                    Op::TakeBack => self.give_back(),
                    Op::Request(request) => {
                        if self.serve_request(request, operations).await == Flow::Exit {
                            return;
                        }
                    }
                    Op::Shutdown => return,
                },
                ending = finished(&mut self.work, &self.host.events) => {
                    self.carry_on(ending);
                    if self.work.is_none() && team.plan.is_due() && self.host.options.interactive {
                        let review = Input { text: "/omp:plan review".into(), ..Input::default() };
                        operations.backlog.push_back(Op::Submit(review, Delivery::Steer));
                    }
                    self.announce_idle();
                }
                () = tokio::time::sleep_until(self.idle_at.unwrap_or_else(Instant::now)), if self.idle_at.is_some() => {
                    self.maintain_while_idle();
                }
                Some(order) = self.errands.orders.recv() => drop(operations.unless_stopped(self.obey(order)).await),
                Some(_) = self.errands.tasks.join_next() => {}
                Some(note) = self.live.next_finished_job() => self.deliver(note),
                () = self.host.mcp.prompts_changed() => self.live.show_commands(),
                mail = team.exchange.next_for_main(), if self.work.is_none() => self.deliver(mail),
            }
        }
    }

    fn interrupt(&self) {
        self.work.iter().for_each(|work| work.cancel.cancel());
        self.live.member.team.stop_all();
    }

    async fn submit(&mut self, mut input: Input, delivery: Delivery) -> Result<Flow> {
        let (knowledge, mode) = (self.live.knowledge.clone(), self.host.options.mode);
        if let Some((name, words)) = self.module_command(&input.text) {
            self.run_module_command(name, words, false);
            return Ok(Flow::Continue);
        }
        let is_ours =
            |text| matches!(commands::recognise(text, mode, &knowledge), Ok(Entered::Command(..) | Entered::Escape(_)));
        if self.host.guest().is_some_and(|guest| guest.handles("input")) && !is_ours(&input.text) {
            let Some(revised) = self.revise_input(input).await else { return Ok(Flow::Continue) };
            input = revised;
        }
        if let Some(Input { text, images }) = mcp::prompts::expand(&self.host, &knowledge, &input.text).await? {
            let input = Input { images: [input.images, images].concat(), ..input };
            return self.prompt(None, input, Some(text), delivery).await.map(|()| Flow::Continue);
        }
        match commands::recognise(&input.text, mode, &knowledge)? {
            Entered::Command(command, arguments) => {
                self.let_work_end().await;
                return (command.run)(self, arguments).await;
            }
            Entered::Escape(_) if self.work.is_some() => {
                self.host.events.notice(Level::Info, "That command will run when the current work ends.");
                self.after_work.push_back(input);
            }
            Entered::Escape(escape) => self.work = Some(self.live.run_escape(escape)),
            Entered::Prompt => self.prompt(None, input, None, delivery).await?,
            Entered::Expanded(text) => self.prompt(None, input, Some(text), delivery).await?,
            Entered::Skill(text) => self.prompt(Some(Message::note("omp.skill", text)), input, None, delivery).await?,
        }
        Ok(Flow::Continue)
    }

    async fn prompt(
        &mut self,
        preface: Option<Message>,
        typed: Input,
        expanded: Option<String>,
        delivery: Delivery,
    ) -> Result<()> {
        self.live.ready().await?;
        self.live.claude_hooks.submit(&typed.text).await?;
        let mut input = Input { text: expanded.unwrap_or_else(|| typed.text.clone()), images: typed.images };
        // Only the user's own typing attaches files: a command file or headless input may be anybody's text.
        if self.host.options.interactive && typed.text.contains('@') {
            let (host, rules) = (self.host.clone(), self.live.rules.clone());
            let attach = move || {
                let warnings =
                    attach::mentioned(&typed.text, &mut input, &host.options.dirs, |path| rules.check_reading(path));
                warnings.into_iter().for_each(|warning| host.events.notice(Level::Warning, warning));
                input
            };
            input = tokio::task::spawn_blocking(attach).await?;
        }
        let attached = attach::paths(&input.text);
        for path in &attached {
            self.live.rules.check_reading(path).with_context(|| format!("Cannot attach {}", path.display()))?;
        }
        if !attached.is_empty() {
            discretion::learn(&self.host.options.dirs, attached).await?;
        }
        self.let_work_end().await;
        if self.work.is_some() {
            preface.into_iter().for_each(|note| self.live.inbox.push_note(note));
            self.live.inbox.push(input, delivery);
        } else {
            self.run_agent(preface.into_iter().chain([input.into()]).collect());
        }
        Ok(())
    }

    /// What is sent after Esc or after the end of a run is not queued behind it, however slowly it winds up.
    async fn let_work_end(&mut self) {
        if self.work.as_ref().is_some_and(|work| work.cancel.is_cancelled() || work.has_ended.load(Ordering::Relaxed)) {
            self.wait_for_work().await;
        }
    }

    fn run_agent(&mut self, mut prompt: Vec<Message>) {
        if !prompt.is_empty() {
            let team = &self.live.member.team;
            if prompt.iter().any(|message| matches!(message, Message::User(_))) {
                team.begin_turn();
                self.host.budget.begin_turn();
                // What agents in the background have changed still awaits its check.
                self.live
                    .contracts
                    .iter()
                    .filter(|_| !team.owes_reports())
                    .for_each(|contracts| contracts.begin_turn());
            }
            if self.live.recorder.session().has_begun() && team.children().is_empty() {
                prompt.splice(..0, team.records.recover());
            }
            team.exchange.set_main_idle(false);
            self.work = self.live.run_agent(prompt);
            self.is_idle_pass_due = true;
        }
    }

    /// Adds a note to the conversation now, or during other work at the next point where one can go.
    fn tell_model(&self, note: Message) -> Result<()> {
        match self.work {
            Some(_) => self.live.inbox.push_note(note),
            None => self.live.recorder.record(Arc::new(note))?,
        }
        Ok(())
    }

    fn maintain_while_idle(&mut self) {
        self.idle_at = None;
        if let (None, Ok(maintenance)) = (&self.work, self.live.maintenance()) {
            self.is_idle_pass_due = false;
            let pass = async move { maintenance.automatically(Cause::Idle, maintenance.tokens()).await.map(drop) };
            self.work = Some(self.live.maintain("Compaction", pass));
        }
    }

    /// A finished job wakes an idle agent, which may have stopped to wait for it.
    fn deliver(&mut self, note: Message) {
        let team = &self.live.member.team;
        if let Message::Note(note) = &note {
            team.evidence.saw_job(&note.details, &text_of(&note.content));
        }
        if matches!(&note, Message::Note(note) if note.details["wakes"] == false) {
            self.tell_model(note).unwrap_or_else(|error| self.report(&error));
            if self.work.is_none() && !team.owes_reports() {
                self.live.contracts.iter().for_each(|contracts| contracts.settle(true));
                self.errands.tasks.spawn(team.clone().end_turn());
            }
            return self.announce_idle();
        }
        self.live.inbox.push_news(note);
        if self.work.is_none() {
            self.run_agent(self.live.inbox.take(Delivery::Steer));
        }
    }

    fn carry_on(&mut self, ending: Ending) {
        self.errands.work_has_ended();
        self.live.show_status();
        if ending == Ending::Stopped {
            self.live.contracts.iter().for_each(|contracts| contracts.settle(true));
            if !self.host.options.interactive {
                self.live.member.team.stop_all();
            }
            self.record_notes();
            return self.give_back();
        }
        if let Some(input) = self.after_work.pop_front()
            && let Ok(Entered::Escape(escape)) = commands::recognise(&input.text, Mode::Terminal, &self.live.knowledge)
        {
            self.work = Some(self.live.run_escape(escape));
            return;
        }
        for delivery in [Delivery::Steer, Delivery::FollowUp] {
            if self.work.is_none() {
                self.run_agent(self.live.inbox.take(delivery));
            }
        }
        self.record_notes();
    }

    /// Stores the notes that the work which has ended did not take along.
    fn record_notes(&mut self) {
        for note in self.live.inbox.take_notes(self.work.is_none()) {
            self.tell_model(note).unwrap_or_else(|error| self.report(&error));
        }
    }

    fn give_back(&mut self) {
        self.live.inbox.give_back();
        if !self.after_work.is_empty() {
            self.host.events.send(Event::Returned(self.after_work.drain(..).collect()));
        }
    }

    /// Cancels what is running and waits until its last words are in the journal.
    async fn stop_work_only(&mut self) {
        if let Some(work) = &self.work {
            work.cancel.cancel();
            finished(&mut self.work, &self.host.events).await;
            self.record_notes();
        }
    }

    /// Also hands back what was queued behind it.
    async fn stop_work(&mut self) {
        self.stop_work_only().await;
        self.give_back();
    }

    async fn close(&mut self) -> Result<()> {
        self.stop_work().await;
        self.live.member.team.wind_down().await;
        self.live.member.team.clone().end_turn().await;
        for report in std::iter::from_fn(|| self.live.finished_jobs().try_recv().ok()) {
            self.tell_model(report)?;
        }
        self.live.close().await
    }

    /// Closes this session and goes on in another, with the project as it is on disk now.
    async fn switch_to(&mut self, session: Session) -> Result<()> {
        let reason = if session.has_begun() { "resume" } else { "new" };
        let (from, to) = (file_of(&self.live.recorder.session()), file_of(&session));
        self.ask_leave("session_before_switch", json!({"reason": reason, "targetSessionFile": to})).await?;
        self.close().await?;
        let (knowledge, _) = project::gather(&self.host.options).await?;
        let source = if session.has_begun() { "resume" } else { "clear" };
        self.live.claude_hooks.end(source).await;
        self.host.adopt(&knowledge.settings, |_| true);
        let earlier = self.host.sandbox();
        self.fixtures = confinement::confine(&self.host).await?;
        session.leave_breadcrumb();
        self.live = Live::new(self.host.clone(), session, knowledge);
        self.live.claude_hooks.start(source).await;
        // Extensions outlast a session, and it may be one of them that is switching.
        self.host.guest().inspect(|guest| guest.forget_turn());
        if self.host.guest().is_some() && earlier.hidden().ne(self.host.sandbox().hidden()) {
            self.host
                .events
                .notice(Level::Warning, "Extensions keep the earlier sandbox.denyRead until /reload-plugins.");
        }
        self.notify(json!({"type": "session_switch", "reason": reason, "previousSessionFile": from}));
        Ok(())
    }

    fn announce_idle(&mut self) {
        // A headless run would exit, and its agents' results would never be used.
        let awaits_agents = !self.host.options.interactive && self.awaits_reports();
        if self.work.is_none() && !self.awaits_reports() {
            self.host.events.send(Event::Settled);
        }
        if let Some(settled) = self.host.guest().filter(|_| self.work.is_none()).and_then(|guest| guest.settle()) {
            self.errands.tasks.spawn(settled);
        }
        self.errands.owes_idle = self.work.is_none() && !self.errands.are_done();
        if self.work.is_none() && !awaits_agents && !self.errands.owes_idle {
            let maintenance = self.live.maintenance().ok().filter(|_| self.is_idle_pass_due);
            self.idle_at =
                maintenance.and_then(|maintenance| maintenance.idle_delay()).map(|delay| Instant::now() + delay);
            self.host.events.send(Event::Idle);
        }
    }

    fn awaits_reports(&self) -> bool {
        self.live.member.team.owes_reports() || !self.live.finished_jobs().is_empty()
    }

    fn report(&self, error: &anyhow::Error) {
        self.host.events.notice(Level::Error, format!("{error:#}"));
    }
}

fn file_of(session: &Session) -> Option<String> {
    session.path().map(|path| path.to_string_lossy().into())
}

/// Never returns while there is no work.
async fn finished(work: &mut Option<Work>, events: &Events) -> Ending {
    let Some(Work { task, .. }) = work else { return std::future::pending().await };
    let ending = task.await.unwrap_or_else(|fault| {
        events.notice(Level::Error, format!("A fault in omp ended this run: {fault}. The session is safe."));
        events.send(Event::AgentEnd { resumes: false });
        Ending::Stopped
    });
    *work = None;
    ending
}
