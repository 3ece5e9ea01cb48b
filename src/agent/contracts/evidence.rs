//! What the calls of a turn show, whatever the model says of them. Every agent in the workspace adds to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::commands::{self, Effects};
use super::edits::{self, Edit};
use super::signs::{self, Doubt};
use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::conversation::details::Details;
use crate::conversation::message::{ToolCall, ToolResult, text_of};
use crate::conversation::todo::{Phase, Task, TaskStatus};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tier, Tool};
use crate::shell::Line;
use crate::workspace::changes::{Origin, Repository, Step};

pub struct Evidence {
    pub(super) dirs: Dirs,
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
    pub doubts: BTreeMap<Doubt, i32>,
    /// Files made in this turn, whose loss is none.
    created: BTreeSet<String>,
    /// Unverified when the last turn was cut short. It counts again if this one goes on working.
    carried: BTreeSet<String>,
    running: HashMap<String, Begun>,
    /// Checks in the background, by job.
    jobs: HashMap<u64, Begun>,
}

struct Begun {
    call: ToolCall,
    line: Line,
    /// The count of changes then.
    changes: u64,
}

impl Begun {
    fn argument(&self, name: &str) -> &str {
        self.call.arguments.get(name).and_then(Value::as_str).unwrap_or_default()
    }
}

pub(super) fn is_open(task: &Task) -> bool {
    matches!(task.status, TaskStatus::Pending | TaskStatus::InProgress)
}

impl Evidence {
    pub fn new(dirs: Dirs, settings: Arc<Settings>) -> Self {
        Self { dirs, settings, turn: Mutex::default() }
    }

    pub(super) fn turn(&self) -> MutexGuard<'_, Turn> {
        self.turn.lock()
    }

    pub(super) fn begin(&self, todos: &[Phase], carries_on: bool) {
        let open = todos.iter().flat_map(|phase| &phase.tasks).filter(|task| is_open(task));
        let mut turn = self.turn();
        let Turn { unverified, carried, running, jobs, changes, .. } = std::mem::take(&mut *turn);
        let carried = carried.into_iter().chain(unverified).filter(|_| carries_on).collect();
        *turn = Turn {
            promised: open.map(|task| task.content.clone()).collect(),
            carried,
            running,
            jobs,
            changes,
            ..Turn::default()
        };
    }

    /// The last turn goes on after all, as with `/retry`.
    pub fn resume(&self) {
        let turn = &mut *self.turn();
        turn.unverified.append(&mut turn.carried);
    }

    /// What a call has changed, from the record of changes. This blocks.
    pub fn saw_step(&self, repository: &Repository, step: &Step) {
        let caller = match &step.origin {
            Origin::FileTool => None,
            Origin::Call { id, .. } if !id.is_empty() => Some(id),
            // A job's changes may be the user's, and a hook's are not the model's.
            _ => return,
        };
        let effects = caller.map(|id| match self.turn().running.get(id) {
            Some(begun) => commands::read(&begun.line, &BTreeSet::new()),
            None => Effects::default(),
        });
        let counts = |edit: &Edit| self.is_code(&edit.path) && effects.as_ref().is_none_or(|it| it.is_work(edit));
        for edit in edits::of(repository, step) {
            if edit.is_deleted() && self.turn().forget(&edit.path) || !counts(&edit) {
                continue;
            }
            let doubts = edit.doubts(repository);
            let mut turn = self.turn();
            turn.changed(&edit.path);
            turn.created.extend(edit.is_new().then(|| edit.path.clone()));
            for (doubt, count) in doubts {
                *turn.doubts.entry(doubt).or_default() += count;
            }
            // A command's own changes come before the check that it ends with.
            if let Some(begun) = caller.and_then(|id| turn.running.get_mut(id)) {
                begun.changes += 1;
            }
        }
    }

    /// The report on a command that ran in the background.
    pub fn saw_job(&self, details: &Value, output: &str) {
        let details = Details(details);
        let ended = details.job_id().filter(|_| details.exit_code().is_some());
        let begun = ended.and_then(|job| self.turn().jobs.remove(&job));
        if let Some(begun) = begun {
            self.saw_check(&begun, details, output);
        }
    }

    fn is_code(&self, path: &str) -> bool {
        !path.contains("://") && self.dirs.resolve(path).starts_with(&self.dirs.cwd) && signs::is_code(Path::new(path))
    }

    fn saw_command(&self, begun: Begun, result: &ToolResult) {
        let mut turn = self.turn();
        let line = commands::read(&begun.line, &turn.unverified);
        let verify = self.settings.get(keys::CONTRACTS_VERIFY);
        if verify.map_or(line.checks, |verify| begun.argument("command").trim() == verify.trim()) {
            match result.details().job_id() {
                Some(job) => _ = turn.jobs.insert(job, begun),
                None => {
                    drop(turn);
                    self.saw_check(&begun, result.details(), &text_of(&result.content));
                }
            }
        }
    }

    fn saw_check(&self, begun: &Begun, details: Details, output: &str) {
        let mut turn = self.turn();
        if turn.changes == begun.changes
            && details.exit_code() == Some(0)
            && !commands::reports_failure(begun.argument("command"), output)
        {
            turn.unverified.clear();
        }
    }
}

impl Turn {
    /// Whether the file was made in this turn, so that deleting it leaves nothing to check or to tell.
    fn forget(&mut self, path: &str) -> bool {
        let was_scratch = self.created.remove(path);
        if was_scratch {
            self.unverified.remove(path);
            self.doubts.retain(|doubt, _| !matches!(doubt, Doubt::Skip(own, _) | Doubt::Stub(own, _) if own == path));
        }
        was_scratch
    }

    fn changed(&mut self, path: &str) {
        self.unverified.insert(path.into());
        self.changes += 1;
    }
}

#[async_trait]
impl Hook for Evidence {
    async fn before_tool(&self, call: &ToolCall, _: &dyn Tool) -> Result<()> {
        if matches!(&*call.name, "bash" | "todo") {
            let line = Line::of_call(call, &self.dirs).unwrap_or_default();
            let begun = Begun { call: call.clone(), line, changes: self.turn().changes };
            self.turn().running.insert(call.id.clone(), begun);
        }
        Ok(())
    }

    fn after_tool(&self, result: &mut ToolResult, ran_as: Option<Tier>) {
        let running = self.turn().running.remove(&result.tool_call_id).filter(|_| ran_as.is_some());
        if ran_as > Some(Tier::Read) {
            self.resume();
        }
        if result.tool_name == "jobs" {
            self.saw_job(&result.details, &text_of(&result.content));
        }
        let Some(begun) = running else { return };
        // The status of a command that was typed into a terminal is not known.
        if result.tool_name == "bash" {
            self.saw_command(begun, result);
        } else if let Some(phases) =
            result.details().phases().filter(|_| !result.is_error && begun.argument("op") != "view")
        {
            let mut turn = self.turn();
            let tasks = Vec::from_iter(phases.into_iter().flat_map(|phase| phase.tasks));
            // A new list for new work gives nothing up.
            if turn.todos.is_none() && begun.argument("op") == "init" {
                turn.promised.clear();
            }
            turn.promised.extend(tasks.iter().filter(|task| is_open(task)).map(|task| task.content.clone()));
            turn.todos = Some(tasks);
        }
    }
}
