//! One running command: collecting its output, waiting for it, and ending it.

use std::future::pending;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::collector::{Collector, Output};
use super::detach::Plan;
use super::invocation::{Invocation, Rights};
use super::statuses::{StageRuns, Watcher};
use super::terminal::Terminal;
use crate::base::process::{Detached, Exit, Process};
use crate::interfaces::tool::ToolContext;
use crate::tools::Workspace;

/// The last stage of `a > >(b)` ends just after the shell does, and is not worth a job.
const STRAGGLER_WAIT: Duration = Duration::from_millis(100);
const MOST_PIDS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Exited(Exit),
    TimedOut(Duration),
    Cancelled,
    /// It is over, but its status cannot be had: that of what a shell left running goes to init.
    Unknown,
}

impl Ending {
    pub fn exit_code(&self) -> Option<i32> {
        match self {
            Self::Exited(exit) => Some(exit.code()),
            _ => None,
        }
    }

    pub fn failed(&self) -> bool {
        !matches!(self, Self::Exited(Exit::Code(0)) | Self::Unknown)
    }

    /// Completes "The command …".
    pub fn describe(&self) -> String {
        match self {
            Self::Exited(Exit::Code(code)) => format!("exited with code {code}"),
            Self::Exited(exit @ Exit::Signal(signal)) => {
                format!("was killed by signal {signal} (code {})", exit.code())
            }
            Self::TimedOut(limit) => format!("timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => "was cancelled".into(),
            Self::Unknown => "ended".into(),
        }
    }
}

/// A shell and all that it starts. Dropping it ends them, but for those that were detached when the shell exited.
pub struct Run {
    process: Process,
    collector: Collector,
    /// After the collector, which must be dropped first.
    detached: Option<Detached>,
    /// Why what the command meant to detach is not.
    detach_failure: Option<std::io::Error>,
    plan: Plan,
    watcher: Watcher,
    /// Until the shell exits.
    terminal: Option<Arc<Terminal>>,
    /// The Unix session of its processes.
    pub session: Option<u32>,
    pub is_lifted: bool,
    pub started: Instant,
}

impl Run {
    pub fn start(invocation: &Invocation, workspace: &Workspace) -> Result<Self> {
        let mut prepared = invocation.clone();
        let plan = Plan::prepare(&mut prepared, false, workspace);
        let watcher = Watcher::prepare(&mut prepared, workspace);
        let (collector, writer) = Collector::new("bash", workspace)?;
        let process = prepared.start(workspace, writer)?;
        Ok(Self::new(process, collector, plan, watcher, invocation.rights))
    }

    pub fn start_on_terminal(invocation: &Invocation, workspace: &Workspace) -> Result<Self> {
        let mut prepared = invocation.clone();
        let plan = Plan::prepare(&mut prepared, true, workspace);
        let watcher = Watcher::prepare(&mut prepared, workspace);
        let (terminal, process, pipe) = Terminal::start(&prepared, &invocation.command, workspace)?;
        let terminal = Arc::new(terminal);
        let collector = Collector::of_terminal(&terminal, pipe, workspace);
        Ok(Self { terminal: Some(terminal), ..Self::new(process, collector, plan, watcher, invocation.rights) })
    }

    fn new(process: Process, collector: Collector, plan: Plan, watcher: Watcher, rights: Rights) -> Self {
        let session = process.id();
        let is_lifted = rights == Rights::Lifted;
        Self {
            process,
            collector,
            detached: None,
            detach_failure: None,
            plan,
            watcher,
            terminal: None,
            session,
            is_lifted,
            started: Instant::now(),
        }
    }

    pub fn terminal(&self) -> Option<Weak<Terminal>> {
        self.terminal.as_ref().map(Arc::downgrade)
    }

    pub fn means_to_detach(&self) -> bool {
        self.plan.detaches()
    }

    /// Whether all that the shell left running outlives the session.
    pub fn is_detached(&self) -> bool {
        self.detached.as_ref().is_some_and(|detached| !detached.has_others())
    }

    /// Tells the model what the end of the session does to what the shell left running.
    pub fn fate(&self) -> String {
        let Some(detached) = &self.detached else {
            return match &self.detach_failure {
                Some(error) => format!("It ends with this session, since it could not be detached: {error}."),
                None => "It ends with this session; only what is started with nohup outlives that.".into(),
            };
        };
        let pids: Vec<_> = detached.pids().iter().take(MOST_PIDS).map(u32::to_string).collect();
        let pids = pids.join(", ");
        match detached.has_others() {
            true => format!("The detached part (pid {pids}) outlives this session, and the rest ends with it."),
            false => format!("It is detached (pid {pids}), so it outlives this session."),
        }
    }

