//! What must hold before the model may stop, and what the user is shown whatever the model says.

mod commands;
mod edits;
mod evidence;
mod signs;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::evidence::Evidence;
use self::evidence::is_open;
use self::signs::Doubt;
use crate::base::text::tail;
use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Reply};
use crate::conversation::todo::{Task, TaskStatus};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::ToolContext;
use crate::protocol::event::{CONTRACT_NOTE, Event, Level};
use crate::tools::Builtins;

const MOST_RETURNS: u32 = 2;
const VERIFY_LIMIT: Duration = Duration::from_secs(30 * 60);
const OUTPUT_BYTES: usize = 4000;
const MOST_LISTED: usize = 12;

pub struct Contracts {
    pub evidence: Arc<Evidence>,
    pub builtins: Arc<Builtins>,
    pub settings: Arc<Settings>,
    pub events: Events,
    /// While this holds, stopping is no claim to be done: the model is planning, or waits for its agents.
    pub is_suspended: Box<dyn Fn() -> bool + Send + Sync>,
    pub can_run_commands: bool,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    returns: u32,
    /// The last demand. A model that has answered it and done nothing gains nothing from hearing it again.
    demanded: (String, u64),
    /// The count of changes at which `contracts.verify` last failed, and what it said.
    failed: Option<(u64, String)>,
}

impl Contracts {
    pub fn begin_turn(&self) {
        self.begin(true);
    }

    fn begin(&self, carries_on: bool) {
        self.evidence.begin(&self.builtins.todos(), carries_on);
        *self.state() = State::default();
    }

    /// Shows what remains of the turn that has ended, and begins the next.
    pub fn settle(&self, was_interrupted: bool) {
        let mut lines = Vec::new();
        let is_on = |key| self.settings.get(key);
        let turn = self.evidence.turn();
        let mut is_partial = false;
        let tasks = turn.todos.as_deref().unwrap_or_default();
        let with_reason =
            |task: &Task| format!("{} ({})", task.content, task.blocker.as_deref().unwrap_or("no reason given"));
        let became = |status| {
            tasks.iter().filter(move |task| task.status == status).filter(|task| turn.promised.contains(&task.content))
        };
        if is_on(keys::CONTRACTS_TODOS) && !was_interrupted {
            lines.extend(tasks.iter().filter(|task| is_open(task)).map(|task| format!("still open: {}", task.content)));
            is_partial = !lines.is_empty();
            lines.extend(became(TaskStatus::Blocked).map(|task| format!("blocked: {}", with_reason(task))));
        }
        let blocked = if is_partial { 0 } else { lines.len() };
        if is_on(keys::CONTRACTS_CHECKS) && !was_interrupted && !turn.unverified.is_empty() {
            let why = if self.state().failed.is_some() { "contracts.verify fails" } else { "no check has passed" };
            lines.push(format!("{why} since the change of {}", listed(turn.unverified.iter().cloned(), ", ")));
        }
        if is_on(keys::CONTRACTS_DISCLOSE) {
            lines.extend(became(TaskStatus::Abandoned).map(|task| format!("dropped: {}", with_reason(task))));
            let is_gone =
                |content: &&String| turn.todos.is_some() && tasks.iter().all(|task| task.content != **content);
            lines.extend(
                turn.promised.iter().filter(is_gone).map(|content| format!("taken off the list unfinished: {content}")),
            );
            lines.extend(turn.doubts.iter().filter(|(_, count)| **count > 0).map(|(doubt, _)| match doubt {
                Doubt::DeletedFile(path) => format!("tests deleted: {path}"),
                Doubt::DeletedTest(name) => format!("test deleted: {name}"),
                Doubt::Skip(path, text) => format!("test switched off in {path}: {text}"),
                Doubt::Stub(path, text) => format!("stub added in {path}: {text}"),
            }));
        }
        drop(turn);
        if !lines.is_empty() {
            let word = if blocked == lines.len() { "Blocked" } else { "Partial" };
            self.events.notice(Level::Warning, format!("{word}:\n- {}", listed(lines.into_iter(), "\n- ")));
            if is_on(keys::CONTRACTS_STRICT) {
                self.events.send(Event::ContractUnmet);
            }
        }
        self.begin(was_interrupted);
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.state.lock()
    }

