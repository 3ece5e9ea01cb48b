//! Where zsh does more with a command than the bash grammar shows.
//!
//! The agent's zsh has glob qualifiers and `=program` switched off, and gets no global or suffix aliases. Its own
//! kinds of expansion are caught as a word is read, and its own syntax is an error to the grammar.

use super::{Assignment, Clarity, Command, Word};

/// They run their arguments, or change how later text is read.
const UNFOLLOWED: &[&str] = &[
    "-",
    "autoload",
    "disable",
    "emulate",
    "end",
    "foreach",
    "functions",
    "nocorrect",
    "noglob",
    "r",
    "repeat",
    "sched",
    "setopt",
    "unsetopt",
    "zargs",
    "zmodload",
    "zpty",
    "zstyle",
];
/// Despite their small letters, these decide where programs, functions, modules and folders are found.
const SEARCH_PATHS: &[&str] = &["cdpath", "fpath", "manpath", "module_path", "path"];

impl Command {
    pub(super) fn clarity_in_zsh(&self) -> Clarity {
        let program = self.words.first().map_or("", |word| &word.text);
        let arguments = self.arguments();
        let is_unfollowed = match program {
            // `cd old new` replaces a part of the folder's name.
            "cd" | "pushd" => super::options::operands(arguments).count() > 1,
            "print" => arguments.iter().any(|word| word.text.starts_with('-') && word.text.contains('P')),
            // `{ls}` is a group.
            _ => UNFOLLOWED.contains(&program) || program.starts_with(['{', '=']),
        };
        // `>! file` is one operator.
        if is_unfollowed || self.writes.iter().any(|file| file.written.starts_with('!')) {
            return Clarity::Opaque;
        }
        // Where zsh wants a number it takes arithmetic, which can assign and substitute.
        let computes = match program {
            "exit" => !arguments.iter().all(is_number),
            "printf" => arguments
                .split_first()
                .is_some_and(|(format, rest)| !prints_only_text(format) && !rest.iter().all(is_number)),
            "test" => arguments.windows(2).any(|pair| pair[0].text == "-t" && !is_number(&pair[1])),
            _ => false,
        };
        // `**` goes through a whole tree, so we do not know the files.
        let goes_deep =
            self.words.iter().chain(&self.reads).any(|word| word.literal().is_none() && word.text.contains("**/"));
        if computes || goes_deep || self.assignments.iter().any(is_special) {
            Clarity::Intricate
        } else {
            Clarity::Clear
        }
    }
}

fn is_number(word: &Word) -> bool {
    word.literal().is_some_and(|text| text.chars().all(|letter| letter.is_ascii_digit() || ".-".contains(letter)))
}

fn prints_only_text(format: &Word) -> bool {
    let is_text = |conversion: &str| {
        conversion
            .trim_start_matches(|letter: char| letter.is_ascii_digit() || "-.".contains(letter))
            .starts_with(['s', 'b'])
    };
    format.literal().is_some_and(|format| format != "--" && format.replace("%%", "").split('%').skip(1).all(is_text))
}

fn is_special(assignment: &Assignment) -> bool {
    let width = assignment.written.strip_prefix("COLUMNS=");
    let is_computed = assignment.name == "COLUMNS" && width.is_none_or(|width| width.parse::<u32>().is_err());
    is_computed || SEARCH_PATHS.contains(&&*assignment.name)
}
