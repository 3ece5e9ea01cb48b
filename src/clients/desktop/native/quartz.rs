//! What macOS needs beside xcap and enigo. Positions are points from the main display's top left corner.

use ::enigo::Enigo;
use anyhow::{Context, Result, ensure};
use objc2_core_foundation::{
    CFArray, CFBoolean, CFDictionary, CFNumber, CFRetained, CFString, CFType, CGRect, ConcreteType,
};
use objc2_core_graphics::{
    CGEvent, CGEventFlags, CGPreflightScreenCaptureAccess, CGRectMakeWithDictionaryRepresentation,
    CGSessionCopyCurrentDictionary, CGWindowListCopyWindowInfo, CGWindowListOption,
};
use xcap::Monitor;

use super::ax;
pub use super::ax::activate;
use crate::clients::desktop::enigo;
use crate::clients::desktop::geometry::{Point, Rect};
use crate::clients::desktop::platform::{Input, Window};

pub const NAME: &str = "macOS";
pub const CAPTURE: &str = "Quartz, with the Screen Recording permission";
pub const INPUT: &str = "Quartz events, with the Accessibility permission";

/// Ordinary windows, floating panels and dialogs. Above them are the Dock and the menu bar.
const WINDOW_LAYERS: std::ops::Range<i64> = 0..20;

type Record = CFDictionary<CFString, CFType>;

pub fn prepare() -> Result<()> {
    session().map(|_| ax::limit_waiting())
}

fn session() -> Result<CFRetained<Record>> {
    let session =
        CGSessionCopyCurrentDictionary().context("There is no desktop here. Start omp in a graphical session")?;
    // SAFETY: its keys are strings.
    Ok(unsafe { CFRetained::cast_unchecked(session) })
}

fn check_unlocked() -> Result<()> {
    let is_locked = field::<CFBoolean>(&*session()?, "CGSSessionScreenIsLocked").is_some_and(|it| it.as_bool());
    ensure!(!is_locked, "The screen is locked. Ask the user to unlock it.");
    Ok(())
}

/// Without the permission, a capture would prompt for it and show only the wallpaper.
pub fn check_capture() -> Result<()> {
    ensure!(CGPreflightScreenCaptureAccess(), not_granted("Screen Recording"));
    check_unlocked()
}

pub fn check_input() -> Result<()> {
    ax::check_permission().and_then(|()| check_unlocked())
}

/// The permission holds for every program alike.
pub fn check_receiver(_: Input) -> Result<()> {
    Ok(())
}

pub fn not_granted(permission: &str) -> String {
    format!(
        "macOS has not granted {permission}. Ask the user to allow it for the terminal that runs omp, \
         in System Settings > Privacy & Security, and then to quit and reopen that terminal."
    )
}

/// Not the friendly name, which only the main thread may ask for.
pub fn display_names(monitor: &Monitor) -> Result<(String, String)> {
    let name = if monitor.is_builtin()? { "Built-in".into() } else { monitor.name()? };
    Ok((monitor.id()?.to_string(), name))
}

/// Xcap's list is empty without Screen Recording, where this one only lacks the titles.
pub fn windows() -> Result<Vec<Window>> {
    let mut windows = listed(CGWindowListOption::OptionOnScreenOnly)?;
    let focused = ax::focused_window(windows.iter().filter_map(|window| window.pid)).map(|id| id.to_string());
    for window in &mut windows {
        window.is_focused = Some(&window.id) == focused.as_ref();
    }
    // Only the first list is in order. This one also holds many nameless windows that are never shown.
    let others = listed(CGWindowListOption::OptionAll)?;
    windows.extend(others.into_iter().filter(|window| window.is_hidden && !window.title.is_empty()));
    Ok(windows)
}

fn listed(which: CGWindowListOption) -> Result<Vec<Window>> {
    let records = CGWindowListCopyWindowInfo(which | CGWindowListOption::ExcludeDesktopElements, 0);
    // SAFETY: it is a list of dictionaries whose keys are strings.
    let records: CFRetained<CFArray<Record>> =
        unsafe { CFRetained::cast_unchecked(records.context("Cannot list the windows")?) };
    Ok(records.iter().filter_map(|record| window(&record)).collect())
}

