//! Turning the bytes that a Unix terminal sends into keys and pastes.
//!
//! Crossterm's own parser drops xterm's `CSI 27;modifiers;code ~` and the base-layout key of the kitty protocol, and so
//! do the crates derived from it. This one gives the same events, and reads those two as well.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};

pub const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
/// The kitty protocol numbers the keys that type nothing within this private use area.
const FUNCTIONAL_KEYS: std::ops::RangeInclusive<u32> = 57344..=63743;
const KEY_RELEASE: u32 = 3;

#[derive(Default)]
pub struct Decoder {
    /// The start of a sequence or a paste whose end has not come yet.
    pending: Vec<u8>,
    /// How much of a pending paste is known not to hold its end.
    searched: usize,
}

/// An event, if the bytes stand for one that we know, and how many bytes that took.
type Decoded = (Option<Event>, usize);

impl Decoder {
    /// `has_more` says that further bytes are already waiting, so that an escape at the end is not the Esc key.
    pub fn feed(&mut self, bytes: &[u8], has_more: bool) -> Vec<Event> {
        self.pending.extend(bytes);
        let mut events = Vec::new();
        let mut done = 0;
        loop {
            let decoded = match &self.pending[done..] {
                [ESC] if has_more => None,
                rest if rest.starts_with(PASTE_START) => paste(rest, &mut self.searched),
                rest => decode(rest),
            };
            let Some((event, length)) = decoded else { break };
            events.extend(event);
            done += length;
        }
        self.pending.drain(..done);
        if self.pending.is_empty() {
            self.pending.shrink_to_fit();
        }
        events
    }
}

fn paste(bytes: &[u8], searched: &mut usize) -> Option<Decoded> {
    let from = std::mem::take(searched).max(PASTE_START.len());
    let Some(offset) = memchr::memmem::find(&bytes[from..], PASTE_END) else {
        *searched = bytes.len() - PASTE_END.len();
        return None;
    };
    let end = from + offset;
    let text = String::from_utf8_lossy(&bytes[PASTE_START.len()..end]);
    Some((Some(Event::Paste(text.into())), end + PASTE_END.len()))
}

/// What `bytes` start with, or `None` if that is not yet whole.
fn decode(bytes: &[u8]) -> Option<Decoded> {
    let escape = (Some(Event::Key(KeyCode::Esc.into())), 1);
    match bytes {
        [] | [ESC, b'O'] | [ESC, b'[', b'['] => None,
        [ESC] => Some(escape),
        // The Linux console's first five function keys.
        [ESC, b'[', b'[', letter @ b'A'..=b'E', ..] => Some((Some(Event::Key(KeyCode::F(letter - b'@').into())), 4)),
        [ESC, b'[', rest @ ..] => control_sequence(rest),
        [ESC, b'O', letter, ..] if let Some(code) = lettered_key(*letter) => Some((Some(Event::Key(code.into())), 3)),
        // Some terminals put an escape before an arrow's own sequence for Alt.
        [ESC, ESC, b'[' | b'O', b'A'..=b'D', ..] => decode(&bytes[1..]).map(with_alt),
        [ESC, ESC, ..] => Some(escape),
        [ESC, rest @ ..] => character(rest).map(with_alt),
        _ => character(bytes),
    }
}

/// Accounts for an escape before a key.
fn with_alt((mut event, length): Decoded) -> Decoded {
    if let Some(Event::Key(key)) = &mut event {
        key.modifiers |= KeyModifiers::ALT;
    }
    (event, length + 1)
}

