//! The files that a command line plainly changes, removes or moves.

use std::path::PathBuf;

use super::options::{has_option, operands};
use super::{Clarity, Command, Line, Word};

/// They replace each file that they are given with another.
const PACKERS: &[&str] = &["bunzip2", "bzip2", "gunzip", "gzip", "unxz", "xz"];
/// They can read a file in order to make one like it.
const COPIERS: &[&str] = &["7z", "cat", "cp", "install", "rsync", "tar", "unzip"];
/// The files that they make may bear the times of the originals.
const TIME_KEEPERS: &[&str] =
    &["7z", "cp", "cpio", "curl", "dpkg", "dpkg-deb", "install", "rsync", "scp", "tar", "touch", "unzip", "wget"];

/// The scripts that they run may move any file.
const INTERPRETERS: &[&str] = &["bash", "node", "perl", "php", "python", "ruby", "sh"];

/// Paths are absolute, and need not exist.
#[derive(Default)]
pub struct Operands {
    pub changed: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Taken from their places, with their content going elsewhere.
    pub moved: Vec<PathBuf>,
    /// Each source of `mv`, with a path that it may get.
    pub destinations: Vec<(PathBuf, PathBuf)>,
    /// Perhaps read in order to make a file like them.
    pub copied: Vec<PathBuf>,
    /// The files that may be run, by their paths or by an interpreter.
    pub scripts: Vec<PathBuf>,
    /// Where the commands run.
    pub folders: Vec<PathBuf>,
    /// Whether the line may make files that bear old times, and moves none but those that it names.
    pub keeps_times: bool,
}

impl Line {
    pub fn operands(&self) -> Operands {
        let mut found = Operands::default();
        let mut is_told_all = self.clarity != Clarity::Opaque;
        for command in &self.commands {
            let program = command.program().unwrap_or_default();
            found.changed.extend(command.paths_of(&command.words_changed()));
            found.removed.extend(command.paths_of(command.removed()));
            found.moved.extend(command.paths_of(command.moved()));
            found.scripts.extend(command.paths_of(command.scripts()));
            found.folders.extend(command.folders.iter().flatten().cloned());
            found.keeps_times |= TIME_KEEPERS.contains(&program) || PACKERS.contains(&program);
            is_told_all &= !command.may_move_unseen();
            if program == "mv" {
                found.destinations.extend(command.destinations());
            }
            if COPIERS.contains(&program) || PACKERS.contains(&program) {
                let written = command.paths_of(&command.words_changed());
                let named = command.paths_of(operands(command.arguments()));
                let is_destination = |path: &PathBuf| written.contains(path) || (command.unpacks() && path.is_dir());
                found.copied.extend(named.into_iter().filter(|path| !is_destination(path)));
            }
        }
        found.keeps_times &= is_told_all;
        found.moved.extend(found.removed.iter().filter(|path| found.copied.contains(path)).cloned());
        found
    }
}

impl Command {
    fn may_move_unseen(&self) -> bool {
        self.is_interpreter() || self.arguments().iter().any(|word| word.text.starts_with("--remove-"))
    }

    fn unpacks(&self) -> bool {
        // tar takes its first options with or without a dash.
        let begins_with_x = || self.arguments().first().is_some_and(|word| word.text.starts_with('x'));
        match self.program() {
            Some("unzip") => true,
            Some("tar") => begins_with_x() || has_option(self.arguments(), "x", &["extract", "get"]),
            _ => false,
        }
    }

    fn is_interpreter(&self) -> bool {
        let name = self.program().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        INTERPRETERS.contains(&name) && !self.is_transparent
    }

    fn scripts(&self) -> Vec<&Word> {
        if self.is_interpreter() || matches!(self.program(), Some("source" | ".")) {
            // The first operand may be the value of an option.
            return operands(self.arguments()).take(3).collect();
        }
        self.words.first().into_iter().filter(|program| program.text.contains('/')).collect()
    }

    /// Whether the last operand is a folder is not known until the command runs.
    fn destinations(&self) -> Vec<(PathBuf, PathBuf)> {
        let targets = self.paths_of(operands(self.arguments()).last());
        let mut found = Vec::new();
        for source in self.paths_of(self.moved()) {
            for target in &targets {
                found.push((source.clone(), target.clone()));
                found.extend(source.file_name().map(|name| (source.clone(), target.join(name))));
            }
        }
        found
    }

    fn moved(&self) -> Vec<&Word> {
        let arguments = self.arguments();
        let mut words: Vec<_> = operands(arguments).collect();
        match self.program().unwrap_or_default() {
            // Its destination is then among these, where it does no harm.
            "mv" if has_option(arguments, "t", &["target-directory"]) => {}
            "mv" => _ = words.pop(),
            "rsync" if arguments.iter().any(|word| word.text == "--remove-source-files") => _ = words.pop(),
            "tar" if arguments.iter().any(|word| word.text == "--remove-files") => {}
            program if PACKERS.contains(&program) => {}
            _ => words.clear(),
        }
        words
    }

    fn paths_of<'a>(&self, words: impl IntoIterator<Item = &'a Word>) -> Vec<PathBuf> {
        words.into_iter().filter_map(|word| self.paths(word)).flatten().collect()
    }
}
