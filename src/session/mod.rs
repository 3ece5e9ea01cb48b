//! Sessions on disk: the journal, and the blobs and artifacts beside it.

mod artifacts;
mod blobs;
mod branch;
mod breadcrumb;
mod catalogue;
mod census;
mod checkpoint;
mod claims;
mod compaction;
mod context;
mod deletion;
mod elision;
mod entry;
mod garbage;
mod index;
mod journal;
mod partial;
mod receipts;
mod record;
mod references;
mod store;
#[cfg(test)]
mod tests;
mod title;
mod tree;

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::json;

pub use self::artifacts::Artifacts;
pub use self::branch::Stored;
pub use self::breadcrumb::own_terminal;
pub use self::catalogue::{Catalogue, Found, Listed, Previews, own_words};
pub use self::census::Doubt;
pub use self::checkpoint::{Checkpoint, Undo};
use self::claims::OpenMark;
pub use self::compaction::{Compaction, Files, Frame, Native, Own, Pages, Preserved, Reader};
pub use self::context::Context;
pub use self::deletion::{delete, erase_words};
pub use self::elision::{Cut, Elision, Occasion, texts};
pub use self::entry::{Aside, Entry, Purpose};
pub use self::garbage::Unreachable;
use self::index::Index;
pub use self::index::{Kind, Position};
pub use self::journal::InUse;
use self::journal::Journal;
pub use self::partial::{PartialFile, Piece};
pub use self::receipts::{CHECKS, GOAL};
pub use self::store::{Store, began_in, id_of};
pub use self::title::Title;
pub use self::tree::OutlineRow;
use crate::conversation::message::{Message, ToolResult};
use crate::protocol::event::SessionHeader;

/// The kind of a note that the user has pinned, or that unpins the earlier ones.
pub const KEEP: &str = "omp.keep";
/// The kind of a note that begins or ends plan mode.
pub const PLAN: &str = "omp.plan";
const FORMAT: u32 = 3;
const INTERRUPTED: &str = "Interrupted: omp was stopped before this call returned, and its output is lost. \
    It may have run in full, in part or not at all. Check its effects before repeating it.";

/// One open session: a tree of entries that only grows, and the context that its current branch gives.
pub struct Session {
    store: Store,
    header: SessionHeader,
    title: Title,
    journal: Journal,
    index: Index,
    context: Context,
    /// `None` until a model is chosen.
    reader: Option<Reader>,
    artifacts: Arc<Artifacts>,
    warnings: Vec<String>,
    /// Damage is met again each time the context is rebuilt, and is worth one warning.
    reported: HashSet<String>,
    /// Held from when the journal exists, if the session is saved.
    open_mark: Option<OpenMark>,
}

impl Session {
    /// Nothing is written until the first [`Self::append`].
    pub fn new(store: &Store) -> Result<Self> {
        let header = new_header(store, None);
        Self::assemble(store, Journal::new(store.path_for(&header)), header, Index::default())
    }

    /// Continues a session in its own file. Fails with [`InUse`] if another process has it.
    pub fn resume(store: &Store, path: &Path) -> Result<Self> {
        Self::open(store, path, store.saves)
    }

    /// Continues a session in a new file, leaving the original as it is.
    pub fn fork(store: &Store, path: &Path) -> Result<Self> {
        Self::open(store, path, false)
    }

    /// The context of one of this project's sessions, as text. Changes nothing, and fails while it is open anywhere.
    pub fn read_closed(store: &Store, path: &Path) -> Result<Context> {
        ensure!(!journal::is_open(path), InUse(path.into()));
        let (journal, scan) = Journal::open(path, false)?;
        // One `--session-dir` can hold the sessions of many projects.
        let is_ours = |header: &SessionHeader| header.cwd.canonicalize().ok() == store.cwd.canonicalize().ok();
        let Some(header) = scan.header.filter(is_ours) else { bail!("{} is not of this project", path.display()) };
        Self::assemble(store, journal, header, scan.index)?.plain_context()
    }

