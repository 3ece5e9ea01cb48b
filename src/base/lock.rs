//! Locks that keep nobody from reading the file. They last until it is closed.

use std::fs::File;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lock {
    Shared,
    Exclusive,
}

impl Lock {
    /// False only if another's lock is in the way. A file system without locks refuses nobody.
    #[cfg(unix)]
    pub fn take(self, file: &File) -> bool {
        let taken = if self == Self::Shared { file.try_lock_shared() } else { file.try_lock() };
        !matches!(taken, Err(std::fs::TryLockError::WouldBlock))
    }

    /// Windows bars others from the bytes that are locked, so this locks one that no file reaches.
    #[cfg(windows)]
    pub fn take(self, file: &File) -> bool {
        use std::os::windows::io::AsRawHandle;

        use windows::Win32::Foundation::{ERROR_LOCK_VIOLATION, HANDLE};
        use windows::Win32::Storage::FileSystem::{LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx};
        use windows::Win32::System::IO::OVERLAPPED;

        let mut place = OVERLAPPED::default();
        place.Anonymous.Anonymous.OffsetHigh = 1 << 30;
        let kind = if self == Self::Shared { Default::default() } else { LOCKFILE_EXCLUSIVE_LOCK };
        let handle = HANDLE(file.as_raw_handle());
        let flags = kind | LOCKFILE_FAIL_IMMEDIATELY;
        // SAFETY: the handle is open and synchronous, so `place` is not used after the call.
        let taken = unsafe { LockFileEx(handle, flags, None, 1, 0, &mut place) };
        !taken.is_err_and(|error| error.code() == ERROR_LOCK_VIOLATION.to_hresult())
    }
}
