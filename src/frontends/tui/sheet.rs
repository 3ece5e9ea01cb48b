//! Rows laid out for a panel. Only the code that comes into view is coloured.

use std::collections::HashMap;
use std::ops::Range;

use ratatui::text::Line;
use regex::Regex;

use super::diff::{Change, Side};
use super::highlight::{Highlighter, Row};
use super::layout::{Lines, fold, line_cells};
use super::theme::Ink;

/// Code is coloured in runs of this many lines, each from a fresh start, so that a jump costs no more than a scroll.
const RUN: usize = 128;

#[derive(Default)]
pub struct Sheet {
    width: usize,
    rows: Vec<Row>,
    /// Each with the first of the screen rows that it fills.
    slots: Vec<(usize, Slot)>,
    height: usize,
    coloured: HashMap<usize, Line<'static>>,
}

/// Indexes of rows.
#[derive(Clone, Copy)]
enum Slot {
    Across(usize),
    /// The old file's line beside the new one's.
    Pair([Option<usize>; 2]),
}

impl Sheet {
    pub fn new(rows: Vec<Row>, width: usize) -> Self {
        let slots = (0..rows.len()).map(Slot::Across).collect();
        Self::of_slots(rows, slots, width)
    }

    /// For the rows of a diff.
    pub fn side_by_side(rows: Vec<Row>, width: usize) -> Self {
        let change = |index: usize| match rows.get(index)? {
            Row::Code(code) => Some(code.marks.as_ref()?.change),
            _ => None,
        };
        let run = |start: usize, kind| start..(start..).find(|&index| change(index) != Some(kind)).unwrap_or(start);
        let mut slots = Vec::new();
        let mut next = 0;
        while next < rows.len() {
            let mut removed = run(next, Change::Removed);
            let mut added = run(removed.end, Change::Added);
            if added.end == next {
                slots.push(if change(next).is_some() { Slot::Pair([Some(next); 2]) } else { Slot::Across(next) });
            }
            next = added.end.max(next + 1);
            while !removed.is_empty() || !added.is_empty() {
                slots.push(Slot::Pair([removed.next(), added.next()]));
            }
        }
        Self::of_slots(rows, slots, width)
    }

    fn of_slots(rows: Vec<Row>, slots: Vec<Slot>, width: usize) -> Self {
        let mut sheet = Self { width, rows, ..Self::default() };
        for slot in slots {
            sheet.slots.push((sheet.height, slot));
            sheet.height += sheet.draw(slot).len();
        }
        sheet
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    /// Those of these screen rows that it has.
    pub fn window(&mut self, wanted: Range<usize>) -> Lines {
        let first = self.slots.partition_point(|(top, _)| *top <= wanted.start).saturating_sub(1);
        let slots: Vec<_> = self.slots[first..].iter().copied().take_while(|(top, _)| *top < wanted.end).collect();
        let mut rows = Lines::new();
        for (top, slot) in slots {
            let indexes = match slot {
                Slot::Across(index) => [Some(index), None],
                Slot::Pair(pair) => pair,
            };
            for index in indexes.into_iter().flatten() {
                self.colour_around(index);
            }
            let placed = (top..).zip(self.draw(slot));
            rows.extend(placed.filter(|(row, _)| wanted.contains(row)).map(|(_, line)| line));
        }
        rows
    }

    /// The screen rows that have `pattern`. If it runs over the edge of one, the first row of its line stands for it.
    pub fn find(&self, pattern: &Regex) -> Vec<usize> {
        let mut found = Vec::new();
        for &(top, slot) in &self.slots {
            let rows: Vec<_> = self.draw(slot).iter().map(Line::to_string).collect();
            let before = found.len();
            found.extend((top..).zip(&rows).filter(|(_, row)| pattern.is_match(row)).map(|(row, _)| row));
            found.extend((found.len() == before && rows.len() > 1 && pattern.is_match(&rows.concat())).then_some(top));
        }
        found
    }

    fn colour_around(&mut self, index: usize) {
        if !matches!(self.rows[index], Row::Code(_)) || self.coloured.contains_key(&index) {
            return;
        }
        let mut highlighter = Highlighter::default();
        for (index, row) in self.rows.iter().enumerate().skip(index - index % RUN).take(RUN) {
            if let Row::Code(code) = row {
                self.coloured.insert(index, highlighter.line(code));
            }
        }
    }

    fn draw(&self, slot: Slot) -> Lines {
        let [old, new] = match slot {
            Slot::Across(index) => return self.draw_row(index, None, self.width),
            Slot::Pair(pair) => pair,
        };
        let half = self.width.saturating_sub(1) / 2;
        let column =
            |index: Option<usize>, side| index.map(|it| self.draw_row(it, Some(side), half)).unwrap_or_default();
        let left = column(old, Side::Old);
        let right = column(new, Side::New);
        let join = |row| {
            let mut line = padded(left.get(row), half);
            line.push_span(Ink::Border.span("│"));
            line.extend(padded(right.get(row), self.width - half - 1));
            line
        };
        (0..left.len().max(right.len())).map(join).collect()
    }

    fn draw_row(&self, index: usize, side: Option<Side>, width: usize) -> Lines {
        let Row::Code(code) = &self.rows[index] else { return fold(&self.rows[index].uncoloured(), width) };
        let text = self.coloured.get(&index).cloned().unwrap_or_else(|| Ink::Plain.line(&code.text));
        match &code.marks {
            Some(marks) => marks.rows(&text, side.unwrap_or(marks.own_side()), width),
            None => fold(&text, width),
        }
    }
}

/// The padding lies on the ground that the row begins on.
fn padded(row: Option<&Line<'static>>, width: usize) -> Line<'static> {
    let mut row = row.cloned().unwrap_or_default();
    let mut padding = Ink::Plain.span(" ".repeat(width.saturating_sub(line_cells(&row))));
    padding.style.bg = row.spans.first().and_then(|span| span.style.bg);
    row.push_span(padding);
    row
}
