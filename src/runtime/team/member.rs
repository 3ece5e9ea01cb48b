//! One agent's place in the team: what it may use and start, and its seat.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::Team;
use super::allowance::Allowance;
use super::exchange::{MAIN, Mailbox, Presence};
use super::irc::Irc;
use super::leftovers::Leftovers;
use super::task::Task;
use super::verdict::Verdict;
use crate::agent::{Evidence, ReadOnly};
use crate::config::keys;
use crate::conversation::thinking::ThinkingLevel;
use crate::discovery::{Agent, PermissionMode};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tool;
use crate::permissions::Rule;
use crate::provider::Model;
use crate::runtime::recorder::Recorder;
use crate::tools::Builtins;

/// These need the user, or the one desktop.
const NOT_FOR_CHILDREN: &[&str] = &["ask", "todo", "learn", "computer"];

pub struct Member {
    pub team: Arc<Team>,
    pub name: String,
    pub(super) depth: usize,
    /// `None` for the main agent.
    pub(super) post: Option<Post>,
    /// Which its children have too, unless they name their own.
    pub(super) model: Mutex<Option<(Model, ThinkingLevel)>>,
    pub(super) host: Arc<crate::runtime::Host>,
    seat: Mutex<Option<OwnedSemaphorePermit>>,
}

pub(super) struct Post {
    pub kind: Arc<Agent>,
    pub verdict: Arc<Verdict>,
    pub is_read_only: bool,
    /// These two hold what its parents' kinds restrict too, so that no agent can hand on what it may not do.
    pub denials: Vec<Rule>,
    pub mode: Option<PermissionMode>,
    /// An isolated child's changes count only once its patch is applied.
    pub evidence: Arc<Evidence>,
}

impl Member {
    pub fn main(team: Team) -> Self {
        let (host, model, seat) = (team.host.clone(), Mutex::default(), Mutex::default());
        Self { team: team.into(), name: MAIN.into(), depth: 0, post: None, model, host, seat }
    }

    pub(super) fn below(
        &self,
        name: &str,
        post: Post,
        host: Arc<crate::runtime::Host>,
        seat: OwnedSemaphorePermit,
    ) -> Self {
        let (team, depth, seat) = (self.team.clone(), self.depth + 1, Mutex::new(Some(seat)));
        Self { team, name: name.into(), depth, post: Some(post), model: Mutex::default(), host, seat }
    }

    pub fn is_main(&self) -> bool {
        self.post.is_none()
    }

    pub fn kind(&self) -> Option<&Agent> {
        self.post.as_ref().map(|post| &*post.kind)
    }

    pub fn denials(&self) -> &[Rule] {
        self.post.as_ref().map_or(&[], |post| &post.denials)
    }

    pub fn mode(&self) -> Option<PermissionMode> {
        self.post.as_ref()?.mode
    }

    pub fn has_language_servers(&self) -> bool {
        self.is_main() || self.host.options.settings.get(keys::TASK_LSP)
    }

    pub fn uses(&self, model: &Model, thinking: ThinkingLevel) {
        *self.model.lock() = Some((model.clone(), thinking));
    }

    /// What follows the system prompt. It is the same for all of a kind, who therefore share a cache.
    pub fn briefing(&self) -> String {
        self.post.iter().map(|post| format!("\n\n{}\n{}", include_str!("child.md"), post.kind.body.trim())).collect()
    }

    /// The kinds that it may start.
    pub(super) fn kinds(&self) -> Vec<Arc<Agent>> {
        let is_shallow = usize::try_from(self.host.options.settings.get(keys::TASK_MAX_DEPTH))
            .map_or(true, |most| self.depth < most);
        let is_named = |kind: &Agent, post: &Post| {
            post.kind
                .spawns
                .iter()
                .any(|name| name == "*" || self.team.kind(name).is_some_and(|it| it.name == kind.name))
        };
        let may_start = |kind: &&Arc<Agent>| is_shallow && self.post.as_ref().is_none_or(|post| is_named(kind, post));
        self.team.kinds.iter().filter(may_start).cloned().collect()
    }

    /// Adds the team's tools, and takes away those that this agent may not have.
    pub fn equip(self: &Arc<Self>, tools: &mut Vec<Arc<dyn Tool>>) {
        if !self.kinds().is_empty() {
            tools.push(Arc::new(Task::new(self.clone())));
        }
        tools.push(Arc::new(Irc(self.clone())));
        if let Some(post) = &self.post {
            tools.retain(|tool| !NOT_FOR_CHILDREN.contains(&tool.name()));
            tools.retain(|tool| tool.name() != "lsp" || self.has_language_servers());
            tools.push(post.verdict.clone());
        }
    }

    /// These come before approvals, so that the user is not asked about what would be refused.
    pub fn guards(&self) -> Vec<Arc<dyn Hook>> {
        let dirs = &self.host.options.dirs;
        let mut hooks: Vec<Arc<dyn Hook>> = vec![self.team.plan.guard(self.is_main(), dirs)];
        if self.post.as_ref().is_some_and(|post| post.is_read_only) {
            hooks.push(Arc::new(ReadOnly { reason: "You are an agent that only reads", dirs: dirs.clone() }));
        }
        hooks
    }

    pub fn hooks(&self, recorder: &Arc<Recorder>, builtins: &Arc<Builtins>) -> Vec<Arc<dyn Hook>> {
        let mailbox =
            Mailbox { exchange: self.team.exchange.clone(), name: self.name.clone(), history: recorder.clone() };
        match &self.post {
            Some(post) => {
                let leftovers = Leftovers { builtins: builtins.clone(), has_reminded: false.into() };
                let allowance = Allowance {
                    budget: self.host.options.settings.get(keys::TASK_REQUEST_BUDGET),
                    most_turns: post.kind.most_turns,
                    history: recorder.clone(),
                    used: 0.into(),
                };
                vec![
                    Arc::new(mailbox),
                    Arc::new(allowance),
                    Arc::new(leftovers),
                    post.evidence.clone(),
                    post.verdict.clone(),
                ]
            }
            None => vec![Arc::new(mailbox), self.team.plan.clone(), self.team.evidence.clone()],
        }
    }

    /// An agent that waits for others gives up its seat meanwhile, or they might never get one.
    pub(super) async fn waiting<T>(
        &self,
        presence: Presence,
        cancel: &CancellationToken,
        wait: impl Future<Output = T>,
    ) -> T {
        let had_seat = self.seat.lock().take().is_some();
        self.team.exchange.set(&self.name, presence);
        let outcome = wait.await;
        self.team.exchange.set(&self.name, Presence::Working);
        if had_seat {
            let seat = cancel.run_until_cancelled(self.team.seats.clone().acquire_owned()).await;
            *self.seat.lock() = seat.and_then(Result::ok);
        }
        outcome
    }

    pub(super) fn leave_seat(&self) {
        self.seat.lock().take();
    }
}

impl Team {
    pub(super) fn kind(&self, name: &str) -> Option<&Arc<Agent>> {
        let named = |name: &str| self.kinds.iter().find(|kind| kind.name.eq_ignore_ascii_case(name));
        let other_name = match &*name.to_lowercase() {
            "scout" | "explorer" | "codebase_investigator" => "explore",
            "sonic" => "quick_task",
            "general-purpose" | "generalist" | "worker" | "default" => "task",
            _ => name,
        };
        named(name).or_else(|| named(other_name))
    }
}
