//! Laying out a table within a width.

use pulldown_cmark::Alignment;
use ratatui::text::Line;

use crate::frontends::tui::layout::{Lines, LongWords, line_cells, wrap};
use crate::frontends::tui::theme::Ink;

const GUTTER: &str = "  ";
const NARROWEST: usize = 4;

pub struct Table {
    alignments: Vec<Alignment>,
    /// Row by row, the header first.
    cells: Lines,
}

impl Table {
    pub fn new(alignments: Vec<Alignment>) -> Self {
        Self { alignments, cells: Vec::new() }
    }

    pub fn push(&mut self, cell: Line<'static>) {
        self.cells.push(cell);
    }

    pub fn rows(&self, width: usize) -> Lines {
        let widths = self.widths(width);
        let mut rows = Vec::new();
        for (index, cells) in self.cells.chunks(widths.len()).enumerate() {
            let wrapped = cells.iter().zip(&widths).map(|(cell, &width)| wrap(cell.clone(), width, LongWords::Split));
            let wrapped: Vec<_> = wrapped.collect();
            let height = wrapped.iter().map(Vec::len).max().unwrap_or(0);
            rows.extend((0..height).map(|row| self.join(wrapped.iter().map(|cell| cell.get(row)), &widths)));
            if index == 0 {
                let rules: Vec<_> = widths.iter().map(|&width| "─".repeat(width)).collect();
                rows.push(Ink::Border.line(rules.join(GUTTER)));
            }
        }
        rows
    }

    /// Narrow columns get all they need, and the wide ones share the rest.
    fn widths(&self, width: usize) -> Vec<usize> {
        let count = self.alignments.len();
        let widest = |column| self.cells.iter().skip(column).step_by(count).map(line_cells).max().unwrap_or(0);
        let needs: Vec<usize> = (0..count).map(widest).collect();
        let room = width.saturating_sub(GUTTER.len() * (count - 1));
        let fits = |cap: &usize| needs.iter().map(|need| need.min(cap)).sum::<usize>() <= room;
        let cap = (NARROWEST..=room).rev().find(fits).unwrap_or(NARROWEST);
        needs.iter().map(|&need| need.min(cap)).collect()
    }

    fn join<'a>(&self, parts: impl Iterator<Item = Option<&'a Line<'static>>>, widths: &[usize]) -> Line<'static> {
        let mut row = Line::default();
        let mut owed = 0;
        for ((part, width), alignment) in parts.zip(widths).zip(&self.alignments) {
            let spare = width.saturating_sub(part.map_or(0, line_cells));
            let before = match alignment {
                Alignment::Right => spare,
                Alignment::Center => spare / 2,
                Alignment::Left | Alignment::None => 0,
            };
            owed += before;
            if let Some(part) = part {
                row.push_span(" ".repeat(std::mem::take(&mut owed)));
                row.extend(part.iter().cloned());
            }
            owed += spare - before + GUTTER.len();
        }
        row
    }
}
