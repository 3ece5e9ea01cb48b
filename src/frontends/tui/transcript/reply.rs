//! A reply, from its first delta until it is a message.

use std::collections::BTreeMap;

use ratatui::text::Line;

use super::stream::Stream;
use super::writing::Writing;
use super::{Entry, Transcript};
use crate::base::dirs::Dirs;
use crate::conversation::message::{Block, Reply, StopReason};
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::layout::Lines;
use crate::frontends::tui::theme::Ink;
use crate::protocol::event::{Level, Retry};
use crate::protocol::surface::Subject;

/// The reply that is arriving. Its blocks are kept by their indexes.
#[derive(Default)]
pub struct Arriving {
    blocks: BTreeMap<usize, (Ink, String)>,
    /// The reasoning, if an extension draws under it.
    thoughts: BTreeMap<usize, String>,
    calls: BTreeMap<usize, Writing>,
    stream: Option<Stream>,
    /// Whether it has come as deltas, and whether any of them are in the scrollback.
    streamed: bool,
    printed: bool,
}

impl Arriving {
    pub fn forget_text(&mut self) {
        *self = Self { streamed: self.streamed, printed: self.printed, ..Self::default() };
    }

    pub fn is_streaming(&self) -> bool {
        self.stream.is_some()
    }

    /// Its text and reasoning so far, as if it had ended here.
    pub fn so_far(&self) -> Reply {
        let block = |(ink, text): &(Ink, String)| match ink {
            Ink::Reasoning => Block::Thinking { thinking: text.clone(), signature: None },
            _ => Block::Text { text: text.clone(), signature: None },
        };
        Reply { content: self.blocks.values().map(block).collect(), ..Reply::default() }
    }

    /// Only the last one shows its code.
    pub fn calls(&self, dirs: &Dirs, width: usize) -> Lines {
        let titles = self.calls.values().filter_map(|call| call.title(dirs, width));
        titles.chain(self.calls.values().next_back().into_iter().flat_map(|call| call.code(width))).collect()
    }
}

impl Transcript {
    /// Adds to the block of the reply at `index`, which is reasoning if `ink` says so.
    pub fn delta(&mut self, index: usize, ink: Ink, text: &str) {
        self.arriving.streamed = true;
        self.arriving.blocks.entry(index).or_insert((ink, String::new())).1.push_str(text);
        self.write(index, ink, text);
    }

    pub fn begin_call(&mut self, index: usize, name: &str) {
        self.arriving.calls.insert(index, Writing::new(name));
    }

    pub fn add_to_call(&mut self, index: usize, json: &str) {
        if let Some(call) = self.arriving.calls.get_mut(&index) {
            call.push(json);
        }
    }

    fn write(&mut self, index: usize, ink: Ink, text: &str) {
        if text.is_empty() || (ink == Ink::Reasoning && self.hide_thinking) {
            return;
        }
        if self.arriving.stream.as_ref().is_some_and(|stream| stream.index != index) {
            self.end_stream();
        }
        // Some models send a line break before each call.
        if !self.lookups.is_empty() && !text.trim().is_empty() {
            self.end_lookups();
        }
        if ink == Ink::Reasoning && self.painter.offer.draws_thinking {
            self.arriving.thoughts.entry(index).or_default().push_str(text);
        }
        let stream = self.arriving.stream.get_or_insert_with(|| Stream::new(index, ink, self.extent));
        let rows = stream.push(text, self.width);
        if !rows.is_empty() {
            let started = std::mem::replace(&mut stream.started, true);
            self.add_streamed(started, rows);
        }
    }

    pub fn end_block(&mut self, index: usize) {
        if self.arriving.stream.as_ref().is_some_and(|stream| stream.index == index) {
            self.end_stream();
        }
    }

    pub fn end_stream(&mut self) {
        if let Some(stream) = self.arriving.stream.take() {
            let content_index = stream.index;
            self.add_streamed(stream.started, stream.finish(self.width));
            if let Some(text) = self.arriving.thoughts.get(&content_index).cloned() {
                let thinking_index = self.arriving.thoughts.range(..content_index).count();
                self.finished.push(self.order(Subject::Thinking { text, content_index, thinking_index }, Vec::new()));
            }
        }
    }

    fn add_streamed(&mut self, continues: bool, rows: Vec<Row>) {
        self.arriving.printed |= !rows.is_empty();
        if continues { self.finished.extend(rows) } else { self.add(Entry::Other, rows) }
    }

    pub fn retry(&mut self, retry: &Retry) {
        if self.arriving.printed {
            self.end_stream();
            self.divider("the unfinished reply above is void");
        }
        self.arriving = Arriving::default();
        let text = format!("{} (retry {} of {})", retry.reason.trim_end(), retry.attempt, retry.max_attempts);
        self.notice(Level::Warning, &text);
    }

    pub(super) fn reply(&mut self, reply: &Reply) {
        if !self.arriving.streamed {
            for (index, block) in reply.content.iter().enumerate() {
                match block {
                    Block::Text { text, .. } => self.write(index, Ink::Plain, text),
                    Block::Thinking { thinking, .. } => self.write(index, Ink::Reasoning, thinking),
                    Block::RedactedThinking { .. } | Block::ToolCall(_) => {}
                }
            }
        }
        self.end_stream();
        self.arriving = Arriving::default();
        self.expect(reply.calls());
        match reply.stop_reason {
            StopReason::Error => {
                self.notice(Level::Error, reply.error_message.as_deref().unwrap_or("The request failed"))
            }
            StopReason::Aborted => self.notice(Level::Warning, "Interrupted"),
            StopReason::Length | StopReason::Stop | StopReason::ToolUse => {}
        }
    }

    pub(super) fn unfinished_reply(&self) -> Lines {
        let Some(stream) = &self.arriving.stream else { return Vec::new() };
        let mut lines = stream.preview(self.width);
        if !stream.started && !lines.is_empty() && self.needs_gap(Entry::Other) {
            lines.insert(0, Line::default());
        }
        lines
    }
}
