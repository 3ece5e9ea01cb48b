//! A long list, searched as the user types. Only the rows in view are ever read.

use std::collections::HashMap;
use std::sync::Arc;

use ratatui::text::Line;
use tokio::sync::oneshot;

use super::{Layer, Outcome, Placement};
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, LongWords, Size, View, cells, clip, line_cells, visible, wrap};
use crate::frontends::tui::theme::Ink;
use crate::protocol::dialog::{Choice, Picker};
use crate::protocol::listing::{Feed, Key, Listing, Ranker, Rows, Search, Signal};

/// A smaller window has no room for a preview or for air.
const ROOMY: usize = 12;
/// A rule, and the rows for a description that does not fit beside its label.
const DETAIL_ROWS: usize = 4;
/// A narrower one gives a fed row's label all of its width.
const WIDE: usize = 50;

enum Source {
    Fixed {
        picker: Arc<Picker>,
        sender: Option<oneshot::Sender<usize>>,
        /// Of the labels that match.
        widest: usize,
    },
    Fed(Feed),
}

pub struct PickerLayer {
    source: Source,
    filter: Editor,
    search: Search,
    /// The latest result, which may be of an earlier search.
    shown: Option<(Search, Listing)>,
    /// Places in the result.
    selected: usize,
    top: usize,
    page: usize,
    /// What the last frame read, by id.
    rows: HashMap<usize, Choice>,
    preview: Option<(usize, String)>,
}

impl Rows for Picker {
    fn row(&self, id: usize) -> Choice {
        let Choice { label, description } = &self.choices[id];
        Choice::new(if self.current == Some(id) { format!("{label} ✓") } else { label.clone() }, description)
    }

    fn preview(&self, id: usize) -> String {
        self.choices[id].description.clone()
    }
}

impl PickerLayer {
    pub fn new(picker: Picker, sender: oneshot::Sender<usize>) -> Self {
        let source = Source::Fixed { picker: picker.into(), sender: Some(sender), widest: 0 };
        let mut layer = Self::over(source, Search::default());
        layer.search();
        layer
    }

    pub fn fed(feed: Feed) -> Self {
        let search = feed.heading.search.clone();
        Self::over(Source::Fed(feed), search)
    }

    fn over(source: Source, search: Search) -> Self {
        let mut filter = Editor::default();
        filter.replace(search.text.clone());
        Self { source, filter, search, shown: None, selected: 0, top: 0, page: 1, rows: HashMap::new(), preview: None }
    }

    fn search(&mut self) {
        let (picker, widest) = match &mut self.source {
            Source::Fed(feed) => return drop(feed.signals.send(Signal::Search(self.search.clone()))),
            Source::Fixed { picker, widest, .. } => (picker.clone(), widest),
        };
        let mut ranker = Ranker::new(&self.search.text);
        let rank = |(id, choice): (usize, &Choice)| Some((ranker.fit(&choice.label, &choice.description)?, id));
        let mut ranked: Vec<_> = picker.choices.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        let ids: Arc<[usize]> = ranked.into_iter().map(|(_, id)| id).collect();
        *widest = ids.iter().map(|&id| cells(&picker.choices[id].label)).max().unwrap_or(0);
        let status = format!("{} of {}", ids.len(), picker.choices.len());
        let cursor = picker.cursor.or(picker.current).filter(|_| self.search.text.is_empty());
        self.show(self.search.clone(), Listing { rows: picker, ids, cursor, status, is_partial: false });
    }

    fn take_result(&mut self) {
        let Source::Fed(feed) = &mut self.source else { return };
        let result = Some(feed.results.borrow_and_update()).filter(|it| it.has_changed()).and_then(|it| it.clone());
        if let Some((search, listing)) = result {
            self.show(search, listing);
        }
    }

    fn show(&mut self, search: Search, listing: Listing) {
        // More rows for the same words, or another view of them, leave the cursor where the user put it.
        let has_same_words = self.shown.as_ref().is_some_and(|(earlier, _)| earlier.text == search.text);
        let kept = self.selected_id().filter(|_| has_same_words && self.selected > 0);
        let place = |id| listing.ids.iter().position(|&other| other == id);
        self.selected = kept.and_then(place).or(listing.cursor.and_then(place)).unwrap_or(0);
        (self.shown, self.preview) = (Some((search, listing)), None);
        self.rows.clear();
    }

    fn ids(&self) -> &[usize] {
        self.shown.as_ref().map_or(&[], |(_, listing)| &listing.ids)
    }

    fn selected_id(&self) -> Option<usize> {
        self.ids().get(self.selected).copied()
    }

