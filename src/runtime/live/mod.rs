//! An open session with all that the agent needs to work in it: a model, tools and a prompt.

mod guards;
mod system;
mod work;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OnceCell, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::extensions::{self, Seat};
use super::history_url::HistoryUrl;
use super::maintenance::Maintenance;
use super::recorder::Recorder;
use super::team::{Member, Team};
use super::{Host, Options, commands, git, mcp};
use crate::agent::{Approvals, Contracts, History, Inbox, Judge, Setup, StreamRules};
use crate::config::keys::{self, SandboxMode};
use crate::conversation::message::Message;
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::discovery::{Knowledge, PermissionMode, RuleUrl, SkillUrl};
use crate::extensions::Admission;
use crate::extensions::claude::ClaudeHooks;
use crate::extensions::scripts::{ScriptHooks, Surroundings, add_script_tools};
use crate::interfaces::tool::Tool;
use crate::interfaces::url::InternalUrls;
use crate::memory::Learn;
use crate::permissions::Rules;
use crate::protocol::event::{Event, Level, Status};
use crate::provider::registry::Selection;
use crate::provider::{Model, unsent_settings};
use crate::session::Session;
use crate::tools::{Builtins, Manual, McpTools, McpUrl, Toolbox, UserShell, Workspace, canonical_name, is_mcp_name};

/// More than a front end prints of a resumed session.
const UNCOLLAPSED_MESSAGES: usize = 1000;

type Chosen = (watch::Sender<Arc<Setup>>, Arc<Maintenance>);

pub struct Live {
    pub(super) host: Arc<Host>,
    pub recorder: Arc<Recorder>,
    pub inbox: Arc<Inbox>,
    /// As it was when the session began.
    pub knowledge: Arc<Knowledge>,
    finished_jobs: Mutex<mpsc::UnboundedReceiver<Message>>,
    /// `None` until a model has been chosen.
    chosen: Mutex<Option<Chosen>>,
    pub builtins: Arc<Builtins>,
    pub member: Arc<Member>,
    /// Only the main agent answers to the user.
    pub contracts: Option<Arc<Contracts>>,
    manual: Arc<Manual>,
    pub mcp_tools: Option<Arc<McpTools>>,
    pub surroundings: Arc<Surroundings>,
    script_hooks: Arc<ScriptHooks>,
    pub claude_hooks: Arc<ClaudeHooks>,
    pub rules: Arc<Rules>,
    approvals: Arc<Approvals>,
    named_strays: Arc<Mutex<Vec<String>>>,
    stream_rules: Arc<StreamRules>,
    /// What the system prompt says of git and the files.
    overview: Arc<OnceCell<String>>,
    has_stored_overview: AtomicBool,
    started: Date,
    titling: Mutex<Option<AbortOnDropHandle<Result<()>>>>,
}

impl Live {
    pub fn new(host: Arc<Host>, session: Session, knowledge: Arc<Knowledge>) -> Arc<Self> {
        let Host { options, events, .. } = &*host;
        host.adopt(&knowledge.settings, |_| true);
        if session.has_begun() {
            session.leave_breadcrumb();
        }
        events.send(Event::Opened { header: session.header().clone(), transcript: transcript_of(&session, options) });
        let recorder = Arc::new(Recorder::new(session, host.budget.clone(), events.clone()));
        Self::over(host, recorder, knowledge)
    }

    /// For a session that the front end shows already.
    pub fn over(host: Arc<Host>, recorder: Arc<Recorder>, knowledge: Arc<Knowledge>) -> Arc<Self> {
        let Host { options, events, .. } = &*host;
        host.adopt(&knowledge.settings, |_| true);
        mcp::configure(&host, &knowledge);
        events.send(Event::Themes(knowledge.themes()));
        let news = mpsc::unbounded_channel();
        let team = Team::new(host.clone(), knowledge.clone(), recorder.clone(), news.0.clone());
        for warning in knowledge.warnings(&options.dirs).iter().chain(&team.language_servers.warnings) {
            events.notice(Level::Warning, warning);
        }
        let live = Self::assemble(host, recorder, knowledge, Member::main(team).into(), news);
        live.member.team.plan.begin_if_wanted(&live.host.options, &live.host.events);
        live.show_commands();
        live.recorder.show_warnings();
        live.show_status();
        live
    }

    pub fn of_child(host: Arc<Host>, session: Session, knowledge: Arc<Knowledge>, member: Arc<Member>) -> Arc<Self> {
        let recorder = Arc::new(Recorder::new(session, host.budget.clone(), host.events.clone()));
        Self::assemble(host, recorder, knowledge, member, mpsc::unbounded_channel())
    }

