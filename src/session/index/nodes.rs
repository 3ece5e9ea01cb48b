//! A node for each entry. All but the newest lie in a nameless file, so a long session takes no more memory.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::{Kind, Position};

/// How many are written or read at once. Most sessions never fill two, and need no file.
pub(super) const PAGE: usize = 2048;

type Stored = [u8; 21];

#[derive(Clone, Copy)]
pub struct Node {
    pub(super) offset: u64,
    pub(super) length: u32,
    /// A hash of it.
    pub(super) id: u64,
    pub kind: Kind,
}

impl Node {
    /// Counted from the end of the header, so that it holds in a fork too.
    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }

    fn store(self) -> Stored {
        let mut stored = [self.kind as u8; _];
        stored[..8].copy_from_slice(&self.offset.to_ne_bytes());
        stored[8..16].copy_from_slice(&self.id.to_ne_bytes());
        stored[16..20].copy_from_slice(&self.length.to_ne_bytes());
        stored
    }

    fn load(stored: &Stored) -> Option<Self> {
        let (offset, rest) = stored.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let (length, kind) = rest.split_first_chunk()?;
        let (offset, id, length) = (u64::from_ne_bytes(*offset), u64::from_ne_bytes(*id), u32::from_ne_bytes(*length));
        Some(Self { offset, length, id, kind: Kind::from_repr(kind[0])? })
    }
}

#[derive(Default)]
pub(super) struct Nodes {
    file: Option<File>,
    in_file: usize,
    newest: Vec<Stored>,
    /// The page last read, and its number.
    page: RefCell<(Vec<Stored>, Option<usize>)>,
}

impl Nodes {
    pub fn len(&self) -> Position {
        (self.in_file + self.newest.len()) as Position
    }

    pub fn push(&mut self, node: Node) {
        self.newest.push(node.store());
        if self.newest.len() > PAGE && self.newest.len().is_multiple_of(PAGE) {
            // While the disk is full they stay in memory.
            let _ = self.write_all_but_a_page();
        }
    }

    pub fn get(&self, position: Position) -> Node {
        let position = position as usize;
        let node = match position.checked_sub(self.in_file) {
            Some(place) => Node::load(&self.newest[place]),
            None => self.read(position).ok().and_then(|stored| Node::load(&stored)),
        };
        // As when swap fails. The journal is whole, and resuming it builds the index again.
        node.expect("the session's index cannot be read back from the temporary folder")
    }

    fn write_all_but_a_page(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let count = self.newest.len() - PAGE;
        file.seek(place_of(self.in_file))?;
        file.write_all(self.newest[..count].as_flattened())?;
        self.newest.drain(..count);
        self.in_file += count;
        Ok(())
    }

    fn read(&self, position: usize) -> io::Result<Stored> {
        let (page, number) = &mut *self.page.borrow_mut();
        if *number != Some(position / PAGE) {
            let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
            *number = None;
            page.resize(PAGE, Stored::default());
            file.seek(place_of(position - position % PAGE))?;
            file.read_exact(page.as_flattened_mut())?;
            *number = Some(position / PAGE);
        }
        Ok(page[position % PAGE])
    }
}

fn place_of(position: usize) -> SeekFrom {
    SeekFrom::Start((position * size_of::<Stored>()) as u64)
}
