//! Where the built-in adapters are installed. All of this blocks.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use crate::base::dirs::variable;
use crate::base::process::Process;
use crate::workspace::sandbox::Sandbox;

const PYTHON: &str = if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" };
/// Without the working directory on the path, where a project's `random.py` would be taken for the library's.
const FIND_DEBUGPY: &str = "import sys; sys.path = [p for p in sys.path if p]; import importlib.util as u; \
    sys.stdout.buffer.write(u.find_spec('debugpy').submodule_search_locations[0].encode())";
const PROBE_LIMIT: Duration = Duration::from_secs(20);

/// The one that should run the program comes first.
pub fn pythons(folders: &[&Path], in_project: bool) -> Vec<PathBuf> {
    let own = folders.iter().filter(|_| in_project).flat_map(|folder| [folder.join(".venv"), folder.join("venv")]);
    let environments = own.chain(variable("VIRTUAL_ENV").map(PathBuf::from));
    let on_path = ["python3", "python"].into_iter().filter_map(|name| which::which(name).ok());
    environments.map(|folder| folder.join(PYTHON)).filter(|python| python.is_file()).chain(on_path).collect()
}

/// A program and its first arguments. One Python's debugpy can debug another's scripts.
pub fn debugpy(pythons: &[PathBuf], cwd: &Path, sandbox: &Sandbox) -> Result<(PathBuf, Vec<String>)> {
    let with_debugpy = |python: &PathBuf| {
        let folder = output_of(sandbox.command(python).ok()?, &["-c", FIND_DEBUGPY], cwd)?;
        Some((python.clone(), vec![format!("{folder}/adapter")]))
    };
    let found = pythons.iter().find_map(with_debugpy);
    found.or_else(|| Some((which::which("debugpy-adapter").ok()?, Vec::new()))).with_context(|| {
        let python = pythons.first().map_or("python3".into(), |python| python.display().to_string());
        format!(
            "debugpy was not found. Install it with `{python} -m pip install debugpy` or `uv tool install debugpy`."
        )
    })
}

pub fn lldb() -> Result<PathBuf> {
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let entries = folders.iter().rev().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
    let ranked = entries.filter_map(|entry| Some((lldb_rank(entry.file_name().to_str()?)?, entry.path())));
    let best = ranked.filter(|(_, path)| path.is_file()).max_by_key(|(rank, _)| *rank).map(|(_, path)| path);
    let of_xcode = || output_of(Command::new(which::which("xcrun").ok()?), &["--find", "lldb-dap"], Path::new("/"));
    best.or_else(|| of_xcode().map(PathBuf::from)).context(
        "Neither lldb-dap nor lldb-vscode was found. Install LLDB: `apt install lldb`, or Xcode's command line tools.",
    )
}

/// The newer name wins, and then the name without a version or with the highest.
fn lldb_rank(name: &str) -> Option<(bool, u32)> {
    let name = name.strip_suffix(".exe").unwrap_or(name);
    let version = match name.strip_prefix("lldb-dap").or(name.strip_prefix("lldb-vscode"))? {
        "" => u32::MAX,
        suffix => suffix.trim_start_matches('-').split('.').next()?.parse().ok()?,
    };
    Some((name.starts_with("lldb-dap"), version))
}

pub fn delve() -> Result<PathBuf> {
    let go = variable("GOPATH").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join("go")));
    let installed = variable("GOBIN").map(PathBuf::from).or(go.map(|go| go.join("bin")));
    let found = which::which("dlv").ok().or_else(|| which::which(installed?.join("dlv")).ok());
    found.context("dlv was not found. Install it with `go install github.com/go-delve/delve/cmd/dlv@latest`.")
}

/// Enough of a file to tell a binary from a script.
pub fn start_of(program: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    if program.is_file() {
        let _ = File::open(program).and_then(|file| file.take(256).read_to_end(&mut start));
    }
    start
}

/// The last line that a program prints, if it succeeds.
fn output_of(mut command: Command, args: &[&str], cwd: &Path) -> Option<String> {
    let printed = tempfile::NamedTempFile::new().ok()?;
    command.args(args).current_dir(cwd).stdin(Stdio::null()).stdout(printed.reopen().ok()?).stderr(Stdio::null());
    let run = async { tokio::time::timeout(PROBE_LIMIT, Process::spawn(command).ok()?.exited()).await.ok()?.ok() };
    // A runtime of its own, since ours may be shutting down while this thread still works.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    runtime.block_on(run).filter(|exit| exit.code() == 0)?;
    Some(std::fs::read_to_string(printed.path()).ok()?.lines().last()?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_lldb_wins() {
        let names = ["lldb-server", "lldb-vscode-9", "lldb-vscode-14", "lldb-dap18", "lldb-dap-19.1", "lldb-dap.exe"];
        assert!(names.windows(2).all(|pair| lldb_rank(pair[0]) < lldb_rank(pair[1])));
    }
}
