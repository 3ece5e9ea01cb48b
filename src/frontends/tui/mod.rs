//! The terminal interface. `docs/terminal.md` describes it as a user sees it.
//!
//! This file is the loop: it feeds keys and events to [`App`], and decides when to draw.

mod app;
mod attention;
mod cards;
mod composer;
mod context;
mod diff;
mod editor;
mod emulator;
mod examination;
mod extension;
mod external;
mod help;
mod highlight;
mod input;
mod keymap;
mod keys;
mod layers;
mod layout;
mod markdown;
mod overview;
mod picture;
mod receipt;
mod screen;
mod sheet;
mod status;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod theming;
mod title;
mod todo;
mod transcript;
mod typist;
mod workers;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use crossterm::event::Event as TerminalEvent;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use self::app::App;
use self::attention::Attention;
use self::emulator::Emulator;
pub use self::examination::examine;
use self::extension::Stroke;
use self::external::DraftFile;
pub(super) use self::help::hotkeys;
use self::highlight::{Backlog, Row};
use self::input::Keyboard;
use self::keys::{Action, Gesture};
use self::layers::Placement;
use self::layout::View;
pub use self::overview::overview;
use self::screen::{Abilities, Screen};
use self::terminal::{Continuations, Loan, Signals, Terminal};
use self::theme::Appearance;
use self::title::WindowTitle;
pub use self::typist::Typist;
use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::config::keys::{HIDE_THINKING, SHOW_IMAGES, THEME_DARK, THEME_LIGHT};
use crate::conversation::message::Input;
use crate::hub::Client;
use crate::protocol::dialog::Dialog;
use crate::protocol::event::{Event, Farewell, Level, Status};
use crate::protocol::op::Departure;

/// The least time from one frame to the next, in a burst of keys and after an event.
const KEY_FRAME: Duration = Duration::from_millis(4);
const EVENT_FRAME: Duration = Duration::from_millis(33);
/// How long a frame waits for colours before it shows code without them.
const COLOUR_WAIT: Duration = Duration::from_millis(10);
/// Dragging a window's edge resizes it many times, and a frame for a size that has already passed leaves rows behind.
const RESIZE_SETTLE: Duration = Duration::from_millis(75);

/// One panel often leads to another, and the transcript should not flash up between them.
const NEXT_PANEL_WAIT: Duration = Duration::from_millis(50);
/// After a hang-up. A session that takes longer closes by itself.
const FAREWELL_WAIT: Duration = Duration::from_secs(10);

pub struct Options {
    pub dirs: Dirs,
    pub settings: Arc<Settings>,
    /// Submitted at once, as follow-ups.
    pub prompts: Vec<Input>,
    /// Whether what is typed goes into `history.db`, and a draft is kept on disk.
    pub stores_prompts: bool,
}

/// How the interface has ended.
pub struct Ending {
    /// `None` if the user did not wait for it.
    pub farewell: Option<Farewell>,
    /// Where the session was working.
    pub cwd: PathBuf,
    /// As the status line last had it.
    pub status: Option<Status>,
    /// Whether the user has left from this terminal, and is still there to be asked.
    pub has_quit: bool,
}

