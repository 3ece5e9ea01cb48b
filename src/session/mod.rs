//! Sessions on disk: the journal, and the blobs and artifacts beside it.

mod artifacts;
mod blobs;
mod compaction;
mod context;
mod entry;
mod index;
mod journal;
mod record;
mod store;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub use self::artifacts::Artifacts;
pub use self::context::Context;
pub use self::entry::Entry;
use self::index::{Index, Kind, Position};
pub use self::journal::InUse;
use self::journal::Journal;
pub use self::store::Store;
use crate::base::event::SessionHeader;
use crate::base::message::{Message, ToolResult};
use crate::base::thinking::ThinkingLevel;
use crate::base::todo;

const FORMAT: u32 = 3;
const INTERRUPTED: &str = "Interrupted: omp was stopped before this call returned, and its output is lost. \
    It may have run in full, in part or not at all. Check its effects before repeating it.";

/// One open session: a tree of entries that only grows, and the context that its current branch gives.
pub struct Session {
    store: Store,
    header: SessionHeader,
    title: String,
    journal: Journal,
    index: Index,
    context: Context,
    artifacts: Arc<Artifacts>,
    warnings: Vec<String>,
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

    fn open(store: &Store, path: &Path, in_place: bool) -> Result<Self> {
        let (journal, scan) = Journal::open(path, in_place)?;
        let shown = path.display();
        let has_header = scan.header.is_some();
        let has_messages = || scan.index.branch().any(|position| scan.index.node(position).kind == Kind::Message);
        ensure!(has_header || has_messages(), "{shown} is not a session: it has no header and no messages in UTF-8");
        let header = scan.header.unwrap_or_else(|| new_header(store, None));
        ensure!(header.version <= FORMAT, "{shown} has format {}, newer than {FORMAT}. Update omp", header.version);

        let mut session = Self::assemble(store, journal, header, scan.index)?;
        if !has_header {
            session
                .warnings
                .push(format!("The header of {shown} is damaged. The file is left as it is; this is a copy."));
        } else if let [first, more @ ..] = &scan.damaged_lines[..] {
            let others = if more.is_empty() { String::new() } else { format!(" (and {} more)", more.len()) };
            session.warnings.push(format!("Line {first}{others} of {shown} is damaged. Everything else was loaded."));
        }
        if !(in_place && has_header) {
            session.move_to_copy()?;
        }
        session.context = session.fold()?;
        session.answer_open_calls();
        Ok(session)
    }

    fn assemble(store: &Store, journal: Journal, header: SessionHeader, index: Index) -> Result<Self> {
        let artifacts = Arc::new(Artifacts::beside(journal.path())?);
        let (store, title, context, warnings) = (store.clone(), String::new(), Context::default(), Vec::new());
        Ok(Self { store, header, title, journal, index, context, artifacts, warnings })
    }

    fn move_to_copy(&mut self) -> Result<()> {
        let header = SessionHeader { version: self.header.version, ..new_header(&self.store, Some(&self.header.id)) };
        self.journal.start_file(self.store.path_for(&header), &record::preamble(&header, &self.title))?;
        self.header = header;
        self.artifacts.copy_beside(self.journal.path())
    }

    pub fn header(&self) -> &SessionHeader {
        &self.header
    }

    pub fn context(&self) -> &Context {
        &self.context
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
        self.stage(entry);
        self.flush()
    }

    /// Adds an entry that is written with the next one, and that alone is no reason to create a file.
    pub fn stage(&mut self, entry: Entry) {
        let mut fields = entry.to_json();
        if self.store.saves {
            entry::blocks_mut(&mut fields).for_each(|block| self.store.blobs.move_out(block));
        }
        let time = record::timestamp(jiff::Timestamp::now());
        let id = self.index.unused_id();
        let place = json!({"type": fields["type"], "id": id, "parentId": self.index.leaf_id(), "timestamp": time});
        let line = record::merged(place, fields).to_string();
        self.index.append(line.as_bytes(), self.journal.stage(line.as_bytes()));
        if let Entry::Title(title) = &entry {
            self.title.clone_from(title);
        }
        self.context.apply(entry);
    }

