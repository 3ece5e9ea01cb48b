//! `/diff`: the files that have changed, and the diff of one of them.

use ratatui::text::Line;

use super::frame::{Cursor, Frame, Scroll, hint, rule};
use super::{Layer, Outcome, Placement};
use crate::base::text::counted;
use crate::frontends::questions::Responder;
use crate::frontends::tui::diff::{self, Change, Context, File, Part};
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, Size, View, spread};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::theme::Ink;
use crate::protocol::dialog::Document;

/// From here on each side has room for about 60 columns of code.
const SIDE_BY_SIDE: usize = 140;

/// A file, or the remarks on all those that have no lines to show.
struct Entry {
    name: String,
    /// Added and removed. `None` for the remarks.
    lines: Option<(usize, usize)>,
    has_both_sides: bool,
    rows: Vec<Row>,
}

pub struct ChangesLayer {
    title: String,
    responder: Responder,
    entries: Vec<Entry>,
    cursor: Cursor,
    /// Whether one file has the whole screen.
    is_open: bool,
    sheet: Sheet,
    scroll: Scroll,
}

impl Entry {
    fn of_file(file: &File) -> Self {
        Self {
            name: file.heading(),
            lines: Some((file.count(Change::Added), file.count(Change::Removed))),
            has_both_sides: !file.is_created() && !file.is_deleted(),
            rows: diff::file_rows(file, file.path(), Context::Whole),
        }
    }

    /// One row for all, since a run of tests leaves dozens of caches.
    fn of_remarks(remarks: &[&str]) -> Option<Self> {
        let name = match remarks {
            [] => return None,
            [only] => (*only).into(),
            _ => format!("{} changes with no lines to show", remarks.len()),
        };
        let rows = remarks.iter().map(|remark| Row::Ready(Ink::Plain.line(*remark))).collect();
        Some(Self { name, lines: None, has_both_sides: false, rows })
    }

    fn totals(&self) -> Line<'static> {
        self.lines.map(|(added, removed)| diff::totals(added, removed)).unwrap_or_default()
    }

    fn sheet(&self, width: usize) -> Sheet {
        if self.has_both_sides && width >= SIDE_BY_SIDE {
            Sheet::side_by_side(self.rows.clone(), width)
        } else {
            Sheet::new(self.rows.clone(), width)
        }
    }
}

impl ChangesLayer {
    pub fn new(document: Document, responder: Responder) -> Self {
        let mut entries = Vec::new();
        let mut remarks = Vec::new();
        for part in diff::parts(&document.text) {
            match part {
                Part::File(file) => entries.push(Entry::of_file(&file)),
                Part::Remark(text) => remarks.push(text),
            }
        }
        entries.extend(Entry::of_remarks(&remarks));
        let (cursor, sheet, scroll) = Default::default();
        Self { title: document.title, responder, entries, cursor, is_open: false, sheet, scroll }
    }

    fn step(&mut self, by: isize) {
        self.cursor.step(by, self.entries.len());
        self.sheet = Sheet::default();
        self.scroll = Scroll::default();
    }

    fn diff(&mut self, room: Size) -> Lines {
        if let Some(entry) = self.entries.get(self.cursor.selected).filter(|_| self.sheet.width() != room.width) {
            self.sheet = entry.sheet(room.width);
        }
        self.scroll.rows(&mut self.sheet, room.height)
    }

    fn list(&mut self, size: Size) -> View {
        let hints = [
            hint(Action::Submit, "opens"),
            "↑↓ choose".into(),
            "Space scrolls".into(),
            hint(Action::Interrupt, "closes"),
        ];
        let frame = Frame::new(&hints, size);
        let room = frame.room();
        let shown = self.cursor.window(self.entries.len(), room, size);
        let row = |index: usize| {
            let entry = &self.entries[index];
            let (mark, ink) = self.cursor.look(index);
            spread(&vec![mark, ink.span(&entry.name)].into(), entry.totals(), size.width)
        };
        let mut rows: Lines = shown.map(row).collect();
        if let height @ 2.. = room.height - rows.len() {
            rows.push(rule(size.width));
            rows.extend(self.diff(Size { height: height - 1, ..room }));
        }
        let files = self.entries.iter().filter_map(|entry| entry.lines);
        let (added, removed): (Vec<_>, Vec<_>) = files.unzip();
        let mut totals = Ink::Dim.line(format!("{}  ", counted(added.len(), "file")));
        totals.extend(diff::totals(added.iter().sum(), removed.iter().sum()));
        frame.around(&spread(&Ink::Strong.line(&self.title), totals, size.width), rows)
    }

    fn file(&mut self, size: Size) -> View {
        let frame = Frame::new(&[hint(Action::Interrupt, "goes back"), "←→ other files".into()], size);
        let rows = self.diff(frame.room());
        let entry = &self.entries[self.cursor.selected];
        let mut name = Ink::Strong.line(format!("{}  ", entry.name));
        name.extend(entry.totals());
        let mut place = Ink::Dim.line(format!("file {} of {} · ", self.cursor.selected + 1, self.entries.len()));
        place.extend(self.scroll.place(&self.sheet));
        frame.around(&spread(&name, place, size.width), rows)
    }
}

impl Layer for ChangesLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn may_close(&mut self) -> bool {
        !std::mem::take(&mut self.is_open)
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        match gesture {
            Gesture::Typed('q') => return Outcome::Closed,
            Gesture::Action(Action::Submit) => self.is_open = !self.entries.is_empty(),
            Gesture::Action(Action::Move(Motion::Left)) => self.step(-1),
            Gesture::Action(Action::Move(Motion::Right) | Action::Complete) => self.step(1),
            _ if self.is_open => self.scroll.handle(gesture),
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down) => self.step(1),
            Gesture::Action(Action::Move(Motion::LineStart)) => self.step(isize::MIN),
            Gesture::Action(Action::Move(Motion::LineEnd)) => self.step(isize::MAX),
            _ => self.scroll.handle(gesture),
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        if self.is_open { self.file(size) } else { self.list(size) }
    }
}
