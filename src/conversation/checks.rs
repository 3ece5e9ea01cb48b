//! What is known of a check that a command ran. Results and receipts store these, so their names are part of the format.

use serde::{Deserialize, Serialize};

use crate::base::text::counted;

/// From the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    /// It looks only at style or syntax, and so checks no change.
    Lint,
    /// Or a type checker.
    Build,
    Program,
    Tests,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Passed,
    Failed,
    /// It ended well, and ran none.
    NoTests,
    /// The program, its target or one of its options does not exist.
    NotRun,
    /// Its status was hidden, or it never ended.
    Unknown,
}

/// What a test runner's summary says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    /// The names of those that failed, as far as the runner gave them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<String>,
    /// Unless it is verbose, `go test` names the packages that passed and not their tests.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_packages: bool,
}

impl TestCounts {
    pub fn ran(&self) -> u64 {
        self.passed.saturating_add(self.failed)
    }

    /// As in `2 failed, 9 passed`.
    pub fn describe(&self) -> String {
        let passed =
            if self.counts_packages { counted(self.passed as usize, "package") } else { self.passed.to_string() };
        let parts = [
            (self.failed, format!("{} failed", self.failed)),
            (self.passed, format!("{passed} passed")),
            (self.skipped, format!("{} skipped", self.skipped)),
        ];
        parts.into_iter().filter(|(count, _)| *count > 0).map(|(_, text)| text).collect::<Vec<_>>().join(", ")
    }

    /// Whether some tests failed, and each of them is named.
    pub fn names_every_failure(&self) -> bool {
        self.failed > 0 && self.failures.len() as u64 >= self.failed
    }
}

/// How one of the commands of a line came out, whatever the line as a whole exited with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StageRun {
    pub command: String,
    /// `None` if it is not known, or the command never ended.
    pub exit_code: Option<i32>,
    /// In microseconds since 1970.
    pub began_at: i64,
    /// Whether it failed, and the output says that it was called wrongly.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_misused: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
}
