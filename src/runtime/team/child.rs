//! The life of one subagent, from its place in the queue to its report.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::Team;
use super::member::{Member, Post};
use super::verdict::Verdict;
use super::worktree::Worktree;
use crate::agent::{Ending, Evidence, History, Inbox};
use crate::base::text::head;
use crate::config::keys;
use crate::conversation::message::{Input, Message, Part, Reply, StopReason, ToolCall, now_ms, text_of};
use crate::discovery::Agent;
use crate::hub::Events;
use crate::permissions::our_name;
use crate::protocol::event::{Delivery, Event, Level, Mode};
use crate::protocol::event_json::EventJson;
use crate::protocol::report::AgentRow;
use crate::provider::registry::Selection;
use crate::runtime::live::Live;
use crate::runtime::recorder::Recorder;
use crate::runtime::{Options, Work, extensions};
use crate::session::Session;
use crate::tools::canonical_name;

/// Of an agent that does not finish, this many of its last replies are passed on.
const LAST_WORDS: usize = 3;

pub(super) struct Order {
    pub name: String,
    pub kind: Arc<Agent>,
    pub prompt: String,
    pub verdict: Arc<Verdict>,
    pub is_isolated: bool,
    pub cancel: CancellationToken,
}

pub struct Child {
    pub name: String,
    pub kind: String,
    depth: usize,
    cancel: CancellationToken,
    progress: Mutex<Progress>,
    outcome: watch::Sender<Option<Arc<Outcome>>>,
}

#[derive(Default)]
struct Progress {
    activity: String,
    /// With the sum of its usage.
    receipt: Reply,
    last_words: VecDeque<String>,
    changed: Vec<String>,
    failure: Option<String>,
    /// What it was told too late.
    unread: Vec<String>,
    json: EventJson,
    /// Only while it works.
    contact: Option<(Arc<Recorder>, Arc<Inbox>)>,
}

pub struct Outcome {
    /// `None` if it finished.
    pub failure: Option<String>,
    pub was_stopped: bool,
    /// What became of its changes.
    pub remarks: Vec<String>,
    pub text: String,
}

impl Child {
    pub(super) fn new(name: String, order: &Order, parent: &Member) -> Self {
        let progress = Mutex::new(Progress { activity: "queued".into(), ..Progress::default() });
        let (kind, cancel) = (order.kind.name.clone(), order.cancel.child_token());
        Self { name, kind, depth: parent.depth, cancel, progress, outcome: watch::Sender::new(None) }
    }

    pub fn stop(&self) {
        self.cancel.cancel();
    }

    pub fn steer(&self, text: String) -> Result<()> {
        let (_, inbox) = self.progress().contact.clone().with_context(|| format!("{} is not at work", self.name))?;
        inbox.push(Input { text, images: Vec::new() }, Delivery::Steer);
        Ok(())
    }

    /// `None` unless it is at work.
    pub fn messages(&self) -> Option<Vec<Arc<Message>>> {
        self.progress().contact.as_ref().map(|(recorder, _)| recorder.messages())
    }

    pub fn outcome(&self) -> Option<Arc<Outcome>> {
        self.outcome.borrow().clone()
    }

    /// For the one who started it. Only how it ended is remembered after this; its result is on disk.
    pub(super) async fn ended(&self) -> Arc<Outcome> {
        let outcome = self.outcome.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        let outcome = outcome.expect("we hold the sender");
        let (failure, was_stopped) = (outcome.failure.clone(), outcome.was_stopped);
        self.outcome
            .send_replace(Some(Outcome { failure, was_stopped, remarks: Vec::new(), text: String::new() }.into()));
        outcome
    }

    pub fn row(&self) -> AgentRow {
        let Progress { activity, receipt: Reply { usage, .. }, .. } = &*self.progress();
        let (name, depth) = (self.name.clone(), self.depth);
        AgentRow {
            name,
            depth,
            activity: activity.clone(),
            tokens: usage.prompt() + usage.output,
            cost: usage.cost.total,
            is_cost_estimated: usage.cost.estimated,
        }
    }

