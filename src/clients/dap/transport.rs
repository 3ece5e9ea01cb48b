//! Starting an adapter or reaching one that listens, and watching over its process.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::connection::Connection;
use super::state::State;
use crate::base::process::Process;
use crate::base::process::descriptors;
use crate::workspace::sandbox::Sandbox;

/// For the last words of an adapter that has exited to be read.
const DRAIN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Stdio,
    /// It calls us back, as Delve does.
    Socket,
    /// It listens on `${port}`.
    Tcp,
}

pub enum Endpoint {
    Program { path: PathBuf, args: Vec<String>, mode: Mode, sandbox: Arc<Sandbox> },
    Listening { host: String, port: u16 },
}

/// Dropping it ends the adapter and all that it has started.
pub struct Link {
    pub connection: Arc<Connection>,
    /// The task that owns the process, until the sender is dropped.
    keeper: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Link {
    pub async fn open(endpoint: &Endpoint, cwd: &Path, state: watch::Sender<State>) -> Result<Self> {
        let (path, args, mode, mut command) = match endpoint {
            Endpoint::Program { path, args, mode, sandbox } => (path, args, *mode, sandbox.command(path)?),
            Endpoint::Listening { host, port } => {
                let stream = TcpStream::connect((host.as_str(), *port)).await.with_context(|| {
                    format!("Cannot connect to {host}:{port}. Start the program with its debugger listening there")
                })?;
                return Ok(Self { connection: over(stream, state)?, keeper: None });
            }
        };
        let (printed, printer) = descriptors::pipe()?;
        command.current_dir(cwd).stdin(Stdio::null()).stdout(printer.try_clone()?).stderr(printer);
        collect(printed, state.clone());
        let spawn = |command| Process::spawn(command).with_context(|| format!("Cannot start {}", path.display()));

        let (mut process, connection) = if mode == Mode::Stdio {
            let (reader, stdout) = descriptors::pipe()?;
            let (stdin, writer) = descriptors::pipe()?;
            command.args(args).stdin(stdin).stdout(stdout);
            (spawn(command)?, Connection::open(reader, writer, state))
        } else {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let address = listener.local_addr()?;
            let listener = (mode == Mode::Socket).then_some(listener);
            command.args(args.iter().map(|arg| arg.replace("${port}", &address.port().to_string())));
            command.args(listener.as_ref().map(|_| format!("--client-addr={address}")));
            let mut process = spawn(command)?;
            let meet = async {
                if let Some(listener) = listener {
                    return listener.accept().await.map(|(stream, _)| stream);
                }
                loop {
                    match TcpStream::connect(address).await {
                        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {}
                        result => return result,
                    }
                    sleep(Duration::from_millis(30)).await;
                }
            };
            let stream = tokio::select! {
                stream = meet => stream?,
                exit = process.exited() => bail!("The debug adapter exited with code {}.", exit?.code()),
            };
            (process, over(stream, state)?)
        };

        let (keep, released) = oneshot::channel();
        let watched = connection.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                _ = released => {}
                // Its children may hold the pipe open.
                Ok(exit) = process.exited() => {
                    sleep(DRAIN).await;
                    watched.close(&format!("it exited with code {}", exit.code()));
                }
            }
            process.end().await;
        });
        Ok(Self { connection, keeper: Some((keep, task)) })
    }

    pub async fn close(&mut self) {
        self.connection.close("the session is over");
        if let Some((keep, task)) = self.keeper.take() {
            drop(keep);
            let _ = task.await;
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.connection.close("the session is over");
    }
}

/// Some adapters let the program print to their own output.
fn collect(mut printed: io::PipeReader, state: watch::Sender<State>) {
    state.send_modify(|state| state.may_print = true);
    std::thread::spawn(move || {
        let mut buffer = [0; 8192];
        while let Ok(count @ 1..) = printed.read(&mut buffer) {
            state.send_modify(|state| state.output.push(&buffer[..count]));
        }
        state.send_modify(|state| state.may_print = false);
    });
}

fn over(stream: TcpStream, state: watch::Sender<State>) -> io::Result<Arc<Connection>> {
    let stream = stream.into_std()?;
    stream.set_nonblocking(false)?;
    stream.set_nodelay(true)?;
    Ok(Connection::open(stream.try_clone()?, Socket(stream), state))
}

/// Dropping it also wakes the thread that reads.
struct Socket(std::net::TcpStream);

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
