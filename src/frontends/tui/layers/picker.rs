//! A long list, filtered as the user types.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;
use ratatui::widgets::{HighlightSpacing, Row, StatefulWidget, Table, TableState};
use tokio::sync::oneshot;

use super::{Layer, Outcome, Placement, rows_of};
use crate::base::event::Picker;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Size, View, cells, visible};
use crate::frontends::tui::theme::Ink;

pub struct PickerLayer {
    picker: Picker,
    sender: Option<oneshot::Sender<usize>>,
    filter: Editor,
    /// Indices of choices, best first.
    matches: Vec<usize>,
    state: TableState,
    page: u16,
}

impl PickerLayer {
    pub fn new(picker: Picker, sender: oneshot::Sender<usize>) -> Self {
        let state = TableState::new().with_selected(picker.cursor.or(picker.current).unwrap_or(0));
        let matches = (0..picker.choices.len()).collect();
        Self { picker, sender: Some(sender), filter: Editor::default(), matches, state, page: 1 }
    }

    /// Every word must match: as part of the label, else of the description, else as letters of the label in order.
    fn refilter(&mut self) {
        let filter = self.filter.text().to_lowercase();
        let ranked = self.picker.choices.iter().enumerate().filter_map(|(index, choice)| {
            let (label, description) = (choice.label.to_lowercase(), choice.description.to_lowercase());
            let rank = |word: &str| {
                let mut letters = label.chars();
                let is_scattered = word.chars().all(|wanted| letters.any(|letter| letter == wanted));
                let is_name = label.rsplit('/').next() == Some(word) || label == word;
                [is_name, label.contains(word), description.contains(word), is_scattered].iter().position(|&fits| fits)
            };
            Some((filter.split_whitespace().map(rank).sum::<Option<usize>>()?, index))
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        self.matches = ranked.into_iter().map(|(_, index)| index).collect();
        self.state = TableState::new().with_selected(0);
    }

    fn step(&mut self, by: isize) {
        let target = self.state.selected().unwrap_or(0).saturating_add_signed(by);
        self.state.select(Some(target.min(self.matches.len().saturating_sub(1))));
    }
}

impl Layer for PickerLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.sender.as_ref().is_none_or(oneshot::Sender::is_closed)
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        match gesture {
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down | Action::Complete) => self.step(1),
            Gesture::Action(Action::PageUp) => self.step(-(self.page as isize)),
            Gesture::Action(Action::PageDown) => self.step(self.page as isize),
            Gesture::Action(Action::Submit) => {
                if let Some(&index) = self.state.selected().and_then(|row| self.matches.get(row)) {
                    let _ = self.sender.take().map(|sender| sender.send(index));
                    return Outcome::Closed;
                }
            }
            Gesture::Action(Action::Move(_)) => self.filter.apply(gesture),
            _ => {
                self.filter.apply(gesture);
                self.refilter();
            }
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        let count = format!("  {} of {} · Enter chooses · Esc closes", self.matches.len(), self.picker.choices.len());
        let mut view = View::from(vec![Line::from(vec![Ink::Strong.span(&self.picker.title), Ink::Dim.span(count)])]);
        view.append(self.filter.view(Ink::Selected.span("❯ "), "type to filter", Size { height: 1, ..size }));
        view.rows.push(Line::default());

        let choices = self.matches.iter().map(|&index| (index, &self.picker.choices[index]));
        let widest = choices.clone().map(|(_, choice)| cells(&choice.label) + 2).max().unwrap_or(0);
        let rows = choices.map(|(index, choice)| {
            let mark = if self.picker.current == Some(index) { " ✓" } else { "" };
            Row::new([
                Line::from(format!("{}{mark}", visible(&choice.label))),
                Ink::Dim.line(visible(&choice.description)),
            ])
        });
        let table = Table::new(rows, [Constraint::Length(widest.min(size.width) as u16), Constraint::Fill(1)])
            .row_highlight_style(Ink::Selected)
            .highlight_symbol("› ")
            .highlight_spacing(HighlightSpacing::Always);
        self.page = size.height.saturating_sub(view.rows.len()).max(1) as u16;
        let mut buffer = Buffer::empty(Rect::new(0, 0, size.width as u16, self.page));
        table.render(buffer.area, &mut buffer, &mut self.state);
        view.rows.extend(rows_of(&buffer));
        view
    }
}
