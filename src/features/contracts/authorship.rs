//! Telling work on the code from what programs leave behind.

use std::path::{Path, PathBuf};

use super::ledger::Nature;
use crate::base::paths::real_place;
use crate::checks::{Check, Outline, Role};
use crate::conversation::checks::CheckKind;
use crate::shell::{Command, Line, Word};

/// With these, git may put another commit's files in place.
const GIT_SWITCHES: [&str; 6] = ["checkout", "clone", "merge", "pull", "rebase", "switch"];

/// What is known of whatever made a change.
#[derive(Clone, Default)]
pub(super) struct Author {
    is_file_tool: bool,
    /// The real paths that a command plainly writes, moves or removes.
    named: Vec<PathBuf>,
    runs_script: bool,
    builds_or_tests: bool,
    may_switch: bool,
}

impl Author {
    pub fn file_tool() -> Self {
        Self { is_file_tool: true, ..Self::default() }
    }

    /// For a command that is a check as a whole.
    pub fn check() -> Self {
        Self { builds_or_tests: true, ..Self::default() }
    }

    pub fn of_command(line: &Line, checks: &[Check]) -> Self {
        let operands = line.operands();
        let named = operands.changed.iter().chain(&operands.removed).chain(&operands.moved);
        let switches = |command: &Command| {
            let subcommand = command.own_arguments().first().filter(|_| command.program() == Some("git"));
            let arguments = command.own_arguments();
            let is_creation = |word: &Word| word.text.starts_with('-') && word.text.ends_with(['b', 'B', 'c', 'C']);
            // A new branch begins where the last one is.
            let only_names = arguments.iter().rev().nth(1).is_some_and(is_creation);
            subcommand.is_some_and(|word| GIT_SWITCHES.contains(&&*word.text)) && !only_names
        };
        Self {
            is_file_tool: false,
            named: named.map(|path| real_place(path)).collect(),
            runs_script: checks.iter().any(|check| check.kind == CheckKind::Program),
            builds_or_tests: checks.iter().any(|check| matches!(check.kind, CheckKind::Build | CheckKind::Tests)),
            may_switch: line.commands.iter().any(switches),
        }
    }

    /// Whether it was told to change this very file, which is then no by-product wherever it lies.
    pub fn names(&self, path: &Path) -> bool {
        self.is_file_tool || self.named.iter().any(|named| named == path)
    }

    pub fn is_file_tool(&self) -> bool {
        self.is_file_tool
    }

    /// `outline` is the file as it is now, or as it was if it is gone. `moved_git` tells whether git's state changed too.
    pub fn nature_of(&self, path: &Path, outline: &Outline, is_new: bool, moved_git: bool) -> Nature {
        let is_code = match outline.role {
            _ if self.may_switch && !self.runs_script && moved_git && !self.names(path) => return Nature::CheckedOut,
            Role::Other => false,
            _ if self.is_file_tool => true,
            _ if outline.is_generated => false,
            Role::Markup => !is_new && (self.names(path) || !(self.runs_script || self.builds_or_tests)),
            Role::Source | Role::Manifest => self.names(path) || !is_new || self.runs_script || !self.builds_or_tests,
        };
        if is_code { Nature::Code } else { Nature::Other }
    }
}
