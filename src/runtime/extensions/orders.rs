//! What modules ask for that takes the session's own turn: sending, stopping and moving.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

use super::Vetoed;
use crate::conversation::message::{Input, Message, Note, UserMessage};
use crate::discovery::Knowledge;
use crate::extensions::{Guest, adopt};
use crate::protocol::event::{Delivery, Event, ExtensionFault, Level, Mode};
use crate::runtime::commands::{self, Aim, BUSY};
use crate::runtime::live::Live;
use crate::runtime::{Runtime, finished, open};
use crate::session::{Entry, Position};

type Answer = oneshot::Sender<Result<Value>>;
pub(in crate::runtime) type Orders = mpsc::UnboundedSender<(Order, Answer)>;

#[derive(Deserialize)]
#[serde(tag = "method", content = "params", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(in crate::runtime) enum Order {
    SendMessage { message: Note, deliver_as: Option<Timing>, trigger_turn: bool },
    SendUserMessage { message: UserMessage, deliver_as: Option<Timing> },
    Abort {},
    Shutdown {},
    Reload {},
    WaitForIdle {},
    Compact { focus: String },
    NewSession {},
    SwitchSession { path: PathBuf },
    Branch { entry: String },
    NavigateTree { entry: String, summarises: bool },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::runtime) enum Timing {
    Steer,
    FollowUp,
    NextTurn,
    Aside,
}

/// What modules have under way. The session is not idle until all of it is done.
pub(in crate::runtime) struct Errands {
    pub orders: mpsc::UnboundedReceiver<(Order, Answer)>,
    /// Commands, and waits for handlers.
    pub tasks: JoinSet<()>,
    pub wants_exit: bool,
    pub wants_reload: bool,
    /// With the project as it was last judged.
    pub wants_restart: Option<Arc<Knowledge>>,
    pub owes_idle: bool,
    awaiting_idle: Vec<Answer>,
    /// Idleness may never come for these: a prompt queued behind the compaction waits for their handlers.
    awaiting_compaction: Vec<Answer>,
}

impl Errands {
    pub fn new(orders: mpsc::UnboundedReceiver<(Order, Answer)>) -> Self {
        let (tasks, wants_exit, wants_reload, wants_restart, owes_idle, awaiting_idle, awaiting_compaction) =
            Default::default();
        Self { orders, tasks, wants_exit, wants_reload, wants_restart, owes_idle, awaiting_idle, awaiting_compaction }
    }

    pub fn are_done(&self) -> bool {
        self.tasks.is_empty() && self.orders.is_empty() && !self.wants_reload && self.wants_restart.is_none()
    }

    pub fn all_work_has_ended(&mut self) {
        self.work_has_ended();
        release(&mut self.awaiting_idle);
    }

    pub fn work_has_ended(&mut self) {
        release(&mut self.awaiting_compaction);
    }
}

fn release(waiting: &mut Vec<Answer>) {
    waiting.drain(..).for_each(|answer| drop(answer.send(Ok(Value::Null))));
}

impl Order {
    /// `None` if `method` is not an order.
    pub(super) fn parse(method: &str, params: &Value) -> Result<Option<Self>> {
        const METHODS: &str = "sendMessage sendUserMessage abort shutdown reload waitForIdle compact newSession \
            switchSession branch navigateTree";
        let parse = || serde_json::from_value(json!({"method": method, "params": params}));
        METHODS.split(' ').any(|known| known == method).then(parse).transpose().context(method.to_owned())
    }

    pub(super) async fn submit(self, live: Arc<Live>, guest: Arc<Guest>) -> Result<Value> {
        // During a run a message needs nothing but its queue, and a subagent has nothing else.
        let is_queued = guest.is_running() || !live.member.is_main();
        match self {
            Self::SendMessage { message, deliver_as: Some(Timing::NextTurn), trigger_turn: false } => {
                guest.hold_for_next_prompt(adopt(message))
            }
            Self::SendMessage { message, deliver_as, .. } if is_queued => match delivery(deliver_as) {
                Delivery::Steer => live.inbox.push_news(adopt(message)),
                Delivery::FollowUp => live.inbox.push_follow_up(adopt(message)),
            },
            Self::SendUserMessage { message, deliver_as } if !live.member.is_main() => {
                live.inbox.push(Input::of(&message.content), delivery(deliver_as))
            }
            order => {
                ensure!(live.member.is_main(), "only the main agent's extensions can do that");
                let (answer, answered) = oneshot::channel();
                let _ = live.host.orders.send((order, answer));
                // The order may end this session.
                drop((live, guest));
                return answered.await.context("it was interrupted")?;
            }
        }
        Ok(Value::Null)
    }
}

fn delivery(timing: Option<Timing>) -> Delivery {
    if matches!(timing, Some(Timing::FollowUp | Timing::NextTurn)) { Delivery::FollowUp } else { Delivery::Steer }
}