fn character(bytes: &[u8]) -> Option<Decoded> {
    let start = &bytes[..bytes.len().min(4)];
    let Some(character) = start.utf8_chunks().next()?.valid().chars().next() else {
        return str::from_utf8(start).err()?.error_len().map(|length| (None, length));
    };
    let control = |letter: u8| KeyEvent::new(KeyCode::Char(letter.into()), KeyModifiers::CONTROL);
    let key = match bytes[0] {
        b'\r' => KeyCode::Enter.into(),
        b'\t' => KeyCode::Tab.into(),
        0x7f => KeyCode::Backspace.into(),
        0 => control(b' '),
        byte @ 0x01..=0x1a => control(b'a' + byte - 0x01),
        byte @ 0x1c..=0x1f => control(b'4' + byte - 0x1c),
        _ if character.is_uppercase() => KeyEvent::new(KeyCode::Char(character), KeyModifiers::SHIFT),
        _ => KeyCode::Char(character).into(),
    };
    Some((Some(Event::Key(key)), character.len_utf8()))
}

/// `bytes` are those after `ESC [`.
fn control_sequence(bytes: &[u8]) -> Option<Decoded> {
    let end = bytes.iter().position(|byte| !(0x20..=0x3f).contains(byte))?;
    let event = match (&bytes[..end], bytes[end]) {
        ([], b'I') => Some(Event::FocusGained),
        ([], b'O') => Some(Event::FocusLost),
        (parameters, last @ 0x40..=0x7e) => reported_key(&String::from_utf8_lossy(parameters), last).map(Event::Key),
        // The sequence was cut short, and this byte starts the next key.
        _ => return Some((None, end + 2)),
    };
    Some((event, end + 3))
}

/// Parameters are parted by semicolons, and each may have parts of its own between colons.
fn reported_key(parameters: &str, last: u8) -> Option<KeyEvent> {
    let number = |index: usize, part: usize| parameters.split(';').nth(index)?.split(':').nth(part)?.parse().ok();
    let is_report = parameters.starts_with(['<', '=', '>', '?']);
    if is_report || number(1, 1) == Some(KEY_RELEASE) {
        return None;
    }
    let held = modifiers(number(1, 0).unwrap_or(1));
    match last {
        b'u' => coded_key(number(0, 0)?, number(0, 1), number(0, 2), held),
        b'~' if number(0, 0) == Some(27) => coded_key(number(2, 0)?, None, None, held),
        b'~' => Some(KeyEvent::new(numbered_key(number(0, 0)?)?, held)),
        b'Z' => Some(KeyEvent::new(KeyCode::BackTab, held | KeyModifiers::SHIFT)),
        // With another first parameter, the same letters report such things as the cursor's position.
        _ if number(0, 0).is_none_or(|first| first == 1) => Some(KeyEvent::new(lettered_key(last)?, held)),
        _ => None,
    }
}

/// Caps Lock and Num Lock have the bits after these, and make no other chord.
fn modifiers(parameter: u32) -> KeyModifiers {
    use KeyModifiers as Held;
    let flags = [Held::SHIFT, Held::ALT, Held::CONTROL, Held::SUPER, Held::HYPER, Held::META];
    let bits = parameter.saturating_sub(1);
    flags.into_iter().enumerate().filter(|(bit, _)| bits & (1 << bit) != 0).map(|(_, flag)| flag).collect()
}

/// A key that is reported by its code point. The kitty protocol may add what it types with Shift, and the `base` key
/// that a US keyboard has in its place.
fn coded_key(code: u32, shifted: Option<u32>, base: Option<u32>, held: KeyModifiers) -> Option<KeyEvent> {
    let code = match char::from_u32(code)? {
        '\r' => KeyCode::Enter,
        '\t' if held.contains(KeyModifiers::SHIFT) => KeyCode::BackTab,
        '\t' => KeyCode::Tab,
        '\x1b' => KeyCode::Esc,
        '\x7f' | '\x08' => KeyCode::Backspace,
        _ if FUNCTIONAL_KEYS.contains(&code) => functional_key(code)?,
        own if own.is_control() => return None,
        own if held.is_empty() => KeyCode::Char(own),
        own if held == KeyModifiers::SHIFT => {
            KeyCode::Char(shifted.and_then(char::from_u32).or(own.to_uppercase().next())?)
        }
        own => {
            let base = base.and_then(char::from_u32).filter(|base| is_on_non_latin_layout(own, *base));
            // Under Caps Lock xterm reports a capital.
            KeyCode::Char(base.unwrap_or(own).to_ascii_lowercase())
        }
    };
    Some(KeyEvent::new(code, held))
}

