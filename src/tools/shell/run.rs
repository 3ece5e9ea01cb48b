//! One running command: collecting its output, waiting for it, and ending it.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::collector::{Collector, Output};
use super::invocation::Invocation;
use crate::base::process::{Exit, Process};
use crate::base::tool::ToolContext;
use crate::tools::Workspace;

/// The last stage of `a > >(b)` ends just after the shell does, and is not worth a job.
const STRAGGLER_WAIT: Duration = Duration::from_millis(100);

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

pub struct Run {
    process: Process,
    collector: Collector,
}

impl Run {
    pub fn start(invocation: &Invocation, workspace: &Workspace) -> Result<Self> {
        let (collector, writer) = Collector::new("bash", workspace)?;
        let process = invocation.start(workspace, writer)?;
        Ok(Self { process, collector })
    }

    pub fn output(&self) -> Output {
        self.collector.output.clone()
    }

    /// Waits for the shell. The run comes back if the shell left something running.
    pub async fn finish(
        mut self,
        timeout: Option<Duration>,
        cancel: &CancellationToken,
        progress: Option<&ToolContext>,
    ) -> (Ending, Option<Self>) {
        let expiry = async {
            let Some(limit) = timeout else { return pending().await };
            sleep(limit).await;
            limit
        };
        let ending = async {
            tokio::select! {
                biased;
                exit = self.process.exited() => exit.map_or(Ending::Unknown, Ending::Exited),
                () = cancel.cancelled() => Ending::Cancelled,
                limit = expiry => Ending::TimedOut(limit),
            }
        };
        let ending = self.collector.collect_until(ending, progress).await;
        match ending {
            Ending::Exited(_) => {
                let is_over = self.settle(sleep(STRAGGLER_WAIT)).await;
                return (ending, (!is_over).then_some(self));
            }
            Ending::TimedOut(_) => {
                self.collector.collect_until(cancel.run_until_cancelled(self.process.end()), progress).await;
            }
            Ending::Cancelled | Ending::Unknown => self.abandon(),
        }
        (ending, None)
    }

    /// Waits for what the shell left running.
    pub async fn linger(mut self, cancel: CancellationToken) -> Ending {
        if self.settle(cancel.cancelled()).await {
            return Ending::Unknown;
        }
        self.abandon();
        Ending::Cancelled
    }

    /// Whether the pipe closed and every process ended before `limit`.
    async fn settle(&mut self, limit: impl Future<Output = ()>) -> bool {
        let mut limit = pin!(limit);
        // Nothing announces the end of a process that is not our child.
        let mut pause = Duration::from_millis(1);
        // Looks once more after the limit, which a busy machine can reach before our first look.
        let mut is_late = false;
        while self.collector.is_open() || !self.process.is_over() {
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
