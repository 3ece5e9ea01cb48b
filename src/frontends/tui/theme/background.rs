//! Whether the terminal is dark or light.

use crossterm::event::{Event, KeyCode, KeyModifiers};

use super::colour::luminance;
use crate::protocol::surface::Shade;

/// OSC 11.
pub const QUERY: &str = "\x1b]11;?\x07";
const LONGEST_ANSWER: usize = "11;rgba:0000/0000/0000/0000".len();

impl Shade {
    /// From `COLORFGBG`, which ends in the number of the background's colour.
    pub fn of_variable(value: &str) -> Option<Self> {
        match value.rsplit(';').next()?.trim().parse().ok()? {
            0..=6 | 8 => Some(Self::Dark),
            7 | 9..=15_u8 => Some(Self::Light),
            _ => None,
        }
    }

    /// From `11;rgb:R/G/B`, with one to four digits for each channel.
    fn of_answer(answer: &str) -> Option<Self> {
        let mut channels = answer.split_once(':')?.1.split('/').map(|digits| {
            let value = u32::from(u16::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 4)?);
            u8::try_from(value * 255 / ((1 << (4 * digits.len())) - 1)).ok()
        });
        let rgb = [channels.next()??, channels.next()??, channels.next()??];
        // Where black and white text read equally well.
        Some(if luminance(rgb) > 0.18 { Self::Light } else { Self::Dark })
    }
}

/// Picks the answer out of the input. Crossterm knows no OSC, and reports one as Alt+], characters, and a last key.
#[derive(Default)]
pub struct Listener {
    partial: Option<String>,
    after_escape: bool,
}

#[derive(Debug, PartialEq)]
pub enum Heard {
    Other,
    Part,
    End(Option<Shade>),
}

impl Listener {
    pub fn hear(&mut self, event: &Event) -> Heard {
        let Some(key) = event.as_key_event() else { return Heard::Other };
        // A slow connection can part an escape from what follows it.
        let after_escape = std::mem::replace(&mut self.after_escape, key.code == KeyCode::Esc);
        let is_escaped = after_escape || key.modifiers == KeyModifiers::ALT;
        let is_control = key.modifiers == KeyModifiers::CONTROL;
        let mut answer = match (self.partial.take(), key.code) {
            (_, KeyCode::Char(']')) if is_escaped => {
                self.partial = Some(String::new());
                return Heard::Part;
            }
            (Some(answer), _) => answer,
            (None, _) => return Heard::Other,
        };
        match key.code {
            KeyCode::Char('g') if is_control => return Heard::End(Shade::of_answer(&answer)),
            KeyCode::Char('\\') if is_escaped => return Heard::End(Shade::of_answer(&answer)),
            KeyCode::Esc if !answer.is_empty() => {}
            KeyCode::Char(next) if !is_control && continues(&answer, next) => answer.push(next),
            _ => return Heard::Other,
        }
        self.partial = Some(answer);
        Heard::Part
    }
}

fn continues(answer: &str, next: char) -> bool {
    match "11;".chars().nth(answer.len()) {
        Some(expected) => next == expected,
        None => answer.len() < LONGEST_ANSWER && (next.is_ascii_hexdigit() || "rg:/#".contains(next)),
    }
}
