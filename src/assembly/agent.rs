//! One agent: its session, its model and what it is told.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OnceCell, mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::guards;
use super::shared::{ListCommands, SessionFeatures};
use crate::agent::{Approvals, History, Inbox, Judge, Setup, StreamRules};
use crate::config::keys::{self, SandboxMode};
use crate::conversation::message::Message;
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::discovery::{Knowledge, PermissionMode, RuleUrl, SkillUrl};
use crate::extensions::Admission;
use crate::extensions::claude::ClaudeHooks;
use crate::extensions::scripts::{ScriptHooks, Surroundings};
use crate::features::contracts::{Circumstances, Contracts};
use crate::features::goal::Goals;
use crate::features::history_url::HistoryUrl;
use crate::features::maintenance::Maintenance;
use crate::features::proof::Lab;
use crate::features::subagents::Member;
use crate::features::{extensions, mcp};
use crate::interfaces::url::InternalUrls;
use crate::permissions::Rules;
use crate::protocol::event::{Event, Level, Status};
use crate::provider::registry::Selection;
use crate::provider::{Interceptor, Model, unsent_settings, warm_up};
use crate::runtime::{News, Options, Recorder, Services, git};
use crate::session::{Kind, Session};
use crate::tools::{Builtins, Manual, McpTools, McpUrl, UserShell, Workspace, canonical_name};

/// More than a front end prints of a resumed session.
const UNCOLLAPSED_MESSAGES: usize = 1000;

type Chosen = (watch::Sender<Arc<Setup>>, Arc<Maintenance>);

/// An open session with all that a model needs to work in it: tools, a prompt and hooks.
///
/// The main agent and each subagent is one of these. It runs nothing by itself: the session loop starts its work.
pub struct Agent {
    pub(super) services: Arc<Services>,
    pub features: Arc<SessionFeatures>,
    pub recorder: Arc<Recorder>,
    pub inbox: Arc<Inbox>,
    /// As it was when the session began.
    pub knowledge: Arc<Knowledge>,
    pub(super) finished_jobs: Mutex<mpsc::UnboundedReceiver<Message>>,
    /// Of its subagents in the background.
    pub(super) reports: Mutex<mpsc::UnboundedReceiver<News>>,
    /// `None` until a model has been chosen.
    chosen: Mutex<Option<Chosen>>,
    /// What it had when plan mode gave it the `plan` role's model.
    pub(super) model_before_plan: Mutex<Option<(Model, ThinkingLevel)>>,
    pub builtins: Arc<Builtins>,
    pub member: Arc<Member>,
    /// Only the main agent answers to the user.
    pub contracts: Option<Arc<Contracts>>,
    pub goals: Option<Arc<Goals>>,
    pub lab: Arc<Lab>,
    /// Whether the model may run commands at all.
    pub(super) can_run_commands: bool,
    manual: Arc<Manual>,
    pub mcp_tools: Option<Arc<McpTools>>,
    pub surroundings: Arc<Surroundings>,
    pub(super) script_hooks: Arc<ScriptHooks>,
    pub claude_hooks: Arc<ClaudeHooks>,
    pub rules: Arc<Rules>,
    pub(super) approvals: Arc<Approvals>,
    pub(super) named_strays: Arc<Mutex<Vec<String>>>,
    pub(super) stream_rules: Arc<StreamRules>,
    /// What the system prompt says of git and the files.
    pub(super) overview: Arc<OnceCell<String>>,
    pub(super) has_stored_overview: AtomicBool,
    pub(super) started: Date,
    pub(super) titling: Mutex<Option<AbortOnDropHandle<Result<()>>>>,
}

