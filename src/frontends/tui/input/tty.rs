//! Waiting for a Unix terminal's bytes, and for changes of its size.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::Event;
// Unlike the system's own, this `poll` also works on a terminal under macOS.
use filedescriptor::{POLLHUP, POLLIN, poll, pollfd};
use parking_lot::Mutex;

use super::decoder::{Decoder, ESC};
use crate::base::process::descriptors;

/// One for the process, so that keys typed ahead in `omp sessions` reach the session that it opens.
static TTY: Mutex<Option<Tty>> = Mutex::new(None);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

struct Tty {
    input: File,
    /// Gets a byte for each SIGWINCH.
    resizes: UnixStream,
    decoder: Decoder,
    events: VecDeque<Event>,
}

/// The next event, or `None` once `patience` has run out.
pub fn next_event(patience: Option<Duration>) -> io::Result<Option<Event>> {
    let limit = patience.map(|patience| Instant::now() + patience);
    let Some(mut shared) = limit.map_or_else(|| Some(TTY.lock()), |limit| TTY.try_lock_until(limit)) else {
        return Ok(None);
    };
    let tty = match &mut *shared {
        Some(tty) => tty,
        unopened => unopened.insert(Tty::open()?),
    };
    while tty.events.is_empty() && limit.is_none_or(|limit| Instant::now() < limit) {
        match tty.receive(limit.map(|limit| limit.saturating_duration_since(Instant::now()))) {
            Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {}
            outcome => outcome?,
        }
    }
    Ok(tty.events.pop_front())
}

/// Leaves all further input to others. A thread that is waiting for some fails when it comes, without having taken it.
pub fn stop_reading() {
    HAS_STOPPED.store(true, Ordering::SeqCst);
}

impl Tty {
    fn open() -> io::Result<Self> {
        let stdin = io::stdin();
        let input =
            if stdin.is_terminal() { stdin.as_fd().try_clone_to_owned()?.into() } else { File::open("/dev/tty")? };
        let (resizes, handler) = descriptors::in_turn(UnixStream::pair)?;
        signal_hook::low_level::pipe::register(libc::SIGWINCH, handler)?;
        Ok(Self { input, resizes, decoder: Decoder::default(), events: VecDeque::new() })
    }

    fn receive(&mut self, patience: Option<Duration>) -> io::Result<()> {
        let mut buffer = [0; 4096];
        let [input, resizes] = self.wait(patience)?;
        if HAS_STOPPED.load(Ordering::SeqCst) {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if resizes.revents != 0 && self.resizes.read(&mut buffer)? > 0 {
            let (columns, rows) = crossterm::terminal::size()?;
            self.events.push_back(Event::Resize(columns, rows));
        }
        if input.revents != 0 {
            let count = self.input.read(&mut buffer)?;
            // On macOS this `poll` never reports a hang-up.
            if count == 0 && (cfg!(target_os = "macos") || input.revents & POLLHUP != 0) {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let bytes = &buffer[..count];
            let has_more =
                bytes.ends_with(&[ESC]) && self.wait(Some(Duration::ZERO)).is_ok_and(|[input, _]| input.revents != 0);
            self.events.extend(self.decoder.feed(bytes, has_more));
        }
        Ok(())
    }

    fn wait(&self, patience: Option<Duration>) -> io::Result<[pollfd; 2]> {
        let sources = [self.input.as_raw_fd(), self.resizes.as_raw_fd()];
        let mut sources = sources.map(|fd| pollfd { fd, events: POLLIN, revents: 0 });
        match poll(&mut sources, patience) {
            Ok(_) => Ok(sources),
            Err(filedescriptor::Error::Poll(error) | filedescriptor::Error::Io(error)) => Err(error),
            Err(other) => Err(io::Error::other(other)),
        }
    }
}
