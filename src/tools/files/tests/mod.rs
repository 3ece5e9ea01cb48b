//! The five tools, called as a model calls them, on real folders.

mod bytes;
mod context_patches;
mod editing;
mod fuzzing;
mod ignoring;
mod lookalikes;
mod marks;
mod overwriting;
mod reading;
mod searching;
mod web;

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::FileTools;
use super::editing::hashline;
use super::output::OUTPUT_LIMIT;
use crate::config::Settings;
use crate::config::keys::EditMode;
use crate::conversation::message::{Message, Part, ToolResult, text_of};
use crate::hub::Events;
use crate::interfaces::tool::{Tool, ToolContext, ToolOutput};
use crate::protocol::dialog::Preview;
use crate::tools::Workspace;

struct Project {
    folder: TempDir,
    tools: FileTools,
    cancel: CancellationToken,
    conversation: RefCell<Vec<Arc<Message>>>,
}

impl Project {
    fn new() -> Self {
        let folder = crate::base::scratch::folder();
        let tools = FileTools::new(Workspace::scratch(folder.path(), Settings::default()));
        let conversation = RefCell::new(vec![Arc::new(Message::user(vec![Part::text("Go.")]))]);
        Self { folder, tools, cancel: CancellationToken::new(), conversation }
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        let project = Self::new();
        project.put(name, content);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn artifact(&self, content: impl AsRef<[u8]>) -> String {
        let (url, mut file) = self.tools.workspace.artifacts.create("bash").unwrap();
        file.write_all(content.as_ref()).unwrap();
        url
    }

    fn tool(&self, name: &str, args: &Value) -> Arc<dyn Tool> {
        let mode = if args.get("old_string").is_some() { EditMode::Replace } else { EditMode::Hashline };
        self.tools.tools(mode).into_iter().find(|tool| tool.name() == name).unwrap()
    }

    /// A reply with this one call.
    fn call(&self, name: &str, args: Value) -> Result<ToolOutput, String> {
        let messages = self.conversation.borrow().clone();
        let ids: Vec<_> = (0..messages.len()).map(|index| index.to_string()).collect();
        self.tools.catch_up(&ids, &messages);
        self.call_in_same_reply(name, args)
    }

    fn call_in_same_reply(&self, name: &str, args: Value) -> Result<ToolOutput, String> {
        let context = ToolContext::new("1", self.cancel.clone(), Events::unheard());
        let outcome = wait(self.tool(name, &args).run(args.as_object().unwrap(), &context));
        let mut result = ToolResult { tool_name: name.into(), ..ToolResult::default() };
        match &outcome {
            Ok(output) => {
                result.content = output.content.clone();
                result.details = output.details.clone();
            }
            Err(error) => result.content = vec![Part::text(error)],
        }
        self.tools.record(&mut result);
        self.conversation.borrow_mut().push(Arc::new(Message::ToolResult(result)));
        outcome
    }

    fn preview(&self, name: &str, args: Value) -> Result<Preview, String> {
        wait(self.tool(name, &args).preview(args.as_object().unwrap()))
    }

    fn ask(&self, name: &str, args: Value) -> Result<String, String> {
        self.call(name, args).map(|output| text_of(&output.content))
    }

    fn read(&self, path: &str) -> Result<String, String> {
        self.ask("read", json!({"path": path, "i": "Reading"}))
    }

    /// Reads the file, for the header that a patch needs.
    fn header(&self, name: &str) -> String {
        self.read(name).unwrap().lines().next().unwrap().into()
    }

    /// What `read` shows below the header.
    fn rows(&self, path: &str) -> String {
        self.read(path).unwrap().split_once('\n').unwrap().1.into()
    }

    fn patch(&self, input: &str) -> Result<String, String> {
        self.ask("edit", json!({"input": input}))
    }

    fn edit(&self, name: &str, operations: &str) -> Result<String, String> {
        self.patch(&format!("{}\n{operations}", self.header(name)))
    }

    fn replace(&self, name: &str, old: &str, new: &str) -> Result<String, String> {
        self.ask("edit", json!({"path": name, "old_string": old, "new_string": new}))
    }

    fn write(&self, name: &str, content: &str) -> Result<String, String> {
        self.ask("write", json!({"path": name, "content": content}))
    }

    fn grep(&self, pattern: &str, path: &str) -> Result<String, String> {
        self.ask("grep", json!({"pattern": pattern, "path": path}))
    }

    fn glob(&self, path: &str) -> Result<String, String> {
        self.ask("glob", json!({"path": path}))
    }
}

fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(work).map_err(|error| format!("{error:#}"))
}

#[track_caller]
fn says(outcome: Result<String, String>, wanted: &str) {
    assert!(outcome.as_ref().is_ok_and(|text| text.contains(wanted)), "expected `{wanted}` in {outcome:?}");
}

#[track_caller]
fn refuses(outcome: Result<String, String>, wanted: &str) {
    assert!(outcome.as_ref().is_err_and(|text| text.contains(wanted)), "expected the error `{wanted}`: {outcome:?}");
}

fn numbered(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}\n")).collect()
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[test]
fn the_declarations_are_small() {
    for mode in [EditMode::ApplyPatch, EditMode::Hashline, EditMode::Replace] {
        let tools = Project::new().tools.tools(mode);
        let specs = tools.iter().map(|tool| json!([tool.name(), tool.description(), tool.parameters()]));
        assert!(specs.map(|spec| spec.to_string().len()).sum::<usize>() < 4000);
    }
}

#[test]
fn the_example_in_the_description_is_a_working_patch() {
    let project = Project::with("src/app.py", numbered(12));
    let example = hashline::FORMAT.description.split("```").nth(1).unwrap();
    project.patch(&example.replace("[src/app.py#1A2B]", &project.header("src/app.py"))).unwrap();
    assert_eq!(
        project.text("src/app.py"),
        "line 1\nline 2\nline 3\ndef area(r):\n    return PI * r * r\nline 6\nline 7\nline 8\n\
         line 10\nline 11\nline 12\n\nprint(area(2))\n"
    );
}

#[test]
fn a_cancelled_call_changes_nothing() {
    let project = Project::with("a", "x\n");
    project.cancel.cancel();
    for outcome in [project.read("a"), project.grep("x", "."), project.glob("*"), project.write("a", "y")] {
        refuses(outcome, "Cancelled");
    }
    assert_eq!(project.text("a"), "x\n");
}
