//! The state of the interface. Events and gestures go in; operations and views come out.

mod arming;
mod guest;

use std::collections::VecDeque;
use std::path::PathBuf;

use ratatui::text::Line;
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::arming::Arming;
use super::Options;
use super::composer::{Composer, News};
use super::extension::Extensions;
use super::highlight::Row;
use super::keys::{Action, Gesture};
use super::layers::{self, DraftLayer, Layer, Outcome, Pager, PickerLayer, Placement};
use super::layout::{Lines, Size, View, fold};
use super::status::{self, Activity};
use super::theme::Ink;
use super::transcript::Transcript;
use crate::config::keys::HIDE_THINKING;
use crate::conversation::attach;
use crate::conversation::message::{Input, Message, text_of};
use crate::protocol::event::{Delivery, Delta, Event, Level, Op, Status};
use crate::protocol::report::AgentRow;
use crate::protocol::surface::Signal;

pub struct App {
    pub transcript: Transcript,
    pub extensions: Extensions,
    /// The expanded transcript and the row of its summary, while extensions draw their cards in it.
    expansion: Option<(Vec<Row>, Option<usize>)>,
    /// For the clipboard, with the next frame.
    pub to_copy: Option<String>,
    ops: mpsc::UnboundedSender<Op>,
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
    activity: Activity,
    has_session: bool,
    /// Whether the last key was Ctrl+C, so that another exits.
    may_exit: bool,
    leaving: bool,
}

impl App {
    pub fn new(ops: mpsc::UnboundedSender<Op>, options: Options, size: Size) -> Self {
        let mut app = Self {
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
            activity: Activity::Working,
            has_session: false,
            may_exit: false,
            leaving: false,
        };
        let hints = format!(" {} · /help · {} for a new line", env!("CARGO_PKG_VERSION"), Action::Newline.chord());
        app.transcript.print(vec![vec![Ink::Selected.span("omp"), Ink::Dim.span(hints)].into()]);
        for prompt in options.prompts {
            app.composer.remember(&prompt.text);
            app.send(Op::Submit(prompt, Delivery::FollowUp));
        }
        app
    }

    fn send(&self, op: Op) {
        // A session that has gone closes its events, which ends the interface.
        let _ = self.ops.send(op);
    }

    pub fn leave(&mut self) {
        self.layers.clear();
        self.extensions.show(None);
        self.leaving = true;
        self.send(Op::Shutdown);
    }

