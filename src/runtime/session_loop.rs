//! The loop of one session, or of one subagent. It waits for work to end, for news and for time, and never for a person.

use std::future::{pending, poll_fn};
use std::task::{Poll, ready};

use futures::FutureExt;
use tokio::time::{Instant, sleep_until};

use super::handle::Handle;
use super::work::{News, Runner};
use crate::agent::Ending;
use crate::protocol::event::{Delivery, Event, Level};

enum Step {
    WorkEnded(Ending),
    News(Box<News>),
    IdlePassDue,
    /// A holder of the handle has changed something.
    Changed,
}

impl<A: Runner + ?Sized> Handle<A> {
    /// Starts each piece of work when the last has ended, until the future is dropped.
    pub async fn run(self) {
        let mut last_ending = None;
        let mut idle_pass_at = None;
        loop {
            if self.has_work() || self.state().is_held {
                idle_pass_at = None;
            } else if self.rest(last_ending.take()) {
                let delay = self.agent().idle_delay().filter(|_| self.state().is_idle_pass_due);
                idle_pass_at = delay.map(|delay| Instant::now() + delay);
            }
            match self.next_step(idle_pass_at).await {
                Step::WorkEnded(ending) => {
                    last_ending = Some(ending);
                    self.carry_on(ending);
                }
                Step::News(news) => self.deliver(*news),
                Step::IdlePassDue => {
                    idle_pass_at = None;
                    self.state().is_idle_pass_due = false;
                    if let Some(pass) = self.agent().start_idle_pass() {
                        self.start(pass);
                    }
                }
                Step::Changed => {}
            }
        }
    }

    /// For a subagent, whose life is one run. What it has not read by then stays in its inbox.
    pub async fn run_until_work_ends(&self) -> Ending {
        loop {
            match self.next_step(None).await {
                Step::WorkEnded(ending) => return ending,
                Step::News(news) => self.deliver(*news),
                Step::IdlePassDue | Step::Changed => {}
            }
        }
    }

    async fn next_step(&self, idle_pass_at: Option<Instant>) -> Step {
        let mut changes = self.activity.changes();
        let agent = self.agent();
        let is_held = self.state().is_held;
        let idle_pass = async {
            match idle_pass_at {
                Some(time) => sleep_until(time).await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            // First, since the rest was set up for the state as it was.
            _ = changes.changed() => Step::Changed,
            ending = self.work_ended() => Step::WorkEnded(ending),
            news = agent.next_news(!self.has_work()), if !is_held => Step::News(news.into()),
            () = idle_pass => Step::IdlePassDue,
        }
    }

    /// Never returns while there is no work.
    async fn work_ended(&self) -> Ending {
        let joined = poll_fn(|context| {
            let mut state = self.state();
            let Some(work) = &mut state.work else { return Poll::Pending };
            let joined = ready!(work.task.poll_unpin(context));
            state.work = None;
            Poll::Ready(joined)
        });
        joined.await.unwrap_or_else(|fault| {
            self.events.notice(Level::Error, format!("A fault in omp ended this run: {fault}. The session is safe."));
            self.events.send(Event::AgentEnd { resumes: false });
            Ending::Stopped
        })
    }

    fn carry_on(&self, ending: Ending) {
        self.announce_idle();
        // Whoever has stopped the work in order to hold the session decides what becomes of the queue.
        if self.state().is_held {
            return self.record_notes();
        }
        self.agent().work_ended(ending);
        if ending == Ending::Finished {
            self.run_next_escape();
            self.start_queued(Delivery::Steer);
            self.start_queued(Delivery::FollowUp);
        }
        if !self.has_work() {
            self.record_notes();
            self.agent().inbox().give_back();
            // Those behind a command that still runs keep their turn.
            if self.state().escape.is_none() {
                self.give_back_escapes();
            }
        }
    }

    /// A finished job wakes an idle agent, which may have stopped to wait for it.
    fn deliver(&self, News { note, wakes }: News) {
        if wakes {
            self.wake(note);
        } else {
            self.report(self.tell_model(note));
            if !self.has_work() {
                self.agent().give_up_turn();
            }
        }
        self.announce_idle();
    }

    /// Returns whether it has announced that the session is idle.
    fn rest(&self, after: Option<Ending>) -> bool {
        let agent = self.agent();
        let owes_idle = self.state().owes_idle;
        let awaits_reports = agent.awaits_reports();
        if owes_idle && !awaits_reports {
            self.events.send(Event::Settled);
        }
        agent.rest(after);
        if !owes_idle || self.activity.is_busy() {
            return false;
        }
        self.state().owes_idle = false;
        self.events.send(Event::Idle { awaits_reports });
        true
    }
}
