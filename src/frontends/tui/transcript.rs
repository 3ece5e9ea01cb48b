//! The conversation as rows: those that are finished, and the reply and tools that are still under way.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use ratatui::text::Line;
use tokio::time::Instant;

use super::cards::{self, Extent, Title};
use super::extension::card::{self, Card, Painter};
use super::highlight::Row;
use super::keys::Action;
use super::layout::{Lines, hang};
use super::picture::{Picture, Protocol};
use super::recent::{Recent, is_summary};
use super::stream::Stream;
use super::theme::Ink;
use super::todo;
use crate::base::dirs::Dirs;
use crate::conversation::attach;
use crate::conversation::message::{Block, Message, Note, Part, Reply, StopReason, ToolCall, ToolResult, text_of};
use crate::conversation::todo::phases_in;
use crate::dialect::real_call;
use crate::protocol::event::{Level, Retry};
use crate::protocol::receipt::Receipt;
use crate::protocol::surface::{Drawing, Subject};

/// A resumed session is printed from its last messages only, so that it opens at once however long it is.
const REPLAYED_MESSAGES: usize = 200;
const NOTE_LINES: usize = 20;

pub struct Transcript {
    pub width: usize,
    pub hide_thinking: bool,
    /// How images are drawn, if they are.
    pub images: Option<Protocol>,
    /// The next tasks of the todo list.
    pub todo: Lines,
    pub painter: Painter,
    /// The calls that an extension draws, by id, until their results come.
    drawn_calls: HashMap<String, ToolCall>,
    /// The reasoning of the current reply, block by block, if an extension draws under it.
    thoughts: BTreeMap<usize, String>,
    extent: Extent,
    recent: Recent,
    /// The blocks of the reply that is arriving, by index.
    arriving: BTreeMap<usize, (Ink, String)>,
    pub dirs: Dirs,
    finished: Vec<Row>,
    last: Option<Entry>,
    stream: Option<Stream>,
    /// Whether the current reply has come as deltas, and whether any of them are in the scrollback.
    streamed: bool,
    printed: bool,
    /// The calls of the last reply, by id.
    titles: HashMap<String, Title>,
    running: Vec<Running>,
    /// Results that were shown as they ended and have yet to come again as messages.
    shown: HashSet<String>,
}

/// Entries are set apart by a blank row, except for one-line cards in a row.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    ShortCard,
    Other,
}

struct Running {
    id: String,
    title: Title,
    since: Instant,
    output: String,
    card: Option<Card>,
}

impl Transcript {
    pub fn new(dirs: Dirs, hide_thinking: bool, width: usize) -> Self {
        Self {
            width,
            hide_thinking,
            images: None,
            todo: Vec::new(),
            painter: Painter::default(),
            drawn_calls: HashMap::new(),
            thoughts: BTreeMap::new(),
            extent: Extent::Folded,
            recent: Recent::default(),
            arriving: BTreeMap::new(),
            dirs,
            finished: Vec::new(),
            last: None,
            stream: None,
            streamed: false,
            printed: false,
            titles: HashMap::new(),
            running: Vec::new(),
            shown: HashSet::new(),
        }
    }

    /// The rows up to the first card that an extension has yet to draw.
    pub fn take_finished(&mut self) -> Vec<Row> {
        let end = self.finished.iter().position(card::is_awaited).unwrap_or(self.finished.len());
        card::spread(self.finished.drain(..end))
    }

    pub fn take_all(&mut self) -> Vec<Row> {
        card::spread(self.finished.drain(..))
    }