impl Runtime {
    /// With `when_idle`, it begins once the current work has ended.
    pub(in crate::runtime) fn run_module_command(&mut self, name: String, words: &str, when_idle: bool) {
        let (Some(guest), events, words) = (self.host.guest(), self.host.events.clone(), words.to_owned()) else {
            return;
        };
        let ((answer, idle), mode) = (oneshot::channel(), self.host.options.mode);
        self.errands.awaiting_idle.extend(when_idle.then_some(answer));
        self.errands.tasks.spawn(async move {
            // Without `when_idle` the sender has gone already.
            let _ = idle.await;
            let Err(error) = guest.run_command(&name, &words).await else { return };
            let (extension_path, error) = (format!("command:{name}"), format!("{error:#}"));
            events.send(match mode {
                Mode::Rpc => Event::ExtensionFailed(ExtensionFault { extension_path, event: "command".into(), error }),
                _ => Event::Notice(Level::Error, format!("/{name} failed: {error}")),
            });
        });
    }

    /// Waits for handlers in the place of the session's loop, on which they may be waiting in turn.
    pub(super) async fn obey_until<T>(&mut self, handled: impl Future<Output = T>) -> T {
        let mut handled = std::pin::pin!(handled);
        loop {
            if self.work.is_none() {
                self.errands.work_has_ended();
            }
            let is_compacting = !self.errands.awaiting_compaction.is_empty();
            tokio::select! {
                biased;
                Some(order) = self.errands.orders.recv() => self.obey(order).await,
                answer = &mut handled => return answer,
                ending = finished(&mut self.work, &self.host.events), if is_compacting => {
                    self.carry_on(ending);
                    // Headless, it would be taken for the end of the first prompt.
                    self.errands.owes_idle |= self.host.options.interactive;
                }
            }
        }
    }

    pub(in crate::runtime) async fn obey_waiting(&mut self) {
        while let Ok(order) = self.errands.orders.try_recv() {
            self.obey(order).await;
        }
    }

    pub(in crate::runtime) async fn obey(&mut self, (order, answer): (Order, Answer)) {
        let waits = matches!(order, Order::WaitForIdle {} | Order::Reload {});
        let compacts = matches!(order, Order::Compact { .. });
        let outcome = match self.carry_out(order).await {
            Ok(()) if waits => return self.errands.awaiting_idle.push(answer),
            Ok(()) if compacts => return self.errands.awaiting_compaction.push(answer),
            Err(error) if !error.is::<Vetoed>() => Err(error),
            outcome => Ok(outcome.is_ok().into()),
        };
        let _ = answer.send(outcome);
    }

    async fn carry_out(&mut self, order: Order) -> Result<()> {
        match order {
            Order::SendMessage { message, deliver_as, trigger_turn } => {
                let note = adopt(message);
                if trigger_turn || deliver_as == Some(Timing::Aside) {
                    self.live.ready().await?;
                    self.let_work_end().await;
                    self.deliver(note);
                } else if self.work.is_none() && !self.live.recorder.session().has_begun() {
                    let note = Arc::<Message>::new(note);
                    self.live.recorder.append_once_begun(Entry::Message(note.clone()))?;
                    self.host.events.send(Event::Message(note));
                } else {
                    self.tell_model(note)?;
                }
            }
            Order::SendUserMessage { message, deliver_as } => {
                let input = Input::of(&message.content);
                if let Some((name, words)) = self.module_command(&input.text) {
                    self.run_module_command(name, words, true);
                    return Ok(());
                }
                self.let_work_end().await;
                if self.work.is_some() {
                    self.live.inbox.push(input, delivery(deliver_as));
                } else {
                    self.live.ready().await?;
                    self.run_agent(vec![input.into()]);
                }
            }
            Order::Abort {} => self.interrupt(),
            Order::Shutdown {} => self.errands.wants_exit = true,
            Order::WaitForIdle {} => {}
            Order::Reload {} => _ = self.ask_for_reload()?,
            Order::Compact { focus } => _ = commands::compact(self, &focus).await?,
            Order::NewSession {} => _ = commands::new(self).await?,
            Order::SwitchSession { path } => {
                let session = open::resume(&self.host.options, &self.host.events, &path).await?;
                self.switch_to(session).await?;
            }
            Order::Branch { entry } => _ = commands::branch_from(self, self.position_of(&entry)?).await?,
            Order::NavigateTree { entry, summarises } => {
                _ = commands::navigate(self, self.position_of(&entry)?, summarises, Aim::Entry).await?
            }
        }
        Ok(())
    }

    fn position_of(&self, entry: &str) -> Result<Position> {
        ensure!(self.work.is_none(), BUSY);
        self.live.recorder.session().position_of(entry).with_context(|| format!("this session has no entry {entry}"))
    }
}
