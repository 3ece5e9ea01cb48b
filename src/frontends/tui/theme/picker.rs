//! Choosing a theme from a list, while the screen wears the one at the cursor.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use ratatui::text::Line;

use super::file::Theme;
use super::{Appearance, Ink, sample};
use crate::base::ranking::Ranker;
use crate::frontends::questions::Responder;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layers::{Layer, Outcome, Placement};
use crate::frontends::tui::layout::{Lines, LongWords, Size, View, cells, wrap};
use crate::protocol::dialog::Response;
use crate::protocol::surface::{Shade, ThemeAnswer};

/// The sample gives way to a list of this many rows.
const FEWEST_LISTED: usize = 4;
const NAME_COLUMN: usize = 24;
/// A narrower window has room for the names alone.
const WIDE: usize = 50;

struct Entry {
    name: String,
    /// The background that it is made for, if that is known.
    shade: Option<Shade>,
    theme: Result<Theme>,
}

pub struct ThemePicker {
    /// The background that a theme is being chosen for.
    shade: Shade,
    /// The terminal's, if it is known.
    actual_shade: Option<Shade>,
    current: String,
    entries: Vec<Entry>,
    filter: Editor,
    /// Indices of the entries that match the filter, the best first.
    matches: Vec<usize>,
    /// Places among the matches.
    selected: usize,
    top: usize,
    page: usize,
    /// Dropping it, as Esc does, brings back the theme that is in force.
    preview: Rc<RefCell<Theme>>,
    responder: Responder,
}

impl ThemePicker {
    pub fn new(appearance: &mut Appearance, shade: Shade, current: &str, responder: Responder) -> Self {
        let catalogue = appearance.catalogue();
        let entry = |name: &String| Entry {
            name: name.clone(),
            shade: catalogue.shade(name),
            theme: appearance.read(&catalogue, name),
        };
        let mut entries: Vec<_> = catalogue.0.keys().map(entry).collect();
        // Those for the other background come last. A terminal that does not say what it is may still need one.
        entries.sort_by_key(|entry| (entry.shade.is_some_and(|own| own != shade), entry.name != shade.name()));
        let picker = Self {
            shade,
            actual_shade: appearance.shade(),
            current: current.into(),
            matches: (0..entries.len()).collect(),
            selected: entries.iter().position(|entry| entry.name.eq_ignore_ascii_case(current)).unwrap_or(0),
            entries,
            filter: Editor::default(),
            top: 0,
            page: 1,
            preview: appearance.start_preview(),
            responder,
        };
        picker.show_selected();
        picker
    }

    fn selected_entry(&self) -> Option<&Entry> {
        self.matches.get(self.selected).map(|&index| &self.entries[index])
    }

    fn show_selected(&self) {
        if let Some(Entry { theme: Ok(theme), .. }) = self.selected_entry() {
            self.preview.replace(theme.clone());
        }
    }

    fn step(&mut self, by: isize) {
        self.selected = self.selected.saturating_add_signed(by).min(self.matches.len().saturating_sub(1));
    }

    fn edit_filter(&mut self, gesture: &Gesture) {
        let before = self.filter.text().to_owned();
        self.filter.apply(gesture);
        if self.filter.text() == before {
            return;
        }
        let mut ranker = Ranker::new(self.filter.text());
        let rank = |(index, entry): (usize, &Entry)| Some((ranker.fit(&entry.name, "")?, index));
        let mut ranked: Vec<_> = self.entries.iter().enumerate().filter_map(rank).collect();
        ranked.sort_unstable();
        self.matches = ranked.into_iter().map(|(_, index)| index).collect();
        self.selected = 0;
    }

    fn list(&mut self, size: Size) -> Lines {
        self.page = size.height;
        let last_top = self.matches.len().saturating_sub(size.height);
        self.top = self.top.min(last_top).clamp((self.selected + 1).saturating_sub(size.height), self.selected);
        let places = (self.top..self.matches.len()).take(size.height);
        let mut rows: Lines = places.map(|place| self.row(place, size.width)).collect();
        rows.resize(size.height, Line::default());
        rows
    }

    fn row(&self, place: usize, width: usize) -> Line<'static> {
        let entry = &self.entries[self.matches[place]];
        let (mark, ink) = if place == self.selected { ("› ", Ink::Selected) } else { ("  ", Ink::Plain) };
        let tick = if entry.name.eq_ignore_ascii_case(&self.current) { " ✓" } else { "" };
        let label = format!("{mark}{}{tick}", entry.name);
        let remark = match entry.shade {
            _ if entry.theme.is_err() => "has a fault".into(),
            Some(own) if own != self.shade => format!("for a {} terminal", own.name()),
            Some(_) => String::new(),
            None => "from a file".into(),
        };
        let mut row = ink.line(&label);
        if width >= WIDE && !remark.is_empty() {
            let gap = " ".repeat(NAME_COLUMN.saturating_sub(cells(&label)) + 2);
            row.push_span(Ink::Dim.span(gap + &remark));
        }
        row
    }

    /// Why the choice will not show in this terminal, if it will not.
    fn caveat(&self) -> Option<String> {
        match self.actual_shade {
            Some(actual) if actual != self.shade => {
                Some(format!("This terminal is {}, so it will keep its own theme.", actual.name()))
            }
            None if self.shade == Shade::Light => {
                Some("This terminal does not say whether it is light, so it uses theme.dark.".into())
            }
            _ => None,
        }
    }

    /// What lies under the list: the sample, or what is wrong with the theme at the cursor.
    fn detail(&self, width: usize) -> Lines {
        let mut rows = sample::rows(width);
        if let Some(Entry { theme: Err(error), .. }) = self.selected_entry() {
            // As tall as the sample, so that the list stays where it is.
            let height = rows.len();
            rows = wrap(Ink::Failure.line(format!("{error:#}")), width, LongWords::Split);
            rows.resize(height, Line::default());
        }
        rows.insert(0, Ink::Dim.line("─".repeat(width)));
        rows
    }
}

impl Layer for ThemePicker {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        match gesture {
            Gesture::Action(Action::Submit) => {
                if let Some(Entry { name, theme: Ok(_), .. }) = self.selected_entry() {
                    self.responder.respond(Response::Theme(ThemeAnswer::Picked(name.clone())));
                    return Outcome::Closed;
                }
            }
            Gesture::Action(Action::Up) => self.step(-1),
            Gesture::Action(Action::Down | Action::Complete) => self.step(1),
            Gesture::Action(Action::PageUp) => self.step(-(self.page as isize)),
            Gesture::Action(Action::PageDown) => self.step(self.page as isize),
            Gesture::Action(Action::Newline) => {}
            _ => self.edit_filter(gesture),
        }
        self.show_selected();
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        let title = Ink::Strong.span(format!("Theme on a {} terminal", self.shade.name()));
        let count = format!("{} of {}", self.matches.len(), self.entries.len());
        let hints = Ink::Dim.span(format!("  {count} · {} chooses · Esc closes", Action::Submit.chord()));
        let mut view = View::from(vec![Line::from(vec![title, hints])]);
        view.append(self.filter.view(Ink::Selected.span("❯ "), "type to filter", Size { height: 1, ..size }));
        if size.width >= WIDE {
            view.rows.push(Ink::Warning.line(self.caveat().unwrap_or_default()));
        }
        let room = size.height.saturating_sub(view.rows.len());
        let mut detail = self.detail(size.width);
        detail.truncate(room.saturating_sub(FEWEST_LISTED));
        let height = (room - detail.len()).max(1);
        view.rows.extend(self.list(Size { height, ..size }));
        view.rows.extend(detail);
        view
    }
}
