//! The protocol counts columns in UTF-16 units, and names files by URL.

use std::path::{Path, PathBuf};

use super::types::{Position, Url};

/// A text, and where the protocol's lines start in it.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    /// `text` has no `\r\n`.
    pub fn of(text: &'a str) -> Self {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes());
        Self { text, starts: std::iter::once(0).chain(ends.map(|end| end + 1)).collect() }
    }

    /// Counted from 0, without its end.
    pub fn line(&self, line: u32) -> Option<&'a str> {
        let start = *self.starts.get(line as usize)?;
        Some(&self.text[start..self.starts.get(line as usize + 1).map_or(self.text.len(), |next| next - 1)])
    }

    /// A position past the end of its line or of the text means that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(text) = self.line(line) else { return self.text.len() };
        let mut units = 0;
        let is_past = |(_, c): &(usize, char)| {
            units += c.len_utf16();
            units > character as usize
        };
        self.starts[line as usize] + text.char_indices().find(is_past).map_or(text.len(), |(at, _)| at)
    }

    pub fn position(&self, line: u32, byte: usize) -> Position {
        Position::new(line, self.line(line).map_or(0, |text| text[..byte].encode_utf16().count() as u32))
    }

    /// In characters, counted from 1.
    pub fn column(&self, position: Position) -> usize {
        self.text[self.offset(Position::new(position.line, 0))..self.offset(position)].chars().count() + 1
    }
}

pub fn url_of(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

pub fn path_of(url: &str) -> Option<PathBuf> {
    Url::parse(url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_utf16_units_both_ways() {
        let text = "a\n界🕯é = x\n";
        let lines = Lines::of(text);
        let x = text.find('x').unwrap();
        assert_eq!(lines.position(1, x - 2), Position::new(1, 7));
        assert_eq!((lines.offset(Position::new(1, 7)), lines.column(Position::new(1, 7))), (x, 7));
        assert_eq!(
            [(0, 99), (1, 2), (9, 0)].map(|(line, unit)| lines.offset(Position::new(line, unit))),
            [1, 5, text.len()]
        );
    }
}
