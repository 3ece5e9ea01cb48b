//! What omp itself reports of a turn, of `/prove` and `/bisect`, and of a goal. No model writes any of it.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::base::text::{counted, first_line};
use crate::conversation::checks::{CheckKind, Outcome, TestCounts};
use crate::conversation::message::{Message, Note, Part, dollar_sign};

/// The `customType` of its journal entry, and the kind of the note that stands for it in a transcript.
pub const RECEIPT: &str = "omp.receipt";
const MOST_LINES_OF_A_KIND: usize = 8;
const LONGEST_COMMAND: usize = 80;

/// What a turn changed, and what shows that the result works. It is made from the record of changes and from exit
/// codes. The journal stores it in this form, and the model never sees it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Receipt {
    pub state: TurnState,
    pub wall_time_ms: u64,
    /// US dollars.
    pub cost: f64,
    pub cost_estimated: bool,
    pub files: Vec<FileChange>,
    /// How many changed files are left out of `files`.
    pub more_files: usize,
    /// Those that ran on the code as it is now, oldest first.
    pub checks: Vec<CheckResult>,
    /// The changed code that no passing check has covered.
    pub unchecked: Vec<String>,
    /// What `contracts.prove` found, if that was a proof.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<String>,
    /// What is open, dropped, deleted, switched off or stubbed, one line for each.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TurnState {
    #[default]
    Done,
    Partial,
    Blocked,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub change: ChangeKind,
    /// In lines. `None` for a file that is not text.
    pub added: Option<usize>,
    pub removed: Option<usize>,
    /// Where a file that was moved came from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Created,
    Modified,
    Deleted,
    Moved,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckResult {
    pub command: String,
    pub kind: CheckKind,
    pub result: Outcome,
    pub exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
    /// Those of the failures that an earlier run shows to be older than the turn, and those that it shows to be new.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_before: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub new_failures: Vec<String>,
    /// A line that runs it again from the working directory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub script: Option<String>,
}

/// How a line of a receipt should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Doubtful,
    Bad,
}

impl Receipt {
    pub fn lines(&self) -> Vec<(Tone, String)> {
        let (tone, state) = match self.state {
            TurnState::Done => (Tone::Plain, ""),
            TurnState::Partial => (Tone::Doubtful, "Partial · "),
            TurnState::Blocked => (Tone::Doubtful, "Blocked · "),
            TurnState::Interrupted => (Tone::Doubtful, "Interrupted · "),
        };
        let time = match self.wall_time_ms / 1000 {
            seconds @ ..60 => format!("{seconds} s"),
            seconds => format!("{} min {} s", seconds / 60, seconds % 60),
        };
        let cost = format!("{}{:.3}", dollar_sign(self.cost_estimated), self.cost);
        let count = self.files.len() + self.more_files;
        let mut lines = vec![(tone, format!("Receipt: {state}{time} · {cost} · {}", counted(count, "file")))];
        let files = self.files.iter().map(|file| (Tone::Plain, format!("  {}", file.line())));
        lines.extend(abridged(files, count, "file"));
        for check in &self.checks {
            lines.extend(check.lines());
        }
        lines.extend(self.proof.iter().map(|proof| (Tone::Good, format!("  ✓ {proof}"))));
        let doubts: Vec<_> = self.doubts().map(|doubt| (Tone::Doubtful, format!("  ! {doubt}"))).collect();
        lines.extend(abridged(doubts.iter().cloned(), doubts.len(), "remark"));
        lines
    }

    /// What is unchecked, and the remarks.
    pub fn doubts(&self) -> impl Iterator<Item = String> {
        let unchecked = (!self.unchecked.is_empty()).then(|| listed(&self.unchecked));
        let unchecked = unchecked.map(|files| format!("no check has passed since the change of {files}"));
        unchecked.into_iter().chain(self.remarks.iter().cloned())
    }

    pub fn text(&self) -> String {
        self.lines().into_iter().map(|(_, line)| line).collect::<Vec<_>>().join("\n")
    }

    /// For a transcript or an export, never for the model.
    pub fn to_note(&self) -> Message {
        let content = vec![Part::text(self.text())];
        Message::Note(Note { kind: RECEIPT.into(), content, display: true, details: json!(self), ..Note::default() })
    }

