//! Other agents' ways to keep a list of tasks, to ask the user and to hand work to a subagent.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::draft::{self, Draft};
use crate::conversation::message::Arguments;
use crate::interfaces::tool::BadArguments;

/// They send the whole list each time, with each task's state.
pub fn todo(draft: &mut Draft) -> Result<(), BadArguments> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    for item in draft.items("todos") {
        let has_text = ["content", "step"].iter().any(|name| item.contains_key(*name));
        draft::rename(item, &[("content", if has_text { &["step"] } else { &["description", "title"] })])?;
        for label in ["activeForm", "id", "priority"] {
            draft::remove(item, label);
        }
        // Here a task is named by its text.
        if let Some(Value::String(text)) = item.get_mut("content") {
            let count = counts.entry(text.trim().into()).or_default();
            *count += 1;
            if *count > 1 {
                *text = format!("{text} ({count})");
            }
        }
        if let Some(status) = item.get_mut("status") {
            match status.as_str() {
                Some("cancelled" | "canceled") => *status = "abandoned".into(),
                Some("done") => *status = "completed".into(),
                Some("in-progress") => *status = "in_progress".into(),
                _ => {}
            }
        }
    }
    if draft.get("todos").is_some() {
        draft.set_default("op", "init");
    }
    Ok(())
}

pub fn ask(draft: &mut Draft) -> Result<(), BadArguments> {
    for question in draft.items("questions") {
        draft::rename(question, &[("multi", &["multiSelect"])])?;
        for label in ["header", "placeholder"] {
            draft::remove(question, label);
        }
        // Otherwise the options tell what kind of question it is.
        if draft::remove(question, "type").is_some_and(|kind| kind == "yesno") {
            question.insert("options".into(), json!([{"label": "Yes"}, {"label": "No"}]));
        }
    }
    Ok(())
}

const TASK_FIELDS: &[(&str, &[&str])] =
    &[("task", &["assignment", "message", "prompt"]), ("agent", &["agent_name", "agent_type", "subagent_type"])];

/// They start one subagent a call.
pub fn task(draft: &mut Draft) -> Result<(), BadArguments> {
    if draft.get("tasks").is_none() {
        draft::rename(&mut draft.arguments, TASK_FIELDS)?;
        let names = ["task", "agent", "name", "isolated", "isolation", "outputSchema"];
        let item: Arguments = names.into_iter().filter_map(|name| Some((name.into(), draft.remove(name)?))).collect();
        if !item.is_empty() {
            draft.set("tasks", vec![Value::from(item)])?;
        }
    }
    if draft.was_called(&["spawn_agent"]) {
        draft.set_default("async", true);
    }
    for item in draft.items("tasks") {
        draft::rename(item, TASK_FIELDS)?;
        if item.get("isolation").is_some_and(|kind| kind == "worktree") {
            item.shift_remove("isolation");
            draft::set(item, "isolated", true.into())?;
        }
    }
    Ok(())
}
