//! What earlier runs of the tests said, by which a failure is told to be older than the turn, or new.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::checks::names_test;
use crate::conversation::checks::{CheckKind, Outcome, TestCounts};
use crate::protocol::receipt::CheckResult;

const MOST_KEPT: usize = 50;

/// Runs on the code from before this turn, oldest first.
#[derive(Clone, Default)]
pub(super) struct Baselines(Vec<CheckResult>);

impl Baselines {
    pub fn add(&mut self, run: CheckResult) {
        let names_all = run.tests.as_ref().is_some_and(|tests| tests.names_every_failure());
        if run.kind == CheckKind::Tests && (run.result == Outcome::Passed || names_all) {
            self.0.retain(|earlier| earlier.command != run.command);
            self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
            self.0.push(run);
        }
    }

    /// How many more tests the same command ran before the turn.
    pub fn tests_lost(&self, run: &CheckResult) -> u64 {
        let ran = |run: &CheckResult| run.tests.as_ref().filter(|tests| !tests.counts_packages).map(TestCounts::ran);
        let earlier = self.0.iter().find(|earlier| earlier.script == run.script && earlier.command == run.command);
        earlier.and_then(ran).zip(ran(run)).map_or(0, |(before, now)| before.saturating_sub(now))
    }

    /// Sorts the failures of `run`. `changed_tests` are this turn's own, whose failing is never old.
    pub fn compare(&self, run: &mut CheckResult, changed_tests: &BTreeSet<String>) {
        let Some(tests) = &run.tests else { return };
        for name in &tests.failures {
            let verdict = |earlier: &CheckResult| {
                let counts = earlier.tests.as_ref();
                // A narrower run may never have come to this test.
                let is_as_wide = earlier.command == run.command
                    || counts
                        .is_some_and(|it| !it.counts_packages && it.ran() + changed_tests.len() as u64 >= tests.ran());
                let has_failed = counts.is_some_and(|counts| counts.failures.contains(name));
                // What an earlier turn broke stays the session's to mend.
                (has_failed || is_as_wide).then(|| has_failed && !earlier.new_failures.contains(name))
            };
            // A whole file that fails may be one that the turn has written.
            let is_file = !name.contains("::") && name.ends_with(".py") && !changed_tests.is_empty();
            let is_own = is_file || changed_tests.iter().any(|test| names_test(name, test));
            match self.0.iter().rev().find_map(verdict) {
                Some(true) if !is_own => run.failed_before.push(name.clone()),
                None => {}
                Some(_) => run.new_failures.push(name.clone()),
            }
        }
    }
}

/// Whether all that fails had failed before the turn, and the user has not asked for any of it to be mended.
pub(super) fn is_old_trouble(run: &CheckResult, prompt: &str) -> bool {
    static ASKS_FOR_ALL: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?ix) \b (make|get) \s+ ((the|all|these|those|my|our|failing) \s+)* (tests?|suite|ci) \s+ (to\s+)? (pass|green)
            | \b (fix|mend|repair) \s+ ((the|all|these|those|my|our|failing|broken) \s+)* (tests?|ci) \b";
        Regex::new(pattern).expect("it is valid")
    });
    let Some(tests) = run.tests.as_ref().filter(|tests| tests.names_every_failure()) else { return false };
    let is_asked_for = |name: &String| {
        let own = name.split([' ', '[']).next().unwrap_or(name).rsplit("::").next().unwrap_or(name);
        // One plain word in a prompt is no sign that a test is meant.
        let is_telling = own.contains('_') || own.starts_with("Test");
        let file = name.split("::").next().and_then(|path| path.rsplit('/').next()).filter(|file| file.contains('.'));
        (is_telling && names_test(prompt, own))
            || file.is_some_and(|file| names_test(prompt, file))
            || (name.contains(' ') && prompt.contains(&**name))
    };
    run.failed_before.len() == tests.failures.len()
        && !tests.failures.iter().any(is_asked_for)
        && !ASKS_FOR_ALL.is_match(prompt)
}
