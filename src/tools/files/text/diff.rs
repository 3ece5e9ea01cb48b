//! What changed between two texts: in unified form for people, and with line numbers for the model.

use std::borrow::Cow;
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag};

use crate::base::text::{counted, head};

/// After this the rest is reported as replaced whole, which is coarser but still true.
const TIME_LIMIT: Duration = Duration::from_millis(500);
const CONTEXT: usize = 3;
const MOST_PLACES: usize = 20;
pub const ROW_BYTES: usize = 400;

pub fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

pub fn compare<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + TIME_LIMIT))
}

/// A line without its end, cut to a length that suits a report.
pub fn clipped(line: &str) -> Cow<'_, str> {
    let line = line.trim_end_matches('\n');
    if line.len() <= ROW_BYTES { line.into() } else { format!("{}…", head(line, ROW_BYTES)).into() }
}

/// How many rows of each run of lines a report shows. A longer run loses its middle.
#[derive(Clone, Copy)]
pub struct Extent {
    /// On each side of a change.
    context: usize,
    /// A few are enough to show that they were the right ones.
    removed: usize,
    added: usize,
}

impl Extent {
    pub const AMPLE: Self = Self { context: CONTEXT, removed: 8, added: 60 };
    pub const EDGES: Self = Self { context: 1, removed: 2, added: 2 };
}

/// Lines that were all kept (` `), removed (`-`) or added (`+`).
struct Run<'a> {
    sign: char,
    /// How many lines of each text come before.
    old: usize,
    new: usize,
    lines: Vec<&'a str>,
}

pub struct Diff<'a> {
    hunks: Vec<Vec<Run<'a>>>,
}

impl<'a> Diff<'a> {
    pub fn new(old: &'a str, new: &'a str) -> Self {
        let old = lines(old);
        let new = lines(new);
        let mut hunks = Vec::new();
        for group in similar::group_diff_ops(compare(&old, &new), CONTEXT) {
            let mut runs = Vec::new();
            for (tag, removed, added) in group.iter().map(DiffOp::as_tag_tuple) {
                let run =
                    |sign, lines: &[&'a str]| Run { sign, old: removed.start, new: added.start, lines: lines.into() };
                if tag == DiffTag::Equal {
                    runs.push(run(' ', &new[added.clone()]));
                } else {
                    runs.extend([run('-', &old[removed.clone()]), run('+', &new[added.clone()])]);
                }
            }
            hunks.push(runs);
        }
        Self { hunks }
    }

    pub fn count(&self, sign: char) -> usize {
        self.hunks.iter().flatten().filter(|run| run.sign == sign).map(|run| run.lines.len()).sum()
    }

    /// The hunks in unified form, as far as they fit in `limit` bytes, and whether that is all of them.
    pub fn unified(&self, limit: usize) -> (String, bool) {
        let mut text = String::new();
        for runs in &self.hunks {
            let mut body = String::new();
            let mut old = 0;
            let mut new = 0;
            let mut fits = true;
            for (sign, line) in runs.iter().flat_map(|run| run.lines.iter().map(|line| (run.sign, line))) {
                fits = text.len() + body.len() + line.len() < limit;
                if !fits {
                    break;
                }
                let ending = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                body += &format!("{sign}{line}{ending}");
                old += usize::from(sign != '+');
                new += usize::from(sign != '-');
            }
            if !body.is_empty() {
                let span = |before: usize, count: usize| format!("{},{count}", before + count.min(1));
                text += &format!("@@ -{} +{} @@\n{body}", span(runs[0].old, old), span(runs[0].new, new));
            }
            if !fits {
                return (text, false);
            }
        }
        (text, true)
    }

    /// A row that says which lines of the new text are new, and how many were removed.
    pub fn places(&self) -> String {
        let span = |run: &Run| match run.lines.len() {
            1 => (run.new + 1).to_string(),
            count => format!("{}-{}", run.new + 1, run.new + count),
        };
        let added = self.hunks.iter().flatten().filter(|run| run.sign == '+' && !run.lines.is_empty());
        let mut spans: Vec<_> = added.take(MOST_PLACES + 1).map(span).collect();
        if let Some(last) = spans.get_mut(MOST_PLACES) {
            *last = "…".into();
        }
        let counts = format!("+{} -{}", self.count('+'), self.count('-'));
        if spans.is_empty() {
            return format!("\nChanged ({counts}).");
        }
        format!("\nChanged ({counts}). New lines: {}", spans.join(", "))
    }

    /// Rows numbered as in the new text.
    pub fn numbered(&self, extent: Extent, limit: usize) -> String {
        let mut text = String::new();
        for (index, runs) in self.hunks.iter().enumerate() {
            if index > 0 {
                text += "\n…";
            }
            for (position, run) in runs.iter().enumerate() {
                let length = run.lines.len();
                let middle = |kept: usize| if length > kept + 1 { kept / 2..length - kept / 2 } else { 0..0 };
                let hidden = match run.sign {
                    '-' => middle(extent.removed),
                    '+' => middle(extent.added),
                    _ if position == 0 => 0..length.saturating_sub(extent.context),
                    _ if position == runs.len() - 1 => extent.context..length,
                    _ => middle(2 * extent.context),
                };
                for (offset, line) in run.lines.iter().enumerate() {
                    let number = run.new + offset + 1;
                    if text.len() >= limit {
                        return format!("{text}\n[The changes from line {} on are not shown.]", run.new + 1);
                    } else if hidden.contains(&offset) {
                        let is_outer = run.sign == ' ' && (position == 0 || position == runs.len() - 1);
                        if offset == hidden.start && !is_outer {
                            text += &format!("\n{}… {}", run.sign, counted(hidden.len(), "more line"));
                        }
                    } else if run.sign == '-' {
                        text += &format!("\n-{}", clipped(line));
                    } else {
                        text += &format!("\n{}{number}:{}", run.sign, clipped(line));
                    }
                }
            }
        }
        text
    }
}
