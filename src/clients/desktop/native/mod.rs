//! The desktops of macOS and Windows, through xcap and enigo. What differs between them is in `os`.

#[cfg(target_os = "macos")]
mod ax;
pub mod keys;
#[cfg(target_os = "macos")]
mod quartz;
#[cfg(windows)]
mod uia;
#[cfg(windows)]
mod win32;

use ::enigo::Enigo;
use anyhow::{Context, Result, ensure};
use image::imageops::{self, FilterType};
use image::{DynamicImage, RgbImage};
use xcap::Monitor;
use xkeysym::Keysym;

#[cfg(target_os = "macos")]
pub use self::quartz::load_layout;
#[cfg(target_os = "macos")]
use self::{ax::Ax as Tree, quartz as os};
#[cfg(windows)]
use self::{uia::Uia as Tree, win32 as os};
use super::enigo;
use super::geometry::{Point, Rect};
use super::platform::{Accessibility, Display, Input, Platform, Stroke, Window};

pub fn platform() -> Result<Box<dyn Platform>> {
    os::prepare()?;
    Ok(Box::new(Native { enigo: None }))
}

pub fn accessibility() -> Result<Box<dyn Accessibility>> {
    Ok(Box::new(Tree::connect()?))
}

struct Native {
    /// Made on first use, since on macOS that takes a permission which capture does not.
    enigo: Option<Enigo>,
}

impl Native {
    fn enigo(&mut self) -> Result<&mut Enigo> {
        let enigo = self.enigo.take().map_or_else(enigo::connect, Ok)?;
        Ok(self.enigo.insert(enigo))
    }
}

impl Platform for Native {
    fn name(&self) -> &'static str {
        os::NAME
    }

    fn probe_capture(&mut self) -> Result<String> {
        let display = self.displays()?.into_iter().next().context("No display is on")?;
        self.capture(Rect { width: 1, height: 1, ..display.bounds })?;
        Ok(os::CAPTURE.into())
    }

    fn probe_input(&mut self) -> Result<String> {
        os::check_input()?;
        self.enigo()?;
        Ok(os::INPUT.into())
    }

    fn displays(&mut self) -> Result<Vec<Display>> {
        let display = |monitor: &Monitor| {
            let (id, name) = os::display_names(monitor)?;
            Ok(Display { id, name, bounds: bounds(monitor)?, is_primary: monitor.is_primary()? })
        };
        monitors()?.iter().map(display).collect()
    }

    fn windows(&mut self) -> Result<Option<Vec<Window>>> {
        os::windows().map(Some)
    }

    fn capture(&mut self, area: Rect) -> Result<RgbImage> {
        os::check_capture()?;
        let mut parts = Vec::new();
        for monitor in monitors()? {
            let whole = bounds(&monitor)?;
            let Some(part) = whole.intersection(area) else { continue };
            let x = part.x.abs_diff(whole.x);
            let y = part.y.abs_diff(whole.y);
            let pixels = monitor.capture_region(x, y, part.width, part.height).context("Cannot capture the screen")?;
            parts.push((part, DynamicImage::from(pixels).into_rgb8()));
        }
        // On macOS a point is one pixel or two, display by display. The densest sets the scale.
        let scale = parts.iter().map(|(part, pixels)| pixels.width().div_ceil(part.width)).fold(1, u32::max);
        let mut picture = RgbImage::new(area.width * scale, area.height * scale);
        for (part, mut pixels) in parts {
            let width = part.width * scale;
            let height = part.height * scale;
            if pixels.dimensions() != (width, height) {
                pixels = imageops::resize(&pixels, width, height, FilterType::Nearest);
            }
            let x = part.x.abs_diff(area.x) * scale;
            let y = part.y.abs_diff(area.y) * scale;
            imageops::replace(&mut picture, &pixels, x.into(), y.into());
        }
        Ok(picture)
    }

    fn capture_window(&mut self, window: &Window) -> Result<RgbImage> {
        os::check_capture()?;
        ensure!(!window.is_hidden, "The window is not on the screen. Bring it forward with `focus` first.");
        // On Windows, xcap's picture of a window is off by the width of its invisible border. The screen's is exact.
        if let Some(bounds) = window.bounds.filter(|_| cfg!(windows) && window.is_focused) {
            return self.capture(bounds);
        }
        let id = number(window)?;
        let found = xcap::Window::all()?.into_iter().find(|it| it.id().is_ok_and(|it| it == id));
        let pixels = found.context("The window has closed, or does not let itself be captured")?.capture_image();
        Ok(DynamicImage::from(pixels.context("Cannot capture the window")?).into_rgb8())
    }

    fn send(&mut self, input: Input) -> Result<()> {
        // Both systems drop forbidden input without a word. Letting go is tried whatever comes of it.
        let allowed = os::check_input().and_then(|()| os::check_receiver(input));
        if allowed.is_err() && !matches!(input, Input::Key(_, Stroke::Up) | Input::Button(_, Stroke::Up)) {
            return allowed;
        }
        let enigo = self.enigo()?;
        match input {
            Input::Key(keysym, stroke) if keys::needs_shift(keysym)? => {
                let shift = |stroke| Input::Key(Keysym::Shift_L, stroke);
                os::send(enigo, shift(Stroke::Down))?;
                let sent = os::send(enigo, Input::Key(keysym, stroke));
                os::send(enigo, shift(Stroke::Up)).and(sent)?;
            }
            _ => os::send(enigo, input)?,
        }
        allowed
    }

    fn pointer(&mut self) -> Option<Point> {
        os::pointer()
    }

    fn activate(&mut self, window: &Window) -> Result<()> {
        os::activate(window)
    }
}

fn monitors() -> Result<Vec<Monitor>> {
    Monitor::all().context("Cannot list the displays")
}

fn bounds(monitor: &Monitor) -> Result<Rect> {
    Ok(Rect { x: monitor.x()?, y: monitor.y()?, width: monitor.width()?, height: monitor.height()? })
}

/// The system's number for the window.
fn number(window: &Window) -> Result<u32> {
    window.id.parse().with_context(|| format!("{:?} is no window's id", window.id))
}

/// `RadioButton` becomes `radio button`.
fn spaced(name: &str) -> String {
    let words = name.char_indices().flat_map(|(at, letter)| {
        let starts_word = letter.is_uppercase() && name[..at].ends_with(char::is_lowercase);
        starts_word.then_some(' ').into_iter().chain(letter.to_lowercase())
    });
    words.collect()
}

fn parse_number(value: &str) -> Result<f64> {
    let number = value.trim().parse().ok().filter(|number: &f64| number.is_finite());
    number.with_context(|| format!("This control takes a number, and {value:?} is none"))
}
