//! Waiting for a job to end, to ask for input, to print a line or to listen on a port.

use std::fs::File;
use std::io::Read;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use regex::Regex;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep};

use super::{Job, JobResult};
use crate::base::process::ports::{self, Listener};
use crate::base::process::{survivors, table};
use crate::base::text::first_line;
use crate::interfaces::tool::ToolContext;
use crate::interfaces::url::{Resource, UrlResolver};
use crate::secrets;
use crate::session::Artifacts;
use crate::tools::shell::finder::Finder;
use crate::tools::shell::terminal::PromptWatch;

const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);
/// A job whose port was taken before it started gets this long to fail.
const TIME_TO_FAIL: Duration = Duration::from_secs(2);

/// One call's wait for a job. While it exists, the job leaves its report to that call.
pub struct Watch {
    pub job: Arc<Job>,
    result: watch::Receiver<Option<JobResult>>,
    finder: Option<Arc<Mutex<Finder>>>,
    port: Option<u16>,
    /// Who listens there, and since when we know.
    listener: Option<(Listener, Instant)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Ended,
    WaitsForInput,
    /// The line and the port are there, whichever were asked for.
    Ready,
    TimedOut,
    Interrupted,
    /// The user would rather not wait.
    Hurried,
}

impl Watch {
    pub fn new(job: Arc<Job>) -> Self {
        Self { result: job.result.subscribe(), job, finder: None, port: None, listener: None }
    }

    pub(super) fn expect_port(&mut self, port: u16) {
        self.port = Some(port);
    }

    /// With `artifacts`, a line that was printed earlier counts too.
    pub(super) fn expect_line(&mut self, pattern: Regex, artifacts: Option<&Artifacts>) {
        let echoes = self.job.terminal.as_ref().and_then(Weak::upgrade).map(|terminal| terminal.echoes());
        let fresh = Finder::new(pattern, echoes.unwrap_or_default());
        let finder = Arc::new(Mutex::new(fresh.clone()));
        let mut capture = self.job.output.lock();
        capture.show_to(&finder, artifacts.is_some());
        if let Some((artifacts, url)) = artifacts.zip(capture.artifact.as_ref())
            && let Ok(Resource::File(path)) = artifacts.resolve(url.trim_start_matches("artifact://"))
            && let Ok(file) = File::open(path)
        {
            let finder = Arc::downgrade(&finder);
            spawn_blocking(move || search(file, fresh, &finder));
        }
        self.finder = Some(finder);
    }

    /// Goes on with the job that this one's leftovers have become, which has the same output.
    pub(super) fn pass_to(&mut self, job: Arc<Job>) {
        self.result = job.result.subscribe();
        self.job = job;
    }

    pub(super) fn expects_something(&self) -> bool {
        self.finder.is_some() || self.port.is_some()
    }

    pub async fn until(&mut self, deadline: Option<Instant>, context: &ToolContext) -> Outcome {
        let terminal = self.job.terminal.clone().filter(|_| !self.expects_something());
        let mut prompt = terminal.map(PromptWatch::new);
        let mut pause = FIRST_PAUSE;
        let mut progress = String::new();
        let outcome = loop {
            // Noted first, so that the last look comes after the end.
            let has_ended = self.job.has_ended();
            if self.expects_something() && self.is_ready().await {
                break Outcome::Ready;
            }
            if has_ended {
                break Outcome::Ended;
            }
            if let Some(prompt) = &mut prompt
                && prompt.is_waiting().await
            {
                break Outcome::WaitsForInput;
            }
            let left = deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_zero() {
                break Outcome::TimedOut;
            }
            tokio::select! {
                _ = self.result.wait_for(Option::is_some) => {}
                () = sleep(pause.min(left)) => {}
                () = context.cancel.cancelled() => break Outcome::Interrupted,
                () = context.hurry.cancelled() => break Outcome::Hurried,
            }
            pause = pause.mul_f32(1.2).min(LONGEST_PAUSE);
            let latest = self.latest_lines();
            if latest != progress {
                progress = latest;
                context.show_progress(progress.clone());
            }
        };
        self.job.output.catch_up().await;
        if self.job.has_ended() && outcome != Outcome::Ready { Outcome::Ended } else { outcome }
    }

    /// What became of the line and the port.
    pub(super) fn remarks(&self) -> Vec<String> {
        let line = self.finder.as_ref().map(|finder| match &lock(finder).found {
            Some(line) => format!("This line matches: `{}`.", first_line(&secrets::masked(line), 300)),
            None => "No line has matched.".into(),
        });
        let port = self.port.map(|port| match self.listener {
            Some((Listener::Own, _)) => format!("Port {port} is listening."),
            Some((Listener::Other, _)) => format!("Port {port} is listening, but for a process outside this job."),
            None => format!("Nothing listens on port {port}."),
        });
        line.into_iter().chain(port).collect()
    }

    fn latest_lines(&self) -> String {
        match self.job.on_screen() {
            news if news.is_empty() => self.job.output.lock().last_lines(),
            news => secrets::masked(&news).into_owned(),
        }
    }

    async fn is_ready(&mut self) -> bool {
        if let Some(finder) = &self.finder {
            // Masked first, or a pattern could be used to spell a secret out.
            lock(finder).look_at(&secrets::masked(&self.job.on_screen()));
        }
        if let Some(port) = self.port {
            let session = self.job.session.filter(|_| !self.job.has_ended());
            // A job that has ended may have left the listening to a daemon, as `docker run -d` does.
            let pids = move || session.map_or_else(|| vec![std::process::id()], pids_of);
            let found = spawn_blocking(move || ports::listener(port, &pids())).await.ok().flatten();
            let since = self.listener.map_or_else(Instant::now, |(_, since)| since);
            self.listener = found.map(|listener| (listener, since));
        }
        let has_line = self.finder.as_ref().is_none_or(|finder| lock(finder).found.is_some());
        let has_port = match self.listener {
            Some((Listener::Own, _)) => true,
            Some((Listener::Other, since)) => since.elapsed() > TIME_TO_FAIL,
            None => self.port.is_none(),
        };
        has_line && has_port
    }
}

fn pids_of(session: u32) -> Vec<u32> {
    let detached = survivors().into_iter().filter(|(own, _)| *own == session).flat_map(|(_, processes)| processes);
    table::of_session(session).into_iter().chain(detached).map(|process| process.pid).collect()
}

/// Looks through output that only its artifact still holds, for as long as anybody waits for `wanted`.
fn search(mut artifact: File, mut finder: Finder, wanted: &Weak<Mutex<Finder>>) {
    let mut buffer = vec![0; 64 << 10];
    while let Ok(count @ 1..) = artifact.read(&mut buffer) {
        finder.feed(&buffer[..count]);
        let Some(wanted) = wanted.upgrade() else { return };
        if let Some(line) = finder.found.take() {
            lock(&wanted).found.get_or_insert(line);
            return;
        }
    }
}

fn lock(finder: &Mutex<Finder>) -> MutexGuard<'_, Finder> {
    finder.lock()
}
