//! Input through the emulated-input server that `LIBEI_SOCKET` names.

use std::cell::Cell;
use std::os::fd::AsFd;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use reis::PendingRequestResult;
use reis::ei::{self, button::ButtonState, keyboard::KeyState};
use reis::event::{Device, DeviceCapability, EiEvent, EiEventConverter};
use reis::tokio::{EiEventStream, ei_handshake};
use xkeysym::Keysym;

use super::keymap::{Key, Keymap};
use super::{PROGRAM_LIMIT, button_code, within};
use crate::clients::desktop::geometry::{Point, Rect};
use crate::clients::desktop::platform::{Input, Stroke};

const WHO: &str = "The server at LIBEI_SOCKET";
/// One notch of a wheel.
const NOTCH: i32 = 120;
/// Caps Lock among XKB's modifiers.
const CAPS_LOCK: u32 = 1 << 1;

pub struct Libei {
    events: EiEventStream,
    converter: EiEventConverter,
    /// Those that take input now.
    devices: Vec<Device>,
    emulating: Vec<Device>,
    sequence: u32,
    layout: usize,
    has_caps_lock: bool,
    /// The keys that are down for a symbol, since the layout may change before it is released.
    held: Vec<(Keysym, Vec<u32>)>,
}

pub fn is_chosen() -> bool {
    std::env::var_os("LIBEI_SOCKET").is_some_and(|path| !path.is_empty())
}

pub fn probe(libei: Option<&mut Libei>) -> Result<String> {
    if libei.is_some_and(Libei::is_open) {
        return Ok("libei, connected through LIBEI_SOCKET".into());
    }
    // A server may ask the user as soon as it is greeted.
    socket()?;
    Ok("libei: LIBEI_SOCKET accepts connections".into())
}

fn socket() -> Result<ei::Context> {
    let context = ei::Context::connect_to_env().context("Cannot connect to LIBEI_SOCKET; correct or unset it")?;
    context.context("LIBEI_SOCKET is a relative path, and XDG_RUNTIME_DIR is not set.")
}

impl Libei {
    pub fn connect() -> Result<Self> {
        let context = socket()?;
        let mut events = EiEventStream::new(context.clone())?;
        let greeting = within(PROGRAM_LIMIT, WHO, async {
            let greeting = ei_handshake(&mut events, "omp", ei::handshake::ContextType::Sender).await;
            greeting.context("The server at LIBEI_SOCKET refused the connection")
        })?;
        let mut libei = Self {
            events,
            converter: EiEventConverter::new(&context, greeting),
            devices: Vec::new(),
            emulating: Vec::new(),
            sequence: 0,
            layout: 0,
            has_caps_lock: false,
            held: Vec::new(),
        };
        within(PROGRAM_LIMIT, WHO, async {
            while libei.devices.is_empty() {
                libei.receive().await?;
            }
            Ok(())
        })
        .context("No input device was granted")?;
        libei.sync()?;
        Ok(libei)
    }

    /// Also catches up on paused devices and changes of layout.
    pub fn is_open(&mut self) -> bool {
        self.sync().is_ok()
    }

    pub fn send(&mut self, input: Input) -> Result<()> {
        match input {
            Input::Move(point) => {
                let mut pointers = self.all::<ei::PointerAbsolute>();
                let found = pointers.find(|(device, _)| reaches(device, point));
                drop(pointers);
                let (device, pointer) =
                    found.with_context(|| format!("{WHO} offers no pointer that reaches there."))?;
                self.frame(&device, || pointer.motion_absolute(point.x as f32, point.y as f32))
            }
            Input::Button(button, stroke) => {
                let (device, buttons) = self.first::<ei::Button>("buttons")?;
                let state = if stroke == Stroke::Down { ButtonState::Press } else { ButtonState::Released };
                self.frame(&device, || buttons.button(button_code(button).into(), state))
            }
            Input::Scroll { dx, dy } => {
                let (device, wheel) = self.first::<ei::Scroll>("wheel")?;
                self.frame(&device, || wheel.scroll_discrete(dx.saturating_mul(NOTCH), dy.saturating_mul(NOTCH)))
            }
            Input::Key(symbol, stroke) => match self.first::<ei::Text>("text") {
                Ok((device, typist)) => self.frame(&device, || typist.keysym(symbol.raw(), state(stroke))),
                Err(_) => self.strike(symbol, stroke),
            },
            Input::Text(text) => match self.first::<ei::Text>("text") {
                Ok((device, typist)) => text
                    .chars()
                    .try_for_each(|character| self.frame(&device, || typist.utf8(character.encode_utf8(&mut [0; 4])))),
                Err(_) => self.type_on_keys(text),
            },
        }
    }

    fn strike(&mut self, symbol: Keysym, stroke: Stroke) -> Result<()> {
        let codes = match self.held.iter().position(|&(held, _)| held == symbol) {
            Some(index) => self.held.remove(index).1,
            None => self.chord(&self.keymap()?, symbol)?,
        };
        if stroke == Stroke::Down {
            self.held.push((symbol, codes.clone()));
        }
        self.press(&codes, stroke)
    }

    fn type_on_keys(&mut self, text: &str) -> Result<()> {
        ensure!(!self.has_caps_lock, "Caps Lock is on and would change the text, so it was not typed.");
        let keymap = self.keymap()?;
        let chords = text.chars().map(|character| self.chord(&keymap, Keysym::from_char(character)));
        for codes in chords.collect::<Result<Vec<_>>>()? {
            self.press(&codes, Stroke::Down)?;
            self.press(&codes, Stroke::Up)?;
        }
        Ok(())
    }

