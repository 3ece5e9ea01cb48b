//! The `jobs` tool.

use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Job, Jobs, Outcome, Watch};
use crate::conversation::details::JobListDetails;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{BadArguments, StandIn, Tier, Tool, ToolContext, ToolOutput, given, parse_arguments};
use crate::shell::Background;
use crate::tools::shell::bash::{DEFAULT_TIMEOUT, deadline, time_limit};
use crate::tools::shell::terminal::{Input, Terminal};

const NO_ENTER: &str = r#"The text did not end in a newline, so it is not entered yet: send "\n"."#;
const NOT_DETACHED: &str =
    "What a terminal starts may end with its job. For it to outlive the session, run it with nohup in a bash call.";

#[derive(Deserialize)]
struct Args {
    op: Op,
    id: Option<u64>,
    timeout: Option<f64>,
    text: Option<String>,
    #[serde(default)]
    keys: Vec<String>,
    pattern: Option<String>,
    port: Option<u16>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Op {
    List,
    Output,
    Wait,
    Send,
    Cancel,
}

impl Args {
    /// `None` if there is nothing to type, which makes a send a wait.
    fn input(&self) -> Result<Option<Input>> {
        let input = Input::new(self.text.clone().unwrap_or_default(), &self.keys)?;
        ensure!(self.op == Op::Send || input.is_empty(), BadArguments("text and keys are for op send".into()));
        Ok((!input.is_empty()).then_some(input))
    }

    fn id(&self) -> Result<u64, BadArguments> {
        self.id.ok_or_else(|| BadArguments("id is required for this op".into()))
    }

    /// Some models fill every argument in, and leave 0 here.
    fn port(&self) -> Option<u16> {
        self.port.filter(|port| *port != 0)
    }

    fn pattern(&self) -> Result<Option<Regex>, BadArguments> {
        given(&self.pattern).map(Regex::new).transpose().map_err(|error| BadArguments(format!("pattern: {error}")))
    }
}

fn terminal_of(job: &Job) -> Result<Arc<Terminal>> {
    ensure!(!job.has_ended(), "Nothing was typed. {} Op `output` gives what it printed.", job.headline(None));
    let terminal = job.terminal.as_ref().with_context(|| {
        format!("Job {} has no terminal to type into. Start the command again with bash and `pty: true`.", job.id)
    })?;
    terminal.upgrade().with_context(|| format!("Nothing was typed: job {} is ending.", job.id))
}

impl Jobs {
    async fn send_and_wait(&self, args: &Args, job: Arc<Job>, context: &ToolContext) -> Result<ToolOutput> {
        let input = args.input()?;
        let pattern = args.pattern()?;
        let deadline = deadline(time_limit(args.timeout.unwrap_or(DEFAULT_TIMEOUT))?);
        let mut watch = Watch::new(job.clone());
        let mut strokes = Vec::new();
        if let Some(input) = &input {
            if pattern.is_some() {
                // What is on the screen now is no answer to this input.
                job.output.settle_screen().await;
            }
            strokes = terminal_of(&job)?.accept(input)?;
        }
        if let Some(pattern) = pattern {
            watch.expect_line(pattern, input.is_none().then_some(&self.workspace.artifacts));
        }
        if let Some(port) = args.port() {
            watch.expect_port(port);
        }
        let mut remarks = Vec::new();
        if let Some(terminal) = &job.terminal
            && !type_until(terminal, &strokes, deadline, context).await?
        {
            remarks.push("Only the start of the input was typed before the wait ended.".into());
        }

        let mut outcome = watch.until(deadline, context).await;
        if let Some(adopted) = job.result().and_then(|result| result.adopted)
            && watch.expects_something()
            && outcome == Outcome::Ended
        {
            remarks.push(format!("{} {}", job.headline(None), adopted.remark));
            watch.pass_to(self.get(adopted.id)?);
            outcome = watch.until(deadline, context).await;
        }
        remarks.extend(watch.remarks());
        remarks.extend((outcome == Outcome::Hurried).then(|| "The user has ended the wait.".into()));
        if let Some((input, terminal)) = input.zip(job.terminal.as_ref().and_then(Weak::upgrade)) {
            remarks.extend(terminal.lacks_enter(&input).then(|| NO_ENTER.into()));
            remarks.extend(Background::of(&input.text, &self.workspace.dirs).detaches.then(|| NOT_DETACHED.into()));
        }
        Ok(watch.job.report((outcome == Outcome::WaitsForInput).then_some("is waiting for input"), &remarks))
    }
}

/// Returns whether all was typed.
async fn type_until(
    terminal: &Weak<Terminal>,
    strokes: &[String],
    deadline: Option<Instant>,
    context: &ToolContext,
) -> Result<bool> {
    let typing = context.cancel.run_until_cancelled(Terminal::type_in(terminal, strokes));
    let typed = match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, typing).await.ok().flatten(),
        None => typing.await,
    };
    Ok(typed.transpose()?.is_some())
}

#[async_trait]
impl Tool for Jobs {
    fn name(&self) -> &str {
        "jobs"
    }

    fn description(&self) -> &str {
        include_str!("jobs.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "op": {"type": "string", "enum": ["list", "output", "wait", "send", "cancel"]},
                "id": {"type": "integer"},
                "timeout": {"type": "number"},
                "text": {"type": "string"},
                "keys": {"type": "array", "items": {"type": "string"}},
                "pattern": {"type": "string"},
                "port": {"type": "integer"},
            },
            "required": ["op"],
        })
    }

    fn tier(&self, args: &Arguments) -> Tier {
        let Ok(args) = parse_arguments::<Args>(args) else { return Tier::Read };
        match args.input() {
            Ok(Some(input)) if input.only_interrupts() => Tier::Write,
            Ok(Some(_)) => Tier::Exec,
            _ if args.op == Op::Cancel => Tier::Write,
            _ => Tier::Read,
        }
    }

    fn stand_in(&self, args: &Arguments) -> Result<Option<StandIn>> {
        let args: Args = parse_arguments(args)?;
        let Some(input) = args.input()?.filter(|input| !input.only_interrupts()) else { return Ok(None) };
        let job = self.get(args.id()?)?;
        Ok(Some(terminal_of(&job)?.stand_in(job.id, &input, &self.workspace.dirs)))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let args: Args = parse_arguments(args)?;
        let waits = matches!(args.op, Op::Wait | Op::Send);
        ensure!(
            waits || (args.input()?.is_none() && args.pattern()?.is_none() && args.port().is_none()),
            BadArguments("pattern and port are for op wait and op send".into())
        );
        if args.op == Op::List {
            let details = JobListDetails { has_running_jobs: self.has_running() };
            return Ok(ToolOutput::text(self.list()).with_details(json!(details)));
        }
        let job = self.get(args.id()?)?;
        // Without a terminal, Ctrl+C can only mean this.
        let interrupts = job.terminal.is_none() && args.input()?.is_some_and(|input| input.only_interrupts());
        if waits && !interrupts {
            return self.send_and_wait(&args, job, context).await;
        }
        let mut result = job.result.subscribe();
        if args.op == Op::Cancel || interrupts {
            job.cancel.cancel();
            context.cancel.run_until_cancelled(result.wait_for(Option::is_some)).await;
        }
        job.output.catch_up().await;
        Ok(job.report(None, &[]))
    }
}