impl Agent {
    pub fn new(
        services: Arc<Services>,
        session: Session,
        knowledge: Arc<Knowledge>,
        list_commands: ListCommands,
    ) -> Arc<Self> {
        let Services { options, events, .. } = &*services;
        services.adopt(&knowledge.settings, |_| true);
        if session.has_begun() {
            session.leave_breadcrumb();
        }
        events.send(Event::Opened { header: session.header().clone(), transcript: transcript_of(&session, options) });
        let recorder = Arc::new(Recorder::new(session, services.spending.clone(), events.clone()));
        Self::over(services, recorder, knowledge, list_commands)
    }

    /// The main agent of the session that follows this one.
    pub fn successor(&self, session: Session, knowledge: Arc<Knowledge>) -> Arc<Self> {
        Self::new(self.services.clone(), session, knowledge, self.features.list_commands)
    }

    /// The main agent of this same session, with all else made anew.
    pub fn reloaded(&self, knowledge: Arc<Knowledge>) -> Arc<Self> {
        Self::over(self.services.clone(), self.recorder.clone(), knowledge, self.features.list_commands)
    }

    fn over(
        services: Arc<Services>,
        recorder: Arc<Recorder>,
        knowledge: Arc<Knowledge>,
        list_commands: ListCommands,
    ) -> Arc<Self> {
        let Services { options, events, .. } = &*services;
        services.adopt(&knowledge.settings, |_| true);
        mcp::configure(&services, &knowledge);
        events.send(Event::Themes(knowledge.themes().iter().map(|file| file.to_string_lossy().into()).collect()));
        let (reporter, reports) = mpsc::unbounded_channel();
        let features = Arc::new(SessionFeatures::new(&services, knowledge.clone(), &recorder, reporter, list_commands));
        for warning in knowledge.warnings(&options.dirs).iter().chain(&features.language_servers.warnings) {
            events.notice(Level::Warning, warning);
        }
        let member = Arc::new(Member::main(features.team.clone(), features.clone()));
        let agent = Self::assemble(recorder, features, member, reports);
        agent.features.plan.begin_if_wanted(options, events);
        agent.mention_goal();
        agent.builtins.shell.jobs.announce_to(events.clone());
        events.send(Event::Todos(agent.builtins.todos()));
        agent.show_commands();
        agent.recorder.show_warnings();
        agent.show_status();
        agent
    }

    pub(super) fn of_child(session: Session, features: Arc<SessionFeatures>, member: Arc<Member>) -> Arc<Self> {
        let services = &member.services;
        let recorder = Arc::new(Recorder::new(session, services.spending.clone(), services.events.clone()));
        // A subagent's own children never run in the background.
        let (_, no_reports) = mpsc::unbounded_channel();
        Self::assemble(recorder, features, member, no_reports)
    }