    pub fn flush(&mut self) -> Result<()> {
        if !self.journal.exists() {
            self.journal.start_file(self.store.path_for(&self.header), &record::preamble(&self.header, &self.title))?;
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

    /// The model last chosen on this branch, else the last one that answered.
    pub fn model(&self) -> Option<String> {
        let chosen = self.latest(Kind::ModelChange, |json| match Entry::from_json(json) {
            Ok(Some(Entry::Model(model))) => Some(model),
            _ => None,
        });
        let mut replies = self.context.messages.iter().rev().filter_map(|message| message.as_reply());
        chosen.or_else(|| replies.next().map(|reply| format!("{}/{}", reply.provider, reply.model)))
    }

    pub fn thinking(&self) -> Option<ThinkingLevel> {
        self.latest(Kind::ThinkingChange, |json| match Entry::from_json(json) {
            Ok(Some(Entry::Thinking(level))) => Some(level),
            _ => None,
        })
    }

    pub fn todos(&self) -> Vec<todo::Phase> {
        let list = |json: Value| todo::phases_in(json.get("data").unwrap_or(&json["message"]["details"]));
        self.latest(Kind::Todo, list).unwrap_or_default()
    }

    /// The first answer that `read` gives for the entries of one kind, going back along the branch.
    fn latest<T>(&self, kind: Kind, read: impl Fn(Value) -> Option<T>) -> Option<T> {
        let mut positions = self.index.branch().filter(|&position| self.index.node(position).kind == kind);
        positions.find_map(|position| read(self.json_at(position).ok()??))
    }

    /// Builds the context from the journal, loading only the entries that the last compaction or reset left in view.
    fn fold(&mut self) -> Result<Context> {
        let mut positions = Vec::new();
        let mut first_kept = None;
        let branch: Vec<_> = self.index.branch().collect();
        for position in branch {
            match (self.index.node(position).kind, first_kept) {
                (_, Some(first)) if position < first => break,
                (Kind::Reset, _) => break,
                (Kind::Compaction, Some(_)) => continue,
                (Kind::Compaction, None) => first_kept = self.first_kept_by(position)?,
                _ => {}
            }
            positions.push(position);
        }
        let mut context = Context::default();
        for position in positions.into_iter().rev() {
            if let Some(entry) = self.entry_at(position)? {
                context.apply(entry);
            }
        }
        Ok(context)
    }

    fn first_kept_by(&self, compaction: Position) -> Result<Option<Position>> {
        let Some(Ok(Some(Entry::Compaction(entry)))) = self.json_at(compaction)?.map(Entry::from_json) else {
            return Ok(None);
        };
        let by_id = entry.first_kept_entry_id.and_then(|id| self.index.position_of(&id));
        let by_index = entry.first_kept_entry_index.map(|index| index.saturating_sub(1));
        Ok(Some(by_id.or(by_index).unwrap_or(compaction)))
    }

    fn entry_at(&mut self, position: Position) -> Result<Option<Entry>> {
        let entry = self.json_at(position)?.and_then(|mut json| {
            for block in entry::blocks_mut(&mut json) {
                if let Err(error) = self.store.blobs.bring_back(block) {
                    self.warnings.push(format!("An attachment of this session cannot be loaded: {error:#}"));
                }
            }
            Entry::from_json(json).ok()
        });
        if entry.is_none() {
            let number = position + 1;
            self.warnings.push(format!("Entry {number} of this session is damaged. Everything else was loaded."));
        }
        Ok(entry.flatten())
    }

    /// `None` for a damaged entry.
    fn json_at(&self, position: Position) -> Result<Option<Value>> {
        Ok(record::decode(&self.journal.read(self.index.node(position).bytes())?).filter(Value::is_object))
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
