//! Reading the current branch back from the journal: its context, its settings, and what has left the window.

use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::index::{Index, Kind, Line, Position};
use super::{Context, Entry, Purpose, Reader, Session, entry, record};
use crate::conversation::message::{Message, Reply, ToolResult};
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::todo;

/// A message as it was first written, whatever has been elided since.
pub struct Stored {
    pub id: String,
    pub message: Arc<Message>,
}

impl Session {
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

    /// What the system prompt says of the project. It is one for all branches.
    pub fn overview(&self) -> Option<String> {
        self.all(Kind::Overview).find_map(|json| json["data"]["text"].as_str().map(String::from))
    }

    pub fn todos(&self) -> Vec<todo::Phase> {
        let list = |json: Value| todo::phases_in(json.get("data").unwrap_or(&json["message"]["details"]));
        let mut lists = self.positions().into_iter().rev().filter(|&position| self.kind_at(position) == Kind::Todo);
        lists.find_map(|position| list(self.json_at(position).ok()??)).unwrap_or_default()
    }

    pub fn branch(&self) -> Line {
        self.index.branch()
    }

    /// The branch since its last reset.
    pub fn positions(&self) -> Line {
        self.index.branch_since_reset()
    }

    /// A compaction is given as its summary.
    pub fn message_at(&self, position: Position) -> Option<Stored> {
        let (id, entry) = self.load(position, &mut Vec::new()).ok()??;
        match entry {
            Entry::Message(message) => Some(Stored { id, message }),
            Entry::Compaction(compaction) => Some(Stored { id, message: Arc::new(compaction.message(None)) }),
            _ => None,
        }
    }

    /// The entries of every branch, in file order.
    pub fn all_positions(&self) -> std::ops::Range<Position> {
        0..self.index.len()
    }

    /// An entry in the journal's own form, with its attachments and its place in the tree. `None` if it is damaged.
    pub fn entry_at(&self, position: Position) -> Option<Value> {
        let mut json = self.json_at(position).ok()??;
        // A lost attachment has been reported with the context.
        for block in entry::blocks_mut(&mut json) {
            drop(self.store.blobs.bring_back(block));
        }
        if json["id"].is_null() {
            json["id"] = Index::implied_id(position).into();
            json["parentId"] = self.parent_of(position).and_then(|parent| self.id_at(parent)).into();
        }
        Some(json)
    }

    /// What was paid for at an entry, and why. An aside may not name its model.
    pub fn receipt_at(&self, position: Position) -> Option<(Reply, Purpose)> {
        match Entry::from_json(self.json_at(position).ok()??).ok()?? {
            Entry::Message(message) => Some((message.as_reply()?.clone(), Purpose::Conversation)),
            Entry::Aside(aside) => {
                let mut reply = *aside.reply.unwrap_or_default();
                reply.usage.cost.total = aside.cost;
                Some((reply, if aside.is_refresh { Purpose::CacheRefresh } else { Purpose::Side }))
            }
            _ => None,
        }
    }

    /// `None` unless the entry is on this branch.
    pub fn message_with_id(&self, id: &str) -> Option<Stored> {
        self.message_at(self.index.position_of(id).filter(|&position| self.positions().contains(position))?)
    }

    /// The user's messages before the entry `id`, and the results that may hold their answers, oldest first. Each is
    /// read from disk when it is reached.
    pub fn user_words_before(&self, id: &str) -> impl DoubleEndedIterator<Item = Stored> {
        let end = self.index.position_of(id).unwrap_or(Position::MAX);
        let is_wanted = move |&position: &Position| {
            position < end && (self.kind_at(position) == Kind::User || self.index.node(position).may_hold_answers)
        };
        self.positions().into_iter().filter(is_wanted).filter_map(|position| self.message_at(position))
    }

    /// The entries that a compaction has taken out of the model's view, newest first.
    pub fn compacted(&self) -> impl Iterator<Item = Position> + use<> {
        let first_in_view = self.context.ids.get(self.context.start()).and_then(|id| self.index.position_of(id));
        let end = first_in_view.unwrap_or(Position::MAX);
        self.positions().into_iter().rev().filter(move |&position| position < end)
    }

