//! What the calls of a turn show, whatever the model says of them. Every agent in the workspace adds to it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Result;
use async_trait::async_trait;

use super::signs::{self, Doubt};
use crate::base::dirs::Dirs;
use crate::base::hook::Hook;
use crate::base::message::{ToolCall, ToolResult, text_of};
use crate::base::todo::{Phase, Task, TaskStatus, phases_in};
use crate::base::tool::{Tier, Tool};
use crate::config::{Settings, keys};

pub struct Evidence {
    dirs: Dirs,
    settings: Arc<Settings>,
    turn: Mutex<Turn>,
}

#[derive(Default)]
pub(super) struct Turn {
    /// Code that has changed since the last check passed.
    pub unverified: BTreeSet<String>,
    /// Counts changes of code, so that a check covers only those made before it began.
    pub changes: u64,
    /// The todo list, if this turn has worked on it.
    pub todos: Option<Vec<Task>>,
    /// Those that were open at some time in this turn.
    pub promised: BTreeSet<String>,
    /// How many of each were added, less those taken away again.
    pub doubts: Vec<(Doubt, i32)>,
    /// Calls that have begun, with the count of changes then.
    running: HashMap<String, (ToolCall, u64)>,
}

pub(super) fn is_open(task: &Task) -> bool {
    matches!(task.status, TaskStatus::Pending | TaskStatus::InProgress)
}

impl Evidence {
    pub fn new(dirs: Dirs, settings: Arc<Settings>) -> Self {
        Self { dirs, settings, turn: Mutex::default() }
    }

    pub(super) fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock().expect("never poisoned")
    }

    pub(super) fn begin(&self, todos: &[Phase]) {
        let open = todos.iter().flat_map(|phase| &phase.tasks).filter(|task| is_open(task));
        let mut turn = self.turn();
        let running = std::mem::take(&mut turn.running);
        *turn = Turn {
            promised: open.map(|task| task.content.clone()).collect(),
            running,
            changes: turn.changes,
            ..Turn::default()
        };
    }

    /// A unified diff of changes that have been made.
    pub fn saw_patch(&self, diff: &str) {
        let mut turn = self.turn();
        for file in signs::files(diff).into_iter().filter(|file| self.is_code(file.path)) {
            turn.changed(file.path);
            file.doubts().into_iter().for_each(|(doubt, count)| turn.doubt(doubt, count));
        }
    }

    fn is_code(&self, path: &str) -> bool {
        !path.contains("://") && self.dirs.resolve(path).starts_with(&self.dirs.cwd) && signs::is_code(Path::new(path))
    }

    fn saw_command(&self, command: &str, result: &ToolResult, changes_before: u64) {
        let mut turn = self.turn();
        let covers_all = turn.changes == changes_before;
        let (touched, check) =
            signs::read_command(command, &turn.unverified, self.settings.get(keys::CONTRACTS_VERIFY).as_deref());
        for (path, is_removal) in touched.into_iter().filter(|(path, _)| self.is_code(path)) {
            let is_gone = !self.dirs.resolve(&path).exists();
            if is_removal && is_gone && signs::is_test_file(&path) {
                turn.doubt(Doubt::DeletedFile(path.clone()), 1);
            }
            // Scratch files come and go.
            if is_removal && is_gone && turn.unverified.remove(&path) {
                continue;
            }
            turn.changed(&path);
        }
        if check
            && covers_all
            && result.details["exitCode"] == 0
            && !signs::reports_failure(command, &text_of(&result.content))
        {
            turn.unverified.clear();
        }
    }
}

impl Turn {
    fn changed(&mut self, path: &str) {
        self.unverified.insert(path.into());
        self.changes += 1;
    }

    fn doubt(&mut self, doubt: Doubt, count: i32) {
        match self.doubts.iter_mut().find(|(known, _)| *known == doubt) {
            Some((_, sum)) => *sum += count,
            None => self.doubts.push((doubt, count)),
        }
    }
}

#[async_trait]
impl Hook for Evidence {
    async fn before_tool(&self, call: &ToolCall, _: &dyn Tool) -> Result<()> {
        if matches!(&*call.name, "bash" | "todo") {
            let mut turn = self.turn();
            let changes = turn.changes;
            turn.running.insert(call.id.clone(), (call.clone(), changes));
        }
        Ok(())
    }

    fn after_tool(&self, result: &mut ToolResult, ran_as: Option<Tier>) {
        let running = self.turn().running.remove(&result.tool_call_id).filter(|_| ran_as.is_some());
        if let Some(diff) = result.details["diff"].as_str().filter(|_| ran_as > Some(Tier::Read)) {
            self.saw_patch(diff);
        }
        let Some((call, changes_before)) = running else { return };
        let argument = |name: &str| call.arguments.get(name).and_then(|value| value.as_str()).unwrap_or_default();
        if call.name == "bash" {
            self.saw_command(argument("command"), result, changes_before);
        } else if let Some(phases) = phases_in(&result.details).filter(|_| !result.is_error && argument("op") != "view")
        {
            let (mut turn, tasks) = (self.turn(), Vec::from_iter(phases.into_iter().flat_map(|phase| phase.tasks)));
            // A new list for new work gives nothing up.
            if turn.todos.is_none() && argument("op") == "init" {
                turn.promised.clear();
            }
            turn.promised.extend(tasks.iter().filter(|task| is_open(task)).map(|task| task.content.clone()));
            turn.todos = Some(tasks);
        }
    }
}