    fn progress(&self) -> parking_lot::MutexGuard<'_, Progress> {
        self.progress.lock()
    }

    pub(super) async fn live(self: Arc<Self>, parent: Arc<Member>, order: Order) {
        let (team, verdict) = (parent.team.clone(), order.verdict.clone());
        // On a task of its own, so that even a panic ends in a report.
        let worked = tokio::spawn(self.clone().work(parent, order)).await.unwrap_or_else(|fault| Err(anyhow!(fault)));
        let (receipt, mut outcome) = {
            let mut progress = self.progress();
            let (mut remarks, failure) = worked.unwrap_or_else(|error| (Vec::new(), Some(format!("{error:#}"))));
            if !progress.changed.is_empty() && remarks.is_empty() {
                remarks.push(format!("It changed {}.", head(&progress.changed.join(", "), 1000)));
            }
            remarks.extend(progress.unread.iter().map(|text| format!("It ended before it read: {}", head(text, 1000))));
            let was_stopped = failure.is_some() && self.cancel.is_cancelled();
            let last_words = Vec::from(std::mem::take(&mut progress.last_words)).join("\n\n");
            let activity = failure.as_deref().map_or("done".into(), |why| format!("failed: {why}"));
            *progress = Progress { activity, receipt: progress.receipt.clone(), ..Progress::default() };
            (
                progress.receipt.clone(),
                Outcome { failure, was_stopped, remarks, text: verdict.result().unwrap_or(last_words) },
            )
        };
        let (records, name, whole) = (team.records.clone(), self.name.clone(), outcome.whole());
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || records.save(&name, &whole)).await {
            outcome.remarks.push(format!("Its result was not saved: {error:#}"));
        }
        if receipt.usage != Default::default() {
            team.recorder.record_receipt(Reply { timestamp: now_ms(), ..receipt });
        }
        self.outcome.send_replace(Some(outcome.into()));
        team.exchange.leave(&self.name);
        team.show();
    }

    /// Returns remarks, and why it did not finish if it did not.
    async fn work(self: Arc<Self>, parent: Arc<Member>, order: Order) -> Result<(Vec<String>, Option<String>)> {
        let team = &parent.team;
        let seat = self
            .cancel
            .run_until_cancelled(team.seats.clone().acquire_owned())
            .await
            .context("it was stopped before it began")??;
        let selection =
            self.cancel.run_until_cancelled(choose(&parent, &order.kind)).await.context("it was stopped")??;
        let worktree = match order.is_isolated {
            true => Some(Worktree::create(&parent.host, &self.name, &team.git).await?),
            false => None,
        };
        // Even if it could not be started, its worktree must be concluded.
        let worked = self.run(&parent, &order, selection, seat, worktree.as_ref()).await;
        let (mut remarks, failure) = worked.unwrap_or_else(|error| (Vec::new(), Some(error)));
        if let Some(worktree) = worktree {
            let changed = self.progress().changed.clone();
            remarks.push(worktree.conclude(failure.is_none(), &changed, team).await);
        }
        Ok((remarks, failure.map(|error| format!("{error:#}"))))
    }

    /// Its commands have ended when this returns, so their folder may go.
    async fn run(
        &self,
        parent: &Arc<Member>,
        order: &Order,
        Selection { model, thinking }: Selection,
        seat: OwnedSemaphorePermit,
        worktree: Option<&Worktree>,
    ) -> Result<(Vec<String>, Option<anyhow::Error>)> {
        let team = &parent.team;
        let mut options =
            Options { tools: tools_for(parent, &order.kind), titles: false, ..parent.host.options.clone() };
        let parents = parent.post.as_ref();
        let mut evidence = evidence_of(parent).clone();
        if let Some(worktree) = worktree {
            options.dirs.cwd = worktree.cwd.clone();
            evidence = Arc::new(Evidence::new(options.dirs.clone(), options.settings.clone()));
        }
        options.store = team.records.store_for(&self.name, &options.dirs.cwd);
        let (events, mut news) = Events::channel();
        let (session, host) = (
            Session::new(&options.store)?,
            Arc::new(parent.host.for_child(options, worktree.map(Worktree::isolation), events)),
        );
        if let Some(guest) = team.host.guest() {
            let launch = extensions::launch(&host);
            let own = self.cancel.run_until_cancelled(guest.for_child(&launch)).await.context("it was stopped")?;
            host.set_guest(Some(own?));
        }
        let is_read_only = order.kind.is_read_only || parents.is_some_and(|post| post.is_read_only);
        let post = Post {
            kind: order.kind.clone(),
            verdict: order.verdict.clone(),
            is_read_only,
            denials: [parent.denials(), &order.kind.denials].concat(),
            mode: parent.mode().into_iter().chain(order.kind.mode).min(),
            evidence,
        };
        let member = Arc::new(parent.below(&self.name, post, host.clone(), seat));
        let live = Live::of_child(host, session, team.knowledge.clone(), member.clone());
        live.survey().await;
        live.choose(
            model,
            order
                .kind
                .thinking
                .or(thinking)
                .unwrap_or_else(|| team.host.options.settings.get(keys::DEFAULT_THINKING_LEVEL)),
        );
        self.progress().contact = Some((live.recorder.clone(), live.inbox.clone()));

        live.host.guest().inspect(|guest| guest.notify(serde_json::json!({"type": "session_start"})));
        live.claude_hooks.start("startup").await;
        let place = worktree.iter().map(|_| " You work in a copy of the repository, so use relative paths.");
        let prompt = format!(
            "{}\n\nYou are {}, working for {}.{}",
            order.prompt,
            self.name,
            parent.name,
            String::from_iter(place)
        );
        let work = live.run_agent(vec![Message::user(vec![Part::text(prompt)])]).context("it has no model")?;
        let failure = self.supervise(team, &live, work, &mut news).await.and_then(|()| order.verdict.check()).err();
        member.leave_seat();
        if let Some(guest) = live.host.guest() {
            guest.close().await;
        }
        let remarks = Vec::from_iter(live.close().await.err().map(|error| format!("{error:#}")));
        let steering =
            std::iter::from_fn(|| live.inbox.take(Delivery::Steer).pop()).map(|message| text_of(message.parts()));
        let unread =
            team.exchange.take(&self.name).into_iter().chain(steering.map(|text| format!("From the user: {text}")));
        self.progress().unread = unread.collect();
        Ok((remarks, failure))
    }

    async fn supervise(
        &self,
        team: &Team,
        live: &Live,
        mut work: Work,
        news: &mut mpsc::UnboundedReceiver<Event>,
    ) -> Result<()> {
        let limit = |key| Some(team.host.options.settings.get(key)).filter(|ms| *ms > 0).map(Duration::from_millis);
        let (runtime, stall) = (limit(keys::TASK_MAX_RUNTIME), limit(keys::TASK_STALL));
        let (began, mut heard, mut cut_short) = (Instant::now(), Instant::now(), None);
        // A tool has its own time limit, and the user has none.
        let (mut tools_running, mut is_asking) = (0_usize, false);
        let ending = loop {
            let (is_live, may_stall) = (cut_short.is_none(), tools_running == 0 && !is_asking);
            let reason = tokio::select! {
                biased;
                () = self.cancel.cancelled(), if is_live => "it was stopped".into(),
                () = sleep_until(began + runtime.unwrap_or_default()), if is_live && runtime.is_some() => {
                    format!("it ran for {:?}, the limit of task.maxRuntimeMs", runtime.unwrap_or_default())
                }
                Some(event) = news.recv() => {
                    match event {
                        Event::ToolStart(_) => tools_running += 1,
                        Event::ToolEnd(_) => tools_running = tools_running.saturating_sub(1),
                        _ => {}
                    }
                    // A refresh of the cache brings new totals, which are neither progress nor the user's answer.
                    if !matches!(event, Event::Status(_)) {
                        heard = Instant::now();
                        is_asking = matches!(event, Event::Approve(..) | Event::Ask(..));
                    }
                    self.hear(team, event);
                    continue;
                }
                ending = &mut work.task => break ending?,
                Some(note) = live.next_finished_job() => {
                    live.inbox.push_news(note);
                    continue;
                }
                () = sleep_until(heard + stall.unwrap_or_default()), if is_live && may_stall && stall.is_some() => {
                    if team.host.budget.is_asking() {
                        heard = Instant::now();
                        continue;
                    }
                    format!("it stalled for {:?}, the limit of task.stallTimeoutMs", stall.unwrap_or_default())
                }
            };
            cut_short = Some(reason);
            work.cancel.cancel();
        };
        while let Ok(event) = news.try_recv() {
            self.hear(team, event);
        }
        let why = cut_short.or(self.progress().failure.take()).unwrap_or_else(|| "it was interrupted".into());
        ensure!(ending == Ending::Finished, why);
        Ok(())
    }

    fn hear(&self, team: &Team, event: Event) {
        let (events, mut progress) = (&team.host.events, self.progress());
        if team.host.options.mode == Mode::Rpc {
            let lines = progress.json.translate(&event);
            lines.into_iter().for_each(|line| events.send(Event::OfAgent(self.name.clone(), line)));
        }
        let activity = match event {
            Event::Approve(mut request, answer) => {
                request.tool = format!("{} for {}", request.tool, self.name);
                events.send(Event::Approve(request, answer));
                "waiting for your approval".into()
            }
            Event::Notice(Level::Error, text) => return progress.failure = Some(text),
            Event::Notice(Level::Warning, text) if text != "Interrupted" => {
                return events.notice(Level::Warning, format!("{}: {text}", self.name));
            }
            Event::ReplyStart(_) => "thinking".into(),
            Event::Retry(retry) => format!("retrying: {}", retry.reason),
            Event::MaintenanceStart(_) => "compacting".into(),
            Event::ToolStart(call) => doing(&call),
            // It counts summaries and replies that were set aside too.
            Event::Status(status) => {
                progress.receipt.usage.cost.total = status.cost;
                progress.receipt.usage.cost.estimated = status.is_cost_estimated;
                return;
            }
            Event::Message(message) => return progress.follow(&message),
            _ => return,
        };
        progress.activity = activity;
        drop(progress);
        team.show();
    }
}