fn window(record: &Record) -> Option<Window> {
    let number = |key| field::<CFNumber>(record, key)?.as_i64();
    let text = |key| field::<CFString>(record, key).map(|text| text.to_string()).unwrap_or_default();
    number("kCGWindowLayer").filter(|layer| WINDOW_LAYERS.contains(layer))?;
    // One that cannot be seen covers nothing.
    field::<CFNumber>(record, "kCGWindowAlpha")?.as_f64().filter(|&alpha| alpha > 0.0)?;
    let place = field::<CFDictionary>(record, "kCGWindowBounds")?;
    let mut bounds = CGRect::default();
    // SAFETY: the dictionary is a rectangle's, and only `bounds` is written.
    unsafe { CGRectMakeWithDictionaryRepresentation(Some(&place), &mut bounds) };
    Some(Window {
        id: number("kCGWindowNumber")?.to_string(),
        title: text("kCGWindowName"),
        app: text("kCGWindowOwnerName"),
        pid: number("kCGWindowOwnerPID").and_then(|pid| pid.try_into().ok()),
        bounds: Some(rect(bounds)?),
        is_focused: false,
        is_hidden: !field::<CFBoolean>(record, "kCGWindowIsOnscreen").is_some_and(|it| it.as_bool()),
    })
}

fn field<T: ConcreteType>(record: &Record, key: &'static str) -> Option<CFRetained<T>> {
    record.get(&CFString::from_static_str(key))?.downcast().ok()
}

/// `None` if it is empty.
pub fn rect(CGRect { origin, size }: CGRect) -> Option<Rect> {
    let width = size.width.round() as u32;
    let height = size.height.round() as u32;
    (width > 0 && height > 0).then_some(Rect { x: origin.x.round() as i32, y: origin.y.round() as i32, width, height })
}

pub fn pointer() -> Option<Point> {
    let place = CGEvent::location(Some(&*CGEvent::new(None)?));
    Some(Point { x: place.x.floor() as i32, y: place.y.floor() as i32 })
}

pub fn send(enigo: &mut Enigo, input: Input) -> Result<()> {
    let Input::Text(text) = input else { return enigo::send(enigo, input) };
    // An event is cut at 20 UTF-16 units, and some programs read only its first character.
    text.split_inclusive(|_| true).try_for_each(|character| enigo::send(enigo, Input::Text(character)))
}

/// The key code in the current layout, and whether it takes Shift.
pub fn key_for(character: char) -> Option<(u16, bool)> {
    let plain = character.to_lowercase().next()?;
    // The main block, without the number pad.
    let find = |flags| (0..=50).find(|&code| typed_by(code, flags) == Some(plain));
    // With Command, a layout that types no Latin letters gives those that shortcuts go by.
    match find(CGEventFlags::empty()).or_else(|| find(CGEventFlags::MaskCommand)) {
        Some(code) => Some((code, plain != character)),
        None => Some((find(CGEventFlags::MaskShift)?, true)),
    }
}

/// Call it on the main thread. A process's first keyboard event reads the layout, which can be fatal on any other.
pub fn load_layout() {
    drop(CGEvent::new_keyboard_event(None, 0, true));
}

/// Asks an event that is never posted. The layout itself may be read only on the main thread.
fn typed_by(code: u16, flags: CGEventFlags) -> Option<char> {
    let event = CGEvent::new_keyboard_event(None, code, true)?;
    CGEvent::set_flags(Some(&event), flags);
    let mut units = [0; 2];
    let mut length = 0;
    // SAFETY: the buffer has room for two units.
    unsafe { CGEvent::keyboard_get_unicode_string(Some(&event), 2, &mut length, units.as_mut_ptr()) };
    char::from_u32(units[0].into()).filter(|_| length == 1)
}
