//! A pseudo-terminal for a child.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use parking_lot::Mutex;

use super::output::is_readable;
use super::{InputMode, OutputPipe, Process};

/// Both sides of a terminal. Its output has no end while this exists, so a program may close the terminal and open
/// `/dev/tty` later, as `ssh` does for a password.
pub struct Pty {
    ours: File,
    theirs: File,
}

impl Pty {
    pub fn open(rows: u16, columns: u16) -> io::Result<(Self, OutputPipe)> {
        // `openpty` would leave a moment in which another thread's child could inherit them.
        let open = |path: &Path| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path);
        let ours = open(Path::new("/dev/ptmx"))?;
        let theirs = open(&unlock(&ours)?)?;
        let pty = Self { ours, theirs };
        let size = libc::winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        let mut settings = pty.settings()?;
        settings.c_iflag |= libc::IUTF8;
        // SAFETY: the descriptor is open, and each structure is the one that its call takes.
        unsafe {
            check(libc::ioctl(pty.theirs.as_raw_fd(), libc::TIOCSWINSZ, &size))?;
            check(libc::tcsetattr(pty.theirs.as_raw_fd(), libc::TCSANOW, &settings))?;
        }
        let output = OutputPipe::of(pty.ours.try_clone()?.into())?;
        Ok((pty, output))
    }

    /// Starts a child whose three streams and controlling terminal this is.
    pub fn spawn(&self, mut command: Command) -> io::Result<Process> {
        command.stdin(self.theirs.try_clone()?).stdout(self.theirs.try_clone()?).stderr(self.theirs.try_clone()?);
        // SAFETY: it is one system call.
        unsafe { Process::spawn_prepared(command, || check(libc::ioctl(0, libc::TIOCSCTTY as _, 0))) }
    }

    /// Types as much as fits. Fails with `WouldBlock` if nothing does.
    pub fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        (&self.ours).write(bytes)
    }

    pub fn has_unread_input(&self) -> bool {
        is_readable(&self.theirs)
    }

    pub fn input_mode(&self) -> InputMode {
        let flags = self.settings().map_or(libc::ICANON | libc::ECHO, |settings| settings.c_lflag);
        InputMode { is_by_line: flags & libc::ICANON != 0, echoes: flags & libc::ECHO != 0 }
    }

    fn settings(&self) -> io::Result<libc::termios> {
        // SAFETY: all zeroes are a valid `termios`, which the call fills in.
        unsafe {
            let mut settings = std::mem::zeroed();
            check(libc::tcgetattr(self.theirs.as_raw_fd(), &mut settings))?;
            Ok(settings)
        }
    }
}

/// Returns the path of the child's side.
fn unlock(ours: &File) -> io::Result<PathBuf> {
    static NAME_BUFFER: Mutex<()> = Mutex::new(());
    let _held = NAME_BUFFER.lock();
    // SAFETY: the descriptor is open, and the lock guards the buffer that `ptsname` returns.
    unsafe {
        check(libc::grantpt(ours.as_raw_fd()))?;
        check(libc::unlockpt(ours.as_raw_fd()))?;
        let name = libc::ptsname(ours.as_raw_fd());
        if name.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}

fn check(result: libc::c_int) -> io::Result<()> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
