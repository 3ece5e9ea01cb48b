//! What the model types, and the bytes that an xterm sends for each key.

use crate::interfaces::tool::BadArguments;

const LONGEST_INPUT: usize = 64 << 10;
const MOST_KEYS: usize = 200;
const FUNCTION_KEYS: [&str; 12] =
    ["OP", "OQ", "OR", "OS", "[15~", "[17~", "[18~", "[19~", "[20~", "[21~", "[23~", "[24~"];

/// Text to type as it is, and keys to press after it.
pub struct Input {
    pub text: String,
    pub(super) keys: Vec<Key>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Key {
    Fixed(String),
    /// The last letter of a key whose start depends on the mode that the program has set.
    Cursor(char),
}

impl Input {
    pub fn new(text: String, names: &[String]) -> Result<Self, BadArguments> {
        if text.len() > LONGEST_INPUT || names.len() > MOST_KEYS {
            let limits = format!("a send takes at most {LONGEST_INPUT} bytes of text and {MOST_KEYS} keys");
            return Err(BadArguments(format!("{limits}. Put long text in a file")));
        }
        let key = |name: &String| {
            let advice = "Use names such as Enter, Escape, Tab, Up, PageDown, F1 and Ctrl+C, and put words in text";
            Key::named(name).ok_or_else(|| BadArguments(format!("keys: there is no key {name:?}. {advice}")))
        };
        Ok(Self { text, keys: names.iter().map(key).collect::<Result<_, _>>()? })
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.keys.is_empty()
    }

    /// Whether it is nothing but Ctrl+C, which can only stop things.
    pub fn only_interrupts(&self) -> bool {
        self.strokes(false).concat().chars().all(|letter| letter == '\x03')
    }

    pub(super) fn strokes(&self, has_application_cursor: bool) -> Vec<String> {
        let stroke = |key: &Key| match key {
            Key::Fixed(bytes) => bytes.clone(),
            Key::Cursor(letter) if has_application_cursor => format!("\x1bO{letter}"),
            Key::Cursor(letter) => format!("\x1b[{letter}"),
        };
        [self.text.clone()].into_iter().chain(self.keys.iter().map(stroke)).collect()
    }
}

impl Key {
    fn named(name: &str) -> Option<Self> {
        if name.chars().count() == 1 {
            return Some(Self::Fixed(name.into()));
        }
        if let Some((modifier, rest)) = name.split_once(['+', '-'])
            && let Some(key) = Self::modified(&modifier.to_lowercase(), rest)
        {
            return Some(key);
        }
        let name = name.to_lowercase().replace(['_', '-', ' '], "");
        let bytes = match name.trim_start_matches("arrow") {
            "up" => return Some(Self::Cursor('A')),
            "down" => return Some(Self::Cursor('B')),
            "right" => return Some(Self::Cursor('C')),
            "left" => return Some(Self::Cursor('D')),
            "home" => return Some(Self::Cursor('H')),
            "end" => return Some(Self::Cursor('F')),
            "enter" | "return" => "\r",
            "tab" => "\t",
            "escape" | "esc" => "\x1b",
            "space" => " ",
            "backspace" => "\x7f",
            "insert" => "\x1b[2~",
            "delete" => "\x1b[3~",
            "pageup" => "\x1b[5~",
            "pagedown" => "\x1b[6~",
            other => {
                let number: usize = other.strip_prefix('f')?.parse().ok()?;
                return Some(Self::Fixed(format!("\x1b{}", FUNCTION_KEYS.get(number.checked_sub(1)?)?)));
            }
        };
        Some(Self::Fixed(bytes.into()))
    }

    fn modified(modifier: &str, rest: &str) -> Option<Self> {
        let Self::Fixed(plain) = Self::named(rest)? else { return None };
        let bytes = match (modifier, plain.to_ascii_uppercase().as_bytes()) {
            ("ctrl" | "control" | "c", [letter @ (b'@'..=b'_' | b' ')]) => char::from(letter & 0x1f).into(),
            ("alt" | "meta" | "m", _) => format!("\x1b{plain}"),
            ("shift", b"\t") => "\x1b[Z".into(),
            _ => return None,
        };
        Some(Self::Fixed(bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_those_of_an_xterm() {
        let names = ["Ctrl+C", "C-d", "enter", "Alt+x", "Shift+Tab", "page_down", "F5", "-", "ArrowUp"];
        let input = Input::new("a\n".into(), &names.map(String::from)).unwrap();
        assert_eq!(input.strokes(false).concat(), "a\n\x03\x04\r\x1bx\x1b[Z\x1b[6~\x1b[15~-\x1b[A");
        assert!(input.strokes(true).concat().ends_with("\x1bOA"));
        for name in ["", "F0", "F13", "Ctrl+Up", "quit"] {
            assert!(Input::new(String::new(), &[name.into()]).is_err(), "{name}");
        }
    }
}
