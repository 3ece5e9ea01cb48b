//! Running a program to its end, and keeping what it prints on each stream.

use std::io;
use std::process::Command;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::base::process::{Exit, OutputPipe, Process};

/// Of each stream.
const LIMIT: usize = 32 << 20;
const CHUNK: usize = 64 << 10;
const LINGER_POLL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(Exit),
    TimedOut(Duration),
    Flooded,
    Cancelled,
}

impl Ending {
    pub fn is_success(self) -> bool {
        self == Self::Exited(Exit::Code(0))
    }

    /// Completes "It …".
    pub fn describe(self) -> String {
        match self {
            Self::Exited(Exit::Code(code)) => format!("exited with code {code}"),
            Self::Exited(Exit::Signal(signal)) => format!("was killed by signal {signal}"),
            Self::TimedOut(limit) => format!("timed out after {} s", limit.as_secs_f64()),
            Self::Flooded => format!("printed more than {} MiB", LIMIT >> 20),
            Self::Cancelled => "was cancelled".into(),
        }
    }
}

pub struct Captured {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

/// `watch` sees stdout so far, whenever it grows. Dropping the future ends the program.
pub async fn run(
    mut command: Command,
    limit: Duration,
    cancel: &CancellationToken,
    mut watch: impl FnMut(&[u8]),
) -> io::Result<Captured> {
    let (mut out, stdout) = Stream::new()?;
    let (mut err, stderr) = Stream::new()?;
    command.stdout(stdout).stderr(stderr);
    let mut process = Process::spawn(command)?;
    let deadline = Instant::now() + limit;
    let mut ending = loop {
        tokio::select! {
            biased;
            exit = process.exited() => break Ending::Exited(exit?),
            () = cancel.cancelled() => break Ending::Cancelled,
            () = sleep_until(deadline) => break Ending::TimedOut(limit),
            () = err.read() => {}
            () = out.read() => watch(&out.bytes),
        }
        if out.is_full() || err.is_full() {
            break Ending::Flooded;
        }
    };
    out.catch_up();
    err.catch_up();
    if out.is_full() || err.is_full() {
        ending = Ending::Flooded;
    }
    let captured = Captured { ending, stdout: out.take(), stderr: err.take() };
    if matches!(ending, Ending::Exited(_)) && !process.is_over() {
        tokio::spawn(tokio::time::timeout_at(deadline, linger(process, out, err)));
    }
    Ok(captured)
}

/// Nobody waits for what the program left running, such as a sound or a notification, but it may finish.
async fn linger(mut process: Process, mut out: Stream, mut err: Stream) {
    while !process.is_over() {
        sleep(LINGER_POLL).await;
        for stream in [&mut out, &mut err] {
            stream.catch_up();
            stream.bytes.clear();
        }
    }
}

struct Stream {
    pipe: OutputPipe,
    is_open: bool,
    buffer: Vec<u8>,
    bytes: Vec<u8>,
}

impl Stream {
    fn new() -> io::Result<(Self, io::PipeWriter)> {
        let (pipe, writer) = OutputPipe::new()?;
        Ok((Self { pipe, is_open: true, buffer: vec![0; CHUNK], bytes: Vec::new() }, writer))
    }

    /// Never returns once the pipe has closed.
    async fn read(&mut self) {
        if !self.is_open {
            return std::future::pending().await;
        }
        match self.pipe.read(&mut self.buffer).await {
            Ok(count @ 1..) => self.bytes.extend(&self.buffer[..count]),
            _ => self.is_open = false,
        }
    }

    fn catch_up(&mut self) {
        while !self.is_full()
            && let Ok(count @ 1..) = self.pipe.read_now(&mut self.buffer)
        {
            self.bytes.extend(&self.buffer[..count]);
        }
    }

    fn is_full(&self) -> bool {
        self.bytes.len() > LIMIT
    }

    fn take(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.bytes)).into_owned()
    }
}
