//! Commands that run in the background, and the `jobs` tool that reaches them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::bash::{DEFAULT_TIMEOUT, time_limit};
use super::collector::Output;
use super::run::{Ending, Run};
use crate::backends::changes::{Running, Tracker};
use crate::base::message::{Arguments, Message, Note, Part, now_ms};
use crate::base::text;
use crate::base::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};

/// Older finished jobs are forgotten, since each holds the ends of its output.
const FINISHED_KEPT: usize = 32;

pub struct Jobs {
    pub shutdown: CancellationToken,
    finished: mpsc::UnboundedSender<Message>,
    table: Mutex<BTreeMap<u64, Arc<Job>>>,
    changes: Option<Arc<Tracker>>,
}

struct Job {
    id: u64,
    title: String,
    started: Instant,
    output: Output,
    cancel: CancellationToken,
    /// Each receiver is a call that waits to report the result.
    result: watch::Sender<Option<JobResult>>,
}

struct JobResult {
    ending: Ending,
    /// Says what it left running.
    remark: Option<String>,
}

impl Jobs {
    pub fn new(finished: mpsc::UnboundedSender<Message>, changes: Option<Arc<Tracker>>) -> Self {
        Self { shutdown: CancellationToken::new(), finished, table: Mutex::default(), changes }
    }

    pub fn start(self: &Arc<Self>, command: &str, run: Run, timeout: Option<Duration>) -> u64 {
        let (jobs, job) = (self.clone(), self.add(command, &run));
        let id = job.id;
        let recorded = self.record(&job);
        tokio::spawn(async move {
            let (ending, leftover) = run.finish(timeout, &job.cancel, None).await;
            let remark = leftover.map(|run| jobs.adopt(&job.title, run));
            jobs.conclude(&job, recorded, JobResult { ending, remark }).await;
        });
        id
    }

    /// Makes a job of what a shell left running, and returns a sentence that says so.
    pub fn adopt(self: &Arc<Self>, command: &str, run: Run) -> String {
        let (jobs, job) = (self.clone(), self.add(command, &run));
        let remark = format!("What it left running is now job {}; `jobs` can read, await or cancel it.", job.id);
        let recorded = self.record(&job);
        tokio::spawn(async move {
            let ending = run.linger(job.cancel.clone()).await;
            jobs.conclude(&job, recorded, JobResult { ending, remark: None }).await;
        });
        remark
    }

    fn add(&self, command: &str, run: &Run) -> Arc<Job> {
        let mut table = self.table();
        let id = table.last_key_value().map_or(1, |(id, _)| id + 1);
        let finished = table.values().rev().filter(|job| job.result.borrow().is_some());
        for id in finished.skip(FINISHED_KEPT).map(|job| job.id).collect::<Vec<_>>() {
            table.remove(&id);
        }
        let job = Arc::new(Job {
            id,
            title: text::first_line(command, 100),
            started: Instant::now(),
            output: run.output(),
            cancel: self.shutdown.child_token(),
            result: watch::Sender::new(None),
        });
        table.insert(id, job.clone());
        job
    }

    fn record(&self, job: &Job) -> Option<Running> {
        self.changes.as_ref()?.begin_job(&job.title)
    }

    async fn conclude(&self, job: &Job, recorded: Option<Running>, result: JobResult) {
        if let Some(recorded) = recorded {
            recorded.finish().await;
        }
        job.result.send_replace(Some(result));
        if job.result.receiver_count() == 0 && !job.cancel.is_cancelled() {
            let ToolOutput { content, details, .. } = job.report();
            let note =
                Note { kind: "omp.job".into(), content, display: true, details, timestamp: now_ms(), dense: None };
            // Nobody listens once the session is closing.
            let _ = self.finished.send(Message::Note(note));
        }
    }

    fn table(&self) -> MutexGuard<'_, BTreeMap<u64, Arc<Job>>> {
        self.table.lock().expect("no panic while listing jobs")
    }

    pub fn running(&self) -> usize {
        self.table().values().filter(|job| job.result.borrow().is_none()).count()
    }

    pub fn headlines(&self) -> Vec<String> {
        self.table().values().map(|job| job.headline()).collect()
    }

    fn list(&self) -> String {
        let rows = self.headlines();
        if rows.is_empty() { "There are no jobs.".into() } else { rows.join("\n") }
    }
}

impl Job {
    fn state(&self) -> String {
        match &*self.result.borrow() {
            Some(result) => result.ending.describe(),
            None => format!("has been running for {} s", self.started.elapsed().as_secs()),
        }
    }

    fn headline(&self) -> String {
        format!("Job {} (`{}`) {}.", self.id, self.title, self.state())
    }

    fn report(&self) -> ToolOutput {
        let (headline, summary) = (self.headline(), format!("job {} {}", self.id, self.state()));
        let output = Some(self.output.lock().take_new()).filter(|output| !output.is_empty());
        let result = self.result.borrow();
        let remark = result.as_ref().and_then(|result| result.remark.as_ref());
        let remark = remark.map(|remark| format!(" {remark}")).unwrap_or_default();
        let ending = result.as_ref().map(|result| &result.ending);
        ToolOutput {
            content: vec![Part::text(format!(
                "{headline}{remark}\n{}",
                output.as_deref().unwrap_or("(no new output)")
            ))],
            details: json!({"jobId": self.id, "exitCode": ending.and_then(Ending::exit_code), "summary": summary}),
            is_error: ending.is_some_and(Ending::failed) && !self.cancel.is_cancelled(),
        }
    }

    async fn wait(&self, limit: Option<Duration>, cancel: &CancellationToken) {
        let mut result = self.result.subscribe();
        tokio::select! {
            _ = result.wait_for(Option::is_some) => {}
            () = tokio::time::sleep(limit.unwrap_or(Duration::MAX)) => {}
            () = cancel.cancelled() => {}
        }
    }
}

#[derive(Deserialize)]
struct Args {
    op: Op,
    id: Option<u64>,
    timeout: Option<f64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Op {
    List,
    Output,
    Wait,
    Cancel,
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
                "op": {"type": "string", "enum": ["list", "output", "wait", "cancel"]},
                "id": {"type": "integer"},
                "timeout": {"type": "number"},
            },
            "required": ["op"],
        })
    }

    fn tier(&self, args: &Arguments) -> Tier {
        if args.get("op").is_some_and(|op| op == "cancel") { Tier::Write } else { Tier::Read }
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Args { op, id, timeout } = parse_arguments(args)?;
        if op == Op::List {
            return Ok(ToolOutput::text(self.list()));
        }
        let id = id.ok_or_else(|| BadArguments("id is required for this op".into()))?;
        let job = self.table().get(&id).cloned();
        let job = job.with_context(|| format!("There is no job {id}. {}", self.list()))?;
        if op == Op::Cancel {
            job.cancel.cancel();
        }
        if op != Op::Output {
            job.wait(time_limit(timeout.unwrap_or(DEFAULT_TIMEOUT))?, &context.cancel).await;
        }
        Ok(job.report())
    }
}
