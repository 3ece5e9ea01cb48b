//! What the panels share: a heading and hints around a body, and the keys that move through it.

use std::ops::Range;

use ratatui::text::{Line, Span};

use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, Size, View, cells, clip};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::theme::Ink;

/// A smaller window has no room for a preview, for air, or for a second row of hints.
pub const ROOMY: usize = 12;

pub struct Frame {
    size: Size,
    footer: Lines,
}

impl Frame {
    /// No hint is cut in two. They go on in a second row if they must.
    pub fn new(hints: &[String], size: Size) -> Self {
        let mut rows: Vec<String> = Vec::new();
        for hint in hints {
            match rows.last_mut().filter(|row| cells(row) + 3 + cells(hint) <= size.width) {
                Some(row) => *row += &format!(" · {hint}"),
                None => rows.push(hint.clone()),
            }
        }
        rows.truncate(if size.height >= ROOMY { 3 } else { usize::from(size.height > 3) });
        Self { size, footer: rows.into_iter().map(|row| Ink::Dim.line(row)).collect() }
    }

    /// Of the body.
    pub fn room(&self) -> Size {
        let around = self.footer.len() + if self.size.height >= ROOMY { 2 } else { 1 };
        Size { height: self.size.height.saturating_sub(around).max(1), ..self.size }
    }

    pub fn around(self, heading: &Line, body: impl Into<View>) -> View {
        let mut view = View::from(vec![clip(heading, self.size.width)]);
        view.rows.extend((self.size.height >= ROOMY).then(|| rule(self.size.width)));
        let mut body = body.into();
        body.rows.resize(self.room().height, Line::default());
        view.append(body);
        view.rows.extend(self.footer);
        view
    }
}

pub fn rule(width: usize) -> Line<'static> {
    Ink::Border.line("─".repeat(width))
}

pub fn hint(action: Action, does: &str) -> String {
    format!("{} {does}", action.chord())
}

/// How far a key moves, where `page` rows are in view. The ends are as far as a number goes.
pub fn distance(gesture: &Gesture, page: usize) -> Option<isize> {
    Some(match gesture {
        Gesture::Action(Action::Up) => -1,
        Gesture::Action(Action::Down) => 1,
        Gesture::Action(Action::PageUp) => -(page as isize),
        Gesture::Action(Action::PageDown) | Gesture::Typed(' ') => page as isize,
        Gesture::Action(Action::Move(Motion::LineStart)) => isize::MIN,
        Gesture::Action(Action::Move(Motion::LineEnd)) => isize::MAX,
        _ => return None,
    })
}

/// The part of a sheet that is in view.
#[derive(Default)]
pub struct Scroll {
    top: usize,
    page: usize,
    /// Whether it stays at the end as the sheet grows.
    follows: bool,
    is_at_end: bool,
}

impl Scroll {
    pub fn following() -> Self {
        Self { follows: true, is_at_end: true, ..Self::default() }
    }

    pub fn handle(&mut self, gesture: &Gesture) {
        if let Some(by) = distance(gesture, self.page) {
            self.top = self.top.saturating_add_signed(by);
            self.is_at_end &= by > 0;
        }
    }

    pub fn rows(&mut self, sheet: &mut Sheet, height: usize) -> Lines {
        let last_top = sheet.height().saturating_sub(height);
        self.page = height;
        self.top = if self.follows && self.is_at_end { last_top } else { self.top.min(last_top) };
        self.is_at_end = self.top == last_top;
        sheet.window(self.top..self.top + height)
    }

    /// As in `1-20 of 90`.
    pub fn place(&self, sheet: &Sheet) -> Line<'static> {
        let length = sheet.height();
        Ink::Dim.line(format!("{}-{} of {length}", length.min(self.top + 1), length.min(self.top + self.page)))
    }
}

/// A list with a preview of the row at the cursor under it.
#[derive(Default)]
pub struct Cursor {
    pub selected: usize,
    top: usize,
}

impl Cursor {
    pub fn step(&mut self, by: isize, length: usize) {
        self.selected = self.selected.saturating_add_signed(by).min(length.saturating_sub(1));
    }

    /// The rows in view. In a roomy window they leave most of it to the preview.
    pub fn window(&mut self, length: usize, room: Size, window: Size) -> Range<usize> {
        let height = length.min(if window.height >= ROOMY { room.height * 2 / 5 } else { room.height }).max(1);
        self.top = self
            .top
            .min(length.saturating_sub(height))
            .clamp((self.selected + 1).saturating_sub(height), self.selected);
        self.top..length.min(self.top + height)
    }

    /// The mark and the ink of a row.
    pub fn look(&self, row: usize) -> (Span<'static>, Ink) {
        if row == self.selected { (Ink::Selected.span("› "), Ink::Selected) } else { ("  ".into(), Ink::Plain) }
    }
}
