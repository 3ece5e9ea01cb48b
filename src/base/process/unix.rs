//! A child and its descendants as a Unix session.
//!
//! The leader is reaped only when the session is over. Until then its id cannot go to another process, so every
//! signal reaches something of ours.

use std::collections::BTreeSet;
use std::io;
use std::ops::RangeInclusive;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use libc::{c_int, pid_t};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::{Exit, reaper};

/// The time between TERM and KILL.
pub const GRACE: Duration = Duration::from_secs(1);

/// A child with no controlling terminal, and all that it starts. Dropping it ends them.
pub struct Process {
    /// `None` once nothing of it runs.
    session: Option<Session>,
    child_signals: Signal,
    exit: Option<Exit>,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        // SAFETY: there is nothing to prepare.
        unsafe { Self::spawn_prepared(command, || Ok(())) }
    }

    /// # Safety
    ///
    /// `prepare` runs in the child once that leads its session. It must not allocate or lock.
    pub(super) unsafe fn spawn_prepared(command: Command, prepare: fn() -> io::Result<()>) -> io::Result<Self> {
        let child_signals = signal(SignalKind::child())?;
        let began = Instant::now();
        // SAFETY: the caller vouches for `prepare`.
        let (leader, ticket) = unsafe { reaper::spawn(command, prepare) }?;
        Ok(Self { session: Some(Session { leader, began, ticket }), child_signals, exit: None })
    }

    /// The id of the child and of its session, until that is over.
    pub fn id(&self) -> Option<u32> {
        self.session.as_ref().map(|session| session.leader)
    }

    /// From now on neither we nor the reaper end anything of it, and the caller must reap the child.
    pub(super) fn let_go(&mut self) {
        self.session = None;
    }

    /// Waits for the child itself, whatever it leaves running.
    pub async fn exited(&mut self) -> io::Result<Exit> {
        loop {
            if let Some(session) = &self.session {
                self.exit = session.leader_exit()?;
            }
            match self.exit {
                Some(exit) => return Ok(exit),
                None => self.child_signals.recv().await,
            };
        }
    }

    /// Whether [`Self::exited`] has returned and no descendant is left.
    pub fn is_over(&mut self) -> bool {
        if let Some(session) = self.session.take_if(|session| self.exit.is_some() && session.groups().is_empty()) {
            session.release();
        }
        self.session.is_none()
    }

    /// Does what Ctrl+C in a terminal would. False if that cannot be done.
    pub fn interrupt(&self) -> bool {
        // SAFETY: no memory is involved, and the group is that of our unreaped child.
        self.session.as_ref().is_some_and(|session| unsafe { libc::killpg(session.id(), libc::SIGINT) } == 0)
    }

    /// Sends TERM now and KILL after [`GRACE`], awaited or not. The future is ready when that is done.
    pub fn end(mut self) -> impl Future<Output = ()> {
        let ended = self.begin_ending();
        async { ended.await.unwrap_or_default() }
    }

    fn begin_ending(&mut self) -> oneshot::Receiver<()> {
        let (done, ended) = oneshot::channel();
        if let Some(session) = self.session.take() {
            session.signal(libc::SIGTERM);
            // A stopped process handles TERM only once it runs again.
            session.signal(libc::SIGCONT);
            // Not a blocking task: our exit would wait for that, while the reaper can finish the work.
            thread::spawn(move || {
                session.wait_until_empty(|_| ());
                session.wait_until_empty(|session| session.signal(libc::SIGKILL));
                session.release();
                done.send(())
            });
        }
        ended
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.begin_ending();
    }
}

struct Session {
    leader: u32,
    began: Instant,
    ticket: reaper::Ticket,
}

impl Session {
    fn id(&self) -> pid_t {
        self.leader as pid_t
    }

    fn leader_exit(&self) -> io::Result<Option<Exit>> {
        // SAFETY: all zeroes are a valid `siginfo_t`, which `waitid` fills in if the child has exited.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            if libc::waitid(libc::P_PID, self.leader as libc::id_t, &mut info, options) == -1 {
                return Err(io::Error::last_os_error());
            }
            let exit = if info.si_code == libc::CLD_EXITED { Exit::Code } else { Exit::Signal };
            Ok((info.si_pid() != 0).then(|| exit(info.si_status())))
        }
    }

    /// The process groups with a live member. Programs such as timeout(1) start their own.
    fn groups(&self) -> BTreeSet<pid_t> {
        let leader_runs = matches!(self.leader_exit(), Ok(None));
        // SAFETY: both calls only look an id up.
        let session_of = |pid| unsafe { libc::getsid(pid) };
        let group_of = |pid| unsafe { libc::getpgid(pid) };
        let candidates = self.ids_since_start().map_or_else(|| all_pids().collect(), Vec::from_iter);
        let members =
            candidates.into_iter().filter(|&pid| pid != self.id() && session_of(pid) == self.id() && !is_zombie(pid));
        members.map(group_of).filter(|&group| group > 1).chain(leader_runs.then(|| self.id())).collect()
    }

    /// The ids that Linux has given out since the leader's, if they are few and cannot have wrapped round.
    fn ids_since_start(&self) -> Option<RangeInclusive<pid_t>> {
        let last: pid_t = std::fs::read_to_string("/proc/sys/kernel/ns_last_pid").ok()?.trim().parse().ok()?;
        let are_few = (0..64).contains(&(last - self.id())) && self.began.elapsed() < Duration::from_millis(50);
        are_few.then(|| self.id()..=last)
    }

    fn signal(&self, signal: c_int) {
        let mut groups = self.groups();
        groups.insert(self.id());
        for group in groups {
            // SAFETY: no memory is involved, and the group belongs to this session.
            unsafe { libc::killpg(group, signal) };
        }
    }

    /// Gives up after [`GRACE`].
    fn wait_until_empty(&self, each_round: impl Fn(&Self)) {
        let limit = Instant::now() + GRACE;
        loop {
            each_round(self);
            if self.groups().is_empty() || Instant::now() > limit {
                return;
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn release(self) {
        let id = self.id();
        drop(self.ticket);
        // A leader that even KILL did not end is stuck in the kernel or belongs to root; waiting would not help.
        // SAFETY: no memory is involved, and the child is ours.
        unsafe { libc::waitpid(id, std::ptr::null_mut(), libc::WNOHANG) };
    }
}

#[cfg(not(target_os = "macos"))]
fn all_pids() -> impl Iterator<Item = pid_t> {
    std::fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

#[cfg(target_os = "macos")]
fn all_pids() -> impl Iterator<Item = pid_t> {
    let mut pids: Vec<pid_t> = vec![0; 1 << 15];
    // SAFETY: the size is the buffer's, in bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(pids.as_slice()) as c_int) };
    pids.into_iter().take(count.max(0) as usize).filter(|&pid| pid > 0)
}

/// In a container, often nobody reaps orphans. macOS has no `/proc`, but there a zombie is in no session.
fn is_zombie(pid: pid_t) -> bool {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    stat.rsplit(|&byte| byte == b')').next().is_some_and(|fields| fields.starts_with(b" Z"))
}
