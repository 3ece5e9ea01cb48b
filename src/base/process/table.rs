//! The processes of this machine, as far as the system tells us of them. On Windows there are none.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::descriptors;
#[cfg(target_os = "macos")]
use super::macos;

const SHELLS: &[&str] = &["ash", "bash", "csh", "dash", "fish", "ksh", "mksh", "nu", "sh", "tcsh", "zsh"];

/// A live process.
#[derive(Clone, Debug)]
pub struct Entry {
    pub pid: u32,
    pub parent: u32,
    pub session: u32,
    /// Whether its group is the one that may read its terminal.
    pub is_in_foreground: bool,
    /// Whether it is on a processor or waits for a disk.
    pub is_working: bool,
    /// The device number of its terminal. It is 0 where there is no `/proc`.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub terminal: u64,
    /// By a clock of the system's own. It tells the process from a later one with the same id.
    pub started: u64,
}

/// This blocks for a few milliseconds.
pub fn all() -> Vec<Entry> {
    if !cfg!(target_os = "linux") {
        return listed_by_ps();
    }
    let folders = fs::read_dir("/proc").into_iter().flatten().flatten();
    folders.filter_map(|folder| entry(folder.file_name().to_str()?.parse().ok()?)).collect()
}

/// The members of a session, and their descendants in other sessions.
pub fn of_session(session: u32) -> Vec<Entry> {
    with_descendants(&all(), |entry| entry.session == session)
}

pub fn with_descendants(table: &[Entry], is_root: impl Fn(&Entry) -> bool) -> Vec<Entry> {
    let mut pids: BTreeSet<u32> = table.iter().filter(|entry| is_root(entry)).map(|entry| entry.pid).collect();
    loop {
        let count = pids.len();
        for entry in table {
            if pids.contains(&entry.parent) {
                pids.insert(entry.pid);
            }
        }
        if pids.len() == count {
            return table.iter().filter(|entry| pids.contains(&entry.pid)).cloned().collect();
        }
    }
}

/// The fields of a `stat` file that follow the program's name, which may itself hold spaces and brackets.
pub(super) fn stat_fields(file: impl AsRef<Path>) -> Vec<String> {
    let stat = fs::read(file).unwrap_or_default();
    let fields = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    String::from_utf8_lossy(fields).split_whitespace().map(str::to_owned).collect()
}

/// `None` if the process has ended, or there is no `/proc`.
fn entry(pid: u32) -> Option<Entry> {
    let fields = stat_fields(format!("/proc/{pid}/stat"));
    let [state, parent, group, session, terminal, foreground, ..] = &fields[..] else { return None };
    if state == "Z" {
        return None;
    }
    Some(Entry {
        pid,
        parent: parent.parse().ok()?,
        session: session.parse().ok()?,
        is_in_foreground: group == foreground,
        is_working: state == "R" || state == "D",
        terminal: terminal.parse().unwrap_or_default(),
        started: start_of(&fields)?,
    })
}

pub(super) fn start_of(stat_fields: &[String]) -> Option<u64> {
    stat_fields.get(19)?.parse().ok()
}

fn listed_by_ps() -> Vec<Entry> {
    #[cfg(target_os = "macos")]
    let start_times = macos::start_times();
    let parse = |row: &str| {
        let mut fields = row.split_whitespace();
        let pid = fields.next()?.parse().ok()?;
        let parent = fields.next()?.parse().ok()?;
        let state = fields.next().filter(|state| !state.starts_with('Z'))?;
        Some(Entry {
            pid,
            parent,
            session: session_of(pid)?,
            is_in_foreground: state.contains('+'),
            is_working: state.starts_with(['R', 'U']),
            terminal: 0,
            #[cfg(target_os = "macos")]
            started: start_times.get(&pid).copied().unwrap_or_default(),
            #[cfg(not(target_os = "macos"))]
            started: 0,
        })
    };
    ps(&["-A", "-o", "pid=", "-o", "ppid=", "-o", "stat="]).lines().filter_map(parse).collect()
}

#[cfg(unix)]
fn session_of(pid: u32) -> Option<u32> {
    // SAFETY: it only looks an id up.
    unsafe { libc::getsid(pid as libc::pid_t) }.try_into().ok()
}

