//! Keeps what the file tools believe the model has seen in step with the conversation.
//!
//! Each result stores what it added to that, so the same holds after a resume or a move to another branch.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::file_tools::FileTools;
use super::seen::known_files::{KnownFiles, State, Summary};
use super::seen::sent::is_from_file_tool;
use super::seen::snapshots::Snapshot;
use super::text::document::Content;
use crate::config::keys;
use crate::conversation::attach;
use crate::conversation::details::set_seen_file;
use crate::conversation::message::{Message, Part, ToolResult, text_of};

/// Of the files that one command reads.
const MOST_MET: usize = 20;
const LARGEST_MET: u64 = 1 << 20;

/// Other tools' details are not ours, so nothing in them is believed.
fn stores_seen(result: &ToolResult) -> bool {
    is_from_file_tool(result) || result.tool_name == "bash"
}

impl FileTools {
    /// Takes note of the rows in a result, and stores with it what the model will then know.
    pub fn record(&self, result: &mut ToolResult) {
        if self.workspace.settings.get(keys::EDIT_SEEN_LINES) {
            self.state.shown_lines.lock().note(&text_of(&result.content));
        }
        let has_room = result.details.is_object() || result.details.is_null();
        if !stores_seen(result) || !has_room {
            return;
        }
        for (path, summary) in self.state.known.lock().take_unsaved() {
            set_seen_file(&mut result.details, &path.to_string_lossy(), json!(summary));
        }
    }

    /// A command shows the model these files, or some of their lines, so later changes to them are news. This blocks.
    pub fn meet(&self, paths: &[PathBuf]) {
        let is_small = |path: &&PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_MET);
        for path in paths.iter().filter(is_small).take(MOST_MET) {
            if let Ok(Content::Text(document)) = Content::of(path) {
                self.state.known.lock().meet(path, &Snapshot::of(&document.text));
            }
        }
    }

    /// These messages, with these ids in the journal, are about to be sent to the model.
    pub fn catch_up(&self, ids: &[String], messages: &[Arc<Message>]) {
        let mut conversation = self.state.conversation.lock();
        let mut known = self.state.known.lock();
        known.deliver();
        let news: Vec<_> = match ids.iter().rposition(|id| Some(id) == conversation.last_id.as_ref()) {
            Some(last) => messages[last + 1..].iter().flat_map(|message| attached_to(message)).collect(),
            // This is not the conversation of the last request with more added.
            None => {
                *known = KnownFiles::default();
                conversation.lacks_compacted = true;
                messages.iter().flat_map(|message| seen_in(message)).collect()
            }
        };
        for (path, summary) in news {
            known.recall(&path, summary);
        }
        conversation.messages = messages.to_vec();
        conversation.last_id = ids.last().cloned();
    }

    /// Whether [`Self::recall_compacted`] must come before the next call.
    pub fn lacks_compacted(&self) -> bool {
        self.state.conversation.lock().lacks_compacted
    }

    /// Learns of the files that the model met only in these messages, which are out of its view. The newest is first.
    pub fn recall_compacted(&self, messages: impl Iterator<Item = Arc<Message>>) {
        let mut latest = BTreeMap::new();
        for (path, summary) in messages.flat_map(|message| seen_in(&message)) {
            latest.entry(path).or_insert(summary);
        }
        self.state.conversation.lock().lacks_compacted = false;
        let mut known = self.state.known.lock();
        for (path, summary) in latest {
            if known.summary(&path).is_none() {
                known.recall(&path, summary);
            }
        }
    }
}

fn attached_to(message: &Message) -> Vec<(PathBuf, Summary)> {
    let Message::User(user) = message else { return Vec::new() };
    let files = user.content.iter().filter_map(Part::as_text).flat_map(attach::texts);
    files.map(|(path, text)| (path, Summary { digest: Snapshot::of(text).digest(), state: State::Seen })).collect()
}

fn seen_in(message: &Message) -> Vec<(PathBuf, Summary)> {
    match message.as_result().filter(|result| stores_seen(result)) {
        Some(result) => Vec::from_iter(BTreeMap::deserialize(result.details().seen_files()).unwrap_or_default()),
        None => attached_to(message),
    }
}
