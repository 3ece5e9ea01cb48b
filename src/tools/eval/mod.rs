//! The `eval` tool, and the user's `$ code`.

mod notebook;

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use self::notebook::{Ending, Notebook};
use super::Workspace;
use super::shell::time_limit;
use crate::clients::kernel::Language;
use crate::config::keys;
use crate::config::keys::{EVAL_JS, EVAL_PY};
use crate::conversation::message::{Arguments, Part, ShellRun, now_ms};
use crate::interfaces::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::protocol::dialog::Preview;

const DEFAULT_TIMEOUT: f64 = 30.0;

/// The kernels of one session. Dropping it ends them.
pub struct Eval {
    workspace: Arc<Workspace>,
    python: Mutex<Notebook>,
    javascript: Mutex<Notebook>,
}

#[derive(Deserialize)]
struct Args {
    language: Language,
    code: String,
    timeout: Option<f64>,
    #[serde(default)]
    reset: bool,
}

impl Eval {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        let notebook = |language| Mutex::new(Notebook::new(language, workspace.clone()));
        Self { python: notebook(Language::Python), javascript: notebook(Language::JavaScript), workspace }
    }

    /// The languages that are switched on, as the model names them.
    pub fn languages(&self) -> Vec<&'static str> {
        let all = [("py", EVAL_PY), ("js", EVAL_JS)].into_iter();
        all.filter_map(|(name, key)| self.workspace.settings.get(key).then_some(name)).collect()
    }

    fn notebook(&self, language: Language) -> Result<&Mutex<Notebook>> {
        let (notebook, key) = match language {
            Language::Python => (&self.python, EVAL_PY),
            Language::JavaScript => (&self.javascript, EVAL_JS),
        };
        let setting = key.name;
        ensure!(self.workspace.settings.get(key), "{} is switched off by the {setting} setting.", language.name());
        Ok(notebook)
    }

    /// The user's `$ code`, which has no time-out, and the images that it showed.
    pub async fn run_for_user(&self, code: &str, context: &ToolContext) -> Result<(ShellRun, Vec<Part>)> {
        let outcome = self.notebook(Language::Python)?.lock().await.run(code, None, context).await?;
        let cancelled = outcome.ending == Ending::Cancelled;
        let run = ShellRun {
            command: code.into(),
            output: outcome.text,
            exit_code: (!cancelled).then_some(i32::from(outcome.ending != Ending::Finished)),
            cancelled,
            timestamp: now_ms(),
            ..ShellRun::default()
        };
        Ok((run, outcome.images))
    }
}

#[async_trait]
impl Tool for Eval {
    fn name(&self) -> &str {
        "eval"
    }

    fn description(&self) -> &str {
        include_str!("eval.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "language": {"type": "string", "enum": self.languages()},
                "code": {"type": "string"},
                "title": {"type": "string", "description": "A short label for the user"},
                "timeout": {"type": "number", "description": "Seconds. Default 30; 0 is none"},
                "reset": {"type": "boolean", "description": "Restart this language's kernel first"},
            },
            "required": ["language", "code"],
        })
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Exec
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let Args { language, code, reset, .. } = parse_arguments(args)?;
        self.notebook(language)?;
        Ok(Preview::Text(format!("{}{}:\n{code}", language.name(), if reset { ", after a reset" } else { "" })))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args: Args = parse_arguments(args)?;
        ensure!(args.reset || !args.code.trim().is_empty(), BadArguments("code is empty".into()));
        let timeout = time_limit(args.timeout.unwrap_or(DEFAULT_TIMEOUT))?;
        let mut notebook = self.notebook(args.language)?.lock().await;
        let starts_afresh =
            args.language == Language::Python && self.workspace.settings.get(keys::PYTHON_KERNEL_MODE) == "per-call";
        if args.reset || starts_afresh {
            notebook.reset();
        }
        let started = Instant::now();
        let outcome = notebook.run(&args.code, timeout, context).await?;
        let text = match outcome.images.len() {
            _ if !outcome.text.is_empty() => outcome.text,
            0 => "(no output)".into(),
            1 => "(1 image)".into(),
            count => format!("({count} images)"),
        };
        Ok(ToolOutput {
            content: [Part::text(text)].into_iter().chain(outcome.images).collect(),
            details: json!({"durationMs": started.elapsed().as_millis() as u64}),
            is_error: outcome.ending != Ending::Finished,
        })
    }
}
