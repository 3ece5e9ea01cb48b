//! Where a turn stands: what its checks say of the code as it is now.

use std::path::PathBuf;

use super::baselines::{Baselines, is_old_trouble};
use super::ledger::{Ledger, name_of};
use super::runs::Run;
use crate::base::text::first_line;
use crate::conversation::checks::{CheckKind, Outcome};
use crate::protocol::receipt::{CheckResult, listed};

const MOST_CHECKS: usize = 12;

#[derive(Default)]
pub(super) struct Standing {
    /// The last run of each command that ran on the code as it is, oldest first.
    pub checks: Vec<CheckResult>,
    /// The failures that may be this turn's doing, each with any output that the model has not seen.
    pub failures: Vec<(CheckResult, Option<String>)>,
    /// The tests that failed on earlier code of this turn, and have not run since.
    pub forgotten: Vec<CheckResult>,
    /// A remark on each command that passes with fewer tests than it ran before the turn.
    pub shrunk: Vec<String>,
    pub unchecked: Vec<PathBuf>,
    /// Whether the user's own command has run on all the code as it is.
    pub has_users_run: bool,
}

impl Standing {
    /// With `only_users`, no check counts but the command that the user has named.
    pub fn of(ledger: &Ledger, runs: &[Run], earlier: &Baselines, prompt: &str, only_users: bool) -> Self {
        let mut baselines = earlier.clone();
        let changed_tests = ledger.changed_tests();
        let has_changed_code = ledger.changed_code().next().is_some();
        let counts =
            |run: &Run| (run.is_users || !only_users) && run.result.kind != CheckKind::Lint && has_changed_code;
        let mut current: Vec<&Run> = Vec::new();
        let mut outdated = Vec::new();
        // The failures that no later run has tried again.
        let mut open: Vec<&Run> = Vec::new();
        for run in runs {
            let is_current = run.is_current(ledger);
            let is_baseline = run.is_of_the_start(ledger) && !(is_current && has_changed_code);
            if is_baseline {
                baselines.add(run.result.clone());
            } else {
                open.retain(|failure| !run.repeats(failure));
                open.extend((run.result.result == Outcome::Failed && counts(run)).then_some(run));
            }
            if is_current {
                current.retain(|earlier| !earlier.is_same_command(run));
                current.push(run);
            } else if run.result.kind == CheckKind::Tests && !run.is_of_scratch() {
                outdated.push(run);
            }
        }
        let is_open = |run: &Run| open.iter().any(|failure| std::ptr::eq(*failure, run));
        let dated = |run: &Run| {
            let mut result = run.result.clone();
            baselines.compare(&mut result, &changed_tests);
            result
        };
        let forgotten = outdated.into_iter().filter(|run| is_open(run)).map(dated);
        let mut standing =
            Self { forgotten: forgotten.filter(|it| !is_old_trouble(it, prompt)).collect(), ..Self::default() };
        // A program may be tried on bad input, before or after the run that shows the code to work.
        let has_run_well =
            current.iter().any(|run| run.result.kind >= CheckKind::Program && run.result.result == Outcome::Passed);
        let mut passes = Vec::new();
        for run in &current {
            let result = dated(run);
            let is_old = is_old_trouble(&result, prompt);
            let has_passes = result.tests.as_ref().is_some_and(|tests| tests.passed > 0 || tests.counts_packages);
            if counts(run) && (result.result == Outcome::Passed || (is_old && has_passes)) {
                passes.push(*run);
            } else if is_open(run) && !is_old && !(result.kind == CheckKind::Program && has_run_well) {
                standing.failures.push((result.clone(), run.output.clone()));
            }
            standing.has_users_run |=
                run.is_users && ledger.changed_code().all(|(path, entry)| run.covers(path, entry));
            if let (Outcome::Passed, true, lost @ 1..) =
                (result.result, has_changed_code, baselines.tests_lost(&result))
            {
                let command = first_line(&result.command, 80);
                standing.shrunk.push(format!("tests no longer run by `{command}`: {lost}"));
            }
            standing.checks.push(result);
        }
        let unchecked = ledger.changed_code().filter(|(path, entry)| !passes.iter().any(|run| run.covers(path, entry)));
        standing.unchecked = unchecked.map(|(path, _)| path.clone()).collect();
        // Many passing runs of a script must not push a failure or the tests out.
        while standing.checks.len() > MOST_CHECKS {
            let weight = |check: &CheckResult| (check.kind == CheckKind::Tests, check.result == Outcome::Failed);
            let lightest = (0..standing.checks.len()).min_by_key(|&index| weight(&standing.checks[index]));
            standing.checks.remove(lightest.unwrap_or_default());
        }
        standing
    }

    pub fn is_met(&self) -> bool {
        self.failures.is_empty() && self.forgotten.is_empty() && self.unchecked.is_empty()
    }

    pub fn unchecked_names(&self) -> Vec<String> {
        self.unchecked.iter().map(|path| name_of(path)).collect()
    }

    pub fn forgotten_remarks(&self) -> Vec<String> {
        let remark = |check: &CheckResult| {
            let names = Some(check.failures()).filter(|names| !names.is_empty());
            let what = names.map_or_else(|| check.summary(), |names| listed(&names));
            format!("`{}` failed ({what}), and that has not run since", first_line(&check.command, 80))
        };
        self.forgotten.iter().map(remark).collect()
    }

    /// What the model is sent back with.
    pub fn demand(&self) -> Option<String> {
        let mut lines = Vec::new();
        for (check, output) in &self.failures {
            let names = Some(check.failures()).filter(|names| !names.is_empty());
            let names = names.map(|names| format!(": {}", listed(&names))).unwrap_or_default();
            lines.push(format!("`{}` fails on the code as it is ({}){names}.", check.command, check.summary()));
            lines.extend(output.clone());
        }
        if !lines.is_empty() {
            let advice = "Mend what your changes broke, and what you were asked to mend. If it failed before this turn \
                          too, or you cannot mend it, say so.";
            return Some(format!("{}\n{advice}", lines.join("\n")));
        }
        if self.unchecked.is_empty() {
            let remarks = self.forgotten_remarks();
            return (!remarks.is_empty()).then(|| format!("{}. Run that again, or say why not.", remarks.join(". ")));
        }
        let is_void = |check: &&CheckResult| check.kind == CheckKind::Lint || check.result != Outcome::Passed;
        let void =
            self.checks.iter().filter(is_void).map(|check| format!(" `{}`: {}.", check.command, check.summary()));
        Some(format!(
            "No check has passed since the change of {}.{} Run the tests, a build or a program that uses that code, or \
             say why you cannot.",
            listed(&self.unchecked_names()),
            String::from_iter(void)
        ))
    }
}
