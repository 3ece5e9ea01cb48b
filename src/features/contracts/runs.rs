//! The checks that a turn has run, and which of them still say something about the code as it is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::ledger::{Content, Entry, Ledger, Tick};
use crate::base::paths::real_place;
use crate::checks::{Check, Language, Role, Scope, Selection, is_test_support};
use crate::conversation::checks::{CheckKind, Outcome, StageRun, TestCounts};
use crate::features::proof::{Trial, UserCommand};
use crate::protocol::receipt::CheckResult;
use crate::secrets::masked;

/// One run of a check.
pub(super) struct Run {
    pub result: CheckResult,
    /// The test runner or build tool, if it was called directly.
    pub runner: String,
    pub folder: PathBuf,
    /// Whether it is a command that the user has named as the check.
    pub is_users: bool,
    /// The end of its output, if omp ran it and the model has not seen that.
    pub output: Option<String>,
    cover: Cover,
    selection: Selection,
    /// The ledger's time when its call began, and when that had ended.
    began: Tick,
    ended: Tick,
    /// The files that were written after it had begun.
    missed: BTreeSet<PathBuf>,
    is_stashed: bool,
    has_committed: bool,
}

enum Cover {
    Everything,
    /// But for the changed files that its tests never come to.
    Language(Language, BTreeSet<PathBuf>),
    /// Those of the changed files that it uses.
    Files(BTreeSet<PathBuf>),
}

/// Where and when the call ran that holds a check.
pub(super) struct Occasion<'a> {
    pub root: &'a Path,
    pub line: &'a str,
    /// What the call's `env` sets, as a statement.
    pub exports: &'a str,
    pub began: Tick,
    /// Whether the turn has committed, so that a stash no longer leads back to its start.
    pub has_committed: bool,
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

impl Run {
    /// It looks at the disk, so it must follow the end of the call closely.
    pub fn of_check(check: &Check, stage: &StageRun, occasion: &Occasion, ledger: &Ledger) -> Self {
        let root = occasion.root;
        let files_that = |is_used: &dyn Fn(&Path) -> bool| {
            ledger.code().map(|(path, _)| path).filter(|path| is_used(&root.join(path))).cloned().collect()
        };
        let is_elsewhere = !real_place(&check.folder).starts_with(root) && !root.starts_with(real_place(&check.folder));
        let names_workspace = check.operands.iter().any(|path| real_place(path).starts_with(root));
        let cover = match &check.scope {
            Scope::Language(_) if is_elsewhere && !names_workspace => Cover::Files(BTreeSet::new()),
            Scope::Everything => Cover::Everything,
            Scope::Language(language) => {
                Cover::Language(*language, files_that(&check.selection.leaves_out(*language, root)))
            }
            Scope::Reach(entry) => {
                let reached = entry.reached(root, occasion.line);
                let is_own = entry.files.iter().any(|file| real_place(file).starts_with(root));
                // A program finds its pages and settings in ways that cannot be followed.
                let is_setting = |path: &Path| is_own && Role::of(path, true) != Role::Source;
                Cover::Files(files_that(&|path| reached.contains(path) || is_setting(path)))
            }
            Scope::Executable(program) => {
                let is_in_it = |path: &Path| modified(program).is_none_or(|built| modified(path) <= Some(built));
                let is_compiled = |path: &Path| Language::of(path).is_none_or(Language::is_compiled);
                Cover::Files(files_that(&|path| is_compiled(path) && is_in_it(path)))
            }
        };
        let began = jiff::Timestamp::from_microsecond(stage.began_at).and_then(SystemTime::try_from).ok();
        let later: Vec<_> = check.changed_later.iter().map(|path| real_place(path)).collect();
        // A later stash gives a file a new time, and brings it back as it was.
        let is_stashed_later = !check.is_stashed && occasion.line.contains("git stash");
        let is_as_it_was = |path: &Path| ledger.entry(path).is_some_and(|it| it.at(occasion.began) == it.current());
        let is_missed = |path: &Path| {
            let is_newer = modified(path) > began && modified(path) <= Some(SystemTime::now());
            let is_newer = is_newer && !(is_stashed_later && path.strip_prefix(root).is_ok_and(is_as_it_was));
            is_newer || later.iter().any(|changed| path.starts_with(changed))
        };
        let script = check.script.as_ref().map(|script| format!("{}{script}", occasion.exports));
        Self {
            result: result_of(&check.command, check.kind, check.outcome(stage), stage.exit_code, &stage.tests, script),
            runner: check.runner.clone(),
            folder: check.folder.clone(),
            is_users: false,
            output: None,
            cover,
            selection: check.selection.clone(),
            began: occasion.began,
            ended: ledger.now,
            missed: files_that(&is_missed),
            is_stashed: check.is_stashed,
            has_committed: occasion.has_committed,
        }
    }

    /// A command of the user's that has just ended. What it has changed itself is part of it.
    pub fn of_trial(command: &UserCommand, trial: &Trial, ledger: &Ledger) -> Self {
        let script = Some(command.text.clone());
        Self {
            result: result_of(&command.text, CheckKind::Tests, trial.outcome, trial.exit_code, &trial.tests, script),
            runner: String::new(),
            folder: command.folder.clone(),
            is_users: true,
            output: Some(trial.output.clone()).filter(|output| !output.is_empty()),
            cover: Cover::Everything,
            selection: Selection::all_in(&command.folder),
            began: ledger.now,
            ended: ledger.now,
            missed: BTreeSet::new(),
            is_stashed: false,
            has_committed: false,
        }
    }

