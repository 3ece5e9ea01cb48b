//! Taking a turn back: its files, and the conversation with them.

pub mod diff;
mod keeper;
pub mod preview;

use anyhow::{Context, Result, anyhow};

pub(super) use self::keeper::Keeper;
use crate::backends::checkpoints::{Direction, Plan, Record, Repository};
use crate::base::message::text_of;
use crate::session::{Checkpoint, Entry, Kind, Position, Session, Title, Undo, own_words};

pub const LEAD_OF_REDO: &str = "The conversation returns to where it was before the undo.";

/// A way to another point of the session.
pub struct Way {
    /// For an undo, the user's message that is taken back. For a redo, the entry to return to.
    pub point: Position,
    pub(super) legs: Vec<(Checkpoint, Direction)>,
}

impl Way {
    pub fn of_undo(session: &Session) -> Result<Self> {
        let prompt = session.positions().into_iter().rfind(|&it| session.kind_at(it) == Kind::User);
        let point = prompt.context("There is no turn to undo.")?;
        let since = session.positions().after(prompt).into_iter().rev().filter_map(|it| session.checkpoint_at(it));
        Ok(Self { point, legs: since.map(|it| (it, Direction::Back)).collect() })
    }

    pub fn of_redo(session: &Session) -> Result<Self> {
        let nothing = "There is nothing to redo. An undo can be reversed until the next message; /tree goes anywhere.";
        let Undo { from, restore } = session.latest_undo().context(nothing)?;
        let legs = restore.map(|id| (Checkpoint { id, failure: None }, Direction::Back)).into_iter().collect();
        Ok(Self { point: session.position_of(&from).context(nothing)?, legs })
    }

    pub fn lead_of_undo(&self, session: &Session) -> String {
        let prompt = session.message_at(self.point).map(|stored| text_of(stored.message.parts())).unwrap_or_default();
        format!("The conversation goes back to before: {}", Title::new(own_words(&prompt), false).text)
    }

    /// Takes back the turns that do not lead to `point`, and brings back those that do.
    pub(super) fn to(session: &Session, point: Position) -> Self {
        let path = session.line_to(session.destination(point));
        let elsewhere = session.all_positions().rev().filter(|&it| !path.contains(it));
        let legs = elsewhere.map(|it| (it, Direction::Back)).chain(path.iter().map(|it| (it, Direction::Forward)));
        Self { point, legs: legs.filter_map(|(it, way)| Some((session.checkpoint_at(it)?, way))).collect() }
    }

    /// This blocks.
    pub fn plan(&self, repository: &Repository) -> Result<Plan> {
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
        repository.plan(&records)
    }
}

pub fn refusal(why: anyhow::Error) -> anyhow::Error {
    anyhow!("The turn's files cannot be restored: {why:#}. Nothing was changed. /tree moves the conversation alone.")
}

fn record_of(checkpoint: &Checkpoint, repository: &Repository) -> Result<Record> {
    match &checkpoint.failure {
        Some(failure) => Err(anyhow!("its checkpoint failed: {failure}")),
        None => repository.closed_record(&checkpoint.id),
    }
}

/// Changes the files, and returns what to tell the user. `from` is where the conversation was, if `/redo` is to lead
/// there. `record` gets the entry that says so once the restore can survive a kill. This blocks.
pub fn restore(
    repository: &Repository,
    plan: &Plan,
    from: Option<String>,
    record: impl FnOnce(Option<Entry>) -> Result<()>,
) -> Result<String> {
    let restore = plan.is_needed().then(|| repository.begin(plan)).transpose().context("No file was changed")?;
    let stored = record(from.map(|from| Entry::Undo(Undo { from, restore: restore.clone() })));
    let failures = restore.map(|_| repository.carry_out(plan)).transpose()?.unwrap_or_default();
    stored.map(|()| preview::outcome(repository, plan, &failures))
}

/// Finishes or reverses a restore that was cut off. This blocks.
pub fn recover(repository: &Repository, pending: &Record, direction: Direction) -> Result<String> {
    let plan = repository.recovery(pending, direction)?;
    Ok(preview::outcome(repository, &plan, &repository.carry_out(&plan)?))
}

/// Where the conversation was before this restore, if it moved for it.
pub fn point_before(session: &Session, pending: &Record) -> Option<Position> {
    session.position_of(&session.latest_undo().filter(|undo| undo.restore.as_ref() == Some(&pending.id))?.from)
}
