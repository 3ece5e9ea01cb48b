//! Which commands only read. A program counts only if we know every way in which it can write or start another.

use std::path::Path;

use super::options::{is_option, operands};
use super::word::Form;
use super::{Command, Word};

/// No argument makes these write or run anything.
const ALWAYS: &[&str] = &[
    ":",
    "basename",
    "cat",
    "cd",
    "cksum",
    "cmp",
    "column",
    "comm",
    "cut",
    "df",
    "diff",
    "dirname",
    "du",
    "echo",
    "egrep",
    "exit",
    "expand",
    "expr",
    "false",
    "fgrep",
    "fold",
    "free",
    "grep",
    "head",
    "hexdump",
    "id",
    "jq",
    "ls",
    "md5sum",
    "nl",
    "nproc",
    "od",
    "paste",
    "pgrep",
    "printenv",
    "ps",
    "pwd",
    "readlink",
    "realpath",
    "rev",
    "seq",
    "sha1sum",
    "sha256sum",
    "sha512sum",
    "shasum",
    "sleep",
    "stat",
    "strings",
    "tac",
    "tail",
    "tr",
    "true",
    "type",
    "uname",
    "uptime",
    "wc",
    "which",
    "whoami",
];
/// These only read, but for the short and long options given.
const UNLESS: &[(&str, &str, &[&str])] = &[
    ("base64", "o", &["output"]),
    ("fd", "xX", &["exec", "exec-batch"]),
    ("file", "Cz", &["compile", "uncompress"]),
    ("printf", "v", &[]),
    ("rg", "z", &["pre", "hostname-bin", "search-zip"]),
    ("sort", "oT", &["output", "compress-program", "temporary-directory"]),
    ("tree", "oR", &[]),
];
const FIND_ACTIONS: &[&str] =
    &["-delete", "-exec", "-execdir", "-fls", "-fprint", "-fprint0", "-fprintf", "-ok", "-okdir"];
const GIT_READING: &[&str] = &[
    "blame",
    "cat-file",
    "check-ignore",
    "count-objects",
    "describe",
    "diff",
    "diff-tree",
    "for-each-ref",
    "grep",
    "log",
    "ls-files",
    "ls-tree",
    "merge-base",
    "name-rev",
    "rev-list",
    "rev-parse",
    "shortlog",
    "show",
    "show-ref",
    "status",
];
/// Subcommands that only read when one of these follows them. The empty word stands for nothing at all.
const GIT_LISTING: &[(&str, &[&str])] = &[
    ("config", &["--get", "--get-all", "--get-regexp", "--list", "-l", "get", "list"]),
    ("reflog", &["", "show"]),
    ("remote", &["", "get-url"]),
    ("stash", &["list", "show"]),
    ("worktree", &["list"]),
];
/// With nothing else, these make `git branch` and `git tag` list.
const GIT_LIST_OPTIONS: &[&str] = &["-a", "-r", "-v", "-vv", "-av", "-avv", "--all", "--remotes", "--show-current"];
const GIT_LIST_FILTERS: &[&str] = &["-l", "--list", "--contains", "--merged", "--no-merged", "--points-at"];

impl Command {
    pub fn only_reads(&self) -> bool {
        let is_socket = |file: &Word| file.text.starts_with("/dev/") || file.form > Form::Pattern;
        if !self.writes.is_empty() || self.reads.iter().any(is_socket) || self.sets_variables() {
            return false;
        }
        if self.words.is_empty() || self.is_transparent {
            return true;
        }
        let Some(program) = self.program().filter(|_| self.is_system_program()) else { return false };
        let arguments = self.arguments();
        if ALWAYS.contains(&program) {
            return true;
        }
        // The operand of `-v` is evaluated, so no word may turn out to be that operator.
        if program == "test" {
            let may_be_operator = |pair: &[Word]| pair[0].literal().is_none() && pair[1].literal().is_none();
            let is_settled = |word: &Word| word.text != "-v" && word.text != "-R" && word.form != Form::Loose;
            return arguments.iter().all(is_settled) && !arguments.windows(2).any(may_be_operator);
        }
        // Only its first word can be an option.
        let arguments = if program == "printf" { arguments.get(..1).unwrap_or_default() } else { arguments };
        if arguments.iter().any(|word| self.may_hide_option(word)) {
            return false;
        }
        match program {
            "date" => {
                arguments.iter().all(|word| word.text.starts_with('+') || ["-u", "-I", "-R"].contains(&&*word.text))
            }
            "find" => !arguments.iter().any(|word| FIND_ACTIONS.contains(&&*word.text)),
            "git" => self.git_only_reads(),
            "sed" => sed_only_prints(arguments),
            "set" => {
                arguments.iter().all(|it| ["-e", "-u", "-o", "-eu", "-eo", "-euo", "pipefail"].contains(&&*it.text))
            }
            // A second operand is where it writes.
            "uniq" => operands(arguments).count() <= 1 && arguments.iter().all(|word| word.literal().is_some()),
            _ => UNLESS.iter().any(|(name, letters, long)| {
                *name == program && !arguments.iter().any(|word| is_option(word, letters, long))
            }),
        }
    }

