//! What Windows needs beside xcap and enigo. Positions are physical pixels of the virtual desktop.

use ::enigo::Enigo;
use anyhow::{Context, Result, ensure};
use windows::Win32::Foundation::{HANDLE, HWND, POINT};
use windows::Win32::Security::{GetTokenInformation, TOKEN_ELEVATION, TOKEN_QUERY, TokenElevation};
use windows::Win32::System::StationsAndDesktops::{CloseDesktop, DESKTOP_READOBJECTS, OpenInputDesktop};
use windows::Win32::System::Threading::{OpenProcess, OpenProcessToken, PROCESS_QUERY_LIMITED_INFORMATION};
use windows::Win32::UI::HiDpi::{
    DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2, SetProcessDpiAwarenessContext, SetThreadDpiAwarenessContext,
};
use windows::Win32::UI::Input::KeyboardAndMouse::{
    GetKeyboardLayout, INPUT as Event, INPUT_0, INPUT_MOUSE, MOUSEEVENTF_ABSOLUTE, MOUSEEVENTF_MOVE,
    MOUSEEVENTF_VIRTUALDESK, MOUSEINPUT, SendInput, VkKeyScanExW,
};
use windows::Win32::UI::WindowsAndMessaging::{
    GetCursorPos, GetForegroundWindow, GetSystemMetrics, GetWindowThreadProcessId, IsIconic, SM_CXVIRTUALSCREEN,
    SM_CYVIRTUALSCREEN, SM_SWAPBUTTON, SM_XVIRTUALSCREEN, SM_YVIRTUALSCREEN, SW_RESTORE, SYSTEM_METRICS_INDEX,
    SetForegroundWindow, ShowWindowAsync, WindowFromPoint,
};
use windows::core::Owned;
use xcap::Monitor;

use crate::clients::desktop::enigo;
use crate::clients::desktop::geometry::{Point, Rect};
use crate::clients::desktop::platform::{Button, Input, Window};

pub const NAME: &str = "Windows";
pub const CAPTURE: &str = "GDI";
pub const INPUT: &str = "SendInput";

/// Without this, Windows scales some positions for us and not others.
pub fn prepare() -> Result<()> {
    // SAFETY: no memory is involved.
    let earlier = unsafe {
        // Fails if it was set before. UI Automation goes by the process, and all else by the thread.
        let _ = SetProcessDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2);
        SetThreadDpiAwarenessContext(DPI_AWARENESS_CONTEXT_PER_MONITOR_AWARE_V2)
    };
    ensure!(!earlier.0.is_null(), "Desktop control needs Windows 10, version 1703, or a later one.");
    Ok(())
}

pub fn check_capture() -> Result<()> {
    // SAFETY: the handle is closed once, and not used.
    unsafe {
        OpenInputDesktop(Default::default(), false, DESKTOP_READOBJECTS).and_then(|desktop| CloseDesktop(desktop))
    }
    .context("The desktop is locked, shows a security prompt, or is not this session's. Ask the user to return to it")
}

pub fn check_input() -> Result<()> {
    check_capture()
}

/// Windows keeps our input from a program with more rights, and still reports it as sent.
pub fn check_receiver(input: Input) -> Result<()> {
    if is_elevated(std::process::id()) == Some(true) {
        return Ok(());
    }
    let pointed = pointer().filter(|_| matches!(input, Input::Button(..) | Input::Scroll { .. }));
    // SAFETY: both only look a window up.
    let windows =
        unsafe { [Some(GetForegroundWindow()), pointed.map(|Point { x, y }| WindowFromPoint(POINT { x, y }))] };
    for window in windows.into_iter().flatten().filter(|window| !window.is_invalid()) {
        let mut process = 0;
        // SAFETY: only the id is written.
        unsafe { GetWindowThreadProcessId(window, Some(&mut process)) };
        ensure!(
            is_elevated(process) == Some(false),
            "The window runs as administrator or as another user, so Windows would drop the input. Ask the user to do it."
        );
    }
    Ok(())
}

/// `None` for a process that we may not even ask.
fn is_elevated(process: u32) -> Option<bool> {
    let mut token = Owned::<HANDLE>::default();
    let mut elevation = TOKEN_ELEVATION::default();
    let mut size = 0;
    let room = size_of_val(&elevation) as u32;
    // SAFETY: the new handles are ours alone, and the structure is the one that the class names.
    unsafe {
        let process = Owned::new(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, false, process).ok()?);
        OpenProcessToken(*process, TOKEN_QUERY, &mut *token).ok()?;
        GetTokenInformation(*token, TokenElevation, Some((&raw mut elevation).cast()), room, &mut size).ok()?;
    }
    Some(elevation.TokenIsElevated != 0)
}

