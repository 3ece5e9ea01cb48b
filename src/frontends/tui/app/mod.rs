//! The state of the interface. Events and gestures go in; operations and views come out.

mod arming;
mod extensions;
mod layering;
mod session;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use ratatui::text::Line;
use tokio::time::Instant;

use self::arming::Arming;
use super::Options;
use super::composer::{Composer, News};
use super::extension::Extensions;
use super::highlight::Row;
use super::keys::{Action, Gesture};
use super::layers::{Layer, Placement};
use super::layout::{Lines, Size, View, fold};
use super::status::{self, Activity};
use super::theme::Ink;
use super::transcript::Transcript;
use crate::config::Settings;
use crate::config::keys::HIDE_THINKING;
use crate::conversation::message::Input;
use crate::frontends::questions::Questions;
use crate::hub::Requester;
use crate::protocol::event::{Delivery, Farewell, Level, RequestId, Status};
use crate::protocol::op::{Departure, Op};
use crate::protocol::report::AgentRow;
use crate::protocol::request::Request;

pub struct App {
    pub transcript: Transcript,
    pub extensions: Extensions,
    /// The expanded transcript and the row of its summary, while extensions draw their cards in it.
    expansion: Option<(Vec<Row>, Option<usize>)>,
    /// For the clipboard, with the next frame.
    pub to_copy: Option<String>,
    ops: Requester,
    pub questions: Questions,
    /// What the user has sent, until the session has taken it on. If that fails it goes back into the draft.
    sent: HashMap<RequestId, Input>,
    /// How the session has taken its leave, once it has.
    pub farewell: Option<Farewell>,
    /// Whether the user has asked to leave again, since the session did not answer.
    pub has_given_up: bool,
    /// Whether the events are those of a snapshot.
    is_catching_up: bool,
    home: PathBuf,
    pub composer: Composer,
    /// The draft has been sent off, and goes once its images have been read.
    held_back: Option<Delivery>,
    /// The first is on show, and the others wait their turn.
    layers: VecDeque<Box<dyn Layer>>,
    arming: Arming,
    status: Option<Status>,
    queue: Vec<(Delivery, String)>,
    agents: Vec<AgentRow>,
    run_started: Option<Instant>,
    /// Whether `run_started` stands only for a check that a command runs.
    shows_only_progress: bool,
    activity: Activity,
    has_session: bool,
    /// Whether the last key was Ctrl+C, so that another exits.
    may_exit: bool,
    pub leaving: bool,
}

impl App {
    pub fn new(ops: Requester, options: Options, size: Size) -> Self {
        let mut app = Self {
            questions: Questions::new(ops.clone()),
            sent: HashMap::new(),
            farewell: None,
            has_given_up: false,
            is_catching_up: false,
            ops,
            composer: Composer::new(options.dirs.clone(), options.stores_prompts),
            home: options.dirs.home.clone(),
            transcript: Transcript::new(options.dirs, options.settings.get(HIDE_THINKING), size.width),
            extensions: Extensions::default(),
            expansion: None,
            held_back: None,
            layers: VecDeque::new(),
            to_copy: None,
            arming: Arming::new(Instant::now()),
            status: None,
            queue: Vec::new(),
            agents: Vec::new(),
            run_started: None,
            shows_only_progress: false,
            activity: Activity::Working,
            has_session: false,
            may_exit: false,
            leaving: false,
        };
        app.follow_settings(&options.settings);
        let hints = format!(" {} · /help · {} for a new line", env!("CARGO_PKG_VERSION"), Action::Newline.chord());
        app.transcript.print(vec![vec![Ink::Selected.span("omp"), Ink::Dim.span(hints)].into()]);
        for prompt in options.prompts {
            app.composer.remember(&prompt.text);
            app.send_input(prompt, Delivery::FollowUp);
        }
        app
    }

    pub fn follow_settings(&mut self, settings: &Settings) {
        self.composer.follow_settings(settings);
    }

    fn send_input(&mut self, input: Input, delivery: Delivery) {
        let id = self.ops.request(Request::Submit(input.clone(), delivery));
        self.sent.insert(id, input);
    }

    pub fn leave(&mut self, departure: Departure) {
        // The user's own panels are closed, but an approval waits for whoever comes next.
        self.questions.leave_to_others();
        self.layers.clear();
        self.extensions.show(None);
        self.has_given_up = self.leaving && departure == Departure::Quit;
        self.leaving = true;
        self.ops.send(Op::Leave(departure));
    }

