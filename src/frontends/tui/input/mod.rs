//! Reading keys, and recognising a paste that the terminal did not mark.

#[cfg(windows)]
mod console;
#[cfg(unix)]
mod decoder;
#[cfg(unix)]
mod tty;

use std::io;
use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyModifiers};
use tokio::sync::mpsc;

#[cfg(windows)]
use self::console::{next_event, stop_reading};
#[cfg(unix)]
use self::tty::{next_event, stop_reading};
use super::keys::{Action, Gesture, layouts};

/// Text this soon after Enter was not typed by hand. Any longer, and a script's separate lines would run together.
const AFTER_ENTER: Duration = Duration::from_millis(2);
/// The pause that ends such a paste.
const WITHIN_PASTE: Duration = Duration::from_millis(30);

/// A thread of its own sees the gaps between keys however busy the rest is.
pub struct Keyboard {
    /// What the terminal sends, until it fails.
    pub events: mpsc::UnboundedReceiver<Event>,
    resume: std::sync::mpsc::Sender<()>,
}

impl Keyboard {
    pub fn listen() -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let (resume, resumed) = std::sync::mpsc::channel();
        let pass_on = move |event: Event| {
            let pauses = hands_over(&event);
            sender.send(event).is_ok() && (!pauses || resumed.recv().is_ok())
        };
        std::thread::spawn(move || while read().is_ok_and(|events| events.into_iter().all(&pass_on)) {});
        Self { events, resume }
    }

    pub fn resume(&self) {
        let _ = self.resume.send(());
    }
}

/// What is typed after the interface has ended is for a question of ours, or for the shell.
impl Drop for Keyboard {
    fn drop(&mut self) {
        stop_reading();
    }
}

/// After such a key the terminal may be another program's, so nothing is read until [`Keyboard::resume`].
pub fn hands_over(event: &Event) -> bool {
    event.as_key_event().and_then(Gesture::of) == Some(Gesture::Action(Action::ExternalEditor))
}

/// The next event other than a key's release, or `None` once `patience` has run out.
pub fn next(patience: Option<Duration>) -> io::Result<Option<Event>> {
    loop {
        match next_event(patience)? {
            Some(Event::Key(key)) if key.is_release() => {}
            Some(Event::Key(key)) => return Ok(Some(Event::Key(layouts::with_latin_key(key)))),
            other => return Ok(other),
        }
    }
}

fn read() -> io::Result<Vec<Event>> {
    let Some(first) = next(None)? else { return Ok(Vec::new()) };
    if pastable(&first) != Some('\r') {
        return Ok(vec![first]);
    }
    let mut text = String::from('\r');
    let mut after = None;
    while after.is_none()
        && let Some(event) = next(Some(if text.len() == 1 { AFTER_ENTER } else { WITHIN_PASTE }))?
    {
        match pastable(&event) {
            Some(character) => text.push(character),
            None => after = Some(event),
        }
    }
    let mut events = if text.trim_matches(['\r', '\n']).is_empty() {
        vec![first; text.matches('\r').count()]
    } else {
        vec![Event::Paste(text)]
    };
    events.extend(after);
    Ok(events)
}

/// The character that produces this event when it is pasted.
fn pastable(event: &Event) -> Option<char> {
    let key = event.as_key_event()?;
    match (key.code, key.modifiers) {
        (KeyCode::Enter, KeyModifiers::NONE) => Some('\r'),
        (KeyCode::Tab, KeyModifiers::NONE) => Some('\t'),
        (KeyCode::Char('j'), KeyModifiers::CONTROL) => Some('\n'),
        _ => super::keys::typed(key),
    }
}
