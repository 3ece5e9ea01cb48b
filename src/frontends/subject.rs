//! What a call is about, in a few words.

use serde_json::Value;

use crate::base::dirs::Dirs;
use crate::base::text::{head, inert};
use crate::conversation::message::Arguments;
use crate::dialect::patch;

/// The name to show for the tool, and what it works on.
pub fn of_call(name: &str, arguments: &Arguments, dirs: &Dirs) -> (String, String) {
    let text = |key| arguments.get(key).and_then(Value::as_str);
    if let Some(code) = text("code").filter(|_| name == "eval") {
        let label: Vec<_> = [Some(name), text("language"), text("title")].into_iter().flatten().collect();
        let name = inert(head(&label.join(" "), 60)).replace('\n', " ");
        return (name, code.into());
    }
    if name == "jobs" {
        return (name.into(), of_job(arguments));
    }
    if let Some(tasks) = arguments.get("tasks").and_then(Value::as_array) {
        let names = tasks.iter().map(|task| task["name"].as_str().or(task["agent"].as_str()).unwrap_or("task"));
        return (name.into(), names.collect::<Vec<_>>().join(", "));
    }
    let patched = || text("input")?.lines().find_map(patched_path);
    let path = text("path").or_else(patched).map(|path| dirs.shorten(path.as_ref()));
    let question = || arguments.get("questions")?.get(0)?.get("question")?.as_str();
    let subject = match (text("pattern").or(text("pat")), path) {
        (Some(pattern), Some(path)) => format!("{pattern} in {path}"),
        (None, Some(path)) => path,
        (pattern, None) => pattern.or(text("command")).or_else(question).or(text("i")).unwrap_or_default().into(),
    };
    let telling = [
        "url",
        "symbol",
        "file",
        "program",
        "expression",
        "window",
        "ref",
        "selector",
        "key",
        "keys",
        "script",
        "text",
        "query",
    ];
    let details = telling.into_iter().filter_map(text).take(2).chain([&*subject]).filter(|part| !part.is_empty());
    let subject = text("action").into_iter().chain(details).collect::<Vec<_>>().join(" ");
    (name.into(), subject)
}

/// The file that this line of a patch opens, in either format.
pub fn patched_path(line: &str) -> Option<&str> {
    tagged_path(line).or_else(|| patch::header(line))
}

/// The path in a `[path#TAG]` header.
fn tagged_path(line: &str) -> Option<&str> {
    Some(line.strip_prefix('[')?.rsplit_once('#')?.0)
}

fn of_job(arguments: &Arguments) -> String {
    let mut words = Vec::from_iter(arguments.get("op").and_then(Value::as_str).map(str::to_owned));
    // As JSON, so that a newline or a control key can be seen.
    let details = ["id", "text", "keys", "pattern", "port"].into_iter().filter_map(|name| arguments.get(name));
    words.extend(details.filter(|value| !value.is_null()).map(Value::to_string));
    words.join(" ")
}
