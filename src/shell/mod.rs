//! What a bash command line would do, worked out from its parse. Nothing here runs anything.
//!
//! Approvals, plan mode, contracts and masking all ask this one analysis.

mod definitions;
mod hazards;
mod insertion;
mod operands;
mod options;
mod outputs;
mod parse;
mod prefix;
mod readers;
mod reading;
mod targets;
#[cfg(test)]
mod tests;
mod text;
mod word;
mod wrappers;
mod zsh;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::definitions::Definitions;
pub use self::hazards::Bounds;
pub use self::insertion::{Insertion, insert_as_text, starting_words};
pub use self::parse::background::Background;
pub use self::parse::stages::{Destination, Place, Stage};
pub use self::targets::{Fate, GitTarget, Linking, Target, Targets};
pub use self::text::{programs, quoted, single_quoted};
pub use self::word::Word;
use crate::base::dirs::Dirs;
use crate::conversation::message::ToolCall;

/// Variables that only choose how a program prints, so setting them makes no command a different one.
const HARMLESS_VARIABLES: &[&str] = &[
    "CARGO_TERM_COLOR",
    "CI",
    "COLUMNS",
    "FORCE_COLOR",
    "LANG",
    "LC_ALL",
    "LC_COLLATE",
    "LC_CTYPE",
    "NODE_ENV",
    "NO_COLOR",
    "PYTHONDONTWRITEBYTECODE",
    "PYTHONUNBUFFERED",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "TZ",
];

/// A command line, as the list of the commands that it may run. The list holds those of pipelines, branches, loops and
/// substitutions, and those that a wrapper such as `timeout` or `bash -c` is given.
#[derive(Debug, Default)]
pub struct Line {
    pub commands: Vec<Command>,
    /// The whole line, and each pipeline, list and redirected command in it, as written.
    pub passages: Vec<String>,
    pub clarity: Clarity,
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Clarity {
    /// The listed commands are all that happens.
    #[default]
    Clear,
    /// Every command is listed, but the shell does more between them: it defines a function, or computes.
    Intricate,
    /// It may run commands that are not listed.
    Opaque,
}

/// One simple command. It has no words if it only sets variables or opens files.
#[derive(Clone, Debug, Default)]
pub struct Command {
    pub assignments: Vec<Assignment>,
    /// The program and its arguments.
    pub words: Vec<Word>,
    /// The files of its redirections.
    pub reads: Vec<Word>,
    pub writes: Vec<Word>,
    /// Those of `writes` that it only adds to.
    appends: Vec<Word>,
    /// The index of the command that runs this one, such as `sudo`.
    pub wrapper: Option<usize>,
    /// Whether it does nothing but run the commands that it wraps.
    pub is_transparent: bool,
    /// Whether its input is the output of the command before it.
    pub is_piped: bool,
    folders: Folders,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    pub written: String,
}

/// Each working directory that the shell may be in. `None` stands for one that cannot be told.
type Folders = BTreeSet<Option<PathBuf>>;

impl Line {
    pub fn parse(text: &str, dirs: &Dirs) -> Self {
        parse::line(text, dirs, dirs.cwd.clone(), &[], Definitions::known())
    }

    /// The ways in which a shell on a terminal may read `text`: without the user's rc file, and with all of it.
    pub fn typed(text: &str, folder: &Path, dirs: &Dirs) -> [Self; 2] {
        [Definitions::known(), Definitions::interactive()].map(|it| parse::line(text, dirs, folder.into(), &[], it))
    }

