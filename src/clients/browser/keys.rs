//! Names of keys, as the events that a US keyboard sends.

use anyhow::{Result, bail};
use serde_json::{Value, json};

const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;
/// The name, a short name, and the key code.
const NAMED: &[(&str, &str, u8)] = &[
    ("Backspace", "bs", 8),
    ("Tab", "tab", 9),
    ("Enter", "return", 13),
    ("Escape", "esc", 27),
    ("PageUp", "pgup", 33),
    ("PageDown", "pgdn", 34),
    ("End", "end", 35),
    ("Home", "home", 36),
    ("ArrowLeft", "left", 37),
    ("ArrowUp", "up", 38),
    ("ArrowRight", "right", 39),
    ("ArrowDown", "down", 40),
    ("Insert", "ins", 45),
    ("Delete", "del", 46),
];
/// What a key types without and with Shift, its name, and its key code.
const PUNCTUATION: &[(&str, &str, u8)] = &[
    (" ", "Space", 32),
    (";:", "Semicolon", 186),
    ("=+", "Equal", 187),
    (",<", "Comma", 188),
    ("-_", "Minus", 189),
    (".>", "Period", 190),
    ("/?", "Slash", 191),
    ("`~", "Backquote", 192),
    ("[{", "BracketLeft", 219),
    ("\\|", "Backslash", 220),
    ("]}", "BracketRight", 221),
    ("'\"", "Quote", 222),
];

#[derive(Debug, PartialEq)]
pub struct Chord {
    modifiers: u8,
    key: String,
    code: String,
    key_code: u8,
    text: Option<char>,
}

impl Chord {
    pub fn typing(character: char) -> Self {
        let digit = ")!@#$%^&*(".find(character).or_else(|| "0123456789".find(character));
        let punctuation = PUNCTUATION.iter().find(|(typed, ..)| typed.contains(character));
        let (code, key_code) = match (digit, punctuation, character.to_ascii_uppercase()) {
            (Some(digit), ..) => (format!("Digit{digit}"), b'0' + digit as u8),
            (_, Some((_, code, key_code)), _) => ((*code).into(), *key_code),
            (.., letter @ 'A'..='Z') => (format!("Key{letter}"), letter as u8),
            _ => (String::new(), 0),
        };
        Self { modifiers: 0, key: character.into(), code, key_code, text: Some(character) }
    }

    pub fn parse(chord: &str) -> Result<Self> {
        let mut modifiers = 0;
        let mut name = chord;
        while let Some((modifier, rest)) = name.split_once('+').filter(|(_, rest)| !rest.is_empty()) {
            modifiers |= match &*modifier.to_lowercase() {
                "alt" | "option" => ALT,
                "control" | "ctrl" => CONTROL,
                "meta" | "cmd" | "command" | "super" => META,
                "shift" => SHIFT,
                _ => bail!("`{modifier}` is not a modifier. Use Control, Shift, Alt or Meta."),
            };
            name = rest;
        }
        let lower = name.to_lowercase();
        let named = |key: String, key_code| Self {
            modifiers,
            text: (key == "Enter").then_some('\r'),
            code: key.clone(),
            key,
            key_code,
        };
        Ok(match name.parse::<char>() {
            Ok(key) if modifiers & SHIFT != 0 => Self { modifiers, ..Self::typing(key.to_ascii_uppercase()) },
            Ok(key) if modifiers != 0 => Self { modifiers, ..Self::typing(key.to_ascii_lowercase()) },
            Ok(key) => Self::typing(key),
            _ if lower == "space" => Self { modifiers, ..Self::typing(' ') },
            _ if let Some(Ok(number @ 1..=12)) = lower.strip_prefix('f').map(str::parse::<u8>) => {
                named(format!("F{number}"), 111 + number)
            }
            _ => match NAMED.iter().find(|(key, short, _)| key.eq_ignore_ascii_case(name) || *short == lower) {
                Some((key, _, key_code)) => named((*key).into(), *key_code),
                None => {
                    let names: Vec<_> = NAMED.iter().map(|(key, ..)| *key).collect();
                    bail!("`{name}` is not a key. Use one character, Space, F1 to F12, {}.", names.join(", "))
                }
            },
        })
    }

    pub fn events(&self) -> Vec<Value> {
        let event = |kind: &str| {
            json!({
                "type": kind, "modifiers": self.modifiers,
                "key": self.key, "code": self.code, "windowsVirtualKeyCode": self.key_code,
            })
        };
        let mut down = event("keyDown");
        if let Some(text) = self.text.filter(|_| self.modifiers & !SHIFT == 0) {
            down["text"] = json!(text);
        }
        // On macOS these belong to the menu, which synthetic keys do not reach.
        let commands = [("a", "selectAll"), ("c", "copy"), ("v", "paste"), ("x", "cut"), ("z", "undo")];
        if let Some((_, command)) = commands.iter().find(|(key, _)| self.modifiers == META && *key == self.key) {
            down["commands"] = json!([command]);
        }
        vec![down, event("keyUp")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chords_are_read_as_people_write_them() {
        let read = |chord| Chord::parse(chord).map(|chord| (chord.modifiers, chord.key, chord.key_code)).unwrap();
        assert_eq!(read("ctrl+A"), (CONTROL, "a".into(), 65));
        assert_eq!(read("Control++"), (CONTROL, "+".into(), 187));
        assert_eq!(read("Shift+Alt+down"), (SHIFT | ALT, "ArrowDown".into(), 40));
        assert_eq!(read("f5"), (0, "F5".into(), 116));
        // Its ASCII code is that of Delete.
        assert_eq!(read("."), (0, ".".into(), 190));
        assert!(Chord::parse("Hyper+a").is_err() && Chord::parse("F13").is_err() && Chord::parse("Shift+").is_err());
    }
}
