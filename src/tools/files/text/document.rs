//! A text file as the model sees it, and the way back to its bytes.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr;

use super::diff;
use super::encoding::{self, Decoding};

/// The largest file that is held in memory, and so the largest that can be edited.
pub const DOCUMENT_LIMIT: u64 = 16 << 20;
const LINE_LIMIT: usize = 1_000_000;
/// How much of a file is examined to tell text from binary data.
const SNIFFED: u64 = 8 << 10;

#[derive(Clone, Default)]
pub struct Document {
    /// With `\n` line ends and no byte order mark.
    pub text: String,
    /// What follows the mark, where that differs from `text`. UTF-16 and a detected encoding are held as UTF-8.
    raw: Option<Vec<u8>>,
    /// The encoding that a byte order mark names.
    mark: Option<&'static Encoding>,
    /// The encoding that a file without a mark was found to be in, unless that is UTF-8 or Windows-1252.
    detected: Option<&'static Encoding>,
    /// Whether every line ends in a lone `\r`, which is held as `\n`.
    is_cr_only: bool,
}

/// What a regular file turns out to hold.
pub enum Content {
    Text(Document),
    /// Text that cannot be held whole, or cannot be written back as it was.
    Stream,
    /// With its first bytes.
    Binary(Vec<u8>),
}

impl Content {
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        // Opening a pipe or a device can wait forever.
        if !metadata.is_file() {
            let kind = if metadata.is_dir() { "a directory" } else { "a device, pipe or socket" };
            return Err(io::Error::other(format!("it is {kind}, not a regular file")));
        }
        Self::of_regular(path)
    }

    /// For a path that is known to be a regular file.
    pub fn of_regular(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let mut bytes = Vec::with_capacity(SNIFFED as usize);
        let may_have_more = file.by_ref().take(SNIFFED).read_to_end(&mut bytes)? as u64 == SNIFFED;
        if is_binary(&bytes) {
            return Ok(Self::Binary(bytes));
        }
        if may_have_more {
            let length = file.metadata()?.len();
            if length > DOCUMENT_LIMIT {
                return Ok(Self::Stream);
            }
            // With room to spare, the end is found without growing the buffer.
            bytes.reserve(length as usize);
            file.take(DOCUMENT_LIMIT).read_to_end(&mut bytes)?;
        }
        let has_many_lines = bytes.len() > LINE_LIMIT && memchr::memchr_iter(b'\n', &bytes).count() > LINE_LIMIT;
        let fits = bytes.len() as u64 <= DOCUMENT_LIMIT && !has_many_lines;
        Ok(fits.then(|| Document::parse(bytes)).flatten().map_or(Self::Stream, Self::Text))
    }
}

pub fn is_binary(bytes: &[u8]) -> bool {
    let start = &bytes[..bytes.len().min(SNIFFED as usize)];
    let is_utf16 = Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8);
    let has_nul = if is_utf16 { start.chunks(2).any(|unit| unit == [0, 0]) } else { memchr(0, start).is_some() };
    has_nul || start.starts_with(b"%PDF-")
}

/// A file of any size, without its byte order mark and with UTF-16 turned into UTF-8.
pub fn stream(path: &Path) -> io::Result<impl Read + use<>> {
    Ok(transcoded(File::open(path)?))
}

pub fn transcoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Bytes that are not UTF-8 appear as Windows-1252, in which every byte has a character of its own to come back from.
pub fn decode(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.push_str(&WINDOWS_1252.decode_without_bom_handling(chunk.invalid()).0);
    }
    text
}

