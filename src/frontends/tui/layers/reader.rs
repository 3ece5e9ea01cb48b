//! Ctrl+O: the whole session, to search and to expand. Earlier pages are fetched as the user gets to them.

use ratatui::style::Style;
use ratatui::text::Line;
use regex::{Regex, RegexBuilder};

use super::frame::{Frame, distance, hint};
use super::messages::{Messages, Spot};
use super::{Layer, Outcome, Placement};
use crate::base::text::first_line;
use crate::conversation::attach;
use crate::conversation::message::{Message, text_of};
use crate::frontends::tui::cards::Extent;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::keys::{Action, Gesture, Motion};
use crate::frontends::tui::layout::{Lines, Size, View, restyle, spread};
use crate::frontends::tui::theme::Ink;
use crate::frontends::tui::transcript::{Excerpts, is_summary};
use crate::hub::Requester;
use crate::protocol::history::{Bookmark, Page};
use crate::protocol::op::Op;
use crate::protocol::surface::Drawing;

/// The next page is asked for when the view is this many items from the first.
const NEAR_START: usize = 30;

/// Something earlier that the user wants to see, and that may be on a page which has yet to come.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Start,
    Turn,
    Summary,
    Match,
}

pub struct Reader {
    session: Requester,
    messages: Messages,
    /// Of the page before those that are here. `None` once they all are.
    earlier: Option<Bookmark>,
    is_fetching: bool,
    /// With the spot before which it is looked for.
    goal: Option<(Goal, Spot)>,
    /// While the words to search for are typed.
    typing: Option<Editor>,
    pattern: Option<Regex>,
    found: Option<Spot>,
    remark: &'static str,
}

impl Reader {
    pub fn new(session: Requester, excerpts: Excerpts, size: Size) -> Self {
        let mut reader = Self {
            session,
            messages: Messages::new(excerpts, size),
            earlier: Some(Bookmark::End),
            is_fetching: false,
            goal: None,
            typing: None,
            pattern: None,
            found: None,
            remark: "",
        };
        reader.fetch();
        reader
    }

    fn fetch(&mut self) {
        if let Some(bookmark) = self.earlier.filter(|_| !self.is_fetching) {
            self.is_fetching = true;
            self.session.send(Op::History(bookmark));
        }
    }

    fn is_prompt(&self, item: usize) -> bool {
        matches!(self.messages.message(item), Some(Message::User(_)))
    }

    /// The user has most likely come for the last thing that was folded.
    fn expand_latest(&mut self) {
        let Some(item) = (0..self.messages.count()).rev().take(NEAR_START).find(|&item| self.messages.has_more(item))
        else {
            return;
        };
        self.messages.selected = Some(item);
        self.messages.set_extent(item, Extent::Whole);
        self.messages.scroll(isize::MAX);
    }

    fn seek(&mut self, goal: Goal, before: Spot) {
        self.goal = None;
        if self.reach(goal, before).is_some() {
            return;
        }
        if self.earlier.is_some() {
            self.goal = Some((goal, (0, 0)));
            return self.fetch();
        }
        self.remark = match goal {
            Goal::Start | Goal::Turn => "the session begins here",
            Goal::Summary => "nothing has been compacted",
            Goal::Match if self.found.is_some() => "no earlier match",
            Goal::Match => "no match",
        };
    }

    fn reach(&mut self, goal: Goal, before: Spot) -> Option<()> {
        let mut items = (0..self.messages.count().min(before.0 + 1)).rev();
        let item = match goal {
            Goal::Start => self.earlier.is_none().then(|| items.next_back())??,
            Goal::Turn => items.find(|&item| self.is_prompt(item) && self.messages.start_of(item) < before)?,
            Goal::Summary => {
                let item = items.find(|&item| self.messages.message(item).is_some_and(is_summary))?;
                self.messages.set_extent(item, Extent::Whole);
                item
            }
            Goal::Match => {
                let pattern = self.pattern.clone()?;
                let spot =
                    items.find_map(|item| self.messages.find(item, &pattern).into_iter().rfind(|it| *it < before))?;
                self.show_match(spot);
                return Some(());
            }
        };
        self.messages.jump_to(item);
        Some(())
    }

    fn show_match(&mut self, spot: Spot) {
        self.found = Some(spot);
        self.messages.selected = None;
        self.messages.reveal(spot);
    }

    fn later_match(&mut self) {
        let Some((pattern, after)) = self.pattern.clone().zip(self.found) else { return };
        let mut items = after.0..self.messages.count();
        match items.find_map(|item| self.messages.find(item, &pattern).into_iter().find(|spot| *spot > after)) {
            Some(spot) => self.show_match(spot),
            None => self.remark = "no later match",
        }
    }

    fn later_turn(&mut self) {
        let top = self.messages.top();
        match (top.0..self.messages.count()).find(|&item| self.is_prompt(item) && self.messages.start_of(item) > top) {
            Some(item) => self.messages.jump_to(item),
            None => self.messages.scroll(isize::MAX),
        }
    }

    fn select_other(&mut self, is_later: bool) {
        let (top, _) = self.messages.top();
        let from = self.messages.selected.or(self.found.map(|(item, _)| item));
        let item = match is_later {
            true => (from.map_or(top, |item| item + 1)..self.messages.count()).find(|&it| self.messages.has_more(it)),
            false => (0..from.unwrap_or(top)).rev().find(|&item| self.messages.has_more(item)),
        };
        if let Some(item) = item {
            self.messages.selected = Some(item);
            let start = self.messages.start_of(item);
            self.messages.reveal(start);
        }
    }

