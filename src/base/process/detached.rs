//! What a command has detached on purpose, and which therefore outlives us.
//!
//! Such processes share their Unix session, and often their group, with others that must still end. So the session is
//! taken from the reaper and given to a successor: a small shell script that waits until we let go or die. It then ends
//! the others by their ids, and reads the command's output in our place, so that no write to it fails.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use super::table::{self, Entry};
use super::{Detaching, OutputPipe, Process, Spared, descriptors, reaper};

/// It outlasts sessions and subagents, since the user is told of them all at our exit.
static FAMILIES: Mutex<Vec<Arc<Mutex<Family>>>> = Mutex::new(Vec::new());

/// What a command left running, some of it detached. Dropping it ends the rest.
///
/// The command's [`OutputPipe`] must be dropped first: once the successor reads it too, a read of ours could block.
pub struct Detached {
    family: Arc<Mutex<Family>>,
    successor: PipeWriter,
    /// The ids that the successor would end now.
    doomed: Vec<u32>,
    ends_all: bool,
}

struct Family {
    /// The id of the command's shell, which stays unreaped so that the id remains ours.
    session: u32,
    /// When that shell started.
    started: u64,
    detaching: Detaching,
    /// The name of the command's output in `/proc`.
    output: Option<PathBuf>,
    /// The detached processes.
    spared: Vec<Entry>,
    /// The ids of the other members of the session.
    others: Vec<u32>,
    /// False until the command's [`Process`] has let go of the shell.
    owns_leader: bool,
}

impl Detached {
    /// Takes over from `process`, whose shell has exited, if anything of it is detached.
    pub fn take_over(
        process: &mut Process,
        output: Option<&mut OutputPipe>,
        detaching: Detaching,
    ) -> io::Result<Option<Self>> {
        let Some(session) = process.id() else { return Ok(None) };
        let mut family = Family {
            session,
            started: table::start_of(&table::stat_fields(format!("/proc/{session}/stat"))).unwrap_or(u64::MAX),
            detaching,
            output: output.as_ref().and_then(|output| output.name()),
            spared: Vec::new(),
            others: Vec::new(),
            owns_leader: false,
        };
        family.refresh();
        if family.spared.is_empty() {
            return Ok(None);
        }
        // The ids that the shell noted may go to other processes later.
        if matches!(family.detaching.spared, Spared::Listed(_)) {
            family.detaching.spared = if family.others.is_empty() { Spared::All } else { Spared::Listed(Vec::new()) };
        }
        let successor = start_successor(output)?;
        let others = family.others.clone();
        process.let_go();
        family.owns_leader = true;
        let family = Arc::new(Mutex::new(family));
        let mut families = FAMILIES.lock();
        families.retain(|family| !family.lock().is_over());
        families.push(family.clone());
        let mut detached = Self { family, successor, doomed: Vec::new(), ends_all: false };
        detached.doom(others);
        Ok(Some(detached))
    }

    pub fn pids(&self) -> Vec<u32> {
        self.family.lock().pids()
    }

    /// Whether anything is left that ends with our session.
    pub fn has_others(&self) -> bool {
        !self.family.lock().others.is_empty()
    }

    /// Call it now and then: it also keeps the successor up to date.
    pub fn is_over(&mut self) -> bool {
        let mut family = self.family.lock();
        let is_over = family.is_over();
        let others = family.others.clone();
        drop(family);
        self.doom(others);
        is_over
    }

    /// Ends the detached processes too.
    pub fn end(mut self) {
        FAMILIES.lock().retain(|family| !Arc::ptr_eq(family, &self.family));
        self.ends_all = true;
    }

    fn doom(&mut self, pids: Vec<u32>) {
        if pids != self.doomed {
            let line = pids.iter().map(u32::to_string).collect::<Vec<_>>().join(" ") + "\n";
            // If somebody has killed it, there is nobody else to tell.
            let _ = self.successor.write_all(line.as_bytes());
            self.doomed = pids;
        }
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        let mut family = self.family.lock();
        family.refresh();
        let mut doomed = family.others.clone();
        if self.ends_all {
            doomed.extend(family.pids());
        }
        drop(family);
        self.doom(doomed);
    }
}

/// The detached processes that still run, with the session of the command that started each.
pub fn survivors() -> Vec<(u32, Vec<Entry>)> {
    let mut survivors = Vec::new();
    for family in FAMILIES.lock().iter() {
        let mut family = family.lock();
        family.refresh();
        if !family.spared.is_empty() {
            survivors.push((family.session, family.spared.clone()));
        }
    }
    survivors
}

