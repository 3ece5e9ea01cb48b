//! One block of a reply as it arrives. Reasoning scrolls by in the live region, and only its start is printed.

use std::collections::VecDeque;

use ratatui::text::Line;

use crate::frontends::tui::cards::{Extent, fold_mark};
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::layout::Lines;
use crate::frontends::tui::markdown::Markdown;
use crate::frontends::tui::theme::Ink;

const PRINTED_ROWS: usize = 3;
const LIVE_ROWS: usize = 5;

pub struct Stream {
    pub index: usize,
    /// Whether any of it has been printed.
    pub started: bool,
    markdown: Markdown,
    fold: Option<Fold>,
}

#[derive(Default)]
struct Fold {
    seen: usize,
    latest: VecDeque<Line<'static>>,
}

impl Stream {
    pub fn new(index: usize, ink: Ink, extent: Extent) -> Self {
        let fold = (ink == Ink::Reasoning && extent == Extent::Folded).then(Fold::default);
        Self { index, started: false, markdown: Markdown::new(ink), fold }
    }

    /// Returns the rows to print.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<Row> {
        let mut rows = self.markdown.push(text, width);
        if let Some(fold) = &mut self.fold {
            rows.retain(|row| fold.prints(row));
        }
        rows
    }

    pub fn finish(self, width: usize) -> Vec<Row> {
        let mut rows = self.markdown.finish(width);
        if let Some(mut fold) = self.fold {
            rows.retain(|row| fold.prints(row));
            rows.extend(match fold.seen.saturating_sub(PRINTED_ROWS) {
                ..=1 => fold.latest.pop_back().map(Row::Ready),
                more => Some(Row::Ready(fold_mark(more, "more"))),
            });
        }
        rows
    }

    pub fn preview(&self, width: usize) -> Lines {
        let held = self.markdown.preview(width);
        let Some(fold) = &self.fold else { return held };
        let mut rows: Lines = fold.latest.iter().cloned().chain(held).filter(|row| row.width() > 0).collect();
        rows.drain(..rows.len().saturating_sub(LIVE_ROWS));
        rows
    }
}

impl Fold {
    fn prints(&mut self, row: &Row) -> bool {
        let line = row.uncoloured();
        if line.width() == 0 {
            return false;
        }
        self.seen += 1;
        if self.seen > PRINTED_ROWS {
            self.latest.drain(..self.latest.len().saturating_sub(LIVE_ROWS));
            self.latest.push_back(line);
        }
        self.seen <= PRINTED_ROWS
    }
}
