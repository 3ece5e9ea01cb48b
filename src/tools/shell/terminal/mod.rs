//! The terminal of a command that was started with `pty`.

mod keys;
mod prompt;
mod screen;
mod stand_in;
mod typed;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::{Mutex, MutexGuard};

pub use self::keys::Input;
pub use self::prompt::PromptWatch;
pub use self::screen::Screen;
use self::typed::Unentered;
use super::invocation::{Invocation, Rights};
use crate::base::process::{OutputPipe, Process, Pty};
use crate::tools::Workspace;

/// What differs from a command without a terminal. Pagers stay off: the model reads long output better whole.
const ATTENDED: &[(&str, Option<&str>)] = &[
    ("TERM", Some("xterm-256color")),
    // The user's editor may open a window that the model cannot see.
    ("EDITOR", Some("vi")),
    ("VISUAL", Some("vi")),
    ("GIT_EDITOR", Some("vi")),
    // A shell would add to the user's history, and without their rc file would cut it to 500 lines.
    ("HISTFILE", Some("")),
    // The screen knows no second character set for drawing boxes.
    ("NCURSES_NO_UTF8_ACS", Some("1")),
    ("GIT_TERMINAL_PROMPT", None),
    ("GH_PROMPT_DISABLED", None),
    ("DEBIAN_FRONTEND", None),
    ("PIP_NO_INPUT", None),
    // These describe the user's terminal.
    ("COLUMNS", None),
    ("LINES", None),
    ("TERM_PROGRAM", None),
];
/// The system silently drops the rest of a longer line, unless the program reads key by key.
const LONGEST_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };
const FULL_PAUSE: Duration = Duration::from_millis(5);
/// Without it, a program takes Escape and the next key for one, or Enter for part of a paste.
const KEY_PAUSE: Duration = Duration::from_millis(100);
const ECHOES_KEPT: usize = 32;

/// The keyboard side of a command's terminal, and what is needed to judge what is typed there.
///
/// The run owns it until the shell exits. Everything else holds it weakly, since the output has no end while it exists.
pub struct Terminal {
    pty: Pty,
    screen: Arc<Mutex<Screen>>,
    /// The Unix session of the command.
    session: u32,
    command: String,
    cwd: PathBuf,
    is_lifted: bool,
    unentered: Mutex<Unentered>,
    /// The latest lines that were typed, each behind its prompt.
    echoes: Mutex<Vec<String>>,
}

impl Terminal {
    /// `written` is the command as the model gave it.
    pub fn start(invocation: &Invocation, written: &str, workspace: &Workspace) -> Result<(Self, Process, OutputPipe)> {
        let mut command = invocation.to_command(workspace)?;
        for (name, value) in ATTENDED.iter().filter(|(name, _)| !invocation.env.contains_key(*name)) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let (pty, output) = Pty::open(screen::ROWS.get(), screen::COLUMNS.get())
            .context("Run it without pty, since no terminal can be opened")?;
        let shell = PathBuf::from(command.get_program());
        let process = pty.spawn(command).with_context(|| format!("Cannot start the shell {}", shell.display()))?;
        let terminal = Self {
            pty,
            screen: Arc::default(),
            session: process.id().context("The shell has no process id")?,
            command: written.into(),
            cwd: invocation.cwd.as_ref().unwrap_or(&workspace.dirs.cwd).clone(),
            is_lifted: invocation.rights == Rights::Lifted,
            unentered: Mutex::default(),
            echoes: Mutex::default(),
        };
        Ok((terminal, process, output))
    }

    pub fn shared_screen(&self) -> Arc<Mutex<Screen>> {
        self.screen.clone()
    }

    pub fn screen(&self) -> MutexGuard<'_, Screen> {
        self.screen.lock()
    }

    pub fn echoes(&self) -> Vec<String> {
        self.echoes.lock().clone()
    }

    /// Answers a program's question to its terminal. One that reads no answers loses them.
    pub fn answer(&self, answers: &[u8]) {
        let _ = self.pty.write(answers);
    }

    /// Whether `input` lies on the line unentered, as far as that can be seen.
    pub fn lacks_enter(&self, input: &Input) -> bool {
        let last_line = input.text.rsplit(char::is_control).next().unwrap_or_default().trim_end();
        let screen = self.screen();
        let mode = self.pty.input_mode();
        let shown = screen.before_cursor();
        // A long line wraps, and only its end is on the cursor's row.
        let is_shown =
            shown.trim_end().ends_with(last_line) || (!shown.is_empty() && last_line.ends_with(shown.trim_end()));
        let is_on_line = is_shown || (mode.is_by_line && !mode.echoes);
        input.keys.is_empty() && !last_line.is_empty() && !screen.is_full() && is_on_line
    }

    /// Notes `input` as typed, and returns its bytes: those of the text, and then of each key.
    pub fn accept(&self, input: &Input) -> Result<Vec<String>> {
        let longest = input.text.split(['\n', '\r']).map(str::len).max().unwrap_or_default();
        ensure!(
            longest <= LONGEST_LINE || !self.pty.input_mode().is_by_line,
            "Nothing was typed: this terminal takes lines of at most {LONGEST_LINE} bytes, and one has {longest}. \
             Put the text in a file."
        );
        let strokes = input.strokes(self.screen().has_application_cursor());
        let reader = self.reader(&strokes.concat());
        self.unentered.lock().add(&strokes.concat(), &reader);
        let prompt = self.screen().before_cursor();
        if let Some(line) = input.text.lines().next().filter(|_| !prompt.is_empty()) {
            let mut echoes = self.echoes.lock();
            echoes.insert(0, format!("{prompt}{line}").trim_end().into());
            echoes.truncate(ECHOES_KEPT);
        }
        Ok(strokes)
    }

    /// Waits while the terminal is full. It stops without an error if the command ends.
    pub async fn type_in(terminal: &Weak<Self>, strokes: &[String]) -> Result<()> {
        let mut pauses = false;
        for (index, stroke) in strokes.iter().enumerate().filter(|(_, stroke)| !stroke.is_empty()) {
            if pauses {
                tokio::time::sleep(KEY_PAUSE).await;
            }
            pauses = index == 0 || stroke == "\x1b";
            let mut rest = stroke.as_bytes();
            while !rest.is_empty() {
                let Some(written) = terminal.upgrade().map(|terminal| terminal.pty.write(rest)) else { return Ok(()) };
                match written {
                    Ok(count) => rest = &rest[count..],
                    Err(error) if error.kind() == ErrorKind::WouldBlock => tokio::time::sleep(FULL_PAUSE).await,
                    Err(error) => bail!("Cannot type into the terminal: {error}"),
                }
            }
        }
        Ok(())
    }
}