    pub fn of_note(note: &Note) -> Option<Self> {
        (note.kind == RECEIPT).then(|| Self::deserialize(&note.details).ok())?
    }
}

/// The first few, and how many more there are.
pub fn listed(items: &[String]) -> String {
    let (shown, more) = items.split_at(items.len().min(MOST_LINES_OF_A_KIND));
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    shown.join(", ") + &more
}

fn abridged(lines: impl Iterator<Item = (Tone, String)>, count: usize, noun: &str) -> Vec<(Tone, String)> {
    let mut lines: Vec<_> = lines.take(MOST_LINES_OF_A_KIND).collect();
    if count > lines.len() {
        lines.push((Tone::Plain, format!("  and {}", counted(count - lines.len(), &format!("more {noun}")))));
    }
    lines
}

impl FileChange {
    fn line(&self) -> String {
        let lines = self.added.zip(self.removed).map(|(added, removed)| format!(" +{added} -{removed}"));
        let lines = lines.unwrap_or_default();
        match (self.change, &self.from) {
            (_, Some(from)) => format!("{} (moved from {from})", self.path),
            (ChangeKind::Created, _) => format!("{}{lines} (new)", self.path),
            (ChangeKind::Deleted, _) => format!("{}{lines} (deleted)", self.path),
            _ => format!("{}{lines}", self.path),
        }
    }
}

impl CheckResult {
    /// As in `2 failed, 9 passed`.
    pub fn summary(&self) -> String {
        let counts = self.tests.as_ref().map(TestCounts::describe).filter(|counts| !counts.is_empty());
        let has_failures = self.tests.as_ref().is_some_and(|tests| tests.failed > 0);
        match (self.result, counts) {
            (Outcome::NoTests, _) => "no test ran".into(),
            (Outcome::NotRun, _) => "it could not run".into(),
            (Outcome::Unknown, _) => "its exit status is not known".into(),
            (Outcome::Passed, Some(counts)) => counts,
            (Outcome::Passed, None) if self.kind == CheckKind::Lint => "passed (style and syntax only)".into(),
            (Outcome::Passed, None) if self.kind == CheckKind::Build => "passed (a build, no tests)".into(),
            (Outcome::Passed, None) => "exit 0".into(),
            (Outcome::Failed, Some(counts)) if has_failures => counts,
            (Outcome::Failed, _) => {
                self.exit_code.filter(|code| *code != 0).map_or("failed".into(), |code| format!("failed, exit {code}"))
            }
        }
    }

    /// Each failure's name, with its age if that is known. The new ones come first.
    pub fn failures(&self) -> Vec<String> {
        let mut names: Vec<_> = self.tests.iter().flat_map(|tests| &tests.failures).collect();
        names.sort_by_key(|name| (!self.new_failures.contains(name), self.failed_before.contains(name)));
        let label = |name: &String| match (self.failed_before.contains(name), self.new_failures.contains(name)) {
            (true, _) => format!("{name} (failed before)"),
            (_, true) => format!("{name} (new)"),
            _ => name.clone(),
        };
        names.into_iter().map(label).collect()
    }

    fn lines(&self) -> Vec<(Tone, String)> {
        let (tone, mark) = match self.result {
            Outcome::Passed => (Tone::Good, '✓'),
            Outcome::Failed => (Tone::Bad, '✗'),
            Outcome::NoTests | Outcome::NotRun | Outcome::Unknown => (Tone::Doubtful, '?'),
        };
        let command = first_line(&self.command, LONGEST_COMMAND);
        let mut lines = vec![(tone, format!("  {mark} {command}: {}", self.summary()))];
        let failures = self.failures();
        let rows = failures.iter().map(|name| (Tone::Plain, format!("  {name}")));
        lines.extend(
            abridged(rows, failures.len(), "failure").into_iter().map(|(tone, row)| (tone, format!("  {row}"))),
        );
        lines
    }
}

/// How `/prove`, `/bisect` or a goal has come out. A headless run exits with 3 unless it is a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub of: Inquiry,
    pub success: bool,
    /// Its first line is the verdict, and the rest what that rests on.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Inquiry {
    Prove,
    Bisect,
    Goal,
}
