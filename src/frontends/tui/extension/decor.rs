//! What extensions put around the draft, and in the window's title.

use std::collections::BTreeMap;

use ratatui::text::Line;

use super::ansi;
use crate::frontends::tui::layout::{Lines, LongWords, wrap};
use crate::frontends::tui::theme::Ink;

const STATUS_ROWS: usize = 2;

#[derive(Default)]
pub struct Decor {
    statuses: BTreeMap<String, Line<'static>>,
    /// In the order of their first showing.
    widgets: Vec<Widget>,
    pub working: Option<Line<'static>>,
    pub title: String,
}

struct Widget {
    key: String,
    rows: Lines,
    is_below: bool,
}

impl Decor {
    pub fn set_status(&mut self, key: String, text: Option<&str>) {
        match text.map(ansi::line).filter(|line| !line.spans.is_empty()) {
            Some(line) => self.statuses.insert(key, line),
            None => self.statuses.remove(&key),
        };
    }

    pub fn set_widget(&mut self, key: String, lines: Option<&[String]>, is_below: bool) {
        let at = self.widgets.iter().position(|widget| widget.key == key);
        let place = at.map_or(self.widgets.len()..self.widgets.len(), |at| at..at + 1);
        self.widgets.splice(place, lines.map(|lines| Widget { key, rows: ansi::view(lines).rows, is_below }));
    }

    pub fn set_working(&mut self, text: Option<&str>) {
        self.working = text.map(ansi::line).filter(|line| !line.spans.is_empty());
    }

    /// The widgets on one side of the draft, in up to `height` rows.
    pub fn widgets(&self, below: bool, height: usize) -> Lines {
        let all = self.widgets.iter().filter(|widget| widget.is_below == below).flat_map(|widget| &widget.rows);
        let mut rows: Lines = all.clone().take(height).cloned().collect();
        let more = all.count() - rows.len();
        if let Some(last) = rows.last_mut().filter(|_| more > 0) {
            *last = Ink::Dim.line(format!("… {} more rows", more + 1));
        }
        rows
    }

    pub fn statuses(&self, width: usize) -> Lines {
        if self.statuses.is_empty() {
            return Lines::new();
        }
        let parts = self.statuses.values().flat_map(|line| [Ink::Dim.span(" · ")].into_iter().chain(line.clone()));
        let rows = wrap(parts.skip(1).collect(), width.saturating_sub(2).max(1), LongWords::Split);
        rows.into_iter().take(STATUS_ROWS).map(|row| ["  ".into()].into_iter().chain(row).collect()).collect()
    }
}