/// A Latin layout such as Dvorak has base keys too, but its users mean the letters that they see.
fn is_on_non_latin_layout(own: char, base: char) -> bool {
    const FIRST_AFTER_LATIN: char = '\u{370}';
    // Greek and Hebrew have punctuation on Q and W, and no Latin layout has these marks there.
    own >= FIRST_AFTER_LATIN || matches!((own, base), (';' | '/', 'q') | ('\'', 'w'))
}

fn functional_key(code: u32) -> Option<KeyCode> {
    use KeyCode::*;
    const KEYPAD_CHARACTERS: &[u8] = b"0123456789./*-+\r=,";
    const KEYPAD_MOVES: [KeyCode; 10] = [Left, Right, Up, Down, PageUp, PageDown, Home, End, Insert, Delete];
    Some(match code as usize {
        code @ 57376..=57398 => F((code - 57376 + 13) as u8),
        57414 => Enter,
        code @ 57399..=57416 => Char(KEYPAD_CHARACTERS[code - 57399].into()),
        code @ 57417..=57426 => KEYPAD_MOVES[code - 57417],
        _ => return None,
    })
}

fn lettered_key(letter: u8) -> Option<KeyCode> {
    Some(match letter {
        b'A' => KeyCode::Up,
        b'B' => KeyCode::Down,
        b'C' => KeyCode::Right,
        b'D' => KeyCode::Left,
        b'F' => KeyCode::End,
        b'H' => KeyCode::Home,
        b'P'..=b'S' => KeyCode::F(letter - b'O'),
        _ => return None,
    })
}

