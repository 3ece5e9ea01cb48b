//! Handing a command to its shell.
//!
//! The command is not among the shell's arguments, where `pkill -f` would find its own pattern and end the shell, and
//! it is not on the shell's input, which may be a terminal. The shell evaluates two variables: `_S`, which sets it up,
//! and `_C`, the command. What is too long for the environment comes in a file.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::process::Command;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result};
use regex::Regex;

use super::user::Additions;
use crate::base::process::shell::Kind;
use crate::shell::single_quoted;

/// `_E` is `eval`, so that the shell's arguments hold no word for a pattern to match. `_D` is the path of the rc file's
/// definitions, and `_L` that of a long command.
pub const VARIABLES: [&str; 5] = ["_C", "_D", "_E", "_L", "_S"];
const WRAPPER: &str = r#"$_E "$_S"; $_E "$_C""#;
/// Keeps the variables from the programs that the command starts.
const UNEXPORT: &str = r#"set -- "${_C-}" "${_D-}" "${_L-}"; unset _C _D _E _L _S; _C=$1 _D=$2 _E=eval _L=$3; shift 3"#;

/// Linux refuses an argument or a variable of 128 KiB, and macOS counts them all against one limit. A variable of Windows
/// holds 32,767 characters.
const LONGEST_VARIABLE: usize = if cfg!(windows) { 30 << 10 } else { 64 << 10 };

/// Models write for bash, and the analysis reads a command as bash would. `shell::zsh` counts on these.
const ZSH_AS_BASH: &str = "setopt bash_rematch bsd_echo glob_subst ksh_arrays sh_nullcmd sh_word_split typeset_silent \
    no_bad_pattern no_bare_glob_qual no_bg_nice no_check_jobs no_equals no_extended_glob no_hup no_multios no_nomatch";
/// To zsh, `path` is `PATH` and `status` is read-only, but not within a function that hides them.
const ZSH_WITH_PLAIN_NAMES: &str = r#"_S=$_C _C='function { local -h path status; eval "$_S" }'"#;

pub struct Handover<'a> {
    pub command: &'a str,
    pub kind: Kind,
    pub additions: &'a Additions,
    /// False for what the user has typed, which is written for their own shell.
    pub is_for_bash: bool,
}

impl Handover<'_> {
    /// Adds the arguments and variables with which `shell` runs the command.
    pub fn give_to(&self, shell: &mut Command) -> Result<()> {
        let is_short = self.command.len() <= LONGEST_VARIABLE;
        match self.kind {
            // Neither is to read an rc file by itself, since the analysis would not know what that defines.
            Kind::Bash => shell.arg("--norc"),
            Kind::Zsh => shell.arg("-f"),
            // On Windows, a shell parses its arguments by rules of its own.
            Kind::Other if is_short && cfg!(unix) => {
                shell.args(["-c", self.command]);
                return Ok(());
            }
            Kind::Posix | Kind::Other => shell,
        };
        let mut setup = vec![UNEXPORT.to_owned()];
        if is_short {
            shell.env("_C", self.command);
        } else {
            let path =
                write(self.command, shell).context("Cannot put this long command in a temporary file. Check TMPDIR")?;
            shell.env("_L", path);
            setup.push(format!(r#"_C=$(command -p cat "$_L"); {}"#, self.release_of("_L")));
        }
        if let Some(script) = self.additions.rc.script_for(self.command, self.kind) {
            let path = write(&script, shell)
                .context("Cannot put the rc file's definitions in a temporary file. Check TMPDIR")?;
            shell.env("_D", path);
            setup.push(format!("{}; {}", self.additions.rc.loader(self.kind), self.release_of("_D")));
        }
        if self.kind == Kind::Zsh && self.is_for_bash {
            setup.push(ZSH_AS_BASH.into());
            setup.extend(sets_zsh_names(self.command).then(|| ZSH_WITH_PLAIN_NAMES.into()));
        }
        for problem in &self.additions.problems {
            setup.push(format!(r"printf 'omp: %s\n' {} >&2", single_quoted(problem)));
        }
        shell.args(["-c", WRAPPER]).env("_E", "eval").env("_S", setup.join("\n"));
        Ok(())
    }

    /// The statement that lets go of the file whose path is in `variable`.
    fn release_of(&self, variable: &str) -> String {
        match self.kind {
            _ if cfg!(windows) => format!(r#"rm -f "${variable}""#),
            Kind::Bash => format!(r#"eval "exec ${{{variable}##*/}}<&-""#),
            Kind::Zsh => format!("{variable}=${{{variable}##*/}}; exec {{{variable}}}<&-"),
            // They cannot name a descriptor above 9.
            Kind::Posix | Kind::Other => ":".into(),
        }
    }
}

/// Whether the command has something of bash's that zsh would refuse, or would silently take for something else.
pub fn needs_bash(command: &str) -> bool {
    static ONLY_BASH: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?x-u) \b (?: PIPESTATUS | BASH_SOURCE | BASH_VERSINFO | disown | mapfile | readarray | shopt ) \b
            | \b (?: declare | local | typeset ) \ + - \w* [Aan] | \b read \ + (?: -\w+ \ + )* - \w* [ap]
            | \b export \ + -f | \b wait \ + -n | \$ \{ (?: ! | \w+ [\^,] ) | /dev/tcp/";
        Regex::new(pattern).expect("it is valid")
    });
    ONLY_BASH.is_match(command)
}

fn sets_zsh_names(command: &str) -> bool {
    static SETTING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\b(path|status)=([^(]|$)|\b(for|local|read) ([-\w]+ )*(path|status)\b").expect("it is valid")
    });
    (command.contains("path") || command.contains("status")) && SETTING.is_match(command)
}

/// Returns the path by which the shell finds the text. No other process can open the file, since it has no name.
#[cfg(unix)]
fn write(text: &str, shell: &mut Command) -> io::Result<String> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    lend(file, shell)
}

#[cfg(windows)]
fn write(text: &str, _: &mut Command) -> io::Result<String> {
    let (mut file, path) = tempfile::NamedTempFile::new()?.keep()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    Ok(path.to_string_lossy().replace('\\', "/"))
}

/// Lets the child of `command`, and no other of ours, inherit the file. Returns its path there.
#[cfg(unix)]
pub fn lend(file: impl Into<Arc<File>>, command: &mut Command) -> io::Result<String> {
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;

    let file = file.into();
    let path = format!("/dev/fd/{}", file.as_raw_fd());
    // SAFETY: no memory is involved, and the closure keeps the file open.
    let inherit = move || match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    };
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(inherit) };
    Ok(path)
}

#[cfg(windows)]
pub fn lend(_: impl Into<Arc<File>>, _: &mut Command) -> io::Result<String> {
    Err(io::ErrorKind::Unsupported.into())
}
