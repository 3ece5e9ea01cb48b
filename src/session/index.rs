//! Where each entry of a journal lies and what its parent is, found in one pass that parses as little as it can.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, BufRead, Read};
use std::ops::Range;

use memchr::memmem;
use serde::Deserialize;

use super::checkpoint::{CHECKPOINT, UNDO};
use super::{KEEP, PLAN, Title, record};
use crate::base::event::SessionHeader;

/// Far above any record that omp writes; it stops a file that is no journal from filling memory.
pub(super) const LINE_LIMIT: u64 = 256 << 20;

/// An entry's place in file order. A parent's is always lower than its child's.
pub type Position = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The user's own words.
    User,
    /// Pinned with `/keep`.
    Keep,
    Plan,
    Reply,
    /// Of any tool but `todo`.
    Result,
    /// A `!command`.
    Shell,
    /// Of a branch that was left.
    Summary,
    /// Any other message.
    Message,
    /// Holds the whole todo list.
    Todo,
    Compaction,
    Reset,
    ModelChange,
    ThinkingChange,
    Label,
    Title,
    Checkpoint,
    Undo,
    Other,
}

impl Kind {
    pub fn is_message(self) -> bool {
        use Kind::*;
        matches!(self, User | Keep | Plan | Reply | Result | Shell | Summary | Message | Todo)
    }
}

#[derive(Clone, Copy)]
pub struct Node {
    offset: u64,
    length: u32,
    pub parent: Option<Position>,
    pub kind: Kind,
}

impl Node {
    /// Counted from the end of the header, so that it holds in a fork too.
    pub fn bytes(&self) -> Range<u64> {
        self.offset..self.offset + u64::from(self.length)
    }
}

#[derive(Default)]
pub struct Index {
    nodes: Vec<Node>,
    /// By a hash of the id, which spares a string for every entry of a long session.
    positions: HashMap<u64, Position>,
    hasher: RandomState,
    /// The newest entry's id. It is the leaf: a move to another branch is itself an entry.
    leaf_id: String,
}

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

