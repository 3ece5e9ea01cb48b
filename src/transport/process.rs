//! Starting a session in a process of its own, with a connection to its launcher that needs no address.

use std::io;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use tokio::task::{JoinHandle, spawn_blocking};

use super::socket::Stream;
use crate::base::dirs::Dirs;

pub struct Spawned {
    pub stream: Stream,
    pub child: Starting,
}

/// A process that another thread is starting, so that the first frame need not wait for it.
pub struct Starting(JoinHandle<io::Result<Child>>);

impl Starting {
    pub async fn started(self) -> Result<Child> {
        self.0.await?.context("Cannot start the session's process")
    }
}

/// The child gets none of our standard streams, so that neither a terminal nor a pipeline waits for it.
#[cfg(unix)]
pub async fn spawn(mut command: Command, _: &Dirs) -> io::Result<Spawned> {
    use crate::base::process::descriptors::in_turn;

    let (ours, theirs) = in_turn(std::os::unix::net::UnixStream::pair)?;
    command.stdin(std::os::fd::OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    let child = Starting(spawn_blocking(move || in_turn(|| command.spawn())));
    ours.set_nonblocking(true)?;
    Ok(Spawned { stream: Box::new(tokio::net::UnixStream::from_std(ours)?), child })
}

/// The child's end. From here on, the launcher's terminal sends this process no signals.
#[cfg(unix)]
pub async fn launcher() -> io::Result<Stream> {
    use std::os::fd::AsFd;

    rustix::process::setsid()?;
    let stream = std::os::unix::net::UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // No program that we start may inherit it.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    stream.set_nonblocking(true)?;
    Ok(Box::new(tokio::net::UnixStream::from_std(stream)?))
}

#[cfg(windows)]
const LAUNCHER_PIPE: &str = "OMP_LAUNCHER_PIPE";

#[cfg(windows)]
pub async fn spawn(mut command: Command, dirs: &Dirs) -> io::Result<Spawned> {
    use std::os::windows::process::CommandExt;

    use windows::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

    keep_standard_streams();
    let (mut listener, address) = super::socket::Listener::bind(dirs, &uuid::Uuid::new_v4().to_string())?;
    command.env(LAUNCHER_PIPE, address).creation_flags((CREATE_NEW_PROCESS_GROUP | CREATE_NO_WINDOW).0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let child = Starting(spawn_blocking(move || command.spawn()));
    let stream = tokio::time::timeout(std::time::Duration::from_secs(30), listener.accept()).await??;
    Ok(Spawned { stream, child })
}

/// A child inherits every handle that we have inherited, whichever streams it is given. `id=$(omp --background …)` would
/// then wait for the session to end.
#[cfg(windows)]
fn keep_standard_streams() {
    use std::os::windows::io::AsRawHandle;

    use windows::Win32::Foundation::{HANDLE, HANDLE_FLAG_INHERIT, HANDLE_FLAGS, SetHandleInformation};

    for stream in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: only a flag changes. For a stream that is absent the call fails, and there is nothing to inherit.
        let _ = unsafe { SetHandleInformation(HANDLE(stream), HANDLE_FLAG_INHERIT.0, HANDLE_FLAGS(0)) };
    }
}

#[cfg(windows)]
pub async fn launcher() -> io::Result<Stream> {
    let address = std::env::var_os(LAUNCHER_PIPE).ok_or(io::ErrorKind::NotFound)?;
    super::socket::connect(address.as_ref()).await
}
