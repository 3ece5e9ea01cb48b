//! Reading the counts and the failures from the output of the usual test runners.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::regex;
use crate::base::text::head;
use crate::conversation::checks::TestCounts;

const MOST_FAILURES: usize = 200;
const LONGEST_NAME: usize = 200;
/// Further summaries are added to the last.
const MOST_SUMMARIES: usize = 1000;

#[derive(Clone, Copy)]
enum Form {
    /// The group is the name of a test that failed.
    Failure,
    /// A whole summary, in which each number stands before its word.
    Counts,
    /// A line that goes on with the summary before it.
    MoreCounts,
    /// The same, with each word before its number.
    MoreLabelled,
    /// A summary begins, with no test so far.
    Empty,
    /// A summary begins, in which this many tests passed unless the rest of it says otherwise.
    Total,
    /// It holds the total, and then failures and skips that are part of it.
    TotalThenRest,
    /// unittest's last line.
    RestOfTotal,
    GoTest,
    GoPackage,
}

const FORMS: &[(Form, &str)] = &[
    // pytest
    (Form::Failure, r"^(?:FAILED|ERROR) (\S+\.py(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$"),
    (Form::Counts, r"^(?:=+ )?(\d+ [a-z]+(?:, \d+ [a-z]+)*) in [\d.]+s"),
    (Form::Empty, r"^(?:=+ )?(?:no tests (?:ran|collected)|[\d/]+ tests? collected).* in [\d.]+s"),
    // unittest
    (Form::Failure, r"^(?:FAIL|ERROR): (\w+ \([\w.]+\))"),
    (Form::Total, r"^Ran (\d+) tests? in [\d.]+s$"),
    (Form::RestOfTotal, r"^(?:OK|FAILED) \(([a-z ]+=\d+.*)\)$"),
    // cargo, and nextest
    (Form::Failure, r"^test (.+?)(?: \(line \d+\))?(?: - should panic)? \.\.\. FAILED$"),
    (Form::Failure, r"^---- (.+?)(?: \(line \d+\))? stdout ----$"),
    (Form::Counts, r"^test result: \w+\. (\d+ passed; \d+ failed; \d+ ignored)"),
    (Form::Failure, r"^ +FAIL \[ *[\d.]+s\] (?:\(.*?\) )?(.+)$"),
    (Form::Counts, r"^ +Summary \[ *[\d.]+s\] [\d/]+ tests? run: (.+)$"),
    // go
    (Form::GoTest, r"^--- ((?:PASS|FAIL|SKIP): \S+)"),
    (Form::GoPackage, r"^((?:ok  |FAIL|\?   )\t\S+[\t ].*)$"),
    // node --test
    (Form::Failure, r"^ *not ok \d+ - ((?:[^#\\]|\\.)+)$"),
    (Form::Failure, r"^ *✖ (.+) \([\d.]+ms\)$"),
    (Form::Empty, r"^[#ℹ] tests \d+$"),
    (Form::MoreLabelled, r"^[#ℹ] ((?:pass|fail|cancelled|skipped|todo) \d+)$"),
    // jest and vitest
    (Form::Failure, r"^  ● (.+)$"),
    (Form::Failure, r"^ FAIL  (\S+ > .+)$"),
    (Form::Counts, r"^ *Tests:? +(\d+ (?:passed|failed|skipped|todo|total).*)$"),
    (Form::Empty, r"^(?:No test(?:s| files) found|No tests were found| +Tests +no tests)"),
    // mocha
    (Form::Failure, r"^    +\d+\) (.+[^:])$"),
    (Form::Counts, r"^  (\d+ passing) \(\d+m?s\)$"),
    (Form::MoreCounts, r"^  (\d+ (?:pending|failing))$"),
    // bun
    (Form::Failure, r"^\(fail\) (.+?)(?: \[[\d.]+m?s\])?$"),
    (Form::Counts, r"^ (\d+ pass)$"),
    (Form::MoreCounts, r"^ (\d+ (?:skip|todo|fail))$"),
    // ctest, GoogleTest, Unity, RSpec and Maven
    (Form::Failure, r"^\s+\d+ - (\S+) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)"),
    (Form::TotalThenRest, r"^\d+% tests passed, (?<failed>\d+) tests failed out of (?<total>\d+)"),
    (Form::Failure, r"^\[  FAILED  \] (\w+\.\S+)"),
    (Form::Counts, r"^\[  PASSED  \] (\d+ tests?)\."),
    (Form::MoreLabelled, r"^\[  (FAILED  \] \d+) tests?,"),
    (Form::TotalThenRest, r"^(?<total>\d+) Tests (?<failed>\d+) Failures (?<skipped>\d+) Ignored"),
    (Form::TotalThenRest, r"^(?<total>\d+) examples?, (?<failed>\d+) failures?(?:, (?<skipped>\d+) pending)?"),
    (
        Form::TotalThenRest,
        r"Tests run: (?<total>\d+), Failures: (?<failed>\d+), Errors: (?<errors>\d+), Skipped: (?<skipped>\d+)$",
    ),
    // A project's own harness.
    (Form::Counts, r"^(?:[A-Za-z ]+: )?(\d+ (?:passed|failed), \d+ (?:passed|failed)(?:, \d+ skipped)?)\.?$"),
];

