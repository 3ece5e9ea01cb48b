//! Keys on Windows. They come as console records, which crossterm reads in full.

use std::io::{self, ErrorKind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossterm::event::{Event, poll, read};

/// A wait takes the key that ends it, so a long one is cut into pieces, between which it can be given up.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

pub fn next_event(patience: Option<Duration>) -> io::Result<Option<Event>> {
    while !HAS_STOPPED.load(Ordering::SeqCst) {
        if poll(patience.unwrap_or(LONGEST_WAIT))? {
            return read().map(Some);
        }
        if patience.is_some() {
            return Ok(None);
        }
    }
    Err(ErrorKind::UnexpectedEof.into())
}

/// Leaves all further input to others.
pub fn stop_reading() {
    HAS_STOPPED.store(true, Ordering::SeqCst);
}
