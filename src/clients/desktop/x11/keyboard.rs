//! Typing exactly the given characters, whatever the layout and its locks.
//!
//! X11 sends key codes, which each program looks up for itself. For a character that the layout lacks, enigo lends
//! it a spare code.

use std::collections::HashSet;
use std::time::Duration;

use ::enigo::{Direction, Enigo, Key, Keyboard as _};
use anyhow::Result;
use x11rb::connection::Connection;
use x11rb::protocol::xkb::{ConnectionExt as _, Group, ID};
use x11rb::protocol::xproto::{ConnectionExt as _, ModMask};
use x11rb::rust_connection::RustConnection;
use xkeysym::Keysym;

use crate::clients::desktop::enigo;
use crate::clients::desktop::platform::{Input, Stroke};

/// A program that looks a lent code up after it was taken back gets the wrong character.
const LOOK_UP: Duration = Duration::from_millis(300);

pub struct Keyboard {
    enigo: Enigo,
    /// Each code with its plain and its shifted symbol.
    layout: Vec<(u16, Keysym, Keysym)>,
    spare_codes: usize,
    lent: HashSet<Keysym>,
    /// Caps Lock and the active layout, as the user had them.
    locks: (ModMask, Group),
}

impl Keyboard {
    /// Changes to the first layout with Caps Lock off, which is what the codes are looked up in.
    pub fn borrow(connection: &RustConnection) -> Result<Self> {
        let first = connection.setup().min_keycode;
        let last = connection.setup().max_keycode;
        let mapping = connection.get_keyboard_mapping(first, last - first + 1)?.reply()?;
        let codes = (u16::from(first)..).zip(mapping.keysyms.chunks(mapping.keysyms_per_keycode.into()));
        let spare_codes =
            codes.clone().filter(|(code, symbols)| *code != 8 && symbols.iter().all(|&it| it == 0)).count();
        let layout = codes.map(|(code, symbols)| (code, symbols[0].into(), symbols.get(1).map_or(0, |it| *it).into()));
        let enigo = enigo::connect()?;
        connection.xkb_use_extension(1, 0)?.reply()?;
        let state = connection.xkb_get_state(ID::USE_CORE_KBD.into())?.reply()?;
        set_locks(connection, (ModMask::default(), Group::M1))?;
        let locks = (state.locked_mods & ModMask::LOCK, state.locked_group);
        Ok(Self { enigo, layout: layout.collect(), spare_codes, lent: HashSet::new(), locks })
    }

    pub fn give_back(self, connection: &RustConnection) -> Result<()> {
        if !self.lent.is_empty() {
            std::thread::sleep(LOOK_UP);
        }
        set_locks(connection, self.locks)
    }

    pub fn send(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Key(symbol, stroke) => self.strike(symbol, stroke),
            Input::Text(text) => text.chars().map(Keysym::from_char).try_for_each(|symbol| {
                self.strike(symbol, Stroke::Down)?;
                self.strike(symbol, Stroke::Up)
            }),
            pointer => enigo::send(&mut self.enigo, pointer),
        }
    }

    fn strike(&mut self, symbol: Keysym, stroke: Stroke) -> Result<()> {
        let is_plain = self.layout.iter().any(|&(_, plain, _)| plain == symbol);
        let shifted = self.layout.iter().find(|&&(_, plain, shifted)| shifted == symbol && !plain.is_keypad_key());
        match (shifted.filter(|_| !is_plain), stroke) {
            (Some(&(code, ..)), Stroke::Down) => {
                self.enigo.key(Key::Shift, Direction::Press)?;
                self.enigo.raw(code, Direction::Press)?;
            }
            (Some(&(code, ..)), Stroke::Up) => {
                self.enigo.raw(code, Direction::Release)?;
                self.enigo.key(Key::Shift, Direction::Release)?;
            }
            (None, _) => {
                // Out of spare codes, enigo takes all of them back at once.
                if !is_plain && self.lent.insert(symbol) && self.lent.len() > self.spare_codes {
                    std::thread::sleep(LOOK_UP);
                    self.lent = HashSet::from([symbol]);
                }
                enigo::send(&mut self.enigo, Input::Key(symbol, stroke))?;
            }
        }
        Ok(())
    }
}

fn set_locks(connection: &RustConnection, (caps, group): (ModMask, Group)) -> Result<()> {
    let keyboard = ID::USE_CORE_KBD.into();
    let none = ModMask::default();
    Ok(connection.xkb_latch_lock_state(keyboard, ModMask::LOCK, caps, true, group, none, false, 0)?.check()?)
}
