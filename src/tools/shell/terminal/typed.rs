//! What keystrokes amount to: who reads them, and which lines they make together with those typed before.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use super::Terminal;
use crate::base::process::table::{self, Entry};
use crate::base::process::{Activity, Reading};

/// They pass keys on to a shell that we cannot see.
const RELAYS: &[&str] =
    &["adb", "docker", "kubectl", "mosh-client", "podman", "screen", "socat", "ssh", "telnet", "tmux"];
const MOST_PIECES: usize = 16;

#[derive(Debug, PartialEq)]
pub enum Reader {
    /// A shell reads it, now or once the program in front has ended. The folder is the shell's, if that is known.
    Shell(Option<PathBuf>),
    /// The job's own command.
    Command,
    /// This program, which a shell on the terminal has started.
    Program(String),
}

impl Terminal {
    /// Whether a shell here has a language of its own, as zsh and fish do, which the analysis does not read.
    pub(super) fn has_foreign_shell(&self) -> bool {
        let mut lines = table::of_session(self.session).into_iter().map(|process| process.command_line());
        lines.any(|line| line.is_interactive_shell() && !["ash", "bash", "dash", "sh"].contains(&line.program()))
    }

    pub(super) fn reader(&self, keystrokes: &str) -> Reader {
        let processes = table::of_session(self.session);
        let front = || processes.iter().filter(|process| process.is_in_foreground);
        // Until a relay has made its connection, it may ask for a password.
        let is_relay = |process: &Entry| RELAYS.contains(&process.command_line().program());
        if !self.pty.input_mode().is_by_line && front().any(is_relay) {
            return Reader::Shell(None);
        }
        let shells: Vec<_> = processes.iter().filter(|it| it.command_line().is_interactive_shell()).collect();
        let Some(shell) = shells.iter().max_by_key(|shell| (shell.is_in_foreground, shell.started)) else {
            return Reader::Command;
        };
        // Whatever the program in front does not read is left to the shell.
        let is_one_line = !keystrokes.trim_end_matches(['\r', '\n']).contains(['\r', '\n', '\x03', '\x04', '\x1a']);
        let is_read = || Activity::of_session(self.session).reading >= Reading::Polls;
        match front().max_by_key(|process| process.started) {
            Some(program) if !shell.is_in_foreground && is_one_line && is_read() => {
                Reader::Program(program.command_line().program().into())
            }
            _ => Reader::Shell(shell.folder()),
        }
    }
}

/// What has been typed since the last whole line, so that a command is judged whole however it is split over sends.
#[derive(Clone, Default)]
pub struct Unentered {
    pieces: Vec<String>,
    /// How many of them a program has read, as `less` reads its `q`. A shell never sees those.
    taken: usize,
}

/// The lines that some keystrokes make.
#[derive(Debug, PartialEq)]
pub struct Lines {
    pub text: String,
    /// False if a shell would make something else of them, by completion, its history or a move of the cursor.
    pub is_certain: bool,
}

impl Unentered {
    pub fn add(&mut self, keystrokes: &str, reader: &Reader) {
        self.pieces.push(keystrokes.into());
        let all = self.pieces.concat();
        let ends_line = |&(at, end): &(usize, &str)| end == "\x03" || !edited(&all[..at]).text.ends_with('\\');
        if let Some((at, _)) = all.rmatch_indices(['\r', '\n', '\x03']).find(ends_line) {
            self.pieces = vec![all[at + 1..].into()];
            self.taken = 0;
        }
        if self.pieces.len() > MOST_PIECES {
            let oldest = self.pieces.remove(0);
            self.pieces[0].insert_str(0, &oldest);
            self.taken = self.taken.saturating_sub(1);
        }
        if !matches!(reader, Reader::Shell(_)) {
            self.taken = self.pieces.len();
        }
    }