    /// Opens a session only to read its entries, even while another process has it.
    pub fn peek(store: &Store, path: &Path) -> Result<Self> {
        let (mut session, _) = Self::load_index(store, path, false)?;
        session.stage_partial_reply_if_closed(path);
        Ok(session)
    }

    /// Also whether the header is whole.
    fn load_index(store: &Store, path: &Path, in_place: bool) -> Result<(Self, bool)> {
        let (journal, scan) = Journal::open(path, in_place)?;
        let shown = path.display();
        let has_header = scan.header.is_some();
        let has_messages = || scan.index.branch().iter().any(|position| scan.index.node(position).kind.is_message());
        ensure!(has_header || has_messages(), "{shown} is not a session: it has no header and no messages in UTF-8");
        let header = scan.header.unwrap_or_else(|| new_header(store, None));
        ensure!(header.version <= FORMAT, "{shown} has format {}, newer than {FORMAT}. Update omp", header.version);

        let mut session = Self::assemble(store, journal, header, scan.index)?;
        let mut title = scan.title;
        for change in session.all(Kind::Title) {
            title.update(&change);
        }
        session.title = title;
        if !has_header {
            session
                .warnings
                .push(format!("The header of {shown} is damaged. The file is left as it is; this is a copy."));
        } else if let [first, more @ ..] = &scan.damaged_lines[..] {
            let others = if more.is_empty() { String::new() } else { format!(" (and {} more)", more.len()) };
            session.warnings.push(format!("Line {first}{others} of {shown} is damaged. Everything else was loaded."));
        }
        Ok((session, has_header))
    }

    fn open(store: &Store, path: &Path, in_place: bool) -> Result<Self> {
        let (mut session, has_header) = Self::load_index(store, path, in_place)?;
        if in_place && has_header {
            session.register();
            session.store_partial_reply(path);
        } else {
            session.move_to_copy()?;
            session.stage_partial_reply_if_closed(path);
        }
        session.refold()?;
        session.answer_open_calls();
        Ok(session)
    }

    fn assemble(store: &Store, journal: Journal, header: SessionHeader, index: Index) -> Result<Self> {
        let artifacts = Arc::new(Artifacts::beside(journal.path())?);
        let store = store.clone();
        let title = Title::default();
        let context = Context::default();
        let warnings = Vec::new();
        Ok(Self {
            store,
            header,
            title,
            journal,
            index,
            context,
            reader: None,
            artifacts,
            warnings,
            reported: HashSet::new(),
            open_mark: None,
        })
    }

    /// Goes on in a new file, under a new id, and lets go of the earlier one.
    pub fn move_to_copy(&mut self) -> Result<()> {
        let header = SessionHeader { version: self.header.version, ..new_header(&self.store, Some(&self.header.id)) };
        self.journal.start_file(self.store.path_for(&header), &record::preamble(&header, &self.title))?;
        self.header = header;
        self.register();
        self.artifacts.copy_beside(self.journal.path())
    }

    /// Tells `omp gc` that the journal is open and, if it lies outside the agent folder, which blobs it names.
    /// An agent folder that cannot be written is no reason to refuse a session that is kept elsewhere.
    fn register(&mut self) {
        let Some(path) = self.journal.path() else { return };
        let _ = self.store.claim_all(path);
        // A subagent's journal lies among its parent's artifacts, which the parent's mark covers.
        if !self.store.is_of_child() {
            self.open_mark = self.store.mark_open(path).ok();
        }
    }

    /// Names the session that this one comes from, unless its header is written already.
    pub fn descend_from(&mut self, parent: Option<String>) {
        if !self.journal.exists() {
            self.header.parent_session = parent;
        }
    }

    pub fn header(&self) -> &SessionHeader {
        &self.header
    }

    /// `None` if the session is not saved. The file exists once the session has begun.
    pub fn path(&self) -> Option<&Path> {
        self.journal.path()
    }

