//! `session.notifyCommand`: calling a user who is not attached.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::base::process::{Process, shell};
use crate::base::text::inert;
use crate::config::keys;
use crate::protocol::event::Level;
use crate::protocol::greeting::{State, Summary};
use crate::runtime::Services;

const LONGEST_RUN: Duration = Duration::from_secs(30);

/// Starts the command, if one is set, and does not wait for it.
pub fn send(services: &Services, summary: &Summary) {
    let Some(line) = services.options.settings.get(keys::NOTIFY_COMMAND).filter(|line| !line.trim().is_empty()) else {
        return;
    };
    let started = start(services, &line, summary);
    let events = services.events.clone();
    tokio::spawn(async move {
        if let Err(error) = finish(started).await {
            events.notice(Level::Warning, format!("{} failed: {error:#}.", keys::NOTIFY_COMMAND.name));
        }
    });
}

/// The model's words reach it only in variables, where they stay text.
fn start(services: &Services, line: &str, summary: &Summary) -> Result<Process> {
    let lead = if summary.state == State::Waiting { "needs an answer" } else { "is idle" };
    let text = |text: &str| inert(text).into_owned();
    let mut command = services.sandbox().for_helpers().command(shell::posix()?)?;
    command.args(["-c", line]).current_dir(&services.options.dirs.cwd);
    command.env("OMP_SESSION_ID", text(&summary.id));
    command.env("OMP_SESSION_STATE", <&str>::from(summary.state));
    command.env("OMP_SESSION_TITLE", text(&summary.title));
    command.env("OMP_MESSAGE", text(&format!("omp {lead}: {}", summary.activity)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Ok(Process::spawn(command)?)
}

async fn finish(started: Result<Process>) -> Result<()> {
    let mut process = started?;
    let exited = tokio::time::timeout(LONGEST_RUN, process.exited()).await.ok();
    let code = exited.with_context(|| format!("it ran for over {LONGEST_RUN:?}"))??.code();
    ensure!(code == 0, "it exited with {code}");
    Ok(())
}