    fn assemble(
        recorder: Arc<Recorder>,
        features: Arc<SessionFeatures>,
        member: Arc<Member>,
        reports: mpsc::UnboundedReceiver<News>,
    ) -> Arc<Self> {
        let services = member.services.clone();
        let Services { options, events, .. } = &*services;
        let knowledge = features.knowledge.clone();
        let team = &features.team;
        let (job_sender, finished_jobs) = mpsc::unbounded_channel();
        let (began, artifacts, todos) = {
            let session = recorder.session();
            (session.header().timestamp.parse(), session.artifacts(), session.todos())
        };
        let started = began.unwrap_or_else(|_| Timestamp::now()).to_zoned_datetime(TimeZone::system()).date();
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
            Arc::new(McpUrl(services.mcp.clone())),
        ]);
        urls.0.extend(services.memory().map(|memory| memory as _));
        let admission = Admission { settings: options.settings.clone(), artifacts: artifacts.clone() };
        let changes = services.isolation.is_none().then(|| features.checkpoints.tracker.clone());
        let surroundings = Arc::new(Surroundings {
            dirs: options.dirs.clone(),
            admission,
            sandbox: services.sandbox().for_helpers(),
            changes: changes.clone(),
        });
        let script_hooks = Arc::new(ScriptHooks::new(&knowledge, surroundings.clone(), &member.name, canonical_name));
        let claude_hooks = guards::claude_hooks(
            &services,
            &knowledge,
            &member,
            features.plan.clone(),
            recorder.clone(),
            surroundings.clone(),
        );
        let rules = guards::rules(&knowledge, &member, services.isolation.as_ref());
        let workspace = Workspace {
            dirs: options.dirs.clone(),
            settings: options.settings.clone(),
            artifacts,
            urls,
            servers: knowledge.servers.clone(),
            // They know only the main agent's files.
            language_servers: if services.isolation.is_none() && member.has_language_servers() {
                features.language_servers.clone()
            } else {
                Arc::default()
            },
            shared: team.records.artifacts.clone(),
            authors: features.authors.clone(),
            isolation: services.isolation.clone(),
            sandbox: services.sandbox(),
            rules: rules.clone(),
            changes: changes.clone(),
            user_shell: UserShell::new(services.rc_files.clone()),
        };
        let builtins = Arc::new(Builtins::new(workspace, todos, job_sender));
        let tracker = features.checkpoints.tracker.clone();
        let lab = Arc::new(Lab {
            services: services.clone(),
            recorder: recorder.clone(),
            tracker,
            builtins: builtins.clone(),
        });
        let can_run_commands = has("bash") && options.settings.get(keys::BASH_ENABLED) && !rules.remove("bash");
        let contracts = member.is_main().then(|| {
            let circumstances = Circumstances { is_suspended: features.suspension(), can_run_commands };
            Arc::new(Contracts::new(features.evidence.clone(), lab.clone(), circumstances))
        });
        let goals = contracts.clone().map(|contracts| Arc::new(Goals::new(lab.clone(), contracts)));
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
            turn_rules: features.command_turn.rules.clone(),
            ceiling: member.mode().map(|mode| match mode {
                PermissionMode::Refuse | PermissionMode::Ask => keys::ApprovalMode::AlwaysAsk,
                PermissionMode::AcceptEdits => keys::ApprovalMode::Write,
            }),
            grants: features.grants.clone(),
            adviser: Some(claude_hooks.clone()),
        };
        let interactive = options.interactive && member.mode() != Some(PermissionMode::Refuse);
        // A subagent shares the main agent's, unless it sees other files.
        let sees_the_same = services.isolation.is_none() && member.denials().is_empty();
        let overview = if sees_the_same { features.overview.clone() } else { Arc::default() };
        let stored_overview = recorder.session().overview();
        let has_stored_overview = stored_overview.is_some_and(|stored| overview.set(stored).is_ok());
        let agent = Arc::new(Self {
            mcp_tools: builtins.mcp(services.mcp.clone(), options.tools.as_deref()),
            builtins,
            contracts,
            goals,
            lab,
            can_run_commands,
            recorder,
            inbox,
            stream_rules: Arc::new(stream_rules),
            approvals: Arc::new(Approvals { judge, interactive, events: events.clone(), changes }),
            overview,
            has_stored_overview: has_stored_overview.into(),
            knowledge,
            model_before_plan: Mutex::default(),
            chosen: Mutex::default(),
            titling: Mutex::default(),
            finished_jobs: finished_jobs.into(),
            reports: reports.into(),
            features: features.clone(),
            manual,
            surroundings,
            script_hooks,
            claude_hooks,
            rules,
            named_strays: Arc::default(),
            started,
            member: member.clone(),
            services: services.clone(),
        });
        agent.answer_extensions();
        agent
    }

    pub fn show_commands(&self) {
        let mut list = (self.features.list_commands)(&self.knowledge, &self.services.registry());
        list.extend(mcp::prompts::commands(&self.services.mcp));
        let added = extensions::commands(&self.services);
        list.retain(|command| added.iter().all(|added| !added.is_called(&command.name)));
        list.extend(added);
        self.services.events.send(Event::Commands(list));
    }

    pub(super) fn chosen(&self) -> MutexGuard<'_, Option<Chosen>> {
        self.chosen.lock()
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
        let Services { options, events, .. } = &*self.services;
        let registry = self.services.registry();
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
        warm_up(&model);
        let level = options.thinking.or(thinking).or(own_level);
        let setup = self.choose(model, level.unwrap_or_else(|| options.settings.get(keys::DEFAULT_THINKING_LEVEL)));
        self.check_model_flags().await;
        if self.features.plan.is_on() && !self.recorder.session().has_begun() {
            self.use_plan_model().await;
        }
        Ok(self.setup().unwrap_or(setup))
    }

    /// Applies from the next request on.
    pub fn choose(&self, mut model: Model, thinking: ThinkingLevel) -> Arc<Setup> {
        model.interceptor = self.services.extensions().as_ref().map(Interceptor::new).unwrap_or_default();
        if self.member.is_main() && self.setup().is_some_and(|before| before.model.selector() != model.selector()) {
            self.features.command_turn.keep_model();
        }
        self.recorder.change_model(&model, thinking);
        self.member.uses(&model, thinking);
        self.warn_of_unsent(&model, thinking);
        if let Some(news) = model.retirement_warning()
            && self.setup().is_none_or(|before| before.model.selector() != model.selector())
        {
            self.services.events.notice(Level::Warning, news);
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
                self.services.clone(),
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
            let names = unsent.join(", ");
            let model = model.selector();
            let news = format!("Not sent, since {model} does not take it at this thinking level: {names}.");
            self.services.events.notice(Level::Warning, news);
        }
    }

    /// After its key has gone. The next prompt chooses a model afresh.
    pub fn forget_model(&self) {
        *self.chosen() = None;
        self.show_status();
    }

    pub fn show_status(&self) {
        let dirs = &self.services.options.dirs;
        let mut status = Status {
            cwd: dirs.cwd.to_string_lossy().into(),
            branch: dirs.repository().and_then(git::branch),
            ..Status::default()
        };
        let mode = self.services.options.settings.get(keys::APPROVAL_MODE);
        status.approval = (mode != keys::ApprovalMode::Yolo).then(|| mode.name().into());
        status.sandbox =
            Some(self.services.sandbox().mode).filter(|mode| *mode != SandboxMode::Off).map(|mode| mode.name().into());
        status.is_planning = self.features.plan.is_on();
        status.goal = self.goals.as_ref().and_then(|goals| goals.label());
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
    pub fn follow_branch(&self, divider: &str, reprints: bool) {
        let session = self.recorder.session();
        self.builtins.replace_todos(session.todos());
        self.services.events.send(Event::Todos(self.builtins.todos()));
        let transcript = reprints.then(|| transcript_of(&session, &self.services.options));
        drop(session);
        self.features.plan.follow_branch();
        self.follow_branch_with_evidence();
        self.services.events.send(Event::Moved { divider: divider.into(), transcript });
        self.recorder.show_warnings();
        match self.setup() {
            Some(setup) => drop(self.choose(setup.model.clone(), setup.thinking)),
            None => self.show_status(),
        }
    }

    /// Stores whatever is still only staged, unless nothing was ever said.
    pub async fn store(&self) -> Result<()> {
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
    let shows_receipts = options.interactive && options.settings.get(keys::CONTRACTS_RECEIPT);
    if !options.interactive || options.settings.get(keys::COLLAPSE_COMPACTED) {
        return if shows_receipts { session.context_with_receipts() } else { session.context().messages.clone() };
    }
    let is_wanted = |&position: &_| shows_receipts || session.kind_at(position) != Kind::Receipt;
    let latest = session.positions().into_iter().rev().filter(is_wanted).filter_map(|it| session.shown_at(it));
    let latest: Vec<_> = latest.take(UNCOLLAPSED_MESSAGES).collect();
    latest.into_iter().rev().collect()
}
