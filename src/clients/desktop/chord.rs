//! Keys by the names that people and models give them: `ctrl+shift+t`, `Enter`, `F5`.

use std::str::FromStr;

use anyhow::{Error, Result, bail};
use xkeysym::Keysym;

const NAMES: &[(&[&str], Keysym)] = &[
    (&["ctrl", "control"], Keysym::Control_L),
    (&["shift"], Keysym::Shift_L),
    (&["alt", "option"], Keysym::Alt_L),
    (&["super", "cmd", "command", "meta", "win"], Keysym::Super_L),
    (&["enter", "return"], Keysym::Return),
    (&["escape", "esc"], Keysym::Escape),
    (&["tab"], Keysym::Tab),
    (&["space"], Keysym::space),
    (&["backspace"], Keysym::BackSpace),
    (&["delete", "del"], Keysym::Delete),
    (&["insert"], Keysym::Insert),
    (&["home"], Keysym::Home),
    (&["end"], Keysym::End),
    (&["pageup", "prior"], Keysym::Page_Up),
    (&["pagedown", "next"], Keysym::Page_Down),
    (&["up", "arrowup"], Keysym::Up),
    (&["down", "arrowdown"], Keysym::Down),
    (&["left", "arrowleft"], Keysym::Left),
    (&["right", "arrowright"], Keysym::Right),
    (&["menu"], Keysym::Menu),
    (&["print", "printscreen"], Keysym::Print),
    (&["plus"], Keysym::plus),
    (&["minus"], Keysym::minus),
];

/// Keys that go down in this order, and come up in the reverse.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chord(pub(super) Vec<Keysym>);

impl Chord {
    pub fn then(self, other: Self) -> Self {
        Self([self.0, other.0].concat())
    }
}

impl FromStr for Chord {
    type Err = Error;

    fn from_str(written: &str) -> Result<Self> {
        let written = written.trim();
        let spelt = match written.strip_suffix('+') {
            Some(rest) if rest.is_empty() || rest.ends_with('+') => format!("{rest}plus"),
            _ => written.into(),
        };
        let is_alone = !spelt.contains('+');
        spelt.split('+').map(|name| key(name.trim(), is_alone)).collect::<Result<_>>().map(Self)
    }
}

fn key(name: &str, is_alone: bool) -> Result<Keysym> {
    let lower = name.to_lowercase();
    // `Ctrl+S` is written with a capital, and means no Shift.
    if let Ok(character) = (if is_alone { name } else { &lower }).parse() {
        return Ok(Keysym::from_char(character));
    }
    if let Some(number @ 1..=20) = lower.strip_prefix('f').and_then(|number| number.parse::<u32>().ok()) {
        return Ok(Keysym::new(Keysym::F1.raw() + number - 1));
    }
    let plain = lower.trim_end_matches("_l").replace(['_', '-'], "");
    match NAMES.iter().find(|(names, _)| names.contains(&&*plain)) {
        Some((_, keysym)) => Ok(*keysym),
        None => {
            let names: Vec<_> = NAMES.iter().map(|(names, _)| names[0]).collect();
            bail!("There is no key `{name}`. Join with + one character, f1 to f20, or: {}.", names.join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_understood_however_they_are_spelt() {
        let keys = |written: &str| written.parse::<Chord>().map(|chord| chord.0);
        assert_eq!(keys("Ctrl + Shift+T").unwrap(), [Keysym::Control_L, Keysym::Shift_L, Keysym::t]);
        assert_eq!(keys("Control_L++").unwrap(), [Keysym::Control_L, Keysym::plus]);
        assert_eq!(keys("alt+F4").unwrap(), [Keysym::Alt_L, Keysym::F4]);
        assert_eq!(
            [keys("T"), keys("+"), keys("Page_Down")].map(|keys| keys.unwrap()[0]),
            [Keysym::T, Keysym::plus, Keysym::Page_Down]
        );
        for wrong in ["", "ctrl+", "f0", "hello"] {
            assert!(keys(wrong).unwrap_err().to_string().contains("There is no key"), "{wrong}");
        }
    }
}
