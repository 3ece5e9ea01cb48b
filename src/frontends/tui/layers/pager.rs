//! A text too long for the transcript, on the alternate screen.

use super::{Layer, Outcome, Placement};
use crate::frontends::questions::Responder;
use crate::frontends::tui::diff;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, Size, View, fold, hang};
use crate::frontends::tui::theme::Ink;
use crate::protocol::dialog::{Document, ENTER, Response};

pub struct Pager {
    document: Document,
    responder: Option<Responder>,
    /// Shown after the document's text, as they are.
    lines: Lines,
    /// Where the latest summary starts, among the lines and among the rows.
    summary: Option<(usize, usize)>,
    /// All of it as rows of this width.
    rows: (usize, Lines),
    top: usize,
    page: usize,
}

impl Pager {
    pub fn new(mut document: Document, responder: Option<Responder>) -> Self {
        let top = if document.opens_at_end { usize::MAX } else { 0 };
        let lines = if document.is_diff { diff::rows(&std::mem::take(&mut document.text), true) } else { Lines::new() };
        Self { document, responder, lines, summary: None, rows: (0, Lines::new()), top, page: 1 }
    }

    /// Opens at the end.
    pub fn of_transcript((lines, summary): (Lines, Option<usize>), width: usize) -> Self {
        let actions = Vec::from_iter(summary.map(|_| ('s', "summary".into())));
        let document = Document { title: "Transcript".into(), actions, opens_at_end: true, ..Document::default() };
        let mut pager = Self { lines, summary: summary.map(|line| (line, 0)), ..Self::new(document, None) };
        pager.lay_out(width);
        pager
    }

    fn action_of(&self, gesture: &Gesture) -> Option<char> {
        let key = match gesture {
            Gesture::Typed(key) => *key,
            Gesture::Action(Action::Submit) => ENTER,
            _ => return None,
        };
        self.document.actions.iter().any(|(own, _)| *own == key).then_some(key)
    }

    fn lay_out(&mut self, width: usize) {
        let mut rows = Lines::new();
        let text = hang(Ink::Plain.span(""), &self.document.text, Ink::Plain, width);
        for (index, line) in text.iter().chain(&self.lines).enumerate() {
            if let Some((_, row)) = self.summary.as_mut().filter(|(start, _)| *start == index) {
                *row = rows.len();
            }
            rows.extend(fold(line, width));
        }
        self.rows = (width, rows);
    }
}

impl Layer for Pager {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.as_ref().is_some_and(Responder::is_closed)
    }

    fn acts_on_letters(&self) -> bool {
        true
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.top = match gesture {
            Gesture::Action(Action::Up) => self.top.saturating_sub(1),
            Gesture::Action(Action::Down) => self.top.saturating_add(1),
            Gesture::Action(Action::PageUp) => self.top.saturating_sub(self.page),
            Gesture::Action(Action::PageDown) | Gesture::Typed(' ') => self.top.saturating_add(self.page),
            Gesture::Action(Action::Move(Motion::LineStart)) => 0,
            Gesture::Action(Action::Move(Motion::LineEnd)) => usize::MAX,
            Gesture::Action(Action::Expand) | Gesture::Typed('q') => return Outcome::Closed,
            Gesture::Typed('s') if let Some((_, row)) = self.summary => row,
            _ if let Some(key) = self.action_of(gesture) => {
                if let Some(responder) = &self.responder {
                    responder.respond(Response::Key(key));
                }
                return Outcome::Closed;
            }
            _ => self.top,
        };
        Outcome::Handled
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        if self.rows.0 != size.width {
            self.lay_out(size.width);
        }
        let rows = &self.rows.1;
        self.page = size.height.saturating_sub(2).max(1);
        self.top = self.top.min(rows.len().saturating_sub(self.page));
        let shown = &rows[self.top..rows.len().min(self.top + self.page)];
        let name = |key: char| if key == ENTER { "Enter".into() } else { key.to_string() };
        let actions = self.document.actions.iter().map(|(key, what)| format!(" · {} {what}", name(*key)));
        let actions: String =
            if armed { actions.collect() } else { " · keys go to your draft until you pause".into() };
        let place = format!(
            "  {}-{} of {}{actions} · Esc closes",
            rows.len().min(self.top + 1),
            self.top + shown.len(),
            rows.len()
        );
        View::from(
            [&[vec![Ink::Strong.span(&self.document.title), Ink::Dim.span(place)].into(), Default::default()], shown]
                .concat(),
        )
    }
}
