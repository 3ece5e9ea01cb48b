//! The files that a command line plainly changes, removes or moves.

use std::path::PathBuf;

use super::options::{has_option, operands};
use super::{Command, Line, Word};

/// They replace each file that they are given with another.
const PACKERS: &[&str] = &["bunzip2", "bzip2", "gunzip", "gzip", "unxz", "xz"];
/// They can read a file in order to make one like it.
const COPIERS: &[&str] = &["7z", "cat", "cp", "install", "rsync", "tar", "unzip"];
/// The files that they make may bear the times of the originals.
const TIME_KEEPERS: &[&str] =
    &["7z", "cp", "cpio", "curl", "dpkg", "dpkg-deb", "install", "rsync", "scp", "tar", "touch", "unzip", "wget"];

/// Paths are absolute, and need not exist.
#[derive(Default)]
pub struct Operands {
    pub changed: Vec<PathBuf>,
    pub removed: Vec<PathBuf>,
    /// Taken from their places, with their content going elsewhere.
    pub moved: Vec<PathBuf>,
    /// Perhaps read in order to make a file like them.
    pub copied: Vec<PathBuf>,
    /// Whether the line may make files that bear old times.
    pub keeps_times: bool,
}

impl Line {
    pub fn operands(&self) -> Operands {
        let mut found = Operands::default();
        for command in &self.commands {
            let program = command.program().unwrap_or_default();
            found.changed.extend(command.paths_of(&command.words_changed()));
            found.removed.extend(command.paths_of(command.removed()));
            found.moved.extend(command.paths_of(command.moved()));
            found.keeps_times |= TIME_KEEPERS.contains(&program) || PACKERS.contains(&program);
            if COPIERS.contains(&program) {
                let written = command.paths_of(&command.words_changed());
                let named = command.paths_of(operands(command.arguments()));
                found.copied.extend(named.into_iter().filter(|path| !written.contains(path)));
            }
        }
        found.moved.extend(found.removed.iter().filter(|path| found.copied.contains(path)).cloned());
        found
    }
}

impl Command {
    fn moved(&self) -> Vec<&Word> {
        let arguments = self.arguments();
        let mut words: Vec<_> = operands(arguments).collect();
        match self.program().unwrap_or_default() {
            // Its destination is then among these, where it does no harm.
            "mv" if has_option(arguments, "t", &["target-directory"]) => {}
            "mv" => _ = words.pop(),
            "rsync" if arguments.iter().any(|word| word.text == "--remove-source-files") => _ = words.pop(),
            program if PACKERS.contains(&program) => {}
            _ => words.clear(),
        }
        words
    }

    fn paths_of<'a>(&self, words: impl IntoIterator<Item = &'a Word>) -> Vec<PathBuf> {
        words.into_iter().filter_map(|word| self.paths(word)).flatten().collect()
    }
}
