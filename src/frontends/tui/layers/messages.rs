//! A conversation to scroll through in a panel. A message is drawn when it first comes into view.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::style::Style;
use ratatui::text::Line;
use regex::Regex;

use crate::conversation::message::{Block, Message, StopReason, ToolCall, text_of};
use crate::dialect::real_call;
use crate::frontends::tui::cards::{Extent, Title};
use crate::frontends::tui::extension::card;
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::layout::{Lines, Size, restyle};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::transcript::Excerpts;
use crate::protocol::receipt::Receipt;
use crate::protocol::surface::Drawing;

/// An item, and a row of it.
pub type Spot = (usize, usize);

/// Items have heights that are unknown until they are drawn, so every place is a [`Spot`], and nothing counts from the
/// top.
pub struct Messages {
    excerpts: Excerpts,
    items: Vec<Item>,
    size: Size,
    /// `None` keeps the end in view.
    top: Option<Spot>,
    /// The item that a key would expand.
    pub selected: Option<usize>,
    /// Of the items that are drawn from now on.
    extent: Extent,
}

struct Item {
    /// `None` for rows that are no message yet.
    message: Option<Arc<Message>>,
    call: Option<ToolCall>,
    extent: Extent,
    /// Kept while an extension's card is among them.
    rows: Vec<Row>,
    sheet: Sheet,
    has_more: Option<bool>,
}

impl Item {
    fn of(message: Option<Arc<Message>>, call: Option<ToolCall>, extent: Extent) -> Self {
        Self { message, call, extent, rows: Vec::new(), sheet: Sheet::default(), has_more: None }
    }
}

fn is_visible(message: &Message) -> bool {
    let has_words = |block: &Block| match block {
        Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => !text.trim().is_empty(),
        Block::RedactedThinking { .. } | Block::ToolCall(_) => false,
    };
    match message {
        Message::Assistant(reply) => {
            reply.content.iter().any(has_words) || matches!(reply.stop_reason, StopReason::Error | StopReason::Aborted)
        }
        Message::Note(note) => note.display || note.is_summary() || Receipt::of_note(note).is_some(),
        Message::User(_) | Message::ToolResult(_) | Message::Shell(_) => true,
    }
}

impl Messages {
    pub fn new(excerpts: Excerpts, size: Size) -> Self {
        Self { excerpts, items: Vec::new(), size, top: None, selected: None, extent: Extent::Folded }
    }

    fn items_of(&self, messages: &[Arc<Message>]) -> Vec<Item> {
        let mut calls = HashMap::new();
        let mut items = Vec::new();
        for message in messages {
            calls.extend(message.as_reply().into_iter().flat_map(|reply| reply.calls()).map(|call| (&call.id, call)));
            let call = message.as_result().and_then(|result| calls.remove(&result.tool_call_id));
            items.extend(is_visible(message).then(|| Item::of(Some(message.clone()), call.cloned(), self.extent)));
        }
        items
    }

    /// Returns how many items that has added.
    pub fn prepend(&mut self, messages: &[Arc<Message>]) -> usize {
        let items = self.items_of(messages);
        let count = items.len();
        self.items.splice(..0, items);
        self.top = self.top.map(|(item, row)| (item + count, row));
        self.selected = self.selected.map(|item| item + count);
        count
    }

    /// What has been drawn of the same first messages stays.
    pub fn replace(&mut self, messages: &[Arc<Message>]) {
        let mut items = self.items_of(messages);
        let address = |item: &Item| item.message.as_ref().map(Arc::as_ptr);
        let kept = self.items.iter().zip(&items).take_while(|(old, new)| address(old) == address(new)).count();
        self.items.splice(kept.., items.drain(kept..));
        self.top = self.top.filter(|(item, _)| *item < kept);
        self.selected = self.selected.filter(|item| *item < kept);
    }

