//! Standard input and output that wait. Whoever shares them, as Node does, can make them non-blocking at any time.

use std::io::{self, Read, Write};

use anyhow::{Context, Result};

use crate::base::text::inert;
use crate::protocol::event::Level;

/// Output that is ready is gathered up to this size before it is sent.
pub const BATCH: usize = 64 << 10;

pub struct Stdin;

impl Read for Stdin {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        patiently(Stream::In, || io::stdin().read(buffer))
    }
}

/// In one piece if it fits, which the line buffering of `Stdout` would not do.
pub fn write(mut bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    let mut output = std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    #[cfg(not(unix))]
    let mut output = io::stdout();
    while !bytes.is_empty() {
        match patiently(Stream::Out, || output.write(bytes))? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => bytes = &bytes[count..],
        }
    }
    output.flush()
}

/// The same on another thread, so that the session goes on while nobody reads.
pub async fn send(bytes: Vec<u8>) -> io::Result<()> {
    if bytes.is_empty() { Ok(()) } else { tokio::task::spawn_blocking(move || write(&bytes)).await? }
}

/// A subcommand's output. A reader that has seen enough, as `head` has, is no failure.
pub fn print(output: impl AsRef<[u8]>) -> Result<()> {
    match write(output.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("Cannot write to stdout"),
    }
}

/// The same for a line, which may quote anybody's text.
pub fn say(text: &str) -> Result<()> {
    print(format!("{}\n", inert(text)))
}

/// A line on stderr.
pub fn remark(level: Level, text: &str) {
    let label = match level {
        Level::Info => "",
        Level::Warning => "Warning: ",
        Level::Error => "Error: ",
    };
    let _ = writeln!(io::stderr(), "{label}{}", inert(text));
}

#[derive(Clone, Copy)]
enum Stream {
    In,
    Out,
}

fn patiently<T>(stream: Stream, mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    loop {
        match attempt() {
            Err(error) if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) => {
                wait(stream)
            }
            outcome => return outcome,
        }
    }
}

#[cfg(unix)]
fn wait(stream: Stream) {
    let (fd, events) = match stream {
        Stream::In => (libc::STDIN_FILENO, libc::POLLIN),
        Stream::Out => (libc::STDOUT_FILENO, libc::POLLOUT),
    };
    // SAFETY: the one entry outlives the call. If that fails, the next attempt tells why.
    unsafe { libc::poll(&mut libc::pollfd { fd, events, revents: 0 }, 1, -1) };
}

#[cfg(windows)]
fn wait(_: Stream) {}
