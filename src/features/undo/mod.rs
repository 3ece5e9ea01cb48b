//! Taking a turn back: its files, and the conversation with them.

mod checkpoints;
pub mod diff;
pub mod preview;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use self::checkpoints::{Checkpoints, RecordedAgent};
use self::preview::Report;
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::conversation::message::{Message, text_of};
use crate::dialect::real_call;
use crate::session::{Checkpoint, Entry, Kind, Position, Session, Title, Undo, own_words};
use crate::shell::Line;
use crate::workspace::changes::{Direction, Plan, Record, Repository};

pub const LEAD_OF_REDO: &str = "The conversation returns to where it was before the undo.";
const UNRECORDED: &str = "it has no record of changes, since it ran in Oh My Pi or with undo.enabled off";

/// A way to another point of the session.
#[derive(Clone)]
pub struct Way {
    /// For an undo, the user's message that is taken back. For a redo, the entry to return to.
    pub point: Position,
    legs: Vec<(Checkpoint, Direction)>,
    /// The turn may have changed files, and nothing says which.
    is_unrecorded: bool,
}

impl Way {
    pub fn of_undo(session: &Session, dirs: &Dirs) -> Result<Self> {
        let prompt = session.positions().into_iter().rfind(|&it| session.kind_at(it) == Kind::User);
        let point = prompt.context("There is no turn to undo.")?;
        let turn = session.positions().after(prompt);
        let checkpoints = turn.iter().rev().filter_map(|it| session.checkpoint_at(it));
        let legs: Vec<_> = checkpoints.map(|checkpoint| (checkpoint, Direction::Back)).collect();
        let messages = turn.iter().filter_map(|it| session.message_at(it)).map(|stored| stored.message);
        Ok(Self { point, is_unrecorded: legs.is_empty() && may_have_changed_files(messages, dirs), legs })
    }

    pub fn of_redo(session: &Session) -> Result<Self> {
        let nothing = "There is nothing to redo. An undo can be reversed until the next message; /tree goes anywhere.";
        let Undo { from, restore } = session.latest_undo().context(nothing)?;
        let legs = restore.map(|id| (Checkpoint { id, failure: None }, Direction::Back)).into_iter().collect();
        Ok(Self { point: session.position_of(&from).context(nothing)?, legs, is_unrecorded: false })
    }

    pub fn lead_of_undo(&self, session: &Session) -> String {
        let prompt = session.message_at(self.point).map(|stored| text_of(stored.message.parts())).unwrap_or_default();
        format!("The conversation goes back to before: {}", Title::new(own_words(&prompt), false).text)
    }

    /// Takes back the turns that do not lead to `point`, and brings back those that do.
    pub fn to(session: &Session, point: Position) -> Self {
        let path = session.line_to(session.destination(point));
        let elsewhere = session.all_positions().rev().filter(|&it| !path.contains(it));
        let legs = elsewhere.map(|it| (it, Direction::Back)).chain(path.iter().map(|it| (it, Direction::Forward)));
        let legs = legs.filter_map(|(it, way)| Some((session.checkpoint_at(it)?, way))).collect();
        Self { point, legs, is_unrecorded: false }
    }

    /// What is at or below a path of `kept` stays as it is. This blocks.
    pub fn plan(&self, repository: &Arc<Repository>, kept: &[PathBuf]) -> Result<Plan> {
        ensure!(!self.is_unrecorded, UNRECORDED);
        let mut records = Vec::new();
        for (checkpoint, direction) in &self.legs {
            match (record_of(checkpoint, repository), direction) {
                (Ok(record), _) if record.is_undone == (*direction == Direction::Back) => {}
                (Ok(record), _) => records.push((record, *direction)),
                // Without a record it cannot have been taken back.
                (Err(_), Direction::Forward) => {}
                (Err(error), Direction::Back) => return Err(error),
            }
        }
        let plan = repository.plan(&records, kept)?;
        if let Some(gap) = plan.gaps.first().filter(|_| !plan.changes_anything() && kept.is_empty()) {
            bail!("its checkpoint failed: {gap}");
        }
        Ok(plan)
    }
}

/// The repository of the session's workspace, which leaves out the files of all sessions.
pub fn repository_of(session: &Session, dirs: &Dirs, settings: &Settings) -> Repository {
    Repository::of(dirs, settings).without(session.own_files())
}

/// A turn that calls any other tool gets a record, be it empty. So one that has none was not recorded.
fn changes_no_files(tool: &str) -> bool {
    const NAMES: [&str; 14] = [
        "ask",
        "ast_grep",
        "find",
        "glob",
        "grep",
        "hub",
        "irc",
        "jobs",
        "learn",
        "read",
        "search",
        "todo",
        "todo_write",
        "web_search",
    ];
    NAMES.contains(&tool)
}

fn may_have_changed_files(turn: impl Iterator<Item = Arc<Message>>, dirs: &Dirs) -> bool {
    let mut harmless = HashSet::new();
    for message in turn {
        match &*message {
            Message::Assistant(reply) => {
                let calls = reply.calls().map(real_call);
                let reading = calls.filter(|call| Line::of_call(call, dirs).is_some_and(|it| it.only_reads()));
                harmless.extend(reading.map(|call| call.id));
            }
            Message::ToolResult(result) if result.was_refused() || changes_no_files(&result.tool_name) => {}
            Message::ToolResult(result) if !harmless.contains(&result.tool_call_id) => return true,
            _ => {}
        }
    }
    false
}

pub fn refusal(why: &anyhow::Error) -> String {
    format!("The turn's files cannot be restored: {why:#}. Nothing was changed. /tree moves the conversation alone.")
}

fn record_of(checkpoint: &Checkpoint, repository: &Arc<Repository>) -> Result<Record> {
    repository.record(id_of(checkpoint)?)
}

fn id_of(checkpoint: &Checkpoint) -> Result<&str> {
    match &checkpoint.failure {
        Some(failure) => Err(anyhow!("its checkpoint failed: {failure}")),
        None => Ok(&checkpoint.id),
    }
}

/// Changes the files. `from` is where the conversation was, if `/redo` is to lead there. `record` gets the entry that
/// says so once the restore can survive a kill. This blocks.
pub fn restore(
    repository: &Repository,
    plan: &Plan,
    from: Option<String>,
    record: impl FnOnce(Option<Entry>) -> Result<()>,
) -> Result<Report> {
    let restoring =
        plan.is_needed().then(|| repository.begin_restore(plan)).transpose().context("No file was changed")?;
    let restore = restoring.as_ref().map(|restoring| restoring.id.clone());
    let stored = record(from.map(|from| Entry::Undo(Undo { from, restore })));
    let outcome = restoring.map(|restoring| repository.carry_out(plan, restoring)).transpose()?.unwrap_or_default();
    stored.map(|()| Report::of(repository, plan, &outcome))
}

/// Finishes or reverses a restore that was cut off. This blocks.
pub fn recover(repository: &Repository, pending: Record, direction: Direction) -> Result<Report> {
    let (plan, restoring) = repository.resume_restore(pending, direction)?;
    Ok(Report::of(repository, &plan, &repository.carry_out(&plan, restoring)?))
}

/// Where the conversation was before this restore, if it moved for it.
pub fn point_before(session: &Session, pending: &Record) -> Option<Position> {
    session.position_of(&session.latest_undo().filter(|undo| undo.restore.as_ref() == Some(&pending.id))?.from)
}
