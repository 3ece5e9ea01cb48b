//! The conversation as rows: those that are finished, and the reply and tools that are still under way.

mod excerpts;
mod lookups;
mod notes;
mod reply;
mod stream;
mod tools;
mod writing;

use std::sync::Arc;

use ratatui::text::Line;
use tokio::time::Instant;

pub use self::excerpts::Excerpts;
use self::lookups::Lookups;
use self::reply::Arriving;
use self::tools::Calls;
use super::cards::Extent;
use super::extension::card::{self, Painter};
use super::highlight::{Row, ready};
use super::layout::{Lines, hang};
use super::picture::{Picture, Protocol};
use super::theme::{Ground, Ink};
use crate::base::dirs::Dirs;
use crate::conversation::message::{Message, Part};
use crate::protocol::event::Level;
use crate::protocol::surface::{Drawing, Subject};

/// A resumed session is printed from its last messages only, so that it opens at once however long it is.
const REPLAYED_MESSAGES: usize = 200;

/// Turns messages, and the events on the way to them, into rows. A row that is finished is handed out once, to be
/// printed; what may still change is drawn anew for each frame.
pub struct Transcript {
    pub width: usize,
    pub hide_thinking: bool,
    /// How images are drawn, if they are.
    pub images: Option<Protocol>,
    pub painter: Painter,
    pub dirs: Dirs,
    extent: Extent,
    finished: Vec<Row>,
    last: Option<Entry>,
    /// The reads and searches since the last row, which are printed as one when something else follows.
    lookups: Lookups,
    arriving: Arriving,
    calls: Calls,
}

/// Entries are set apart by a blank row, except for one-line cards in a row.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    ShortCard,
    Other,
}

impl Transcript {
    pub fn new(dirs: Dirs, hide_thinking: bool, width: usize) -> Self {
        Self {
            width,
            hide_thinking,
            images: None,
            painter: Painter::default(),
            dirs,
            extent: Extent::Folded,
            finished: Vec::new(),
            last: None,
            lookups: Lookups::default(),
            arriving: Arriving::default(),
            calls: Calls::default(),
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
        self.calls.deliver(ticket, drawing);
    }

    fn order(&self, subject: Subject, own: Lines) -> Row {
        Row::Card(self.painter.order(subject, own, self.extent, self.width).into())
    }

    pub fn print(&mut self, lines: Lines) {
        self.add(Entry::Other, ready(lines));
    }

    fn add(&mut self, entry: Entry, rows: Vec<Row>) {
        if !rows.is_empty() {
            self.end_lookups();
            if self.needs_gap(entry) {
                self.finished.push(Row::Ready(Line::default()));
            }
            self.finished.extend(rows);
            self.last = Some(entry);
        }
    }

    fn end_lookups(&mut self) {
        let rows = std::mem::take(&mut self.lookups).rows(self.width);
        self.add(Entry::ShortCard, ready(rows));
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
        let rows = hang(mark, text.trim_end(), ink, self.width).into_iter();
        self.print(rows.map(|row| if level == Level::Error { Ground::Failure.under(row) } else { row }).collect());
    }

    pub fn replay(&mut self, messages: &[Arc<Message>]) {
        // Encoding a session's images would keep it from opening at once.
        let images = self.images.take();
        let mut start = messages.len().saturating_sub(REPLAYED_MESSAGES);
        start += messages[start..].iter().take_while(|message| matches!(***message, Message::ToolResult(_))).count();
        let (earlier, latest) = messages.split_at(start);
        self.calls.begin_after(earlier);
        if start > 0 {
            if let Some(summary) = earlier.iter().rfind(|message| is_summary(message)) {
                self.message(summary);
            }
            self.divider(&format!("{start} earlier messages not shown"));
        }
        for message in latest {
            self.message(message);
        }
        self.end_lookups();
        self.images = images;
    }

    pub fn message(&mut self, message: &Message) {
        match message {
            _ if self.calls.was_shown(message) => {}
            Message::User(user) => self.prompt(&user.content),
            Message::Assistant(reply) => self.reply(reply),
            Message::ToolResult(result) => self.result(result),
            Message::Shell(run) => self.shell(run),
            Message::Note(note) => self.note(note),
        }
    }

    fn draw_images(&mut self, parts: &[Part]) {
        for part in parts {
            if let (Part::Image(image), Some(protocol)) = (part, self.images) {
                self.finished.push(Row::Picture(Picture { base64: image.data.clone(), protocol, columns: self.width }));
            }
        }
    }

    /// Ends whatever is under way.
    pub fn settle(&mut self) {
        self.end_stream();
        self.end_lookups();
        self.arriving.forget_text();
        self.calls.forget_running();
    }

    /// What is neither finished nor running: the latest lookups and the end of the reply. Lines may be wider than a row.
    pub fn unfinished_text(&self) -> Lines {
        let mut lines = self.lookups.rows(self.width);
        if !lines.is_empty() && self.needs_gap(Entry::ShortCard) {
            lines.insert(0, Line::default());
        }
        lines.extend(self.unfinished_reply());
        lines
    }

    /// The calls that run, and those that are still being written.
    pub fn running_cards(&self, now: Instant) -> Lines {
        let mut cards = self.calls.cards(now, self.width);
        cards.extend(self.arriving.calls(&self.dirs, self.width));
        let follows_text =
            self.arriving.is_streaming() || (self.lookups.is_empty() && self.needs_gap(Entry::ShortCard));
        if follows_text && !cards.is_empty() {
            cards.insert(0, Line::default());
        }
        cards
    }
}

pub fn is_summary(message: &Message) -> bool {
    matches!(message, Message::Note(note) if note.is_summary())
}
