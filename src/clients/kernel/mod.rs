//! Python and JavaScript interpreters that keep their state from one cell to the next.
//!
//! A runner script answers each cell with one line of JSON, over a socket. Its standard streams belong wholly to the
//! cells, since node cannot move its own.

mod channel;
mod interpreter;
mod rewrite;

use std::io::PipeWriter;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use self::channel::{Channel, Invitation};
pub use self::interpreter::command;
use self::rewrite::Rewritten;
use crate::base::process::{Exit, GRACE, Process};

const MAX_IMAGES: usize = 10;
const LONGEST_REPLY: u64 = 128 << 20;
/// How long an interrupted cell has to stop, each time.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Language {
    #[serde(rename = "py", alias = "python")]
    Python,
    #[serde(rename = "js", alias = "javascript")]
    JavaScript,
}

impl Language {
    pub fn name(self) -> &'static str {
        match self {
            Self::Python => "Python",
            Self::JavaScript => "JavaScript",
        }
    }
}

#[derive(Serialize)]
struct Cell {
    name: String,
    code: String,
    images: usize,
    #[serde(flatten)]
    rewritten: Option<Rewritten>,
}

#[derive(Deserialize)]
pub struct Reply {
    pub ok: bool,
    /// Base64.
    pub images: Vec<String>,
}

/// Dropping it ends the interpreter and all that its cells started.
pub struct Kernel {
    language: Language,
    process: Process,
    channel: BufReader<Channel>,
    /// The part of a reply that has arrived.
    line: Vec<u8>,
    cells: usize,
    /// Whether a cell was sent and not yet answered.
    is_busy: bool,
}

impl Kernel {
    /// All that the kernel and its children print goes to `output`.
    pub async fn start(language: Language, mut command: Command, output: PipeWriter) -> Result<Self> {
        let program = command.get_program().display().to_string();
        let invitation = Invitation::give(&mut command).await.context("Cannot open a socket")?;
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        let mut process = Process::spawn(command).with_context(|| format!("Cannot start {program}"))?;
        let channel = tokio::select! {
            Ok(channel) = invitation.accepted() => channel,
            exit = process.exited() => bail!("{program} {} before it could run anything", describe(exit?)),
        };
        Ok(Self { language, process, channel: BufReader::new(channel), line: Vec::new(), cells: 0, is_busy: false })
    }

    /// How the interpreter ended, if it has.
    pub async fn ending(&mut self) -> Option<String> {
        timeout(Duration::ZERO, self.process.exited()).await.ok()?.ok().map(describe)
    }

    /// An error completes "The kernel …", and means that it is of no more use.
    pub async fn run(&mut self, code: &str) -> Result<Reply> {
        self.cells += 1;
        let language = self.language;
        let name = format!("<cell {}>", self.cells);
        let code = code.to_owned();
        let request = tokio::task::spawn_blocking(move || {
            let rewritten = (language == Language::JavaScript).then(|| rewrite::rewrite(&code));
            let json = serde_json::to_string(&Cell { name, code, images: MAX_IMAGES, rewritten });
            // Some versions of node's `readline` end a line at these.
            json.map(|json| json.replace('\u{2028}', r"\u2028").replace('\u{2029}', r"\u2029") + "\n")
        });
        let request = request.await??;
        self.is_busy = true;
        // If this fails, waiting for the reply finds out why.
        let _ = self.channel.write_all(request.as_bytes()).await;
        self.reply().await
    }

    /// Stops the cell whose [`Self::run`] was dropped. `None` means that the kernel is of no more use.
    pub async fn interrupt(&mut self) -> Option<Reply> {
        if !self.is_busy {
            return Some(Reply { ok: false, images: Vec::new() });
        }
        // The first may come before the cell has begun, or land in a bare `except`.
        for _ in 0..2 {
            self.process.interrupt().then_some(())?;
            if let Ok(reply) = timeout(PATIENCE, self.reply()).await {
                return reply.ok();
            }
        }
        None
    }

    async fn reply(&mut self) -> Result<Reply> {
        let mut bounded = (&mut self.channel).take(LONGEST_REPLY - self.line.len() as u64);
        tokio::select! {
            biased;
            _ = bounded.read_until(b'\n', &mut self.line) => {}
            exit = self.process.exited() => bail!(describe(exit?)),
        }
        self.is_busy = false;
        let line = std::mem::take(&mut self.line);
        if line.len() as u64 == LONGEST_REPLY {
            bail!("sent more than {} MiB of images", LONGEST_REPLY >> 20);
        }
        match serde_json::from_slice(&line) {
            Ok(reply) => Ok(reply),
            Err(_) => match timeout(GRACE, self.process.exited()).await {
                Ok(exit) => bail!(describe(exit?)),
                Err(_) => bail!("closed its connection"),
            },
        }
    }
}

fn describe(exit: Exit) -> String {
    match exit {
        Exit::Code(code) => format!("exited with code {code}"),
        Exit::Signal(signal) => format!("was killed by signal {signal}"),
    }
}
