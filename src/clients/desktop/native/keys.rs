//! The key that stands for a keysym.

use anyhow::{Context, Result};
use enigo::Key;
use xkeysym::Keysym;

use super::os;

const NAMED: &[(Keysym, Key)] = &[
    (Keysym::Control_L, Key::Control),
    (Keysym::Shift_L, Key::Shift),
    (Keysym::Alt_L, Key::Alt),
    (Keysym::Super_L, Key::Meta),
    (Keysym::Return, Key::Return),
    (Keysym::Escape, Key::Escape),
    (Keysym::Tab, Key::Tab),
    (Keysym::space, Key::Space),
    (Keysym::BackSpace, Key::Backspace),
    (Keysym::Delete, Key::Delete),
    (Keysym::Home, Key::Home),
    (Keysym::End, Key::End),
    (Keysym::Page_Up, Key::PageUp),
    (Keysym::Page_Down, Key::PageDown),
    (Keysym::Up, Key::UpArrow),
    (Keysym::Down, Key::DownArrow),
    (Keysym::Left, Key::LeftArrow),
    (Keysym::Right, Key::RightArrow),
    #[cfg(windows)]
    (Keysym::Insert, Key::Insert),
    #[cfg(windows)]
    (Keysym::Menu, Key::Apps),
    #[cfg(windows)]
    (Keysym::Print, Key::PrintScr),
];

#[rustfmt::skip]
const FUNCTION: [Key; 20] = [
    Key::F1, Key::F2, Key::F3, Key::F4, Key::F5, Key::F6, Key::F7, Key::F8, Key::F9, Key::F10,
    Key::F11, Key::F12, Key::F13, Key::F14, Key::F15, Key::F16, Key::F17, Key::F18, Key::F19, Key::F20,
];

pub fn key(keysym: Keysym) -> Result<Key> {
    find(keysym).map(|(key, _)| key)
}

pub fn needs_shift(keysym: Keysym) -> Result<bool> {
    find(keysym).map(|(_, needs_shift)| needs_shift)
}

fn find(keysym: Keysym) -> Result<(Key, bool)> {
    let named = NAMED.iter().find(|(known, _)| *known == keysym).map(|(_, key)| key);
    if let Some(key) = named.or_else(|| FUNCTION.get(keysym.raw().checked_sub(Keysym::F1.raw())? as usize)) {
        return Ok((*key, false));
    }
    let character = keysym.key_char().with_context(|| format!("{} has no key {keysym:?}", os::NAME))?;
    // Not `Key::Unicode`, which leaves Shift out, and on macOS presses A for what the layout lacks.
    let (code, needs_shift) = os::key_for(character)
        .with_context(|| format!("The keyboard layout has no key for {character:?}. Use `type` to enter it"))?;
    Ok((Key::Other(code.into()), needs_shift))
}