    /// Whether the program is found on `PATH` or among the system's, and so is what its name says.
    pub(super) fn is_system_program(&self) -> bool {
        let written = self.words.first().and_then(Word::literal);
        written.is_some_and(|path| matches!(path.rsplit_once('/'), None | Some(("/bin" | "/usr/bin", _))))
    }

    fn may_hide_option(&self, word: &Word) -> bool {
        let has_dashed_file = |folder: &Option<std::path::PathBuf>| {
            let Some(Ok(entries)) = folder.as_ref().map(|folder| folder.read_dir()) else { return true };
            entries.flatten().any(|entry| entry.file_name().as_encoded_bytes().starts_with(b"-"))
        };
        match word.form {
            Form::Literal => false,
            Form::Loose => true,
            Form::Quoted => word.start().is_empty() || word.start().starts_with('-'),
            Form::Pattern if word.start().is_empty() || word.start().starts_with('-') => {
                self.folders.iter().any(has_dashed_file)
            }
            Form::Pattern => false,
        }
    }

    fn git_only_reads(&self) -> bool {
        let own = self.own_arguments();
        let Some((subcommand, rest)) = own.split_first() else { return true };
        let mut general = self.arguments()[..self.arguments().len() - own.len()].iter();
        let mut place = Word::plain(".");
        while let Some(option) = general.next() {
            match &*option.text {
                "--no-pager" | "-P" | "--no-optional-locks" => {}
                "-C" if place.text == "." => place = general.next().cloned().unwrap_or_default(),
                _ => return false,
            }
        }
        // Any folder can be made to look like a bare repository, whose settings name programs for git to run.
        let is_bare = |folder: &Path| folder.join("HEAD").exists() && !folder.ends_with(".git");
        let is_ordinary = |folder: &std::path::PathBuf| !folder.ancestors().any(is_bare);
        let folders = self.paths(&place).filter(|_| place.literal().is_some());
        if !folders.is_some_and(|folders| folders.iter().all(is_ordinary)) {
            return false;
        }
        let pager = if subcommand.text == "grep" { "O" } else { "" };
        if rest.iter().any(|word| is_option(word, pager, &["output", "open-files-in-pager", "ext-diff", "help"])) {
            return false;
        }
        match subcommand.literal().unwrap_or_default() {
            "branch" | "tag" => {
                let is_filtered = rest.iter().any(|word| GIT_LIST_FILTERS.contains(&&*word.text));
                rest.iter().all(|word| match &*word.text {
                    option if GIT_LIST_OPTIONS.contains(&option) || GIT_LIST_FILTERS.contains(&option) => true,
                    option if option.starts_with("--sort=") || option.starts_with("--format=") => true,
                    operand => is_filtered && !operand.starts_with('-'),
                })
            }
            name => {
                let action = rest.iter().map(|word| &*word.text).find(|word| *word != "-v").unwrap_or_default();
                let lists = |(known, actions): &(&str, &[&str])| *known == name && actions.contains(&action);
                GIT_READING.contains(&name) || GIT_LISTING.iter().any(lists)
            }
        }
    }
}

/// `sed` has commands that write and run, so only its everyday scripts pass: `10,20p`, `/a/,/b/d` and `s/a/b/g`.
fn sed_only_prints(arguments: &[Word]) -> bool {
    let is_plain_option = |word: &Word| ["-n", "-E", "-r", "-nE"].contains(&&*word.text);
    let has_other_options = arguments.iter().any(|word| word.text.starts_with('-') && !is_plain_option(word));
    let Some(script) = operands(arguments).next().and_then(Word::literal).filter(|_| !has_other_options) else {
        return false;
    };
    let only_prints = |step: &str| {
        // Every other piece between slashes is a pattern or a replacement.
        let pieces: Vec<_> = step.trim().split('/').collect();
        let is_address = |text: &str| text.chars().all(|letter| letter.is_ascii_digit() || ",$+".contains(letter));
        match pieces[..] {
            ["s", _, _, flags] => flags.chars().all(|flag| "gpI".contains(flag)),
            [.., last] if pieces.len() % 2 == 1 => {
                let mut between = pieces.iter().step_by(2).take(pieces.len() / 2);
                between.all(|text| is_address(text)) && last.strip_suffix(['p', 'd', 'q']).is_some_and(is_address)
            }
            _ => false,
        }
    };
    // With these, a slash may not end a pattern.
    let has_bracketed_slash = script.split('/').any(|piece| piece.matches('[').count() != piece.matches(']').count())
        || script.contains("[]")
        || script.contains("[^]");
    !script.contains("\\/") && !script.contains('\n') && !has_bracketed_slash && script.split(';').all(only_prints)
}
