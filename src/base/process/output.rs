//! Our end of the pipe or the terminal that children write to.

use std::fs::File;
use std::io::{self, ErrorKind, PipeWriter, Read};
use std::os::fd::{AsRawFd, OwnedFd};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::descriptors;

pub struct OutputPipe {
    file: AsyncFd<File>,
    /// Whether a read would wait, so that we must look first.
    blocks: bool,
}

impl OutputPipe {
    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let (reader, writer) = descriptors::pipe()?;
        Ok((Self::of(reader.into())?, writer))
    }

    pub(super) fn of(source: OwnedFd) -> io::Result<Self> {
        set_status_flags(&source, libc::O_NONBLOCK)?;
        // SAFETY: a `File` keeps its one descriptor open until it is dropped.
        let file = unsafe { AsyncFd::register_with_interest(File::from(source), Interest::READABLE) }?;
        Ok(Self { file, blocks: false })
    }

    pub async fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.async_io(Interest::READABLE, |file| read_now(file, self.blocks, buffer)).await
    }

    /// Fails with `WouldBlock` if nothing has been written. The runtime's idea of that can lag behind a child's exit.
    pub fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        read_now(self.file.get_ref(), self.blocks, buffer)
    }

    /// A copy for a program that reads on when we have stopped. Such programs expect a read to wait, and the copy
    /// shares that mode with ours.
    pub(super) fn for_successor(&mut self) -> io::Result<File> {
        self.blocks = true;
        set_status_flags(&self.file, 0)?;
        self.file.get_ref().try_clone()
    }

    /// What `/proc` calls it among a process's descriptors.
    pub(super) fn name(&self) -> Option<std::path::PathBuf> {
        std::fs::read_link(format!("/proc/self/fd/{}", self.file.as_raw_fd())).ok()
    }
}

fn read_now(mut file: &File, blocks: bool, buffer: &mut [u8]) -> io::Result<usize> {
    if blocks && !is_readable(file) {
        return Err(ErrorKind::WouldBlock.into());
    }
    match file.read(buffer) {
        // That is how a terminal ends on Linux.
        Err(error) if error.raw_os_error() == Some(libc::EIO) => Ok(0),
        read => read,
    }
}

pub(super) fn is_readable(file: &File) -> bool {
    let mut wanted = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: there is one entry, as stated.
    let count = unsafe { libc::poll(&mut wanted, 1, 0) };
    count == 1 && wanted.revents & (libc::POLLIN | libc::POLLHUP) != 0
}

fn set_status_flags(file: &impl AsRawFd, flags: libc::c_int) -> io::Result<()> {
    // SAFETY: no memory is involved.
    match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFL, flags) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
