//! What the user sees of the jobs, and can do to them.

use std::sync::Weak;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::{Job, Jobs};
use crate::base::text::elapsed;
use crate::protocol::monitor::{Worker, WorkerId, WorkerState};
use crate::secrets;
use crate::tools::shell::terminal::{Input, Terminal};

/// A program that reads nothing would otherwise keep the user waiting.
const TIME_TO_TYPE: Duration = Duration::from_secs(2);

impl Jobs {
    pub fn workers(&self) -> Vec<Worker> {
        self.table().values().map(|job| worker(job)).collect()
    }

    /// The end of a job's output. The model still gets all that it has not read.
    pub fn peek(&self, id: u64) -> Result<String> {
        let job = self.get(id)?;
        let printed = job.output.lock().end();
        let parts = [printed, secrets::masked(&job.on_screen()).into_owned()];
        Ok(parts.join("\n").trim_matches('\n').into())
    }

    /// Returns what to tell the model.
    pub fn stop(&self, id: u64) -> Result<String> {
        let job = self.get(id)?;
        ensure!(!job.has_ended(), "Job {id} has ended already.");
        job.is_stopped_by_user.store(true, Ordering::Relaxed);
        job.cancel.cancel();
        Ok(format!("The user has stopped job {id} (`{}`).", job.title))
    }

    pub async fn type_line(&self, id: u64, line: &str) -> Result<()> {
        let job = self.get(id)?;
        let gone = || format!("Job {id} has no terminal to type into.");
        let terminal = job.terminal.as_ref().with_context(gone)?;
        let input = Input::new(format!("{line}\n"), &[])?;
        let strokes = terminal.upgrade().with_context(gone)?.accept(&input)?;
        let typing = tokio::time::timeout(TIME_TO_TYPE, Terminal::type_in(terminal, &strokes));
        typing.await.with_context(|| format!("Job {id} has read only the start of that"))?
    }
}

fn worker(job: &Job) -> Worker {
    let (state, facts) = match job.result() {
        Some(result) if result.ending.failed() => (WorkerState::Failed, job.state(None)),
        Some(_) => (WorkerState::Done, job.state(None)),
        None if job.is_detached => (WorkerState::Running, format!("detached · {}", elapsed(job.started.elapsed()))),
        None => (WorkerState::Running, elapsed(job.started.elapsed())),
    };
    Worker {
        id: WorkerId::Job(job.id),
        name: format!("{} {}", job.id, secrets::masked(&job.title)),
        depth: 0,
        state,
        facts,
        takes_input: job.terminal.as_ref().and_then(Weak::upgrade).is_some(),
    }
}