    fn assemble(
        host: Arc<Host>,
        recorder: Arc<Recorder>,
        knowledge: Arc<Knowledge>,
        member: Arc<Member>,
        (job_sender, finished_jobs): (mpsc::UnboundedSender<Message>, mpsc::UnboundedReceiver<Message>),
    ) -> Arc<Self> {
        let (Host { options, events, .. }, team) = (&*host, &member.team);
        let (began, artifacts, todos) = {
            let session = recorder.session();
            (session.header().timestamp.parse(), session.artifacts(), session.todos())
        };
        let started = began.unwrap_or_else(|_| Timestamp::now()).to_zoned(TimeZone::system()).date();
        let has =
            |tool| options.tools.as_ref().is_none_or(|tools| tools.iter().any(|name| canonical_name(name) == tool));
        let manual = Arc::new(Manual::default());
        let mut urls = InternalUrls(vec![
            artifacts.clone(),
            Arc::new(HistoryUrl::new(recorder.clone())),
            manual.clone(),
            Arc::new(SkillUrl(knowledge.clone())),
            Arc::new(RuleUrl(knowledge.clone())),
            team.records.clone(),
            Arc::new(McpUrl(host.mcp.clone())),
        ]);
        urls.0.extend(host.memory().map(|memory| memory as _));
        let admission = Admission { settings: options.settings.clone(), artifacts: artifacts.clone() };
        let changes = host.isolation.is_none().then(|| team.keeper.tracker.clone());
        let surroundings = Arc::new(Surroundings {
            dirs: options.dirs.clone(),
            admission,
            sandbox: host.sandbox().for_helpers(),
            changes: changes.clone(),
        });
        let script_hooks = Arc::new(ScriptHooks::new(&knowledge, surroundings.clone(), &member.name, canonical_name));
        let claude_hooks = guards::claude_hooks(&host, &knowledge, &member, recorder.clone(), surroundings.clone());
        let rules = guards::rules(&knowledge, &member, host.isolation.as_ref());
        let workspace = Workspace {
            dirs: options.dirs.clone(),
            settings: options.settings.clone(),
            artifacts,
            urls,
            servers: knowledge.servers.clone(),
            // They know only the main agent's files.
            language_servers: if host.isolation.is_none() && member.has_language_servers() {
                team.language_servers.clone()
            } else {
                Arc::default()
            },
            shared: team.records.artifacts.clone(),
            authors: team.authors.clone(),
            isolation: host.isolation.clone(),
            sandbox: host.sandbox(),
            rules: rules.clone(),
            changes,
            user_shell: UserShell::new(host.rc_files.clone()),
        };
        let builtins = Arc::new(Builtins::new(workspace, todos, job_sender));
        let contracts = member.is_main().then(|| {
            let (evidence, team) = (team.evidence.clone(), team.clone());
            Arc::new(Contracts {
                evidence,
                builtins: builtins.clone(),
                settings: options.settings.clone(),
                events: events.clone(),
                is_suspended: Box::new(move || team.plan.is_on() || team.owes_reports()),
                can_run_commands: has("bash") && options.settings.get(keys::BASH_ENABLED) && !rules.remove("bash"),
                state: Default::default(),
            })
        });
        let inbox = Arc::new(Inbox::new(&options.settings, events.clone()));
        let stream_rules = StreamRules::new(
            knowledge.stream_rules(),
            options.settings.clone(),
            &options.dirs,
            recorder.clone(),
            inbox.clone(),
            events.clone(),
        );
        let judge = Judge {
            settings: options.settings.clone(),
            dirs: options.dirs.clone(),
            rules: rules.clone(),
            ceiling: member.mode().map(|mode| match mode {
                PermissionMode::Refuse | PermissionMode::Ask => keys::ApprovalMode::AlwaysAsk,
                PermissionMode::AcceptEdits => keys::ApprovalMode::Write,
            }),
            grants: team.grants.clone(),
            adviser: Some(claude_hooks.clone()),
        };
        let interactive = options.interactive && member.mode() != Some(PermissionMode::Refuse);
        // A subagent shares the main agent's, unless it sees other files.
        let sees_the_same = host.isolation.is_none() && member.denials().is_empty();
        let overview = if sees_the_same { team.overview.clone() } else { Arc::default() };
        let stored_overview = recorder.session().overview();
        let has_stored_overview = stored_overview.is_some_and(|stored| overview.set(stored).is_ok());
        let live = Arc::new(Self {
            mcp_tools: builtins.mcp(host.mcp.clone(), options.tools.as_deref()),
            builtins,
            contracts,
            recorder,
            inbox,
            stream_rules: Arc::new(stream_rules),
            approvals: Arc::new(Approvals { judge, interactive, events: events.clone() }),
            overview,
            has_stored_overview: has_stored_overview.into(),
            knowledge,
            chosen: Mutex::default(),
            titling: Mutex::default(),
            finished_jobs: finished_jobs.into(),
            manual,
            surroundings,
            script_hooks,
            claude_hooks,
            rules,
            named_strays: Arc::default(),
            started,
            member: member.clone(),
            host: host.clone(),
        });
        host.guest().inspect(|guest| guest.attach(Arc::new(Seat(Arc::downgrade(&live)))));
        live
    }

