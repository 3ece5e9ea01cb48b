//! A second `omp` process, for work that a file or a query can make endless or fatal.
//!
//! A thread would not do: it cannot be stopped, and a stack overflow or a failed allocation ends its whole process.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use crate::base::process::{Exit, Process};
use crate::tools::files::output::cancelled;

pub const FLAG: &str = "--extract-text";
pub const MEMORY_LIMIT: u64 = 1 << 30;
pub const TEXT_LIMIT: u64 = 16 << 20;

/// Runs the job of this name and waits for its text. If it fails part of the way, the text so far ends with a note.
pub fn run(job: &[&OsStr], input: Stdio, seconds: u64, cancel: &CancellationToken) -> Result<String> {
    let output = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    // On Linux this stays the running program even after an upgrade has replaced its file.
    let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg(FLAG).args(job).stdin(input).stdout(output.try_clone()?).stderr(errors.try_clone()?);
    let exit = tokio::runtime::Handle::current().block_on(async {
        let mut process = Process::spawn(command).context("cannot start the reader")?;
        let ending = tokio::time::timeout(Duration::from_secs(seconds), process.exited());
        cancel.run_until_cancelled(ending).await.ok_or_else(cancelled)
    })?;
    let text = written(output)?;
    let failure = match exit.ok().transpose()? {
        Some(Exit::Code(0)) => return Ok(text),
        Some(Exit::Code(1)) => written(errors)?,
        Some(_) => format!("it is damaged, or needs over {} GiB of memory.", MEMORY_LIMIT >> 30),
        None => format!("it takes longer than the limit of {seconds} seconds."),
    };
    if text.is_empty() { Err(anyhow!(failure)) } else { Ok(format!("{text}\n[The rest is missing: {failure}]")) }
}

/// These bytes as a job's input.
pub fn input(bytes: &[u8]) -> Result<Stdio> {
    let mut file = tempfile::tempfile()?;
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file.into())
}

fn written(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