#[cfg(windows)]
fn session_of(_: u32) -> Option<u32> {
    None
}

fn ps(arguments: &[&str]) -> String {
    let output = descriptors::output_of(Command::new("/bin/ps").args(arguments));
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

impl Entry {
    pub fn command_line(&self) -> CommandLine {
        #[cfg(target_os = "macos")]
        if let Some(arguments) = macos::arguments(self.pid) {
            return CommandLine(arguments);
        }
        if !cfg!(target_os = "linux") {
            let line = ps(&["-o", "args=", "-p", &self.pid.to_string()]);
            return CommandLine(line.split_whitespace().map(str::to_owned).collect());
        }
        let bytes = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        CommandLine(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
    }

    /// `None` where the system does not tell.
    pub fn folder(&self) -> Option<PathBuf> {
        #[cfg(target_os = "macos")]
        return macos::folder(self.pid);
        #[cfg(not(target_os = "macos"))]
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }

    /// Whether the same process still runs. This is far quicker than a new table.
    #[cfg(unix)]
    pub(super) fn is_alive(&self) -> bool {
        #[cfg(target_os = "macos")]
        let started = macos::start_time(self.pid);
        #[cfg(not(target_os = "macos"))]
        let started = entry(self.pid).map(|entry| entry.started);
        started == Some(self.started)
    }
}

/// The file that a process runs. `None` where the system does not tell.
pub fn program_of(pid: u32) -> Option<PathBuf> {
    #[cfg(target_os = "macos")]
    return macos::program(pid);
    #[cfg(not(target_os = "macos"))]
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A program and its arguments.
pub struct CommandLine(pub Vec<String>);

impl CommandLine {
    /// Without its folder, and without the dash of a login shell.
    pub fn program(&self) -> &str {
        let first = self.0.first().map_or("", String::as_str);
        first.rsplit('/').next().unwrap_or_default().trim_start_matches('-')
    }

    pub fn is_shell(&self) -> bool {
        SHELLS.contains(&self.program())
    }

    /// Whether it is a shell that takes its commands from its input, having been given no script.
    pub fn is_interactive_shell(&self) -> bool {
        let mut arguments = self.0.iter().skip(1);
        while let Some(argument) = arguments.next() {
            match argument.strip_prefix(['-', '+']) {
                Some("o" | "O" | "-rcfile" | "-init-file") => _ = arguments.next(),
                Some(long) if long.starts_with('-') => {}
                Some(letters) if letters.contains('c') => return false,
                Some(letters) if letters.contains('s') => break,
                Some(_) => {}
                None => return false,
            }
        }
        self.is_shell()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Read;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn both_sources_know_this_process() {
        for table in [all(), listed_by_ps()] {
            let own = table.iter().find(|entry| entry.pid == std::process::id()).unwrap();
            assert_eq!(own.parent, std::os::unix::process::parent_id());
            assert_eq!(Some(own.session), session_of(own.pid));
        }
    }

    #[test]
    fn a_process_tells_its_folder_its_program_and_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "echo; read line", "two words"]).current_dir(&folder);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let entry = all().into_iter().find(|entry| entry.pid == child.id()).unwrap();
        assert_eq!(entry.folder(), folder.path().canonicalize().ok());
        assert_eq!(entry.command_line().0.last().unwrap(), "two words");
        assert!(program_of(entry.pid).unwrap().is_file());
        assert!(entry.is_alive());
        assert!(!Entry { started: entry.started + 1, ..entry.clone() }.is_alive());
        // Waiting closes its input.
        child.wait().unwrap();
        assert!(!entry.is_alive());
    }

    #[test]
    fn a_shell_with_a_script_is_not_interactive() {
        let is_interactive = |line: &str| CommandLine(line.split(' ').map(Into::into).collect()).is_interactive_shell();
        for line in ["-zsh", "/bin/bash --norc -i", "bash --rcfile a -o vi", "sh -s a"] {
            assert!(is_interactive(line), "{line}");
        }
        for line in ["bash -lc ls", "sh install.sh", "python3"] {
            assert!(!is_interactive(line), "{line}");
        }
    }
}
