//! Learning how each check of a line came out, although a pipe or a later command hides that.
//!
//! Each such check is put between two calls of a shell function, which write to a pipe of ours. If its output is going
//! where we would not see it, the pipe gets a copy, from which only the summary is kept. The line's own output and
//! status stay as they were.

use std::cell::LazyCell;
use std::fs::File;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::capture::clean;
use super::invocation::Invocation;
use crate::base::process::OutputPipe;
use crate::base::process::shell::Kind;
use crate::checks::{Check, checks_in, summary};
use crate::conversation::checks::{CheckKind, StageRun, TestCounts};
use crate::shell::{Destination, Place, quoted};
use crate::tools::Workspace;

/// No summary has a longer line.
const LONGEST_LINE: usize = 1000;
/// What is read of a file to which a check has sent its output.
const LOG_BYTES: usize = 1 << 20;
/// Enough to empty the largest pipe.
const LAST_READS: usize = 17;

/// How the checks of one command came out. It is empty until the shell has exited.
#[derive(Clone, Default)]
pub struct StageRuns(Arc<OnceLock<Vec<StageRun>>>);

impl StageRuns {
    pub fn get(&self) -> Vec<StageRun> {
        self.0.get().cloned().unwrap_or_default()
    }
}

pub struct Watcher {
    checks: Vec<Check>,
    began_at: i64,
    /// `None` if the line runs as it was written.
    listener: Option<(JoinHandle<Vec<Heard>>, DropGuard)>,
    pub runs: StageRuns,
}

/// What the pipe has told of one check.
#[derive(Default)]
struct Heard {
    began_at: Option<i64>,
    has_ended: bool,
    /// Of several runs, as in a loop, the first that failed.
    exit_code: Option<i32>,
    output: summary::Reader,
}

impl Watcher {
    /// Rewrites the command of `invocation`, if that is needed and its shell allows it.
    pub fn prepare(invocation: &mut Invocation, workspace: &Workspace) -> Self {
        let folder = invocation.cwd.as_ref().unwrap_or(&workspace.dirs.cwd);
        let checks = checks_in(&invocation.command, folder, &workspace.dirs);
        let began_at = Timestamp::now().as_microsecond();
        let mut watcher = Self { checks, began_at, listener: None, runs: StageRuns::default() };
        let is_hidden = |check: &Check| {
            let place = check.place.as_ref();
            place.is_some_and(|place| !check.is_alone || !check.decides || place.output != Destination::Caller)
        };
        let shell = invocation.shell(workspace).map(|shell| Kind::of(&shell));
        if watcher.checks.iter().any(is_hidden)
            && let Ok(shell @ (Kind::Bash | Kind::Zsh)) = shell
            && let Some((pipe, writer, path)) = open_pipe()
        {
            let mark = format!("omp{:08x}", fastrand::u32(..));
            invocation.command = watched(&invocation.command, &watcher.checks, shell, &path, &mark);
            invocation.status_pipe = Some(Arc::new(writer));
            let stop = CancellationToken::new();
            let task = tokio::spawn(listen(pipe, mark, watcher.checks.len(), stop.clone()));
            watcher.listener = Some((task, stop.drop_guard()));
        }
        watcher
    }

    /// The shell has ended, with `exit_code` if it exited by itself. `output` gives what the line printed.
    pub async fn conclude(&mut self, exit_code: Option<i32>, output: impl FnOnce() -> String) {
        let mut heard = Vec::new();
        if let Some((task, stop)) = self.listener.take() {
            drop(stop);
            heard = task.await.unwrap_or_default();
        }
        let mut heard = heard.into_iter();
        let mut runs = Vec::new();
        for check in &self.checks {
            let by_line = exit_code.filter(|code| check.decides && (*code == 0 || check.is_alone));
            let command = check.command.clone();
            let run = match heard.next().filter(|_| check.place.is_some()) {
                None => {
                    StageRun { command, exit_code: by_line, began_at: self.began_at, tests: None, is_misused: false }
                }
                Some(Heard { began_at: Some(began_at), has_ended, exit_code, output }) => {
                    let exit_code = if has_ended { exit_code } else { by_line };
                    StageRun { command, exit_code, began_at, tests: summary::sum(output.finish()), is_misused: false }
                }
                Some(_) => continue,
            };
            runs.push((check, run));
        }
        let output = LazyCell::new(output);
        let mut tests: Vec<_> = runs.iter_mut().filter(|(check, _)| check.kind == CheckKind::Tests).collect();
        if tests.iter().any(|(_, run)| run.tests.is_none()) {
            let mut summaries = summary::all_in(&output);
            // What is left of a log may be only the last of its summaries.
            let is_unseen = |check: &Check| check.place.as_ref().is_some_and(|it| it.output == Destination::Unseen);
            summaries.retain(|summary| summary.ran() > 0 || !tests.iter().any(|(check, _)| is_unseen(check)));
            share_out(summaries, &mut tests.iter_mut().map(|(_, run)| run).collect::<Vec<_>>());
        }
        for (_, run) in runs.iter_mut().filter(|(_, run)| run.exit_code.is_some_and(|code| code != 0)) {
            run.is_misused = run.tests.as_ref().is_none_or(|tests| tests.ran() == 0) && summary::shows_misuse(&output);
        }
        let _ = self.runs.0.set(runs.into_iter().map(|(_, run)| run).collect());
    }
}