impl Family {
    fn pids(&self) -> Vec<u32> {
        self.spared.iter().map(|entry| entry.pid).collect()
    }

    fn is_over(&mut self) -> bool {
        // A server may run for days, so the usual case reads no more than one file.
        if self.others.is_empty() && self.spared.iter().any(Entry::is_alive) {
            return false;
        }
        self.refresh();
        self.spared.is_empty() && self.others.is_empty()
    }

    fn refresh(&mut self) {
        let table = table::all();
        let chosen = table::with_descendants(&table, |entry| self.spares(entry));
        // Every stage of a pipeline is needed by the others.
        let mut pipes: BTreeSet<_> = chosen.iter().flat_map(|entry| pipes_of(entry.pid)).collect();
        pipes.retain(|pipe| Some(pipe) != self.output.as_ref());
        let is_connected = |entry: &Entry| {
            entry.session == self.session && pipes_of(entry.pid).iter().any(|pipe| pipes.contains(pipe))
        };
        let known = self.spared.len();
        self.spared = table::with_descendants(&table, |entry| holds(&chosen, entry) || is_connected(entry));
        if self.spared.len() > chosen.len() && self.spared.len() > known {
            return self.refresh();
        }
        let others = table.iter().filter(|entry| entry.session == self.session && !holds(&self.spared, entry));
        self.others = others.map(|entry| entry.pid).collect();
    }

    fn spares(&self, entry: &Entry) -> bool {
        if holds(&self.spared, entry) {
            return true;
        }
        if entry.session != self.session {
            return entry.started >= self.started && self.has_escaped(entry);
        }
        match &self.detaching.spared {
            Spared::All => true,
            Spared::Listed(pids) => pids.contains(&entry.pid) || was_told_to_ignore_hangups(entry.pid),
            Spared::None => false,
        }
    }

    /// Whether a process of another session is the command's, as after `setsid`.
    fn has_escaped(&self, entry: &Entry) -> bool {
        let has_marker = |marker: &String| {
            let variables = fs::read(format!("/proc/{}/environ", entry.pid)).unwrap_or_default();
            variables.split(|&byte| byte == 0).any(|variable| variable == marker.as_bytes())
        };
        let shares_output = |output: &PathBuf| pipes_of(entry.pid).contains(output);
        // Our own children are other commands, or the successor.
        entry.parent != std::process::id()
            && (self.detaching.marker.as_ref().is_some_and(has_marker)
                || self.output.as_ref().is_some_and(shares_output))
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if self.owns_leader {
            // SAFETY: no memory is involved, and the child is ours.
            unsafe { libc::waitpid(self.session as libc::pid_t, std::ptr::null_mut(), libc::WNOHANG) };
        }
    }
}

fn holds(entries: &[Entry], wanted: &Entry) -> bool {
    entries.iter().any(|entry| entry.pid == wanted.pid && entry.started == wanted.started)
}

/// The pipes among its standard streams.
fn pipes_of(pid: u32) -> Vec<PathBuf> {
    let targets = (0..3).flat_map(|stream| fs::read_link(format!("/proc/{pid}/fd/{stream}")));
    targets.filter(|target| target.to_string_lossy().starts_with("pipe:")).collect()
}

/// That is the trace that `nohup` leaves, unless we run under it ourselves and every child has it.
fn was_told_to_ignore_hangups(pid: u32) -> bool {
    let ignores = |pid: u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let mask = status.lines().find_map(|row| u128::from_str_radix(row.strip_prefix("SigIgn:")?.trim(), 16).ok());
        mask.is_some_and(|mask| mask & (1 << (libc::SIGHUP - 1)) != 0)
    };
    ignores(pid) && !ignores(std::process::id())
}

fn start_successor(output: Option<&mut OutputPipe>) -> io::Result<PipeWriter> {
    let (input, lifeline) = descriptors::pipe()?;
    let output = output.map(OutputPipe::for_successor).transpose()?;
    let mut command = Command::new("/bin/sh");
    // In the arguments, the script's words could match a `pkill -f`.
    command.args(["-c", r#"eval "$SCRIPT""#]).current_dir("/");
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("SCRIPT", include_str!("successor.sh"));
    command.stdin(input).stdout(output.map_or_else(Stdio::null, Stdio::from)).stderr(Stdio::null());
    // SAFETY: `new_session` neither allocates nor locks.
    unsafe { command.pre_exec(reaper::new_session) };
    // The runtime reaps a child that is dropped.
    descriptors::in_turn(|| tokio::process::Command::from(command).spawn())?;
    Ok(lifeline)
}
