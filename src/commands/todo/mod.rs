//! `/todo`: reading and changing the model's list of tasks.

mod checklist;

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::caller::Caller;
use super::panel;
use crate::conversation::message::Message;
use crate::conversation::todo::{DEFAULT_PHASE, Phase, Task, TaskStatus, tasks};
use crate::protocol::dialog::{Document, Draft, Form};
use crate::protocol::event::Event;
use crate::session::Entry;

const LARGEST_LIST: usize = 256 << 10;
const EMPTY: &str = "The todo list is empty.";

pub(super) async fn run(caller: &Caller, words: &str) -> Result<()> {
    let (verb, text) = words.split_once(char::is_whitespace).unwrap_or((words, ""));
    let text = text.trim();
    let mut phases = caller.agent().builtins.todos();
    match &*verb.to_lowercase() {
        "" => return show(caller, phases).await,
        "edit" if text.is_empty() => return edit(caller).await,
        "clear" if text.is_empty() => phases.clear(),
        "add" | "append" => add(&mut phases, text)?,
        "start" => named(&mut phases, text)?.status = TaskStatus::InProgress,
        "done" => named(&mut phases, text)?.status = TaskStatus::Completed,
        "drop" => named(&mut phases, text)?.status = TaskStatus::Abandoned,
        "rm" => {
            let unwanted = named(&mut phases, text)?.content.clone();
            for phase in &mut phases {
                phase.tasks.retain(|task| task.content != unwanted);
            }
        }
        _ => bail!("/todo takes edit or clear, or else add, start, done, drop or rm with a task."),
    }
    replace(caller, phases)
}

async fn show(caller: &Caller, phases: Vec<Phase>) -> Result<()> {
    let list = checklist::describe(&phases);
    let text = if list.is_empty() { EMPTY.into() } else { list };
    if !caller.client.answers {
        panel::show(caller, text);
        return Ok(());
    }
    let document = Document { title: "Todo".into(), text, form: Form::Markdown, ..Document::default() };
    if caller.events.ask(document.with_actions(&[('e', "edits")])).await.is_some() {
        edit(caller).await?;
    }
    Ok(())
}

async fn edit(caller: &Caller) -> Result<()> {
    ensure!(caller.client.answers, "A headless run has no editor. Use /todo add, done or rm.");
    let recorder = caller.agent().recorder.clone();
    let shown = caller.agent().builtins.todos();
    let mut title = checklist::LEGEND.to_owned();
    let mut text = checklist::write(&shown);
    while let Some(edited) = caller.events.ask(Draft { title, text, limit: LARGEST_LIST, budget: None }).await {
        match checklist::read(&edited) {
            Ok(wanted) => {
                ensure!(
                    Arc::ptr_eq(&recorder, &caller.agent().recorder),
                    "This is another session now. You wrote:\n{edited}"
                );
                return replace(caller, merged(wanted, &shown, &caller.agent().builtins.todos()));
            }
            Err(error) => title = format!("{error:#}"),
        }
        text = edited;
    }
    Ok(())
}

/// The user's list, with what the model has done since it was `shown` wherever the user has changed nothing.
fn merged(mut wanted: Vec<Phase>, shown: &[Phase], current: &[Phase]) -> Vec<Phase> {
    for phase in &mut wanted {
        for task in phase.tasks.iter_mut().filter(|task| tasks(shown).any(|before| before == *task)) {
            if let Some(now) = tasks(current).find(|now| now.content == task.content) {
                task.clone_from(now);
            }
        }
    }
    for phase in current {
        for task in &phase.tasks {
            if tasks(shown).chain(tasks(&wanted)).all(|known| known.content != task.content) {
                put(&mut wanted, &phase.name, task.clone());
            }
        }
    }
    wanted
}

fn put(phases: &mut Vec<Phase>, name: &str, task: Task) {
    match phases.iter_mut().rfind(|phase| phase.name == name) {
        Some(phase) => phase.tasks.push(task),
        None => phases.push(Phase { name: name.into(), tasks: vec![task] }),
    }
}

fn add(phases: &mut Vec<Phase>, text: &str) -> Result<()> {
    ensure!(!text.is_empty(), "Say what to add, as in `/todo add Update the docs`.");
    ensure!(tasks(phases).all(|task| task.content != text), "There is such a task already.");
    let last = phases.last().map_or(DEFAULT_PHASE.into(), |phase| phase.name.clone());
    put(phases, &last, Task { content: text.into(), status: TaskStatus::Pending, blocker: None });
    Ok(())
}

/// The task with this text, or else the only one that holds it.
fn named<'a>(phases: &'a mut [Phase], text: &str) -> Result<&'a mut Task> {
    ensure!(!text.is_empty(), "Name the task by some of its words.");
    let words = text.to_lowercase();
    let all = phases.iter_mut().flat_map(|phase| &mut phase.tasks);
    let mut found: Vec<_> = all.filter(|task| task.content.to_lowercase().contains(&words)).collect();
    if found.iter().any(|task| task.content == text) {
        found.retain(|task| task.content == text);
    }
    match found.len() {
        0 => bail!("No task has `{text}` in it. /todo shows them."),
        1 => Ok(found.remove(0)),
        count => bail!("{count} tasks have `{text}` in them. Give more of its words."),
    }
}

/// Stores the user's list, and has the model read it before its next request.
pub(super) fn replace(caller: &Caller, phases: Vec<Phase>) -> Result<()> {
    let agent = caller.agent();
    let note = Message::note("omp.todos", format!("The user has replaced the todo list with: {}", json!(phases)));
    let entry = Entry::Custom { kind: "user_todo_edit".into(), data: json!({"phases": phases}) };
    agent.recorder.append_once_begun(entry)?;
    agent.features.evidence.saw_users_todos(&phases);
    agent.builtins.replace_todos(phases.clone());
    caller.services.events.send(Event::Todos(phases));
    caller.handle.tell_model_soon(note)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_what_the_model_has_done_meanwhile() {
        let [wanted, shown, current] =
            ["a\n[-] b\nmine", "a\nb\nc", "[x] a\n[/] b\nc\ntheirs"].map(|text| checklist::read(text).unwrap());
        let list = checklist::write(&merged(wanted, &shown, &current));
        assert_eq!(list, "# Tasks\n- [x] a\n- [-] b\n- [ ] mine\n- [ ] theirs\n");
    }
}
