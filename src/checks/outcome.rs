//! What the status and the summary of a check come to.

use super::line::Check;
use super::programs::Scope;
use super::summary;
use crate::conversation::checks::{CheckKind, Outcome, StageRun, TestCounts};

/// The command was stopped by the closing of its pipe, as after `| head`.
const BROKEN_PIPE: i32 = 141;

impl Check {
    pub fn outcome(&self, run: &StageRun) -> Outcome {
        let tests = run.tests.as_ref().filter(|_| self.kind == CheckKind::Tests);
        let has_failures = tests.is_some_and(|tests| tests.failed > 0);
        let has_none = tests.is_some_and(|tests| tests.ran() == 0);
        // A runner's own status is the last word. A script may swallow it.
        let is_trusted = !self.runner.is_empty() && !self.is_masked;
        match run.exit_code {
            Some(0) if has_failures && !is_trusted => Outcome::Failed,
            Some(0) if has_none || matches!(&self.scope, Scope::Reach(entry) if entry.only_defines_tests()) => {
                Outcome::NoTests
            }
            Some(0) if self.is_masked => Outcome::Unknown,
            Some(0) => Outcome::Passed,
            _ if run.is_misused => Outcome::NotRun,
            Some(126 | 127) => Outcome::NotRun,
            // That is how pytest and unittest say that they found none.
            Some(5) if has_none => Outcome::NoTests,
            None | Some(BROKEN_PIPE) if !has_failures => Outcome::Unknown,
            _ => Outcome::Failed,
        }
    }
}

/// Each of a line's checks that ran, with its run.
pub fn with_their_runs<'a>(
    checks: &'a [Check],
    runs: &'a [StageRun],
) -> impl Iterator<Item = (&'a Check, &'a StageRun)> {
    let mut checks = checks.iter();
    runs.iter().filter_map(move |run| {
        let skipped = checks.clone().position(|check| check.command == run.command)?;
        Some((checks.nth(skipped)?, run))
    })
}

/// For a line that is a check as a whole. Its status counts, and so do tests within it whose failure it hides.
pub fn outcome_of_line(
    line: &str,
    checks: &[Check],
    runs: &[StageRun],
    exit_code: Option<i32>,
) -> (Outcome, Option<TestCounts>) {
    let is_negated = line.trim_start().starts_with('!');
    let own = with_their_runs(checks, runs).filter(|(check, _)| check.kind != CheckKind::Program && !is_negated);
    let outcomes: Vec<_> = own.map(|(check, run)| (check.kind, check.outcome(run))).collect();
    let mut of_tests = outcomes.iter().filter(|(kind, _)| *kind == CheckKind::Tests).peekable();
    let outcome = if outcomes
        .iter()
        .any(|(kind, outcome)| *kind != CheckKind::Lint && matches!(outcome, Outcome::Failed | Outcome::NotRun))
    {
        Outcome::Failed
    } else if of_tests.peek().is_some() && of_tests.all(|(_, outcome)| *outcome == Outcome::NoTests) {
        Outcome::NoTests
    } else if exit_code == Some(0) {
        Outcome::Passed
    } else {
        Outcome::Failed
    };
    (outcome, summary::sum(runs.iter().filter_map(|run| run.tests.clone()).collect()))
}
