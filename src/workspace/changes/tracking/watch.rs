//! Hearing from the system which paths have changed.
//!
//! This needs inotify, which has queued an event by the time the change is made. So once a command has ended, all its
//! events can be read. The watchers of macOS and Windows report some time later, and there the workspace is scanned.

use std::collections::BTreeSet;
use std::path::PathBuf;

pub use self::system::Watcher;

#[derive(Default)]
pub struct Changed {
    pub paths: BTreeSet<PathBuf>,
    /// Where something was moved in from a place that is not watched and then replaced, as `sed -i` replaces a file.
    /// Nothing on disk shows that any more.
    pub rewritten_arrivals: BTreeSet<PathBuf>,
}

#[cfg(target_os = "linux")]
mod system {
    use std::collections::{BTreeSet, HashMap};
    use std::ffi::OsStr;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use std::time::Duration;

    use parking_lot::{Mutex, MutexGuard};
    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    use super::Changed;

    /// On any other, such as NFS or FUSE, files can change without this kernel knowing. The numbers are those of
    /// statfs(2) for ext2 to ext4, XFS, Btrfs, tmpfs, overlayfs, F2FS, ZFS and bcachefs.
    const LOCAL_FILE_SYSTEMS: [u32; 8] =
        [0xef53, 0x5846_5342, 0x9123_683e, 0x0102_1994, 0x794c_7630, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e];
    /// Past this many changed paths a scan is quicker.
    const MOST_CHANGED: usize = 20_000;
    /// The kernel's own least value.
    const FEWEST_WATCHES: usize = 8192;

    pub struct Watcher {
        events: OwnedFd,
        most_folders: usize,
        state: Mutex<State>,
    }

    #[derive(Default)]
    struct State {
        folders: HashMap<i32, PathBuf>,
        changed: Changed,
        /// What came from a folder that is not watched, and still lies there.
        arrived: BTreeSet<PathBuf>,
        /// The number of the last move away, with whether it took such a newcomer along. Its second half comes next.
        departure: Option<(u32, bool)>,
        has_lost_events: bool,
        is_incomplete: bool,
    }

    impl State {
        fn follow_move(&mut self, path: &Path, kind: ReadFlags, number: u32) {
            if kind.contains(ReadFlags::MOVED_FROM) {
                self.departure = Some((number, self.arrived.remove(path)));
            } else if kind.contains(ReadFlags::DELETE) {
                self.arrived.remove(path);
            } else if kind.contains(ReadFlags::MOVED_TO) {
                let departure = self.departure.take().filter(|(own, _)| *own == number);
                if departure.is_none_or(|(_, is_newcomer)| is_newcomer) {
                    self.arrived.insert(path.into());
                } else if self.arrived.remove(path) {
                    self.changed.rewritten_arrivals.insert(path.into());
                }
            }
        }
    }

    impl Watcher {
        pub fn new() -> Option<Self> {
            let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
            let allowed = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").unwrap_or_default();
            // The user's editor needs watches too.
            let most_folders = allowed.trim().parse().unwrap_or(FEWEST_WATCHES) / 2;
            Some(Self { events, most_folders, state: Mutex::default() })
        }

        /// A folder that is watched already is known by this path from now on.
        pub fn add(&self, folder: &Path) {
            let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
            // What is written through a mapping is reported only when the file is closed.
            let contents = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
            let manner = WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW | WatchFlags::EXCL_UNLINK;
            let mut state = self.state();
            if state.is_incomplete {
                return;
            }
            let is_remote =
                rustix::fs::statfs(folder).is_ok_and(|it| !LOCAL_FILE_SYSTEMS.contains(&(it.f_type as u32)));
            match inotify::add_watch(&self.events, folder, entries | contents | manner) {
                Ok(watch) => _ = state.folders.insert(watch, folder.into()),
                // Its parent hears when that changes.
                Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
                Err(_) => state.is_incomplete = true,
            }
            state.is_incomplete |= is_remote || state.folders.len() > self.most_folders;
        }

        /// False once some folder cannot be watched. The watcher is then of no use.
        pub fn is_complete(&self) -> bool {
            !self.state().is_incomplete
        }

        /// Returns once there are events, or after `limit`.
        pub fn wait(&self, limit: Duration) {
            let _ = poll(&mut [PollFd::new(&self.events, PollFlags::IN)], limit.try_into().ok().as_ref());
        }

        /// Empties the kernel's queue, which is short. Returns the paths that are new among the changed.
        pub fn drain(&self) -> Vec<PathBuf> {
            let mut state = self.state();
            let mut buffer = [MaybeUninit::uninit(); 8192];
            let mut reader = inotify::Reader::new(&self.events, &mut buffer);
            let mut new = Vec::new();
            // A program that writes without pause must not keep us here.
            for _ in 0..10 * MOST_CHANGED {
                let event = match reader.next() {
                    Ok(event) => event,
                    Err(Errno::INTR) => continue,
                    Err(error) => {
                        state.has_lost_events |= error != Errno::AGAIN;
                        return new;
                    }
                };
                state.has_lost_events |= event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
                if event.events().contains(ReadFlags::IGNORED) {
                    state.folders.remove(&event.wd());
                }
                let Some((folder, name)) = state.folders.get(&event.wd()).zip(event.file_name()) else { continue };
                let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                state.has_lost_events |= state.changed.paths.len() >= MOST_CHANGED;
                if !state.has_lost_events {
                    state.follow_move(&path, event.events(), event.cookie());
                    new.extend(state.changed.paths.insert(path.clone()).then_some(path));
                }
            }
            state.has_lost_events = true;
            new
        }

        /// The paths that have changed since this was last asked. `None` if some are not known.
        pub fn take_changed(&self) -> Option<Changed> {
            self.drain();
            let mut state = self.state();
            state.arrived.clear();
            let changed = std::mem::take(&mut state.changed);
            (!std::mem::take(&mut state.has_lost_events)).then_some(changed)
        }

        fn state(&self) -> MutexGuard<'_, State> {
            self.state.lock()
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use super::Changed;

    /// There is none on this system.
    pub enum Watcher {}

    impl Watcher {
        pub fn new() -> Option<Self> {
            None
        }

        pub fn add(&self, _: &Path) {
            match *self {}
        }

        pub fn is_complete(&self) -> bool {
            match *self {}
        }

        pub fn wait(&self, _: Duration) {
            match *self {}
        }

        pub fn drain(&self) -> Vec<PathBuf> {
            match *self {}
        }

        pub fn take_changed(&self) -> Option<Changed> {
            match *self {}
        }
    }
}
