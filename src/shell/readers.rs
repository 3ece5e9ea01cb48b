//! The files that a line names to read or to change. A program that opens others by itself is not seen doing so.

use std::path::PathBuf;

use super::options::{has_option, operands};
use super::{Command, Line, Word};

/// They show, copy or send the files that they are given.
const READERS: &[&str] = &[
    ".", "7z", "base32", "base64", "bat", "batcat", "bzcat", "cat", "cmp", "column", "comm", "curl", "cut", "dd",
    "diff", "emacs", "expand", "fmt", "fold", "gzip", "head", "hexdump", "iconv", "join", "less", "more", "nano", "nl",
    "nvim", "od", "openssl", "paste", "pr", "rev", "sdiff", "shuf", "sort", "source", "split", "sqlite3", "strings",
    "tac", "tail", "tar", "uniq", "unzip", "vi", "view", "vim", "wc", "xxd", "zcat", "zip",
];
/// The same, but their first operand is a pattern or a program unless an option gives that.
const FILTERS: &[&str] =
    &["ack", "ag", "awk", "egrep", "fgrep", "gawk", "grep", "jq", "perl", "rg", "sed", "yq", "zgrep"];
/// Their last operand is where the others go.
const COPIERS: &[&str] = &["cp", "install", "ln", "mv", "rsync", "scp"];
const GIT_SHOWING: &[&str] = &["blame", "cat-file", "diff", "grep", "log", "show"];

impl Line {
    /// False for most lines, which spares them the look at the disk.
    pub fn may_read_files(&self) -> bool {
        self.commands.iter().any(|command| !command.words_read().is_empty())
    }

    pub fn files_read(&self) -> Vec<PathBuf> {
        self.files(Command::words_read)
    }

    pub fn files_changed(&self) -> Vec<PathBuf> {
        self.files(Command::words_changed)
    }

    pub fn files_edited_in_place(&self) -> Vec<PathBuf> {
        self.files(|command| command.edited_in_place().cloned().collect())
    }

    fn files(&self, named_by: fn(&Command) -> Vec<Word>) -> Vec<PathBuf> {
        let of = |command: &Command| {
            named_by(command).iter().filter_map(|word| command.paths(word)).flatten().collect::<Vec<_>>()
        };
        self.commands.iter().flat_map(of).collect()
    }
}

impl Command {
    fn words_read(&self) -> Vec<Word> {
        let arguments = self.own_arguments();
        let mut named: Vec<_> = operands(arguments).cloned().collect();
        match self.program().unwrap_or_default() {
            program if READERS.contains(&program) => {}
            program if FILTERS.contains(&program) => {
                if !has_option(arguments, "ef", &["regexp", "file", "expression"]) && !named.is_empty() {
                    named.remove(0);
                }
            }
            program if COPIERS.contains(&program) => {
                named.pop_if(|_| !has_option(arguments, "t", &["target-directory"]));
            }
            "git" if named.first().is_some_and(|subcommand| GIT_SHOWING.contains(&&*subcommand.text)) => {
                named.remove(0);
            }
            _ => return self.reads.clone(),
        }
        // As in `--file=PATH`, `if=PATH`, `-d @PATH` and `HEAD:PATH`.
        let excludes =
            |word: &&Word| ["--exclude", "--ignore", "--glob", ":"].iter().any(|it| word.text.starts_with(it));
        let attached = |word: &Word| Some(word.after(word.start().rfind(['=', '@', ':'])? + 1));
        named.extend(arguments.iter().filter(|word| !excludes(word)).filter_map(attached));
        named.extend(self.reads.iter().cloned());
        named
    }

    pub(super) fn words_changed(&self) -> Vec<Word> {
        let arguments = self.arguments();
        let mut changed: Vec<_> = match self.program().unwrap_or_default() {
            "mv" | "rm" | "shred" | "tee" | "touch" | "truncate" | "unlink" => operands(arguments).cloned().collect(),
            program if COPIERS.contains(&program) => operands(arguments).last().cloned().into_iter().collect(),
            "git"
                if let [subcommand, rest @ ..] = self.own_arguments()
                    && ["mv", "rm"].contains(&&*subcommand.text) =>
            {
                operands(rest).cloned().collect()
            }
            "rimraf" => operands(arguments).cloned().collect(),
            "dd" => arguments.iter().filter(|word| word.text.starts_with("of=")).map(|word| word.after(3)).collect(),
            _ => self.edited_in_place().cloned().collect(),
        };
        changed.extend(self.writes.iter().cloned());
        changed
    }

    /// The files of `sed -i` and `perl -i`.
    pub fn edited_in_place(&self) -> impl Iterator<Item = &Word> {
        let edits = matches!(self.program(), Some("sed" | "perl")) && has_option(self.arguments(), "i", &["in-place"]);
        operands(self.arguments()).skip(1).filter(move |_| edits)
    }

    /// Whether it is `rm -rf`, in any spelling.
    pub fn removes_by_force(&self) -> bool {
        let has = |short, long| has_option(self.arguments(), short, &[long]);
        self.program() == Some("rm") && has("rR", "recursive") && has("f", "force")
    }

    /// The operands of `rm` and `git rm`.
    pub fn removed(&self) -> impl Iterator<Item = &Word> {
        let words = match (self.program(), self.own_arguments()) {
            (Some("rm"), all) => all,
            (Some("git"), [subcommand, rest @ ..]) if subcommand.text == "rm" => rest,
            _ => &[],
        };
        operands(words)
    }
}
