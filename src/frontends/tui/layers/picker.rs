//! A long list, searched as the user types. Only the rows in view are ever read.

use std::collections::HashMap;
use std::ops::Range;

use ratatui::text::Line;

use super::frame::{self, ROOMY};
use super::{Layer, Outcome, Placement};
use crate::base::ranking::Ranker;
use crate::frontends::questions::Responder;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, LongWords, Size, View, cells, clip, line_cells, visible, wrap};
use crate::frontends::tui::theme::Ink;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Feed, Picker, Response};
use crate::protocol::listing::{Heading, Key, Listing, Page, Search, Signal, Update};

/// A rule, and the rows for a description that does not fit beside its label.
const DETAIL_ROWS: usize = 4;
/// A narrower one gives a fed row's label all of its width.
const WIDE: usize = 50;

enum Source {
    Fixed {
        picker: Picker,
        /// Of the labels that match.
        widest: usize,
    },
    /// The session searches, and sends the rows that are asked for.
    Fed(Heading),
}

pub struct PickerLayer {
    source: Source,
    responder: Responder,
    filter: Editor,
    search: Search,
    /// The latest result, which may be of an earlier search.
    shown: Option<(Search, Listing)>,
    /// Places in the result.
    selected: usize,
    top: usize,
    page: usize,
    /// What the session has sent of the rows near those in view, by id.
    rows: HashMap<usize, Choice>,
    preview: Option<String>,
    /// What it was last asked for.
    fetched: Option<(Range<usize>, usize)>,
}

impl PickerLayer {
    pub fn new(picker: Picker, responder: Responder) -> Self {
        let mut layer = Self::over(Source::Fixed { picker, widest: 0 }, responder, Search::default());
        layer.search();
        layer
    }

    pub fn fed(heading: Heading, responder: Responder) -> Self {
        let search = heading.search.clone();
        Self::over(Source::Fed(heading), responder, search)
    }

    fn over(source: Source, responder: Responder, search: Search) -> Self {
        let mut filter = Editor::default();
        filter.replace(search.text.clone());
        Self {
            source,
            responder,
            filter,
            search,
            shown: None,
            selected: 0,
            top: 0,
            page: 1,
            rows: HashMap::new(),
            preview: None,
            fetched: None,
        }
    }

    fn search(&mut self) {
        let Source::Fixed { picker, widest } = &mut self.source else {
            return self.responder.signal(Response::List(Signal::Search(self.search.clone())));
        };
        let mut ranker = Ranker::new(&self.search.text);
        let rank = |(id, choice): (usize, &Choice)| Some((ranker.fit(&choice.label, &choice.description)?, id));
        let mut ranked: Vec<_> = picker.choices.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        let ids: Vec<_> = ranked.into_iter().map(|(_, id)| id).collect();
        *widest = ids.iter().map(|&id| cells(&picker.choices[id].label)).max().unwrap_or(0);
        let status = format!("{} of {}", ids.len(), picker.choices.len());
        let cursor = picker.cursor.or(picker.current).filter(|_| self.search.text.is_empty());
        self.show(self.search.clone(), Listing { ids, cursor, status, is_partial: false });
    }

    fn take_updates(&mut self) {
        while let Ok(Feed::List(update)) = self.responder.feed.try_recv() {
            let Page { rows, preview } = match update {
                Update::Found(search, listing, page) => {
                    self.show(search, listing);
                    page
                }
                Update::Fetched(page) => {
                    self.rows.clear();
                    page
                }
            };
            self.rows.extend(rows);
            self.preview = preview;
        }
    }

    /// Asks for a page more on each side of the rows in view, so that scrolling finds them here.
    fn fetch(&mut self) {
        let places = self.top.saturating_sub(self.page)..self.top + 2 * self.page;
        let wanted = Some((places.clone(), self.selected));
        if matches!(self.source, Source::Fed(_)) && self.shown.is_some() && self.fetched != wanted {
            self.fetched = wanted;
            self.responder.signal(Response::List(Signal::Fetch { places, selected: self.selected }));
        }
    }

