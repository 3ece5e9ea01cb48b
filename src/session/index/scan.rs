//! The one pass over a journal that builds its index.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use super::Index;
use super::head::Head;
use crate::protocol::event::SessionHeader;
use crate::session::{Title, record};

/// Far above any record that omp writes; it stops a file that is no journal from filling memory.
pub const LINE_LIMIT: u64 = 256 << 20;

pub struct Scan {
    pub header: Option<SessionHeader>,
    /// As the first lines give it.
    pub title: Title,
    pub index: Index,
    /// The bytes that follow the header.
    pub body: Range<u64>,
    pub ends_mid_line: bool,
    pub damaged_lines: Vec<usize>,
}

impl Scan {
    pub fn of(mut reader: impl BufRead) -> io::Result<Self> {
        let mut scan = Self {
            header: None,
            title: Title::default(),
            index: Index::default(),
            body: 0..0,
            ends_mid_line: false,
            damaged_lines: Vec::new(),
        };
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            let length = reader.by_ref().take(LINE_LIMIT).read_until(b'\n', &mut line)? as u64;
            if length == 0 {
                break;
            }
            if length == LINE_LIMIT {
                return Err(io::Error::other(format!("line {number} is over the limit of {} MiB", LINE_LIMIT >> 20)));
            }
            scan.ends_mid_line = !line.ends_with(b"\n");
            if !scan.take_line(&line) {
                scan.damaged_lines.push(number);
            }
            scan.body.end += length;
        }
        Ok(scan)
    }

    /// False if any of the line was unreadable.
    fn take_line(&mut self, line: &[u8]) -> bool {
        let mut intact = true;
        let mut start = 0;
        // A crash can leave zeros in place of a record, with the next one straight after them.
        for end in memchr::memchr_iter(0, line).chain([line.len()]) {
            let piece = &line[start..end];
            intact &= end == line.len();
            intact &= piece.trim_ascii().is_empty() || self.take_record(piece, self.body.end + start as u64);
            start = end + 1;
        }
        intact
    }

    fn take_record(&mut self, bytes: &[u8], offset: u64) -> bool {
        let skimmed = Head::skim(bytes);
        let looks_whole = bytes.ends_with(b"}\n");
        let Some(head) = skimmed.clone().filter(|_| looks_whole).or_else(|| Head::parse(bytes)) else {
            if let Some(Head { id: Some(id), parent_id: Some(parent), .. }) = skimmed {
                self.index.add_lost(&id, &parent);
            }
            return false;
        };
        match &*head.entry_type {
            "title" | "session" if !self.index.is_empty() => {}
            "title" => self.title.update(&record::decode(bytes).unwrap_or_default()),
            "session" => {
                self.title.update(&record::decode(bytes).unwrap_or_default());
                self.header = record::decode(bytes);
                self.body.start = offset + bytes.len() as u64;
            }
            _ => {
                if self.header.is_none() && self.index.is_empty() {
                    self.body.start = offset;
                }
                self.index.add(&head, offset - self.body.start, bytes.len());
            }
        }
        true
    }
}
