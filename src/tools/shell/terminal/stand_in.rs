//! The `bash` call that a send amounts to, for rules, hooks and approvals to judge. It never runs.

use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::typed::Reader;
use super::{Input, Terminal};
use crate::base::dirs::Dirs;
use crate::base::text::first_line;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{Access, StandIn, Tier, Tool, ToolContext, ToolOutput};
use crate::protocol::dialog::Preview;

/// Follows a line that the shell will change. No analysis can vouch for it, which is the truth.
const UNKNOWN_COMMAND: &str = "eval \"$LINE_AS_THE_SHELL_EDITS_IT\"";

struct Typing {
    access: Access,
    preview: String,
    is_lifted: bool,
}

impl Terminal {
    /// What a shell reads is that command. What another program reads is its here-document.
    pub fn stand_in(&self, job: u64, input: &Input, dirs: &Dirs) -> StandIn {
        let keystrokes = input.strokes(false).concat();
        let reader = self.reader(&keystrokes);
        let unentered = self.unentered.lock().clone();
        let lines = unentered.lines_with(&keystrokes, &reader);
        let text = lines.text.trim_end_matches('\n');
        let command = match &reader {
            Reader::Shell(_) if !lines.is_certain || self.has_foreign_shell() => format!("{text}\n{UNKNOWN_COMMAND}"),
            Reader::Shell(_) if text.trim().is_empty() => "true".into(),
            Reader::Shell(_) => text.into(),
            Reader::Command => with_document(self.command.trim(), text),
            Reader::Program(name) => with_document(&name.replace(|it: char| !is_plain(it), "_"), text),
        };
        let title = first_line(&self.command, 60);
        let place = match &reader {
            Reader::Program(name) => format!("{name} in job {job} (`{title}`)"),
            _ => format!("job {job} (`{title}`)"),
        };
        let cwd = if let Reader::Shell(Some(folder)) = &reader { folder } else { &self.cwd };

        let mut arguments = Arguments::new();
        arguments.insert("command".into(), command.into());
        let mut preview = format!("# Typed into {place}");
        if *cwd != dirs.cwd {
            arguments.insert("cwd".into(), cwd.to_string_lossy().into());
            preview += &format!(", in {}", dirs.shorten(cwd));
        }
        if self.is_lifted {
            arguments.insert("unsandboxed".into(), true.into());
            preview += ", outside the sandbox";
        }
        preview +=
            &format!("\n{}", if text.trim().is_empty() { keystrokes.escape_debug().to_string() } else { text.into() });
        let program = (!matches!(reader, Reader::Shell(_))).then_some(place);
        let access = Access::Typing { readings: unentered.readings_with(&keystrokes), program };
        StandIn { tool: Arc::new(Typing { access, preview, is_lifted: self.is_lifted }), arguments }
    }
}

fn is_plain(letter: char) -> bool {
    letter.is_alphanumeric() || "._-+".contains(letter)
}

fn with_document(command: &str, text: &str) -> String {
    let mut end = String::from("TYPED");
    while text.contains(&end) {
        end += &fastrand::u8(..).to_string();
    }
    match command.contains(['\n', '#', ';', '&', '|', '<']) {
        true => format!("{{ {command}\n}} <<'{end}'\n{text}\n{end}"),
        false => format!("{command} <<'{end}'\n{text}\n{end}"),
    }
}

#[async_trait]
impl Tool for Typing {
    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> &str {
        "Text that is typed into a terminal."
    }

    fn parameters(&self) -> Value {
        json!({"type": "object", "properties": {"command": {"type": "string"}, "timeout": {"type": "number"}}})
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Exec
    }

    fn leaves_sandbox(&self, _: &Arguments) -> bool {
        self.is_lifted
    }

    fn accesses(&self, _: &Arguments) -> Vec<Access> {
        vec![self.access.clone()]
    }

    async fn preview(&self, _: &Arguments) -> Result<Preview> {
        Ok(Preview::Command(self.preview.clone()))
    }

    async fn run(&self, _: &Arguments, _: &ToolContext) -> Result<ToolOutput> {
        bail!("Only `jobs` types into a terminal.")
    }
}