impl Progress {
    fn follow(&mut self, message: &Message) {
        if let Some(reply) = message.as_reply() {
            let (sum, usage) = (&mut self.receipt.usage, &reply.usage);
            (sum.input, sum.output) = (sum.input + usage.input, sum.output + usage.output);
            (sum.cache_read, sum.cache_write) =
                (sum.cache_read + usage.cache_read, sum.cache_write + usage.cache_write);
            (self.receipt.provider, self.receipt.model) = (reply.provider.clone(), reply.model.clone());
            self.last_words.extend(Some(reply.text()).filter(|text| !text.trim().is_empty()));
            self.last_words.drain(..self.last_words.len().saturating_sub(LAST_WORDS));
            self.failure = reply.error_message.clone().filter(|_| reply.stop_reason == StopReason::Error);
        }
        let edits = message.as_result().filter(|result| result.details.get("diff").is_some());
        for path in edits.into_iter().flat_map(|result| result.paths()) {
            if !self.changed.iter().any(|known| known == path) {
                self.changed.push(path.into());
            }
        }
    }
}

impl Outcome {
    pub(super) fn state(&self) -> String {
        match &self.failure {
            Some(why) => format!("did not finish: {}", head(why.trim_end_matches('.'), 600)),
            None => "done".into(),
        }
    }

