//! Input through enigo.

use ::enigo::{Axis, Coordinate, Direction, Enigo, Keyboard, Mouse, Settings};
use anyhow::{Context, Result};

#[cfg(not(target_os = "linux"))]
use super::native::keys::key;
use super::platform::{Button, Input, Stroke};

pub fn connect() -> Result<Enigo> {
    let settings = Settings { open_prompt_to_get_permissions: false, ..Settings::default() };
    Enigo::new(&settings).context("The desktop takes no input from omp")
}

pub fn send(enigo: &mut Enigo, input: Input) -> Result<()> {
    match input {
        Input::Move(point) => enigo.move_mouse(point.x, point.y, Coordinate::Abs)?,
        Input::Button(button, stroke) => enigo.button(mouse_button(button), direction(stroke))?,
        Input::Scroll { dx, dy } => {
            for (notches, axis) in [(dx, Axis::Horizontal), (dy, Axis::Vertical)].into_iter().filter(|it| it.0 != 0) {
                enigo.scroll(notches, axis)?;
            }
        }
        Input::Key(keysym, stroke) => enigo.key(key(keysym)?, direction(stroke))?,
        Input::Text(text) => enigo.text(text)?,
    }
    Ok(())
}

fn direction(stroke: Stroke) -> Direction {
    match stroke {
        Stroke::Down => Direction::Press,
        Stroke::Up => Direction::Release,
    }
}

fn mouse_button(button: Button) -> ::enigo::Button {
    match button {
        Button::Left => ::enigo::Button::Left,
        Button::Middle => ::enigo::Button::Middle,
        Button::Right => ::enigo::Button::Right,
    }
}

#[cfg(target_os = "linux")]
fn key(keysym: xkeysym::Keysym) -> Result<::enigo::Key> {
    Ok(::enigo::Key::Other(keysym.raw()))
}
