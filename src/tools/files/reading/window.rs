//! Numbered rows from text of any size, in memory that depends only on the rows shown.

use std::io::{BufRead, Read};

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::base::text::counted;
use crate::tools::files::output::{LINE_BYTES, OUTPUT_LIMIT, cancelled};
use crate::tools::files::paths::selector::{Selector, Span};
use crate::tools::files::text::document::decode;
use crate::tools::files::text::encoding::{without_cut_end, without_cut_start};

/// Lines that come with a single closed range, as in omp.
const LINES_BEFORE: usize = 1;
const LINES_AFTER: usize = 3;
/// How far past the rows shown the lines are counted.
const COUNTED_BYTES: u64 = 64 << 20;

pub struct Window {
    /// The rows and any footer.
    pub text: String,
    pub summary: String,
    /// The first and last line of each unbroken run of rows.
    pub runs: Vec<[usize; 2]>,
    /// Whether those are all the lines that there are.
    pub is_whole: bool,
    /// Whether the rows had no other bytes than UTF-8.
    pub is_utf8: bool,
}

/// `name` is what the footer tells the model to read next. An open range gets `default_lines`.
pub fn window(
    input: impl BufRead,
    name: &str,
    selector: &Selector,
    default_lines: usize,
    cancel: &CancellationToken,
) -> Result<Window> {
    let mut reader = Lines { input, passed: 0, cancel };
    let name = if selector.raw { format!("{name}:raw") } else { name.into() };
    let (offset, width) = selector.offset.map_or((0, LINE_BYTES), |offset| (offset, OUTPUT_LIMIT - LINE_BYTES));
    let mut rows = Vec::new();
    let mut bytes = 0;
    let mut runs: Vec<[usize; 2]> = Vec::new();
    let mut is_utf8 = true;
    'spans: for [first, last] in extents(selector, default_lines) {
        reader.pass_to(first - 1)?;
        while reader.passed < last {
            let Some(piece) = reader.next(offset, width)? else { break 'spans };
            let number = reader.passed;
            is_utf8 &= piece.is_utf8;
            let mut row = if selector.raw { piece.text } else { format!("{number}:{}", piece.text) };
            if piece.remaining > 0 {
                row += &format!("… [{} more bytes; read {name}:{number}@{}]", piece.remaining, piece.end + 1);
            }
            bytes += row.len() + 1;
            if bytes > OUTPUT_LIMIT && !rows.is_empty() {
                break 'spans;
            }
            match runs.last_mut() {
                Some([_, last]) if *last + 1 == number => *last = number,
                previous => {
                    rows.extend(previous.map(|_| "…".to_owned()));
                    runs.push([number, number]);
                }
            }
            rows.push(row);
        }
    }
    let mut rest = Lines { input: reader.input.take(COUNTED_BYTES), passed: reader.passed, cancel };
    rest.pass_to(usize::MAX)?;
    let total = rest.passed;
    let about = if rest.input.limit() == 0 { "at least " } else { "" };
    let Some(&[_, last]) = runs.last() else {
        let text = match total {
            0 => "[Empty.]".into(),
            _ => format!("[There is no such line. The last is {name}:{total}]"),
        };
        let summary = format!("nothing shown of {}", counted(total, "line"));
        return Ok(Window { text, summary, runs, is_whole: total == 0, is_utf8 });
    };
    let shown: Vec<_> = runs.iter().map(|[first, last]| format!("{first}-{last}")).collect();
    let mut summary = format!("lines {} of {about}{total}", shown.join(", "));
    if let Some(offset) = selector.offset {
        summary = format!("line {last} of {about}{total}, from byte {}", offset + 1);
        rows.push(format!("\n[Showing {summary}.]"));
        // Part of a line must not pass for a newer reading of all of it.
        runs.clear();
    } else if runs == [[1, total]] {
        summary = counted(total, "line");
    } else if last < total {
        rows.push(format!("\n[Showing {summary}. Continue with {name}:{}]", last + 1));
    } else {
        rows.push(format!("\n[Showing {summary}.]"));
    }
    Ok(Window { text: rows.join("\n"), summary, is_whole: runs == [[1, total]], runs, is_utf8 })
}

fn extents(selector: &Selector, default_lines: usize) -> Vec<[usize; 2]> {
    match selector.spans[..] {
        [] => vec![[1, default_lines]],
        [Span { first, last: Some(last) }] if !selector.raw && selector.offset.is_none() => {
            vec![[first.saturating_sub(LINES_BEFORE).max(1), last + LINES_AFTER]]
        }
        ref spans => {
            spans.iter().map(|span| [span.first, span.last.unwrap_or(span.first + default_lines - 1)]).collect()
        }
    }
}

struct Lines<'a, R> {
    input: R,
    passed: usize,
    cancel: &'a CancellationToken,
}

/// Part of a line, with the offset at which it ends and the bytes after that.
struct Piece {
    text: String,
    is_utf8: bool,
    end: usize,
    remaining: usize,
}

impl<R: BufRead> Lines<'_, R> {
    fn buffer(&mut self) -> Result<&[u8]> {
        if self.cancel.is_cancelled() { Err(cancelled()) } else { Ok(self.input.fill_buf()?) }
    }

    /// Goes on until `lines` lines have been passed in all, or the input ends.
    fn pass_to(&mut self, lines: usize) -> Result<()> {
        let mut is_inside_line = false;
        while self.passed < lines {
            let wanted = lines - self.passed;
            let buffer = self.buffer()?;
            let Some(&last) = buffer.last() else {
                self.passed += usize::from(is_inside_line);
                break;
            };
            let breaks = || memchr::memchr_iter(b'\n', buffer);
            let count = breaks().count().min(wanted);
            let used = (count == wanted).then(|| breaks().nth(wanted - 1)).flatten().map_or(buffer.len(), |at| at + 1);
            is_inside_line = last != b'\n';
            self.passed += count;
            self.input.consume(used);
        }
        Ok(())
    }

    /// Passes up to `limit` bytes of the present line, but not its end, and returns how many.
    fn pass_bytes(&mut self, limit: usize) -> Result<usize> {
        let mut passed = 0;
        loop {
            let buffer = self.buffer()?;
            let step = memchr::memchr(b'\n', buffer).unwrap_or(buffer.len()).min(limit - passed);
            if step == 0 {
                return Ok(passed);
            }
            self.input.consume(step);
            passed += step;
        }
    }

    /// About `width` bytes of the next line, from `offset` on.
    fn next(&mut self, offset: usize, width: usize) -> Result<Option<Piece>> {
        if self.buffer()?.is_empty() {
            return Ok(None);
        }
        let start = self.pass_bytes(offset)?;
        let mut bytes = Vec::new();
        self.input.by_ref().take(width as u64).read_until(b'\n', &mut bytes)?;
        let mut remaining = 0;
        if bytes.pop_if(|byte| *byte == b'\n').is_none() {
            remaining = self.pass_bytes(usize::MAX)?;
            self.input.skip_until(b'\n')?;
        }
        self.passed += 1;
        let length = bytes.len() + remaining;
        let bytes = if remaining == 0 { bytes.strip_suffix(b"\r").unwrap_or(&bytes) } else { without_cut_end(&bytes) };
        let remaining = if remaining == 0 { 0 } else { length - bytes.len() };
        let shown = if offset == 0 { bytes } else { without_cut_start(bytes) };
        Ok(Some(Piece {
            text: decode(shown),
            is_utf8: str::from_utf8(shown).is_ok(),
            end: start + bytes.len(),
            remaining,
        }))
    }
}