/// Shows the session until it has ended, or the user has left it.
pub async fn run(client: Client, options: Options) -> Result<Ending> {
    let Client { ops, mut events } = client;
    let signals = Signals::listen().context("Cannot listen for signals")?;
    let terminal = Terminal::open()?;
    let emulator = Emulator::from_environment();
    let settings = options.settings.clone();
    let appearance = Appearance::new(options.dirs.clone(), settings.clone());
    let warnings = keymap::load(&options.dirs);
    let mut app = App::new(ops, options, terminal.size());
    for warning in &warnings {
        app.transcript.notice(Level::Warning, warning);
    }
    app.transcript.images = emulator.images.filter(|_| settings.get(SHOW_IMAGES));
    let mut tui = Tui {
        app,
        terminal,
        screen: Screen::new(Abilities::from_environment()),
        backlog: Backlog::default(),
        appearance,
        attention: Attention::new(emulator.notifications, Instant::now()),
        title: WindowTitle::default(),
        settings,
        gives_up_at: None,
    };
    if tui.interact(&mut events, signals).await.is_err() {
        // The terminal has gone, which is a way to leave. The session still has its journal to finish.
        let limit = tui.hang_up();
        tui.app.composer.save_unsent();
        while let Ok(Some(event)) = timeout_at(limit, events.recv()).await {
            if matches!(event, Event::Queue(_) | Event::Returned(_) | Event::Reply(..) | Event::Farewell(_)) {
                tui.on_event(event);
            }
        }
    }
    // A draft that is left comes back at the next start here, and the history has it for any other folder.
    tui.app.composer.save_unsent();
    if !tui.app.composer.is_empty() {
        tui.app.composer.take();
    }
    tui.app.transcript.settle();
    tui.app.extensions.replace(None);
    let _ = tui.step_aside();
    Ok(Ending {
        farewell: tui.app.farewell.take(),
        cwd: tui.app.transcript.dirs.cwd.clone(),
        status: tui.app.status.take(),
        has_quit: tui.gives_up_at.is_none() && tui.app.leaving,
    })
}

struct Tui {
    app: App,
    terminal: Terminal,
    screen: Screen,
    backlog: Backlog,
    appearance: Appearance,
    attention: Attention,
    title: WindowTitle,
    settings: Arc<Settings>,
    /// Set once the terminal has gone or a signal has come, after which there is nobody to give up on a stuck session.
    gives_up_at: Option<Instant>,
}

impl Tui {
    async fn interact(&mut self, events: &mut mpsc::UnboundedReceiver<Event>, mut signals: Signals) -> io::Result<()> {
        let mut keyboard = Keyboard::listen();
        let mut hang_up = pin!(terminal::hang_up());
        let mut continuations = Continuations::listen()?;
        let mut drawn = Instant::now();
        let mut settled = Instant::now();
        let mut due = Some(drawn);
        let mut last_key = None::<Instant>;
        while !self.app.has_given_up {
            self.app.composer.save_unsent();
            let frame_at = due.map(|due| due.max(settled));
            // While a frame is near, events wait for it, so that a fast stream is handled in batches.
            let listens = frame_at.is_none_or(|at| at > drawn + EVENT_FRAME);
            let gap = tokio::select! {
                biased;
                () = signals.next() => {
                    self.hang_up();
                    EVENT_FRAME
                }
                input = keyboard.events.recv() => {
                    let input = input.ok_or(io::ErrorKind::UnexpectedEof)?;
                    let is_handed_over = input::hands_over(&input);
                    // The terminal's report of its colour may end in a bell, which is Ctrl+G.
                    let is_answer = self.appearance.consumes(&input);
                    if !is_answer && let Some(wait) = self.on_terminal_event(input, &mut signals).await? {
                        settled = Instant::now() + wait;
                    }
                    if is_handed_over {
                        keyboard.resume();
                    }
                    // A key after a pause shows at once, even if a frame has just been drawn. The terminal's answer
                    // about its colour is no key, and must not make the first real one wait.
                    let mut is_burst = || last_key.replace(Instant::now()).is_some_and(|it| it.elapsed() < KEY_FRAME);
                    if is_answer || is_burst() { KEY_FRAME } else { Duration::ZERO }
                }
                () = reach(frame_at) => {
                    self.app.transcript.width = self.terminal.size().width;
                    for _ in 0..events.len() {
                        if let Ok(event) = events.try_recv() {
                            self.on_event(event);
                        }
                    }
                    due = self.draw().await?;
                    drawn = Instant::now();
                    // Not before the first frame, which waits for nothing.
                    self.app.composer.start_recovery();
                    continue;
                }
                () = &mut hang_up => return Err(io::ErrorKind::UnexpectedEof.into()),
                () = reach(self.gives_up_at) => break,
                () = continuations.next() => Duration::ZERO,
                Some(news) = self.app.composer.news.recv() => {
                    self.app.on_news(news);
                    KEY_FRAME
                }
                () = self.backlog.colour(), if self.backlog.is_working() => KEY_FRAME,
                () = self.appearance.saved() => KEY_FRAME,
                event = events.recv(), if listens => {
                    let Some(event) = event else { break };
                    let often_answers_a_key = matches!(event, Event::Surface(_) | Event::Fed(..) | Event::History(_));
                    self.on_event(event);
                    if often_answers_a_key { KEY_FRAME } else { EVENT_FRAME }
                }
            };
            due = Some(due.map_or(drawn + gap, |due| due.min(drawn + gap)));
        }
        while let Some(limit) = self.appearance.answer_expected_by()
            && let Ok(Some(input)) = timeout_at(limit, keyboard.events.recv()).await
        {
            self.appearance.consumes(&input);
        }
        Ok(())
    }

