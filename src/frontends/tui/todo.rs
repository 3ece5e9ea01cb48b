//! The todo list: above the draft while it has open tasks, and in the transcript when it is made and finished.

use ratatui::text::Line;

use super::layout::Lines;
use super::theme::Ink;
use crate::conversation::todo::{Phase, Task, TaskStatus, tasks};

const FEWEST_SHOWN: usize = 3;
const MOST_SHOWN: usize = 8;

pub fn whole(phases: &[Phase]) -> Lines {
    let mut rows = Vec::new();
    for phase in phases {
        if phases.len() > 1 {
            rows.push(Ink::Strong.line(format!("  {}", phase.name)));
        }
        rows.extend(phase.tasks.iter().map(row));
    }
    rows
}

/// Whether the step from one list to the next has made a list, or has finished one.
pub fn is_milestone(before: &[Phase], after: &[Phase]) -> bool {
    let is_new = tasks(after).all(|task| tasks(before).all(|earlier| earlier.content != task.content));
    let is_finished = |phases| tasks(phases).all(Task::is_closed);
    tasks(after).next().is_some() && (is_new || (is_finished(after) && !is_finished(before)))
}

/// The next tasks, for a window of `height` rows. Nothing once every task is closed.
pub fn open(phases: &[Phase], height: usize) -> Lines {
    let mut open: Vec<_> = tasks(phases).filter(|task| !task.is_closed()).collect();
    open.sort_by_key(|task| task.status != TaskStatus::InProgress);
    let total = tasks(phases).count();
    let heading = (!open.is_empty()).then(|| Ink::Dim.line(format!("  Todo · {} of {total} left", open.len())));
    let shown = (height / 7).clamp(FEWEST_SHOWN, MOST_SHOWN);
    heading.into_iter().chain(open.into_iter().take(shown).map(row)).collect()
}

fn row(task: &Task) -> Line<'static> {
    let (mark, mark_ink, ink) = match task.status {
        TaskStatus::Pending => ('☐', Ink::Dim, Ink::Plain),
        TaskStatus::InProgress => ('▸', Ink::Accent, Ink::Plain),
        TaskStatus::Completed => ('☑', Ink::Success, Ink::Output),
        TaskStatus::Abandoned => ('☒', Ink::Dim, Ink::Output),
        TaskStatus::Blocked => ('!', Ink::Error, Ink::Failure),
    };
    let blocker = task.blocker.as_ref().map(|blocker| format!(" ({blocker})")).unwrap_or_default();
    vec![mark_ink.span(format!("  {mark} ")), ink.span(format!("{}{blocker}", task.content))].into()
}
