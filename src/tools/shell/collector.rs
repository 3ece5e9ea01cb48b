//! Reading what a child prints, as it comes.

use std::io::{self, PipeWriter};
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};
use tokio::fs::File;
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::capture::Capture;
use super::terminal::{Screen, Terminal};
use crate::base::process::{GRACE, OutputPipe};
use crate::config::keys::{ARTIFACT_MAX_MB, ARTIFACT_SPILL_KB};
use crate::interfaces::tool::ToolContext;
use crate::secrets::Masker;
use crate::session::Artifacts;
use crate::tools::Workspace;

const CHUNK: usize = 64 << 10;
/// Enough reads to empty the largest pipe, yet a bound when something keeps filling it.
const CATCH_UP_READS: usize = 17;
/// A terminal gives 4 KB at a time.
const TERMINAL_CATCH_UP_READS: usize = 40;
const ROOM_FOR_JOURNAL: u64 = 64 << 20;
/// A prompt or a row of dots has no line end to wait for.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// Output that can be read while it is still being collected.
#[derive(Clone)]
pub struct Output {
    capture: Arc<Mutex<Capture>>,
    /// For output that is drawn on a screen first.
    requests: Option<mpsc::UnboundedSender<Request>>,
}

/// Asks for what is on the screen to join the output.
struct Request {
    repeats_picture: bool,
    done: oneshot::Sender<()>,
}

impl Output {
    pub fn lock(&self) -> MutexGuard<'_, Capture> {
        self.capture.lock()
    }

    /// Adds what is new on the command's screen, if it has one. A full screen comes even if it is as it was.
    pub async fn catch_up(&self) {
        self.request(true).await;
    }

    /// The same, without repeating anything.
    pub async fn settle_screen(&self) {
        self.request(false).await;
    }

    async fn request(&self, repeats_picture: bool) {
        let Some(requests) = &self.requests else { return };
        let (done, is_done) = oneshot::channel();
        // Either fails only if the output is over, and then all of it is there.
        let _ = requests.send(Request { repeats_picture, done });
        let _ = is_done.await;
    }
}

/// The screen that a terminal's output passes through.
struct Display {
    screen: Arc<Mutex<Screen>>,
    terminal: Weak<Terminal>,
    requests: mpsc::UnboundedReceiver<Request>,
}

impl Display {
    /// Returns the lines that have left the screen.
    fn draw(&self, output: &[u8]) -> String {
        let effects = self.screen().draw(output);
        if let Some(terminal) = self.terminal.upgrade().filter(|_| !effects.answers.is_empty()) {
            terminal.answer(effects.answers.as_bytes());
        }
        effects.scrolled
    }

    fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock()
    }
}

/// Moves output from the pipe to the capture and, once it is long, to an artifact.
pub struct Collector {
    /// Names the artifact.
    tool: &'static str,
    /// `None` once every writer has closed it.
    pub(super) pipe: Option<OutputPipe>,
    /// `None` without a terminal, and once the pipe is closed.
    display: Option<Display>,
    buffer: Vec<u8>,
    masker: Masker,
    pub(super) output: Output,
    limit: usize,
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
    /// One pipe for both of a child's streams keeps their order.
    pub fn new(tool: &'static str, workspace: &Workspace) -> Result<(Self, PipeWriter)> {
        let (pipe, writer) = OutputPipe::new().context("Cannot create a pipe")?;
        Ok((Self::reading(tool, pipe, workspace), writer))
    }

    pub(super) fn of_terminal(terminal: &Arc<Terminal>, pipe: OutputPipe, workspace: &Workspace) -> Self {
        let mut collector = Self::reading("bash", pipe, workspace);
        let (sender, requests) = mpsc::unbounded_channel();
        collector.output.requests = Some(sender);
        collector.display =
            Some(Display { screen: terminal.shared_screen(), terminal: Arc::downgrade(terminal), requests });
        collector
    }

    fn reading(tool: &'static str, pipe: OutputPipe, workspace: &Workspace) -> Self {
        let limit = workspace.settings.get(ARTIFACT_SPILL_KB) << 10;
        Self {
            tool,
            pipe: Some(pipe),
            display: None,
            buffer: vec![0; CHUNK],
            masker: Masker::default(),
            output: Output { capture: Arc::new(Capture::new(limit).into()), requests: None },
            limit,
            artifacts: workspace.artifacts.clone(),
            max_megabytes: workspace.settings.get(ARTIFACT_MAX_MB),
            spill: None,
        }
    }

    pub fn is_open(&self) -> bool {
        self.pipe.is_some()
    }

