//! The life of one subagent, from its place in the queue to its report.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use super::details::Details;
use super::member::{Member, Role};
use super::progress::Progress;
use super::supervisor::{Reporting, Supervisor};
use super::verdict::Verdict;
use super::worktree::Worktree;
use crate::agent::History;
use crate::base::text::head;
use crate::config::keys;
use crate::conversation::message::{Input, Message, Reply, now_ms, text_of};
use crate::discovery::AgentKind;
use crate::features::contracts::Evidence;
use crate::hub::Events;
use crate::permissions::our_name;
use crate::protocol::event::{Delivery, Event, Level};
use crate::protocol::report::AgentRow;
use crate::protocol::subagent::{SubagentProgress, SubagentReport, SubagentStatus};
use crate::provider::registry::Selection;
use crate::runtime::{Handle, Options};
use crate::tools::canonical_name;

/// What a subagent is started with.
pub(super) struct Assignment {
    pub name: String,
    pub kind: Arc<AgentKind>,
    pub prompt: String,
    /// The part of the prompt that is its own.
    pub task: String,
    /// The call of `task` that asks for it.
    pub call_id: Option<String>,
    pub is_async: bool,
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
    /// Only if the launcher `wants_details`.
    details: Option<Mutex<Details>>,
    outcome: watch::Sender<Option<Arc<Outcome>>>,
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
    pub(super) fn new(name: String, index: usize, assignment: &Assignment, parent: &Member) -> Self {
        let progress = Mutex::new(Progress { is_queued: true, activity: "queued".into(), ..Progress::default() });
        let kind = assignment.kind.name.clone();
        let cancel = assignment.cancel.child_token();
        let details = parent.team.services.options.launcher.wants_details.then(|| {
            Mutex::new(Details::new(SubagentReport {
                session_file: parent.team.records.journal(&name).to_string_lossy().into(),
                parent_call: assignment.call_id.clone(),
                is_detached: assignment.is_async,
                progress: SubagentProgress {
                    id: name.clone(),
                    index,
                    agent: kind.clone(),
                    agent_source: assignment.kind.source,
                    task: assignment.prompt.clone(),
                    assignment: assignment.task.clone(),
                    ..SubagentProgress::default()
                },
            }))
        });
        Self { name, kind, depth: parent.depth, cancel, progress, details, outcome: watch::Sender::new(None) }
    }

    /// Tells the session's clients how it stands, if they want details.
    pub(super) fn report(&self, session: &Events) {
        let Some(details) = &self.details else { return };
        let status = match self.outcome() {
            None if self.is_queued() => SubagentStatus::Pending,
            None => SubagentStatus::Running,
            Some(outcome) if outcome.was_stopped => SubagentStatus::Aborted,
            Some(outcome) if outcome.failure.is_some() => SubagentStatus::Failed,
            Some(_) => SubagentStatus::Completed,
        };
        let AgentRow { activity, cost, .. } = self.row();
        session.send(Event::Subagent(details.lock().report(status, activity, cost).into()));
    }

    pub fn stop(&self) {
        self.cancel.cancel();
    }

    pub fn steer(&self, text: String) -> Result<()> {
        let agent = self.progress().agent.clone().with_context(|| format!("{} is not at work", self.name))?;
        agent.inbox().push(Input { text, images: Vec::new() }, Delivery::Steer);
        Ok(())
    }

    /// `None` unless it is at work.
    pub fn messages(&self) -> Option<Vec<Arc<Message>>> {
        self.progress().agent.as_ref().map(|agent| agent.recorder().messages())
    }

    pub fn is_queued(&self) -> bool {
        self.progress().is_queued
    }

    pub fn outcome(&self) -> Option<Arc<Outcome>> {
        self.outcome.borrow().clone()
    }

    /// For the one who started it. Only how it ended is remembered after this; its result is on disk.
    pub(super) async fn ended(&self) -> Arc<Outcome> {
        let outcome = self.outcome.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        let outcome = outcome.expect("we hold the sender");
        let failure = outcome.failure.clone();
        let was_stopped = outcome.was_stopped;
        self.outcome
            .send_replace(Some(Outcome { failure, was_stopped, remarks: Vec::new(), text: String::new() }.into()));
        outcome
    }

    /// Its kind, what it has used and what it is doing.
    pub fn standing(&self) -> String {
        format!("{} · {}", self.kind, self.row().facts())
    }

    pub fn row(&self) -> AgentRow {
        let Progress { activity, receipt: Reply { usage, .. }, .. } = &*self.progress();
        let name = self.name.clone();
        let depth = self.depth;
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

    pub(super) async fn live(self: Arc<Self>, parent: Arc<Member>, assignment: Assignment) {
        let team = parent.team.clone();
        let verdict = assignment.verdict.clone();
        // On a task of its own, so that even a panic ends in a report.
        let worked =
            tokio::spawn(self.clone().work(parent, assignment)).await.unwrap_or_else(|fault| Err(anyhow!(fault)));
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
        let records = team.records.clone();
        let name = self.name.clone();
        let whole = outcome.whole();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || records.save(&name, &whole)).await {
            outcome.remarks.push(format!("Its result was not saved: {error:#}"));
        }
        if receipt.usage != Default::default()
            && let Err(error) = team.recorder.record_receipt(Reply { timestamp: now_ms(), ..receipt })
        {
            outcome.remarks.push(format!("Its cost was not saved: {error:#}"));
        }
        self.outcome.send_replace(Some(outcome.into()));
        self.report(&team.services.events);
        team.exchange.leave(&self.name);
        team.show();
    }

