//! Waiting until a file is on its disk, whatever that disk supports.

use std::fs::File;
use std::io::{self, ErrorKind};

pub fn sync_all(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| sync_plainly(file, error))
}

pub fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| sync_plainly(file, error))
}

/// On macOS the standard library asks for the drive's own cache to be flushed too. SMB and FUSE volumes refuse that.
#[cfg(target_os = "macos")]
fn sync_plainly(file: &File, error: io::Error) -> io::Result<()> {
    let is_refusal = is_unsupported(&error) || matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOTTY));
    if is_refusal { Ok(rustix::fs::fsync(file)?) } else { Err(error) }
}

#[cfg(not(target_os = "macos"))]
fn sync_plainly(_: &File, error: io::Error) -> io::Result<()> {
    Err(error)
}

/// macOS has two numbers for this, and the standard library knows only one of them.
pub fn is_unsupported(error: &io::Error) -> bool {
    error.kind() == ErrorKind::Unsupported || (cfg!(target_os = "macos") && error.raw_os_error() == Some(libc::ENOTSUP))
}
