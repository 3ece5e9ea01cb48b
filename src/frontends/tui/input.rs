//! Reading keys, and recognising a paste that the terminal did not mark.

use std::io;
use std::time::Duration;

use crossterm::event::{self, Event, KeyCode, KeyEventKind, KeyModifiers};
use tokio::sync::mpsc;

use super::keys::{Action, Gesture};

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

/// After such a key the terminal may be another program's, so nothing is read until [`Keyboard::resume`].
pub fn hands_over(event: &Event) -> bool {
    event.as_key_event().and_then(Gesture::of) == Some(Gesture::Action(Action::ExternalEditor))
}

fn read() -> io::Result<Vec<Event>> {
    let first = event::read()?;
    if pastable(&first) != Some('\r') || is_release(&first) {
        return Ok(Vec::from_iter((!is_release(&first)).then_some(first)));
    }
    let mut text = String::from('\r');
    let mut after = None;
    while after.is_none() && event::poll(if text.len() == 1 { AFTER_ENTER } else { WITHIN_PASTE })? {
        let event = event::read()?;
        match pastable(&event) {
            _ if is_release(&event) => {}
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

fn is_release(event: &Event) -> bool {
    event.as_key_event().is_some_and(|key| key.kind == KeyEventKind::Release)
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