/// Gives the summaries in the line's own output to the runs that have none, if it is clear whose each is.
fn share_out(mut summaries: Vec<TestCounts>, runs: &mut [&mut StageRun]) {
    let counts = |tests: &TestCounts| (tests.passed, tests.failed, tests.skipped);
    for own in runs.iter().filter_map(|run| run.tests.as_ref()) {
        if let Some(index) = summaries.iter().position(|summary| counts(summary) == counts(own)) {
            summaries.remove(index);
        }
    }
    let mut lacking: Vec<_> = runs.iter_mut().filter(|run| run.tests.is_none()).collect();
    if summaries.len() == lacking.len() {
        for (run, summary) in lacking.iter_mut().zip(summaries) {
            run.tests = Some(summary);
        }
    } else if let Some(sum) = summary::sum(summaries).filter(|sum| lacking.len() == 1 || sum.ran() == 0) {
        for run in lacking {
            run.tests = Some(sum.clone());
        }
    }
}

/// With the writer's path in the shell. Its number is above those that scripts choose for their own files.
#[cfg(unix)]
fn open_pipe() -> Option<(OutputPipe, File, String)> {
    let (pipe, writer) = OutputPipe::new().ok()?;
    let writer = rustix::io::fcntl_dupfd_cloexec(writer, 100).ok()?;
    let path = format!("/dev/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&writer));
    Some((pipe, writer.into(), path))
}

#[cfg(windows)]
fn open_pipe() -> Option<(OutputPipe, File, String)> {
    None
}

/// All additions stay on their lines, so that the shell's errors name the lines that the model wrote.
fn watched(line: &str, checks: &[Check], shell: Kind, pipe: &str, mark: &str) -> String {
    // By their paths, since the line may change `PATH`.
    let [tee, tail] =
        ["tee", "tail"].map(|name| which::which(name).map_or(name.into(), |it| quoted(&it.to_string_lossy())));
    let mut insertions = Vec::new();
    for (number, check) in checks.iter().enumerate() {
        let Some(Place { span, output }) = &check.place else { continue };
        let mut opening = format!("{{ _omp_note {number} began; ");
        let mut closing = String::new();
        let mut log = "";
        match output {
            _ if check.kind != CheckKind::Tests => {}
            Destination::Caller | Destination::Unseen => {}
            Destination::Pipe { has_errors } => {
                opening += "(";
                let bar = if *has_errors { "2>&1 |" } else { "|" };
                let statuses = if shell == Kind::Zsh { "pipestatus" } else { "PIPESTATUS" };
                closing = format!(" {bar} {tee} -a {pipe}; exit ${{{statuses}[@]:0:1}})");
            }
            Destination::Nowhere(word) => insertions.push((word.clone(), pipe.to_owned())),
            Destination::File(word) => log = word,
        }
        // As part of a list, a failure does not end a shell under `set -e` before it is noted.
        let note = format!(r#"_omp_note {number} "$?" {log}"#);
        insertions.push((span.start..span.start, opening));
        insertions.push((span.end..span.end, format!("{closing} && {note} || {note}; }}")));
    }
    insertions.sort_by_key(|(place, _)| place.start);
    let mut line = line.to_owned();
    for (place, text) in insertions.into_iter().rev() {
        line.replace_range(place, &text);
    }
    format!(
        "_omp_note() {{ {{ [ ! -f \"${{3-}}\" ] || {tail} -c {LOG_BYTES} \"$3\"; \
         printf '\\n{mark} %s %s\\n' \"$1\" \"$2\"; }} >>{pipe} || :; [ \"$2\" = began ] || \
         return \"$2\"; }} 2>/dev/null; {line}"
    )
}

async fn listen(mut pipe: OutputPipe, mark: String, count: usize, stop: CancellationToken) -> Vec<Heard> {
    let mut notes = Notes { mark, checks: (0..count).map(|_| Heard::default()).collect(), ..Notes::default() };
    let mut buffer = vec![0; 64 << 10];
    while let Some(Ok(length @ 1..)) = stop.run_until_cancelled(pipe.read(&mut buffer)).await {
        notes.feed(&buffer[..length]);
        tokio::task::yield_now().await;
    }
    for _ in 0..LAST_READS {
        let Ok(length @ 1..) = pipe.read_now(&mut buffer) else { break };
        notes.feed(&buffer[..length]);
    }
    // A server that the check has left running may have the pipe for its output, and would die of its closing.
    tokio::spawn(async move { while let Ok(1..) = pipe.read(&mut buffer).await {} });
    notes.checks
}

#[derive(Default)]
struct Notes {
    /// It begins the function's lines, and no test can know it.
    mark: String,
    checks: Vec<Heard>,
    /// The check that began last, whose output this is.
    current: usize,
    line: Vec<u8>,
}

impl Notes {
    fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend(piece.iter().take(LONGEST_LINE - self.line.len()));
            if piece.ends_with(b"\n") {
                let line = clean(&std::mem::take(&mut self.line));
                self.read(&line);
            }
        }
    }

    fn read(&mut self, line: &str) {
        let note = line.strip_prefix(&self.mark).and_then(|note| note.trim().split_once(' '));
        self.current = note.and_then(|(number, _)| number.parse().ok()).unwrap_or(self.current);
        let Some(check) = self.checks.get_mut(self.current) else { return };
        match note {
            None => check.output.read(line),
            Some((_, "began")) => {
                check.began_at.get_or_insert_with(|| Timestamp::now().as_microsecond());
                check.has_ended = false;
            }
            Some((_, status)) => {
                check.exit_code = check.exit_code.filter(|code| *code != 0).or(status.parse().ok());
                check.has_ended = true;
            }
        }
    }
}