    fn whole(&self) -> String {
        let lead = self.failure.as_ref().map(|why| format!("[It did not finish: {why}]\n"));
        lead.into_iter().chain([self.text.clone()]).collect()
    }
}

fn evidence_of(member: &Member) -> &Arc<Evidence> {
    member.post.as_ref().map_or(&member.team.evidence, |post| &post.evidence)
}

fn doing(call: &ToolCall) -> String {
    let subject =
        ["command", "pattern", "path", "action", "op"].iter().find_map(|key| call.arguments.get(*key)?.as_str());
    format!("{} {}", call.name, head(subject.and_then(|text| text.lines().next()).unwrap_or_default(), 200))
}

/// The first of the kind's models that is set up, else the parent's.
async fn choose(parent: &Member, kind: &Agent) -> Result<Selection> {
    let (settings, registry) = (&parent.host.options.settings, parent.host.registry());
    let (roles, chosen) = (settings.get(keys::MODEL_ROLES), settings.get(keys::TASK_MODELS).remove(&kind.name));
    let is_set = |name: &&String| {
        name.strip_prefix('@').is_none_or(|role| roles.contains_key(role.split(':').next().unwrap_or(role)))
    };
    let mut problem = None;
    for name in chosen.iter().chain(&kind.models).filter(is_set) {
        match registry.select(Some(name)).await {
            Ok(selection) => return Ok(selection),
            Err(_) => problem = Some(name),
        }
    }
    let (model, thinking) = parent.model.lock().clone().context("no model is chosen")?;
    if let Some(name) = problem {
        let warning =
            format!("The agent {} wants {name}, which is not set up here. Using {}.", kind.name, model.selector());
        parent.team.host.events.notice(Level::Warning, warning);
    }
    Ok(Selection { model, thinking: Some(thinking) })
}

/// No more than its parent has.
fn tools_for(parent: &Member, kind: &Agent) -> Option<Vec<String>> {
    let ours = |name: &String| our_name(name).map_or_else(|| canonical_name(name), String::from);
    let parents: Option<Vec<_>> = parent.host.options.tools.as_ref().map(|names| names.iter().map(ours).collect());
    let own = kind.tools.as_ref().map(|names| names.iter().map(ours).chain(["task".into()]).collect::<Vec<String>>());
    let mut tools = own.or(parents.clone())?;
    tools.retain(|name| parents.as_ref().is_none_or(|parents| parents.contains(name)));
    tools.extend(["yield".into(), "irc".into()]);
    Some(tools)
}
