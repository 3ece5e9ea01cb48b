//! What the second `omp` process does, once [`super::extractor::run`] has started it.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::extractor::FLAG;
use super::{html, pdf, sqlite};

/// Does the job, if this process was started for one.
pub fn serve() -> Option<ExitCode> {
    let mut args = std::env::args_os().skip(1);
    args.next().filter(|first| first == FLAG)?;
    Some(match work(&args.collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = std::io::stderr().write_all(format!("{error:#}").as_bytes());
            ExitCode::FAILURE
        }
    })
}

fn work(job: &[OsString]) -> Result<()> {
    std::panic::set_hook(Box::new(|_| ()));
    #[cfg(unix)]
    for (resource, limit) in [(libc::RLIMIT_DATA, super::extractor::MEMORY_LIMIT), (libc::RLIMIT_CORE, 0)] {
        // SAFETY: the call only reads the structure. Where it fails, a lower limit already holds or none can.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur: limit, rlim_max: limit }) };
    }
    #[cfg(target_os = "macos")]
    std::thread::spawn(exit_over_memory_limit);
    let output = &mut std::io::stdout().lock();
    match job {
        [name] if name == "html" => html::extract(std::io::stdin().lock(), output),
        [name] if name == "pdf" => pdf::extract(std::io::stdin().lock(), output),
        [name, path, part] if name == "sqlite" => sqlite::extract(Path::new(path), &part.to_string_lossy(), output),
        _ => bail!("{FLAG} is for omp's own use."),
    }
}

/// macOS refuses a limit below a process's whole address space, which is far larger from the start.
#[cfg(target_os = "macos")]
fn exit_over_memory_limit() {
    let used = || crate::base::process::macos::resident_memory(std::process::id()).unwrap_or_default();
    while used() <= super::extractor::MEMORY_LIMIT {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    // An abort would leave a crash report. The parent takes any code above 1 for the same.
    std::process::exit(2);
}
