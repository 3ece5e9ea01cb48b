//! The `bash` tool.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::invocation::{Invocation, Rights, hint};
use super::jobs::Jobs;
use super::run::{Ending, Run};
use crate::base::message::Arguments;
use crate::base::tool::{BadArguments, Preview, Tier, Tool, ToolContext, ToolOutput, parse_arguments};
use crate::config::keys;
use crate::tools::Workspace;

pub const DEFAULT_TIMEOUT: f64 = 300.0;

pub struct Bash {
    pub workspace: Arc<Workspace>,
    pub jobs: Arc<Jobs>,
    pub description: std::sync::OnceLock<String>,
}

#[derive(Deserialize)]
struct Args {
    command: String,
    timeout: Option<f64>,
    cwd: Option<String>,
    #[serde(default)]
    env: BTreeMap<String, Value>,
    #[serde(default, rename = "async")]
    background: bool,
    #[serde(default)]
    unsandboxed: bool,
}

impl Bash {
    fn check_background(&self) -> Result<()> {
        let settings = &self.workspace.settings;
        ensure!(settings.get(keys::ASYNC_ENABLED), "The user has switched background jobs off. Run it without async.");
        let most = settings.get(keys::ASYNC_MAX_JOBS);
        ensure!(
            most == 0 || self.jobs.running() < most,
            "async.maxJobs allows {most} at a time. Await or cancel one with `jobs`, or run this without async."
        );
        Ok(())
    }

    fn invocation(&self, args: Args) -> Result<Invocation> {
        ensure!(!args.command.trim().is_empty(), BadArguments("command is empty".into()));
        let mut env = BTreeMap::new();
        for (name, value) in args.env {
            let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            ensure!(is_name, BadArguments(format!("env: {name:?} is not a variable name")));
            env.insert(name, value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        let dirs = &self.workspace.dirs;
        let cwd = args.cwd.map(|cwd| dirs.resolve(cwd)).filter(|cwd| *cwd != dirs.cwd);
        let is_lifted = args.unsandboxed && self.workspace.sandbox.is_active();
        Ok(Invocation {
            command: args.command,
            cwd,
            env,
            rights: if is_lifted { Rights::Lifted } else { Rights::Sandboxed },
            ..Invocation::default()
        })
    }
}

/// A `timeout` argument, where 0 means none.
pub fn time_limit(seconds: f64) -> Result<Option<Duration>> {
    ensure!(seconds >= 0.0, BadArguments("timeout must be a number of seconds, or 0 for none".into()));
    Ok(Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero()))
}

#[async_trait]
impl Tool for Bash {
    fn name(&self) -> &str {
        "bash"
    }

    fn description(&self) -> &str {
        self.description.get_or_init(|| {
            let name = self.workspace.shell_name();
            let manner = if name == "zsh" { " (with bash's arrays, globs and word splitting)" } else { "" };
            include_str!("bash.md").replace("fresh bash", &format!("fresh {name}{manner}"))
        })
    }

    fn parameters(&self) -> Value {
        let mut schema = json!({
            "type": "object",
            "properties": {
                "command": {"type": "string"},
                "timeout": {"type": "number", "description": "Seconds. Default 300, or none if async; 0 is none"},
                "cwd": {"type": "string"},
                "env": {"type": "object", "additionalProperties": {"type": "string"}},
                "async": {"type": "boolean", "description": "Run as a background job, which reports when it ends"},
            },
            "required": ["command"],
        });
        if !self.workspace.settings.get(keys::ASYNC_ENABLED) {
            schema["properties"].as_object_mut().expect("it is an object").shift_remove("async");
        }
        if self.workspace.sandbox.is_active() {
            schema["properties"]["unsandboxed"] =
                json!({"type": "boolean", "description": "Ask to run outside the sandbox"});
        }
        schema
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Exec
    }

    fn leaves_sandbox(&self, args: &Arguments) -> bool {
        self.workspace.sandbox.is_active() && parse_arguments(args).is_ok_and(|args: Args| args.unsandboxed)
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        Ok(Preview::Command(self.invocation(parse_arguments(args)?)?.script(&self.workspace.dirs)))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args: Args = parse_arguments(args)?;
        let background = args.background;
        if background {
            self.check_background()?;
        }
        let timeout = time_limit(args.timeout.unwrap_or(if background { 0.0 } else { DEFAULT_TIMEOUT }))?;
        let invocation = self.invocation(args)?.prepared(&self.workspace, context).await?;
        let started = Instant::now();
        let run = Run::start(&invocation, &self.workspace)?;
        if background {
            let id = self.jobs.start(&invocation.command, run, timeout);
            let text = format!("Started job {id}. It reports when it ends; `jobs` can read, await or cancel it.");
            return Ok(ToolOutput::text(text).with_details(json!({"jobId": id, "summary": format!("job {id}")})));
        }

        let output = run.output();
        let (ending, leftover) = run.finish(timeout, &context.cancel, Some(context)).await;
        let elapsed = started.elapsed();
        let output = output.lock().take_new();
        let mut remarks = Vec::new();
        if ending.failed() {
            remarks.push(format!("Command {}.", ending.describe()));
            remarks.extend(match ending {
                Ending::TimedOut(_) => Some("Give it a longer timeout, or run it with async.".into()),
                _ => hint(&output).map(str::to_owned),
            });
        }
        remarks.extend(leftover.map(|run| self.jobs.adopt(&invocation.command, run)));
        let text = match (output.as_str(), remarks.join(" ").as_str()) {
            ("", "") => "(no output)".into(),
            (text, "") | ("", text) => text.into(),
            (output, remarks) => format!("{output}\n\n{remarks}"),
        };
        let state = match &ending {
            Ending::Exited(exit) => format!("exit {}", exit.code()),
            Ending::TimedOut(_) => "timed out".into(),
            Ending::Cancelled => "cancelled".into(),
            Ending::Unknown => "ended".into(),
        };
        let mut details = json!({
            "exitCode": ending.exit_code(),
            "wallTimeMs": elapsed.as_millis() as u64,
            "summary": format!("{state} in {:.1} s", elapsed.as_secs_f64()),
        });
        if invocation.rights == Rights::Lifted {
            details["unsandboxed"] = true.into();
        }
        Ok(ToolOutput { is_error: ending.failed(), ..ToolOutput::text(text).with_details(details) })
    }
}