    fn toggle_selected(&mut self) {
        if let Some(item) = self.messages.selected {
            let extent = if self.messages.is_expanded(item) { Extent::Folded } else { Extent::Whole };
            self.messages.set_extent(item, extent);
            // Its end would otherwise be out of view, with nothing to say so.
            if self.messages.bottom().0 == item {
                self.messages.jump_to(item);
            }
        }
    }

    fn type_words(&mut self, mut editor: Editor, gesture: &Gesture) {
        match gesture {
            Gesture::Action(Action::Submit) => {
                let words = editor.text().trim();
                let pattern = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build();
                self.pattern = pattern.ok().filter(|_| !words.is_empty());
                self.found = None;
                if self.pattern.is_some() {
                    self.seek(Goal::Match, (self.messages.count(), 0));
                }
                return;
            }
            Gesture::Action(Action::Newline) => {}
            _ => editor.apply(gesture),
        }
        self.typing = Some(editor);
    }

    fn hints(&self) -> Vec<String> {
        if self.typing.is_some() {
            return vec![hint(Action::Submit, "finds the latest"), hint(Action::Interrupt, "cancels")];
        }
        let is_open = self.messages.selected.is_some_and(|item| self.messages.is_expanded(item));
        vec![
            if self.pattern.is_some() { "n N match".into() } else { "/ search".into() },
            "[ ] turn".into(),
            "←→ item".into(),
            hint(Action::Submit, if is_open { "folds" } else { "expands" }),
            "a all".into(),
            "s summary".into(),
            hint(Action::Interrupt, "closes"),
        ]
    }

    /// It names the turn at the top of the view.
    fn heading(&mut self, width: usize) -> Line<'static> {
        let (top, _) = self.messages.top();
        let prompt = (0..=top).rev().find(|&item| self.is_prompt(item)).and_then(|item| self.messages.message(item));
        let prompt = prompt.map(|prompt| first_line(&attach::abridged(&text_of(prompt.parts())), 400));
        let mut heading = Ink::Strong.line("Transcript");
        heading.extend(prompt.map(|prompt| Ink::Dim.span(format!("  ❯ {prompt}"))));
        let remark = if self.goal.is_some() { "reading earlier messages…" } else { self.remark };
        spread(&heading, Ink::Warning.line(remark), width)
    }

    fn mark_matches(&self, rows: Lines) -> Lines {
        let Some(pattern) = &self.pattern else { return rows };
        let mark = |row: Line| {
            let text = row.to_string();
            restyle(&row, pattern.find_iter(&text).map(|found| found.range()), Style::new().reversed())
        };
        rows.into_iter().map(mark).collect()
    }
}

impl Layer for Reader {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        false
    }

    fn may_close(&mut self) -> bool {
        self.typing.take().is_none()
    }

    fn take_history(&mut self, page: &Page, under_way: &[Row]) {
        if !self.is_fetching || self.earlier != Some(page.asked) {
            return;
        }
        self.is_fetching = false;
        self.earlier = page.earlier;
        let added = self.messages.prepend(&page.messages);
        self.found = self.found.map(|(item, row)| (item + added, row));
        if page.asked == Bookmark::End {
            self.messages.append_rows(under_way);
            self.expand_latest();
        }
        if let Some((goal, (item, row))) = self.goal {
            self.seek(goal, (item + added, row));
        }
    }

    fn take_drawing(&mut self, ticket: u64, drawing: &Drawing) {
        self.messages.take_drawing(ticket, drawing);
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.remark = "";
        self.goal = None;
        if let Some(editor) = self.typing.take() {
            self.type_words(editor, gesture);
            return Outcome::Handled;
        }
        let top = self.messages.top();
        let end = (self.messages.count(), 0);
        match gesture {
            Gesture::Action(Action::Expand) | Gesture::Typed('q') => return Outcome::Closed,
            Gesture::Typed('/') | Gesture::Action(Action::SearchHistory) => self.typing = Some(Editor::default()),
            Gesture::Typed('n') if self.pattern.is_some() => self.seek(Goal::Match, self.found.unwrap_or(end)),
            Gesture::Typed('N') => self.later_match(),
            Gesture::Typed('[') => self.seek(Goal::Turn, top),
            Gesture::Typed(']') => self.later_turn(),
            Gesture::Typed('s') => self.seek(Goal::Summary, end),
            Gesture::Typed('a') => self.messages.toggle_all(),
            Gesture::Action(Action::Submit) => self.toggle_selected(),
            Gesture::Action(Action::Move(Motion::Left)) => self.select_other(false),
            Gesture::Action(Action::Move(Motion::Right) | Action::Complete) => self.select_other(true),
            Gesture::Action(Action::Move(Motion::LineStart)) => self.seek(Goal::Start, end),
            _ if let Some(by) = distance(gesture, self.messages.page()) => self.messages.scroll(by),
            _ => {}
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        let frame = Frame::new(&self.hints(), size);
        let room = frame.room();
        let height = room.height.saturating_sub(usize::from(self.typing.is_some()));
        let rows = self.messages.rows(Size { height, ..room });
        if self.messages.top().0 < NEAR_START {
            self.fetch();
        }
        let mut body = View::from(self.mark_matches(rows));
        if let Some(editor) = &mut self.typing {
            body.rows.resize(height, Line::default());
            body.append(editor.view(Ink::Selected.span("/ "), "words to find", Size { height: 1, ..size }));
        }
        frame.around(&self.heading(size.width), body)
    }
}