    pub fn show_commands(&self) {
        let mut list = commands::completable(&self.knowledge, &self.host.registry());
        list.extend(mcp::prompts::commands(&self.host.mcp));
        let added = extensions::commands(&self.host);
        list.retain(|command| added.iter().all(|added| !added.is_called(&command.name)));
        list.extend(added);
        self.host.events.send(Event::Commands(list));
    }

    fn chosen(&self) -> MutexGuard<'_, Option<Chosen>> {
        self.chosen.lock()
    }

    pub fn finished_jobs(&self) -> MutexGuard<'_, mpsc::UnboundedReceiver<Message>> {
        self.finished_jobs.lock()
    }

    pub async fn next_finished_job(&self) -> Option<Message> {
        std::future::poll_fn(|context| self.finished_jobs().poll_recv(context)).await
    }

    pub fn setup(&self) -> Option<Arc<Setup>> {
        self.chosen().as_ref().map(|(setup, _)| setup.borrow().clone())
    }

    pub fn maintenance(&self) -> Result<Arc<Maintenance>> {
        Ok(self.chosen().as_ref().context("No model is chosen. Use /model")?.1.clone())
    }

    /// Has all that a request needs.
    pub async fn ready(&self) -> Result<Arc<Setup>> {
        self.survey().await;
        self.with_model().await
    }

    /// Chooses a model if none is chosen: the command line's, else the session's own, else the default.
    pub async fn with_model(&self) -> Result<Arc<Setup>> {
        if let Some(setup) = self.setup() {
            return Ok(setup);
        }
        let (Host { options, events, .. }, registry) = (&*self.host, self.host.registry());
        let (own_model, own_level) = {
            let session = self.recorder.session();
            (session.model().filter(|_| options.model.is_none()), session.thinking())
        };
        let selection = match &options.model {
            Some(named) => registry.select_any(named).await,
            None => registry.select(own_model.as_deref()).await,
        };
        let Selection { model, thinking } = match (selection, own_model) {
            (Err(_), Some(own)) => {
                let other = registry.select(None).await?;
                let instead = other.model.selector();
                let news = format!("This session's model, {own}, is not set up here, or not enabled. Using {instead}.");
                events.notice(Level::Warning, news);
                other
            }
            (selection, _) => selection?,
        };
        if !registry.is_enabled(&model) {
            let news = format!("{} is not among enabledModels. It is used because --model names it.", model.selector());
            events.notice(Level::Warning, news);
        }
        let level = options.thinking.or(thinking).or(own_level);
        Ok(self.choose(model, level.unwrap_or_else(|| options.settings.get(keys::DEFAULT_THINKING_LEVEL))))
    }

    /// Applies from the next request on.
    pub fn choose(&self, model: Model, thinking: ThinkingLevel) -> Arc<Setup> {
        self.recorder.change_model(&model, thinking);
        self.member.uses(&model, thinking);
        self.warn_of_unsent(&model, thinking);
        if let Some(news) = model.retirement_warning()
            && self.setup().is_none_or(|before| before.model.selector() != model.selector())
        {
            self.host.events.notice(Level::Warning, news);
        }
        let toolbox = self.toolbox(&model);
        self.manual.describe(&toolbox);
        let system = self.system();
        let preamble = tokens::of_text(&system) + tokens::of_tools(toolbox.declared());
        let setup = Arc::new(Setup { model, thinking, system, toolbox: toolbox.into(), preamble });
        let mut chosen = self.chosen();
        let (sender, _) = chosen.get_or_insert_with(|| {
            let sender = watch::Sender::new(setup.clone());
            let maintenance = Maintenance::new(
                self.host.clone(),
                self.recorder.clone(),
                self.inbox.clone(),
                sender.clone(),
                self.claude_hooks.clone(),
            );
            (sender, Arc::new(maintenance))
        });
        sender.send_replace(setup.clone());
        drop(chosen);
        self.show_status();
        setup
    }

    /// Said when that changes, and so once for most sessions.
    fn warn_of_unsent(&self, model: &Model, thinking: ThinkingLevel) {
        let unsent = unsent_settings(model, thinking);
        let before = self.setup().map(|setup| unsent_settings(&setup.model, setup.thinking));
        if self.member.is_main() && !unsent.is_empty() && before.as_ref() != Some(&unsent) {
            let (names, model) = (unsent.join(", "), model.selector());
            let news = format!("Not sent, since {model} does not take it at this thinking level: {names}.");
            self.host.events.notice(Level::Warning, news);
        }
    }

    /// After its key has gone. The next prompt chooses a model afresh.
    pub fn forget_model(&self) {
        *self.chosen() = None;
        self.show_status();
    }

    fn toolbox(&self, model: &Model) -> Toolbox {
        let (options, mut tools) = (&self.host.options, self.tools_for(&model.selector()));
        let mut mcp = self.mcp_tools.clone();
        if let Some(guest) = self.host.guest() {
            tools.retain(|tool| guest.is_active(tool.name()));
            mcp.take_if(|mcp| guest.restricts_tools() && !mcp.specs().any(|tool| guest.is_active(&tool.name)));
        }
        Toolbox::new(tools, &options.tools.clone().unwrap_or_else(|| options.settings.get(keys::EAGER_TOOLS)))
            .with_mcp(mcp)
    }

    /// Also those that an extension has made inactive.
    pub fn tools_for(&self, model: &str) -> Vec<Arc<dyn Tool>> {
        let options = &self.host.options;
        let mut tools = self.builtins.for_model(model, options.interactive);
        tools.extend(self.host.memory().map(|memory| Arc::new(Learn(memory)) as _));
        tools.push(self.builtins.computer.tool(model));
        self.member.equip(&mut tools);
        add_script_tools(&mut tools, &self.knowledge, &self.surroundings);
        self.host.guest().inspect(|guest| guest.equip(&mut tools));
        if let Some(wanted) = &options.tools {
            let is_first = self.chosen().is_none() && self.member.is_main();
            let names: Vec<_> = tools.iter().map(|tool| tool.name()).collect();
            for name in
                wanted.iter().filter(|name| is_first && !is_mcp_name(name) && !names.contains(&&*canonical_name(name)))
            {
                let warning = format!("--tools: there is no tool `{name}` here. There are: {}.", names.join(", "));
                self.host.events.notice(Level::Warning, warning);
            }
            let is_named = |own: &str| wanted.iter().any(|name| canonical_name(name) == own);
            tools.retain(|tool| is_named(tool.name()) || (tool.name() == "resolve" && is_named("ast_edit")));
        }
        tools.retain(|tool| !self.rules.remove(tool.name()));
        self.host.equipment.lock().iter().for_each(|equipment| equipment.0(&mut tools));
        tools
    }

    pub fn show_status(&self) {
        let dirs = &self.host.options.dirs;
        let mut status =
            Status { cwd: dirs.cwd.clone(), branch: dirs.repository().and_then(git::branch), ..Status::default() };
        let mode = self.host.options.settings.get(keys::APPROVAL_MODE);
        status.approval = (mode != keys::ApprovalMode::Yolo).then(|| mode.name());
        status.sandbox = Some(self.host.sandbox().mode).filter(|mode| *mode != SandboxMode::Off).map(SandboxMode::name);
        status.is_planning = self.member.team.plan.is_on();
        let mut preamble_tokens = 0;
        if let Some(setup) = self.setup() {
            status.model = Some(setup.model.selector());
            status.thinking = setup.model.reasoning.then_some(setup.thinking);
            status.context_window = setup.model.context_window;
            preamble_tokens = setup.preamble;
        }
        self.recorder.show_status(status, preamble_tokens);
    }

    /// Catches up with a move of the session's leaf. The model in use stays, whichever the branch last had.
    pub fn follow_branch(&self, divider: &'static str, reprints: bool) {
        let session = self.recorder.session();
        self.builtins.replace_todos(session.todos());
        let transcript = reprints.then(|| transcript_of(&session, &self.host.options));
        drop(session);
        self.member.team.plan.follow_branch();
        self.host.events.send(Event::Moved { divider, transcript });
        self.recorder.show_warnings();
        match self.setup() {
            Some(setup) => drop(self.choose(setup.model.clone(), setup.thinking)),
            None => self.show_status(),
        }
    }

    /// Stores whatever is still only staged, unless nothing was ever said.
    pub async fn close(&self) -> Result<()> {
        if let Ok(maintenance) = self.maintenance() {
            maintenance.keep_alive.stop();
        }
        if self.recorder.session().has_begun() {
            self.recorder.session().flush()?;
        }
        self.recorder.sync().await
    }
}

/// What a front end prints of a session.
fn transcript_of(session: &Session, options: &Options) -> Vec<Arc<Message>> {
    if !options.interactive || options.settings.get(keys::COLLAPSE_COMPACTED) {
        return session.context().messages.clone();
    }
    let latest = session.positions().into_iter().rev().filter_map(|position| session.message_at(position));
    let latest: Vec<_> = latest.take(UNCOLLAPSED_MESSAGES).map(|stored| stored.message).collect();
    latest.into_iter().rev().collect()
}
