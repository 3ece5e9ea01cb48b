//! Running the user's rc file, once, to see what it defines.

use std::collections::HashMap;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::report::Report;
use super::run_unattended;
use super::snapshot::Snapshot;
use crate::base::dirs::{Dirs, variable};
use crate::base::process::shell::Kind;
use crate::base::text::first_line;
use crate::config::keys;
use crate::shell::Definitions;
use crate::tools::Workspace;
use crate::tools::shell::handover::lend;
use crate::workspace::sandbox::Sandbox;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const LARGEST_REPORT: u64 = 16 << 20;
/// How bash and zsh say that they gave up on a file. Its exit status tells nothing, being that of its last command.
const SYNTAX_ERRORS: [&str; 4] = ["syntax error", "unexpected EOF", "parse error", ": unmatched "];

type Reading = Shared<BoxFuture<'static, Arc<Snapshot>>>;

/// By the path of the shell, and by whether the settings want its rc file.
#[derive(Default)]
pub struct RcFiles(Mutex<HashMap<(PathBuf, bool), Reading>>);

impl RcFiles {
    /// The first call begins the reading, which goes on whether or not it is awaited.
    pub(super) fn read(&self, shell: PathBuf, workspace: &Workspace) -> Reading {
        let is_wanted = cfg!(unix) && workspace.settings.get(keys::BASH_RC_FILE);
        let begin = || {
            // The rc file is the user's own program, so of the sandbox only what it hides applies.
            let task = tokio::spawn(snapshot(
                shell.clone(),
                is_wanted,
                workspace.dirs.clone(),
                workspace.sandbox.for_helpers(),
            ));
            task.map(|snapshot| Arc::new(snapshot.unwrap_or_default())).boxed().shared()
        };
        self.0.lock().entry((shell.clone(), is_wanted)).or_insert_with(begin).clone()
    }
}

async fn snapshot(shell: PathBuf, is_wanted: bool, dirs: Dirs, sandbox: Sandbox) -> Snapshot {
    let kind = Kind::of(&shell);
    Definitions { is_zsh: kind == Kind::Zsh, ..Definitions::default() }.make_known();
    let Some(file) = rc_file(kind, &dirs.home).filter(|_| is_wanted) else { return Snapshot::default() };
    let name = Path::new("~").join(file.strip_prefix(&dirs.home).unwrap_or(&file)).display().to_string();
    run(&shell, &file, &name, dirs, sandbox).await.unwrap_or_else(|error| {
        let snapshot = Snapshot::default();
        snapshot.add_problem(format!(
            "Commands run without the functions, aliases and variables of {name}, since {error:#}. Put what needs a \
             terminal within `if [ -t 0 ]`, or set bash.rcFile to false."
        ));
        snapshot
    })
}

fn rc_file(kind: Kind, home: &Path) -> Option<PathBuf> {
    let (folder, names) = match kind {
        // macOS starts login shells, so many of its users have only the second.
        Kind::Bash => (home.into(), [".bashrc", ".bash_profile"]),
        Kind::Zsh => (variable("ZDOTDIR").map_or_else(|| home.into(), PathBuf::from), [".zshrc", ".zshenv"]),
        Kind::Posix | Kind::Other => return None,
    };
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

async fn run(shell: &Path, file: &Path, name: &str, dirs: Dirs, sandbox: Sandbox) -> Result<Snapshot> {
    let kind = Kind::of(shell);
    let mut command = sandbox.command(shell)?;
    // Most rc files do nothing in a shell that is not interactive.
    match kind {
        Kind::Zsh => command.args(["-f", "-i", "-c", include_str!("read.zsh"), "zsh"]),
        _ => command.args(["--norc", "-i", "-c", include_str!("read.bash"), "bash"]),
    };
    let mut output = tempfile::tempfile().context("no temporary file can be made")?;
    let output_path = lend(output.try_clone()?, &mut command)?;
    command.arg(file).arg(output_path).env("HOME", &dirs.home).stdout(Stdio::null());
    // Not in the project, where a version manager would act on the project's files.
    let outcome = run_unattended(command, &dirs.home, TIME_LIMIT).await.context("the shell did not start")?;
    ensure!(outcome.exit.is_some(), "it did not finish in {} seconds", TIME_LIMIT.as_secs());

    let name = name.to_owned();
    let digest = move || {
        ensure!(output.metadata()?.len() <= LARGEST_REPORT, "it defines more than {} MiB", LARGEST_REPORT >> 20);
        let mut records = Vec::new();
        output.rewind()?;
        output.read_to_end(&mut records)?;
        let report = Report::parse(&records).context("it ended or replaced the shell")?;
        let is_syntax_error = |line: &&str| SYNTAX_ERRORS.iter().any(|sign| line.contains(sign));
        let syntax_error = outcome.complaint.lines().find(is_syntax_error).map(|line| first_line(line, 300));
        let cause = syntax_error.or_else(|| report.has_ended_early.then(|| "it ends the shell".into()));
        let snapshot = Snapshot::new(report, kind, &dirs.cwd);
        if let Some(cause) = cause {
            snapshot.add_problem(format!("Commands have only part of what {name} defines: {cause}."));
        }
        Ok(snapshot)
    };
    tokio::task::spawn_blocking(digest).await?
}
