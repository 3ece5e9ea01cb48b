//! Input far past a stated limit, given to a process that the kernel holds to little memory and processor time.
//! `real::limits` has the cases that need a real program.

mod display;
mod hosts;
mod programs;
mod servers;
mod start;
mod tools;

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::driver::Driver;
use crate::support::home::{Home, OMP, Run};
use crate::support::terminal::Terminal;

const MEMORY: u64 = 1 << 30;
const PROCESSOR_SECONDS: u64 = 60;

/// The limits are soft ones, so that a child which reserves more than it uses can lift them.
pub fn capped(home: &Home, args: &[&str]) -> Command {
    let mut command = home.command(args);
    let cap = || {
        for (resource, most) in [(libc::RLIMIT_DATA, MEMORY), (libc::RLIMIT_CPU, PROCESSOR_SECONDS)] {
            // SAFETY: the limit outlives the call.
            if unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: most, rlim_max: libc::RLIM_INFINITY }) }
                != 0
            {
                return Err(std::io::Error::last_os_error());
            }
        }
        Ok(())
    };
    // SAFETY: it only makes system calls.
    unsafe { command.pre_exec(cap) };
    command
}

pub fn run(home: &Home, args: &[&str]) -> Run {
    capped(home, args).output().unwrap().into()
}

pub fn agent(home: &Home) -> Driver {
    Driver::of(home, &mut capped(home, &["-p", "--no-title", "go"]))
}

pub fn terminal(home: &Home, args: &[&str]) -> Terminal {
    let cap = format!("ulimit -Sd {} && ulimit -St {PROCESSOR_SECONDS} && exec \"$@\"", MEMORY >> 10);
    let terminal =
        Terminal::run(home, "sh", &[&["-c", &cap, "sh", OMP, "--model", "chat/m", "--no-title"], args].concat());
    terminal.wait_for("chat/m");
    terminal
}

pub fn script(home: &Home, path: &str, body: &str) -> PathBuf {
    let path = home.write(path, format!("#!/bin/bash\n{body}\n"));
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

/// A terabyte that takes no room.
fn vast(home: &Home, path: &str, start: impl AsRef<[u8]>) {
    File::options().append(true).open(home.write(path, start)).unwrap().set_len(1 << 40).unwrap();
}
