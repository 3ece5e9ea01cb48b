//! Notices a model that makes the same calls and gets the same results, turn after turn.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use regex::Regex;
use serde_json::Value;

use super::History;
use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Part, Reply, ToolCall, ToolResult};
use crate::interfaces::hook::{Hook, Objection};
use crate::interfaces::tool::Tier;
use crate::tools::canonical_name;

/// In turns.
const LONGEST_CYCLE: usize = 5;
/// A command that sleeps for less is not waiting for anything.
const SHORTEST_SLEEP: Duration = Duration::from_millis(1000);

/// What differs between two runs of a command that did the same. Other numbers may be progress, and stay.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
          artifact://\d+ | \b[jJ]ob\ \d+ | \b(?:pid|PID)[\ :=]+\d+ | \b0x[0-9a-f]{6,}
        | \d\d:\d\d:\d\d (?:[.,]\d+)?
        | \b (?: \d+ (?:\.\d+)? \ ? (?: (?:[num]|(?u:µ))?s | m | secs? | (?:milli)?seconds? ) )+ \b
        | (?i: duration | elapsed ) \w* [\ :="]+ [\d.]+
    "#;
    Regex::new(pattern).expect("valid")
});

/// Tells the model once a turn, or a short cycle of turns, has come `model.toolCallLoopGuard.threshold` times, and
/// stops the run at twice as many. It lives for one run.
pub struct LoopGuard {
    settings: Arc<Settings>,
    history: Arc<dyn History>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The calls of the latest reply that have no result yet, by id.
    calls: HashMap<String, ToolCall>,
    turn: Turn,
    has_waited: bool,
    cycles: Cycles,
}

/// The name of each call's tool, with a digest of the call and its result. Their order does not matter.
type Turn = BTreeSet<(String, u64)>;

impl LoopGuard {
    pub fn new(settings: Arc<Settings>, history: Arc<dyn History>) -> Self {
        Self { settings, history, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn is_exempt(&self, tool: &str) -> bool {
        let exempt = self.settings.get(keys::LOOP_GUARD_EXEMPT);
        exempt.iter().any(|name| canonical_name(name) == canonical_name(tool))
    }
}

#[async_trait]
impl Hook for LoopGuard {
    /// What the user says may well be a reason to try again.
    async fn accompany(&self, input: &[Arc<Message>]) -> Vec<Message> {
        if input.iter().any(|message| message.has_user_words()) {
            *self.state() = State::default();
        }
        Vec::new()
    }

    async fn before_request(&self) -> Result<()> {
        let mut state = self.state();
        let turn = std::mem::take(&mut state.turn);
        if std::mem::take(&mut state.has_waited) || turn.is_empty() {
            state.cycles = Cycles::default();
            return Ok(());
        }
        state.cycles.push(turn);
        // It takes two to repeat.
        let threshold = self.settings.get(keys::LOOP_GUARD_THRESHOLD).max(2);
        if let Some(calls) = state.cycles.just_repeated(2 * threshold) {
            bail!(
                "Stopped: the model called {calls} {} times with the same arguments and results, despite a reminder. \
                 Give it a hint, or try another model. If that is meant, see the setting {}.",
                2 * threshold,
                keys::LOOP_GUARD_EXEMPT.name
            );
        }
        let Some(calls) = state.cycles.just_repeated(threshold) else { return Ok(()) };
        let note = include_str!("loop-note.md").trim().replace("{repeats}", &threshold.to_string());
        self.history.record(Arc::new(Message::shown_note("omp.loop", note.replace("{calls}", &calls))))
    }

    /// The calls have their real names here, and no labels that the model could vary.
    async fn after_reply(&self, reply: &Reply) -> Option<Objection> {
        self.state().calls = reply.calls().map(|call| (call.id.clone(), call.clone())).collect();
        None
    }

    fn after_tool(&self, result: &mut ToolResult, _: Option<Tier>) {
        let mut state = self.state();
        let Some(call) = state.calls.remove(&result.tool_call_id) else { return };
        if is_waiting(&call, result) {
            state.has_waited = true;
        } else if self.settings.get(keys::LOOP_GUARD_ENABLED) && !self.is_exempt(&call.name) {
            let digest = digest(&call, result);
            state.turn.insert((call.name, digest));
        }
    }
}

/// Whether the call waited for something that goes on by itself. A job that has ended is nothing to wait for.
fn is_waiting(call: &ToolCall, result: &ToolResult) -> bool {
    static SLEEP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?-u)\bsleep\s").expect("valid"));
    let argument = |name| call.arguments.get(name).and_then(Value::as_str).unwrap_or_default();
    match (&*call.name, argument("op"), argument("action")) {
        ("bash", ..) => result.details().wall_time() >= Some(SHORTEST_SLEEP) && SLEEP.is_match(argument("command")),
        _ if result.is_error => false,
        ("jobs", "wait" | "output", _) => result.details().exit_code().is_none(),
        ("jobs", "list", _) => result.details().has_running_jobs(),
        ("irc", "wait", _) | ("browser" | "computer", _, "wait") | ("debug", _, "continue") => true,
        _ => false,
    }
}

fn digest(call: &ToolCall, result: &ToolResult) -> u64 {
    let mut hasher = DefaultHasher::new();
    // A map's hash does not depend on the order of its keys.
    call.arguments.hash(&mut hasher);
    for part in &result.content {
        match part {
            Part::Text { text } => NOISE.replace_all(text, "").hash(&mut hasher),
            Part::Image(image) => image.data.hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// The latest turns, and for how long they have been going round.
#[derive(Default)]
struct Cycles {
    /// The newest comes first.
    latest: VecDeque<Turn>,
    /// At index `n`, how many turns in a row have been the same as the one `n + 1` turns before.
    streaks: [usize; LONGEST_CYCLE],
}

impl Cycles {
    fn push(&mut self, turn: Turn) {
        for (streak, earlier) in self.streaks.iter_mut().zip(&self.latest) {
            *streak = if *earlier == turn { *streak + 1 } else { 0 };
        }
        self.latest.push_front(turn);
        self.latest.truncate(LONGEST_CYCLE);
    }

    /// The names of the tools, if the latest turn has completed a cycle for exactly the `times`-th time.
    fn just_repeated(&self, times: usize) -> Option<String> {
        let length = (1..=LONGEST_CYCLE).find(|length| self.streaks[length - 1] == length * (times - 1))?;
        let tools: BTreeSet<_> =
            self.latest.iter().take(length).flatten().map(|(tool, _)| format!("`{tool}`")).collect();
        Some(Vec::from_iter(tools).join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timings_are_noise_but_counts_are_not() {
        let is_same = |a, b| NOISE.replace_all(a, "") == NOISE.replace_all(b, "");
        for (a, b) in [
            ("1 failed in 0.31s", "1 failed in 12.07s"),
            ("real\t0m0.003s", "real\t1m2.100s"),
            ("took 950µs (3 ms)", "took 1.2ms (14 ms)"),
            ("2030-01-02T09:15:00.123Z down", "2030-01-02T09:15:07.900Z down"),
            ("# duration_ms 41.5", "# duration_ms 39.25"),
            ("see artifact://9. Started job 3.", "see artifact://10. Started job 4."),
            ("<Lamp at 0x7f3a9c0012d0>", "<Lamp at 0x7f11aa0045e0>"),
        ] {
            assert!(is_same(a, b), "{a}");
        }
        for (a, b) in
            [("3 failed in 1s", "2 failed in 1s"), ("7", "8"), ("41% done", "42% done"), ("3 steps", "4 steps")]
        {
            assert!(!is_same(a, b), "{a}");
        }
    }
}
