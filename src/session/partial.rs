//! The file that holds a reply while it streams, and bringing that reply back after omp was killed.
//!
//! The journal takes only whole messages, so the pieces go to `<journal>.partial`, one JSON object a line. The file is
//! removed once the reply is in the journal. One that is still there when nobody has the session open was cut off.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::index::{Kind, Position};
use super::journal::is_open;
use super::{Entry, Session, record};
use crate::base::disk;
use crate::base::{files, private};
use crate::conversation::cut_reply::CutReply;
use crate::conversation::message::{Block, Message, Reply, StopReason};

pub(super) const EXTENSION: &str = "partial";
const FILE_LIMIT: u64 = 1 << 30;
const CUT_OFF: &str = "The reply is cut short: omp was stopped while it was arriving.";

/// One line of the file.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Piece {
    /// The first line: the id of the entry that the reply follows.
    Follows {
        entry: Option<String>,
    },
    /// A request was made. The reply names its model, and has no content.
    Attempt {
        reply: Box<Reply>,
    },
    /// More of the block with this index.
    Text {
        index: usize,
        text: String,
    },
    Thinking {
        index: usize,
        text: String,
    },
}

/// Writes the file. Nothing is created until the first [`Self::append`].
pub struct PartialFile {
    path: PathBuf,
    file: Option<File>,
    /// A full disk leaves bytes here for the next attempt.
    unwritten: Vec<u8>,
}

impl PartialFile {
    pub fn append(&mut self, pieces: &[Piece]) -> io::Result<()> {
        for piece in pieces {
            serde_json::to_writer(&mut self.unwritten, piece)?;
            self.unwritten.push(b'\n');
        }
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(private::create_file(&self.path)?),
        };
        while !self.unwritten.is_empty() {
            let count = file.write(&self.unwritten)?;
            self.unwritten.drain(..count);
        }
        Ok(())
    }

    pub fn remove(self) {
        if let Some(file) = self.file {
            drop(file);
            // One that stays does no harm: the next to open the session sees that the journal has its reply.
            let _ = fs::remove_file(self.path);
        }
    }
}

impl Session {
    /// The file for the next reply, and its first line. `None` if the session is not saved.
    pub fn partial_file(&mut self) -> Option<(PartialFile, Piece)> {
        if self.journal.has_staged() {
            // The entry that the reply follows must be on disk. A failure is reported when the reply is recorded.
            let _ = self.flush();
        }
        let file = PartialFile { path: path_beside(self.path()?), file: None, unwritten: Vec::new() };
        Some((file, Piece::Follows { entry: self.leaf_id() }))
    }

    /// Adds the reply that was streaming into the journal at `path`, which is this session's own or its original.
    /// True if there was a file, and it has nothing more to give.
    pub(super) fn stage_partial_reply(&mut self, path: &Path) -> bool {
        let bytes = match files::read_bytes(&path_beside(path), FILE_LIMIT) {
            Ok(Some(bytes)) => bytes,
            Ok(None) => return false,
            Err(error) => {
                self.warnings.push(format!("A reply that was cut short cannot be brought back. {error:#}"));
                return false;
            }
        };
        let (follows, reply) = parse(&bytes);
        if !reply.content.is_empty() {
            self.place(reply, follows);
        }
        true
    }

    /// For a reader without the lock. While another omp has the session, its reply is still arriving.
    pub(super) fn stage_partial_reply_if_closed(&mut self, path: &Path) {
        if path_beside(path).exists() && !is_open(path) {
            self.stage_partial_reply(path);
        }
    }

    /// For the holder of the lock. The file goes only once the journal has the reply for good.
    pub(super) fn store_partial_reply(&mut self, path: &Path) {
        if self.stage_partial_reply(path) && self.flush_and_sync().is_ok() {
            let _ = fs::remove_file(path_beside(path));
        }
    }

    fn flush_and_sync(&mut self) -> Result<()> {
        self.flush()?;
        if let Some(file) = self.take_unsynced() {
            disk::sync_data(&file)?;
        }
        Ok(())
    }

    fn place(&mut self, reply: Reply, follows: Option<String>) {
        let entry = Entry::Message(Arc::new(Message::Assistant(reply)));
        let position = follows.as_deref().and_then(|id| self.index.position_of(id));
        match position.map_or(Sequel::Nothing, |position| self.sequel_to(position)) {
            Sequel::TheReply => {}
            Sequel::Nothing => {
                self.stage(entry);
                self.warnings.push(format!("{CUT_OFF} What had arrived is kept, and /retry asks for it again."));
            }
            Sequel::OtherWork => {
                let leaf = self.leaf_id();
                self.stage_under(follows, entry);
                self.stage_under(leaf, Entry::Leaf);
                self.warnings.push("An earlier reply was cut short when omp was stopped. /tree has it.".into());
            }
        }
    }

    fn sequel_to(&self, position: Position) -> Sequel {
        for later in position + 1..self.index.len() {
            match self.kind_at(later) {
                Kind::Reply => return Sequel::TheReply,
                Kind::User | Kind::Shell => return self.other_work_unless_placed(position, later),
                _ => {}
            }
        }
        if self.positions().contains(position) { Sequel::Nothing } else { Sequel::OtherWork }
    }

    /// The reply may have been put on a side branch already, by an omp that could not remove the file afterwards.
    fn other_work_unless_placed(&self, position: Position, from: Position) -> Sequel {
        let is_the_reply = |later| self.kind_at(later) == Kind::Reply && self.parent_of(later) == Some(position);
        if (from..self.index.len()).any(is_the_reply) { Sequel::TheReply } else { Sequel::OtherWork }
    }
}

/// What the journal holds after the entry that a partial reply follows.
enum Sequel {
    Nothing,
    /// omp was killed between recording the reply and removing its file.
    TheReply,
    /// A program that does not know the file, such as omp 18, has gone on with the session.
    OtherWork,
}

pub(super) fn path_beside(journal: &Path) -> PathBuf {
    journal.with_added_extension(EXTENSION)
}

/// The entry that the reply follows, and the reply. A torn line is passed over.
fn parse(bytes: &[u8]) -> (Option<String>, Reply) {
    let mut follows = None;
    let mut identity = Reply::default();
    let mut earlier = CutReply::default();
    let mut blocks = BTreeMap::new();
    for piece in bytes.split(|byte| *byte == b'\n').filter_map(record::decode) {
        let (index, empty, more) = match piece {
            Piece::Follows { entry } => {
                follows = entry;
                continue;
            }
            Piece::Attempt { reply } => {
                identity = *reply;
                earlier.offer(&Vec::from_iter(std::mem::take(&mut blocks).into_values()));
                continue;
            }
            Piece::Text { index, text } => (index, Block::Text { text: String::new(), signature: None }, text),
            Piece::Thinking { index, text } => {
                (index, Block::Thinking { thinking: String::new(), signature: None }, text)
            }
        };
        if let Block::Text { text, .. } | Block::Thinking { thinking: text, .. } = blocks.entry(index).or_insert(empty)
        {
            text.push_str(&more);
        }
    }
    let content = earlier.followed_by(blocks.into_values().collect());
    (follows, Reply { content, stop_reason: StopReason::Aborted, error_message: Some(CUT_OFF.into()), ..identity })
}
