//! What to run, and the shell and environment to run it in.

use std::collections::BTreeMap;
use std::io::{PipeWriter, Seek, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::base::dirs::Dirs;
use crate::base::process::{Process, shell};
use crate::config::keys::SHELL_PATH;
use crate::tools::Workspace;

/// Linux refuses an argument of 128 KiB, and macOS counts the environment against its limit. On Windows, bash
/// reads quotes and backslashes in its arguments by rules of its own, so no command goes there.
const LONGEST_ARGUMENT: usize = 64 << 10;

/// Nobody can answer a pager, an editor or a prompt, so they step aside or fail at once.
pub const UNATTENDED: &[(&str, &str)] = &[
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("AWS_PAGER", ""),
    ("EDITOR", "false"),
    ("VISUAL", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GH_PROMPT_DISABLED", "1"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PIP_NO_INPUT", "1"),
    ("PYTHONUNBUFFERED", "1"),
];

#[derive(Clone, Default)]
pub struct Invocation {
    pub command: String,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub rights: Rights,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rights {
    #[default]
    Sandboxed,
    /// The user has let this command out.
    Lifted,
    Users,
}

impl Invocation {
    /// The same thing as a script, for the user to approve.
    pub fn script(&self, dirs: &Dirs) -> String {
        let cd = self.cwd.iter().map(|cwd| format!("cd {}\n", quoted(&dirs.shorten(cwd))));
        let exports = self.env.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value)));
        let warning = (self.rights == Rights::Lifted).then(|| "# Outside the sandbox\n".into());
        warning.into_iter().chain(cd).chain(exports).chain([self.command.clone()]).collect()
    }

    pub fn start(&self, workspace: &Workspace, output: PipeWriter) -> Result<Process> {
        let mut command = self.to_command(workspace)?;
        let shell = PathBuf::from(command.get_program());
        let failed = || format!("Cannot start the shell {} (the shellPath setting chooses another)", shell.display());
        let is_confined = self.rights == Rights::Sandboxed && workspace.sandbox.is_active();
        if !is_confined && self.is_argument() && shell.is_absolute() {
            #[cfg(target_os = "linux")]
            return Process::spawn_plain(&command, output).with_context(failed);
        }
        command.stdout(output.try_clone().context("Cannot create a pipe")?).stderr(output);
        Process::spawn(command).with_context(failed)
    }

    fn is_argument(&self) -> bool {
        cfg!(unix) && self.command.len() <= LONGEST_ARGUMENT
    }

    pub fn to_command(&self, workspace: &Workspace) -> Result<Command> {
        let cwd = self.cwd.as_ref().unwrap_or(&workspace.dirs.cwd);
        ensure!(cwd.is_dir(), "Cannot run in {}: there is no such folder.", cwd.display());
        ensure!(!self.command.contains('\0'), "A command cannot hold a NUL character. Write it as printf '\\0'.");
        let shell = workspace.settings.program(SHELL_PATH, &workspace.dirs).map_or_else(shell::bash, Ok)?;
        let mut command = match self.rights {
            Rights::Sandboxed => workspace.sandbox.command(shell)?,
            Rights::Lifted => workspace.sandbox.lifted().command(shell)?,
            Rights::Users => Command::new(shell),
        };
        // With GPG_TTY, a passphrase dialog would draw on our terminal.
        command.current_dir(cwd).env_remove("GPG_TTY").envs(UNATTENDED.iter().copied()).envs(&self.env);
        if self.is_argument() {
            command.args(["-c", &self.command]).stdin(Stdio::null());
        } else {
            let script = tempfile::tempfile()
                .and_then(|mut file| file.write_all(self.command.as_bytes()).and(file.rewind()).map(|()| file))
                .context("Cannot put this long command in a temporary file. Check TMPDIR")?;
            command.args(["-c", r#"eval "$(command -p cat)" </dev/null"#]).stdin(script);
        }
        Ok(command)
    }
}

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "~/._-+:,@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Advice for a command whose `output` shows that it failed for want of a person.
pub fn hint(output: &str) -> Option<&'static str> {
    const NO_TERMINAL: &[&str] = &[
        "/dev/tty",
        "not a tty",
        "not a terminal",
        "a terminal is required",
        "terminal prompts disabled",
        "inappropriate ioctl",
        "eof when reading a line",
    ];
    let output = crate::base::text::tail(output, 2000).to_lowercase();
    if output.contains("editor 'false'") {
        Some("No editor can open here. Pass the text as an option (-m, -F), or keep the default with GIT_EDITOR=true.")
    } else if NO_TERMINAL.iter().any(|sign| output.contains(sign)) {
        Some(
            "There is no terminal and no input here. Use a non-interactive option or `pty`, or ask the user to run it.",
        )
    } else {
        None
    }
}