    fn show(&mut self, search: Search, listing: Listing) {
        // More rows for the same words, or another view of them, leave the cursor where the user put it.
        let has_same_words = self.shown.as_ref().is_some_and(|(earlier, _)| earlier.text == search.text);
        let kept = self.selected_id().filter(|_| has_same_words && self.selected > 0);
        let place = |id| listing.ids.iter().position(|&other| other == id);
        self.selected = kept.and_then(place).unwrap_or_else(|| listing.start());
        self.shown = Some((search, listing));
        self.fetched = None;
    }

    fn row(&self, id: usize) -> Choice {
        match &self.source {
            Source::Fixed { picker, .. } => {
                let Choice { label, description } = &picker.choices[id];
                Choice::new(if picker.current == Some(id) { format!("{label} ✓") } else { label.clone() }, description)
            }
            Source::Fed(_) => self.rows.get(&id).cloned().unwrap_or_else(|| Choice::new("…", "")),
        }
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

    fn keys(&self) -> Vec<(Key, &str)> {
        match &self.source {
            Source::Fixed { .. } => vec![(Key::Choose, "chooses")],
            Source::Fed(heading) => heading.keys.iter().map(|(key, does)| (*key, &**does)).collect(),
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
        self.responder.respond(match (&self.source, id) {
            (Source::Fixed { .. }, Some(id)) => Response::Index(id),
            (_, None) if is_current => return Outcome::Handled,
            (_, id) => Response::List(Signal::Pressed(key, id)),
        });
        Outcome::Closed
    }

    fn list(&mut self, size: Size) -> Lines {
        let Some((_, listing)) = &self.shown else { return Lines::new() };
        self.page = size.height;
        let last_top = listing.ids.len().saturating_sub(size.height);
        self.top = self.top.min(last_top).clamp((self.selected + 1).saturating_sub(size.height), self.selected);

        let mut lines = Lines::new();
        for (place, &id) in listing.ids.iter().enumerate().skip(self.top).take(size.height) {
            let choice = self.row(id);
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
        }
        self.fetch();
        lines
    }

    fn cuts_descriptions(&self, width: usize) -> bool {
        let Source::Fixed { picker, widest, .. } = &self.source else { return false };
        self.ids().iter().any(|&id| widest + 5 + cells(&picker.choices[id].description) > width)
    }

    fn preview(&self, size: Size) -> Lines {
        let text = match (&self.source, self.selected_id(), &self.preview) {
            (Source::Fixed { picker, .. }, Some(id), _) => &picker.choices[id].description,
            // It is of the row before for a moment, which is calmer than a blank.
            (Source::Fed(_), Some(_), Some(text)) => text,
            _ => return Lines::new(),
        };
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
        Key::Delete => Gesture::Action(Action::ExitOrDelete),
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
        self.responder.is_closed()
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.take_updates();
        let is_blank = self.search.text.is_empty();
        let is_pressed = |key: &Key| gesture_of(*key) == *gesture && (*key != Key::Label || is_blank);
        if let Some(key) = self.keys().into_iter().map(|(key, _)| key).find(is_pressed) {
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
        self.take_updates();
        let status = self.shown.as_ref().map_or("…", |(_, listing)| &listing.status);
        let is_nested = matches!(&self.source, Source::Fed(heading) if heading.is_nested);
        let leaving = frame::hint(Action::Interrupt, if is_nested { "goes back" } else { "closes" });
        let hints = self.keys().iter().map(hint).collect::<String>() + &leaving;
        let is_roomy = size.height >= ROOMY;
        let (title, status, placeholder, footer) = match &self.source {
            Source::Fixed { picker, .. } => (&*picker.title, format!("  {status} · {hints}"), "type to filter", None),
            Source::Fed(heading) => {
                (&*heading.title, format!("  {status}"), &*heading.placeholder, is_roomy.then(|| Ink::Dim.line(hints)))
            }
        };
        // A long title gives way to the hints.
        let mut heading = clip(&Ink::Strong.line(title), size.width.saturating_sub(cells(&status)).max(size.width / 2));
        heading.push_span(Ink::Dim.span(status));
        let mut view = View::from(vec![clip(&heading, size.width)]);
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
