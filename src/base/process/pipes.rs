//! A child that we talk to over its standard streams.

use std::io;
#[cfg(unix)]
use std::os::fd::OwnedFd as Owned;
#[cfg(windows)]
use std::os::windows::io::OwnedHandle as Owned;
use std::process::Command;

use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::{Process, descriptors};

pub struct Pipes {
    pub process: Process,
    pub input: ChildStdin,
    pub output: ChildStdout,
    /// The child stalls unless this is read.
    pub errors: ChildStderr,
}

pub fn converse(mut command: Command) -> io::Result<Pipes> {
    let (stdin, input) = descriptors::pipe()?;
    let (output, stdout) = descriptors::pipe()?;
    let (errors, stderr) = descriptors::pipe()?;
    command.stdin(stdin).stdout(stdout).stderr(stderr);
    Ok(Pipes {
        process: Process::spawn(command)?,
        input: ChildStdin::from_std(Owned::from(input).into())?,
        output: ChildStdout::from_std(Owned::from(output).into())?,
        errors: ChildStderr::from_std(Owned::from(errors).into())?,
    })
}
