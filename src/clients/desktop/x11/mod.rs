//! X11: RandR for displays, the window manager's hints for windows, XTEST for input.

mod capture;
mod keyboard;
mod windows;

use anyhow::{Context, Result, ensure};
use image::RgbImage;
use x11rb::connection::{Connection, RequestConnection};
use x11rb::protocol::randr::ConnectionExt as _;
use x11rb::protocol::xproto::{self, ConnectionExt as _};
use x11rb::rust_connection::RustConnection;

use self::keyboard::Keyboard;
use self::windows::Atoms;
use super::geometry::{Point, Rect};
use super::platform::{Display, Input, Platform, Window};

pub struct X11 {
    connection: RustConnection,
    root: xproto::Window,
    atoms: Atoms,
    /// For the length of one action, since the user may change the layout between two.
    keyboard: Option<Keyboard>,
}

impl X11 {
    pub fn connect(display: &str) -> Result<Self> {
        let (connection, screen) = x11rb::connect(Some(display))
            .with_context(|| format!("Cannot connect to DISPLAY={display}; check DISPLAY and XAUTHORITY"))?;
        let root = connection.setup().roots[screen].root;
        let atoms = Atoms::new(&connection)?.reply()?;
        Ok(Self { connection, root, atoms, keyboard: None })
    }

    fn bounds(&self, window: xproto::Window) -> Result<Rect> {
        let size = self.connection.get_geometry(window)?;
        let origin = self.connection.translate_coordinates(window, self.root, 0, 0)?;
        let size = size.reply()?;
        let origin = origin.reply()?;
        Ok(rect(origin.dst_x, origin.dst_y, size.width, size.height))
    }
}

fn rect(x: i16, y: i16, width: u16, height: u16) -> Rect {
    Rect { x: x.into(), y: y.into(), width: width.into(), height: height.into() }
}

fn id(window: &Window) -> Result<xproto::Window> {
    Ok(window.id.parse()?)
}

impl Platform for X11 {
    fn name(&self) -> &'static str {
        "X11"
    }

    fn probe_capture(&mut self) -> Result<String> {
        self.capture(Rect { width: 1, height: 1, ..Rect::default() }).map(|_| "displays and windows".into())
    }

    fn probe_input(&mut self) -> Result<String> {
        ensure!(self.connection.extension_information("XTEST")?.is_some(), "The X server lacks the XTEST extension");
        super::enigo::connect().map(|_| "pointer and keyboard, through XTEST".into())
    }

    fn displays(&mut self) -> Result<Vec<Display>> {
        let monitors = self.connection.randr_get_monitors(self.root, true).ok().and_then(|asked| asked.reply().ok());
        let mut displays = Vec::new();
        for monitor in monitors.into_iter().flat_map(|reply| reply.monitors) {
            let name =
                String::from_utf8_lossy(&self.connection.get_atom_name(monitor.name)?.reply()?.name).into_owned();
            let bounds = rect(monitor.x, monitor.y, monitor.width, monitor.height);
            displays.push(Display { id: name.clone(), name, bounds, is_primary: monitor.primary });
        }
        // VNC servers and others without RandR have just their screen.
        if displays.is_empty() {
            let name = String::from("screen");
            let bounds = self.bounds(self.root)?;
            displays.push(Display { id: name.clone(), name, bounds, is_primary: true });
        }
        Ok(displays)
    }

    fn windows(&mut self) -> Result<Option<Vec<Window>>> {
        self.list_windows().map(Some)
    }

    fn capture(&mut self, area: Rect) -> Result<RgbImage> {
        self.capture_screen(area).context("The X server gave no picture")
    }

    fn capture_window(&mut self, window: &Window) -> Result<RgbImage> {
        let bounds = self.bounds(id(window)?)?;
        let above = self.list_windows()?.into_iter().take_while(|other| other.id != window.id);
        let is_covered = above
            .filter(|other| !other.is_hidden)
            .any(|other| other.bounds.is_some_and(|it| it.intersection(bounds).is_some()));
        // The screen shows its open menus too, which are windows of their own.
        if !is_covered {
            return self.capture(bounds);
        }
        self.capture_covered(id(window)?, bounds).context("The window is covered and cannot be captured; `focus` it")
    }

    fn send(&mut self, input: Input) -> Result<()> {
        let keyboard = self.keyboard.take().map_or_else(|| Keyboard::borrow(&self.connection), Ok)?;
        self.keyboard.insert(keyboard).send(input)
    }

    fn finish(&mut self) {
        if let Some(keyboard) = self.keyboard.take() {
            keyboard.give_back(&self.connection).ok();
        }
    }

    fn pointer(&mut self) -> Option<Point> {
        let pointer = self.connection.query_pointer(self.root).ok()?.reply().ok()?;
        Some(Point { x: pointer.root_x.into(), y: pointer.root_y.into() })
    }

    fn activate(&mut self, window: &Window) -> Result<()> {
        self.ask_to_activate(id(window)?)
    }
}
