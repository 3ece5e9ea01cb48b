//! A text too long for the transcript, on the alternate screen.

use super::frame::{Frame, Scroll, hint};
use super::{Layer, Outcome, Placement};
use crate::frontends::questions::Responder;
use crate::frontends::tui::highlight::ready;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Size, View, hang, spread};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::theme::Ink;
use crate::frontends::tui::{diff, markdown};
use crate::protocol::dialog::{Document, ENTER, Feed, Form, Response};

pub struct Pager {
    document: Document,
    responder: Responder,
    sheet: Sheet,
    scroll: Scroll,
}

impl Pager {
    pub fn new(document: Document, responder: Responder) -> Self {
        let scroll = if document.opens_at_end { Scroll::following() } else { Scroll::default() };
        Self { document, responder, sheet: Sheet::default(), scroll }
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
        while let Ok(Feed::Text(text)) = self.responder.feed.try_recv() {
            self.document.text = text;
            self.sheet = Sheet::default();
        }
        if self.sheet.width() != width {
            let text = &self.document.text;
            let rows = match self.document.form {
                Form::Plain => ready(hang("".into(), text, Ink::Plain, width)),
                Form::Markdown => markdown::render(text, width),
                Form::Diff | Form::Changes => diff::rows(text),
            };
            self.sheet = Sheet::new(rows, width);
        }
    }

    fn hints(&self, armed: bool) -> Vec<String> {
        let action = |(key, does): &(char, String)| match *key {
            ENTER => hint(Action::Submit, does),
            key => format!("{key} {does}"),
        };
        let mut hints = match armed {
            true => self.document.actions.iter().map(action).collect(),
            false => vec!["keys go to your draft until you pause".into()],
        };
        hints.push(hint(Action::Interrupt, "closes"));
        hints
    }
}

impl Layer for Pager {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn acts_on_letters(&self) -> bool {
        true
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        if let Gesture::Action(Action::Expand) | Gesture::Typed('q') = gesture {
            return Outcome::Closed;
        }
        if let Some(key) = self.action_of(gesture) {
            self.responder.respond(Response::Key(key));
            return Outcome::Closed;
        }
        self.scroll.handle(gesture);
        Outcome::Handled
    }

    fn view(&mut self, size: Size, armed: bool) -> View {
        self.lay_out(size.width);
        let frame = Frame::new(&self.hints(armed), size);
        let rows = self.scroll.rows(&mut self.sheet, frame.room().height);
        frame.around(&spread(&Ink::Strong.line(&self.document.title), self.scroll.place(&self.sheet), size.width), rows)
    }
}
