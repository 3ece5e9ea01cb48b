//! The helper that ends our children when we cannot, as after `kill -9`.
//!
//! It is a shell script in a session of its own, reading a pipe that only we hold open. A parent-death signal would
//! miss grandchildren, and a second copy of this binary would cost far more memory.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use parking_lot::{Mutex, MutexGuard};

use super::descriptors;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { helper: None, sessions: BTreeMap::new(), last_ticket: 0 });

struct Registry {
    helper: Option<Helper>,
    /// Session ids by ticket. A child registers itself, so if it then fails to start we never learn its id.
    sessions: BTreeMap<u64, u32>,
    last_ticket: u64,
}

struct Helper {
    child: Child,
    input: PipeWriter,
    /// Spares a starting child the SIGPIPE if the helper has just been killed.
    _reader: PipeReader,
}

/// A session's registration, withdrawn on drop. Drop it before reaping the leader, whose id is ours until then.
pub struct Ticket(u64);

/// Starts the command as the leader of a new session that the helper knows of, and returns its id.
///
/// # Safety
///
/// `prepare` runs in the child once that has registered. It must not allocate or lock.
pub unsafe fn spawn(mut command: Command, prepare: fn() -> io::Result<()>) -> io::Result<(u32, Ticket)> {
    let mut registry = registry();
    let input = registry.running_helper()?.input.as_raw_fd();
    registry.last_ticket += 1;
    let number = registry.last_ticket;
    // The child registers before it runs anything, so there is no moment at which our death would miss it.
    let register = move || {
        new_session()?;
        let mut line = io::Cursor::new([0; 48]);
        writeln!(line, "{number} {}", std::process::id())?;
        // SAFETY: the buffer holds that many bytes, and the registry's lock keeps the descriptor open.
        unsafe { libc::write(input, line.get_ref().as_ptr().cast(), line.position() as usize) };
        Ok(())
    };
    // SAFETY: registering neither allocates nor locks, and the caller vouches for the rest.
    unsafe { command.pre_exec(register).pre_exec(prepare) };
    let child = descriptors::in_turn(|| command.spawn()).map(|child| child.id());
    registry.sessions.extend(child.as_ref().map(|&id| (number, id)));
    drop(registry);
    let ticket = Ticket(number);
    Ok((child?, ticket))
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.sessions.remove(&self.0);
        if let Some(helper) = &mut registry.helper {
            // Cannot fail while we hold the reading end too.
            let _ = helper.input.write_all(format!("{}\n", self.0).as_bytes());
        }
    }
}

impl Registry {
    fn running_helper(&mut self) -> io::Result<&Helper> {
        self.helper.take_if(|helper| !matches!(helper.child.try_wait(), Ok(None)));
        let helper = match self.helper.take() {
            Some(helper) => helper,
            None => self.start_helper()?,
        };
        Ok(self.helper.insert(helper))
    }

    fn start_helper(&self) -> io::Result<Helper> {
        let (reader, mut input) = descriptors::pipe()?;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", super::shell::RUN_FROM_ENVIRONMENT]).current_dir("/");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("_E", "eval").env("_S", include_str!("reaper.sh"));
        command.stdin(reader.try_clone()?).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: `new_session` neither allocates nor locks.
        unsafe { command.pre_exec(new_session) };
        let child = descriptors::in_turn(|| command.spawn())?;
        for (ticket, id) in &self.sessions {
            input.write_all(format!("{ticket} {id}\n").as_bytes())?;
        }
        Ok(Helper { child, input, _reader: reader })
    }
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock()
}

pub(super) fn new_session() -> io::Result<()> {
    // SAFETY: `setsid` takes no arguments and is async-signal-safe.
    if unsafe { libc::setsid() } == -1 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
