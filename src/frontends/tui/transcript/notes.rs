//! The user's prompts, and the notes that come from neither them nor the model.

use super::{Entry, Transcript};
use crate::conversation::attach;
use crate::conversation::message::{Message, Note, Part, text_of};
use crate::frontends::tui::cards::{self, Extent};
use crate::frontends::tui::keys::Action;
use crate::frontends::tui::layout::hang;
use crate::frontends::tui::theme::{Ground, Ink};
use crate::frontends::tui::{markdown, receipt};
use crate::protocol::event::REVIEW_NOTE;
use crate::protocol::receipt::Receipt;
use crate::protocol::surface::Subject;

/// In a resumed session, a long paste is no chip any more.
const PROMPT_LINES: usize = 20;
const NOTE_LINES: usize = 20;

impl Transcript {
    pub(super) fn prompt(&mut self, content: &[Part]) {
        let parts: Vec<_> = content.iter().map(|part| Part::as_text(part).unwrap_or("[image]")).collect();
        let rows = hang(Ink::Selected.span("❯ "), &attach::abridged(&parts.join("\n")), Ink::Strong, self.width);
        let rows = self.extent.first_lines(rows.into_iter(), PROMPT_LINES);
        self.print(rows.into_iter().map(|row| Ground::Prompt.under(row)).collect());
        self.draw_images(content);
    }

    pub(super) fn note(&mut self, note: &Note) {
        if note.is_summary() {
            self.summary(note);
        } else if let Some(receipt) = Receipt::of_note(note) {
            self.print(receipt::draw(&receipt, self.width));
        } else if note.display {
            self.shown_note(note);
        }
        if note.kind == "omp.images" {
            self.draw_images(&note.content);
        }
    }

    fn summary(&mut self, note: &Note) {
        let label = note.label().unwrap_or("compacted");
        if self.extent == Extent::Folded {
            return self.divider(&format!("{label} · {}", Action::Expand.chord()));
        }
        self.divider(label);
        let parts: Vec<_> =
            note.content.iter().map(|part| Part::as_text(part).unwrap_or("[a page of history]")).collect();
        self.print(hang("".into(), &parts.join("\n\n"), Ink::Plain, self.width));
    }

    fn shown_note(&mut self, note: &Note) {
        let text = text_of(&note.content);
        if note.kind == REVIEW_NOTE {
            return self.add(Entry::Other, markdown::render(&text, self.width));
        }
        let lines = match note.details().job_id() {
            Some(_) => cards::job(note, self.extent),
            None => {
                self.extent.first_lines(hang("".into(), text.trim(), Ink::Output, self.width).into_iter(), NOTE_LINES)
            }
        };
        if !self.painter.draws_note(&note.kind) {
            return self.print(lines);
        }
        let card = self.order(Subject::Note { message: Message::Note(note.clone()) }, lines);
        self.add(Entry::Other, vec![card]);
    }
}
