//! Guards against two ways in which a model wastes a run. Each lives for one run.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::conversation::message::{Message, Reply, ToolResult};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tier;
use crate::protocol::event::Level;

/// Stops a run in which one tool keeps failing while nothing changes.
#[derive(Default)]
pub struct FailureStreak(Mutex<Streaks>);

#[derive(Default)]
struct Streaks {
    turns_failed: HashMap<String, u32>,
    /// Parallel failures in one turn are one attempt.
    counted_this_turn: HashSet<String>,
}

const FUTILE_TURNS: u32 = 12;

#[async_trait]
impl Hook for FailureStreak {
    async fn before_request(&self) -> Result<()> {
        let mut streaks = self.0.lock();
        streaks.counted_this_turn.clear();
        if let Some((tool, _)) = streaks.turns_failed.iter().find(|(_, turns)| **turns >= FUTILE_TURNS) {
            bail!(
                "Stopped: `{tool}` failed {FUTILE_TURNS} times in a row. Give the model a hint, or try another model."
            );
        }
        Ok(())
    }

    fn after_tool(&self, result: &mut ToolResult, ran_as: Option<Tier>) {
        let mut streaks = self.0.lock();
        if result.is_error {
            let attempt = streaks.counted_this_turn.insert(result.tool_name.clone());
            *streaks.turns_failed.entry(result.tool_name.clone()).or_default() += u32::from(attempt);
        } else if ran_as > Some(Tier::Read) {
            // Something changed, so a test that fails again is not failing in vain.
            streaks.turns_failed.clear();
        } else {
            streaks.turns_failed.remove(&result.tool_name);
        }
    }
}

/// Sends back a model that wrote a tool call as text. Such text never runs.
pub struct CallsAsProse {
    reminders: AtomicU32,
    events: Events,
}

const MOST_REMINDERS: u32 = 2;
const CALL_MARKUP: &[&str] =
    &["<tool_call>", "<function=", "<function_calls>", "<invoke name=", "[TOOL_CALLS]", "<|tool_call", "<｜tool▁call"];

impl CallsAsProse {
    pub fn new(events: Events) -> Self {
        Self { reminders: AtomicU32::new(0), events }
    }
}

#[async_trait]
impl Hook for CallsAsProse {
    async fn before_stop(&self, reply: &Reply) -> Option<Message> {
        if !has_call_markup(&reply.text()) {
            return None;
        }
        if self.reminders.fetch_add(1, Ordering::Relaxed) < MOST_REMINDERS {
            return Some(Message::note("omp.callAsProse", include_str!("call-as-prose.md").trim()));
        }
        let advice = "The model keeps writing tool calls as text, which never run. Check that its server has tool \
            calling on, or use another model.";
        self.events.notice(Level::Warning, advice);
        None
    }
}

/// Markup inside a code fence or backticks is an example.
fn has_call_markup(text: &str) -> bool {
    let mut prose = text.split("```").step_by(2).flat_map(|outside| outside.split('`').step_by(2));
    prose.any(|prose| CALL_MARKUP.iter().any(|markup| prose.contains(markup)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_markup_is_no_call() {
        assert!(has_call_markup("Sure.\n<tool_call>{\"name\": \"bash\"}</tool_call>"));
        assert!(!has_call_markup("Qwen writes `<tool_call>`:\n```xml\n<tool_call>{}</tool_call>\n```\n"));
    }
}