    pub fn output(&self) -> Output {
        self.collector.output.clone()
    }

    pub fn stages(&self) -> StageRuns {
        self.watcher.runs.clone()
    }

    /// Whether the shell still runs when `patience` ends, within its time and with the call not cancelled.
    pub async fn outlasts(
        &mut self,
        patience: impl Future<Output = ()>,
        timeout: Option<Duration>,
        context: &ToolContext,
    ) -> bool {
        let race = async {
            tokio::select! {
                biased;
                _ = self.process.exited() => false,
                () = context.cancel.cancelled() => false,
                _ = expiry(self.started, timeout) => false,
                () = patience => true,
            }
        };
        self.collector.collect_until(race, Some(context)).await
    }

    /// Waits for the shell, until `timeout` after its start. The run comes back if the shell left something running.
    pub async fn finish(
        mut self,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        progress: Option<&ToolContext>,
    ) -> (Ending, Option<Self>) {
        let ending = async {
            tokio::select! {
                biased;
                exit = self.process.exited() => exit.map_or(Ending::Unknown, Ending::Exited),
                () = cancel.cancelled() => Ending::Cancelled,
                limit = expiry(self.started, timeout) => Ending::TimedOut(limit),
            }
        };
        let ending = self.collector.collect_until(ending, progress).await;
        let output = self.output();
        self.watcher.conclude(ending.exit_code(), || output.lock().ends()).await;
        match ending {
            Ending::Exited(_) => {
                self.terminal = None;
                let has_leftovers = self.sort_leftovers().await;
                return (ending, has_leftovers.then_some(self));
            }
            Ending::TimedOut(_) => {
                self.collector.collect_until(cancel.run_until_cancelled(self.process.end()), progress).await;
            }
            Ending::Cancelled | Ending::Unknown => self.abandon(),
        }
        (ending, None)
    }

    /// Finds out what is detached. Returns whether anything at all still runs.
    async fn sort_leftovers(&mut self) -> bool {
        if self.plan.detaches() {
            // What has left both the session and the pipe would pass for over.
            self.collector.collect_until(sleep(STRAGGLER_WAIT), None).await;
        } else if self.settle(sleep(STRAGGLER_WAIT)).await {
            return false;
        }
        match Detached::take_over(&mut self.process, self.collector.pipe.as_mut(), self.plan.outcome()) {
            Ok(detached) => self.detached = detached,
            Err(error) => self.detach_failure = Some(error),
        }
        !self.settle(async {}).await
    }

    /// Waits for what the shell left running. `cancel` ends all of it, unless `shutdown` was the cause.
    pub async fn linger(mut self, cancel: &CancellationToken, shutdown: &CancellationToken) -> Ending {
        if self.settle(cancel.cancelled()).await {
            return Ending::Unknown;
        }
        match self.detached.take() {
            Some(detached) => {
                drop(self.collector);
                if !shutdown.is_cancelled() {
                    detached.end();
                }
            }
            None => self.abandon(),
        }
        Ending::Cancelled
    }

    /// Ends what the shell left running, even if that was meant to be detached.
    pub async fn end_all(self) {
        let at_once = CancellationToken::new();
        at_once.cancel();
        self.linger(&at_once, &CancellationToken::new()).await;
    }

    fn is_over(&mut self) -> bool {
        match &mut self.detached {
            // It is asked even while the pipe is open, since that keeps it up to date.
            Some(detached) => detached.is_over() && !self.collector.is_open(),
            None => !self.collector.is_open() && self.process.is_over(),
        }
    }

    /// Whether the pipe closed and every process ended before `limit`.
    async fn settle(&mut self, limit: impl Future<Output = ()>) -> bool {
        let mut limit = pin!(limit);
        // Nothing announces the end of a process that is not our child.
        let mut pause = Duration::from_millis(1);
        // Looks once more after the limit, which a busy machine can reach before our first look.
        let mut is_late = false;
        while !self.is_over() {
            if is_late {
                return false;
            }
            is_late = self.collector.collect_until(tokio::time::timeout(pause, &mut limit), None).await.is_ok();
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        true
    }

    /// Ends the processes without waiting. The pipe stays open meanwhile, or their clean-up would die of SIGPIPE.
    fn abandon(self) {
        drop(self.process);
        self.collector.discard();
    }
}

async fn expiry(started: Instant, timeout: Option<Duration>) -> Duration {
    let Some(limit) = timeout else { return pending().await };
    sleep(limit.saturating_sub(started.elapsed())).await;
    limit
}
