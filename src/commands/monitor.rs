//! `/jobs` and `/agents`: the session's end of a live view of what works in the background.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::caller::Caller;
use crate::assembly::Agent;
use crate::conversation::message::Message;
use crate::features::subagents::Child;
use crate::protocol::dialog::{Dialog, Feed, Response};
use crate::protocol::monitor::{Signal, Update, Worker, WorkerId, WorkerState};
use crate::protocol::snapshot::without_images;

/// Output and activity change all the time, so they are looked at, but only while something runs.
const LOOK_EVERY: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Agents,
    JobsAndAgents,
}

/// The one whose output or transcript the client shows, and what it has been sent of that.
struct Followed {
    id: WorkerId,
    output: Option<String>,
    messages: Vec<Arc<Message>>,
    has_read_journal: bool,
}

pub(super) async fn run(caller: &Caller, scope: Scope) -> Result<()> {
    let title = if scope == Scope::Agents { "Agents" } else { "Jobs" };
    let mut question = caller.events.open(Dialog::Monitor(title.into()));
    let earlier = caller.agent().features.team.records.names();
    let mut roster = None;
    let mut followed = None::<Followed>;
    let mut activity = caller.services.activity.changes();
    loop {
        let workers = workers(&caller.agent(), scope, &earlier);
        let may_change = caller.handle.has_work()
            || caller.services.activity.is_busy()
            || workers.iter().any(|worker| worker.state == WorkerState::Running);
        if roster.as_ref() != Some(&workers) {
            question.feed(Feed::Monitor(Update::Roster(workers.clone())));
            roster = Some(workers);
        }
        if let Some(followed) = &mut followed
            && let Some(update) = followed.news(&caller.agent()).await
        {
            question.feed(Feed::Monitor(update));
        }
        let response = tokio::select! {
            response = question.next() => response,
            () = sleep(LOOK_EVERY), if may_change => continue,
            _ = activity.changed(), if !may_change => continue,
        };
        let Some(Response::Monitor(signal)) = response else { return Ok(()) };
        let outcome = match signal {
            Signal::Follow(id) => {
                followed = Some(Followed { id, output: None, messages: Vec::new(), has_read_journal: false });
                continue;
            }
            Signal::Stop(id) => stop(caller, &id),
            Signal::Tell(id, text) => tell(&caller.agent(), &id, text).await,
        };
        question.feed(Feed::Monitor(Update::Remark(outcome.unwrap_or_else(|error| format!("{error:#}")))));
    }
}

/// `earlier` are the names of agents with a record, which those of an earlier run of omp have too.
fn workers(agent: &Agent, scope: Scope, earlier: &[String]) -> Vec<Worker> {
    let children = agent.features.team.children();
    let mut workers = if scope == Scope::Agents { Vec::new() } else { agent.builtins.shell.jobs.workers() };
    workers.extend(children.iter().map(|child| worker(child)));
    let from_before = |name: &String| Worker {
        id: WorkerId::Agent(name.clone()),
        name: name.clone(),
        depth: 0,
        state: WorkerState::Done,
        facts: "from before".into(),
        takes_input: false,
    };
    let is_gone = |name: &&String| scope == Scope::Agents && children.iter().all(|child| child.name != **name);
    workers.extend(earlier.iter().filter(is_gone).map(from_before));
    workers
}

fn worker(child: &Child) -> Worker {
    let state = match child.outcome() {
        None => WorkerState::Running,
        Some(outcome) if outcome.failure.is_some() => WorkerState::Failed,
        Some(_) => WorkerState::Done,
    };
    Worker {
        id: WorkerId::Agent(child.name.clone()),
        name: child.name.clone(),
        depth: child.row().depth,
        state,
        facts: child.standing(),
        takes_input: state == WorkerState::Running,
    }
}

fn child(agent: &Agent, name: &str) -> Result<Arc<Child>> {
    let children = agent.features.team.children();
    children.into_iter().find(|child| child.name == name).with_context(|| format!("{name} is not at work"))
}

fn stop(caller: &Caller, id: &WorkerId) -> Result<String> {
    let agent = caller.agent();
    match id {
        WorkerId::Job(id) => {
            let news = agent.builtins.shell.jobs.stop(*id)?;
            caller.handle.tell_model_soon(Message::note("omp.stopped", news))?;
            Ok(format!("Stopped job {id}."))
        }
        WorkerId::Agent(name) => {
            child(&agent, name)?.stop();
            Ok(format!("Stopped {name}."))
        }
    }
}

async fn tell(agent: &Agent, id: &WorkerId, text: String) -> Result<String> {
    match id {
        WorkerId::Job(id) => agent.builtins.shell.jobs.type_line(*id, &text).await.map(|()| String::new()),
        WorkerId::Agent(name) => {
            child(agent, name)?.steer(text)?;
            Ok(format!("{name} reads that before its next step."))
        }
    }
}

impl Followed {
    async fn news(&mut self, agent: &Agent) -> Option<Update> {
        match self.id.clone() {
            WorkerId::Job(id) => {
                let output = agent.builtins.shell.jobs.peek(id).ok()?;
                let is_new = self.output.replace(output.clone()).is_none_or(|before| before != output);
                is_new.then(|| Update::Output(self.id.clone(), output))
            }
            WorkerId::Agent(name) => match self.messages_of(agent, name).await? {
                Ok(messages) => self.beyond_what_was_sent(messages),
                Err(error) => Some(Update::Remark(error.to_string())),
            },
        }
    }

    /// `None` while there is nothing new to read.
    async fn messages_of(&mut self, agent: &Agent, name: String) -> Option<Result<Vec<Arc<Message>>>> {
        if let Some(child) = child(agent, &name).ok().filter(|child| child.outcome().is_none()) {
            return child.messages().map(Ok);
        }
        if std::mem::replace(&mut self.has_read_journal, true) {
            return None;
        }
        let records = agent.features.team.records.clone();
        spawn_blocking(move || records.messages(&name)).await.ok()
    }

    fn beyond_what_was_sent(&mut self, messages: Vec<Arc<Message>>) -> Option<Update> {
        let is_same = |(sent, own): &(&Arc<Message>, &Arc<Message>)| Arc::ptr_eq(sent, own) || sent == own;
        let kept = self.messages.iter().zip(&messages).take_while(is_same).count();
        if kept == messages.len() && kept == self.messages.len() {
            return None;
        }
        self.messages = messages;
        let messages = self.messages[kept..].iter().map(without_images).collect();
        Some(Update::Transcript { of: self.id.clone(), kept, messages })
    }
}