    /// Returns remarks, and why it did not finish if it did not.
    async fn work(
        self: Arc<Self>,
        parent: Arc<Member>,
        assignment: Assignment,
    ) -> Result<(Vec<String>, Option<String>)> {
        let team = &parent.team;
        let slot = self
            .cancel
            .run_until_cancelled(team.slots.clone().acquire_owned())
            .await
            .context("it was stopped before it began")??;
        let selection =
            self.cancel.run_until_cancelled(choose(&parent, &assignment.kind)).await.context("it was stopped")??;
        let worktree = match assignment.is_isolated {
            true => Some(Worktree::create(&parent.services, &self.name, &team.git).await?),
            false => None,
        };
        // Even if it could not be started, its worktree must be concluded.
        let worked = self.run(&parent, &assignment, selection, slot, worktree.as_ref()).await;
        let (mut remarks, failure) = worked.unwrap_or_else(|error| (Vec::new(), Some(error)));
        if let Some(worktree) = worktree {
            let changed = self.progress().changed.clone();
            remarks.push(worktree.conclude(failure.is_none(), &changed, &parent).await);
        }
        Ok((remarks, failure.map(|error| format!("{error:#}"))))
    }

    /// Its commands have ended when this returns, so their folder may go.
    async fn run(
        &self,
        parent: &Arc<Member>,
        assignment: &Assignment,
        Selection { model, thinking }: Selection,
        slot: OwnedSemaphorePermit,
        worktree: Option<&Worktree>,
    ) -> Result<(Vec<String>, Option<anyhow::Error>)> {
        let team = &parent.team;
        let mut options =
            Options { tools: tools_for(parent, &assignment.kind), titles: false, ..parent.services.options.clone() };
        let parents = parent.role.as_ref();
        let mut evidence = evidence_of(parent).clone();
        if let Some(worktree) = worktree {
            options.dirs.cwd = worktree.cwd.clone();
            evidence = Arc::new(Evidence::new(options.dirs.clone(), options.settings.clone()));
        }
        options.store = team.records.store_for(&self.name, &options.dirs.cwd);
        let (events, news) = Events::channel();
        let services = Arc::new(parent.services.for_child(options, worktree.map(Worktree::isolation), events));
        let is_read_only = assignment.kind.is_read_only || parents.is_some_and(|role| role.is_read_only);
        let role = Role {
            kind: assignment.kind.clone(),
            verdict: assignment.verdict.clone(),
            is_read_only,
            denials: [parent.denials(), &assignment.kind.denials].concat(),
            mode: parent.mode().into_iter().chain(assignment.kind.mode).min(),
            evidence,
        };
        let member = Arc::new(parent.below(&self.name, role, services.clone(), slot));
        let thinking = assignment.kind.thinking.or(thinking);
        let agent = parent.factory.clone().launch(member.clone(), Selection { model, thinking }, &self.cancel).await?;
        self.progress().agent = Some(agent.clone());
        let place = worktree.iter().map(|_| " You work in a copy of the repository, so use relative paths.");
        let prompt = format!(
            "{}\n\nYou are {}, working for {}.{}",
            assignment.prompt,
            self.name,
            parent.name,
            String::from_iter(place)
        );
        let handle = Handle::new(agent.clone(), services.events.clone(), services.activity.clone());
        handle.prompt(None, Input { text: prompt, images: Vec::new() }, Delivery::Steer)?;
        let report = || self.report(&team.services.events);
        let reporting = self.details.as_ref().map(|details| Reporting { details, send: &report });
        let supervisor = Supervisor::new(team, &self.name, &self.progress, reporting, &services.events);
        let supervised = supervisor.watch(&handle, news, &self.cancel).await;
        let failure = supervised.and_then(|()| assignment.verdict.check()).err();
        member.leave_slot();
        self.progress().agent = None;
        let remarks = Vec::from_iter(agent.finish().await.err().map(|error| format!("{error:#}")));
        self.progress().count_side_requests(&agent.recorder().session());
        let steering =
            std::iter::from_fn(|| agent.inbox().take(Delivery::Steer).pop()).map(|message| text_of(message.parts()));
        let unread =
            team.exchange.take(&self.name).into_iter().chain(steering.map(|text| format!("From the user: {text}")));
        self.progress().unread = unread.collect();
        Ok((remarks, failure))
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
    member.role.as_ref().map_or(member.factory.evidence(), |role| &role.evidence)
}

/// The first of the kind's models that is set up, else the parent's.
async fn choose(parent: &Member, kind: &AgentKind) -> Result<Selection> {
    let settings = &parent.services.options.settings;
    let registry = parent.services.registry();
    let roles = settings.get(keys::MODEL_ROLES);
    let chosen = settings.get(keys::TASK_MODELS).remove(&kind.name);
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
        parent.team.services.events.notice(Level::Warning, warning);
    }
    Ok(Selection { model, thinking: Some(thinking) })
}

/// No more than its parent has.
fn tools_for(parent: &Member, kind: &AgentKind) -> Option<Vec<String>> {
    let ours = |name: &String| our_name(name).map_or_else(|| canonical_name(name), String::from);
    let parents: Option<Vec<_>> = parent.services.options.tools.as_ref().map(|names| names.iter().map(ours).collect());
    let own = kind.tools.as_ref().map(|names| names.iter().map(ours).chain(["task".into()]).collect::<Vec<String>>());
    let mut tools = own.or(parents.clone())?;
    tools.retain(|name| parents.as_ref().is_none_or(|parents| parents.contains(name)));
    tools.extend(["yield".into(), "irc".into()]);
    Some(tools)
}
