//! Child processes that cannot reach our terminal and do not outlive us.

#[cfg(windows)]
mod job;
pub mod pipes;
pub mod programs;
#[cfg(unix)]
mod reaper;
pub mod shell;
#[cfg(target_os = "linux")]
pub mod title;
#[cfg(unix)]
mod unix;
#[cfg(target_os = "linux")]
mod vfork;

#[cfg(windows)]
pub use job::{GRACE, OutputPipe, Process};
#[cfg(unix)]
pub use unix::{GRACE, OutputPipe, Process};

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