    /// The last of the rows that wait behind such a card.
    pub fn held(&self, most: usize) -> impl Iterator<Item = Line<'static>> {
        let start = self.finished.iter().position(card::is_awaited).unwrap_or(self.finished.len());
        self.finished[start.max(self.finished.len().saturating_sub(most))..].iter().map(Row::uncoloured)
    }

    pub fn deliver(&mut self, ticket: u64, drawing: &Drawing) {
        card::deliver(&mut self.finished, ticket, drawing);
        for card in self.running.iter_mut().flat_map(|tool| &mut tool.card) {
            card.receive(ticket, drawing);
        }
    }

    fn order(&self, subject: Subject, own: Lines) -> Row {
        Row::Card(self.painter.order(subject, own, self.extent, self.width).into())
    }

    pub fn print(&mut self, lines: Lines) {
        self.add(Entry::Other, lines.into_iter().map(Row::Ready).collect());
    }

    fn add(&mut self, entry: Entry, rows: Vec<Row>) {
        if !rows.is_empty() {
            if self.needs_gap(entry) {
                self.finished.push(Row::Ready(Line::default()));
            }
            self.finished.extend(rows);
            self.last = Some(entry);
        }
    }

    fn needs_gap(&self, entry: Entry) -> bool {
        self.last.is_some_and(|last| last == Entry::Other || entry == Entry::Other)
    }

    pub fn divider(&mut self, label: &str) {
        self.print(vec![Ink::Dim.line(format!("──── {label} ────"))]);
    }

    pub fn notice(&mut self, level: Level, text: &str) {
        let (mark, ink) = match level {
            Level::Info => (Ink::Dim.span("· "), Ink::Plain),
            Level::Warning => (Ink::Warning.span("! "), Ink::Plain),
            Level::Error => (Ink::Error.span("✗ "), Ink::Failure),
        };
        self.print(hang(mark, text.trim_end(), ink, self.width));
    }

    pub fn replay(&mut self, messages: &[Arc<Message>]) {
        (self.recent, self.todo) = Default::default();
        // Encoding a session's images would keep it from opening at once.
        let images = self.images.take();
        let mut start = messages.len().saturating_sub(REPLAYED_MESSAGES);
        start += messages[start..].iter().take_while(|message| matches!(***message, Message::ToolResult(_))).count();
        if start > 0 {
            let earlier = &messages[..start];
            if let Some(summary) = earlier.iter().rfind(|message| is_summary(message)) {
                self.message(summary);
            }
            earlier.iter().rev().filter_map(|message| message.as_result()).any(|result| self.follow_todo(result));
            self.divider(&format!("{start} earlier messages not shown"));
        }
        for message in messages[start..].iter() {
            self.message(message);
        }
        self.images = images;
    }

    /// The recent messages with nothing folded, and the row at which the latest summary starts.
    pub fn expanded(&self, now: Instant) -> (Vec<Row>, Option<usize>) {
        let painter = self.painter.clone();
        let mut whole = Self { extent: Extent::Whole, painter, ..Self::new(self.dirs.clone(), false, self.width) };
        let mut summary = None;
        for message in self.recent.iter() {
            summary = is_summary(message).then_some(whole.finished.len()).or(summary);
            whole.show(message);
        }
        for (index, (ink, text)) in &self.arriving {
            whole.write(*index, *ink, text);
        }
        whole.end_stream();
        whole.finished.extend(self.running_cards(now).into_iter().map(Row::Ready));
        (whole.finished, summary)
    }

    pub fn message(&mut self, message: &Message) {
        if !message.as_result().is_some_and(|result| self.shown.remove(&result.tool_call_id)) {
            self.recent.push(message.clone());
            self.show(message);
        }
    }

    fn show(&mut self, message: &Message) {
        match message {
            Message::User(user) => {
                let parts: Vec<_> = user.content.iter().map(|part| Part::as_text(part).unwrap_or("[image]")).collect();
                self.print(hang(
                    Ink::Selected.span("❯ "),
                    &attach::abridged(&parts.join("\n")),
                    Ink::Strong,
                    self.width,
                ));
                self.draw_images(&user.content);
            }
            Message::Assistant(reply) => self.reply(reply),
            Message::ToolResult(result) => self.result(result),
            Message::Shell(run) => {
                self.running.retain(|running| !running.id.is_empty());
                self.print(cards::shell(run, self.extent));
            }
            Message::Note(note) => {
                self.note(note);
                if note.kind == "omp.images" {
                    self.draw_images(&note.content);
                }
            }
        }
    }

    fn draw_images(&mut self, parts: &[Part]) {
        for part in parts {
            if let (Part::Image(image), Some(protocol)) = (part, self.images) {
                self.finished.push(Row::Picture(Picture { base64: image.data.clone(), protocol, columns: self.width }));
            }
        }
    }

    fn note(&mut self, note: &Note) {
        if note.is_summary() {
            let label = note.label().unwrap_or("compacted");
            if self.extent == Extent::Folded {
                return self.divider(&format!("{label} · {}", Action::Expand.chord()));
            }
            self.divider(label);
            let parts: Vec<_> =
                note.content.iter().map(|part| Part::as_text(part).unwrap_or("[a page of history]")).collect();
            self.print(hang("".into(), &parts.join("\n\n"), Ink::Plain, self.width));
        } else if let Some(receipt) = Receipt::of_note(note) {
            self.print(super::receipt::draw(&receipt, self.width));
        } else if note.display {
            let text = text_of(&note.content);
            let lines = self.extent.first_lines(text.trim().lines().map(|line| Ink::Output.line(line)), NOTE_LINES);
            if !self.painter.draws_note(&note.kind) {
                return self.print(lines);
            }
            let card = self.order(Subject::Note { message: Message::Note(note.clone()) }, lines);
            self.add(Entry::Other, vec![card]);
        }
    }

    /// Adds to the block of the reply at `index`, which is reasoning if `ink` says so.
    pub fn delta(&mut self, index: usize, ink: Ink, text: &str) {
        self.streamed = true;
        self.arriving.entry(index).or_insert((ink, String::new())).1.push_str(text);
        self.write(index, ink, text);
    }

    fn write(&mut self, index: usize, ink: Ink, text: &str) {
        if text.is_empty() || (ink == Ink::Reasoning && self.hide_thinking) {
            return;
        }
        if self.stream.as_ref().is_some_and(|stream| stream.index != index) {
            self.end_stream();
        }
        if ink == Ink::Reasoning && self.painter.offer.draws_thinking {
            self.thoughts.entry(index).or_default().push_str(text);
        }
        let stream = self.stream.get_or_insert_with(|| Stream::new(index, ink, self.extent));
        let rows = stream.push(text, self.width);
        if !rows.is_empty() {
            let started = std::mem::replace(&mut stream.started, true);
            self.add_streamed(started, rows);
        }
    }

    pub fn end_block(&mut self, index: usize) {
        if self.stream.as_ref().is_some_and(|stream| stream.index == index) {
            self.end_stream();
        }
    }

    pub fn end_stream(&mut self) {
        if let Some(stream) = self.stream.take() {
            let content_index = stream.index;
            self.add_streamed(stream.started, stream.finish(self.width));
            if let Some(text) = self.thoughts.get(&content_index).cloned() {
                let thinking_index = self.thoughts.range(..content_index).count();
                self.finished.push(self.order(Subject::Thinking { text, content_index, thinking_index }, Vec::new()));
            }
        }
    }

    fn add_streamed(&mut self, continues: bool, rows: Vec<Row>) {
        self.printed |= !rows.is_empty();
        if continues { self.finished.extend(rows) } else { self.add(Entry::Other, rows) }
    }

    pub fn retry(&mut self, retry: &Retry) {
        if self.printed {
            self.end_stream();
            self.divider("the unfinished reply above is void");
        }
        self.stream = None;
        self.streamed = false;
        self.printed = false;
        self.arriving.clear();
        self.thoughts.clear();
        let text = format!("{} (retry {} of {})", retry.reason.trim_end(), retry.attempt, retry.max_attempts);
        self.notice(Level::Warning, &text);
    }

    fn reply(&mut self, reply: &Reply) {
        if !self.streamed {
            for (index, block) in reply.content.iter().enumerate() {
                match block {
                    Block::Text { text, .. } => self.write(index, Ink::Plain, text),
                    Block::Thinking { thinking, .. } => self.write(index, Ink::Reasoning, thinking),
                    Block::RedactedThinking { .. } | Block::ToolCall(_) => {}
                }
            }
        }
        self.end_stream();
        self.streamed = false;
        self.printed = false;
        self.shown.clear();
        self.arriving.clear();
        self.thoughts.clear();
        let drawn = reply.calls().filter(|call| self.painter.draws_tool(&call.name));
        self.drawn_calls = drawn.map(|call| (call.id.clone(), call.clone())).collect();
        self.titles = reply.calls().map(|call| (call.id.clone(), self.title(&real_call(call)))).collect();
        match reply.stop_reason {
            StopReason::Error => {
                self.notice(Level::Error, reply.error_message.as_deref().unwrap_or("The request failed"))
            }
            StopReason::Aborted => self.notice(Level::Warning, "Interrupted"),
            StopReason::Length | StopReason::Stop | StopReason::ToolUse => {}
        }
    }

    fn title(&self, call: &ToolCall) -> Title {
        Title::of_call(&call.name, &call.arguments, &self.dirs)
    }

    pub fn start_tool(&mut self, call: &ToolCall, now: Instant) {
        let card = self.painter.draws_tool(&call.name).then(|| {
            self.drawn_calls.insert(call.id.clone(), call.clone());
            self.painter.order(Subject::Tool { call: call.clone(), result: None }, Vec::new(), self.extent, self.width)
        });
        let id = call.id.clone();
        let title = self.title(call);
        self.running.push(Running { id, title, since: now, output: String::new(), card });
    }

    pub fn start_shell(&mut self, command: &str, is_python: bool, now: Instant) {
        self.running.push(Running {
            id: String::new(),
            title: Title::of_shell(command, is_python),
            since: now,
            output: String::new(),
            card: None,
        });
    }

    pub fn update_tool(&mut self, id: &str, output: String) {
        if let Some(running) = self.running.iter_mut().find(|running| running.id == id) {
            running.output = output;
            if let Some((card, call)) = running.card.as_mut().zip(self.drawn_calls.get(id)) {
                self.painter.repeat(card, Subject::Tool { call: call.clone(), result: None }, self.width);
            }
        }
    }

    /// Time spent waiting for the user's answer is not the tool's.
    pub fn restart_clocks(&mut self, now: Instant) {
        for running in self.running.iter_mut().filter(|running| running.output.is_empty()) {
            running.since = now;
        }
    }

    pub fn end_tool(&mut self, result: &ToolResult) {
        self.shown.insert(result.tool_call_id.clone());
        self.recent.push(Message::ToolResult(result.clone()));
        self.result(result);
    }

    fn result(&mut self, result: &ToolResult) {
        let running = self.running.extract_if(.., |running| running.id == result.tool_call_id).next();
        let time = running.as_ref().map(|running| running.since.elapsed());
        let title = running.map(|running| running.title).or_else(|| self.titles.remove(&result.tool_call_id));
        let title = title.unwrap_or_else(|| Title::of_call(&result.tool_name, &Default::default(), &self.dirs));
        let lines = cards::finished(&title, result, time, self.extent);
        if let Some(call) = self.drawn_calls.remove(&result.tool_call_id) {
            let card = self.order(Subject::Tool { call, result: Some(result.clone()) }, lines);
            self.add(Entry::Other, vec![card]);
        } else {
            let entry = if lines.len() == 1 { Entry::ShortCard } else { Entry::Other };
            self.add(entry, lines.into_iter().map(Row::Ready).collect());
        }
        self.draw_images(&result.content);
        self.follow_todo(result);
    }

    /// Returns whether `result` holds the list.
    fn follow_todo(&mut self, result: &ToolResult) -> bool {
        let phases = phases_in(&result.details).filter(|_| !result.is_error);
        phases.map(|phases| self.todo = todo::open(&phases)).is_some()
    }

    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Ends whatever is under way.
    pub fn settle(&mut self) {
        self.end_stream();
        self.running.clear();
        self.thoughts.clear();
        self.arriving.clear();
    }

    /// The unfinished part of the reply. Its lines may be wider than a row.
    pub fn unfinished_text(&self) -> Lines {
        let Some(stream) = &self.stream else { return Vec::new() };
        let mut lines = stream.preview(self.width);
        if !stream.started && !lines.is_empty() && self.needs_gap(Entry::Other) {
            lines.insert(0, Line::default());
        }
        lines
    }

    pub fn running_cards(&self, now: Instant) -> Lines {
        let cards = self.running.iter().flat_map(|tool| {
            let own = cards::running(&tool.title, &tool.output, now - tool.since, self.width);
            if let Some(card) = &tool.card { card.dress(own) } else { own }
        });
        let gap = self.is_running() && self.needs_gap(Entry::ShortCard);
        gap.then(Line::default).into_iter().chain(cards).collect()
    }
}