    pub fn title(&self) -> &Title {
        &self.title
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The next request will not extend the last one, for a reason that no entry shows.
    pub fn note_break(&mut self, cause: &'static str) {
        if self.context.messages.iter().any(|message| message.as_reply().is_some()) {
            self.context.last_break = Some(cause);
            self.context.rewritten_from = Some(0);
        }
    }

    /// Says which model reads the context from now on, which decides the form of its compacted part.
    pub fn set_reader(&mut self, reader: Reader) -> Result<()> {
        let is_other = self.reader.as_ref() != Some(&reader);
        self.reader = Some(reader);
        if is_other && self.context.depends_on_reader { self.refold() } else { Ok(()) }
    }

    fn refold(&mut self) -> Result<()> {
        let (context, problems) = self.fold(self.reader.as_ref())?;
        self.context = Context { epoch: self.context.epoch + 1, ..context };
        for problem in problems {
            if self.reported.insert(problem.clone()) {
                self.warnings.push(problem);
            }
        }
        Ok(())
    }

    pub fn artifacts(&self) -> Arc<Artifacts> {
        self.artifacts.clone()
    }

    /// Whether anything has been said in it.
    pub fn has_begun(&self) -> bool {
        self.journal.exists()
    }

    /// Tells the model about calls that never got a result, as after a `kill -9`. They are not run again.
    pub fn answer_open_calls(&mut self) {
        for call in self.context.unanswered_calls() {
            self.stage(Entry::Message(Arc::new(Message::ToolResult(ToolResult::error(&call, INTERRUPTED)))));
        }
    }

    /// What the user should hear about since the last call.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// Adds an entry and writes it out. After an error the entry is still part of the session, and the next
    /// successful write stores it.
    pub fn append(&mut self, entry: Entry) -> Result<()> {
        let moves_the_start = matches!(entry, Entry::Compaction(_) | Entry::Refused(_) | Entry::Reset);
        self.stage(entry);
        if moves_the_start {
            self.refold()?;
        }
        self.flush()
    }

    /// Adds an entry that is written with the next one, and that alone is no reason to create a file.
    pub fn stage(&mut self, entry: Entry) {
        self.stage_under(self.index.leaf_id().map(str::to_owned), entry);
    }

    fn stage_under(&mut self, parent: Option<String>, entry: Entry) {
        let mut fields = entry.to_json();
        if let Some(journal) = self.journal.path().filter(|_| self.store.saves) {
            for block in entry::blocks_mut(&mut fields) {
                self.store.blobs.move_out(block, |hash| self.store.claim(journal, &[hash]));
            }
        }
        // A note's time is stored as its entry's.
        let time = fields["timestamp"].as_i64().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
        let time = record::timestamp(time.unwrap_or_else(jiff::Timestamp::now));
        let id = self.index.unused_id();
        let place = json!({"type": fields["type"], "id": id, "parentId": parent, "timestamp": time});
        let line = record::merged(place, fields).to_string();
        self.index.append(line.as_bytes(), self.journal.stage(line.as_bytes()));
        if let Entry::Title(title) = &entry {
            self.title.offer(title.clone());
        }
        self.context.apply(id, entry, self.reader.as_ref());
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.journal.exists() {
            self.journal.start_file(self.store.path_for(&self.header), &record::preamble(&self.header, &self.title))?;
            self.register();
        } else if !self.journal.is_ours() {
            self.move_to_copy()?;
            let id = &self.header.id;
            self.warnings.push(format!("Another program changed this session's file, so it goes on in a copy: {id}"));
        }
        self.journal.flush()
    }

    /// The file to sync so that everything flushed survives a power cut; `None` if there is nothing new.
    pub fn take_unsynced(&mut self) -> Option<File> {
        self.journal.take_unsynced()
    }
}

fn new_header(store: &Store, parent: Option<&str>) -> SessionHeader {
    SessionHeader {
        version: FORMAT,
        id: uuid::Uuid::now_v7().to_string(),
        timestamp: record::timestamp(jiff::Timestamp::now()),
        // JSON cannot hold a path that is not Unicode.
        cwd: store.cwd.to_string_lossy().into_owned().into(),
        parent_session: parent.map(str::to_owned),
    }
}
