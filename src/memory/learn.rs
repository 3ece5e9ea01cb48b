//! The `learn` tool.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::redact::redact;
use super::{LESSONS, Memory};
use crate::base::files::replace;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::dialog::Preview;

const MOST_CHARACTERS: usize = 2000;

pub struct Learn(pub Arc<Memory>);

#[derive(Deserialize)]
struct Request {
    memory: String,
    #[serde(default)]
    context: String,
}

/// The lesson as an item of a Markdown list.
fn lesson(args: &Arguments) -> Result<String> {
    let Request { memory, context } = parse_arguments(args)?;
    let [memory, context] =
        [memory, context].map(|text| redact(&text).split_whitespace().collect::<Vec<_>>().join(" "));
    ensure!(!memory.is_empty(), "Nothing was saved: `memory` is empty.");
    let length = memory.chars().count() + context.chars().count();
    ensure!(
        length <= MOST_CHARACTERS,
        "Nothing was saved: a lesson may have {MOST_CHARACTERS} characters, not {length}. Shorten it."
    );
    Ok(if context.is_empty() { format!("- {memory}") } else { format!("- {memory} ({context})") })
}

/// Puts `lesson` above the others, and below any heading of the user's. False if it was already there.
fn add(memory: &Memory, lesson: &str) -> Result<bool> {
    let _writing = memory.writing()?;
    let text = memory.read(LESSONS)?;
    let mut lines: Vec<_> = text.lines().collect();
    if lines.iter().any(|line| line.trim().eq_ignore_ascii_case(lesson)) {
        return Ok(false);
    }
    lines.insert(lines.iter().position(|line| line.starts_with("- ")).unwrap_or(lines.len()), lesson);
    replace(&memory.path(LESSONS), (lines.join("\n") + "\n").as_bytes())?;
    Ok(true)
}

#[async_trait]
impl Tool for Learn {
    fn name(&self) -> &str {
        "learn"
    }

    fn description(&self) -> &str {
        include_str!("learn.md")
    }

    fn parameters(&self) -> Value {
        let context = json!({"type": "string", "description": "Where or when it applies"});
        json!({"type": "object", "properties": {"memory": {"type": "string"}, "context": context}, "required": ["memory"]})
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Write
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        lesson(args).map(Preview::Text)
    }

    async fn run(&self, args: &Arguments, _: &ToolContext) -> Result<ToolOutput> {
        let memory = self.0.clone();
        let lesson = lesson(args)?;
        let is_new = tokio::task::spawn_blocking(move || add(&memory, &lesson)).await??;
        Ok(ToolOutput::text(if is_new { "Saved for later sessions." } else { "That lesson is already saved." }))
    }
}
