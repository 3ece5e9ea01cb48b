//! Starting a program without copying our address space, which is a fifth of a short command's cost.
//!
//! The standard library does that only for a child that needs no preparing, and `posix_spawn` cannot have it enrol
//! with the reaper first.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::{env, io, ptr};

const STACK_BYTES: usize = 64 << 10;

struct Plan<'a> {
    arguments: Vec<*const c_char>,
    variables: Vec<*const c_char>,
    folder: CString,
    streams: [c_int; 3],
    prepare: &'a dyn Fn() -> io::Result<()>,
    /// Left by the child.
    failure: Option<io::Error>,
}

/// Takes only the program, arguments, folder and changed variables of `command`. Returns the child's id.
///
/// # Safety
///
/// `prepare` runs in the child, on our memory. It must not allocate, lock or panic.
pub unsafe fn start(command: &Command, output: BorrowedFd, prepare: &dyn Fn() -> io::Result<()>) -> io::Result<u32> {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    let arguments = words.map(c_string).collect::<io::Result<Vec<_>>>()?;
    let variables = environment(command)?;
    let input = File::open("/dev/null")?;
    let mut plan = Plan {
        arguments: pointers(&arguments),
        variables: pointers(&variables),
        folder: c_string(command.get_current_dir().unwrap_or(Path::new(".")).as_os_str())?,
        streams: [input.as_raw_fd(), output.as_raw_fd(), output.as_raw_fd()],
        prepare,
        failure: None,
    };
    let mut stack = Box::<[u128]>::new_uninit_slice(STACK_BYTES / size_of::<u128>());
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: this thread sleeps until the child has run its program or exited, so the plan and the stack are the
    // child's alone until then. Our signal handlers only raise a flag and write to a pipe, which is harmless there.
    let id = check(unsafe { libc::clone(child, stack.as_mut_ptr_range().end.cast(), flags, (&raw mut plan).cast()) })?;
    let Some(failure) = plan.failure else { return Ok(id as u32) };
    // SAFETY: no memory is involved, and the child is ours.
    unsafe { libc::waitpid(id, ptr::null_mut(), 0) };
    Err(failure)
}

extern "C" fn child(plan: *mut c_void) -> c_int {
    // SAFETY: `start` passes its plan, whose pointers outlive us. These are all plain system calls.
    unsafe {
        let plan = &mut *plan.cast::<Plan>();
        let run = || {
            (plan.prepare)()?;
            for (number, stream) in (0..).zip(plan.streams) {
                check(libc::dup2(stream, number))?;
            }
            check(libc::chdir(plan.folder.as_ptr()))?;
            // Rust ignores it, and that would be inherited.
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            check(libc::execvpe(plan.arguments[0], plan.arguments.as_ptr(), plan.variables.as_ptr()))
        };
        plan.failure = run().err();
        libc::_exit(127)
    }
}

fn environment(command: &Command) -> io::Result<Vec<CString>> {
    let mut variables: BTreeMap<_, _> = env::vars_os().map(|(name, value)| (name, Some(value))).collect();
    variables.extend(command.get_envs().map(|(name, value)| (name.into(), value.map(OsString::from))));
    let set = variables.into_iter().filter_map(|(name, value)| Some([name, value?].join(OsStr::new("="))));
    set.map(|variable| c_string(&variable)).collect()
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([ptr::null()]).collect()
}

fn check(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    fn output_of(command: &mut Command) -> io::Result<String> {
        let (reader, writer) = io::pipe()?;
        // SAFETY: there is nothing to prepare, and the child is ours to reap.
        unsafe { libc::waitpid(start(command, writer.as_fd(), &|| Ok(()))? as c_int, ptr::null_mut(), 0) };
        drop(writer);
        io::read_to_string(reader)
    }

    #[test]
    fn the_child_gets_its_folder_variables_and_streams_and_dies_of_a_broken_pipe() {
        let script = r#"pwd; echo "$ADDED ${CARGO-gone}" >&2; cat; yes | head -1"#;
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir("/").env("ADDED", "a=界").env_remove("CARGO");
        assert_eq!(output_of(&mut command).unwrap(), "/\na=界 gone\ny\n");
    }

    #[test]
    fn a_failure_to_start_comes_back_as_the_error() {
        let kind = |command: &mut Command| output_of(command).unwrap_err().kind();
        assert_eq!(kind(&mut Command::new("/no/such/shell")), io::ErrorKind::NotFound);
        assert_eq!(kind(Command::new("/bin/sh").current_dir("/dev/null")), io::ErrorKind::NotADirectory);
        assert_eq!(kind(Command::new("/bin/sh").env("A", "\0")), io::ErrorKind::InvalidInput);
    }
}
