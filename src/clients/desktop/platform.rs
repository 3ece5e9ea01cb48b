//! What each system provides. Every call blocks, and all are made on the desktop's own thread, inside the async
//! runtime's context. Positions are in the system's own desktop coordinates, which may be negative.

use anyhow::Result;
use image::RgbImage;
use xkeysym::Keysym;

use super::geometry::{Point, Rect};

pub trait Platform {
    fn name(&self) -> &'static str;

    /// Finds out by trying, but never sends input or asks the user for a permission. The text says how it works.
    fn probe_capture(&mut self) -> Result<String>;
    fn probe_input(&mut self) -> Result<String>;

    fn displays(&mut self) -> Result<Vec<Display>>;

    /// Front to back. `None` where the system keeps that to itself, which leaves it to accessibility.
    fn windows(&mut self) -> Result<Option<Vec<Window>>>;

    /// A part of the desktop, at any number of pixels to the unit. What no display shows is black.
    fn capture(&mut self, area: Rect) -> Result<RgbImage>;

    /// The picture covers the window's bounds.
    fn capture_window(&mut self, window: &Window) -> Result<RgbImage>;

    /// Moves the real pointer, or types at the real focus. Returns once the system has taken the event.
    fn send(&mut self, input: Input) -> Result<()>;

    /// Puts back whatever [`Self::send`] changed about the keyboard. Called after each action.
    fn finish(&mut self) {}

    /// `None` where the system does not tell.
    fn pointer(&mut self) -> Option<Point>;

    /// Asks for the window to be raised and focused. The caller checks that it was.
    fn activate(&mut self, window: &Window) -> Result<()>;
}

pub trait Accessibility {
    /// Where [`Platform::windows`] has no answer.
    fn windows(&mut self) -> Result<Vec<Window>>;

    /// Finds out by trying. The text says how it works.
    fn probe(&mut self) -> Result<String>;

    fn root(&mut self, window: &Window) -> Result<Handle>;

    /// Fails once the element is gone.
    fn describe(&mut self, element: Handle) -> Result<Element>;

    /// The first `most` of them.
    fn children(&mut self, element: Handle, most: usize) -> Result<Vec<Handle>>;

    /// Does the element's default action.
    fn press(&mut self, element: Handle) -> Result<()>;

    /// Replaces a field's text, or sets a slider's number. The caller reads it back.
    fn set_value(&mut self, element: Handle, value: &str) -> Result<()>;

    /// Types at the caret of a field, in place of what is selected. The caller reads it back.
    fn insert(&mut self, element: Handle, text: &str) -> Result<()>;

    fn focus(&mut self, element: Handle) -> Result<()>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Display {
    /// What `computer.display` takes.
    pub id: String,
    pub name: String,
    pub bounds: Rect,
    pub is_primary: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    pub id: String,
    pub title: String,
    pub app: String,
    pub pid: Option<u32>,
    /// `None` where the system does not tell.
    pub bounds: Option<Rect>,
    pub is_focused: bool,
    /// Minimised, or on another workspace.
    pub is_hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input<'a> {
    Move(Point),
    Button(Button, Stroke),
    /// Notches of the wheel; positive is right and down.
    Scroll {
        dx: i32,
        dy: i32,
    },
    Key(Keysym, Stroke),
    /// A few characters, none of them a control. They arrive as they are on any layout, or this fails.
    Text(&'a str),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Button {
    #[default]
    Left,
    Middle,
    Right,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stroke {
    Down,
    Up,
}

/// Stands for one element for as long as the back end lives. The same element always gets the same handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Element {
    /// Lower case, in the system's words: `check box`.
    pub role: String,
    pub name: String,
    /// `None` for a password, as for an element without one.
    pub value: Option<String>,
    /// `None` where the system does not tell.
    pub bounds: Option<Rect>,
    /// Not shown at all, and neither are its children.
    pub is_hidden: bool,
    pub is_disabled: bool,
    pub is_focused: bool,
    pub is_editable: bool,
    /// Checked, selected or pressed in.
    pub is_on: bool,
    pub can_press: bool,
}
