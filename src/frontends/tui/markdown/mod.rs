//! Markdown that arrives in pieces.
//!
//! A CommonMark parser wants the whole document. This follows just the line structure (quotes, list items, fences) to
//! cut the stream into short runs of text, which `prose` parses one at a time. Where it cuts depends on the text alone,
//! never on how that arrived, and what it holds back is bounded, so a delta costs the same at any point of a reply.

mod container;
mod prose;
mod table;
#[cfg(test)]
mod tests;

use ratatui::text::{Line, Span};

use self::container::{Container, Fence, indentation, unindent};
use super::highlight::{CodeLine, Row};
use super::layout::{Lines, line_cells};
use super::theme::Ink;
use crate::base::text::head;

/// A paragraph is released past this many bytes, as soon as no emphasis, code or link is open.
const RUN: usize = 300;
/// And past this many whatever is open.
const LONGEST_RUN: usize = 4096;
/// A table is held until its widths are known. A longer one is printed in parts, each under the header.
const LONGEST_TABLE: usize = 16 << 10;
const DEEPEST_NESTING: usize = 16;

/// A text that is all there.
pub fn render(text: &str, width: usize) -> Vec<Row> {
    let mut markdown = Markdown::new(Ink::Plain);
    let mut rows = markdown.push(text, width);
    rows.extend(markdown.finish(width));
    rows
}

pub struct Markdown {
    /// The unfinished line.
    line: String,
    blocks: Blocks,
}

impl Markdown {
    pub fn new(ink: Ink) -> Self {
        let blocks = Blocks {
            ink,
            width: 0,
            containers: Vec::new(),
            fence: None,
            run: String::new(),
            table_head: None,
            open_row: None,
            started: false,
            gap: false,
            rows: Vec::new(),
        };
        Self { line: String::new(), blocks }
    }

    /// Returns the rows that no later text can change.
    pub fn push(&mut self, mut text: &str, width: usize) -> Vec<Row> {
        self.blocks.width = width;
        while !text.is_empty() {
            let piece = head(text, LONGEST_RUN);
            let (part, ended) = piece.split_once('\n').map_or((piece, false), |(part, _)| (part, true));
            text = &text[part.len() + usize::from(ended)..];
            self.line.push_str(part);
            while self.blocks.fence.is_none()
                && let Some(cut) = self.blocks.cut_in(&self.line)
            {
                self.blocks.take_start_of_line(&self.line[..cut]);
                self.line.drain(..cut);
            }
            if ended {
                self.blocks.take_line(self.line.trim_end_matches('\r'));
                self.line.clear();
            }
        }
        std::mem::take(&mut self.blocks.rows)
    }

    pub fn finish(self, width: usize) -> Vec<Row> {
        self.blocks.finish(&self.line, width)
    }

    /// How what is held back would look if the text ended here.
    pub fn preview(&self, width: usize) -> Lines {
        // A marker on its own would flash up as text before it became a fence, a rule or an item.
        let is_marker = self.line.len() < 8 && self.line.chars().all(|c| "`~#-*= ".contains(c));
        let line = if is_marker { "" } else { head(&self.line, LONGEST_RUN) };
        self.blocks.clone().finish(line, width).iter().map(Row::uncoloured).collect()
    }
}

#[derive(Clone)]
struct Blocks {
    ink: Ink,
    width: usize,
    containers: Vec<Container>,
    fence: Option<Fence>,
    /// The lines of the current paragraph or table, without the marks of their containers.
    run: String,
    table_head: Option<String>,
    /// The last row of a line that was cut, which the rest of the line continues.
    open_row: Option<Line<'static>>,
    started: bool,
    /// Whether a blank row is owed before the next.
    gap: bool,
    rows: Vec<Row>,
}

impl Blocks {
    fn finish(mut self, line: &str, width: usize) -> Vec<Row> {
        self.width = width;
        if !line.is_empty() {
            self.take_line(line.trim_end_matches('\r'));
        }
        self.flush();
        self.close_fence();
        self.rows
    }

    /// Where to cut a long line of prose, judging by no byte past the cut.
    fn cut_in(&self, line: &str) -> Option<usize> {
        if line.len() <= RUN {
            return None;
        }
        let start = head(line, LONGEST_RUN);
        let in_table = self.table_head.is_some() || head(start, RUN).contains('|');
        let is_verbatim = self.run.is_empty() && self.open_row.is_none() && indentation(head(line, 4)) >= 4;
        let pause = prose::pauses(start).find(|&at| at >= RUN).filter(|_| !in_table && !is_verbatim);
        let forced = || start.rfind(' ').filter(|&at| at >= RUN).unwrap_or(start.len());
        pause.or_else(|| (line.len() > LONGEST_RUN).then(forced))
    }

    fn take_start_of_line(&mut self, start: &str) {
        self.add_line(start);
        let mut lines = self.render();
        self.open_row = Some(lines.pop_if(|last| line_cells(last) <= self.width).unwrap_or_default());
        self.emit_all(lines);
    }

