//! What it takes to compare one version of a file with another, in far less room than its text.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};
use xxhash_rust::xxh3::xxh3_64;

use super::declarations::{Test, tests_in};
use super::regex;
use super::source::{Role, is_built, is_test_support};
use crate::base::files;
use crate::base::text::head;

const PATIENCE: Duration = Duration::from_millis(200);
/// A larger file is not written by hand.
const LARGEST_TEXT: usize = 4 << 20;

#[derive(Clone)]
pub struct Outline {
    /// A hash of the content.
    pub id: u64,
    /// A hash of each line. `None` unless it is text.
    lines: Option<Vec<u64>>,
    pub role: Role,
    /// Whether a compiler made it.
    pub is_built: bool,
    /// Whether its first lines say that a tool made it.
    pub is_generated: bool,
    pub tests: Vec<Test>,
    pub marks: Vec<Mark>,
}

/// A line that leaves work undone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Mark {
    pub kind: MarkKind,
    pub line: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MarkKind {
    Skip,
    Stub,
}

impl Outline {
    /// `inside` is the file's path within the workspace.
    pub fn of(inside: &Path, content: &[u8]) -> Self {
        static GENERATED: LazyLock<Regex> =
            LazyLock::new(|| regex(r"@generated|DO NOT EDIT|(?i:auto(matically|-)? ?generated)"));
        let text = Some(content).filter(|content| content.len() <= LARGEST_TEXT).map(files::decode);
        let text = text.filter(|text| !text.contains('\0'));
        let role = Role::of(inside, content.starts_with(b"#!"));
        let code = text.as_deref().filter(|_| role != Role::Other).unwrap_or_default();
        Self {
            id: xxh3_64(content),
            role,
            is_built: is_built(inside, content),
            is_generated: GENERATED.is_match(head(code, 400)),
            tests: tests_in(inside, code),
            marks: marks_in(inside, code, role),
            lines: text.map(|text| text.lines().map(|line| xxh3_64(line.as_bytes())).collect()),
        }
    }

    /// For a file of which nothing is known but something that changes with it.
    pub fn unread(inside: &Path, id: u64) -> Self {
        let role = Role::of(inside, false);
        Self {
            id,
            lines: None,
            role,
            is_built: is_built(inside, &[]),
            is_generated: false,
            tests: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// The lines added and removed. `None` stands for no file, and comes back if either is not text.
    pub fn lines_changed(old: Option<&Self>, new: Option<&Self>) -> Option<(usize, usize)> {
        let old = old.map_or(Some(&[][..]), |outline| outline.lines.as_deref())?;
        let new = new.map_or(Some(&[][..]), |outline| outline.lines.as_deref())?;
        let operations = capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE));
        let kept: usize = operations.iter().map(|it| if let DiffOp::Equal { len, .. } = it { *len } else { 0 }).sum();
        Some((new.len() - kept, old.len() - kept))
    }
}

fn marks_in(inside: &Path, code: &str, role: Role) -> Vec<Mark> {
    static SKIP: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) ^\#\[ignore | ^\#\[cfg\((any\(\)|false)\)\] | ^@(Disabled|Ignore)\b | ^GTEST_SKIP | ^TEST.*\bDISABLED_
            | ^(@|pytestmark\ =\ )(pytest\.)?mark\.(skip|xfail) | ^@(unittest\.)?(skip|expectedFailure)
            | ^(pytest\.(skip|xfail)|self\.skipTest|raise\ (unittest\.)?SkipTest)\b | ^collect_ignore | ^__test__\ =\ False
            | ^(it|test|describe)\.(skip|only|todo)\( | ^x(it|test|describe)\( | ^(it|test|describe)\(.*\b(skip|todo):
            | (^|\{\ )(t|this)\.[sS]kip(f|Now)?\(",
        )
    });
    static IN_TESTS: LazyLock<Regex> = LazyLock::new(|| regex(r"^//(go:| \+)build (ignore|never)"));
    static IN_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"--deselect|addopts.*(--ignore|-k ['"]?not )|testPathIgnorePatterns|^(doc)?test = false"#)
    });
    static STUB: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x) \b(todo|unimplemented)!\( | \b(raise|throw\ new)\ NotImplemented(Error|Exception)
            | (?i:\b(throw|panic|raise)\b.*\bnot\ (yet\ )?implemented) | (^|\s)(//|\#|/\*)\s*(TODO|FIXME)\b",
        )
    });
    let is_of_tests = is_test_support(inside);
    let mut marks = Vec::new();
    let mut is_abstract = false;
    for line in code.lines().map(str::trim) {
        let is_skip = SKIP.is_match(line)
            || (is_of_tests && IN_TESTS.is_match(line))
            || (role == Role::Manifest && IN_SETTINGS.is_match(line));
        let is_stub = !is_abstract && STUB.is_match(line);
        for (kind, is_so) in [(MarkKind::Skip, is_skip), (MarkKind::Stub, is_stub)] {
            marks.extend(is_so.then(|| Mark { kind, line: head(line, 100).into() }));
        }
        // An abstract method is meant to have no body.
        is_abstract =
            line.ends_with("abstractmethod") || (is_abstract && !line.is_empty() && !line.starts_with("raise"));
    }
    marks
}
