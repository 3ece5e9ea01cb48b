//! A key or a paste, as the interface names it and as components expect it: the bytes that a terminal would send.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

use crate::frontends::tui::keymap;
use crate::frontends::tui::keys::{self, Gesture};

pub struct Stroke {
    pub data: String,
    /// In the one spelling of the key map.
    pub chord: Option<String>,
    pub gesture: Option<Gesture>,
}

impl Stroke {
    pub fn of(event: Event) -> Option<Self> {
        match event {
            Event::Key(key) => {
                Some(Self { data: encode(key)?, chord: keymap::spell(&keys::chord(key)), gesture: Gesture::of(key) })
            }
            Event::Paste(text) => {
                let data = format!("\x1b[200~{text}\x1b[201~");
                Some(Self { data, chord: None, gesture: Some(Gesture::Pasted(text)) })
            }
            _ => None,
        }
    }

    /// What it means while a list is open.
    pub fn gesture_in_list(&self) -> Option<Gesture> {
        keymap::in_force().gesture_in_list(self.chord.as_deref(), self.gesture.clone())
    }

    /// What an extension has put in the place of another.
    pub fn replacement(data: String, text: Option<String>, key: Option<String>) -> Self {
        let typed = text.map(|text| text.parse().map_or(Gesture::Pasted(text), Gesture::Typed));
        let chord = key.and_then(|key| keymap::spell(&key));
        let gesture = typed.or_else(|| keymap::in_force().action(chord.as_ref()?).map(Gesture::Action));
        Self { data, chord, gesture }
    }
}

/// The traditional bytes where those are unambiguous, and the kitty protocol's otherwise.
fn encode(key: KeyEvent) -> Option<String> {
    use KeyModifiers as Held;
    let flags = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER].into_iter().enumerate();
    let held = 1 + flags.map(|(bit, flag)| u8::from(key.modifiers.contains(flag)) << bit).sum::<u8>();
    let letter = |last: char| if held == 1 { format!("\x1b[{last}") } else { format!("\x1b[1;{held}{last}") };
    let number = |code: u8| if held == 1 { format!("\x1b[{code}~") } else { format!("\x1b[{code};{held}~") };
    let character = |character: char| match key.modifiers {
        Held::NONE => character.to_string(),
        Held::ALT => format!("\x1b{character}"),
        Held::CONTROL if character.is_ascii_lowercase() && !"im".contains(character) => {
            char::from(character as u8 & 0x1f).into()
        }
        _ => format!("\x1b[{};{held}u", u32::from(character.to_ascii_lowercase())),
    };
    Some(match key.code {
        _ if let Some(typed) = keys::typed(key) => typed.into(),
        KeyCode::Char(own) => character(own),
        KeyCode::Enter => character('\r'),
        KeyCode::Tab => character('\t'),
        KeyCode::Esc => character('\x1b'),
        KeyCode::Backspace => character('\x7f'),
        KeyCode::BackTab => "\x1b[Z".into(),
        KeyCode::Up => letter('A'),
        KeyCode::Down => letter('B'),
        KeyCode::Right => letter('C'),
        KeyCode::Left => letter('D'),
        KeyCode::Home => letter('H'),
        KeyCode::End => letter('F'),
        KeyCode::Insert => number(2),
        KeyCode::Delete => number(3),
        KeyCode::PageUp => number(5),
        KeyCode::PageDown => number(6),
        KeyCode::F(own @ 1..=4) if held == 1 => format!("\x1bO{}", char::from(b'O' + own)),
        KeyCode::F(own @ 1..=4) => letter(char::from(b'O' + own)),
        KeyCode::F(own @ 5..=12) => number([15, 17, 18, 19, 20, 21, 23, 24][usize::from(own - 5)]),
        KeyCode::F(own) => format!("\x1b[{};{held}u", 57363 + u32::from(own)),
        _ => return None,
    })
}