    pub fn on_event(&mut self, event: Event, now: Instant) {
        if matches!(event, Event::Status(_) | Event::Message(_) | Event::ToolStart(_) | Event::Idle) {
            self.extensions.signal(Signal::Stale);
        }
        match event {
            Event::Opened { header, transcript } => {
                self.composer.session_id = Some(header.id);
                self.transcript.settle();
                if std::mem::replace(&mut self.has_session, true) {
                    self.transcript.divider(if transcript.is_empty() { "new session" } else { "resumed session" });
                }
                self.transcript.replay(&transcript);
                for message in &transcript {
                    if let Message::User(user) = &**message {
                        self.composer.remember(&text_of(&user.content));
                    }
                }
            }
            Event::Moved { divider, transcript } => {
                self.transcript.settle();
                self.transcript.divider(divider);
                transcript.inspect(|messages| self.transcript.replay(messages));
            }
            Event::Copy(text) => self.to_copy = Some(text),
            Event::Browse(feed) => self.open(Box::new(PickerLayer::fed(feed)), now),
            Event::Listed | Event::Answered(_) | Event::OfAgent(..) | Event::ExtensionFailed(_) => {}
            Event::Commands(commands) => self.composer.commands = commands,
            Event::Status(status) => self.status = Some(status),
            Event::Help => {
                let (commands, shortcuts) = (&self.composer.commands, &self.extensions.shortcuts);
                self.transcript.print(super::help::help(commands, shortcuts, self.transcript.width));
            }
            Event::Hotkeys => {
                self.transcript.print(super::help::keys(&self.extensions.shortcuts, self.transcript.width))
            }
            Event::Setting(_) | Event::Themes(_) | Event::ContractUnmet | Event::Settled => {}
            Event::Decorate(decoration) => self.decorate(decoration),
            Event::Surface(change) => self.on_change(change, now),
            Event::Agents(agents) => self.agents = agents,
            Event::Notice(level, text) => self.transcript.notice(level, &text),
            Event::AgentStart => {
                (self.run_started, self.activity) = (Some(now), Activity::Working);
                self.arming.moved_on();
            }
            Event::AgentEnd { .. } => self.run_started = None,
            Event::Idle => {
                self.run_started = None;
                self.transcript.settle();
            }
            Event::TurnStart | Event::TurnEnd | Event::ReplyStart(_) => self.activity = Activity::Working,
            Event::Delta(delta) => self.on_delta(delta),
            Event::Retry(retry) => {
                self.activity = Activity::Retrying(now + retry.delay);
                self.transcript.retry(&retry);
            }
            Event::Message(message) => {
                if message.as_reply().is_some() {
                    self.activity = Activity::Working;
                }
                self.transcript.message(&message);
            }
            Event::ToolStart(call) => self.transcript.start_tool(&call, now),
            Event::ToolUpdate { call_id, output } => self.transcript.update_tool(&call_id, output),
            Event::ToolEnd(message) => {
                if let Message::ToolResult(result) = &*message {
                    self.transcript.end_tool(result);
                }
            }
            Event::ShellStart { command, is_python } => self.transcript.start_shell(&command, is_python, now),
            Event::MaintenanceStart(maintenance) => {
                self.transcript.end_stream();
                self.run_started.get_or_insert(now);
                self.activity = Activity::Maintaining(maintenance.status);
            }
            Event::MaintenanceEnd { .. } => self.activity = Activity::Working,
            Event::Compacted(summary) => self.transcript.message(&summary),
            Event::Context(report) => self.transcript.print(super::context::draw(&report, self.transcript.width)),
            Event::Queue(queue) => {
                self.queue =
                    queue.iter().map(|(delivery, input)| (*delivery, attach::abridged(&input.text).into())).collect();
                self.composer.set_queued(queue.into_iter().map(|(_, input)| input).collect());
            }
            Event::Returned(inputs) => self.composer.restore(inputs),
            Event::Approve(request, sender) => self.open(layers::approval(request, sender), now),
            Event::Ask(question, sender) => self.open(layers::question(question, sender), now),
            Event::Read(document, sender) => self.open(Box::new(Pager::new(document, Some(sender))), now),
            Event::Input(field, sender) => self.open(Box::new(layers::FieldLayer::new(field, sender)), now),
            Event::Edit(draft, sender) => self.open(Box::new(DraftLayer::new(draft, sender)), now),
            Event::Pick(picker, sender) => self.open(Box::new(PickerLayer::new(picker, sender)), now),
        }
    }

    fn on_delta(&mut self, delta: Delta) {
        match delta {
            Delta::TextStart { .. } => self.activity = Activity::Working,
            Delta::ThinkingStart { .. } => self.activity = Activity::Thinking,
            Delta::Text { content_index, delta } => self.transcript.delta(content_index, Ink::Plain, &delta),
            Delta::Thinking { content_index, delta } => self.transcript.delta(content_index, Ink::Reasoning, &delta),
            Delta::TextEnd { content_index, .. } | Delta::ThinkingEnd { content_index, .. } => {
                self.transcript.end_block(content_index);
            }
            Delta::ToolcallStart { name, .. } => self.activity = Activity::Calling(name, 0),
            Delta::Toolcall { delta, .. } => {
                if let Activity::Calling(_, bytes) = &mut self.activity {
                    *bytes += delta.len();
                }
            }
            Delta::ToolcallEnd { .. } => {}
        }
    }

    fn open(&mut self, layer: Box<dyn Layer>, now: Instant) {
        if self.layers.is_empty() {
            self.arming.opened(now, self.run_started.is_some());
        }
        if !self.leaving {
            self.layers.push_back(layer);
        }
    }

    fn close_layer(&mut self, now: Instant) {
        self.layers.pop_front();
        self.arming.closed(now);
        self.transcript.restart_clocks(now);
    }

