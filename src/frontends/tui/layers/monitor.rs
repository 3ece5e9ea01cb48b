//! `/jobs` and `/agents`: a live roster, and the output or the transcript of one of its workers.

use std::sync::Arc;

use ratatui::text::Line;

use super::frame::{Cursor, Frame, Scroll, distance, hint, rule};
use super::messages::Messages;
use super::{Layer, Outcome, Placement};
use crate::conversation::message::Message;
use crate::frontends::questions::Responder;
use crate::frontends::tui::cards::State;
use crate::frontends::tui::editor::Editor;
use crate::frontends::tui::highlight::Row;
use crate::frontends::tui::keys::{Action, Gesture};
use crate::frontends::tui::layout::{Lines, Size, View, clip, spread};
use crate::frontends::tui::sheet::Sheet;
use crate::frontends::tui::theme::Ink;
use crate::frontends::tui::transcript::Excerpts;
use crate::protocol::dialog::{Feed, Response};
use crate::protocol::monitor::{Signal, Update, Worker, WorkerId, WorkerState};

/// A longer command would leave no room to say how it is doing.
const LONGEST_NAME: usize = 50;

/// Its levels are one layer, so that no Esc can fall between two of them and stop the work.
pub struct MonitorLayer {
    title: String,
    responder: Responder,
    excerpts: Excerpts,
    /// `None` until the session has sent it.
    roster: Option<Vec<Worker>>,
    cursor: Cursor,
    followed: Option<(WorkerId, Detail)>,
    /// Whether the followed worker has the whole screen.
    is_open: bool,
    /// While a line for it is typed.
    typing: Option<Editor>,
    remark: String,
}

enum Detail {
    Output { text: String, sheet: Sheet, scroll: Scroll },
    Transcript { all: Vec<Arc<Message>>, messages: Box<Messages> },
}

impl Detail {
    fn rows(&mut self, size: Size) -> Lines {
        match self {
            Self::Transcript { messages, .. } => messages.rows(size),
            Self::Output { text, .. } if text.is_empty() => vec![Ink::Dim.line("No output so far.")],
            Self::Output { text, sheet, scroll } => {
                if sheet.width() != size.width {
                    *sheet =
                        Sheet::new(text.lines().map(|line| Row::Ready(Ink::Plain.line(line))).collect(), size.width);
                }
                scroll.rows(sheet, size.height)
            }
        }
    }

    fn handle(&mut self, gesture: &Gesture) {
        match self {
            Self::Output { scroll, .. } => scroll.handle(gesture),
            Self::Transcript { messages, .. } if *gesture == Gesture::Typed('a') => messages.toggle_all(),
            Self::Transcript { messages, .. } => {
                messages.scroll(distance(gesture, messages.page()).unwrap_or(0));
                messages.selected = None;
            }
        }
    }
}

impl MonitorLayer {
    pub fn new(title: String, responder: Responder, excerpts: Excerpts) -> Self {
        Self {
            title,
            responder,
            excerpts,
            roster: None,
            cursor: Cursor::default(),
            followed: None,
            is_open: false,
            typing: None,
            remark: String::new(),
        }
    }

    fn workers(&self) -> &[Worker] {
        self.roster.as_deref().unwrap_or_default()
    }

    fn selected(&self) -> Option<&Worker> {
        self.workers().get(self.cursor.selected)
    }

    fn signal(&self, signal: Signal) {
        self.responder.signal(Response::Monitor(signal));
    }

    fn take_updates(&mut self) {
        while let Ok(Feed::Monitor(update)) = self.responder.feed.try_recv() {
            match (update, &mut self.followed) {
                (Update::Roster(workers), _) => self.take_roster(workers),
                (Update::Remark(text), _) => self.remark = text,
                (Update::Output(of, output), Some((id, Detail::Output { text, sheet, .. }))) if of == *id => {
                    *text = output;
                    *sheet = Sheet::default();
                }
                (
                    Update::Transcript { of, kept, messages: added },
                    Some((id, Detail::Transcript { all, messages })),
                ) if of == *id => {
                    all.truncate(kept);
                    all.extend(added);
                    messages.replace(all);
                }
                _ => {}
            }
        }
    }

    /// The cursor stays on its worker, so that a key never acts on one that has just moved under it.
    fn take_roster(&mut self, workers: Vec<Worker>) {
        let kept = self.selected().and_then(|selected| workers.iter().position(|worker| worker.id == selected.id));
        if kept.is_none() {
            self.is_open = false;
            self.typing = None;
        }
        let running = || workers.iter().position(|worker| worker.state == WorkerState::Running);
        self.cursor.selected = kept.or_else(running).unwrap_or(0);
        self.roster = Some(workers);
    }

    fn follow_selected(&mut self, size: Size) {
        let wanted = self.selected().map(|worker| worker.id.clone());
        if wanted.as_ref() == self.followed.as_ref().map(|(id, _)| id) {
            return;
        }
        self.followed = wanted.map(|id| {
            self.signal(Signal::Follow(id.clone()));
            let detail = match id {
                WorkerId::Job(_) => {
                    Detail::Output { text: String::new(), sheet: Sheet::default(), scroll: Scroll::following() }
                }
                WorkerId::Agent(_) => {
                    Detail::Transcript { all: Vec::new(), messages: Messages::new(self.excerpts.clone(), size).into() }
                }
            };
            (id, detail)
        });
    }

    fn begin_typing(&mut self) {
        match self.selected() {
            Some(worker) if worker.takes_input => self.typing = Some(Editor::default()),
            Some(worker) if worker.state == WorkerState::Running => {
                self.remark = "It takes no input. Ask the agent to start it on a terminal.".into();
            }
            _ => {}
        }
    }

