//! Whether the system call in which a Linux thread sleeps is a wait for its terminal. See proc_pid_syscall(5).

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::Path;

use libc::{c_long, c_ulong};

use super::activity::Reading;

/// A program that watches more descriptors has its terminal among the first.
const MOST_DESCRIPTORS: u64 = 1024;
/// An event loop may be nested in another.
const DEEPEST_EPOLL: usize = 2;

/// The ways to wait, by what their first arguments are.
enum Wait {
    /// A descriptor.
    Read,
    /// A count, and the address of a set of bits.
    Select,
    /// The address of a list, and its length.
    Poll,
    /// The descriptor of an epoll instance.
    Epoll,
}

impl Wait {
    fn of(number: c_long) -> Option<Self> {
        Some(match number {
            libc::SYS_read | libc::SYS_readv | libc::SYS_splice => Self::Read,
            libc::SYS_pselect6 => Self::Select,
            libc::SYS_ppoll => Self::Poll,
            libc::SYS_epoll_pwait | libc::SYS_epoll_pwait2 => Self::Epoll,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_select => Self::Select,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_poll => Self::Poll,
            #[cfg(target_arch = "x86_64")]
            libc::SYS_epoll_wait => Self::Epoll,
            _ => return None,
        })
    }
}

/// `folder` is the thread's in `/proc`, and `terminal` a device number.
pub fn reading(folder: &Path, terminal: u64) -> Reading {
    Thread { folder, terminal }.reading().unwrap_or(Reading::Unknown)
}

struct Thread<'a> {
    folder: &'a Path,
    terminal: u64,
}

impl Thread<'_> {
    fn reading(&self) -> io::Result<Reading> {
        let call = fs::read_to_string(self.folder.join("syscall"))?;
        let mut words = call.split_whitespace();
        let wait = words.next().and_then(|number| Wait::of(number.parse().ok()?));
        let mut argument = || u64::from_str_radix(words.next()?.strip_prefix("0x")?, 16).ok();
        let (Some(wait), Some(first), Some(second)) = (wait, argument(), argument()) else { return Ok(Reading::No) };
        let watched = match wait {
            Wait::Read if self.is_terminal(first) => return Ok(Reading::Blocks),
            Wait::Read => Vec::new(),
            Wait::Select => self.selected(second, first.min(MOST_DESCRIPTORS))?,
            Wait::Poll => self.polled(first, second.min(MOST_DESCRIPTORS))?,
            Wait::Epoll => vec![first],
        };
        let polls = watched.into_iter().any(|descriptor| self.leads_to_terminal(descriptor, DEEPEST_EPOLL));
        Ok(if polls { Reading::Polls } else { Reading::No })
    }

    fn is_terminal(&self, descriptor: u64) -> bool {
        let dev_tty = libc::makedev(5, 0);
        let file = fs::metadata(self.folder.join(format!("fd/{descriptor}")));
        file.is_ok_and(|file| file.file_type().is_char_device() && [self.terminal, dev_tty].contains(&file.rdev()))
    }

    fn leads_to_terminal(&self, descriptor: u64, depth: usize) -> bool {
        if self.is_terminal(descriptor) {
            return true;
        }
        depth > 0 && self.in_epoll(descriptor).into_iter().any(|inner| self.leads_to_terminal(inner, depth - 1))
    }

    /// Each of these three gives the descriptors that are watched for input.
    fn selected(&self, address: u64, count: u64) -> io::Result<Vec<u64>> {
        if address == 0 {
            return Ok(Vec::new());
        }
        let bits = u64::from(c_ulong::BITS);
        let bytes = self.memory(address, count.div_ceil(bits) as usize * size_of::<c_ulong>())?;
        let words = bytes.as_chunks().0;
        let is_set = |index: &u64| c_ulong::from_ne_bytes(words[(index / bits) as usize]) >> (index % bits) & 1 == 1;
        Ok((0..count).filter(is_set).collect())
    }

    fn polled(&self, address: u64, count: u64) -> io::Result<Vec<u64>> {
        let bytes = self.memory(address, count as usize * size_of::<libc::pollfd>())?;
        let watched = |&[a, b, c, d, e, f, _, _]: &[u8; 8]| {
            let descriptor = u64::try_from(i32::from_ne_bytes([a, b, c, d])).ok()?;
            (i16::from_ne_bytes([e, f]) & libc::POLLIN != 0).then_some(descriptor)
        };
        Ok(bytes.as_chunks().0.iter().filter_map(watched).collect())
    }

    fn in_epoll(&self, descriptor: u64) -> Vec<u64> {
        let info = fs::read_to_string(self.folder.join(format!("fdinfo/{descriptor}"))).unwrap_or_default();
        // Such a row is "tfd: 0 events: 19 data: …".
        let watched = |row: &str| {
            let mut words = row.strip_prefix("tfd:")?.split_whitespace();
            let descriptor = words.next()?.parse().ok()?;
            let events = u32::from_str_radix(words.nth(1)?, 16).ok()?;
            (events & libc::EPOLLIN as u32 != 0).then_some(descriptor)
        };
        info.lines().filter_map(watched).take(MOST_DESCRIPTORS as usize).collect()
    }

    fn memory(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        File::open(self.folder.join("mem"))?.read_exact_at(&mut bytes, address)?;
        Ok(bytes)
    }
}
