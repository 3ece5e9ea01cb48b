//! Child processes that cannot reach our terminal and, unless they are detached on purpose, do not outlive us.

mod activity;
pub mod descriptors;
#[cfg(unix)]
mod detached;
#[cfg(windows)]
mod job;
#[cfg(target_os = "macos")]
pub mod macos;
#[cfg(unix)]
mod output;
pub mod pipes;
pub mod ports;
pub mod programs;
#[cfg(unix)]
mod pty;
#[cfg(unix)]
mod reaper;
pub mod shell;
#[cfg(target_os = "linux")]
mod syscall;
pub mod table;
#[cfg(target_os = "linux")]
pub mod title;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod unsupported;

pub use self::activity::{Activity, Reading};
#[cfg(unix)]
pub use self::{
    detached::{Detached, survivors},
    output::OutputPipe,
    pty::Pty,
    unix::{GRACE, Process},
};
#[cfg(windows)]
pub use self::{
    job::{GRACE, OutputPipe, Process},
    unsupported::{Detached, Pty, survivors},
};

/// A launcher may leave signals blocked, and we would never hear of a child's end. Later threads inherit this.
pub fn unblock_signals() {
    #[cfg(unix)]
    // SAFETY: the set is initialised before it is read.
    unsafe {
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Code(i32),
    #[cfg_attr(windows, allow(dead_code))]
    Signal(i32),
}

impl Exit {
    /// The number that a shell would put in `$?`.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
        }
    }
}

/// How a terminal treats what is typed.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(windows, allow(dead_code))]
pub struct InputMode {
    /// Whether the program gets nothing until the line is entered.
    pub is_by_line: bool,
    pub echoes: bool,
}

/// How to know the processes that a command has detached.
#[cfg_attr(windows, allow(dead_code))]
pub struct Detaching {
    pub spared: Spared,
    /// A `NAME=value` that only this command's processes have. It finds those that have left its session.
    pub marker: Option<String>,
}

/// Which members of a command's session are detached, each with its descendants and the rest of its pipeline.
#[cfg_attr(windows, allow(dead_code))]
pub enum Spared {
    None,
    /// These, and any that show the trace of `nohup`.
    Listed(Vec<u32>),
    All,
}
