//! Searching one text, of any size and with lines of any length, in bounded memory.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, bail, ensure};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};
use tokio_util::sync::CancellationToken;

use crate::tools::files::output::OUTPUT_LIMIT;
use crate::tools::files::paths::selector::Selector;
use crate::tools::files::text::document::{DOCUMENT_LIMIT, decode};
use crate::tools::files::text::encoding::{without_cut_end, without_cut_start};

const ROW_BYTES: usize = 512;
/// A longer line of a stream is searched in pieces, each of which repeats the end of the one before.
const PIECE: usize = 1 << 20;
const OVERLAP: usize = 16 << 10;

#[derive(Clone)]
pub struct Pattern {
    matcher: RegexMatcher,
    spans_lines: bool,
}

impl Pattern {
    /// What is no regular expression, such as `call(`, is taken as plain text, with a note that says so.
    pub fn new(pattern: &str, case_sensitive: bool, multiline: bool, notes: &mut Vec<String>) -> Result<Self> {
        ensure!(!pattern.is_empty(), "The pattern is empty. To list files, use glob.");
        let spans_lines = multiline || pattern.contains('\n') || pattern.replace(r"\\", "").contains(r"\n");
        let mut builder = RegexMatcherBuilder::new();
        builder.case_insensitive(!case_sensitive).multi_line(true).dot_matches_new_line(multiline).crlf(true);
        builder.line_terminator((!spans_lines).then_some(b'\n'));
        let matcher = match builder.build(pattern) {
            Ok(matcher) => matcher,
            Err(error) => {
                let error = error.to_string();
                let reason = error.rsplit("error: ").next().unwrap_or(&error);
                if reason.contains("not supported") || reason.contains("limit") {
                    bail!("Cannot use this pattern: {reason}. Rewrite it more simply.");
                }
                notes.push(format!("[The pattern is not a regular expression ({reason}), so it was taken as text.]"));
                builder.fixed_strings(true).build(pattern)?
            }
        };
        Ok(Self { matcher, spans_lines })
    }
}

/// The lines that are shown around a match.
#[derive(Clone, Copy)]
pub struct Context {
    pub before: usize,
    pub after: usize,
}

impl Context {
    /// As in omp.
    pub const USUAL: Self = Self { before: 1, after: 3 };
    pub const NONE: Self = Self { before: 0, after: 0 };
}

/// What a search is to find out about each text.
#[derive(Clone, Copy)]
pub enum Goal {
    Rows {
        most_matches: usize,
        context: Context,
    },
    /// Whether there is a match at all.
    Presence,
    Count,
}

impl Goal {
    fn context(self) -> Context {
        match self {
            Self::Rows { context, .. } => context,
            Self::Presence | Self::Count => Context::NONE,
        }
    }
}

#[derive(Clone)]
pub struct Row {
    pub line: usize,
    pub is_match: bool,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct Hits {
    pub rows: Vec<Row>,
    pub matches: usize,
    /// The line on which each match among the rows starts.
    pub starts: Vec<usize>,
    /// The line of the first match that was left out.
    pub more_from: Option<usize>,
    /// The line and byte at which the first shortened match is shown.
    pub clipped: Option<(usize, usize)>,
    pub bytes: usize,
}

impl Hits {
    /// Leaves out the match on `line`, those after it, and their context.
    pub fn cut_at(&mut self, line: usize, context: Context) {
        self.rows.retain(|row| row.line < line);
        let last_match = self.rows.iter().rfind(|row| row.is_match).map_or(0, |row| row.line);
        self.rows.retain(|row| row.line <= last_match + context.after);
        self.starts.retain(|start| *start < line);
        self.matches = self.starts.len();
        self.clipped = self.clipped.filter(|(clipped, _)| *clipped < line);
        self.more_from = Some(line);
    }
}

pub struct Search<'a> {
    pattern: Pattern,
    searcher: Searcher,
    goal: Goal,
    cancel: &'a CancellationToken,
}

impl<'a> Search<'a> {
    pub fn new(pattern: &Pattern, goal: Goal, cancel: &'a CancellationToken) -> Self {
        let Context { before, after } = goal.context();
        let mut builder = SearcherBuilder::new();
        builder.before_context(before).after_context(after).multi_line(pattern.spans_lines);
        Self { pattern: pattern.clone(), searcher: builder.bom_sniffing(false).build(), goal, cancel }
    }

    pub fn spans_lines(&self) -> bool {
        self.pattern.spans_lines
    }

    pub fn text(&mut self, text: &str, selector: &Selector) -> Result<Hits> {
        let matcher = &self.pattern.matcher;
        let folds = &RefCell::default();
        let mut collector =
            Collector { matcher, selector, folds, goal: self.goal, last_start: 0, hits: Hits::default() };
        self.searcher.search_slice(matcher, text.as_bytes(), &mut collector)?;
        Ok(collector.hits)
    }

    pub fn stream(&mut self, input: impl Read, selector: &Selector) -> Result<Hits> {
        ensure!(
            !self.pattern.spans_lines,
            "a pattern that spans lines needs text of at most {} MiB",
            DOCUMENT_LIMIT >> 20
        );
        let matcher = &self.pattern.matcher;
        let folds = &RefCell::default();
        let mut collector =
            Collector { matcher, selector, folds, goal: self.goal, last_start: 0, hits: Hits::default() };
        let input = BufReader::with_capacity(64 << 10, input);
        let folder =
            LongLineFolder { input, folds, cancel: self.cancel, given: 0, column: 0, piece: 0, tail: vec![], due: 0 };
        self.searcher.search_reader(matcher, folder, &mut collector)?;
        Ok(collector.hits)
    }
}

