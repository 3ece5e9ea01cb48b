//! A command's output in bounded memory: its start, its end, and how to reach the rest.

use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use regex::Regex;

use super::finder::Finder;
use crate::base::text;

const PROGRESS_LINES: usize = 8;
const PROGRESS_BYTES: usize = 2048;

#[derive(Default)]
pub struct Capture {
    /// The most bytes that the model gets at once.
    limit: usize,
    /// The first `limit` bytes.
    head: Vec<u8>,
    /// At least the last `limit` bytes.
    tail: Vec<u8>,
    bytes: u64,
    newlines: u64,
    /// The bytes that [`Self::take_new`] has covered.
    taken: u64,
    /// Says where the whole output is, or why it is not anywhere.
    pub whereabouts: String,
    /// The URL of the artifact that has its start, if there is one.
    pub artifact: Option<String>,
    /// Each sees all that arrives.
    finders: Vec<Weak<Mutex<Finder>>>,
}

impl Capture {
    pub fn new(limit: usize) -> Self {
        Self { limit, ..Self::default() }
    }

    /// All output so far, if it is still whole and `more` bytes would take it past the limit.
    pub fn overflowing(&self, more: usize) -> Option<Vec<u8>> {
        (self.bytes <= self.limit as u64 && self.head.len() + more > self.limit).then(|| self.head.clone())
    }

    pub fn push(&mut self, chunk: &[u8]) {
        self.head.extend_from_slice(&chunk[..chunk.len().min(self.limit - self.head.len())]);
        if self.tail.len() > 2 * self.limit {
            self.tail.drain(..self.tail.len() - self.limit);
        }
        self.tail.extend_from_slice(chunk);
        self.bytes += chunk.len() as u64;
        self.newlines += newlines(chunk);
        self.finders.retain(|finder| finder.strong_count() > 0);
        for finder in self.finders.iter().filter_map(Weak::upgrade) {
            finder.lock().feed(chunk);
        }
    }

    /// Has `finder` see what arrives from now on, and with `from_start` what is still held.
    pub fn show_to(&mut self, finder: &Arc<Mutex<Finder>>, from_start: bool) {
        self.finders.push(Arc::downgrade(finder));
        if from_start {
            let mut finder = finder.lock();
            finder.look_at(&clean(&self.head));
            finder.feed(&self.tail);
        }
    }

    pub fn last_lines(&self) -> String {
        let text = clean(self.last(PROGRESS_BYTES));
        let start = text.rmatch_indices('\n').nth(PROGRESS_LINES - 1).map_or(0, |(at, _)| at + 1);
        text[start..].into()
    }

    /// As much of the end as is always held, whatever has been taken.
    pub fn end(&self) -> String {
        clean(self.last(self.limit))
    }

    /// The start and the end of all that has arrived, whatever has been taken.
    pub fn ends(&self) -> String {
        let after_head = (self.bytes - self.head.len() as u64).min(self.tail.len() as u64);
        clean(&[&self.head, self.last(after_head as usize)].concat())
    }

    /// What arrived since the last call, or the two ends of the output if that is too much.
    pub fn take_new(&mut self) -> String {
        let new = self.bytes - std::mem::replace(&mut self.taken, self.bytes);
        if new <= self.limit as u64 {
            return clean(self.last(new as usize));
        }
        // Cut at a line's end, unless lines are so long that much would be lost.
        let half = self.limit / 2;
        let slack = self.limit / 8;
        let head = &self.head[..half];
        let tail = self.last(half);
        let head_end = memchr::memrchr(b'\n', head).filter(|at| half - at <= slack).map(|at| at + 1);
        let tail_start = memchr::memchr(b'\n', &tail[..slack]).map(|at| at + 1);
        let head = &head[..head_end.unwrap_or_else(|| character_start(&self.head, half))];
        let tail = &tail[tail_start.unwrap_or_else(|| character_start(tail, 3))..];
        let omitted = self.bytes - (head.len() + tail.len()) as u64;
        let first = newlines(head) + 1;
        let last = self.newlines - newlines(tail) + u64::from(tail_start.is_none());
        let lines = if first == last { format!("line {first}") } else { format!("lines {first}-{last}") };
        format!("{}\n[{omitted} bytes omitted from {lines}. {}]\n{}", clean(head), self.whereabouts, clean(tail))
    }

    fn last(&self, bytes: usize) -> &[u8] {
        &self.tail[self.tail.len().saturating_sub(bytes)..]
    }
}

fn newlines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn character_start(bytes: &[u8], within: usize) -> usize {
    (within - 3..=within).rfind(|&at| bytes[at] & 0xc0 != 0x80).unwrap_or(within)
}

/// The text that a terminal would be left showing: no escape sequences, and the last state of a redrawn line.
pub fn clean(bytes: &[u8]) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])").expect("a valid pattern")
    });
    let mut text = String::from_utf8_lossy(bytes);
    if text.contains('\x1b') {
        // Moving to the first column is a carriage return by another name.
        let returns = text.replace("\x1b[G", "\r").replace("\x1b[1G", "\r");
        text = ESCAPES.replace_all(&returns, "").into_owned().into();
    }
    let mut shown = String::with_capacity(text.len());
    for line in text.lines() {
        for character in line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default().chars() {
            match character {
                '\x08' if !shown.ends_with('\n') => drop(shown.pop()),
                '\x07' | '\x08' => {}
                _ => shown.push(character),
            }
        }
        shown.push('\n');
    }
    text::inert(shown.strip_suffix('\n').unwrap_or_default()).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_effects_are_resolved() {
        for (raw, shown) in [
            ("\x1b[1;31mred\x1b(B\x1b[m\r\n", "red"),
            ("10%\r55%\r100%\r\nnext\n", "100%\nnext"),
            ("a\x1b[2K\x1b[1Gb\n", "b"),
            ("\x1b]0;title\x07\x1b]8;;url\x1b\\link", "link"),
            ("a\n\x08|\x08/\x08done\0", "a\ndone␀"),
        ] {
            assert_eq!(clean(raw.as_bytes()), shown);
        }
    }

    #[test]
    fn the_cut_is_the_same_however_the_output_arrives() {
        let output = "界".repeat(2000);
        for size in [1, 7, 1024, 6000] {
            let mut capture = Capture::new(1024);
            for chunk in output.as_bytes().chunks(size) {
                capture.push(chunk);
            }
            let ends = "界".repeat(170);
            assert_eq!(capture.take_new(), format!("{ends}\n[4980 bytes omitted from line 1. ]\n{ends}"));
        }
    }
}
