//! Editing a file's text, with its size counted against its limits.

use ratatui::text::Line;

use super::{Layer, Outcome, Placement};
use crate::frontends::questions::Responder;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Size, View};
use crate::frontends::tui::theme::Ink;
use crate::protocol::dialog::{Draft, Response};

pub struct DraftLayer {
    draft: Draft,
    responder: Responder,
    editor: Editor,
    /// Whether the last key was an Esc that would have lost changes.
    warned: bool,
    page: isize,
}

impl DraftLayer {
    pub fn new(draft: Draft, responder: Responder) -> Self {
        let mut editor = Editor::default();
        editor.replace(draft.text.clone());
        Self { draft, responder, editor, warned: false, page: 1 }
    }

    fn move_rows(&mut self, rows: isize) {
        for _ in 0..rows.abs() {
            let _ = self.editor.move_rows(rows.signum());
        }
    }
}

impl Layer for DraftLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn may_close(&mut self) -> bool {
        self.editor.text() == self.draft.text || std::mem::replace(&mut self.warned, true)
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.warned = false;
        match gesture {
            Gesture::Action(Action::Save | Action::FollowUp) if self.editor.text().len() <= self.draft.limit => {
                self.responder.respond(Response::Text(self.editor.text().into()));
                return Outcome::Closed;
            }
            Gesture::Action(Action::Submit) => self.editor.apply(&Gesture::Action(Action::Newline)),
            Gesture::Action(Action::Complete) => self.editor.apply(&Gesture::Typed('\t')),
            Gesture::Action(Action::Up) => self.move_rows(-1),
            Gesture::Action(Action::Down) => self.move_rows(1),
            Gesture::Action(Action::PageUp) => self.move_rows(-self.page),
            Gesture::Action(Action::PageDown) => self.move_rows(self.page),
            _ => self.editor.apply(gesture),
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        let bytes = self.editor.text().len();
        let Draft { title, limit, budget, .. } = &self.draft;
        let count = match budget {
            _ if bytes > *limit => {
                Ink::Error.span(format!("{bytes} bytes: over the file limit of {limit}, so it cannot be saved"))
            }
            Some(budget) if bytes > *budget => {
                Ink::Warning.span(format!("{bytes} bytes: over the budget of {budget}; file limit {limit}"))
            }
            Some(budget) => Ink::Dim.span(format!("{bytes} bytes of a budget of {budget}; file limit {limit}")),
            None => Ink::Dim.span(format!("{bytes} bytes of {limit}")),
        };
        let keys = match self.warned {
            true => Ink::Warning.span("  Esc again discards your changes"),
            false => Ink::Dim.span(format!("  {} saves · Esc closes", Action::Save.chord())),
        };
        let mut view = View::from(vec![vec![Ink::Strong.span(title), keys].into(), count.into(), Line::default()]);
        let height = size.height.saturating_sub(view.rows.len()).max(1);
        self.page = height as isize;
        view.append(self.editor.view(Ink::Plain.span(""), "", Size { height, ..size }));
        view
    }
}