/// Takes output line by line, and keeps only the summaries.
#[derive(Default)]
pub struct Reader {
    summaries: Vec<TestCounts>,
    /// The tests that were named since the last summary.
    named: TestCounts,
}

/// Each summary in `output`.
pub fn all_in(output: &str) -> Vec<TestCounts> {
    let mut reader = Reader::default();
    for line in output.lines() {
        reader.read(line);
    }
    reader.finish()
}

/// Whether `output` says that a tool, a target, a path or an option does not exist.
pub fn shows_misuse(output: &str) -> bool {
    static MISUSE: LazyLock<Regex> = LazyLock::new(|| {
        let signs = [
            r": No module named \w+$|: can't open file |: error: unrecognized arguments|^ERROR: (file or directory )?not found",
            r"No rule to make target '[^']+'\.  Stop|No targets specified and no makefile",
            r"^error: (no such command|unexpected argument|no \w+ target named|package ID spec|could not find `Cargo)",
            r"^flag provided but not defined|^no Go files in|directory not found$",
            r"^npm (error|ERR!) (Missing script|could not determine executable|code ENOENT)|: bad option: ",
        ];
        regex(&format!("(?m){}", signs.join("|")))
    });
    MISUSE.is_match(output)
}

/// `None` if there are none.
pub fn sum(summaries: Vec<TestCounts>) -> Option<TestCounts> {
    summaries.into_iter().reduce(|mut sum, more| {
        add(&mut sum, more);
        sum
    })
}

fn add(sum: &mut TestCounts, more: TestCounts) {
    sum.passed = sum.passed.saturating_add(more.passed);
    sum.failed = sum.failed.saturating_add(more.failed);
    sum.skipped = sum.skipped.saturating_add(more.skipped);
    sum.counts_packages |= more.counts_packages;
    sum.failures.extend(more.failures.into_iter().take(MOST_FAILURES.saturating_sub(sum.failures.len())));
}

