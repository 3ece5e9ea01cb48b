//! `omp sessions`: every session, with those that need an answer first.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ratatui::text::{Line, Span};
use tokio::sync::watch;

use super::extension::Stroke;
use super::keys::{Action, Gesture, Motion};
use super::layout::{Lines, Size, View, clip, line_cells, visible};
use super::screen::{Abilities, Screen};
use super::status::from_home;
use super::terminal::{self, Signals, Terminal};
use super::theme::{Appearance, Ink};
use super::{input, keymap};
use crate::base::dirs::Dirs;
use crate::base::text::age;
use crate::config::Settings;
use crate::conversation::message::dollar_sign;
use crate::protocol::greeting::{State, Summary};

/// Keys are read on another thread, which must have let go of the terminal before a session takes it.
const KEY_WAIT: Duration = Duration::from_millis(100);

/// Returns the id of the session that the user chooses. `sessions` is `None` until they have first been listed.
pub async fn overview(
    mut sessions: watch::Receiver<Option<Vec<Summary>>>,
    dirs: &Dirs,
    settings: Arc<Settings>,
) -> Result<Option<String>> {
    let mut signals = Signals::listen()?;
    let mut list =
        List { sessions: sessions.wait_for(Option::is_some).await?.clone().unwrap_or_default(), ..List::default() };
    keymap::load(dirs);
    let terminal = Terminal::open()?;
    let mut screen = Screen::new(Abilities::from_environment());
    if let Some((palette, _)) = Appearance::new(dirs.clone(), settings).refresh() {
        screen.restyle(palette);
    }
    let mut hang_up = std::pin::pin!(terminal::hang_up());
    loop {
        if sessions.has_changed()? {
            list.replace(sessions.borrow_and_update().clone().unwrap_or_default());
        }
        let size = terminal.size();
        terminal.note_alternate(true);
        terminal::write(&screen.fullscreen(&list.view(size, &dirs.home), size))?;
        let input = tokio::select! {
            input = tokio::task::spawn_blocking(|| input::next(Some(KEY_WAIT))) => match input? {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return Ok(None),
                input => input?,
            },
            () = signals.next() => return Ok(None),
            () = &mut hang_up => return Ok(None),
        };
        match input.and_then(Stroke::of).and_then(|stroke| stroke.gesture_in_list()) {
            Some(Gesture::Action(Action::Submit)) if let Some(chosen) = list.selected() => {
                return Ok(Some(chosen.id.clone()));
            }
            Some(Gesture::Action(Action::Interrupt | Action::Clear | Action::ExitOrDelete) | Gesture::Typed('q')) => {
                return Ok(None);
            }
            Some(Gesture::Action(action)) => list.step(action, size),
            _ => {}
        }
    }
}

#[derive(Default)]
struct List {
    sessions: Vec<Summary>,
    cursor: usize,
    top: usize,
}

impl List {
    fn selected(&self) -> Option<&Summary> {
        self.sessions.get(self.cursor)
    }

    /// The cursor stays on its session, so that Enter never joins one that has just moved under it.
    fn replace(&mut self, sessions: Vec<Summary>) {
        let place = self.selected().and_then(|selected| sessions.iter().position(|it| it.id == selected.id));
        self.cursor = place.unwrap_or(0);
        self.sessions = sessions;
    }

    fn step(&mut self, action: Action, size: Size) {
        let page = room(size) as isize;
        let by = match action {
            Action::Up => -1,
            Action::Down | Action::Complete => 1,
            Action::PageUp => -page,
            Action::PageDown => page,
            Action::Move(Motion::LineStart) => isize::MIN,
            Action::Move(Motion::LineEnd) => isize::MAX,
            _ => 0,
        };
        self.cursor = self.cursor.saturating_add_signed(by).min(self.sessions.len().saturating_sub(1));
    }

    fn view(&mut self, size: Size, home: &Path) -> View {
        let counted = |state: State| {
            let count = self.sessions.iter().filter(|session| session.state == state).count();
            (count > 0).then(|| format!("{count} {} · ", <&str>::from(state)))
        };
        let counts: String = [State::Waiting, State::Working, State::Idle].into_iter().filter_map(counted).collect();
        let hints =
            format!("  {counts}{} attaches · {} closes", Action::Submit.list_chord(), Action::Interrupt.list_chord());
        let mut rows = vec![Line::from(vec![Ink::Strong.span("Sessions"), Ink::Dim.span(hints)]), Line::default()];
        if self.sessions.is_empty() {
            rows.push(Ink::Dim.line("  There are none yet. `omp --background \"task\"` starts one."));
        }
        self.top = self.top.clamp((self.cursor + 1).saturating_sub(room(size)), self.cursor);
        for (place, session) in self.sessions.iter().enumerate().skip(self.top).take(room(size)) {
            rows.extend(describe(session, place == self.cursor, size.width, home));
        }
        View::from(rows.iter().take(size.height).map(|row| clip(row, size.width)).collect::<Lines>())
    }
}

/// How many sessions fit, at two rows each.
fn room(size: Size) -> usize {
    (size.height.saturating_sub(2) / 2).max(1)
}

fn describe(session: &Summary, is_selected: bool, width: usize, home: &Path) -> [Line<'static>; 2] {
    let text = |ink: Ink, text: &str| -> Span<'static> { ink.span(visible(text)) };
    let state_ink = match session.state {
        State::Waiting => Ink::Warning,
        State::Working => Ink::Accent,
        State::Idle => Ink::Success,
        State::Ended => Ink::Dim,
    };
    let title = if session.title.is_empty() { "(untitled)" } else { &session.title };
    let mut facts = Vec::new();
    facts.extend((session.attached > 0).then(|| "attached".to_owned()));
    facts.extend(session.modified.as_ref().and_then(|time| time.parse().ok()).map(age));
    facts.extend(
        session.cost.filter(|cost| *cost > 0.0).map(|cost| format!("{}{cost:.2}", dollar_sign(session.cost_estimated))),
    );
    let facts = Ink::Dim.line(facts.join(" · "));
    let first = Line::from(vec![
        Ink::Selected.span(if is_selected { "› " } else { "  " }),
        state_ink.span(format!("{:9}", <&str>::from(session.state))),
        text(if is_selected { Ink::Selected } else { Ink::Plain }, title),
    ]);
    let column = width.saturating_sub(line_cells(&facts) + 1).max(width / 2);
    let mut first = clip(&first, column.saturating_sub(1).max(1));
    first.push_span(" ".repeat(column.saturating_sub(line_cells(&first))));
    first.extend(facts);

    let branch = session.branch.as_ref().map(|branch| format!(" ({branch})")).unwrap_or_default();
    let mut folder = from_home(&session.cwd, home);
    // The end of a long path tells the most.
    let depth = folder.iter().count();
    if depth > 3 {
        folder = Path::new("…").iter().chain(folder.iter().skip(depth - 2)).collect();
    }
    let place = format!("{:11}{}{branch}", "", folder.display());
    let mut second = Line::from(text(Ink::Dim, &place));
    if !session.activity.is_empty() {
        second = clip(&second, (width * 3 / 5).max(1));
        let ink = if session.state == State::Waiting { Ink::Warning } else { Ink::Dim };
        second.extend([Ink::Dim.span(" · "), text(ink, &session.activity)]);
    }
    [first, second]
}
