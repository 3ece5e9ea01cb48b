//! Keeping our descriptors from children, and having enough of them.
//!
//! macOS makes a pipe first and marks it close-on-exec afterwards. A child that another thread starts in between
//! inherits it, and the pipe then has no end while that child lives. So there, making a pipe and starting a child take turns.

use std::io::{self, PipeReader, PipeWriter};
use std::process::{Command, Output, Stdio};

use parking_lot::Mutex;

/// For a call that makes descriptors or starts a child. It must not wait for the child.
pub fn in_turn<T>(call: impl FnOnce() -> T) -> T {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = cfg!(target_os = "macos").then(|| TURN.lock());
    call()
}

pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    in_turn(io::pipe)
}

/// Runs a command without input, and collects what it prints.
pub fn output_of(command: &mut Command) -> io::Result<Output> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    in_turn(|| command.spawn())?.wait_with_output()
}

/// macOS starts a program with 256, which subagents, jobs and servers can use up.
#[cfg(target_os = "macos")]
pub fn raise_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    /// The most that every version of macOS grants.
    const OPEN_MAX: u64 = 10240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(OPEN_MAX).min(OPEN_MAX);
    if current.is_some_and(|current| current < wanted) {
        // If it is refused, the old limit holds.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