    /// Returns how long the next frame should wait, if more changes are likely to follow.
    async fn on_terminal_event(&mut self, input: TerminalEvent, signals: &mut Signals) -> io::Result<Option<Duration>> {
        if let TerminalEvent::Resize(..) = input {
            self.app.transcript.width = self.terminal.size().width;
            return Ok(Some(RESIZE_SETTLE));
        }
        if input::hands_over(&input) {
            match Stroke::of(input).filter(|stroke| self.is_claimed(stroke)) {
                Some(stroke) => self.app.on_stroke(stroke, Instant::now()),
                None => self.edit_externally(signals).await?,
            }
            return Ok(None);
        }
        self.attention.on_key(Instant::now());
        let is_fullscreen = |app: &mut App| app.placement(Instant::now()) == Some(Placement::Fullscreen);
        let was_fullscreen = is_fullscreen(&mut self.app);
        self.on_input(input)?;
        Ok((was_fullscreen && !is_fullscreen(&mut self.app)).then_some(NEXT_PANEL_WAIT))
    }

    fn on_event(&mut self, event: Event) {
        let now = Instant::now();
        self.attention.on_event(&event, &self.settings, now);
        match event {
            Event::Setting(key, value) => self.on_setting(&key, &value),
            Event::Themes(files) => self.appearance.offer(&files.into_iter().map(PathBuf::from).collect::<Vec<_>>()),
            Event::Asked(ref asked) if let Dialog::Theme(request) = &asked.dialog => {
                self.on_theme_question(asked, request)
            }
            event => self.app.on_event(event, now),
        }
    }

    /// Returns until when the session's farewell is awaited.
    fn hang_up(&mut self) -> Instant {
        self.app.leave(Departure::HangUp);
        *self.gives_up_at.get_or_insert(Instant::now() + FAREWELL_WAIT)
    }

    fn on_setting(&mut self, key: &str, value: &serde_json::Value) {
        if let Err(error) = self.settings.pin_value(key, value) {
            self.app.transcript.notice(Level::Warning, &format!("{error:#}"));
        }
        self.appearance.invalidate();
        self.app.follow_settings(&self.settings);
        self.appearance.chosen.take_if(|_| [THEME_DARK.name, THEME_LIGHT.name].contains(&key));
        self.app.transcript.images = Emulator::from_environment().images.filter(|_| self.settings.get(SHOW_IMAGES));
        // Only when it is the one that changed, since a key toggles it too.
        if key == HIDE_THINKING.name {
            self.app.transcript.hide_thinking = self.settings.get(HIDE_THINKING);
        }
    }

    fn on_input(&mut self, input: TerminalEvent) -> io::Result<()> {
        let Some(stroke) = Stroke::of(input) else { return Ok(()) };
        if stroke.gesture == Some(Gesture::Action(Action::Suspend)) && self.app.extensions.shortcut(&stroke).is_none() {
            self.step_aside()?;
            self.terminal.suspend();
        } else {
            self.app.on_stroke(stroke, Instant::now());
        }
        Ok(())
    }

    /// Whether the key would go to an extension.
    fn is_claimed(&self, stroke: &Stroke) -> bool {
        self.app.extensions.placement().is_some() || self.app.extensions.shortcut(stroke).is_some()
    }