impl Document {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = || format!("Cannot edit {}", path.display());
        match Content::of(path).with_context(failed)? {
            Content::Text(document) => Ok(document),
            Content::Stream => {
                bail!(
                    "{}: it is over {} MiB or a million lines, or is damaged UTF-16. Use bash.",
                    failed(),
                    DOCUMENT_LIMIT >> 20
                )
            }
            Content::Binary(_) => bail!("{}: it is binary, or UTF-16 without a byte order mark.", failed()),
        }
    }

    fn parse(mut bytes: Vec<u8>) -> Option<Self> {
        let (mark, length) = Encoding::for_bom(&bytes).unzip();
        bytes.drain(..length.unwrap_or(0));
        if let Some(utf16) = mark.filter(|encoding| *encoding != UTF_8) {
            bytes = utf16.decode_without_bom_handling_and_without_replacement(&bytes)?.into_owned().into();
        }
        let is_cr_only = !bytes.contains(&b'\n') && bytes.contains(&b'\r');
        if is_cr_only {
            bytes = swapped(&bytes, b'\r', b'\n');
        }
        let document = Self { mark, is_cr_only, ..Self::from_body(bytes) };
        if document.is_legacy()
            && let Some((detected, text)) = encoding::detect(document.body())
        {
            return Some(Self { detected: Some(detected), is_cr_only, ..Self::from_body(text.into()) });
        }
        Some(document)
    }

    /// `None` for UTF-8.
    pub fn decoding(&self) -> Option<Decoding> {
        match (self.mark, self.detected) {
            (Some(marked), _) if marked != UTF_8 => Some(Decoding::Marked(marked)),
            (_, Some(detected)) => Some(Decoding::Detected(detected)),
            _ if self.is_legacy() => Some(Decoding::Fallback),
            _ => str::from_utf8(self.body()).is_err().then_some(Decoding::StrayBytes),
        }
    }

    /// A document that is saved as exactly `content`.
    pub fn verbatim(content: String) -> Self {
        Self::parse(content.into()).expect("UTF-8 never starts with the mark of UTF-16")
    }

    /// Stands for what a file that is not [`Content::Text`] holds, so that whoever approves a write sees what is lost.
    pub fn opaque() -> Self {
        Self::verbatim("(binary or very large content)\n".into())
    }

    fn from_body(body: Vec<u8>) -> Self {
        let raw = match String::from_utf8(body) {
            Ok(text) if memchr(b'\r', text.as_bytes()).is_none() => return Self { text, ..Self::default() },
            Ok(text) => text.into_bytes(),
            Err(error) => error.into_bytes(),
        };
        Self { text: decode(&raw).replace("\r\n", "\n"), raw: Some(raw), ..Self::default() }
    }

    fn body(&self) -> &[u8] {
        self.raw.as_deref().unwrap_or(self.text.as_bytes())
    }

    pub fn bytes(&self) -> Cow<'_, [u8]> {
        let body = if self.is_cr_only { swapped(self.body(), b'\n', b'\r').into() } else { Cow::from(self.body()) };
        match self.mark {
            None => match self.detected {
                Some(detected) => detected.encode(&decode(&body)).0.into_owned().into(),
                None => body,
            },
            Some(encoding) if encoding == UTF_8 => ["\u{feff}".as_bytes(), &body].concat().into(),
            Some(encoding) => {
                let order = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
                "\u{feff}".encode_utf16().chain(decode(&body).encode_utf16()).flat_map(order).collect()
            }
        }
    }

    pub fn lines(&self) -> Vec<&str> {
        self.text.split_terminator('\n').collect()
    }

    /// Replaces ordered, disjoint ranges of lines, counted from 0. Each replacement is whole lines with their `\n`.
    pub fn splice_lines(&self, edits: &[(Range<usize>, &str)]) -> Result<Self> {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            // Lend the last line an end, so that it is like any other, and take the last end away afterwards.
            let end = self.text.len();
            let edited = self.splice(&[(end..end, "\n")])?.splice_lines(edits)?;
            return edited.splice(&[(edited.text.len().saturating_sub(1)..edited.text.len(), "")]);
        }
        let starts = line_starts(&self.text);
        let edits = edits.iter().map(|(lines, new)| (starts[lines.start]..starts[lines.end], *new));
        self.splice(&edits.collect::<Vec<_>>())
    }

    /// Replaces ordered, disjoint ranges of `text`. Whatever a replacement merely repeats keeps its bytes too.
    pub fn splice(&self, edits: &[(Range<usize>, &str)]) -> Result<Self> {
        let body = self.body();
        let is_legacy = self.is_legacy();
        let mut spliced = Vec::with_capacity(body.len());
        let mut cursor = Cursor { text: &self.text, body, in_text: 0, in_body: 0 };
        let mut next_break = None;
        for (range, new) in edits.iter().flat_map(|(range, new)| self.narrow(range.clone(), new)) {
            spliced.extend_from_slice(cursor.advance(range.start));
            // New lines end as the line that they start in does, or else as the last one.
            if next_break.is_none_or(|at| at < cursor.in_body) {
                next_break =
                    Some(memchr::memchr(b'\n', &body[cursor.in_body..]).map_or(usize::MAX, |n| cursor.in_body + n));
            }
            let mut new = Cow::from(new);
            if new.contains('\n') {
                let at = next_break.filter(|at| *at < body.len()).or_else(|| memchr::memrchr(b'\n', body));
                if at.is_some_and(|at| body[..at].ends_with(b"\r")) {
                    new = new.replace('\n', "\r\n").into();
                }
            }
            if let Some(detected) = self.detected {
                encoding::encode(&new, detected)?;
            }
            if is_legacy {
                spliced.extend(encoding::encode_for_fallback(&new, body)?);
            } else {
                spliced.extend_from_slice(new.as_bytes());
            }
            cursor.advance(range.end);
            ensure!(
                spliced.len() as u64 <= 4 * DOCUMENT_LIMIT,
                "The result would be over {} MiB.",
                DOCUMENT_LIMIT >> 18
            );
        }
        spliced.extend_from_slice(&body[cursor.in_body..]);
        Ok(Self { mark: self.mark, detected: self.detected, is_cr_only: self.is_cr_only, ..Self::from_body(spliced) })
    }

    /// The parts of one replacement that really differ.
    fn narrow<'a>(&self, range: Range<usize>, new: &'a str) -> Vec<(Range<usize>, &'a str)> {
        if self.raw.is_none() {
            return vec![(range, new)];
        }
        let old = &self.text[range.clone()];
        let old_starts = line_starts(old);
        let new_starts = line_starts(new);
        let changed = diff::compare(&diff::lines(old), &diff::lines(new)).into_iter().map(|op| op.as_tag_tuple());
        let narrowed = changed.filter(|(tag, ..)| *tag != similar::DiffTag::Equal).map(|(_, removed, added)| {
            let start = range.start + old_starts[removed.start];
            let old = &old[old_starts[removed.start]..old_starts[removed.end]];
            let new = &new[new_starts[added.start]..new_starts[added.end]];
            let before = shared_bytes(old.chars(), new.chars());
            let after = shared_bytes(old[before..].chars().rev(), new[before..].chars().rev());
            (start + before..start + old.len() - after, &new[before..new.len() - after])
        });
        narrowed.collect()
    }

    /// Whether the body is in another encoding than UTF-8, and so stands for its text in Windows-1252.
    fn is_legacy(&self) -> bool {
        let is_legacy = |raw: &[u8]| str::from_utf8(raw).is_err() && encoding::is_legacy(raw);
        self.mark.is_none() && self.raw.as_deref().is_some_and(is_legacy)
    }
}

fn swapped(bytes: &[u8], from: u8, to: u8) -> Vec<u8> {
    bytes.iter().map(|&byte| if byte == from { to } else { byte }).collect()
}

/// Where each line starts, and then where the text ends.
fn line_starts(text: &str) -> Vec<usize> {
    let ends = text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}

fn shared_bytes(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
}

/// Walks a document's text and its bytes in step.
struct Cursor<'a> {
    text: &'a str,
    body: &'a [u8],
    in_text: usize,
    in_body: usize,
}

impl<'a> Cursor<'a> {
    /// Moves to an offset in the text, and returns the bytes passed.
    fn advance(&mut self, to: usize) -> &'a [u8] {
        let from = self.in_body;
        for c in self.text[self.in_text..to].chars() {
            self.in_body += match &self.body[self.in_body..] {
                [b'\r', ..] if c == '\n' => 2,
                rest if !c.is_ascii() && rest.starts_with(c.encode_utf8(&mut [0; 4]).as_bytes()) => c.len_utf8(),
                _ => 1,
            };
        }
        self.in_text = to;
        &self.body[from..self.in_body]
    }
}
