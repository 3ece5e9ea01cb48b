//! A command's own view of the files and the network. What runs between `fork` and `exec` must not allocate.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::ptr::null;

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_NODEV, MOUNT_ATTR_RDONLY};

use super::checked;
use crate::workspace::sandbox::{Rule, Rules};

/// All of a session's commands share them, so that one can reach a server that another has started.
pub(super) struct Namespaces {
    /// The superuser needs none.
    user: Option<File>,
    network: File,
}

impl Namespaces {
    pub fn create() -> io::Result<Self> {
        Self::founded(false).or_else(|_| Self::founded(true))
    }

    /// A child makes them, and waits until we have hold of them.
    fn founded(as_user: bool) -> io::Result<Self> {
        let become_user = as_user.then(own_user);
        let found = move || {
            if let Some(become_user) = &become_user {
                become_user()?;
            }
            // SAFETY: no memory is involved.
            checked(unsafe { libc::unshare(libc::CLONE_NEWNET) })?;
            own_mounts().and_then(|()| raise_loopback())
        };
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "read -r _"]).env_clear().stdin(Stdio::piped());
        // SAFETY: `found` makes only system calls.
        let mut founder = unsafe { command.pre_exec(found) }.spawn()?;
        let open = |kind| File::open(format!("/proc/{}/ns/{kind}", founder.id()));
        let user = as_user.then(|| open("user")).transpose();
        let network = open("net");
        founder.wait()?;
        Ok(Self { user: user?, network: network? })
    }

    pub fn enter(&self, is_offline: bool) -> io::Result<()> {
        for namespace in self.user.iter().chain(is_offline.then_some(&self.network)) {
            // SAFETY: no memory is involved.
            checked(unsafe { libc::setns(namespace.as_raw_fd(), 0) })?;
        }
        Ok(())
    }
}

/// What a child calls to get a user namespace, in which it has the ids that it had.
pub(super) fn own_user() -> impl Fn() -> io::Result<()> + Send + Sync {
    // SAFETY: neither call can fail.
    let [user, group] = unsafe { [libc::geteuid(), libc::getegid()] }.map(|id| format!("{id} {id} 1"));
    move || {
        // SAFETY: no memory is involved.
        checked(unsafe { libc::unshare(libc::CLONE_NEWUSER) })?;
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", &user)?;
        write(c"/proc/self/gid_map", &group)
    }
}

/// After a change of mounts, the working directory would still be the one beneath them.
pub(super) fn in_same_folder(change: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut cwd = [0; libc::PATH_MAX as usize];
    // SAFETY: the size is the buffer's.
    checked(unsafe { libc::syscall(libc::SYS_getcwd, cwd.as_mut_ptr(), cwd.len()) })?;
    change()?;
    // SAFETY: `getcwd` has ended the path with a zero.
    checked(unsafe { libc::chdir(cwd.as_ptr()) }).map(drop)
}

pub(super) struct Mounts {
    /// Landlock does not guard modes and times; a read-only mount does.
    locks_root: bool,
    steps: Vec<Step>,
}

struct Step {
    path: CString,
    rule: Rule,
    is_folder: bool,
    /// A writable folder's mounts, as they were before all became read-only.
    original: Option<OwnedFd>,
}

impl Mounts {
    pub fn new(steps: &Rules) -> io::Result<Self> {
        let step = |(path, &rule): (&std::path::PathBuf, _)| {
            Ok(Step {
                path: CString::new(path.as_os_str().as_bytes())?,
                rule,
                is_folder: path.is_dir(),
                original: None,
            })
        };
        let below_root = steps.iter().filter(|(path, _)| path.parent().is_some());
        Ok(Self {
            locks_root: !steps.contains_key(Path::new("/")),
            steps: below_root.map(step).collect::<io::Result<_>>()?,
        })
    }

    pub fn make(&mut self) -> io::Result<()> {
        own_mounts()?;
        in_same_folder(|| self.make_each())
    }

    fn make_each(&mut self) -> io::Result<()> {
        for step in self.steps.iter_mut().filter(|step| step.rule == Rule::Write) {
            step.original = Some(copy_of(&step.path)?);
        }
        if self.locks_root {
            restrict(AT_FDCWD, c"/", MOUNT_ATTR_RDONLY)?;
        }
        self.steps.iter_mut().try_for_each(Step::make)
    }
}

impl Step {
    fn make(&mut self) -> io::Result<()> {
        let path = self.path.as_ptr();
        let tmpfs = c"tmpfs".as_ptr();
        let (tree, limits) = match (self.rule, self.original.take()) {
            (_, Some(original)) => (original, 0),
            (Rule::Hide, _) if self.is_folder => {
                // SAFETY: all four strings end with a zero.
                let mounted = unsafe { libc::mount(tmpfs, path, tmpfs, libc::MS_RDONLY, c"mode=0".as_ptr().cast()) };
                return checked(mounted).map(drop);
            }
            // Not even the superuser opens a device there.
            (Rule::Hide, _) => (copy_of(c"/dev/null")?, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV),
            (Rule::Guard | Rule::Keep, _) => (copy_of(&self.path)?, MOUNT_ATTR_RDONLY),
            (Rule::Pin | Rule::Write, _) => (copy_of(&self.path)?, 0),
        };
        let tree = tree.as_raw_fd();
        let whole = libc::MOVE_MOUNT_F_EMPTY_PATH;
        restrict(tree, c"", limits)?;
        // SAFETY: both strings end with a zero.
        checked(unsafe { libc::syscall(libc::SYS_move_mount, tree, c"".as_ptr(), AT_FDCWD, path, whole) }).map(drop)
    }
}

/// From now on no mount of this process shows anywhere else.
pub(super) fn own_mounts() -> io::Result<()> {
    // SAFETY: the one string ends with a zero.
    unsafe {
        checked(libc::unshare(libc::CLONE_NEWNS))?;
        checked(libc::mount(null(), c"/".as_ptr(), null(), libc::MS_REC | libc::MS_PRIVATE, null())).map(drop)
    }
}

/// What is at `path`, be it a link, with all mounts below it.
fn copy_of(path: &CStr) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | (AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW) as u32;
    // SAFETY: the string ends with a zero, and the descriptor is new.
    unsafe {
        checked(libc::syscall(libc::SYS_open_tree, AT_FDCWD, path.as_ptr(), flags)).map(|fd| OwnedFd::from_raw_fd(fd))
    }
}

fn restrict(from: i32, path: &CStr, limits: u64) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: limits, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let flags = AT_RECURSIVE | AT_EMPTY_PATH;
    let size = size_of_val(&change);
    // SAFETY: the string ends with a zero, and the size is that of `change`.
    checked(unsafe { libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &raw const change, size) })
        .map(drop)
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    // SAFETY: the string ends with a zero, and the descriptor is new.
    let mut file = unsafe { File::from_raw_fd(checked(libc::open(path.as_ptr(), libc::O_WRONLY | libc::O_CLOEXEC))?) };
    io::Write::write_all(&mut file, text.as_bytes())
}

fn raise_loopback() -> io::Result<()> {
    // SAFETY: all zeroes are a valid `ifreq`, which the call only reads. The socket closes at `exec`.
    unsafe {
        let socket = checked(libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0))?;
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        checked(libc::ioctl(socket, libc::SIOCSIFFLAGS as _, &raw const request)).map(drop)
    }
}
