//! Looking for a line in output that arrives in pieces.

use regex::Regex;

use super::capture::clean;

/// Of a line without an end, only this much is kept for the next piece.
const LONGEST_LINE: usize = 16 << 10;

#[derive(Clone)]
pub struct Finder {
    pattern: Regex,
    /// A terminal's echo of what was typed, which is not the program's word.
    echoes: Vec<String>,
    unfinished: Vec<u8>,
    /// The first line that matched.
    pub found: Option<String>,
}

impl Finder {
    pub fn new(pattern: Regex, echoes: Vec<String>) -> Self {
        Self { pattern, echoes, unfinished: Vec::new(), found: None }
    }

    pub fn feed(&mut self, piece: &[u8]) {
        if self.found.is_some() {
            return;
        }
        self.unfinished.extend_from_slice(piece);
        // The unfinished line counts too, since a prompt never gets an end.
        self.look_at(&clean(&self.unfinished));
        let line_start = memchr::memrchr(b'\n', &self.unfinished).map_or(0, |at| at + 1);
        self.unfinished.drain(..line_start.max(self.unfinished.len().saturating_sub(LONGEST_LINE)));
    }

    /// For text that is not part of the stream.
    pub fn look_at(&mut self, text: &str) {
        let is_echo = |line: &str| self.echoes.iter().any(|echo| echo == line.trim_end());
        if self.found.is_none() {
            self.found = text.lines().find(|line| self.pattern.is_match(line) && !is_echo(line)).map(str::to_owned);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_found_however_it_arrives_and_is_coloured() {
        let output = b"$ echo ready\nal\x1b[1mready\r\n\x1b[32mready\x1b[m on 80";
        let pattern = Regex::new(r"(^|\s)ready( on 80|$)").unwrap();
        for size in [1, 5, 100] {
            let mut finder = Finder::new(pattern.clone(), vec!["$ echo ready".into()]);
            for piece in output.chunks(size) {
                finder.feed(piece);
            }
            assert!(finder.found.unwrap().starts_with("ready"), "{size}");
        }
    }
}