impl Index {
    pub fn scan(mut reader: impl BufRead) -> io::Result<Scan> {
        let mut scan = Scan {
            header: None,
            title: Title::default(),
            index: Self::default(),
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

    /// Adds an entry that was just written under the leaf.
    pub fn append(&mut self, line: &[u8], offset: u64) -> Position {
        self.add(&Head::parse(line).expect("our own entries are readable"), offset, line.len());
        self.nodes.len() as Position - 1
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    pub fn leaf_id(&self) -> Option<&str> {
        (!self.is_empty()).then_some(&self.leaf_id)
    }

    pub fn position_of(&self, id: &str) -> Option<Position> {
        self.positions.get(&self.hasher.hash_one(id)).copied()
    }

    pub fn node(&self, position: Position) -> Node {
        self.nodes[position as usize]
    }

    /// The current branch, from its leaf to its root.
    pub fn branch(&self) -> impl Iterator<Item = Position> {
        std::iter::successors((self.nodes.len() as Position).checked_sub(1), |&position| self.node(position).parent)
    }

    pub fn unused_id(&self) -> String {
        let ids = std::iter::repeat_with(|| format!("{:08x}", fastrand::u32(..)));
        ids.into_iter().find(|id| self.position_of(id).is_none()).expect("the supply is endless")
    }

    /// Format 1 has no ids. Its entries are named after their place, which is the same on every load.
    pub fn implied_id(position: Position) -> String {
        format!("{position:08x}")
    }

    fn add(&mut self, head: &Head, offset: u64, length: usize) {
        let position = self.nodes.len() as Position;
        let previous = position.checked_sub(1);
        let parent = match (&head.id, &head.parent_id) {
            (None, _) => previous,
            (Some(_), None) => None,
            // An unknown parent was on a damaged line, whose own parent is most likely the entry before it.
            (Some(_), Some(parent)) => self.position_of(parent).or_else(|| self.stand_in(parent, previous)),
        };
        self.leaf_id.clear();
        self.leaf_id.push_str(&head.id.clone().unwrap_or_else(|| Self::implied_id(position).into()));
        self.positions.insert(self.hasher.hash_one(&*self.leaf_id), position);
        self.nodes.push(Node { offset, length: length as u32, parent, kind: head.kind() });
    }

    /// Lets references to a lost entry lead to `survivor`.
    fn stand_in(&mut self, lost: &str, survivor: Option<Position>) -> Option<Position> {
        self.positions.extend(survivor.map(|position| (self.hasher.hash_one(lost), position)));
        survivor
    }
}

impl Scan {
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
                self.index.stand_in(&id, self.index.position_of(&parent));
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

/// The few fields of an entry that place it in the tree.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head<'a> {
    #[serde(rename = "type")]
    entry_type: Cow<'a, str>,
    id: Option<Cow<'a, str>>,
    parent_id: Option<Cow<'a, str>>,
    custom_type: Option<String>,
    message: Option<MessageHead>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MessageHead {
    role: Option<Cow<'static, str>>,
    tool_name: Option<String>,
}

impl<'a> Head<'a> {
    fn parse(bytes: &[u8]) -> Option<Self> {
        record::decode(bytes)
    }

    /// Reads a message entry in its usual layout without looking at its content, which is most of a journal and is
    /// mostly behind a compaction. Damage inside is found if the entry is ever loaded.
    fn skim(bytes: &'a [u8]) -> Option<Self> {
        const ROLE: &[u8] = br#""message":{"role":""#;
        let id = |bytes: &'a [u8]| {
            let (id, rest) = bytes.split_at_checked(8).filter(|(id, _)| id.iter().all(u8::is_ascii_hexdigit))?;
            Some((Cow::from(str::from_utf8(id).ok()?), rest))
        };
        let (own, rest) = id(bytes.strip_prefix(br#"{"type":"message","id":""#)?)?;
        let (parent, rest) = id(rest.strip_prefix(br#"","parentId":""#)?)?;
        let start = &rest[..rest.len().min(512)];
        let after = &start[memmem::find(start, ROLE)? + ROLE.len()..];
        let has_role = |role: &&str| after.strip_prefix(role.as_bytes()).is_some_and(|rest| rest.starts_with(b"\""));
        let role = ["user", "assistant", "toolResult", "bashExecution"].into_iter().find(has_role).map(Cow::from);
        if role.as_deref() != Some("user") && memmem::find(after, br#""todo"#).is_some() {
            return None;
        }
        let (id, parent_id, message) = (Some(own), Some(parent), Some(MessageHead { role, tool_name: None }));
        rest.starts_with(b"\"").then(|| Self {
            entry_type: "message".into(),
            id,
            parent_id,
            custom_type: None,
            message,
        })
    }

    fn kind(&self) -> Kind {
        let tool = self.message.as_ref().and_then(|message| message.tool_name.as_deref());
        let role = self.message.as_ref().and_then(|message| message.role.as_deref());
        match (&*self.entry_type, tool, self.custom_type.as_deref()) {
            ("message", ..) if role == Some("user") => Kind::User,
            ("custom_message", _, Some(KEEP)) => Kind::Keep,
            ("custom_message", _, Some(PLAN)) => Kind::Plan,
            ("message", Some("todo" | "todo_write"), _) | ("custom", _, Some("user_todo_edit")) => Kind::Todo,
            ("custom", _, Some(CHECKPOINT)) => Kind::Checkpoint,
            ("custom", _, Some(UNDO)) => Kind::Undo,
            ("message", ..) if role == Some("assistant") => Kind::Reply,
            ("message", ..) if role == Some("toolResult") => Kind::Result,
            ("message", ..) if matches!(role, Some("bashExecution" | "pythonExecution")) => Kind::Shell,
            ("message" | "custom_message", ..) => Kind::Message,
            ("branch_summary", ..) => Kind::Summary,
            ("label", ..) => Kind::Label,
            ("title_change", ..) => Kind::Title,
            ("compaction", ..) => Kind::Compaction,
            ("reset_boundary", ..) => Kind::Reset,
            ("model_change", ..) => Kind::ModelChange,
            ("thinking_level_change", ..) => Kind::ThinkingChange,
            _ => Kind::Other,
        }
    }
}
