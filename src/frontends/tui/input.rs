//! Reading keys, and recognising a paste that the terminal did not mark.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use crossterm::event::{Event, EventStream, KeyCode, KeyEventKind, KeyModifiers};
use futures::StreamExt;
use tokio::time::{Instant, timeout_at};

/// Text this soon after Enter was not typed by hand. Any longer, and a script's separate lines would run together.
const AFTER_ENTER: Duration = Duration::from_millis(2);
/// The pause that ends such a paste.
const WITHIN_PASTE: Duration = Duration::from_millis(30);

pub struct Keyboard {
    stream: EventStream,
    /// The text from an Enter onwards, and how long to wait for more of it.
    burst: Option<(String, Instant)>,
    ready: VecDeque<Event>,
}

impl Keyboard {
    pub fn new() -> Self {
        Self { stream: EventStream::new(), burst: None, ready: VecDeque::new() }
    }

    /// Cancelling this loses nothing.
    pub async fn next(&mut self) -> io::Result<Event> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Ok(event);
            }
            let arrived = match self.burst {
                Some((_, deadline)) => timeout_at(deadline, self.stream.next()).await,
                None => Ok(self.stream.next().await),
            };
            match arrived {
                Ok(event) => self.accept(event.ok_or(io::ErrorKind::UnexpectedEof)??),
                Err(_) => self.end_burst(),
            }
        }
    }

    fn accept(&mut self, event: Event) {
        if event.as_key_event().is_some_and(|key| key.kind == KeyEventKind::Release) {
            return;
        }
        match (&mut self.burst, pastable(&event)) {
            (None, Some('\r')) => self.burst = Some(("\r".into(), Instant::now() + AFTER_ENTER)),
            (Some((text, deadline)), Some(character)) => {
                text.push(character);
                *deadline = Instant::now() + WITHIN_PASTE;
            }
            _ => {
                self.end_burst();
                self.ready.push_back(event);
            }
        }
    }

    fn end_burst(&mut self) {
        match self.burst.take() {
            Some((text, _)) if text.trim_matches(['\r', '\n']).is_empty() => {
                self.ready.extend(text.matches('\r').map(|_| Event::Key(KeyCode::Enter.into())));
            }
            Some((text, _)) => self.ready.push_back(Event::Paste(text)),
            None => {}
        }
    }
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
