//! Which program runs a script. We read its `#!` line ourselves, so it needs no execute bit and may come from Windows.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::base::files;
use crate::base::process::{programs, shell};
use crate::discovery::Script;
use crate::workspace::sandbox::Sandbox;

/// Linux refuses an argument of 128 KiB.
const LONGEST_MENDED: usize = 64 << 10;
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "zsh", "ksh"];

/// This blocks.
pub fn command(script: &Script, cwd: &Path, input: &str, sandbox: &Sandbox) -> Result<Command> {
    ensure!(script.is_still_trusted(), "it has changed since it was trusted. Run `omp trust`, then /reload-plugins");
    let mut start = Vec::new();
    File::open(&script.path)?.take(LONGEST_MENDED as u64 + 1).read_to_end(&mut start)?;
    let mut command = interpreted(&script.path, &start, cwd, sandbox)?;
    give_input(command.current_dir(cwd), input)?;
    Ok(command)
}

/// Readies any of the user's scripts to be run with `input`. This blocks.
pub fn give_input(command: &mut Command, input: &str) -> Result<()> {
    // A file, unlike a pipe, can be left unread.
    let stdin = tempfile::tempfile()
        .and_then(|mut file| file.write_all(input.as_bytes()).and(file.rewind()).map(|()| file))
        .context("its input cannot be put in a temporary file. Check TMPDIR")?;
    // A `__pycache__` beside a project's script would end the trust in it.
    command.env("PYTHONDONTWRITEBYTECODE", "1").env("PYTHONUTF8", "1").env("PYTHONUNBUFFERED", "1");
    command.stdin(stdin);
    Ok(())
}

fn interpreted(path: &Path, start: &[u8], cwd: &Path, sandbox: &Sandbox) -> Result<Command> {
    let text = files::decode(start);
    let first = text.trim_start().lines().next().unwrap_or_default();
    let mut words = first.strip_prefix("#!").unwrap_or_default().split_whitespace().peekable();
    if words.next_if(|word| word.ends_with("/env")).is_some() {
        words.next_if_eq(&"-S");
    }
    let has_ending =
        |wanted: &[&str]| path.extension().is_some_and(|own| wanted.iter().any(|it| own.eq_ignore_ascii_case(it)));
    let program = match words.next() {
        Some(named) => find(named, cwd)?,
        None if text.contains('\0') || has_ending(&["cmd", "bat"]) => return sandbox.command(path),
        None if has_ending(&["py"]) => find("python3", cwd)?,
        None if has_ending(&["sh", "bash"]) || path.extension().is_none() => shell::bash()?,
        None => bail!("it has no #! line to say what runs it. Add one"),
    };
    let is_shell = program.file_stem().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell));
    let is_utf16 = matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
    let trips_a_shell =
        is_utf16 || start.starts_with("\u{feff}".as_bytes()) || start.windows(2).any(|it| it == b"\r\n");
    let mut command = sandbox.command(program)?;
    command.args(words);
    if is_shell && trips_a_shell && cfg!(unix) {
        ensure!(start.len() <= LONGEST_MENDED, "it has a byte order mark or CRLF line ends. Save it without");
        command.args(["-c", &text]);
    } else {
        ensure!(!is_utf16, "it is saved as UTF-16. Save it as UTF-8");
    }
    command.arg(path);
    Ok(command)
}

/// A path that this machine lacks, such as `/bin/bash` on Windows or NixOS, is looked for by its name.
fn find(named: &str, cwd: &Path) -> Result<PathBuf> {
    if Path::new(named).components().count() > 1 && cwd.join(named).is_file() {
        return Ok(cwd.join(named));
    }
    let on_path = |name| programs::find(name, cwd, false);
    let found = match named.rsplit('/').next().unwrap_or(named) {
        "bash" => return shell::bash(),
        "sh" => return shell::posix(),
        "python3" if cfg!(windows) => on_path("python"),
        "python" => on_path("python").or_else(|| on_path("python3")),
        name => on_path(name),
    };
    found.with_context(|| format!("it needs {named}, which is not installed. Install it, or change the #! line"))
}