    fn type_line(&mut self, mut editor: Editor, gesture: &Gesture) {
        match (gesture, self.selected()) {
            (Gesture::Action(Action::Submit), Some(Worker { id, .. })) => {
                // A bare Enter may be just what a program waits for.
                if matches!(id, WorkerId::Job(_)) || !editor.text().trim().is_empty() {
                    self.signal(Signal::Tell(id.clone(), editor.text().into()));
                }
            }
            _ => {
                editor.apply(gesture);
                self.typing = Some(editor);
            }
        }
    }

    fn hints(&self) -> Vec<String> {
        if self.typing.is_some() {
            return vec![hint(Action::Submit, "sends"), hint(Action::Interrupt, "cancels")];
        }
        let mut hints = Vec::new();
        if let Some(worker) = self.selected() {
            let is_agent = matches!(worker.id, WorkerId::Agent(_));
            hints.extend((!self.is_open).then(|| hint(Action::Submit, "opens")));
            hints.extend(worker.takes_input.then(|| if is_agent { "s steers" } else { "i types into it" }.into()));
            hints.extend((worker.state == WorkerState::Running).then(|| "x stops".into()));
            hints.extend(is_agent.then(|| "a expands".into()));
        }
        hints.push(hint(Action::Interrupt, if self.is_open { "goes back" } else { "closes" }));
        hints
    }

    fn heading(&self, width: usize) -> Line<'static> {
        if let Some(worker) = self.selected().filter(|_| self.is_open) {
            return describe(worker, Ink::Strong);
        }
        let running = self.workers().iter().filter(|worker| worker.state == WorkerState::Running).count();
        let counts = format!("{running} running, {} ended", self.workers().len() - running);
        spread(&Ink::Strong.line(&self.title), Ink::Dim.line(counts), width)
    }

    fn list(&mut self, room: Size, size: Size) -> Lines {
        if self.roster.as_ref().is_some_and(Vec::is_empty) {
            return vec![Ink::Dim.line("  Nothing has run in the background.")];
        }
        let shown = self.cursor.window(self.workers().len(), room, size);
        let row = |index: usize| {
            let worker = &self.workers()[index];
            let (mark, ink) = self.cursor.look(index);
            [mark, "  ".repeat(worker.depth).into()].into_iter().chain(describe(worker, ink)).collect()
        };
        shown.map(row).collect()
    }

    /// The remark, and the line that is being typed.
    fn below(&mut self, width: usize) -> View {
        let mut view = View::from(Vec::from_iter((!self.remark.is_empty()).then(|| Ink::Warning.line(&self.remark))));
        if let Some(editor) = &mut self.typing {
            view.append(editor.view(Ink::Selected.span("❯ "), "", Size { width, height: 1 }));
        }
        view
    }
}

fn describe(worker: &Worker, ink: Ink) -> Line<'static> {
    let state = match worker.state {
        WorkerState::Running => State::Running,
        WorkerState::Done => State::Done,
        WorkerState::Failed => State::Failed,
    };
    let mut line = Line::from(vec![state.mark(), " ".into()]);
    line.extend(clip(&ink.line(&worker.name), LONGEST_NAME));
    line.push_span(Ink::Dim.span(format!(" · {}", worker.facts)));
    line
}

impl Layer for MonitorLayer {
    fn placement(&self) -> Placement {
        Placement::Fullscreen
    }

    fn is_withdrawn(&self) -> bool {
        self.responder.is_closed()
    }

    fn may_close(&mut self) -> bool {
        self.typing.take().is_none() && !std::mem::take(&mut self.is_open)
    }

    fn acts_on_letters(&self) -> bool {
        self.typing.is_none()
    }

    fn handle(&mut self, gesture: &Gesture) -> Outcome {
        self.take_updates();
        self.remark.clear();
        if let Some(editor) = self.typing.take() {
            self.type_line(editor, gesture);
            return Outcome::Handled;
        }
        match gesture {
            Gesture::Typed('q') => return Outcome::Closed,
            Gesture::Typed('s' | 'i') => self.begin_typing(),
            Gesture::Typed('x') => {
                if let Some(worker) = self.selected().filter(|worker| worker.state == WorkerState::Running) {
                    self.signal(Signal::Stop(worker.id.clone()));
                }
            }
            Gesture::Action(Action::Submit) => self.is_open = self.selected().is_some(),
            Gesture::Action(Action::Up) if !self.is_open => self.cursor.step(-1, self.workers().len()),
            Gesture::Action(Action::Down) if !self.is_open => self.cursor.step(1, self.workers().len()),
            _ if let Some((_, detail)) = &mut self.followed => detail.handle(gesture),
            _ => {}
        }
        Outcome::Handled
    }

    fn view(&mut self, size: Size, _armed: bool) -> View {
        self.take_updates();
        self.follow_selected(size);
        let frame = Frame::new(&self.hints(), size);
        let below = self.below(size.width);
        let room = Size { height: frame.room().height.saturating_sub(below.rows.len()), ..size };
        let mut rows = if self.is_open { Lines::new() } else { self.list(room, size) };
        if let Some((_, detail)) = &mut self.followed {
            rows.extend((!self.is_open).then(|| rule(size.width)));
            rows.extend(detail.rows(Size { height: room.height.saturating_sub(rows.len()), ..size }));
        }
        rows.resize(room.height, Line::default());
        let mut body = View::from(rows);
        body.append(below);
        frame.around(&self.heading(size.width), body)
    }
}