/// Where a piece of a broken line starts: in what the searcher reads, and in the line.
struct Fold {
    at: u64,
    column: usize,
}

/// Breaks over-long lines, since the searcher holds a whole line at a time.
struct LongLineFolder<'a, R> {
    input: R,
    folds: &'a RefCell<Vec<Fold>>,
    cancel: &'a CancellationToken,
    given: u64,
    /// Bytes of the present line, and of its present piece, that have been read.
    column: usize,
    piece: usize,
    /// The last bytes read of the present line.
    tail: Vec<u8>,
    /// How much of the end of `tail` has yet to be repeated.
    due: usize,
}

impl<R: BufRead> Read for LongLineFolder<'_, R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_cancelled() {
            return Err(io::Error::other("cancelled"));
        }
        let count = if self.due > 0 {
            let count = (&self.tail[self.tail.len() - self.due..]).read(output)?;
            self.due -= count;
            count
        } else if self.piece == PIECE {
            self.folds.borrow_mut().push(Fold { at: self.given + 1, column: self.column - self.tail.len() });
            self.piece = 0;
            self.due = self.tail.len();
            b"\n".as_slice().read(output)?
        } else {
            let count = self.input.by_ref().take((PIECE - self.piece) as u64).read(output)?;
            let start = memchr::memrchr(b'\n', &output[..count]).map_or(0, |at| at + 1);
            if start > 0 {
                self.column = 0;
                self.piece = 0;
                self.tail.clear();
            }
            self.column += count - start;
            self.piece += count - start;
            self.tail.extend_from_slice(&output[start..count]);
            self.tail.drain(..self.tail.len().saturating_sub(OVERLAP));
            count
        };
        self.given += count as u64;
        Ok(count)
    }
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    selector: &'a Selector,
    folds: &'a RefCell<Vec<Fold>>,
    goal: Goal,
    /// The line of the latest match, which the next piece of a broken line may match again.
    last_start: usize,
    hits: Hits,
}

impl Collector<'_> {
    /// The true line of what the searcher found at `offset`, and how far into that line it starts.
    fn place(&self, line: Option<u64>, offset: u64) -> (usize, usize) {
        let folds = self.folds.borrow();
        let earlier = &folds[..folds.partition_point(|fold| fold.at <= offset)];
        let column = earlier.last().filter(|fold| fold.at == offset).map_or(0, |fold| fold.column);
        (line.unwrap_or(1) as usize - earlier.len(), column)
    }

    /// Where the match starts. The edges of a piece are not those of the line, so `^` and `$` must not count there.
    fn match_start(&self, found: &SinkMatch, column: usize) -> Option<usize> {
        let bytes = found.bytes();
        let end = found.absolute_byte_offset() + found.bytes().len() as u64;
        let is_cut = self.folds.borrow().binary_search_by_key(&end, |fold| fold.at).is_ok();
        let span = self.matcher.find_at(bytes, usize::from(column > 0)).ok().flatten();
        if column == 0 && !is_cut {
            return Some(span.map_or(0, |span| span.start()));
        }
        span.map(|span| span.start()).filter(|start| !is_cut || start + OVERLAP <= bytes.len())
    }

    /// Adds the part of a line around `focus`.
    fn add(&mut self, (line, column): (usize, usize), bytes: &[u8], focus: Option<usize>) {
        let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let start = focus.unwrap_or(0).saturating_sub(ROW_BYTES / 4).min(bytes.len().saturating_sub(ROW_BYTES));
        let mut part = &bytes[start..];
        let mut marks = ["", ""];
        if start + column > 0 {
            part = without_cut_start(part);
            marks[0] = "…";
        }
        // Much context gets narrower rows, so that it leaves room for its match.
        let context_width = ROW_BYTES.min(OUTPUT_LIMIT / 4 / self.goal.context().after.max(1));
        let width = if focus.is_some() { ROW_BYTES } else { context_width };
        if part.len() > width {
            part = without_cut_end(&part[..width]);
            marks[1] = "…";
        }
        if focus.is_some() && marks != ["", ""] {
            self.hits.clipped.get_or_insert((line, column + start + 1));
        }
        self.hits.bytes += part.len() + "*1000000:……\n".len();
        self.hits.rows.push(Row { line, is_match: focus.is_some(), text: marks.join(&decode(part)) });
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        let (first, column) = self.place(found.line_number(), found.absolute_byte_offset());
        if first == self.last_start || !self.selector.includes(first) {
            return Ok(true);
        }
        let Some(start) = self.match_start(found, column) else { return Ok(true) };
        self.last_start = first;
        let Goal::Rows { most_matches, context } = self.goal else {
            self.hits.matches += 1;
            return Ok(matches!(self.goal, Goal::Count));
        };
        self.hits.rows.pop_if(|row| row.line == first);
        for (index, bytes) in found.lines().enumerate() {
            let is_full = self.hits.matches > 0 && self.hits.bytes > OUTPUT_LIMIT / 2;
            if is_full || (index == 0 && self.hits.matches == most_matches) {
                self.hits.cut_at(first + index, context);
                return Ok(false);
            }
            if index == 0 {
                self.hits.matches += 1;
                self.hits.starts.push(first);
            }
            self.add((first + index, column), bytes, Some(if index == 0 { start } else { 0 }));
        }
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        let (line, column) = self.place(context.line_number(), context.absolute_byte_offset());
        if column == 0 && self.selector.includes(line) {
            self.add((line, column), context.bytes(), None);
        }
        Ok(true)
    }
}
