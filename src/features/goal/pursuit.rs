//! The hook that charges a goal for each request, decides it after each turn, and begins the next.

use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Goal, Goals, Status, judge};
use crate::agent::{Inbox, Setup};
use crate::base::text::{counted, first_line};
use crate::conversation::message::{Message, Reply};
use crate::features::proof::Trial;
use crate::interfaces::hook::{Hook, Objection};
use crate::session::GOAL;

/// This many turns in a row without a changed file show that nothing changes any more.
const MOST_IDLE_TURNS: u32 = 2;

/// Lives for one run.
pub(super) struct Pursuit {
    goals: Arc<Goals>,
    setup: watch::Receiver<Arc<Setup>>,
    inbox: Arc<Inbox>,
    is_suspended: Box<dyn Fn() -> bool + Send + Sync>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// What the process had spent when the goal was last charged.
    spent: f64,
    has_called: bool,
    /// Whether this turn had changed a file before the goal's command ran, which may write reports of its own.
    has_changed: bool,
    /// The run of the goal's command at this stop.
    trial: Option<Trial>,
    /// What the receipts of this run have disclosed.
    doubts: Vec<String>,
}

impl Pursuit {
    pub fn new(
        goals: Arc<Goals>,
        setup: watch::Receiver<Arc<Setup>>,
        inbox: Arc<Inbox>,
        is_suspended: Box<dyn Fn() -> bool + Send + Sync>,
    ) -> Self {
        let progress = Mutex::new(Progress { spent: goals.lab.services.spending.total(), ..Progress::default() });
        Self { goals, setup, inbox, is_suspended, progress }
    }

    fn charge(&self, tokens: u64) {
        let total = self.goals.lab.services.spending.total();
        let earlier = std::mem::replace(&mut self.progress.lock().spent, total);
        if let Some(goal) = self.goals.goal.lock().as_mut().filter(|goal| goal.status == Status::Active) {
            goal.used.cost += total - earlier;
            goal.used.tokens += tokens;
        }
    }

    /// What the user has queued comes first, and the goal is looked at after that.
    fn goal_at_stop(&self) -> Option<Goal> {
        self.goals.active().filter(|_| !(self.is_suspended)() && !self.inbox.has_input())
    }

    /// Whether it holds, why, and what more the model should know.
    async fn decide(&self, goal: &Goal) -> Result<(bool, String, String)> {
        let Goals { lab, contracts, .. } = &*self.goals;
        let trial = self.progress.lock().trial.take();
        if let Some(command) = &goal.command {
            let trial = trial.context("its command has not run")?;
            let verb = if trial.passed() { "passes" } else { "does not pass" };
            return Ok((trial.passed(), format!("`{command}` {verb} ({})", trial.describe()), trial.output));
        }
        let model = self.setup.borrow().model.clone();
        let _progress = lab.show_progress("Judging the goal".into());
        let (is_met, reason) = judge::ask(lab, &model, goal, &contracts.last_receipt().unwrap_or_default()).await?;
        Ok((is_met, format!("The judge: {reason}"), String::new()))
    }
}

#[async_trait]
impl Hook for Pursuit {
    /// The user sees why the goal is not met, and the model is also reminded of what it is.
    async fn accompany(&self, input: &[Arc<Message>]) -> Vec<Message> {
        let is_ours =
            |message: &Arc<Message>| matches!(&**message, Message::Note(note) if note.kind == GOAL && note.display);
        let goal = self.goals.active().filter(|_| input.iter().any(is_ours));
        Vec::from_iter(goal.map(|goal| Message::note(GOAL, Goals::briefing(&goal))))
    }

    async fn before_request(&self) -> Result<()> {
        if self.goals.active().is_some_and(|goal| goal.command.is_some()) {
            self.goals.contracts.leave_checks_to_goal();
        }
        Ok(())
    }

    async fn after_reply(&self, reply: &Reply) -> Option<Objection> {
        self.progress.lock().has_called = reply.calls().next().is_some();
        self.charge(reply.usage.input + reply.usage.cache_write + reply.usage.output);
        None
    }

    /// One turn may go on for ever, so the limits hold within it too.
    fn ends_run(&self) -> bool {
        self.charge(0);
        let Some(goal) = self.goals.active().filter(|_| self.progress.lock().has_called) else { return false };
        let Some(limit) = goal.spent_limit(self.goals.settings()) else { return false };
        self.goals.conclude(goal, Status::BudgetLimited, limit, &[]);
        true
    }

    /// No other hook has objected, so the turn ends here, and its receipt will hold this run.
    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        let Goals { lab, contracts, .. } = &*self.goals;
        self.progress.lock().has_changed = contracts.has_changes();
        let command = lab.typed(&self.goal_at_stop()?.command?);
        let _progress = lab.show_progress(format!("Checking the goal: {}", first_line(&command.text, 80)));
        let trial = lab.run_now(&command).await;
        contracts.evidence().saw_trial(&command, &trial);
        self.progress.lock().trial = Some(trial);
        None
    }

    async fn after_stop(&self) -> Option<Message> {
        let goals = &self.goals;
        let asked = self.goal_at_stop()?;
        let decision = self.decide(&asked).await;
        self.charge(0);
        // The user may have paused or replaced it meanwhile.
        let mut goal =
            goals.active().filter(|goal| goal.objective == asked.objective && goal.command == asked.command)?;
        let receipt = goals.contracts.last_receipt().unwrap_or_default();
        goal.used.turns += 1;
        goal.idle_turns = if self.progress.lock().has_changed { 0 } else { goal.idle_turns + 1 };
        let doubts = {
            let mut progress = self.progress.lock();
            progress
                .doubts
                .extend(receipt.remarks.iter().filter(|it| it.starts_with("test")).map(|it| format!("! {it}")));
            progress.doubts.clone()
        };
        let (is_met, reason, output) = match decision {
            Ok(decision) => decision,
            Err(error) => {
                goals.conclude(goal, Status::Paused, format!("it cannot be judged ({error:#})"), &[]);
                return None;
            }
        };
        goal.reason = reason;
        let limit = goal.turn_limit(goals.settings());
        let (status, why) = if is_met {
            (Status::Complete, String::new())
        } else if let Some(limit) = goal.spent_limit(goals.settings()) {
            (Status::BudgetLimited, limit)
        } else if goal.turns_since_resume() >= limit {
            (Status::BudgetLimited, format!("it has reached its limit of {}", counted(limit as usize, "turn")))
        } else if goal.idle_turns >= MOST_IDLE_TURNS {
            (Status::Paused, format!("nothing changes any more (no file in {MOST_IDLE_TURNS} turns)"))
        } else {
            let note = format!("The goal is not met yet. {}.\n{output}", goal.reason);
            goals.store_or_warn(goal);
            return Some(Message::shown_note(GOAL, note.trim_end()));
        };
        goals.conclude(goal, status, why, &doubts);
        None
    }
}

impl Drop for Pursuit {
    /// What an interrupted turn has used counts after a resume too.
    fn drop(&mut self) {
        self.charge(0);
        if let Some(goal) = self.goals.active() {
            self.goals.store_or_warn(goal);
        }
    }
}