    fn take_line(&mut self, line: &str) {
        let was_cut = self.open_row.is_some();
        self.add_line(line);
        let is_due = self.run.len() > LONGEST_RUN || (self.run.len() > RUN && self.may_end_with(line));
        if was_cut || (is_due && self.table_head.is_none()) {
            self.flush();
        }
    }

    fn may_end_with(&self, line: &str) -> bool {
        // A line with a bar may turn out to be the header of a table.
        !line.contains('|') && prose::pauses(&self.run).last() == Some(self.run.len() - 1)
    }

    fn add_line(&mut self, line: &str) {
        if self.open_row.is_some() {
            // As an entity the space survives, and what follows it cannot be taken for the start of a block.
            self.run = line.strip_prefix(' ').map_or_else(|| line.into(), |rest| format!("&#32;{rest}"));
            return;
        }
        let mut rest = line;
        let mut matched = 0;
        while let Some(inside) = self.containers.get(matched).and_then(|container| container.strip(rest)) {
            rest = inside;
            matched += 1;
        }
        if let Some(fence) = &mut self.fence {
            // Models forget to indent the code in a list item; only leaving a quote ends a block early.
            if !self.containers[matched..].iter().any(Container::is_quote) {
                if fence.is_closed_by(rest) {
                    return self.close_fence();
                }
                let text = unindent(rest, fence.indent).to_owned();
                let opens_block = std::mem::take(&mut fence.is_new);
                let row = if fence.language.is_empty() || self.ink != Ink::Plain {
                    Row::Ready(self.ink.line(text))
                } else {
                    Row::Code(CodeLine { text, language: fence.language.clone(), opens_block, marks: None })
                };
                return self.rows.push(row);
            }
            self.close_fence();
        }
        if matched < self.containers.len() {
            self.flush();
            self.containers.truncate(matched);
        }
        while self.containers.len() < DEEPEST_NESTING
            && let Some((container, inside)) = Container::open(rest, !self.containers.is_empty())
        {
            self.flush();
            self.containers.push(container);
            rest = inside;
        }
        self.add_content(rest);
    }

    fn add_content(&mut self, content: &str) {
        let text = content.trim_start();
        if text.is_empty() {
            self.flush();
            if self.containers.last().is_some_and(Container::is_empty_item) {
                self.emit(Line::default());
            }
            self.gap = true;
        } else if self.run.is_empty() && self.containers.is_empty() && indentation(content) >= 4 {
            self.emit(self.ink.line(unindent(content, 4)));
        } else if let Some(fence) = Fence::open(content) {
            self.flush();
            if self.containers.last().is_some_and(Container::is_empty_item) {
                self.emit(Line::default());
            }
            self.pay_gap();
            self.rows.push(Row::Ready(Ink::Border.line(format!("╭─ {}", fence.language).trim_end())));
            self.fence = Some(fence);
        } else if text.starts_with('#') && text.trim_start_matches('#').starts_with(' ') {
            self.flush();
            self.run = text.into();
            self.gap = true;
            self.flush();
        } else {
            let is_divider = text.contains('|') && text.contains('-') && text.chars().all(|c| "|-: ".contains(c));
            if is_divider && self.table_head.is_none() {
                self.table_head = self.run.lines().last().map(|header| format!("{header}\n{text}\n"));
            }
            if self.run.len() > LONGEST_TABLE
                && let Some(table_head) = self.table_head.clone()
            {
                self.flush();
                self.run = table_head.clone();
                self.table_head = Some(table_head);
                self.gap = true;
            }
            // The definition of a link comes too late to be used, so it is shown instead of swallowed.
            if text.starts_with('[') && text.split_once(']').is_some_and(|(_, rest)| rest.starts_with(':')) {
                self.run.push('\\');
            }
            self.run.extend([text, "\n"]);
        }
    }

    fn close_fence(&mut self) {
        if self.fence.take().is_some() {
            self.rows.push(Row::Ready(Ink::Border.line("╰─")));
        }
    }

    fn render(&mut self) -> Lines {
        let run = std::mem::take(&mut self.run);
        let open_row = self.open_row.take();
        self.table_head = None;
        if run.is_empty() && open_row.is_none() {
            return Vec::new();
        }
        let margin: usize = self.containers.iter().map(Container::width).sum();
        prose::render(&run, open_row.unwrap_or_default(), self.ink, self.width.saturating_sub(margin).max(1))
    }

    fn flush(&mut self) {
        let lines = self.render();
        self.emit_all(lines);
    }

    fn emit_all(&mut self, lines: Lines) {
        for line in lines {
            self.emit(line);
        }
    }

    fn emit(&mut self, line: Line<'static>) {
        self.pay_gap();
        let margin = self.containers.iter_mut().map(Container::margin);
        self.rows.push(Row::Ready(margin.chain(line).collect()));
    }

    fn pay_gap(&mut self) {
        if std::mem::take(&mut self.gap) && self.started {
            let bars = self.containers.iter().rposition(Container::is_shown_quote).map_or(0, |last| last + 1);
            let margin: Vec<Span> = self.containers[..bars].iter_mut().map(Container::margin).collect();
            self.rows.push(Row::Ready(margin.into()));
        }
        self.started = true;
    }
}