    fn keymap(&self) -> Result<Keymap> {
        let (device, _) = self.first::<ei::Keyboard>("keyboard")?;
        let keymap =
            device.keymap().with_context(|| format!("{WHO} does not tell what its keys type. Use set_value."))?;
        Keymap::read(keymap.fd.as_fd(), keymap.size)
    }

    /// The keys that make a symbol, modifiers first.
    fn chord(&self, keymap: &Keymap, symbol: Keysym) -> Result<Vec<u32>> {
        let Key { code, needs_shift, needs_alt_gr, .. } = keymap.find(symbol, self.layout)?;
        let modifiers = [(needs_shift, Keysym::Shift_L), (needs_alt_gr, Keysym::ISO_Level3_Shift)];
        let is_held = |modifier| self.held.iter().any(|&(held, _)| held == modifier);
        let modifiers = modifiers.into_iter().filter(|&(is_needed, modifier)| is_needed && !is_held(modifier));
        modifiers.map(|(_, modifier)| Ok(keymap.find(modifier, self.layout)?.code)).chain([Ok(code)]).collect()
    }

    fn press(&mut self, codes: &[u32], stroke: Stroke) -> Result<()> {
        let (device, keyboard) = self.first::<ei::Keyboard>("keyboard")?;
        let mut codes = codes.to_vec();
        if stroke == Stroke::Up {
            codes.reverse();
        }
        codes.into_iter().try_for_each(|code| self.frame(&device, || keyboard.key(code, state(stroke))))
    }

    fn all<T: ei::Interface>(&self) -> impl Iterator<Item = (Device, T)> {
        self.devices.iter().filter_map(|device| Some((device.clone(), device.interface()?)))
    }

    fn first<T: ei::Interface>(&self, what: &str) -> Result<(Device, T)> {
        self.all().next().with_context(|| format!("{WHO} offers no {what} now. Nothing was sent."))
    }

    /// Sends one event, and waits until the server has taken it.
    fn frame(&mut self, device: &Device, event: impl FnOnce()) -> Result<()> {
        let serial = self.converter.connection().serial();
        if !self.emulating.contains(device) {
            self.sequence += 1;
            device.device().start_emulating(serial, self.sequence);
            self.emulating.push(device.clone());
        }
        event();
        device.device().frame(serial, monotonic_microseconds());
        self.sync()?;
        ensure!(self.emulating.contains(device), "{WHO} paused its device, so the input may not have arrived.");
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        let is_done = Rc::new(Cell::new(false));
        let callback = self.converter.connection().connection().sync(1);
        let done = is_done.clone();
        self.converter.add_callback_handler(callback, move |_| done.set(true));
        within(PROGRAM_LIMIT, WHO, async {
            while !is_done.get() {
                self.receive().await?;
            }
            Ok(())
        })
    }

    async fn receive(&mut self) -> Result<()> {
        const GONE: &str = "The server at LIBEI_SOCKET closed the connection";
        self.converter.connection().flush().context(GONE)?;
        match self.events.next().await.context(GONE)?.context(GONE)? {
            PendingRequestResult::Request(event) => self.converter.handle_event(event)?,
            PendingRequestResult::ParseError(error) => bail!("{WHO} cannot be understood: {error}"),
            PendingRequestResult::InvalidObject(_) => {}
        }
        while let Some(event) = self.converter.next_event() {
            match event {
                EiEvent::SeatAdded(added) => {
                    use DeviceCapability::{Button, Keyboard, PointerAbsolute, Scroll, Text};
                    added.seat.bind_capabilities(PointerAbsolute | Button | Scroll | Keyboard | Text);
                }
                // Newer servers wait for this before they resume a device.
                EiEvent::DeviceAdded(added) if added.device.device().version() >= 3 => added.device.device().ready(),
                EiEvent::DeviceResumed(resumed) => self.devices.push(resumed.device),
                EiEvent::DevicePaused(paused) => self.forget(&paused.device),
                EiEvent::DeviceRemoved(removed) => self.forget(&removed.device),
                EiEvent::KeyboardModifiers(state) => {
                    self.layout = state.group as usize;
                    self.has_caps_lock = state.locked & CAPS_LOCK != 0;
                }
                EiEvent::Disconnected(end) => bail!("{GONE}: {}", end.explanation.as_deref().unwrap_or("no reason")),
                _ => {}
            }
        }
        Ok(())
    }

    fn forget(&mut self, device: &Device) {
        self.devices.retain(|other| other != device);
        self.emulating.retain(|other| other != device);
    }
}

/// A server drops a move that ends outside the device's regions.
fn reaches(device: &Device, point: Point) -> bool {
    device.regions().iter().any(|region| {
        let x = region.x.cast_signed();
        let y = region.y.cast_signed();
        Rect { x, y, width: region.width, height: region.height }.contains(point)
    })
}

fn state(stroke: Stroke) -> KeyState {
    if stroke == Stroke::Down { KeyState::Press } else { KeyState::Released }
}

/// The protocol's clock, which `Instant` does not give away.
fn monotonic_microseconds() -> u64 {
    let mut now = libc::timespec::default();
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &raw mut now) };
    now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1000
}