    pub fn lines_with(&self, keystrokes: &str, reader: &Reader) -> Lines {
        let first = if matches!(reader, Reader::Shell(_)) { self.taken } else { 0 };
        edited(&(self.pieces[first..].concat() + keystrokes))
    }

    /// Every command line that the keystrokes could be: any earlier piece may have been read by somebody else, and
    /// many programs hand a line to a shell, as gdb does after `shell` and vim after `:!`.
    pub fn readings_with(&self, keystrokes: &str) -> Vec<String> {
        static ESCAPE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\s*((:[\w %,.$]*|\\)?!|\.?(shell|system)\s)").expect("a valid pattern"));
        let mut readings = Vec::new();
        for first in 0..=self.pieces.len() {
            let text = edited(&(self.pieces[first..].concat() + keystrokes)).text.replace("\\\n", "");
            let lines = text.split(|letter: char| letter.is_control() && letter != '\t');
            readings.extend(lines.map(|line| ESCAPE.replace(line, "").trim().to_owned()));
        }
        readings.retain(|reading| !reading.is_empty());
        readings.sort();
        readings.dedup();
        readings
    }
}

/// Follows the keys that mean the same to the system and to every shell.
fn edited(keystrokes: &str) -> Lines {
    static HISTORY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?m)^\^|(^|[^$\\\[{])![^\s=("']"#).expect("a valid pattern"));
    let mut text = String::new();
    let mut line = String::new();
    let mut is_certain = true;
    for letter in keystrokes.chars() {
        match letter {
            '\r' | '\n' => text += &(std::mem::take(&mut line) + "\n"),
            '\x7f' => _ = line.pop(),
            // Ctrl+C and Ctrl+U.
            '\x03' | '\x15' => line.clear(),
            // Ctrl+D and Ctrl+Z.
            '\x04' | '\x1a' if line.is_empty() => {}
            _ => {
                is_certain &= !letter.is_control();
                line.push(letter);
            }
        }
    }
    text += &line;
    Lines { is_certain: is_certain && !HISTORY.is_match(&text), text }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHELL: Reader = Reader::Shell(None);

    fn after(earlier: &[(&str, Reader)]) -> Unentered {
        let mut unentered = Unentered::default();
        for (keystrokes, reader) in earlier {
            unentered.add(keystrokes, reader);
        }
        unentered
    }

    #[test]
    fn a_line_is_whole_however_it_was_typed() {
        for (earlier, last, line) in [
            (vec![("ls\ngit ", SHELL), ("pu", SHELL)], "sh\r", "git push\n"),
            (vec![("git \\\n", SHELL)], "push\n", "git \\\npush\n"),
            (vec![("echo \x03", SHELL)], "echo \x15git pux\x7fsh\n", "git push\n"),
            (vec![("q", Reader::Program("less".into()))], "git push\n", "git push\n"),
        ] {
            assert_eq!(after(&earlier).lines_with(last, &SHELL), Lines { text: line.into(), is_certain: true });
        }
    }

    #[test]
    fn completion_and_history_make_a_line_uncertain() {
        for keystrokes in ["git pu\t\n", "\x1b[A\r", "!git\n", "sudo !!\n", "^ll^sh\n", "push\x01git \n"] {
            assert!(!edited(keystrokes).is_certain, "{keystrokes:?}");
        }
        assert!(edited("a & kill $!; [ ! -e b ] && [ a != b ] && echo 'hi!'\n\x04").is_certain);
    }

    #[test]
    fn a_command_is_seen_behind_an_answer_or_an_escape() {
        let unentered = after(&[("y", SHELL), ("git ", SHELL)]);
        assert!(unentered.readings_with("push\n").contains(&"git push".into()));
        for keystrokes in ["iab\x1b:!git push\r", "shell git push\n", "\\! git push\n"] {
            assert!(Unentered::default().readings_with(keystrokes).contains(&"git push".into()), "{keystrokes:?}");
        }
    }
}