    /// The session works on meanwhile, and its events wait their turn.
    async fn edit_externally(&mut self, signals: &mut Signals) -> io::Result<()> {
        if self.app.placement(Instant::now()).is_some() {
            return Ok(());
        }
        self.step_aside()?;
        let loan = Loan::begin();
        *signals = Signals::listen_beside_child()?;
        let draft = self.app.composer.full_text();
        let edited = async {
            let file = DraftFile::with(&draft)?;
            let mut editor = file.edit()?;
            // If the terminal goes, so does the editor, and what it has saved is kept.
            tokio::select! {
                () = signals.next() => {
                    self.hang_up();
                    editor.dismiss().await;
                }
                outcome = editor.ended() => if io::stdin().is_terminal() { outcome? },
            }
            file.text()
        };
        match edited.await {
            Ok(text) if text == draft => {}
            Ok(text) => self.app.composer.set_text(&text),
            Err(error) => self.app.transcript.notice(Level::Warning, &format!("{error:#}. The draft is unchanged.")),
        }
        drop(loan);
        // A Ctrl+C that ended the editor came to us too. The runtime must take a turn to discard it before we listen.
        if timeout_at(Instant::now() + Duration::from_millis(1), signals.next()).await.is_ok() {
            self.hang_up();
        }
        *signals = Signals::listen()?;
        self.terminal.hold()?;
        self.screen.forget();
        Ok(())
    }

    /// Draws a frame, and returns when the next is due if nothing happens meanwhile.
    async fn draw(&mut self) -> io::Result<Option<Instant>> {
        self.refresh_look();
        self.app.share_draft();
        self.backlog.rows.extend(self.app.transcript.take_finished());
        if !self.backlog.is_working() {
            let _ = timeout(COLOUR_WAIT, self.backlog.colour()).await;
        }
        if self.terminal.hold()? {
            self.screen.forget();
        }
        let size = self.terminal.size();
        let now = Instant::now();
        let fullscreen = self.app.placement(now) == Some(Placement::Fullscreen);
        let mut finished = if fullscreen { Vec::new() } else { self.backlog.take_ready() };
        let mut pictures = String::new();
        while !fullscreen && let Some(graphic) = self.backlog.take_graphic() {
            pictures.extend([&self.screen.inline(&finished, View::default(), size), &graphic, "\r\n"]);
            finished = self.backlog.take_ready();
        }
        let view = self.app.view(&self.backlog.rows, size, now);
        let frame =
            if fullscreen { self.screen.fullscreen(&view, size) } else { self.screen.inline(&finished, view, size) };
        self.terminal.note_alternate(fullscreen);
        let title = self.title.change_to(self.app.window_title());
        terminal::write(&(pictures + &frame + &title + &self.attention.take() + self.appearance.query()))?;
        self.app.to_copy.take().map_or(Ok(()), |text| terminal::copy(&text))?;
        let has_more_to_colour = !fullscreen && !self.backlog.rows.is_empty() && !self.backlog.is_working();
        Ok(if has_more_to_colour { Some(now + KEY_FRAME) } else { self.app.next_change(now) })
    }

    /// Prints all that is finished and removes the live region, which leaves the cursor where a shell expects it.
    fn step_aside(&mut self) -> io::Result<()> {
        let mut rows = std::mem::take(&mut self.backlog).rows;
        rows.extend(self.app.transcript.take_all());
        let finished: Vec<_> = rows.iter().map(Row::uncoloured).collect();
        self.terminal.note_alternate(false);
        let frame = self.screen.inline(&finished, View::default(), self.terminal.size());
        terminal::write(&(frame + &self.title.change_to(String::new())))
    }
}

/// Unlike a timer, which rounds up to its next tick, this is ready at once for a time that has passed.
async fn reach(time: Option<Instant>) {
    match time {
        Some(time) if time <= Instant::now() => tokio::task::yield_now().await,
        Some(time) => sleep_until(time).await,
        None => std::future::pending().await,
    }
}