    /// The model has run the user's command itself.
    pub fn count_as_users(&mut self) {
        self.is_users = true;
        self.cover = Cover::Everything;
        self.result.kind = CheckKind::Tests;
    }

    pub fn is_same_command(&self, other: &Self) -> bool {
        self.result.command == other.result.command && self.folder == other.folder
    }

    /// The version of a file that it ran on, as far as that is known.
    fn version_seen(&self, path: &Path, entry: &Entry) -> Content {
        entry.at(if self.missed.contains(path) { self.began } else { self.ended })
    }

    fn concerns(&self, path: &Path) -> bool {
        match &self.cover {
            Cover::Everything => true,
            Cover::Language(own, but) => Language::of(path).is_none_or(|it| it == *own) && !but.contains(path),
            Cover::Files(files) => files.contains(path),
        }
    }

    fn has_seen(&self, path: &Path, entry: &Entry) -> bool {
        !self.missed.contains(path) && entry.at(self.ended) == entry.current()
    }

    /// Whether the code that it speaks for is still as it saw it. A scratch file may have gone since. A pass also
    /// outlives the making of new files, which need a check of their own.
    pub fn is_current(&self, ledger: &Ledger) -> bool {
        let is_harmless = |(path, entry): (&PathBuf, &Entry)| {
            let is_addition = self.version_seen(path, entry).is_none() && self.result.result == Outcome::Passed;
            let is_beside_it = entry.original().is_none() && (entry.current().is_none() || is_addition);
            // A script that changes code is no check of anything.
            let is_apart = !self.concerns(path) && !self.missed.contains(path);
            is_apart || is_beside_it || self.has_seen(path, entry)
        };
        let uses_nothing = matches!(&self.cover, Cover::Files(files) if files.is_empty());
        !self.is_stashed && !uses_nothing && ledger.code().all(is_harmless)
    }

    /// Whether its passing would show that this file works.
    pub fn covers(&self, path: &Path, entry: &Entry) -> bool {
        let is_enough = match self.result.kind {
            CheckKind::Lint => false,
            // A build need not even compile the tests.
            CheckKind::Build if is_test_support(path) || entry.has_changed_tests() => entry.current().is_none(),
            CheckKind::Build => {
                !(matches!(self.cover, Cover::Everything) && Language::of(path) == Some(Language::Python))
            }
            CheckKind::Program | CheckKind::Tests => true,
        };
        is_enough && self.concerns(path) && self.has_seen(path, entry)
    }

    /// Whether it ran on the code from before the turn, with at most the tests changed.
    pub fn is_of_the_start(&self, ledger: &Ledger) -> bool {
        let is_as_it_was = |(path, entry): (&PathBuf, &Entry)| {
            let is_test = is_test_support(path) && !path.ends_with("conftest.py");
            // A stash shows by the new times of the files that it took away. It leaves new files, which nothing old uses.
            let was_stashed = !self.has_committed && (self.missed.contains(path) || entry.original().is_none());
            is_test || (self.is_stashed && was_stashed) || self.version_seen(path, entry) == entry.original()
        };
        ledger.code().all(is_as_it_was)
    }

    /// Whether this later run has tried again what failed in `failure`, and so speaks in its place.
    pub fn repeats(&self, failure: &Self) -> bool {
        let names = failure.result.tests.as_ref().map_or(&[][..], |tests| &tests.failures);
        let is_of_others =
            matches!((&self.cover, &failure.cover), (Cover::Language(a, _), Cover::Language(b, _)) if a != b);
        let has_run = matches!(self.result.result, Outcome::Passed | Outcome::Failed) && !self.is_stashed;
        let is_same_runner = !self.runner.is_empty() && self.runner == failure.runner;
        match (failure.result.kind, self.result.kind) {
            _ if !has_run || is_of_others => false,
            _ if self.is_same_command(failure) => true,
            (CheckKind::Build, kind) => is_same_runner || (kind == CheckKind::Build && self.runner.is_empty()),
            (CheckKind::Tests, CheckKind::Tests) => self.selection.repeats(&failure.selection, names),
            _ => false,
        }
    }

    /// Whether all that it ran is a scratch file that is gone again.
    pub fn is_of_scratch(&self) -> bool {
        self.selection.is_gone()
    }
}

fn result_of(
    command: &str,
    kind: CheckKind,
    result: Outcome,
    exit_code: Option<i32>,
    tests: &Option<TestCounts>,
    script: Option<String>,
) -> CheckResult {
    let mut tests = tests.clone();
    for name in tests.iter_mut().flat_map(|tests| &mut tests.failures) {
        crate::secrets::mask(name);
    }
    CheckResult {
        command: masked(command).into(),
        kind,
        result,
        exit_code,
        tests,
        failed_before: Vec::new(),
        new_failures: Vec::new(),
        // A placeholder would not run.
        script: script.filter(|script| masked(script) == **script),
    }
}