    pub fn append_rows(&mut self, rows: &[Row]) {
        self.items
            .extend((!rows.is_empty()).then(|| Item { rows: rows.into(), ..Item::of(None, None, Extent::Whole) }));
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn page(&self) -> usize {
        self.size.height
    }

    pub fn message(&self, item: usize) -> Option<&Message> {
        self.items.get(item)?.message.as_deref()
    }

    pub fn take_drawing(&mut self, ticket: u64, drawing: &Drawing) {
        for item in self.items.iter_mut().filter(|item| item.rows.iter().any(card::is_awaited)) {
            card::deliver(&mut item.rows, ticket, drawing);
            item.sheet = Sheet::new(card::spread(item.rows.clone()), item.sheet.width());
        }
    }

    fn sheet(&mut self, index: usize) -> &mut Sheet {
        let width = self.size.width;
        let item = &mut self.items[index];
        if item.sheet.width() != width {
            if let Some(message) = &item.message {
                item.rows = self.excerpts.draw(message, item.call.as_ref(), item.extent, width);
            }
            let is_needed_again = item.message.is_none() || item.rows.iter().any(card::is_awaited);
            let rows = if is_needed_again { item.rows.clone() } else { std::mem::take(&mut item.rows) };
            item.sheet = Sheet::new(card::spread(rows), width);
        }
        &mut item.sheet
    }

    /// The blank rows above an item.
    fn gap(&mut self, index: usize) -> usize {
        let mut is_short =
            |index| self.message(index).is_some_and(|it| it.as_result().is_some()) && self.sheet(index).height() == 1;
        usize::from(index > 0 && !(is_short(index) && is_short(index - 1)))
    }

    fn height(&mut self, index: usize) -> usize {
        self.gap(index) + self.sheet(index).height()
    }

    fn above(&mut self, (mut item, mut row): Spot, mut rows: usize) -> Spot {
        while rows > row && item > 0 {
            rows -= row;
            item -= 1;
            row = self.height(item);
        }
        (item, row.saturating_sub(rows))
    }

    fn below(&mut self, (mut item, row): Spot, rows: usize) -> Spot {
        let mut row = row + rows;
        while item < self.items.len() && row >= self.height(item) {
            row -= self.height(item);
            item += 1;
        }
        (item, row)
    }

    fn last_top(&mut self) -> Spot {
        self.above((self.items.len(), 0), self.size.height)
    }

    pub fn top(&mut self) -> Spot {
        let last = self.last_top();
        self.top.map_or(last, |top| self.below(top, 0).min(last))
    }

    fn set_top(&mut self, top: Spot) {
        self.top = (top < self.last_top()).then_some(top);
    }

    /// The first spot under the view.
    pub fn bottom(&mut self) -> Spot {
        let top = self.top();
        self.below(top, self.size.height)
    }

    pub fn scroll(&mut self, by: isize) {
        let top = self.top();
        let top = match by {
            isize::MIN => (0, 0),
            isize::MAX => self.last_top(),
            _ if by < 0 => self.above(top, by.unsigned_abs()),
            _ => self.below(top, by.unsigned_abs()),
        };
        self.set_top(top);
        self.select_in_view();
    }

    pub fn start_of(&mut self, item: usize) -> Spot {
        (item, self.gap(item))
    }

    pub fn jump_to(&mut self, item: usize) {
        let start = self.start_of(item);
        self.set_top(start);
        self.select_in_view();
    }

    /// Scrolls only if it is out of view, and then leaves some rows above it.
    pub fn reveal(&mut self, spot: Spot) {
        if spot < self.top() || spot >= self.bottom() {
            let top = self.above(spot, self.size.height / 3);
            self.set_top(top);
        }
    }

    /// Whether the item looks different when it is expanded.
    pub fn has_more(&mut self, index: usize) -> bool {
        let Item { message: Some(message), call, has_more, .. } = &mut self.items[index] else { return false };
        let painter = &self.excerpts.painter;
        let is_drawn = match &**message {
            Message::Note(note) => painter.draws_note(&note.kind),
            _ => call.as_ref().is_some_and(|call| painter.draws_tool(&call.name)),
        };
        let draw = |extent| self.excerpts.plain().draw(message, call.as_ref(), extent, self.size.width);
        *has_more.get_or_insert_with(|| is_drawn || draw(Extent::Folded) != draw(Extent::Whole))
    }

    fn select_in_view(&mut self) {
        let (first, _) = self.top();
        let (last, row) = self.bottom();
        let shown = first..self.items.len().min(last + usize::from(row > 1));
        if self.selected.is_some_and(|item| shown.contains(&item)) {
            return;
        }
        let has_left_above = self.selected.is_some_and(|item| item < first);
        let mut candidates: Vec<_> = shown.filter(|&item| self.has_more(item)).collect();
        if has_left_above {
            candidates.reverse();
        }
        self.selected = candidates.pop();
    }

    pub fn is_expanded(&self, item: usize) -> bool {
        self.items[item].extent == Extent::Whole
    }

    /// What is above it stays where it is.
    pub fn set_extent(&mut self, index: usize, extent: Extent) {
        let top = self.top();
        self.top = Some(top.min(self.start_of(index)));
        self.items[index].extent = extent;
        self.items[index].sheet = Sheet::default();
    }

    pub fn toggle_all(&mut self) {
        self.top = self.top.map(|(item, _)| (item, 0));
        self.extent = if self.are_all_expanded() { Extent::Folded } else { Extent::Whole };
        for item in &mut self.items {
            item.extent = self.extent;
            item.sheet = Sheet::default();
        }
    }

    pub fn are_all_expanded(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// The spots of an item that have `pattern`. The item is expanded if that shows more of them.
    pub fn find(&mut self, index: usize, pattern: &Regex) -> Vec<Spot> {
        let is_stored = self.texts(index).map(|texts| texts.iter().any(|text| pattern.is_match(text)));
        if is_stored == Some(false) {
            return Vec::new();
        }
        let mut rows = self.sheet(index).find(pattern);
        if let Item { message: Some(message), call, extent: Extent::Folded, .. } = &self.items[index] {
            let whole = self.excerpts.plain().draw(message, call.as_ref(), Extent::Whole, self.size.width);
            if Sheet::new(whole, self.size.width).find(pattern).len() > rows.len() {
                self.set_extent(index, Extent::Whole);
                rows = self.sheet(index).find(pattern);
            }
        }
        // Words may lie on both sides of a line break.
        rows.extend((rows.is_empty() && is_stored.is_some()).then_some(0));
        let gap = self.gap(index);
        rows.into_iter().map(|row| (index, gap + row)).collect()
    }

    /// What an item would show, without drawing it. `None` if it is no message.
    fn texts(&self, index: usize) -> Option<Vec<String>> {
        let item = &self.items[index];
        Some(match &**item.message.as_ref()? {
            Message::Shell(run) => vec![run.command.clone(), run.output.clone()],
            Message::ToolResult(result) => {
                let call = item.call.as_ref().map(real_call);
                let title = call.map(|call| Title::of_call(&call.name, &call.arguments, &self.excerpts.dirs));
                let body = result.diff().map_or_else(|| text_of(&result.content), String::from);
                title.map(|title| format!("{} {}", title.name, title.subject)).into_iter().chain([body]).collect()
            }
            Message::Assistant(reply) => {
                let words = reply.content.iter().filter_map(|block| match block {
                    Block::Text { text, .. } | Block::Thinking { thinking: text, .. } => Some(text.clone()),
                    Block::RedactedThinking { .. } | Block::ToolCall(_) => None,
                });
                words.chain(reply.error_message.clone()).collect()
            }
            other => vec![text_of(other.parts())],
        })
    }

    pub fn rows(&mut self, size: Size) -> Lines {
        self.size = size;
        let (first, mut skipped) = self.top();
        let mut rows = Lines::new();
        for index in first..self.items.len() {
            if rows.len() >= size.height {
                break;
            }
            let gap = self.gap(index);
            rows.extend((skipped < gap).then(Line::default));
            let start = std::mem::take(&mut skipped).saturating_sub(gap);
            let mut own = self.sheet(index).window(start..start + size.height - rows.len());
            if let Some(title) = own.first_mut().filter(|_| start == 0 && self.selected == Some(index)) {
                *title = restyle(title, std::iter::once(0..usize::MAX), Style::new().reversed());
            }
            rows.extend(own);
        }
        rows
    }
}