    fn step(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.ids().len().saturating_sub(1));
    }

    fn keys(&self) -> &'static [(Key, &'static str)] {
        match &self.source {
            Source::Fixed { .. } => &[(Key::Choose, "chooses")],
            Source::Fed(feed) => feed.heading.keys,
        }
    }

    fn press(&mut self, key: Key) -> Outcome {
        if key == Key::Cycle {
            self.search.view += 1;
            self.search();
            return Outcome::Handled;
        }
        let is_current = self.shown.as_ref().is_some_and(|(search, _)| *search == self.search);
        let id = self.selected_id().filter(|_| is_current);
        match (&mut self.source, id) {
            (_, None) if is_current => return Outcome::Handled,
            (Source::Fed(feed), id) => _ = feed.signals.send(Signal::Pressed(key, id)),
            (Source::Fixed { sender, .. }, id) => _ = sender.take().zip(id).map(|(sender, id)| sender.send(id)),
        }
        Outcome::Closed
    }

    fn list(&mut self, size: Size) -> Lines {
        let Some((_, listing)) = &self.shown else { return Lines::new() };
        self.page = size.height;
        let last_top = listing.ids.len().saturating_sub(size.height);
        self.top = self.top.min(last_top).clamp((self.selected + 1).saturating_sub(size.height), self.selected);
        let mut earlier = std::mem::take(&mut self.rows);
        let mut lines = Lines::new();
        for (place, &id) in listing.ids.iter().enumerate().skip(self.top).take(size.height) {
            let choice = earlier.remove(&id).unwrap_or_else(|| listing.rows.row(id));
            let (mark, ink) = if place == self.selected { ("› ", Ink::Selected) } else { ("  ", Ink::Plain) };
            let mut line = ink.line(format!("{mark}{}", visible(&choice.label)));
            let description = clip(&Ink::Dim.line(&choice.description), size.width / 2);
            let column = match self.source {
                Source::Fixed { widest, .. } => widest + 5,
                Source::Fed(_) if size.width < WIDE => size.width,
                Source::Fed(_) => size.width - line_cells(&description) - 1,
            };
            if column < size.width && !choice.description.is_empty() {
                line = clip(&line, column - 1);
                line.push_span(" ".repeat(column.saturating_sub(line_cells(&line))));
                line.push_span(Ink::Dim.span(&choice.description));
            }
            lines.push(clip(&line, size.width));
            self.rows.insert(id, choice);
        }
        lines
    }

    fn cuts_descriptions(&self, width: usize) -> bool {
        let Source::Fixed { picker, widest, .. } = &self.source else { return false };
        self.ids().iter().any(|&id| widest + 5 + cells(&picker.choices[id].description) > width)
    }

    fn preview(&mut self, size: Size) -> Lines {
        let (Some(id), Some((_, listing))) = (self.selected_id(), &self.shown) else { return Lines::new() };
        self.preview.take_if(|(read, _)| *read != id);
        let (_, text) = self.preview.get_or_insert_with(|| (id, listing.rows.preview(id)));
        let rule = (!text.is_empty()).then(|| Ink::Dim.line("─".repeat(size.width)));
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        let rows = lines.flat_map(|line| wrap(Ink::Plain.line(visible(line)), size.width, LongWords::Split));
        rule.into_iter().chain(rows).take(size.height).collect()
    }
}

fn gesture_of(key: Key) -> Gesture {
    match key {
        Key::Choose => Gesture::Action(Action::Submit),
        Key::Alternate => Gesture::Action(Action::Newline),
        Key::Cycle => Gesture::Action(Action::Expand),
        Key::Label => Gesture::Typed('L'),
    }
}

fn hint(&(key, does): &(Key, &str)) -> String {
    match gesture_of(key) {
        Gesture::Action(action) => format!("{} {does} · ", action.chord()),
        _ => format!("Shift+L {does} · "),
    }
}

impl Layer for PickerLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        match &self.source {
            Source::Fixed { sender, .. } => sender.as_ref().is_none_or(oneshot::Sender::is_closed),
            Source::Fed(feed) => feed.signals.is_closed(),
        }
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.take_result();
        let is_blank = self.search.text.is_empty();
        let is_pressed = |key: &Key| gesture_of(*key) == *gesture && (*key != Key::Label || is_blank);
        if let Some(key) = self.keys().iter().map(|(key, _)| *key).find(is_pressed) {
            return self.press(key);
        }
        match gesture {
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down | Action::Complete) => self.step(1),
            Gesture::Action(Action::PageUp) => self.step(-(self.page as isize)),
            Gesture::Action(Action::PageDown) => self.step(self.page as isize),
            Gesture::Action(Action::Move(Motion::LineStart)) if is_blank => self.step(isize::MIN),
            Gesture::Action(Action::Move(Motion::LineEnd)) if is_blank => self.step(isize::MAX),
            Gesture::Action(Action::Newline) => {}
            _ => self.filter.apply(gesture),
        }
        if self.filter.text() != self.search.text {
            self.search.text = self.filter.text().into();
            self.search();
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        self.take_result();
        let status = self.shown.as_ref().map_or("…", |(_, listing)| &listing.status);
        let hints = self.keys().iter().map(hint).collect::<String>() + "Esc closes";
        let is_roomy = size.height >= ROOMY;
        let (title, status, placeholder, footer) = match &self.source {
            Source::Fixed { picker, .. } => (&*picker.title, format!("  {status} · {hints}"), "type to filter", None),
            Source::Fed(Feed { heading, .. }) => {
                (heading.title, format!("  {status}"), heading.placeholder, is_roomy.then(|| Ink::Dim.line(hints)))
            }
        };
        let mut view = View::from(vec![clip(&vec![Ink::Strong.span(title), Ink::Dim.span(status)].into(), size.width)]);
        view.append(self.filter.view(Ink::Selected.span("❯ "), placeholder, Size { height: 1, ..size }));
        view.rows.extend(is_roomy.then(Line::default));

        let detail = if is_roomy && self.cuts_descriptions(size.width) { DETAIL_ROWS } else { 0 };
        let below = footer.as_ref().map_or(detail, |_| size.height / 3 + 1);
        let height = size.height.saturating_sub(view.rows.len() + below).max(1);
        view.rows.extend(self.list(Size { height, ..size }));
        if let Some(footer) = footer {
            view.rows.resize(size.height - below, Line::default());
            view.rows.extend(self.preview(Size { height: below - 1, ..size }));
            view.rows.resize(size.height - 1, Line::default());
            view.rows.push(clip(&footer, size.width));
        } else if detail > 0 {
            view.rows.resize(size.height - detail, Line::default());
            view.rows.extend(self.preview(Size { height: detail, ..size }));
        }
        view
    }
}
