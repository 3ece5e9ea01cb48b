//! One running command: collecting its output, waiting for it, and ending it.

use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::capture::Capture;
use super::invocation::Invocation;
use crate::base::process::{Exit, GRACE, OutputPipe, Process};
use crate::base::tool::ToolContext;
use crate::config::keys::{ARTIFACT_MAX_MB, ARTIFACT_SPILL_KB};
use crate::session::Artifacts;
use crate::tools::Workspace;

const CHUNK: usize = 64 << 10;
/// Enough reads to empty the largest pipe, yet a bound when something keeps filling it.
const CATCH_UP_READS: usize = 17;
const ROOM_FOR_JOURNAL: u64 = 64 << 20;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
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

/// Output that can be read while it is still being collected.
#[derive(Clone)]
pub struct Output(Arc<Mutex<Capture>>);

impl Output {
    pub fn lock(&self) -> MutexGuard<'_, Capture> {
        self.0.lock().expect("no panic while capturing")
    }
}

pub struct Run {
    process: Process,
    collector: Collector,
}

impl Run {
    pub fn start(invocation: &Invocation, workspace: &Workspace) -> Result<Self> {
        let mut command = invocation.to_command(workspace)?;
        let shell = command.get_program().display().to_string();
        // One pipe for both streams keeps their order.
        let (pipe, writer) = OutputPipe::new().context("Cannot create a pipe")?;
        command.stdout(writer.try_clone().context("Cannot create a pipe")?).stderr(writer);
        let process = Process::spawn(command)
            .with_context(|| format!("Cannot start the shell {shell} (the shellPath setting chooses another)"))?;
        let collector = Collector {
            pipe: Some(pipe),
            buffer: vec![0; CHUNK],
            output: Output(Arc::new(Capture::new(workspace.settings.get(ARTIFACT_SPILL_KB) << 10).into())),
            artifacts: workspace.artifacts.clone(),
            max_megabytes: workspace.settings.get(ARTIFACT_MAX_MB),
            spill: None,
        };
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
        while self.collector.pipe.is_some() || !self.process.is_over() {
            if self.collector.collect_until(tokio::time::timeout(pause, &mut limit), None).await.is_ok() {
                return false;
            }
            pause = (pause * 2).min(Duration::from_secs(1));
        }
        true
    }

    /// Ends the processes without waiting. The pipe stays open meanwhile, or their clean-up would die of SIGPIPE.
    fn abandon(self) {
        let Self { process, mut collector } = self;
        drop(process);
        let Some(mut pipe) = collector.pipe else { return };
        let discard = async move { while let Ok(1..) = pipe.read(&mut collector.buffer).await {} };
        tokio::spawn(tokio::time::timeout(GRACE, discard));
    }
}

/// Moves output from the pipe to the capture and, once it is long, to an artifact.
struct Collector {
    /// `None` once every writer has closed it.
    pipe: Option<OutputPipe>,
    buffer: Vec<u8>,
    output: Output,
    artifacts: Arc<Artifacts>,
    max_megabytes: u64,
    spill: Option<Spill>,
}

struct Spill {
    url: String,
    file: File,
    /// Bytes left before the cap.
    room: u64,
}

impl Collector {
    /// On return, all that was written before `event` is captured and on disk.
    async fn collect_until<T>(&mut self, event: impl Future<Output = T>, progress: Option<&ToolContext>) -> T {
        let mut event = pin!(event);
        let mut show_at = None;
        let value = loop {
            let Some(pipe) = &mut self.pipe else { break event.await };
            tokio::select! {
                biased;
                value = &mut event => break value,
                () = sleep_until(show_at.unwrap_or_else(Instant::now)), if show_at.is_some() => {
                    show_at = None;
                    progress.inspect(|context| context.show_progress(self.output.lock().last_lines()));
                }
                read = pipe.read(&mut self.buffer) => {
                    self.accept(read).await;
                    show_at = show_at.or(progress.map(|_| Instant::now() + PROGRESS_INTERVAL));
                }
            }
        };
        for _ in 0..CATCH_UP_READS {
            match self.pipe.as_mut().map(|pipe| pipe.read_now(&mut self.buffer)) {
                Some(Ok(count)) => self.accept(Ok(count)).await,
                _ => break,
            }
        }
        if let Some(spill) = &mut self.spill
            && let Err(error) = spill.file.flush().await
        {
            self.give_way(error).await;
        }
        value
    }

    async fn accept(&mut self, read: io::Result<usize>) {
        let Ok(count @ 1..) = read else {
            self.pipe = None;
            return;
        };
        let earlier = self.output.lock().overflowing(count);
        let buffer = std::mem::take(&mut self.buffer);
        if let Some(earlier) = earlier {
            self.start_spilling();
            self.spill(&earlier).await;
        }
        self.spill(&buffer[..count]).await;
        self.output.lock().push(&buffer[..count]);
        self.buffer = buffer;
        if count == CHUNK {
            // The terminal is drawn by this thread too, and a flood always has more to read.
            tokio::task::yield_now().await;
        }
    }

    fn start_spilling(&mut self) {
        self.output.lock().whereabouts = match self.artifacts.create("bash") {
            Ok((url, file)) => {
                let whereabouts = format!("The whole output is {url}");
                self.spill = Some(Spill { url, file: file.into(), room: self.max_megabytes << 20 });
                whereabouts
            }
            Err(error) => format!("They could not be kept: {error:#}"),
        };
    }

    async fn spill(&mut self, bytes: &[u8]) {
        let Some(spill) = &mut self.spill else { return };
        let fitting = &bytes[..spill.room.min(bytes.len() as u64) as usize];
        spill.room -= fitting.len() as u64;
        let mut written = spill.file.write_all(fitting).await;
        let is_full = fitting.len() < bytes.len();
        if is_full {
            written = written.and(spill.file.flush().await);
        }
        match written {
            Err(error) => self.give_way(error).await,
            Ok(()) if is_full => {
                self.stop_spilling(&format!("{} is {}", ARTIFACT_MAX_MB.name, self.max_megabytes));
            }
            Ok(()) => {}
        }
    }

    /// The journal is on the same disk and matters more, so the artifact hands back some of what it took.
    async fn give_way(&mut self, error: io::Error) {
        if let Some(Spill { file, .. }) = &self.spill
            && let Ok(size) = file.metadata().await.map(|metadata| metadata.len())
        {
            // If even this fails, the journal's next write says so.
            let _ = file.set_len(size - (size / 2).min(ROOM_FOR_JOURNAL)).await;
        }
        self.stop_spilling(&format!("writing more failed: {error}"));
    }

    fn stop_spilling(&mut self, reason: &str) {
        if let Some(Spill { url, .. }) = self.spill.take() {
            self.output.lock().whereabouts = format!("{url} holds only the start of the output, because {reason}");
        }
    }
}
