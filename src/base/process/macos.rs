//! What Linux tells of a process in `/proc`, asked of macOS. Little is told of another user's.

use std::collections::HashMap;
use std::path::PathBuf;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

pub fn folder(pid: u32) -> Option<PathBuf> {
    let wanted = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
    look_up(pid, wanted, |process| process.cwd().map(PathBuf::from))
}

pub fn program(pid: u32) -> Option<PathBuf> {
    let wanted = ProcessRefreshKind::nothing().with_exe(UpdateKind::Always);
    look_up(pid, wanted, |process| process.exe().map(PathBuf::from))
}

pub fn arguments(pid: u32) -> Option<Vec<String>> {
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    look_up(pid, wanted, |process| {
        let arguments: Vec<_> = process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect();
        (!arguments.is_empty()).then_some(arguments)
    })
}

/// In bytes.
pub fn resident_memory(pid: u32) -> Option<u64> {
    look_up(pid, ProcessRefreshKind::nothing().with_memory(), |process| Some(process.memory()))
}

/// In seconds since 1970. `None` if the process has ended.
pub fn start_time(pid: u32) -> Option<u64> {
    look_up(pid, ProcessRefreshKind::nothing(), |process| {
        (process.status() != ProcessStatus::Zombie).then(|| process.start_time())
    })
}

/// The [`start_time`] of every process, by its id.
pub fn start_times() -> HashMap<u32, u64> {
    let Ok(mut system) = System::new() else { return HashMap::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, ProcessRefreshKind::nothing());
    system.processes().iter().map(|(pid, process)| (pid.as_u32(), process.start_time())).collect()
}

fn look_up<T>(pid: u32, wanted: ProcessRefreshKind, read: impl FnOnce(&Process) -> Option<T>) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    read(system.process(pid)?)
}