    /// What has the screen: `None` for the draft.
    pub fn placement(&mut self, now: Instant) -> Option<Placement> {
        if let Some(letter) = self.arming.take_answer(now) {
            self.hand_to_layer(&Gesture::Typed(letter), now);
        }
        while self.layers.front().is_some_and(|layer| layer.is_withdrawn()) {
            self.layers.pop_front();
            self.arming.withdrawn(now);
            self.transcript.restart_clocks(now);
        }
        // An overlay may ask a question, so it lies under the layers.
        self.layers.front().map(|layer| layer.placement()).or(self.extensions.placement())
    }

    pub fn on_gesture(&mut self, gesture: &Gesture, now: Instant) {
        let may_exit = std::mem::take(&mut self.may_exit);
        self.held_back = None;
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
            Gesture::Action(Action::TakeBack) => self.send(Op::TakeBack),
            Gesture::Action(Action::Interrupt) => self.send(Op::Interrupt),
            Gesture::Action(Action::Clear) if may_exit => self.leave(),
            Gesture::Action(Action::Clear) => {
                self.composer.clear();
                self.may_exit = true;
            }
            Gesture::Action(Action::ExitOrDelete) if self.composer.is_empty() => self.leave(),
            Gesture::Action(Action::Command(command)) => {
                self.send(Op::Submit(Input { text: (*command).into(), images: Vec::new() }, Delivery::Steer));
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

    fn offer_to_layer(&mut self, placement: Placement, gesture: &Gesture, now: Instant) {
        match self.arming.take_back() {
            Some(letter) if *gesture == Gesture::Action(Action::Submit) && self.composer.is_empty() => {
                return self.hand_to_layer(&Gesture::Typed(letter), now);
            }
            Some(letter) => self.type_in_draft(&Gesture::Typed(letter), now),
            None => {}
        }
        if let Gesture::Action(Action::Interrupt | Action::Clear) = gesture {
            if self.layers.front_mut().is_some_and(|layer| !layer.may_close()) {
                return;
            }
            if self.layers.front().is_some_and(|layer| layer.interrupts()) {
                self.send(Op::Interrupt);
            }
            return self.close_layer(now);
        }
        let only_looks = matches!(gesture, Gesture::Action(Action::PageUp | Action::PageDown));
        let is_guarded = placement == Placement::Inline || self.arming.is_unasked;
        let acts_on_letters =
            self.arming.is_unasked && self.layers.front().is_some_and(|layer| layer.acts_on_letters());
        let is_mid_sentence = is_guarded && self.arming.is_overlooked && !self.composer.is_empty();
        let is_armed = self.arming.is_armed(now);
        match gesture {
            // It may be meant to send the draft. It dims the choices, and only a second one answers.
            Gesture::Action(Action::Submit) if is_armed && is_mid_sentence => self.arming.typed(now),
            Gesture::Typed(letter) if is_armed && is_mid_sentence && *letter != ' ' => self.arming.hold(*letter, now),
            Gesture::Action(Action::Up | Action::Down) if is_guarded && !self.arming.is_armed(now) => {}
            _ if is_guarded && !self.arming.is_armed(now) && !only_looks => self.type_in_draft(gesture, now),
            Gesture::Typed(letter) if acts_on_letters && *letter != ' ' => self.arming.hold(*letter, now),
            _ => self.hand_to_layer(gesture, now),
        }
        if is_armed && !matches!(gesture, Gesture::Typed(_) | Gesture::Pasted(_)) {
            self.arming.is_overlooked = false;
        }
    }

    fn hand_to_layer(&mut self, gesture: &Gesture, now: Instant) {
        match self.layers.front_mut().map_or(Outcome::Ignored, |layer| layer.handle(gesture)) {
            Outcome::Handled => self.arming.is_overlooked = false,
            Outcome::Closed => self.close_layer(now),
            Outcome::Ignored if matches!(gesture, Gesture::Action(Action::Up | Action::Down)) => {}
            Outcome::Ignored => self.type_in_draft(gesture, now),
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
            self.send(Op::Submit(input, delivery));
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
