//! Searching the stored prompts, in the draft's place.

use super::database::Database;
use super::{MENU_ROWS, menu_rows};
use crate::base::text;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Lines, Size, View};
use crate::frontends::tui::theme::Ink;
use crate::protocol::choice::Choice;

/// More of a prompt than a row can show.
const ROW_BYTES: usize = 1000;

#[derive(Default)]
pub struct Search {
    query: Editor,
    found: Vec<String>,
    selected: usize,
    /// Whether `found` answers the query as it now stands.
    is_current: bool,
    is_accepted: bool,
    is_cancelled: bool,
}

impl Search {
    pub fn open(database: &mut Database) -> Self {
        database.search("");
        Self::default()
    }

    pub fn handle(&mut self, gesture: &Gesture, database: &mut Database) {
        match gesture {
            Gesture::Action(Action::Interrupt | Action::Clear) => self.is_cancelled = true,
            Gesture::Action(Action::Submit | Action::Complete) => self.is_accepted = true,
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down | Action::SearchHistory) => self.step(1),
            Gesture::Action(Action::PageUp) => self.step(-(MENU_ROWS as isize)),
            Gesture::Action(Action::PageDown) => self.step(MENU_ROWS as isize),
            _ => {
                let before = self.query.text().to_owned();
                self.query.apply(gesture);
                if self.query.text() != before {
                    self.selected = 0;
                    self.is_current = false;
                    self.is_accepted = false;
                    database.search(self.query.text());
                }
            }
        }
    }

    fn step(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.found.len().saturating_sub(1));
    }

    pub fn show(&mut self, query: &str, found: Vec<String>) {
        if query == self.query.text() {
            self.selected = self.selected.min(found.len().saturating_sub(1));
            self.found = found;
            self.is_current = true;
        }
    }

    /// Once the search is over, the prompt that was chosen, if any. A quick Enter waits for its results.
    pub fn outcome(&self) -> Option<Option<String>> {
        let chosen = || self.found.get(self.selected).filter(|_| !self.is_cancelled).cloned();
        (self.is_cancelled || (self.is_accepted && self.is_current)).then(chosen)
    }

    pub fn view(&mut self, size: Size) -> View {
        let hint = format!("{} takes it · {} closes", Action::Submit.list_chord(), Action::Interrupt.list_chord());
        self.query.view(Ink::Selected.span("history ❯ "), &hint, Size { height: 1, ..size })
    }

    pub fn rows(&self, height: usize) -> Lines {
        if self.found.is_empty() {
            return vec![Ink::Dim.line(if self.is_current { "  No stored prompt matches" } else { "" })];
        }
        let choices: Vec<_> = self.found.iter().map(|prompt| Choice::new(text::head(prompt, ROW_BYTES), "")).collect();
        menu_rows(choices.iter(), Some(self.selected), height)
    }
}