    /// The output so far. What follows is a new one, with its own limit and artifact.
    pub fn take(&mut self) -> String {
        self.spill = None;
        std::mem::replace(&mut *self.output.lock(), Capture::new(self.limit)).take_new()
    }

    /// Keeps the pipe open for as long as its writers have to end.
    pub fn discard(self) {
        let Self { pipe: Some(mut pipe), mut buffer, .. } = self else { return };
        let discard = async move { while let Ok(1..) = pipe.read(&mut buffer).await {} };
        tokio::spawn(tokio::time::timeout(GRACE, discard));
    }

    /// On return, all that was written before `event` is captured and on disk.
    pub async fn collect_until<T>(&mut self, event: impl Future<Output = T>, progress: Option<&ToolContext>) -> T {
        let mut event = pin!(event);
        let mut show_at = None;
        let mut release_at = None;
        let value = loop {
            let Some(pipe) = &mut self.pipe else { break event.await };
            let request = async { self.display.as_mut()?.requests.recv().await };
            tokio::select! {
                biased;
                value = &mut event => break value,
                Some(request) = request => {
                    self.catch_up(request.repeats_picture).await;
                    let _ = request.done.send(());
                }
                () = sleep_until(show_at.unwrap_or_else(Instant::now)), if show_at.is_some() => {
                    show_at = None;
                    if let Some(context) = progress {
                        context.show_progress(self.output.lock().last_lines());
                    }
                }
                read = pipe.read(&mut self.buffer) => {
                    let has_passed_any = self.accept(read).await;
                    release_at = release_at.filter(|_| !has_passed_any).or(Some(Instant::now() + LONGEST_HOLD));
                    show_at = show_at.or(progress.map(|_| Instant::now() + PROGRESS_INTERVAL));
                }
                () = sleep_until(release_at.unwrap_or_else(Instant::now)), if release_at.is_some() && self.masker.is_holding() => {
                    self.release().await;
                    release_at = None;
                    show_at = show_at.or(progress.map(|_| Instant::now() + PROGRESS_INTERVAL));
                }
            }
        };
        self.catch_up(false).await;
        value
    }

    async fn catch_up(&mut self, repeats_picture: bool) {
        for _ in 0..if self.display.is_some() { TERMINAL_CATCH_UP_READS } else { CATCH_UP_READS } {
            match self.pipe.as_mut().map(|pipe| pipe.read_now(&mut self.buffer)) {
                Some(Ok(count)) => drop(self.accept(Ok(count)).await),
                _ => break,
            }
        }
        self.transcribe(repeats_picture).await;
        self.release().await;
        if let Some(spill) = &mut self.spill
            && let Err(error) = spill.file.flush().await
        {
            self.give_way(error).await;
        }
    }

    async fn transcribe(&mut self, repeats_picture: bool) {
        let Some(display) = &self.display else { return };
        let news = display.screen().transcribe(repeats_picture);
        self.pass_on(news.as_bytes()).await;
    }

    /// Returns whether any output has got past the masker.
    async fn accept(&mut self, read: io::Result<usize>) -> bool {
        let Ok(count @ 1..) = read else {
            self.pipe = None;
            self.transcribe(false).await;
            self.release().await;
            self.display = None;
            return true;
        };
        let buffer = std::mem::take(&mut self.buffer);
        let has_passed_any = match self.display.as_ref().map(|display| display.draw(&buffer[..count])) {
            Some(lines) => self.pass_on(lines.as_bytes()).await,
            None => self.pass_on(&buffer[..count]).await,
        };
        self.buffer = buffer;
        if count == CHUNK || self.display.is_some() {
            // Our own terminal is drawn by this thread too, and a flood always has more to read.
            tokio::task::yield_now().await;
        }
        has_passed_any
    }

    async fn pass_on(&mut self, bytes: &[u8]) -> bool {
        let masked = self.masker.feed(bytes);
        self.keep(&masked).await;
        !masked.is_empty()
    }

    async fn release(&mut self) {
        let held = self.masker.release();
        if !held.is_empty() {
            self.keep(&held).await;
        }
    }

    async fn keep(&mut self, bytes: &[u8]) {
        let earlier = self.output.lock().overflowing(bytes.len());
        if let Some(earlier) = earlier {
            self.start_spilling();
            self.spill(&earlier).await;
        }
        self.spill(bytes).await;
        self.output.lock().push(bytes);
    }

    fn start_spilling(&mut self) {
        let mut capture = self.output.lock();
        capture.whereabouts = match self.artifacts.create(self.tool) {
            Ok((url, file)) => {
                capture.artifact = Some(url.clone());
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
