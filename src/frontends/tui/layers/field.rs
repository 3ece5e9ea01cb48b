//! One line to fill in, which may be a secret.

use ratatui::text::Line;

use super::{Layer, Outcome, Placement};
use crate::frontends::questions::Responder;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{LongWords, Size, View, wrap};
use crate::frontends::tui::theme::Ink;
use crate::protocol::dialog::{Field, Response};

const MOST_DOTS: usize = 200;

pub struct FieldLayer {
    field: Field,
    responder: Responder,
    /// A secret stays in `field`, and the editor gets only a dot for each character.
    editor: Editor,
}

impl FieldLayer {
    pub fn new(field: Field, responder: Responder) -> Self {
        let mut editor = Editor::default();
        editor.replace(field.text.clone());
        Self { field, responder, editor }
    }

    fn edit_secret(&mut self, gesture: &Gesture) {
        let secret = &mut self.field.text;
        match gesture {
            Gesture::Typed(character) => secret.push(*character),
            Gesture::Pasted(text) => secret.push_str(text.trim()),
            Gesture::Action(Action::Delete(Motion::Left)) => _ = secret.pop(),
            Gesture::Action(Action::Delete(Motion::WordLeft | Motion::LineStart)) => secret.clear(),
            Gesture::Action(_) => {}
        }
        self.editor.replace("•".repeat(secret.chars().take(MOST_DOTS).count()));
    }
}

impl Layer for FieldLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        match gesture {
            Gesture::Action(Action::Submit) => {
                let text = if self.field.secret { &self.field.text } else { self.editor.text() };
                self.responder.respond(Response::Text(text.into()));
                return Outcome::Closed;
            }
            _ if self.field.secret => self.edit_secret(gesture),
            Gesture::Action(Action::Newline) => {}
            Gesture::Pasted(text) => self.editor.apply(&Gesture::Pasted(text.trim().replace(['\r', '\n'], " "))),
            _ => self.editor.apply(gesture),
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        let Field { title, help, problem, secret, .. } = &self.field;
        let heading = vec![Ink::Strong.span(title), Ink::Dim.span("  Enter accepts · Esc goes back")];
        let mut view = View::from(vec![Line::from(heading)]);
        let room = Size { height: (size.height / 4).max(1), ..size };
        view.append(self.editor.view(Ink::Selected.span("❯ "), if *secret { "paste it here" } else { "" }, room));
        for (text, ink) in [(problem, Ink::Error), (help, Ink::Dim)].into_iter().filter(|(text, _)| !text.is_empty()) {
            view.rows.push(Line::default());
            // The address of a sign-in must be seen whole.
            view.rows.extend(text.lines().flat_map(|line| wrap(ink.line(line), size.width, LongWords::Split)));
        }
        view.rows.truncate(size.height.max(2));
        view
    }
}
