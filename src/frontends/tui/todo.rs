//! The todo list: whole in a card, and its next tasks above the draft.

use ratatui::text::Line;

use super::layout::Lines;
use super::theme::Ink;
use crate::conversation::todo::{Phase, Task, TaskStatus};

const NEXT_TASKS: usize = 3;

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

/// Nothing once every task is closed.
pub fn open(phases: &[Phase]) -> Lines {
    let tasks = phases.iter().flat_map(|phase| &phase.tasks);
    let is_open = |task: &&Task| !matches!(task.status, TaskStatus::Completed | TaskStatus::Abandoned);
    let mut open: Vec<_> = tasks.clone().filter(is_open).collect();
    open.sort_by_key(|task| task.status != TaskStatus::InProgress);
    let total = tasks.count();
    let heading = (!open.is_empty()).then(|| Ink::Dim.line(format!("  Todo · {} of {total} left", open.len())));
    heading.into_iter().chain(open.into_iter().take(NEXT_TASKS).map(row)).collect()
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
