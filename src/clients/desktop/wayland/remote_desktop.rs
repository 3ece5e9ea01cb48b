//! Input through the RemoteDesktop portal. The grant is never stored: it ends with this connection to the bus.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use ashpd::desktop::Session;
use ashpd::desktop::remote_desktop::{Axis, DeviceType, KeyState, RemoteDesktop, SelectDevicesOptions};
use ashpd::desktop::screencast::{Screencast, SelectSourcesOptions, SourceType, Stream};
use ashpd::enumflags2::BitFlags;
use futures::{FutureExt, StreamExt};
use xkeysym::Keysym;

use super::keymap::Keymap;
use super::{PROGRAM_LIMIT, USER_LIMIT, button_code, compositor, session_bus, within};
use crate::clients::desktop::geometry::{Point, Rect};
use crate::clients::desktop::platform::{Input, Stroke};

const WHO: &str = "The RemoteDesktop portal";

pub struct Remote {
    portal: RemoteDesktop,
    session: Session<RemoteDesktop>,
    closed: zbus::MessageStream,
    has_ended: bool,
    devices: BitFlags<DeviceType>,
    /// The displays that the user shared, by stream. Their video is never opened.
    displays: Vec<(u32, Rect)>,
    /// Where the last move ended.
    pointer: Option<Point>,
    is_dragging: bool,
    /// What was sent for each key that is down, so that releasing it needs no keymap.
    held: HashMap<Keysym, Keysym>,
}

pub fn probe(remote: Option<&mut Remote>) -> Result<String> {
    if remote.is_some_and(Remote::is_open) {
        return Ok("the RemoteDesktop portal, allowed for this session".into());
    }
    within(PROGRAM_LIMIT, WHO, portal())?;
    Ok("the RemoteDesktop portal, which asks for permission on first use".into())
}

async fn portal() -> Result<RemoteDesktop> {
    const MISSING: &str = "This desktop offers no input: it has no RemoteDesktop portal, and LIBEI_SOCKET is not set. \
                           Use press and set_value";
    let portal = RemoteDesktop::with_connection(session_bus().await?).await.context(MISSING)?;
    let devices = portal.available_device_types().await.context(MISSING)?;
    ensure!(devices.intersects(DeviceType::Keyboard | DeviceType::Pointer), "{MISSING}.");
    Ok(portal)
}

impl Remote {
    pub fn ask() -> Result<Self> {
        let portal = within(PROGRAM_LIMIT, WHO, portal())?;
        within(USER_LIMIT, "The dialog that allows input", async {
            match Self::start(portal).await {
                Err(ashpd::Error::Response(_)) => bail!("The user did not allow input. Nothing was sent."),
                Ok(remote) if remote.devices.is_empty() => {
                    bail!("The user shared the screen, but left remote interaction off. Nothing was sent.")
                }
                outcome => outcome.context("The RemoteDesktop portal failed"),
            }
        })
    }

    async fn start(portal: RemoteDesktop) -> ashpd::Result<Self> {
        let session = portal.create_session(Default::default()).await?;
        let devices = SelectDevicesOptions::default().set_devices(DeviceType::Keyboard | DeviceType::Pointer);
        portal.select_devices(&session, devices).await?.response()?;
        // A position can only be given within a shared display.
        let sources = SelectSourcesOptions::default().set_sources(BitFlags::from(SourceType::Monitor));
        let screencast = Screencast::with_connection(portal.connection().clone()).await?;
        screencast.select_sources(&session, sources.set_multiple(true)).await?.response()?;
        // The session's own stream of this signal would borrow it.
        let rule = "type='signal',interface='org.freedesktop.portal.Session',member='Closed'";
        let closed = zbus::MessageStream::for_match_rule(rule, portal.connection(), None).await?;
        let grant = portal.start(&session, None, Default::default()).await?.response()?;
        let devices = grant.devices();
        let displays = grant.streams().iter().filter_map(place).collect();
        let (has_ended, pointer, is_dragging, held) = Default::default();
        Ok(Self { portal, session, closed, has_ended, devices, displays, pointer, is_dragging, held })
    }

    /// The user can end the session at any time.
    pub fn is_open(&mut self) -> bool {
        self.has_ended |= self.closed.next().now_or_never().is_some();
        !self.has_ended
    }

    pub fn send(&mut self, input: Input) -> Result<()> {
        let (device, name) = match input {
            Input::Key(..) | Input::Text(_) => (DeviceType::Keyboard, "keyboard"),
            _ => (DeviceType::Pointer, "pointer"),
        };
        if !self.devices.contains(device) {
            return Err(self.give_up(&format!("allow the use of the {name}")));
        }
        let outcome = self.deliver(input);
        // A portal that has crashed announces nothing.
        self.has_ended |= outcome.as_ref().is_err_and(|error| error.is::<ashpd::Error>());
        outcome
    }

