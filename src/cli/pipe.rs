//! Reading stdin, and deciding whether to wait for it while it is silent.

use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::sync::oneshot;

use crate::frontends::stdio::{self, remark};
use crate::protocol::event::Level;

/// Many times any model's window.
const LIMIT: usize = 64 << 20;
/// How long any stdin gets, and how often its writer is looked for after that.
const FIRST_WAIT: Duration = Duration::from_secs(3);
/// Of silence, from a writer that may never write.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const CURES: &str = "Add the argument `-` to wait for it, or `</dev/null` not to";
pub const LEFT_OUT: &str = "Nothing came on stdin for 3 seconds, and only the program that started omp holds it open, so \
    it is left out. Add `-` to wait for it, or `</dev/null` not to.";

#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
enum Writer {
    /// A command whose output is our input, as in a shell's pipeline.
    Producer,
    /// Programs often start us with a pipe that they never write to or close.
    Parent,
    Unknown,
}

pub enum Reading {
    Whole(Vec<u8>),
    LeftOut(SilentStdin),
}

/// A stdin that seemed to be only held open. Its writer may merely be slow.
pub struct SilentStdin(mpsc::Receiver<io::Result<Vec<u8>>>);

impl SilentStdin {
    /// Resolves only if text comes after all, which shows that the prompt went without a part of it.
    pub async fn late_input(self) -> anyhow::Error {
        let (sender, has_come) = oneshot::channel();
        std::thread::spawn(move || {
            if self.0.iter().map_while(Result::ok).any(|piece| !piece.trim_ascii().is_empty()) {
                let _ = sender.send(());
            }
        });
        match has_come.await {
            Ok(()) => {
                anyhow!("Input came on stdin after the prompt had gone without it, so the run was stopped. {CURES}")
            }
            Err(_) => std::future::pending().await,
        }
    }
}

/// Without `may_give_up` it waits for all of stdin, however long that takes.
pub fn read(may_give_up: bool, max_time: Option<Duration>) -> Result<Reading> {
    let pieces = read_in_background();
    let started = Instant::now();
    let mut bytes = Vec::new();
    let mut heard = started;
    let mut announced = None;
    let mut seen_writer = None;
    loop {
        // A producer that ended while it was looked for has left its output behind, which this short wait finds.
        let patience = if seen_writer.is_some() { Duration::from_millis(20) } else { FIRST_WAIT };
        match (pieces.recv_timeout(patience), seen_writer.take()) {
            (Ok(piece), _) => {
                bytes.extend(piece.context("Cannot read stdin")?);
                ensure!(
                    bytes.len() <= LIMIT,
                    "stdin is over the limit of 64 MiB. Save it to a file and name that instead"
                );
                heard = Instant::now();
            }
            (Err(RecvTimeoutError::Disconnected), _) => return Ok(Reading::Whole(bytes)),
            (Err(RecvTimeoutError::Timeout), None) => seen_writer = may_give_up.then(writer),
            (_, Some(Writer::Parent)) if bytes.is_empty() => return Ok(Reading::LeftOut(SilentStdin(pieces))),
            (_, Some(writer)) => {
                // Once input has begun, a writer that cannot be seen is surely a producer.
                let is_producer = writer == Writer::Producer || (writer == Writer::Unknown && !bytes.is_empty());
                let has_time = max_time.is_none_or(|limit| started.elapsed() < limit)
                    && (is_producer || heard.elapsed() < LONGEST_WAIT);
                ensure!(
                    has_time,
                    "Stdin is still open, and has been silent for {} seconds. {CURES}",
                    heard.elapsed().as_secs()
                );
                if announced.replace(is_producer) != Some(is_producer) {
                    let limit = if is_producer {
                        String::new()
                    } else {
                        format!(", for up to {} seconds", LONGEST_WAIT.as_secs())
                    };
                    remark(Level::Info, &format!("Waiting for input on stdin{limit}."));
                }
            }
        }
    }
}

/// The channel closes at the end of the input.
fn read_in_background() -> mpsc::Receiver<io::Result<Vec<u8>>> {
    let (sender, pieces) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let mut buffer = vec![0; stdio::BATCH];
        loop {
            let piece = stdio::Stdin.read(&mut buffer).map(|count| buffer[..count].to_vec());
            if piece.as_ref().is_ok_and(Vec::is_empty) || sender.send(piece).is_err() {
                break;
            }
        }
    });
    pieces
}

#[cfg(unix)]
fn writer() -> Writer {
    use std::os::unix::fs::FileTypeExt;
    // Shells make pipes. A socket is how Node and its like start a program.
    if std::fs::metadata("/dev/stdin").is_ok_and(|stdin| stdin.file_type().is_socket()) {
        return Writer::Parent;
    }
    #[cfg(target_os = "linux")]
    if let Some(writer) = linux::writer() {
        return writer;
    }
    Writer::Unknown
}

#[cfg(not(unix))]
fn writer() -> Writer {
    Writer::Unknown
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::{self, DirEntry};
    use std::os::unix::fs::PermissionsExt;

    use super::Writer;

    /// `None` if no process that we may look at writes to the pipe, or only in a way that tells nothing.
    pub fn writer() -> Option<Writer> {
        let pipe = fs::read_link("/proc/self/fd/0").ok()?;
        let family: Vec<_> = std::iter::successors(Some(std::process::id()), |id| parent_of(*id)).collect();
        let writes_to_pipe = |open: &DirEntry| {
            fs::read_link(open.path()).is_ok_and(|target| target == pipe)
                && open.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0)
        };
        let mut writer = None;
        for process in fs::read_dir("/proc").ok()?.flatten() {
            let Some(id) = process.file_name().to_str().and_then(|name| name.parse().ok()) else { continue };
            for open in fs::read_dir(process.path().join("fd")).into_iter().flatten().flatten().filter(writes_to_pipe) {
                if family.contains(&id) {
                    writer = Some(Writer::Parent);
                } else if open.file_name() == "1" || open.file_name() == "2" {
                    return Some(Writer::Producer);
                }
            }
        }
        writer
    }

    fn parent_of(id: u32) -> Option<u32> {
        let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok().filter(|parent| *parent != 0)
    }
}