    /// A message of the user's, or a result with only its tool's name and its details, which is quick to read.
    pub fn input_at(&self, position: Position) -> Option<Arc<Message>> {
        #[derive(Deserialize)]
        struct ResultEntry {
            message: BareResult,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct BareResult {
            tool_name: String,
            details: Value,
        }
        let node = self.index.node(position);
        match node.kind {
            Kind::User => Some(self.message_at(position)?.message),
            Kind::Result => {
                let entry: ResultEntry = record::decode(&self.journal.read(node.bytes()).ok()?)?;
                let BareResult { tool_name, details } = entry.message;
                Some(Arc::new(Message::ToolResult(ToolResult { tool_name, details, ..ToolResult::default() })))
            }
            _ => None,
        }
    }

    /// What `/keep` has written, before the entry `id` or in all.
    pub fn keep_notes(&self, before: Option<&str>) -> impl DoubleEndedIterator<Item = Stored> {
        self.stored(Kind::Keep, before.and_then(|id| self.index.position_of(id)))
    }

    /// The latest word on plan mode.
    pub fn plan_note(&self) -> Option<Arc<Message>> {
        self.stored(Kind::Plan, None).next_back().map(|stored| stored.message)
    }

    fn stored(&self, kind: Kind, before: Option<Position>) -> impl DoubleEndedIterator<Item = Stored> {
        let is_wanted = move |&position: &Position| {
            self.index.node(position).kind == kind && before.is_none_or(|end| position < end)
        };
        self.positions().into_iter().filter(is_wanted).filter_map(|position| self.message_at(position))
    }

    /// The context as a model would get it that can read nothing but text.
    pub fn plain_context(&self) -> Result<Context> {
        Ok(self.fold(Some(&Reader::default()))?.0)
    }

    /// Builds a context from the journal, loading only the entries that the last compaction or reset left in view.
    /// A compaction that `reader` cannot read is passed over, which brings back what it covered.
    pub(super) fn fold(&self, reader: Option<&Reader>) -> Result<(Context, Vec<String>)> {
        let plain = Reader::default();
        let mut reader = reader;
        let mut context = Context::default();
        let mut problems = Vec::new();
        let mut entries = Vec::new();
        let mut first_kept = None;
        for position in self.positions().into_iter().rev() {
            match (self.index.node(position).kind, first_kept) {
                (_, Some(first)) if position < first => break,
                (Kind::Compaction, Some(_)) => continue,
                _ => {}
            }
            let Some((id, entry)) = self.load(position, &mut problems)? else { continue };
            if let Entry::Refused(_) = entry
                && first_kept.is_none()
            {
                reader = Some(&plain);
            }
            if let Entry::Compaction(compaction) = &entry {
                context.depends_on_reader |= compaction.is_dense();
                if !compaction.is_readable_by(reader) {
                    continue;
                }
                let by_id = compaction.first_kept().and_then(|id| self.index.position_of(id));
                let by_index = compaction.first_kept_entry_index.map(|index| index.saturating_sub(1));
                let replayed = compaction.replayed_through().and_then(|id| self.index.position_of(id));
                first_kept = Some(replayed.map(|last| last + 1).or(by_id).or(by_index).unwrap_or(position));
            }
            entries.push((id, entry));
        }
        for (id, entry) in entries.into_iter().rev() {
            context.apply(id, entry, reader);
        }
        Ok((context, problems))
    }

    /// The first answer that `read` gives for the entries of one kind, going back along the branch.
    fn latest<T>(&self, kind: Kind, read: impl Fn(Value) -> Option<T>) -> Option<T> {
        let mut positions = self.branch().into_iter().rev().filter(|&position| self.kind_at(position) == kind);
        positions.find_map(|position| read(self.json_at(position).ok()??))
    }

    /// The entries of one kind on every branch, oldest first.
    pub(super) fn all(&self, kind: Kind) -> impl Iterator<Item = Value> {
        let positions = self.all_positions().filter(move |&position| self.kind_at(position) == kind);
        positions.filter_map(|position| self.json_at(position).ok()?)
    }

    /// An entry and its id; `None` if it is damaged or means nothing to us.
    fn load(&self, position: Position, problems: &mut Vec<String>) -> Result<Option<(String, Entry)>> {
        let loaded = self.json_at(position)?.and_then(|mut json| {
            for block in entry::blocks_mut(&mut json) {
                if let Err(error) = self.store.blobs.bring_back(block) {
                    problems.push(format!("An attachment of this session cannot be loaded: {error:#}"));
                }
            }
            let id = json["id"].as_str().map_or_else(|| Index::implied_id(position), str::to_owned);
            Some(Entry::from_json(json).ok()?.map(|entry| (id, entry)))
        });
        if loaded.is_none() {
            problems.push(format!("Entry {} of this session is damaged. Everything else was loaded.", position + 1));
        }
        Ok(loaded.flatten())
    }

    /// `None` for a damaged entry.
    pub(super) fn json_at(&self, position: Position) -> Result<Option<Value>> {
        Ok(record::decode(&self.journal.read(self.index.node(position).bytes())?).filter(Value::is_object))
    }
}
