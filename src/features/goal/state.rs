//! A goal as the journal stores it.

use serde::{Deserialize, Serialize};

use crate::base::text::{counted, short_count};
use crate::config::{Settings, keys};

/// Each change of it is a journal entry, so it follows the branch, and outlasts a compaction and a resume.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Goal {
    pub objective: String,
    /// If there is one, it alone decides.
    pub command: Option<String>,
    pub status: Status,
    /// Why it last did not hold, or why it has stopped.
    pub reason: String,
    pub used: Used,
    /// What had been used when it was last resumed, from which its limits count.
    pub used_at_resume: Used,
    /// These two take the place of the settings.
    pub max_turns: Option<u32>,
    pub max_cost: Option<f64>,
    /// For all of its life, as in Oh My Pi.
    pub token_budget: Option<u64>,
    /// How many of its last turns have changed no file.
    pub idle_turns: u32,
    /// How many receipts and checkpoints the branch had when it was set.
    pub earlier_receipts: usize,
    pub earlier_checkpoints: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Used {
    pub turns: u32,
    /// US dollars.
    pub cost: f64,
    pub tokens: u64,
}

/// The names are Oh My Pi's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Active,
    Paused,
    BudgetLimited,
    Complete,
    #[default]
    Dropped,
}

impl Goal {
    pub fn turn_limit(&self, settings: &Settings) -> u32 {
        self.max_turns.unwrap_or_else(|| settings.get(keys::GOAL_MAX_TURNS))
    }

    fn cost_limit(&self, settings: &Settings) -> Option<f64> {
        self.max_cost.or_else(|| settings.get(keys::GOAL_MAX_COST))
    }

    pub fn turns_since_resume(&self) -> u32 {
        self.used.turns - self.used_at_resume.turns.min(self.used.turns)
    }

    /// The limit of cost or tokens that it has reached.
    pub fn spent_limit(&self, settings: &Settings) -> Option<String> {
        let cost = self.cost_limit(settings).filter(|limit| self.used.cost - self.used_at_resume.cost >= *limit);
        let tokens = self.token_budget.filter(|budget| self.used.tokens >= *budget);
        let cost = cost.map(|limit| format!("it has reached its cost limit of ${limit}"));
        cost.or(tokens.map(|budget| format!("it has used its budget of {budget} tokens")))
    }

    /// As in `3 turns, $0.120`.
    pub fn usage(&self) -> String {
        format!("{}, ${:.3}", counted(self.used.turns as usize, "turn"), self.used.cost)
    }

    pub fn describe(&self, settings: &Settings) -> String {
        let decider =
            self.command.as_ref().map_or("a model, from the receipts".into(), |command| format!("`{command}`"));
        let mut limits = counted(self.turn_limit(settings) as usize, "turn");
        limits.extend(self.cost_limit(settings).map(|limit| format!(", ${limit}")));
        limits.extend(self.token_budget.map(|budget| format!(", {} tokens", short_count(budget))));
        let mut text = format!(
            "Goal ({}): {}\n  decided by {decider}\n  used: {}, {} tokens\n  limits: {limits}",
            <&str>::from(self.status),
            self.objective,
            self.usage(),
            short_count(self.used.tokens)
        );
        text.extend((!self.reason.is_empty()).then(|| format!("\n  last: {}", self.reason)));
        text
    }
}
