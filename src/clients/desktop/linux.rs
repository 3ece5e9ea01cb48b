//! The back ends of a Linux session.

use anyhow::{Context, Result};

use super::atspi::Atspi;
use super::platform::{Accessibility, Platform};
use super::wayland::Wayland;
use super::x11::X11;

pub fn platform() -> Result<Box<dyn Platform>> {
    // Xwayland sets DISPLAY too, but shows only its own windows.
    if variable("WAYLAND_DISPLAY").is_some() {
        return Ok(Box::<Wayland>::default());
    }
    let display = variable("DISPLAY").context(
        "There is no desktop here: DISPLAY is not set. Start omp inside a graphical session, or set DISPLAY",
    )?;
    Ok(Box::new(X11::connect(&display)?))
}

pub fn accessibility() -> Result<Box<dyn Accessibility>> {
    let has_positions = variable("WAYLAND_DISPLAY").is_none();
    Ok(Box::new(Atspi::connect(has_positions)?))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