    fn todo_demand(&self) -> Option<String> {
        let turn = self.evidence.turn();
        let tasks = turn.todos.as_ref().filter(|_| self.settings.get(keys::CONTRACTS_TODOS))?;
        let lacks_reason = |task: &Task| {
            matches!(task.status, TaskStatus::Blocked | TaskStatus::Abandoned)
                && task.blocker.is_none()
                && turn.promised.contains(&task.content)
        };
        let open = listed(
            tasks.iter().filter(|task| is_open(task) || lacks_reason(task)).map(|task| format!("{:?}", task.content)),
            ", ",
        );
        (!open.is_empty()).then(|| {
            format!("These todo items are not settled: {open}. Finish them, or `block` or `drop` each with a `reason`.")
        })
    }

    /// A project's check is meant from the folder whose settings name it.
    fn verify_folder(&self) -> Option<PathBuf> {
        let file = self.settings.origin(keys::CONTRACTS_VERIFY.into())?;
        let folders = self.evidence.dirs.project_folders();
        folders.into_iter().find(|folder| file.parent() == Some(&folder.join(".omp"))).map(PathBuf::from)
    }

    async fn check_demand(&self) -> Option<String> {
        let (files, changes) = {
            let turn = self.evidence.turn();
            (listed(turn.unverified.iter().cloned(), ", "), turn.changes)
        };
        if files.is_empty() || !self.settings.get(keys::CONTRACTS_CHECKS) {
            return None;
        }
        let Some(command) = self.settings.get(keys::CONTRACTS_VERIFY).filter(|command| !command.trim().is_empty())
        else {
            let demand = format!(
                "No check has passed since the change of {files}. Run the project's tests or build, or say why you cannot."
            );
            return self.can_run_commands.then_some(demand);
        };
        if let Some((_, demand)) = self.state().failed.clone().filter(|(at, _)| *at == changes) {
            return Some(demand);
        }
        self.events.notice(Level::Info, format!("Verifying: {command}"));
        let context =
            ToolContext { call_id: String::new(), cancel: CancellationToken::new(), events: Events::unheard() };
        let check = self.builtins.shell.run_check(&command, self.verify_folder(), &context);
        let output = match tokio::time::timeout(VERIFY_LIMIT, check).await {
            Ok(Ok(run)) if run.exit_code == Some(0) => {
                self.evidence.turn().unverified.clear();
                self.state().failed = None;
                return None;
            }
            Ok(Ok(run)) => run.output,
            Ok(Err(error)) => format!("{error:#}"),
            Err(_) => format!("It did not end within {} minutes.", VERIFY_LIMIT.as_secs() / 60),
        };
        let demand = format!(
            "The project's check, `{command}`, fails. Mend that, or say why you cannot.\n{}",
            tail(output.trim(), OUTPUT_BYTES)
        );
        self.state().failed = Some((changes, demand.clone()));
        Some(demand)
    }
}

fn listed(items: impl Iterator<Item = String>, separator: &str) -> String {
    let mut items: Vec<_> = items.collect();
    let more = items.split_off(items.len().min(MOST_LISTED)).len();
    items.extend((more > 0).then(|| format!("and {more} more")));
    items.join(separator)
}

#[async_trait]
impl Hook for Contracts {
    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        if (self.is_suspended)() {
            return None;
        }
        let check = self.check_demand().await;
        let todo = self.todo_demand();
        let is_repeatable = todo.is_some();
        let demand = (Vec::from_iter(todo.into_iter().chain(check)).join("\n"), self.evidence.turn().changes);
        let mut state = self.state();
        if demand.0.is_empty() || state.returns >= MOST_RETURNS || (state.demanded == demand && !is_repeatable) {
            drop(state);
            self.settle(false);
            return None;
        }
        state.returns += 1;
        state.demanded = demand.clone();
        Some(Message::shown_note(CONTRACT_NOTE, demand.0))
    }
}
