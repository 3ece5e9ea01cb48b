//! Masking output that comes in pieces.

use std::borrow::Cow;

use memchr::memmem;

use super::pem::{BEGIN, END, LONGEST_KEY};

/// Nothing shorter is worth a look, and binary output is all short stretches of text.
const SHORTEST: usize = 4;

/// It holds back a line that has not ended, and a private key that has not.
#[derive(Default)]
pub struct Masker {
    held: Vec<u8>,
}

impl Masker {
    pub fn feed<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if self.held.is_empty() && !super::is_on() {
            return piece.into();
        }
        let mut bytes = std::mem::take(&mut self.held);
        bytes.extend_from_slice(piece);
        self.held = bytes.split_off(unfinished_from(&bytes));
        masked(bytes).into()
    }

    pub fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// What was held back, once no more is due.
    pub fn release(&mut self) -> Vec<u8> {
        masked(std::mem::take(&mut self.held))
    }
}

fn unfinished_from(bytes: &[u8]) -> usize {
    let earliest = bytes.len().saturating_sub(LONGEST_KEY);
    let recent = &bytes[earliest..];
    let line_start =
        |end: usize| memchr::memrchr2(b'\n', b'\r', &recent[..end]).map(|at| at + 1).or((earliest == 0).then_some(0));
    let Some(last_line) = line_start(recent.len()) else {
        // A very long line is cut between words, if it has any.
        return earliest + recent.iter().position(|byte| b" ,;".contains(byte)).map_or(recent.len(), |at| at + 1);
    };
    let is_open = |at: &usize| memmem::find(&recent[*at..last_line], END.as_bytes()).is_none();
    let open_key = memmem::rfind(&recent[..last_line], BEGIN.as_bytes()).filter(is_open);
    earliest + open_key.map_or(last_line, |at| line_start(at).unwrap_or(at))
}

fn masked(bytes: Vec<u8>) -> Vec<u8> {
    let bytes = match String::from_utf8(bytes) {
        Ok(mut text) => {
            super::mask(&mut text);
            return text.into();
        }
        Err(error) => error.into_bytes(),
    };
    let mut result = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        let text = if chunk.valid().len() < SHORTEST { chunk.valid().into() } else { super::masked(chunk.valid()) };
        result.extend_from_slice(text.as_bytes());
        result.extend_from_slice(chunk.invalid());
    }
    result
}