fn numbered_key(number: u32) -> Option<KeyCode> {
    const FUNCTION_KEYS: [u32; 20] = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24, 25, 26, 28, 29, 31, 32, 33, 34];
    Some(match number {
        1 | 7 => KeyCode::Home,
        2 => KeyCode::Insert,
        3 => KeyCode::Delete,
        4 | 8 => KeyCode::End,
        5 => KeyCode::PageUp,
        6 => KeyCode::PageDown,
        _ => KeyCode::F(FUNCTION_KEYS.iter().position(|own| *own == number)? as u8 + 1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontends::tui::keys::{self, layouts};

    /// Typed characters as they are, and other keys as chords.
    fn names(events: Vec<Event>) -> String {
        let name = |event| match event {
            Event::Key(key) => match keys::typed(key) {
                Some(character) => character.into(),
                None => keys::chord(layouts::with_latin_key(key)),
            },
            other => format!("{other:?}"),
        };
        events.into_iter().map(name).collect::<Vec<_>>().join(" ")
    }

    const CASES: &[(&str, &str)] = &[
        ("aБ界😀\r\t\x7f", "a Б 界 😀 Enter Tab Backspace"),
        ("\x03\n\0\x1f", "Ctrl+c Ctrl+j Ctrl+Space Ctrl+7"),
        ("\x1bb\x1bP\x1b\r\x1b\x7f\x1bOx", "Alt+b Alt+Shift+P Alt+Enter Alt+Backspace Alt+Shift+O x"),
        ("\x1b[A\x1bOB\x1b[1;5C\x1b[H\x1b[4~\x1b[3;3~\x1b[Z", "Up Down Ctrl+Right Home End Alt+Delete Shift+Tab"),
        ("\x1bOP\x1b[[E\x1b[15~\x1b[24;2~\x1b[1;5R\x1b[57376u", "F1 F5 F5 Shift+F12 Ctrl+F3 F13"),
        ("\x1b[57414u\x1b[57400;129u\x1b[57419u\x1b[57416u", "Enter 1 Up ,"),
        // modifyOtherKeys, in both of its forms
        ("\x1b[27;2;13~\x1b[27;5;13~\x1b[13;2u\x1b[13;5u", "Shift+Enter Ctrl+Enter Shift+Enter Ctrl+Enter"),
        ("\x1b[27;2;9~\x1b[27;5;8~\x1b[27;5;127~\x1b[27u", "Shift+Tab Ctrl+Backspace Ctrl+Backspace Esc"),
        ("\x1b[27;2;65~\x1b[27;2;33~\x1b[97;2u\x1b[49:33;2u", "A ! A !"),
        ("\x1b[27;5;99~\x1b[27;4;80~\x1b[112:80;4u", "Ctrl+c Alt+Shift+p Alt+Shift+p"),
        // Caps Lock and Num Lock
        ("\x1b[99;69u\x1b[99;133u\x1b[27;5;67~\x1b[27;5;1057~\x1b[1;129A", "Ctrl+c Ctrl+c Ctrl+c Ctrl+C Up"),
        // Russian, Greek, Hebrew and Arabic, without a base key
        ("\x1b[1089;5u\x1b[968;5u\x1b[1489;5u\x1b[1572;5u", "Ctrl+c Ctrl+c Ctrl+c Ctrl+c"),
        ("\x1bи\x1bЗ\x1b[1080;3u\x1b[27;5;1089~", "Alt+b Alt+Shift+P Alt+b Ctrl+c"),
        // The base key knows better than our table: phonetic Russian, Thai, and Hebrew's W
        ("\x1b[1094::99;5u\x1b[3649::99;69u\x1b[39::119;5u", "Ctrl+c Ctrl+c Ctrl+w"),
        ("\x1b[1079:1047:112;4u\x1b[1089:1057:99;2u", "Alt+Shift+p С"),
        // Dvorak and German
        ("\x1b[99::105;5u\x1b[39::113;5u\x1b[246::59;5u", "Ctrl+c Ctrl+' Ctrl+ö"),
        // Releases, reports and broken sequences leave no trace
        ("\x1b[99;5:3u\x1b[?1u\x1b[?62;4c\x1b[12;40R\x1b[<0;3;4M\x1b[57441;2u\x1b[99999999999ux", "x"),
        ("\x1b[1;\x03\x1b[I", "Ctrl+c FocusGained"),
        ("\x1b]11;a\x07\x1b\\", "Alt+] 1 1 ; a Ctrl+g Alt+\\"),
        ("a\x1b[200~界\r\x1b[A\x1b[201~b\x1b[200~\x1b[201~", r#"a Paste("界\r\u{1b}[A") b Paste("")"#),
        ("\x1b", "Esc"),
        ("\x1b\x1b", "Esc Esc"),
    ];

    #[test]
    fn keys_are_the_same_whole_and_a_byte_at_a_time() {
        for (sent, expected) in CASES {
            assert_eq!(names(Decoder::default().feed(sent.as_bytes(), false)), *expected, "{sent:?}");
            let mut decoder = Decoder::default();
            let events = sent.bytes().enumerate().flat_map(|(at, byte)| decoder.feed(&[byte], at + 1 < sent.len()));
            assert_eq!(names(events.collect()), *expected, "{sent:?}");
        }
    }

    #[test]
    fn an_escape_before_an_arrow_is_alt_and_bytes_that_are_no_text_are_skipped() {
        assert_eq!(names(Decoder::default().feed(b"\x1b\x1b[Aa\xff\xe7\x95b", false)), "Alt+Up a b");
    }

    #[test]
    fn no_noise_swallows_the_keys_after_it() {
        let mut random = fastrand::Rng::with_seed(3);
        let alphabet = b"\x1b\x1b[[O;:u~1279A\xd1\x81\xf0";
        for _ in 0..2000 {
            let noise: Vec<_> = (0..12).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let mut decoder = Decoder::default();
            decoder.feed(&noise, false);
            assert!(names(decoder.feed(b"\x03", false)).ends_with("Ctrl+c"), "{noise:?}");
        }
    }
}
