//! Whether to wait for a stdin that is silent, when there is a prompt beside it.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::base::event::Level;
use crate::frontends::stdio::{self, remark};

/// How long any stdin gets, and how often its writer is looked for after that.
const FIRST_WAIT: Duration = Duration::from_secs(3);
/// For a writer that cannot be seen.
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

/// True once a first byte or the end has come. False if none is to be expected.
pub fn has_input(max_time: Option<Duration>) -> Result<bool> {
    let (sender, began) = mpsc::channel();
    std::thread::spawn(move || sender.send(stdio::await_input().is_ok()));
    let started = Instant::now();
    let mut announced = None;
    while began.recv_timeout(FIRST_WAIT).is_err() {
        let writer = writer();
        // A producer that has ended since the wait did has left its output behind.
        if began.recv_timeout(Duration::from_millis(20)).is_ok() {
            break;
        }
        let news = match writer {
            Writer::Parent => return Ok(false),
            Writer::Producer => "Waiting for the command whose output is piped in.".into(),
            Writer::Unknown => format!("Waiting for input on stdin, for up to {} seconds.", LONGEST_WAIT.as_secs()),
        };
        let limit = max_time.into_iter().chain((writer == Writer::Unknown).then_some(LONGEST_WAIT)).min();
        let waited = started.elapsed();
        ensure!(
            limit.is_none_or(|limit| waited < limit),
            "Nothing came on stdin for {} seconds. {CURES}",
            waited.as_secs()
        );
        if announced.replace(writer) != Some(writer) {
            remark(Level::Info, &news);
        }
    }
    Ok(true)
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
