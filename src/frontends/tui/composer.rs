//! The draft: an editor with history, attached images and completion of slash commands.

use ratatui::text::Line;

use super::editor::Editor;
use super::keys::{Action, Gesture};
use super::layout::{Lines, Size, View};
use super::theme::Ink;
use crate::base::event::{CommandInfo, Input};
use crate::base::message::Image;

const HISTORY_LIMIT: usize = 1000;
const MENU_ROWS: usize = 8;

#[derive(Default)]
pub struct Composer {
    pub commands: Vec<CommandInfo>,
    editor: Editor,
    images: Vec<Image>,
    history: Vec<String>,
    /// The entry on show, and the draft that it displaced.
    browsing: Option<(usize, String)>,
    menu_closed: bool,
    selected: usize,
}

impl Composer {
    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty() && self.images.is_empty()
    }

    pub fn remember(&mut self, text: &str) {
        self.browsing = None;
        if !text.trim().is_empty() && self.history.last().is_none_or(|last| last != text) {
            if self.history.len() == HISTORY_LIMIT {
                self.history.remove(0);
            }
            self.history.push(text.into());
        }
    }

    /// Empties the draft into the history, and returns it if it says anything.
    pub fn take(&mut self) -> Option<Input> {
        let text = self.editor.replace(String::new());
        self.remember(&text);
        let input = Input { text: text.trim_end().into(), images: std::mem::take(&mut self.images) };
        (input != Input::default()).then_some(input)
    }

    /// Puts input that was never sent ahead of the draft.
    pub fn restore(&mut self, inputs: Vec<Input>) {
        let texts = inputs.iter().map(|input| input.text.as_str()).chain([self.editor.text()]);
        let text = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
        self.editor.replace(text);
        self.images.extend(inputs.into_iter().flat_map(|input| input.images));
    }

    /// Offers a gesture to the completion menu, and returns whether that used it up.
    pub fn complete(&mut self, gesture: &Gesture) -> bool {
        let matches = self.matches();
        let (Gesture::Action(action), Some(&command)) = (gesture, matches.get(self.selected)) else { return false };
        let (count, name) = (matches.len(), format!("/{}", command.name));
        let needs_more = command.arguments.starts_with('<') && name != self.editor.text();
        match action {
            Action::Up => self.selected = (self.selected + count - 1) % count,
            Action::Down => self.selected = (self.selected + 1) % count,
            Action::Interrupt => self.menu_closed = true,
            Action::Submit if !needs_more => {
                self.editor.replace(name);
                return false;
            }
            Action::Submit | Action::Complete => drop(self.editor.replace(name + " ")),
            _ => return false,
        }
        true
    }

    pub fn edit(&mut self, gesture: &Gesture) {
        match gesture {
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down) => self.step(1),
            Gesture::Action(Action::Complete) if !self.is_empty() => self.editor.apply(&Gesture::Typed('\t')),
            _ => {
                self.editor.apply(gesture);
                (self.menu_closed, self.selected) = (false, 0);
            }
        }
    }

    fn step(&mut self, step: isize) {
        let shown = self.browsing.as_ref().map(|(index, _)| *index);
        // An entry that has been changed is a draft, which the next entry must not overwrite.
        let shown = shown.filter(|&index| self.history[index] == self.editor.text());
        if self.editor.move_rows(step) {
            return;
        }
        let Some(index) = shown.unwrap_or(self.history.len()).checked_add_signed(step) else { return };
        let draft = self.browsing.take().filter(|_| shown.is_some()).map(|(_, draft)| draft);
        if let Some(entry) = self.history.get(index) {
            let displaced = self.editor.replace(entry.clone());
            self.browsing = Some((index, draft.unwrap_or(displaced)));
            self.menu_closed = true;
        } else if let Some(draft) = draft {
            self.editor.replace(draft);
        }
    }

    /// The commands that begin with what is typed, an exact match first.
    fn matches(&self) -> Vec<&CommandInfo> {
        let Some(typed) = self.editor.text().strip_prefix('/').filter(|_| !self.menu_closed) else { return Vec::new() };
        let begins = |name: &str| name.get(..typed.len()).is_some_and(|start| start.eq_ignore_ascii_case(typed));
        let mut matches: Vec<_> = self.commands.iter().filter(|command| begins(&command.name)).collect();
        matches.sort_by_key(|command| command.name.len() != typed.len());
        matches
    }

    pub fn view(&mut self, placeholder: &str, size: Size) -> View {
        let ink = if self.editor.text().starts_with('!') { Ink::Warning } else { Ink::Selected };
        let mut view = self.editor.view(ink.span("❯ "), placeholder, Size { height: size.height / 2, ..size });
        if !self.images.is_empty() {
            view.rows.push(Ink::Dim.line(format!("  {}", "[image] ".repeat(self.images.len()))));
        }
        view
    }

    pub fn menu(&self, height: usize) -> Lines {
        let (matches, height) = (self.matches(), height.clamp(1, MENU_ROWS));
        let width = matches.iter().map(|command| usage(command).len()).max().unwrap_or(0);
        let rows = matches.iter().enumerate().skip((self.selected + 1).saturating_sub(height)).take(height);
        rows.map(|(index, command)| {
            let (mark, ink) = if index == self.selected { ('›', Ink::Selected) } else { (' ', Ink::Plain) };
            Line::from(vec![ink.span(format!("{mark} {:width$}  ", usage(command))), Ink::Dim.span(&command.summary)])
        })
        .collect()
    }
}

pub fn usage(command: &CommandInfo) -> String {
    format!("/{} {}", command.name, command.arguments).trim_end().into()
}