impl Reader {
    pub fn read(&mut self, line: &str) {
        static ANY: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(FORMS.iter().map(|(_, pattern)| pattern)).expect("they are valid"));
        static EACH: LazyLock<Vec<Regex>> = LazyLock::new(|| FORMS.iter().map(|(_, pattern)| regex(pattern)).collect());
        // `go test -json` wraps each line.
        let event =
            line.starts_with(r#"{"Time":"#).then(|| serde_json::from_str::<serde_json::Value>(line).ok()).flatten();
        let line = event.as_ref().and_then(|event| event["Output"].as_str()).unwrap_or(line).trim_end();
        let Some(index) = ANY.matches(line).into_iter().next() else { return };
        let Some(found) = EACH[index].captures(line) else { return };
        let text = found.get(1).map_or("", |group| group.as_str());
        match FORMS[index].0 {
            Form::Failure => self.name_failure(text),
            Form::Counts => count(self.begin(), text, false),
            Form::MoreCounts | Form::MoreLabelled => {
                if let Some(last) = self.summaries.last_mut() {
                    count(last, text, matches!(FORMS[index].0, Form::MoreLabelled));
                }
            }
            Form::Empty => _ = self.begin(),
            Form::Total => self.begin().passed += number(text),
            Form::RestOfTotal => {
                if let Some(last) = self.summaries.last_mut() {
                    count(last, &text.replace("expected failures", "skipped"), true);
                    last.passed = last.passed.saturating_sub(last.failed + last.skipped);
                }
            }
            Form::TotalThenRest => {
                let named = |name| found.name(name).map_or(0, |group| number(group.as_str()));
                let failed = named("failed") + named("errors");
                let skipped = named("skipped");
                let passed = named("total").saturating_sub(failed + skipped);
                add(self.begin(), TestCounts { passed, failed, skipped, ..TestCounts::default() });
            }
            Form::GoTest => match text.split_once(": ") {
                Some(("PASS", _)) => self.named.passed += 1,
                Some(("FAIL", name)) => {
                    self.named.failed += 1;
                    self.name_failure(name);
                }
                _ => self.named.skipped += 1,
            },
            Form::GoPackage => self.end_package(text),
        }
    }

    fn name_failure(&mut self, name: &str) {
        let name = head(name, LONGEST_NAME).replace("\\#", "#");
        let is_known = self.named.failures.contains(&name);
        let is_heading = ["Console", "Test suite failed to run"].contains(&&*name);
        if !is_known && !is_heading && self.named.failures.len() < MOST_FAILURES {
            self.named.failures.push(name);
        }
    }

    fn end_package(&mut self, line: &str) {
        let named = &mut self.named;
        let has_no_test = named.ran() + named.skipped == 0;
        if has_no_test && line.starts_with("ok") && !line.contains("[no tests to run]") {
            named.passed = 1;
            named.counts_packages = true;
        } else if line.starts_with("FAIL") && named.failed == 0 {
            named.failed = 1;
        } else if line.starts_with("FAIL") && named.passed == 0 {
            named.counts_packages = true;
        }
        self.begin();
    }

    fn begin(&mut self) -> &mut TestCounts {
        if self.summaries.len() < MOST_SUMMARIES {
            self.summaries.push(TestCounts::default());
        }
        let last = self.summaries.last_mut().expect("there is one");
        add(last, std::mem::take(&mut self.named));
        last
    }

    pub fn finish(mut self) -> Vec<TestCounts> {
        // ctest names its failures after its summary.
        if let Some(last) = self.summaries.last_mut().filter(|last| last.failures.is_empty()) {
            last.failures = self.named.failures;
        }
        // What a test printed may look like the name of a failure.
        for summary in self.summaries.iter_mut().filter(|summary| summary.failed == 0) {
            summary.failures.clear();
        }
        self.summaries
    }
}

/// No sum of these can overflow.
fn number(digits: &str) -> u64 {
    digits.parse::<u32>().map_or(0, u64::from)
}

fn count(counts: &mut TestCounts, text: &str, has_labels_first: bool) {
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    for pair in words.windows(2) {
        let (digits, label) = if has_labels_first { (pair[1], pair[0]) } else { (pair[0], pair[1]) };
        match &*label.to_lowercase() {
            "pass" | "passed" | "passing" | "xpassed" | "test" | "tests" => counts.passed += number(digits),
            "fail" | "failed" | "failing" | "failures" | "error" | "errors" | "cancelled" => {
                counts.failed += number(digits);
            }
            "skip" | "skipped" | "ignored" | "pending" | "todo" | "xfailed" | "deselected" => {
                counts.skipped += number(digits);
            }
            _ => {}
        }
    }
}
