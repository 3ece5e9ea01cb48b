//! Wayland. The compositor tells where the displays are; pictures and input go through the desktop's portals, or
//! input through the socket that `LIBEI_SOCKET` names.

mod compositor;
mod keymap;
mod libei;
mod remote_desktop;
mod screenshot;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use image::RgbImage;

use self::libei::Libei;
use self::remote_desktop::Remote;
use super::geometry::{Point, Rect};
use super::platform::{Button, Display, Input, Platform, Stroke, Window};

/// For a program to answer, which may have to be started first.
const PROGRAM_LIMIT: Duration = Duration::from_secs(15);
/// For the user to answer a dialog.
const USER_LIMIT: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Wayland {
    libei: Option<Libei>,
    remote: Option<Remote>,
}

impl Platform for Wayland {
    fn name(&self) -> &'static str {
        "Wayland"
    }

    fn probe_capture(&mut self) -> Result<String> {
        self.displays()?;
        screenshot::probe()
    }

    fn probe_input(&mut self) -> Result<String> {
        if libei::is_chosen() {
            return libei::probe(self.libei.as_mut());
        }
        remote_desktop::probe(self.remote.as_mut())
    }

    fn displays(&mut self) -> Result<Vec<Display>> {
        Ok(compositor::outputs()?.into_iter().map(|output| output.display).collect())
    }

    fn windows(&mut self) -> Result<Option<Vec<Window>>> {
        Ok(None)
    }

    fn capture(&mut self, area: Rect) -> Result<RgbImage> {
        let bounds = self.displays()?.into_iter().map(|display| display.bounds);
        screenshot::capture(bounds.reduce(Rect::union).unwrap_or_default(), area)
    }

    fn capture_window(&mut self, _: &Window) -> Result<RgbImage> {
        bail!("Wayland does not tell where a window is. Take a screenshot of the desktop or of a display.")
    }

    fn send(&mut self, input: Input) -> Result<()> {
        if libei::is_chosen() {
            let libei = match self.libei.take().and_then(|mut libei| libei.is_open().then_some(libei)) {
                Some(libei) => libei,
                None => Libei::connect()?,
            };
            return self.libei.insert(libei).send(input);
        }
        // A release is worth a try on any session, but never a new dialog.
        let is_release = matches!(input, Input::Key(_, Stroke::Up) | Input::Button(_, Stroke::Up));
        self.remote.take_if(|remote| !is_release && !remote.is_open());
        if let Some(remote) = &mut self.remote {
            return remote.send(input);
        }
        ensure!(!is_release, "The permission for input has ended.");
        self.remote = Some(Remote::ask()?);
        // The dialog took the focus, and the call may have been cancelled while it was up.
        bail!("The user has just allowed input in a system dialog. Nothing was sent: check the focus and try again.")
    }

    fn finish(&mut self) {
        self.remote.take_if(|remote| !remote.is_open());
    }

    fn pointer(&mut self) -> Option<Point> {
        None
    }

    fn activate(&mut self, _: &Window) -> Result<()> {
        bail!("Wayland lets no program raise another's window. Use press or set_value, or ask the user to focus it.")
    }
}

fn within<T>(limit: Duration, who: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let outcome = tokio::runtime::Handle::current().block_on(async { tokio::time::timeout(limit, work).await });
    outcome.map_err(|_| anyhow!("{who} did not answer within {} seconds.", limit.as_secs()))?
}

/// Each use gets a connection of its own, because the portal withdraws its dialogs and grants when that closes.
async fn session_bus() -> Result<zbus::Connection> {
    zbus::Connection::session().await.context("The portals need the session bus; check DBUS_SESSION_BUS_ADDRESS")
}

/// As in the kernel's `input-event-codes.h`.
fn button_code(button: Button) -> u16 {
    match button {
        Button::Left => 0x110,
        Button::Right => 0x111,
        Button::Middle => 0x112,
    }
}
