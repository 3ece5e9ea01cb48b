//! The state of the interface. Events and gestures go in; operations and views come out.

mod arming;
mod extensions;
mod layering;
mod leaving;
mod session;
mod view;

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;

use self::arming::Arming;
use super::Options;
use super::composer::{Composer, News};
use super::extension::Extensions;
use super::keys::{Action, Gesture};
use super::layers::{Layer, Reader};
use super::layout::Size;
use super::status::Activity;
use super::theme::Ink;
use super::transcript::Transcript;
use super::workers::Workers;
use crate::config::Settings;
use crate::config::keys::{DOUBLE_ESCAPE, HIDE_THINKING, TITLE_STATE};
use crate::conversation::message::Input;
use crate::conversation::todo::Phase;
use crate::frontends::questions::Questions;
use crate::hub::Requester;
use crate::protocol::event::{Delivery, Farewell, Level, RequestId, Status};
use crate::protocol::op::{Departure, Op};
use crate::protocol::request::Request;

const DOUBLE_PRESS: Duration = Duration::from_millis(500);

pub struct App {
    pub transcript: Transcript,
    pub extensions: Extensions,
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
    pub status: Option<Status>,
    queue: Vec<(Delivery, String)>,
    workers: Workers,
    todos: Vec<Phase>,
    run_started: Option<Instant>,
    /// Whether `run_started` stands only for a check that a command runs.
    shows_only_progress: bool,
    activity: Activity,
    has_session: bool,
    /// The last key, if the same again exits.
    exit_key: Option<Action>,
    /// When the last key was an Esc with nothing to interrupt.
    idle_escape: Option<Instant>,
    /// What a second one runs.
    double_escape: Option<&'static str>,
    sets_title: bool,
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
            held_back: None,
            layers: VecDeque::new(),
            to_copy: None,
            arming: Arming::new(Instant::now()),
            status: None,
            queue: Vec::new(),
            workers: Workers::default(),
            todos: Vec::new(),
            run_started: None,
            shows_only_progress: false,
            activity: Activity::Working,
            has_session: false,
            exit_key: None,
            idle_escape: None,
            double_escape: None,
            sets_title: false,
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
        self.sets_title = settings.get(TITLE_STATE);
        self.double_escape = match &*settings.get(DOUBLE_ESCAPE) {
            "none" => None,
            "branch" => Some("/branch"),
            _ => Some("/tree mine"),
        };
    }

    fn send_input(&mut self, input: Input, delivery: Delivery) {
        let id = self.ops.request(Request::Submit(input.clone(), delivery));
        self.sent.insert(id, input);
    }

    pub fn on_gesture(&mut self, gesture: &Gesture, now: Instant) {
        let exit_key = self.exit_key.take();
        let idle_escape = self.idle_escape.take();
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
            Gesture::Action(Action::Submit)
                if self.is_exit_typed() && !self.confirms_exit(Action::Submit, exit_key) => {}
            Gesture::Action(Action::Submit) => self.submit(Delivery::Steer),
            Gesture::Action(Action::FollowUp) => self.submit(Delivery::FollowUp),
            Gesture::Action(Action::TakeBack) => self.ops.send(Op::TakeBack),
            Gesture::Action(Action::Interrupt) => self.escape(idle_escape, now),
            Gesture::Action(Action::Background) if self.transcript.waits_for_command() => self.ops.send(Op::Background),
            Gesture::Action(Action::Background) => {
                self.transcript.notice(Level::Info, "The agent is not waiting for a command.")
            }
            Gesture::Action(Action::Clear) if exit_key == Some(Action::Clear) => self.leave(Departure::Quit),
            Gesture::Action(Action::Clear) => {
                self.composer.clear();
                self.exit_key = Some(Action::Clear);
            }
            Gesture::Action(Action::ExitOrDelete) if self.composer.is_empty() => {
                if self.confirms_exit(Action::ExitOrDelete, exit_key) {
                    self.leave(Departure::Quit);
                }
            }
            Gesture::Action(Action::Command(command)) => self.run_command(command),
            Gesture::Action(Action::Expand) => {
                let size = Size { width: self.transcript.width, height: 1 };
                self.open(Box::new(Reader::new(self.ops.clone(), self.transcript.excerpts(), size)), now);
            }
            Gesture::Action(Action::ToggleThinking) => {
                self.transcript.hide_thinking ^= true;
                let state = if self.transcript.hide_thinking { "hidden" } else { "shown" };
                self.transcript.notice(Level::Info, &format!("Reasoning is {state} from here on"));
            }
            _ => self.type_in_draft(gesture, now),
        }
    }

    /// Leaves the draft alone.
    fn run_command(&mut self, command: &str) {
        self.ops.request(Request::Submit(Input { text: command.into(), images: Vec::new() }, Delivery::Steer));
    }

    /// Whoever presses it twice to stop something does not want a panel.
    fn escape(&mut self, last: Option<Instant>, now: Instant) {
        let is_at_work = self.run_started.is_some() || self.transcript.is_running() || !self.workers.agents.is_empty();
        let is_idle = !is_at_work && self.sent.is_empty() && self.composer.is_empty();
        match self.double_escape.filter(|_| is_idle && last.is_some_and(|last| now - last < DOUBLE_PRESS)) {
            Some(command) => {
                self.arming.asked(now);
                self.run_command(command);
            }
            None => {
                self.ops.send(Op::Interrupt);
                self.idle_escape = is_idle.then_some(now);
            }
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
}