/// The id is `DISPLAY1` or the like, which outlasts a restart as the monitor's handle does not.
pub fn display_names(monitor: &Monitor) -> Result<(String, String)> {
    Ok((monitor.name()?.trim_start_matches(['\\', '.']).into(), monitor.friendly_name()?))
}

pub fn windows() -> Result<Vec<Window>> {
    let describe = |window: &xcap::Window| -> Result<Window> {
        let is_hidden = window.is_minimized()?;
        let bounds = Rect { x: window.x()?, y: window.y()?, width: window.width()?, height: window.height()? };
        Ok(Window {
            id: window.id()?.to_string(),
            title: window.title().unwrap_or_default(),
            app: window.app_name().unwrap_or_default(),
            pid: window.pid().ok(),
            bounds: (!is_hidden).then_some(bounds),
            is_focused: window.is_focused()?,
            is_hidden,
        })
    };
    // One that fails has closed meanwhile.
    Ok(xcap::Window::all().context("Cannot list the windows")?.iter().flat_map(describe).collect())
}

pub fn handle(window: &Window) -> Result<HWND> {
    // A handle has 32 bits, and grows by its sign.
    Ok(HWND(super::number(window)?.cast_signed() as isize as _))
}

pub fn activate(window: &Window) -> Result<()> {
    let handle = handle(window)?;
    // Only the program that made the last input may move the focus, and an empty event counts.
    send_mouse(MOUSEINPUT::default())?;
    // SAFETY: a stale handle makes these fail, which the caller sees by the focus.
    unsafe {
        if IsIconic(handle).as_bool() {
            let _ = ShowWindowAsync(handle, SW_RESTORE);
        }
        let _ = SetForegroundWindow(handle);
    }
    Ok(())
}

pub fn pointer() -> Option<Point> {
    let mut point = POINT::default();
    // SAFETY: only the point is written.
    unsafe { GetCursorPos(&mut point) }.ok().map(|()| Point { x: point.x, y: point.y })
}

pub fn send(enigo: &mut Enigo, input: Input) -> Result<()> {
    match input {
        // Enigo's positions cover the primary display only.
        Input::Move(Point { x, y }) => send_mouse(MOUSEINPUT {
            dx: fraction(x, SM_XVIRTUALSCREEN, SM_CXVIRTUALSCREEN),
            dy: fraction(y, SM_YVIRTUALSCREEN, SM_CYVIRTUALSCREEN),
            dwFlags: MOUSEEVENTF_MOVE | MOUSEEVENTF_ABSOLUTE | MOUSEEVENTF_VIRTUALDESK,
            ..Default::default()
        }),
        // Events name the physical button, which a left-handed user has swapped.
        Input::Button(button @ (Button::Left | Button::Right), stroke) if metric(SM_SWAPBUTTON) != 0 => {
            let other = if button == Button::Left { Button::Right } else { Button::Left };
            enigo::send(enigo, Input::Button(other, stroke))
        }
        _ => enigo::send(enigo, input),
    }
}

/// The middle of a pixel, in 65,536ths of the virtual desktop.
fn fraction(pixel: i32, start: SYSTEM_METRICS_INDEX, length: SYSTEM_METRICS_INDEX) -> i32 {
    ((f64::from(pixel) - f64::from(metric(start)) + 0.5) * 65536.0 / f64::from(metric(length))) as i32
}

fn metric(index: SYSTEM_METRICS_INDEX) -> i32 {
    // SAFETY: no memory is involved.
    unsafe { GetSystemMetrics(index) }
}

fn send_mouse(mi: MOUSEINPUT) -> Result<()> {
    let event = Event { r#type: INPUT_MOUSE, Anonymous: INPUT_0 { mi } };
    // SAFETY: the size is the event's, and its type names the member that is set.
    let sent = unsafe { SendInput(&[event], size_of::<Event>() as i32) };
    ensure!(sent == 1, "Windows refused the input: {}", std::io::Error::last_os_error());
    Ok(())
}

/// The virtual key in the focused window's layout, and whether it takes Shift.
pub fn key_for(character: char) -> Option<(u16, bool)> {
    let unit = u16::try_from(character).ok()?;
    // SAFETY: these only look things up.
    let found = unsafe { VkKeyScanExW(unit, GetKeyboardLayout(GetWindowThreadProcessId(GetForegroundWindow(), None))) };
    match found.to_le_bytes() {
        [key, shift @ (0 | 1)] => Some((key.into(), shift == 1)),
        // Shortcuts go by the Latin letters, in a layout that types none too.
        _ if character.is_ascii_alphabetic() => Some((character.to_ascii_uppercase() as u16, character.is_uppercase())),
        _ => None,
    }
}
