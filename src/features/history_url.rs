//! `history://current/full` and `history://current/<entry id>`: the branch as it was written, whatever has left the window.

use std::collections::HashSet;
use std::io::{BufWriter, Write};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use crate::compaction::transcript;
use crate::conversation::message::Message;
use crate::dialect::real_call;
use crate::interfaces::url::{Resource, UrlResolver};
use crate::runtime::Recorder;
use crate::session::{Position, Stored};

pub struct HistoryUrl {
    recorder: Arc<Recorder>,
    rendered: Mutex<Option<Rendered>>,
}

/// The transcript is kept in a file, since it can be far larger than the context. It only grows, so line numbers hold.
struct Rendered {
    file: NamedTempFile,
    last: Option<Position>,
    /// Calls that looked at the history. What they found would otherwise match every later search again.
    lookups: HashSet<String>,
}

impl HistoryUrl {
    pub fn new(recorder: Arc<Recorder>) -> Self {
        Self { recorder, rendered: Mutex::default() }
    }

    fn full(&self) -> Result<Resource> {
        let positions = self.recorder.session().positions();
        let mut slot = self.rendered.lock();
        let on_this_branch = |rendered: &Rendered| rendered.last.is_none_or(|last| positions.contains(last));
        let mut rendered = match slot.take().filter(on_this_branch) {
            Some(rendered) => rendered,
            None => Rendered { file: NamedTempFile::with_prefix("omp-history-")?, last: None, lookups: HashSet::new() },
        };
        let mut out = BufWriter::with_capacity(256 << 10, rendered.file.as_file());
        for position in positions.clone().after(rendered.last) {
            // The session is held for one entry at a time, so that a long history never stalls the interface.
            let Some(stored) = self.recorder.session().message_at(position) else { continue };
            write_entry(&stored, &mut rendered.lookups, &mut out)?;
        }
        out.into_inner().map_err(|error| error.into_error())?;
        rendered.last = positions.iter().next_back();
        Ok(Resource::File(slot.insert(rendered).file.path().into()))
    }
}

fn write_entry(
    Stored { id, message }: &Stored,
    lookups: &mut HashSet<String>,
    out: &mut impl Write,
) -> std::io::Result<()> {
    let calls = message.as_reply().into_iter().flat_map(|reply| reply.calls()).map(real_call);
    let is_lookup = |path: &str| path.starts_with("history://");
    lookups.extend(
        calls
            .filter(|call| call.arguments.get("path").and_then(|path| path.as_str()).is_some_and(is_lookup))
            .map(|call| call.id),
    );
    let text = match &**message {
        Message::ToolResult(result) if lookups.remove(&result.tool_call_id) => "(a part of this history)".into(),
        Message::Note(note) if note.is_summary() => "(the context was compacted here)".into(),
        other => transcript::in_full(other),
    };
    if text.is_empty() {
        Ok(())
    } else {
        writeln!(out, "## {id} {}\n{}\n", transcript::speaker(message), text.trim_end())
    }
}

impl UrlResolver for HistoryUrl {
    fn scheme(&self) -> &str {
        "history"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        match target.trim_end_matches('/').strip_prefix("current/") {
            Some("full") => self.full().context("Cannot write the history to a temporary file"),
            Some(id) if let Some(stored) = self.recorder.session().message_with_id(id) => {
                Ok(Resource::Text(transcript::in_full(&stored.message)))
            }
            _ => bail!("There is no history://{target}. Use history://current/full, or history://current/<entry id>."),
        }
    }
}
