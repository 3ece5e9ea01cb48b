//! Starting another omp to serve a session. It reads the same kind of command line as we do.

use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use super::globals::{Globals, Role};
use crate::session::own_terminal;
use crate::transport::{self, ResumeRecord, Spawned};

/// For the session that our own arguments describe.
pub async fn launch(globals: &Globals) -> Result<Spawned> {
    let mut command = command(false)?;
    command.args(std::env::args_os().skip(1));
    spawn(command, globals).await
}

/// For a session that has ended, in its own folder and with the flags that it had.
pub async fn resume(ended: &ResumeRecord, globals: &Globals) -> Result<Spawned> {
    let mut command = command(true)?;
    command.args(&ended.flags).arg("--resume").arg(&ended.journal);
    command.args(globals.profile.iter().map(|name| format!("--profile={name}")));
    command.args(globals.trust_project.then_some("--trust-project"));
    for overlay in &globals.overlays {
        command.arg("--config").arg(globals.dirs.resolve(overlay));
    }
    command.current_dir(&ended.summary.cwd);
    spawn(command, globals).await
}

fn command(starts_detached: bool) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("Cannot find omp's own program")?);
    command.arg(format!("--session-process={}", json!(Role { terminal: own_terminal(), starts_detached })));
    Ok(command)
}

async fn spawn(command: Command, globals: &Globals) -> Result<Spawned> {
    transport::spawn(command, &globals.dirs).await.context("Cannot start the session's process")
}
