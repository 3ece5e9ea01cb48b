//! The three pipes to the sidecar: to it, from it, and to it again for the answers that it blocks on.

use std::io;
use std::process::Command;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::base::process::Process;

pub(super) struct Lanes<W, R> {
    pub outgoing: W,
    pub incoming: R,
    pub answers: W,
}

/// Starts `command` with the lanes' names as its last arguments.
#[cfg(unix)]
pub(super) async fn connect(
    mut command: Command,
) -> io::Result<(Process, Lanes<impl AsyncWrite + Unpin + Send, impl AsyncRead + Unpin + Send>)> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    use tokio::net::unix::pipe::{Receiver, Sender};

    use crate::base::process::descriptors;

    let (reads, outgoing) = descriptors::pipe()?;
    let (incoming, writes) = descriptors::pipe()?;
    let (awaits, answers) = descriptors::pipe()?;
    let theirs = [reads.as_raw_fd(), writes.as_raw_fd(), awaits.as_raw_fd()];
    // SAFETY: `fcntl` neither allocates nor locks, and the descriptors stay open until the child has started.
    unsafe {
        command.args(theirs.map(|lane| lane.to_string())).pre_exec(move || {
            let is_inherited = theirs.iter().all(|&lane| libc::fcntl(lane, libc::F_SETFD, 0) != -1);
            if is_inherited { Ok(()) } else { Err(io::Error::last_os_error()) }
        })
    };
    let lanes = Lanes {
        outgoing: Sender::from_owned_fd(outgoing.into())?,
        incoming: Receiver::from_owned_fd(incoming.into())?,
        answers: Sender::from_owned_fd(answers.into())?,
    };
    Ok((Process::spawn(command)?, lanes))
}

#[cfg(windows)]
pub(super) async fn connect(
    mut command: Command,
) -> io::Result<(Process, Lanes<impl AsyncWrite + Unpin + Send, impl AsyncRead + Unpin + Send>)> {
    use tokio::net::windows::named_pipe::ServerOptions;

    let mut lane = || {
        let name = format!(r"\\.\pipe\omp-{}", uuid::Uuid::now_v7());
        command.arg(&name);
        ServerOptions::new().first_pipe_instance(true).max_instances(1).create(name)
    };
    let outgoing = lane()?;
    let incoming = lane()?;
    let answers = lane()?;
    let mut process = Process::spawn(command)?;
    tokio::select! {
        connected = async { tokio::try_join!(outgoing.connect(), incoming.connect(), answers.connect()) } => connected?,
        _ = process.exited() => return Err(io::ErrorKind::BrokenPipe.into()),
    };
    Ok((process, Lanes { outgoing, incoming, answers }))
}
