//! Neighbouring reads and searches, in one row.

use ratatui::text::Line;

use crate::conversation::message::ToolResult;
use crate::frontends::tui::cards::{State, Title};
use crate::frontends::tui::layout::{Lines, clip, line_cells};
use crate::frontends::tui::theme::Ink;

const TOOLS: [&str; 3] = ["read", "grep", "glob"];

#[derive(Default)]
pub struct Lookups {
    /// Each tool with what it has looked at, in the order of their first use.
    tools: Vec<(String, Vec<String>)>,
    count: usize,
    /// How the last one looks by itself.
    own_row: Line<'static>,
}

impl Lookups {
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// False if it is no lookup, or has failed.
    pub fn take_in(&mut self, Title { name, subject }: Title, result: &ToolResult, own_row: Line<'static>) -> bool {
        if result.is_error || !TOOLS.contains(&&*name) {
            return false;
        }
        match self.tools.iter_mut().find(|(tool, _)| *tool == name) {
            Some((_, subjects)) if subjects.contains(&subject) => {}
            Some((_, subjects)) => subjects.push(subject),
            None => self.tools.push((name, vec![subject])),
        }
        self.count += 1;
        self.own_row = own_row;
        true
    }

    /// As the room runs out, paths lose their folders, and then the later ones are only counted.
    pub fn rows(&self, width: usize) -> Lines {
        match self.count {
            0 => return Lines::new(),
            1 => return vec![self.own_row.clone()],
            _ => {}
        }
        let longest = self.tools.iter().map(|(_, subjects)| subjects.len()).max().unwrap_or(0).min(width / 3);
        let shorter = (1..=longest).rev().map(|named| self.row(named, true));
        let fitting = [self.row(longest, false)].into_iter().chain(shorter).find(|row| line_cells(row) <= width);
        vec![fitting.unwrap_or_else(|| clip(&self.row(1, true), width))]
    }

    fn row(&self, named: usize, is_short: bool) -> Line<'static> {
        let mut row = Line::from(vec![State::Done.mark(), " ".into()]);
        for (index, (tool, subjects)) in self.tools.iter().enumerate() {
            let names =
                subjects.iter().take(named).map(|subject| if is_short { short(tool, subject) } else { subject });
            row.extend((index > 0).then(|| Ink::Dim.span(" · ")));
            row.extend([Ink::Strong.span(tool), format!(" {}", names.collect::<Vec<_>>().join(", ")).into()]);
            row.extend((subjects.len() > named).then(|| Ink::Dim.span(format!(" +{}", subjects.len() - named))));
        }
        row
    }
}

fn short<'a>(tool: &str, subject: &'a str) -> &'a str {
    match tool {
        "read" => subject.trim_end_matches('/').rsplit(['/', '\\']).next().unwrap_or(subject),
        _ => subject.rsplit_once(" in ").map_or(subject, |(pattern, _)| pattern),
    }
}