    /// `None` unless it is a call of `bash`.
    pub fn of_call(call: &ToolCall, dirs: &Dirs) -> Option<Self> {
        let text = call.arguments.get("command").filter(|_| call.name == "bash")?.as_str()?;
        let folder = dirs.resolve(call.arguments.get("cwd").and_then(Value::as_str).unwrap_or("."));
        let given = call.arguments.get("env").and_then(Value::as_object).into_iter().flatten();
        let variables: Vec<_> =
            given.map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default())).collect();
        Some(parse::line(text, dirs, folder, &variables, Definitions::known()))
    }

    /// The folders in which it does something other than go to another, as far as they can be told.
    pub fn working_folders(&self) -> BTreeSet<&Path> {
        let works = |command: &&Command| {
            !command.words.is_empty()
                && !command.is_transparent
                && !matches!(command.program(), Some("cd" | "pushd" | "popd" | "exit" | "set"))
        };
        self.commands
            .iter()
            .filter(works)
            .flat_map(|command| command.folders.iter().flatten())
            .map(PathBuf::as_path)
            .collect()
    }

    /// For a line of one simple command, the index of that, as against those of its substitutions and its aliases.
    pub fn main_command(&self) -> Option<usize> {
        let is_alias = |index: usize| self.commands[index].is_transparent && self.wrapped_by(index).is_none();
        (0..self.commands.len()).rfind(|&index| self.commands[index].wrapper.is_none() && !is_alias(index))
    }

    /// The index of the first command that the one at `index` runs.
    pub fn wrapped_by(&self, index: usize) -> Option<usize> {
        self.commands.iter().position(|command| command.wrapper == Some(index))
    }

    pub fn only_reads(&self) -> bool {
        self.clarity == Clarity::Clear && self.commands.iter().all(Command::only_reads)
    }
}

impl Command {
    /// The program's name without its folder. `None` if there is none, or it cannot be told.
    pub fn program(&self) -> Option<&str> {
        self.words.first()?.file_name()
    }

    /// One of the folders in which it may run.
    pub fn folder(&self) -> Option<&Path> {
        self.folders.iter().flatten().next_back().map(PathBuf::as_path)
    }

    /// With its assignments, and without its redirections.
    pub fn written(&self) -> String {
        let assignments = self.assignments.iter().map(|assignment| &*assignment.written);
        assignments.chain(self.words.iter().map(|word| &*word.written)).collect::<Vec<_>>().join(" ")
    }

    pub fn arguments(&self) -> &[Word] {
        self.words.get(1..).unwrap_or_default()
    }

    /// The text that it has a shell run, as `bash -c` does. `document` is what it gets on its input.
    pub fn script(&self, document: Option<&str>) -> Option<String> {
        let wrapped = wrappers::unwrap(self, None);
        wrapped.script.map(|word| word.text).or(document.filter(|_| wrapped.runs_input).map(String::from))
    }

    /// For git, the subcommand and what follows it. For any other program, all of its arguments.
    pub fn own_arguments(&self) -> &[Word] {
        match self.program() {
            Some("git") => options::after_git_options(self.arguments()),
            _ => self.arguments(),
        }
    }

    /// Whether it sets a variable that could make a program do something else.
    pub fn sets_variables(&self) -> bool {
        let is_harmless = |name: &str| {
            // No program sees a variable of the shell's own, unless it has the name of an exported one.
            let is_own =
                self.words.is_empty() && !name.contains(char::is_uppercase) && std::env::var_os(name).is_none();
            is_own || HARMLESS_VARIABLES.contains(&name)
        };
        !self.assignments.iter().all(|assignment| is_harmless(&assignment.name))
    }

    /// The paths that `word` probably names, with patterns expanded. `None` if that cannot be told.
    pub fn paths(&self, word: &Word) -> Option<Vec<PathBuf>> {
        const MOST_MATCHES: usize = 2000;
        self.paths_up_to(word, MOST_MATCHES)
    }

    fn paths_up_to(&self, word: &Word, most_matches: usize) -> Option<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for guess in word.guesses()?.iter().filter(|guess| !guess.is_empty()) {
            for folder in &self.folders {
                let is_absolute = Path::new(guess).has_root();
                let folder = if is_absolute { Path::new("") } else { folder.as_deref()? };
                paths.extend(matches_in(folder, guess, most_matches));
                paths.push(folder.join(guess));
            }
        }
        Some(paths)
    }
}

/// What a pattern such as `src/*.rs` matches now. Nothing if it is no pattern.
fn matches_in(folder: &Path, pattern: &str, most: usize) -> Vec<PathBuf> {
    if !pattern.contains(['*', '?', '[']) {
        return Vec::new();
    }
    // To bash, `**` is the same as `*`.
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern.replace("**", "*"));
    let wants_hidden = pattern.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_wanted = |path: &PathBuf| {
        path.file_name().is_some_and(|name| wants_hidden || !name.as_encoded_bytes().starts_with(b"."))
    };
    let found = glob::glob(&pattern.to_string_lossy()).into_iter().flatten().flatten();
    found.filter(is_wanted).take(most).collect()
}