    /// A grant cannot be widened, only replaced.
    fn give_up(&mut self, lacking: &str) -> anyhow::Error {
        self.has_ended = true;
        anyhow!("The user did not {lacking}. Nothing was sent. Tell them before you try again, which asks anew.")
    }

    fn deliver(&mut self, input: Input) -> Result<()> {
        let Self { portal, session, .. } = &*self;
        match input {
            Input::Move(point) => self.move_to(point)?,
            Input::Button(button, stroke) => {
                let code = button_code(button).into();
                call(portal.notify_pointer_button(session, code, state(stroke), Default::default()))?;
                self.is_dragging = stroke == Stroke::Down;
            }
            Input::Scroll { dx, dy } => {
                for (axis, steps) in [(Axis::Horizontal, dx), (Axis::Vertical, dy)] {
                    if steps != 0 {
                        call(portal.notify_pointer_axis_discrete(session, axis, steps, Default::default()))?;
                    }
                }
            }
            Input::Key(symbol, Stroke::Down) => {
                let sent = self.keymap()?.find_on_all(symbol)?;
                self.strike(sent, Stroke::Down)?;
                self.held.insert(symbol, sent);
            }
            Input::Key(symbol, Stroke::Up) => {
                let sent = self.held.remove(&symbol).unwrap_or(symbol);
                self.strike(sent, Stroke::Up)?;
            }
            Input::Text(text) => {
                let keymap = self.keymap()?;
                let symbols = text.chars().map(|character| keymap.find_on_all(Keysym::from_char(character)));
                symbols.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|symbol| self.tap(symbol))?;
            }
        }
        Ok(())
    }

    fn move_to(&mut self, point: Point) -> Result<()> {
        let outputs = compositor::outputs()?;
        let output = outputs.iter().find(|output| output.display.bounds.contains(point));
        let output = output.context("No display shows that point. Nothing was sent.")?;
        let Some(&(stream, bounds)) = self.displays.iter().find(|(_, bounds)| *bounds == output.display.bounds) else {
            return Err(self.give_up(&format!("share display {} as it is now", output.display.id)));
        };
        let Self { portal, session, .. } = &*self;
        let place = |x: i32, y: i32| {
            call(portal.notify_pointer_motion_absolute(session, stream, x.into(), y.into(), Default::default()))
        };
        if output.is_scaled() {
            // GNOME counts a stream's positions in pixels and others in units. All agree on its corner and on distances.
            let from = match self.pointer.filter(|_| self.is_dragging) {
                Some(pointer) => pointer,
                None => place(0, 0).map(|()| Point { x: bounds.x, y: bounds.y })?,
            };
            let dx = point.x - from.x;
            let dy = point.y - from.y;
            call(portal.notify_pointer_motion(session, dx.into(), dy.into(), Default::default()))?;
        } else {
            place(point.x - bounds.x, point.y - bounds.y)?;
        }
        self.pointer = Some(point);
        Ok(())
    }

    fn keymap(&self) -> Result<Keymap> {
        if let Some(keymap) = compositor::keymap()? {
            return Ok(keymap);
        }
        // A machine without a keyboard gets one with the first key, a moment after the portal has answered.
        self.tap(Keysym::Shift_L)?;
        for _ in 0..100 {
            std::thread::sleep(Duration::from_millis(20));
            if let Some(keymap) = compositor::keymap()? {
                return Ok(keymap);
            }
        }
        bail!("The compositor has no keyboard, so nothing was typed. Use set_value.")
    }

    fn tap(&self, symbol: Keysym) -> Result<()> {
        self.strike(symbol, Stroke::Down)?;
        self.strike(symbol, Stroke::Up)
    }

    fn strike(&self, symbol: Keysym, stroke: Stroke) -> Result<()> {
        let symbol = symbol.raw().cast_signed();
        call(self.portal.notify_keyboard_keysym(&self.session, symbol, state(stroke), Default::default()))
    }
}

fn place(stream: &Stream) -> Option<(u32, Rect)> {
    let (x, y) = stream.position().unwrap_or_default();
    let (width, height) = stream.size()?;
    Some((stream.pipe_wire_node_id(), Rect { x, y, width: width.unsigned_abs(), height: height.unsigned_abs() }))
}

fn call(request: impl Future<Output = ashpd::Result<()>>) -> Result<()> {
    within(PROGRAM_LIMIT, WHO, async { request.await.context("The RemoteDesktop portal refused the input") })
}

fn state(stroke: Stroke) -> KeyState {
    match stroke {
        Stroke::Down => KeyState::Pressed,
        Stroke::Up => KeyState::Released,
    }
}