    pub fn on_gesture(&mut self, gesture: &Gesture, now: Instant) {
        let may_exit = std::mem::take(&mut self.may_exit);
        self.held_back = None;
        if *gesture == Gesture::Action(Action::Detach) {
            return self.ops.send(Op::Leave(Departure::Detach));
        }
        if let Some(placement) = self.placement(now) {
            return self.offer_to_layer(placement, gesture, now);
        }
        if self.composer.complete(gesture) {
            return;
        }
        if matches!(gesture, Gesture::Action(Action::Command(_) | Action::Expand)) {
            self.arming.asked(now);
        }
        match gesture {
            Gesture::Action(Action::Submit) => self.submit(Delivery::Steer),
            Gesture::Action(Action::FollowUp) => self.submit(Delivery::FollowUp),
            Gesture::Action(Action::TakeBack) => self.ops.send(Op::TakeBack),
            Gesture::Action(Action::Interrupt) => self.ops.send(Op::Interrupt),
            Gesture::Action(Action::Clear) if may_exit => self.leave(Departure::Quit),
            Gesture::Action(Action::Clear) => {
                self.composer.clear();
                self.may_exit = true;
            }
            Gesture::Action(Action::ExitOrDelete) if self.composer.is_empty() => self.leave(Departure::Quit),
            Gesture::Action(Action::Command(command)) => {
                self.ops
                    .request(Request::Submit(Input { text: (*command).into(), images: Vec::new() }, Delivery::Steer));
            }
            Gesture::Action(Action::Expand) => {
                self.expansion = Some(self.transcript.expanded(now));
                self.open_expansion(now);
            }
            Gesture::Action(Action::ToggleThinking) => {
                self.transcript.hide_thinking ^= true;
                let state = if self.transcript.hide_thinking { "hidden" } else { "shown" };
                self.transcript.notice(Level::Info, &format!("Reasoning is {state} from here on"));
            }
            _ => self.type_in_draft(gesture, now),
        }
    }

    fn type_in_draft(&mut self, gesture: &Gesture, now: Instant) {
        self.composer.edit(gesture);
        self.arming.typed(now);
    }

    fn submit(&mut self, delivery: Delivery) {
        if self.composer.is_loading() {
            self.held_back = Some(delivery);
        } else if let Some(input) = self.composer.take() {
            if input.text.starts_with('/') {
                self.arming.asked(Instant::now());
            }
            self.send_input(input, delivery);
        }
    }

    pub fn on_news(&mut self, news: News) {
        let held_back = self.held_back.take();
        if let Some((level, text)) = self.composer.on_news(news) {
            self.transcript.notice(level, &text);
        } else if let Some(delivery) = held_back {
            self.submit(delivery);
        }
    }

    /// When the view next changes by itself. An idle interface has no such time.
    pub fn next_change(&self, now: Instant) -> Option<Instant> {
        if !self.layers.is_empty() {
            return self.arming.next_change(now);
        }
        (self.run_started.is_some() || self.transcript.is_running()).then(|| now + status::SPINNER_STEP)
    }

    /// The live region, or the whole screen if that is the placement. `waiting` are finished rows not yet printed.
    pub fn view(&mut self, waiting: &VecDeque<Row>, size: Size, now: Instant) -> View {
        if let Some(layer) = self.layers.front_mut().filter(|layer| layer.placement() == Placement::Fullscreen) {
            return layer.view(size, !self.arming.is_unasked || self.arming.is_armed(now));
        }
        if self.layers.is_empty() && self.extensions.placement() == Some(Placement::Fullscreen) {
            return self.extensions.overlay(size.height).unwrap_or_default();
        }
        let controls = self.controls(size, now);
        let room = size.height.saturating_sub(controls.rows.len() + 1);
        let waiting = waiting.iter().skip(waiting.len().saturating_sub(room)).map(Row::uncoloured);
        let text = waiting.chain(self.transcript.held(room)).chain(self.transcript.unfinished_text());
        let mut view = View::from(text.flat_map(|line| fold(&line, size.width)).collect::<Lines>());
        if self.layers.is_empty() {
            view.rows.extend(self.transcript.running_cards(now));
        }
        view.limit(room);
        view.append(controls);
        view
    }

    fn controls(&mut self, size: Size, now: Instant) -> View {
        let mut view = View::from(vec![Line::default()]);
        // A small window has no rows to spare for air.
        let air = (size.height >= 12).then(Line::default);
        if let Some(layer) = self.layers.front_mut() {
            // Keys that the question does not take go to the draft, so it stays in sight.
            if air.is_some() && !self.composer.is_empty() {
                view.rows.extend(self.composer.view("", Size { height: 1, ..size }).rows.into_iter().chain(air));
            }
            let height = size.height.saturating_sub(view.rows.len());
            view.append(layer.view(Size { height, ..size }, self.arming.is_armed(now)));
            return view;
        }
        let decor = &self.extensions.decor;
        view.rows.extend(self.run_started.map(|started| self.activity.line(decor.working.as_ref(), started, now)));
        if let Some(overlay) = self.extensions.overlay(size.height) {
            view.append(overlay);
            return view;
        }
        if air.is_some() {
            view.rows.extend(status::agents(&self.agents, size));
            view.rows.extend(self.transcript.todo.iter().cloned());
            view.rows.extend(decor.widgets(false, size.height / 2));
        }
        view.rows.extend(status::queue(&self.queue));
        if view.rows.len() > 1 {
            view.rows.extend(air.clone());
        }
        let steering = format!("{} steers · {} queues", Action::Submit.chord(), Action::FollowUp.chord());
        view.append(self.composer.view(if self.run_started.is_some() { &steering } else { "" }, size));
        let is_roomy = air.is_some();
        view.rows.extend(air);
        let menu = self.composer.menu(size.height.saturating_sub(view.rows.len()));
        if !menu.is_empty() {
            view.rows.extend(menu);
            return view;
        }
        if is_roomy {
            view.rows.extend(decor.widgets(true, size.height / 3));
        }
        if self.may_exit {
            view.rows.push(Ink::Dim.line(format!("  {} again exits", Action::Clear.chord())));
        } else {
            view.rows.extend(self.status.as_ref().map(|status| status::line(status, &self.home, size.width)));
        }
        view.rows.extend(decor.statuses(size.width));
        view
    }
}
