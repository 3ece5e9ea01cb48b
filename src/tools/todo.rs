//! The `todo` tool: a list of tasks in phases, changed by one operation a call.

use std::collections::HashSet;

use anyhow::{Result, anyhow, bail, ensure};
use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::text::closest;
use crate::conversation::message::Arguments;
use crate::conversation::todo::TaskStatus::{Abandoned, Blocked, Completed, InProgress, Pending};
use crate::conversation::todo::{DEFAULT_PHASE, Phase, Task, TaskStatus, tasks};
use crate::interfaces::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::event::Event;

pub struct Todo {
    phases: Mutex<Vec<Phase>>,
}

impl Todo {
    pub fn new(phases: Vec<Phase>) -> Self {
        Self { phases: phases.into() }
    }

    pub fn phases(&self) -> Vec<Phase> {
        self.phases.lock().clone()
    }

    pub fn replace(&self, phases: Vec<Phase>) {
        *self.phases.lock() = phases;
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Args {
    op: Option<Op>,
    list: Vec<NewPhase>,
    items: Vec<String>,
    /// Empty when not given, as some models fill in every field.
    task: String,
    phase: String,
    reason: String,
    /// The whole list with each task's state, as other agents take it.
    todos: Option<Vec<Stated>>,
}

#[derive(Deserialize)]
struct Stated {
    content: String,
    status: Option<TaskStatus>,
}

#[derive(Deserialize)]
struct NewPhase {
    phase: String,
    items: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Op {
    Init,
    Append,
    Start,
    Done,
    Drop,
    Rm,
    Block,
    Unblock,
    View,
}

#[async_trait]
impl Tool for Todo {
    fn name(&self) -> &str {
        "todo"
    }

    fn description(&self) -> &str {
        include_str!("todo.md")
    }

    fn parameters(&self) -> Value {
        let text = json!({"type": "string"});
        let items = json!({"type": "array", "items": text});
        let ops = ["init", "append", "start", "done", "drop", "rm", "block", "unblock", "view"];
        let phase =
            json!({"type": "object", "properties": {"phase": text, "items": items}, "required": ["phase", "items"]});
        json!({
            "type": "object",
            "properties": {
                "op": {"type": "string", "enum": ops},
                "list": {"type": "array", "items": phase},
                "items": items,
                "task": text,
                "phase": text,
                "reason": text,
            },
            "required": ["op"],
        })
    }

    fn accepted(&self) -> Value {
        let mut schema = self.parameters();
        let stated =
            json!({"type": "object", "properties": {"content": {"type": "string"}, "status": {"type": "string"}}});
        schema["properties"]["todos"] = json!({"type": "array", "items": stated});
        schema
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args: Args = parse_arguments(args)?;
        let mut phases = self.phases.lock();
        let op = match args.op {
            Some(op) => op,
            None if !args.list.is_empty() => Op::Init,
            None if !args.items.is_empty() && (phases.is_empty() || !args.phase.is_empty()) => Op::Append,
            None => bail!(BadArguments("op is missing".into())),
        };
        let problem = changed(phases.clone(), op, &args).map(|changed| *phases = changed).err();
        context.events.send(Event::Todos(phases.clone()));
        let done = tasks(&phases).filter(|task| task.status == Completed).count();
        let total = tasks(&phases).count();
        let preface = problem.as_ref().map(|problem| format!("{problem} The list is unchanged.\n")).unwrap_or_default();
        let details = json!({"phases": *phases, "summary": format!("{done} of {total} done")});
        Ok(ToolOutput {
            is_error: problem.is_some(),
            ..ToolOutput::text(preface + &render(&phases)).with_details(details)
        })
    }
}

fn changed(mut phases: Vec<Phase>, op: Op, args: &Args) -> Result<Vec<Phase>> {
    match op {
        Op::View => return Ok(phases),
        Op::Init | Op::Append if let Some(todos) = &args.todos => {
            ensure!(args.list.is_empty() && args.items.is_empty(), "Give the tasks in only one list.");
            if op == Op::Init {
                phases.clear();
            }
            append(&mut phases, &args.phase, &todos.iter().map(|it| it.content.clone()).collect::<Vec<_>>())?;
            for task in phases.iter_mut().flat_map(|phase| &mut phase.tasks) {
                let stated = todos.iter().find(|stated| stated.content.trim() == task.content);
                task.status = stated.and_then(|stated| stated.status).unwrap_or(task.status);
            }
        }
        Op::Init | Op::Append => {
            ensure!(!args.list.is_empty() || !args.items.is_empty(), "Give the tasks in `list` or `items`.");
            if op == Op::Init {
                phases.clear();
            }
            for NewPhase { phase, items } in &args.list {
                append(&mut phases, phase, items)?;
            }
            if args.list.is_empty() {
                append(&mut phases, &args.phase, &args.items)?;
            }
        }
        _ => update(&mut phases, op, args)?,
    }
    if !tasks(&phases).any(|task| task.status == InProgress)
        && let Some(next) = phases.iter_mut().flat_map(|phase| &mut phase.tasks).find(|task| task.status == Pending)
    {
        next.status = InProgress;
    }
    Ok(phases)
}

/// With no name, tasks join the last phase.
fn append(phases: &mut Vec<Phase>, name: &str, items: &[String]) -> Result<()> {
    let mut known: HashSet<_> = tasks(phases).map(|task| task.content.as_str()).collect();
    for item in items.iter().map(|item| item.trim()) {
        ensure!(!item.is_empty(), "A task cannot be blank.");
        ensure!(known.insert(item), "There is already a task {item:?}, and its text is what names a task.");
    }
    let name = name.trim();
    let index = phases.iter().rposition(|phase| name.is_empty() || phase.name == name).unwrap_or_else(|| {
        phases.push(Phase { name: if name.is_empty() { DEFAULT_PHASE } else { name }.into(), tasks: Vec::new() });
        phases.len() - 1
    });
    let new = items.iter().map(|item| Task { content: item.trim().into(), status: Pending, blocker: None });
    phases[index].tasks.extend(new);
    Ok(())
}

fn update(phases: &mut [Phase], op: Op, args: &Args) -> Result<()> {
    let task_name = args.task.trim();
    let phase_name = args.phase.trim();
    if !task_name.is_empty() {
        find("task", task_name, tasks(phases).map(|task| task.content.trim()).collect())?;
    } else if op == Op::Start {
        bail!("Name the `task` to start.");
    } else if !phase_name.is_empty() {
        find("phase", phase_name, phases.iter().map(|phase| phase.name.trim()).collect())?;
    } else {
        ensure!(!matches!(op, Op::Block | Op::Unblock), "Name a `task` or a `phase`.");
    }
    let reason = args.reason.split_whitespace().collect::<Vec<_>>().join(" ");
    for Phase { name, tasks } in phases {
        let is_target = |task: &Task| match task_name {
            "" => phase_name.is_empty() || name.trim() == phase_name,
            _ => task.content.trim() == task_name,
        };
        tasks.retain(|task| !(op == Op::Rm && is_target(task)));
        for task in tasks {
            task.status = match (op, is_target(task), task.status) {
                (Op::Start, true, _) => InProgress,
                (Op::Start, false, InProgress) | (Op::Unblock, true, Blocked) => Pending,
                (Op::Done, true, _) => Completed,
                (Op::Drop, true, _) => Abandoned,
                (Op::Block, true, Pending | InProgress | Blocked) => Blocked,
                _ => continue,
            };
            task.blocker = (matches!(task.status, Blocked | Abandoned) && !reason.is_empty()).then(|| reason.clone());
        }
    }
    Ok(())
}

fn find(kind: &str, name: &str, names: Vec<&str>) -> Result<()> {
    if names.contains(&name) {
        return Ok(());
    }
    Err(match closest(name, names) {
        Some(meant) => anyhow!("There is no {kind} {name:?}. Did you mean {meant:?}?"),
        None => anyhow!("There is no {kind} {name:?}. Name it by its exact text."),
    })
}

fn render(phases: &[Phase]) -> String {
    let mut lines = Vec::new();
    for phase in phases.iter().filter(|phase| !phase.tasks.is_empty()) {
        lines.push(format!("{}:", phase.name));
        for task in &phase.tasks {
            let status = match task.status {
                Pending => "pending",
                InProgress => "in progress",
                Completed => "done",
                Abandoned => "dropped",
                Blocked => "blocked",
            };
            let blocker = task.blocker.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            lines.push(format!("- [{status}{blocker}] {}", task.content));
        }
    }
    if lines.is_empty() { "The list is empty.".into() } else { lines.join("\n") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::conversation::message::text_of;
    use crate::conversation::todo::phases_in;
    use crate::hub::Events;

    async fn call(todo: &Todo, args: Value) -> ToolOutput {
        let context = ToolContext::new("1", Default::default(), Events::unheard());
        todo.run(args.as_object().unwrap(), &context).await.unwrap()
    }

    #[tokio::test]
    async fn operations_keep_one_task_in_progress() {
        let todo = Todo::new(Vec::new());
        let list = json!([{"phase": "A", "items": ["a", "b"]}, {"phase": "B", "items": ["c"]}]);
        for (args, expected) in [
            (json!({"list": list}), "A:|[in progress] a|[pending] b|B:|[pending] c"),
            (json!({"op": "start", "task": "c"}), "A:|[pending] a|[pending] b|B:|[in progress] c"),
            (json!({"op": "done", "task": "a", "phase": ""}), "A:|[done] a|[pending] b|B:|[in progress] c"),
            (
                json!({"op": "block", "phase": "A", "reason": "no\n key"}),
                "A:|[done] a|[blocked: no key] b|B:|[in progress] c",
            ),
            (json!({"op": "drop", "task": "c"}), "A:|[done] a|[blocked: no key] b|B:|[dropped] c"),
            (json!({"op": "unblock", "task": "b"}), "A:|[done] a|[in progress] b|B:|[dropped] c"),
            (json!({"op": "rm", "phase": "A"}), "B:|[dropped] c"),
            (json!({"op": "append", "items": ["d"]}), "B:|[dropped] c|[in progress] d"),
            (json!({"op": "init", "items": ["d"]}), "Tasks:|[in progress] d"),
            (json!({"op": "rm"}), "The list is empty."),
        ] {
            let shown = text_of(&call(&todo, args).await.content);
            assert_eq!(shown.replace("\n- ", "|").replace('\n', "|"), expected);
        }
    }

    #[tokio::test]
    async fn a_failed_operation_changes_nothing() {
        let before = call(&Todo::new(Vec::new()), json!({"op": "init", "items": ["write tests"]})).await.details;
        let resumed = Todo::new(phases_in(&before).unwrap());
        for (args, message) in [
            (json!({"op": "done", "task": "Write test"}), "Did you mean \"write tests\"?"),
            (json!({"op": "append", "items": ["new", "write tests"]}), "already a task"),
            (json!({"op": "init", "items": ["a", "a"]}), "already a task"),
            (json!({"op": "init"}), "Give the tasks"),
            (json!({"op": "block"}), "Name a `task`"),
        ] {
            let output = call(&resumed, args).await;
            assert!(output.is_error && text_of(&output.content).contains(message), "{output:?}");
            assert_eq!(output.details, before);
        }
    }
}
