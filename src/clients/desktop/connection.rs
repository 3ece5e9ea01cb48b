//! One connection to the desktop, with what the model has seen of it so far.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::elements::Refs;
use super::input::Held;
use super::platform::{Accessibility, Platform, Window};
use super::screenshot::{Seen, Target};
use super::system;
use crate::base::text::head;

pub(super) const INTERRUPTED: &str = "Interrupted by the user";
const POLL: Duration = Duration::from_millis(25);

/// An open connection to the desktop's input, screen, clipboard and accessibility tree. It lives on the thread of
/// [`super::Desktop`], and remembers the screenshots and controls that the model has been shown, so that later actions
/// can refer to them.
pub struct DesktopConnection {
    pub(super) platform: Box<dyn Platform>,
    accessibility: Option<Box<dyn Accessibility>>,
    /// Kept, since on Linux we must serve what we have copied.
    clipboard: Option<arboard::Clipboard>,
    pub(super) seen: HashMap<Target, Seen>,
    pub(super) refs: Refs,
    pub(super) held: Vec<Held>,
    pub(super) cancel: CancellationToken,
}

impl DesktopConnection {
    pub(super) fn open() -> Result<Self> {
        Ok(Self::on(system::platform()?, None))
    }

    pub(super) fn on(platform: Box<dyn Platform>, accessibility: Option<Box<dyn Accessibility>>) -> Self {
        let (seen, refs, held, cancel) = Default::default();
        Self { platform, accessibility, clipboard: None, seen, refs, held, cancel }
    }

    pub(super) fn accessibility(&mut self) -> Result<&mut dyn Accessibility> {
        let accessibility = self.accessibility.take().map_or_else(system::accessibility, Ok)?;
        Ok(&mut **self.accessibility.insert(accessibility))
    }

    /// Each capability by name, with how it works or why it does not.
    pub fn probe(&mut self) -> Vec<(&'static str, Result<String>)> {
        let accessibility = self.accessibility().and_then(|accessibility| accessibility.probe());
        let background = match accessibility {
            Ok(_) => Ok("pressing controls and filling fields, through accessibility".into()),
            Err(_) => Err(anyhow::anyhow!("it needs accessibility")),
        };
        vec![
            ("Back end", Ok(self.platform.name().into())),
            ("Capture", self.platform.probe_capture()),
            ("Input", self.platform.probe_input()),
            ("Accessibility", accessibility),
            ("Background input", background),
            ("Displays", self.list_displays().map(|lines| lines.replace('\n', "; "))),
        ]
    }

    pub fn list_displays(&mut self) -> Result<String> {
        let line = |display: super::platform::Display| {
            let name = if display.name == display.id { String::new() } else { format!(" {:?}", display.name) };
            format!("{}{name} {}{}", display.id, display.bounds, if display.is_primary { " (primary)" } else { "" })
        };
        Ok(self.platform.displays()?.into_iter().map(line).collect::<Vec<_>>().join("\n"))
    }

    pub fn list_windows(&mut self) -> Result<String> {
        let windows = self.windows()?;
        Ok(if windows.is_empty() { "No windows are open.".into() } else { listed(&windows) })
    }

    pub(super) fn windows(&mut self) -> Result<Vec<Window>> {
        match self.platform.windows()? {
            Some(windows) => Ok(windows),
            None => self.accessibility()?.windows(),
        }
    }

    pub(super) fn focused_window(&mut self) -> Option<Window> {
        self.windows().ok()?.into_iter().find(|window| window.is_focused)
    }

    /// By its id, its whole title, or a part of its title or program that no other window has.
    pub(super) fn window(&mut self, wanted: &str) -> Result<Window> {
        let windows = self.windows()?;
        let lower = wanted.to_lowercase();
        let tests: [&dyn Fn(&Window) -> bool; 3] =
            [&|window| window.id == wanted, &|window| window.title.to_lowercase() == lower, &|window| {
                [&window.title, &window.app].iter().any(|name| name.to_lowercase().contains(&lower))
            }];
        for test in tests {
            match &windows.iter().filter(|window| test(window)).cloned().collect::<Vec<_>>()[..] {
                [] => {}
                [window] => return Ok(window.clone()),
                several => bail!("Several windows match {wanted:?}. Give the id of one:\n{}", listed(several)),
            }
        }
        ensure!(!windows.is_empty(), "No window matches {wanted:?}: none is open.");
        bail!("No window matches {wanted:?}. These are open:\n{}", listed(&windows))
    }

    pub fn read_clipboard(&mut self) -> Result<Option<String>> {
        match self.clipboard()?.get_text() {
            Err(arboard::Error::ContentNotAvailable) => Ok(None),
            text => Ok(Some(text.context("Cannot read the clipboard")?)),
        }
    }

    pub fn write_clipboard(&mut self, text: &str) -> Result<()> {
        self.clipboard()?.set_text(text).context("Cannot write the clipboard")
    }

    fn clipboard(&mut self) -> Result<&mut arboard::Clipboard> {
        let clipboard = self.clipboard.take().map_or_else(arboard::Clipboard::new, Ok);
        Ok(self.clipboard.insert(clipboard.context("Cannot reach the clipboard")?))
    }

    pub(super) fn check_cancel(&self) -> Result<()> {
        ensure!(!self.cancel.is_cancelled(), INTERRUPTED);
        Ok(())
    }

    pub fn pause(&self, time: Duration) -> Result<()> {
        let end = Instant::now() + time;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            self.check_cancel()?;
            std::thread::sleep(left.min(POLL));
        }
        Ok(())
    }

    /// Tries until it works. The error is that of the last try.
    pub(super) fn retry<T>(&mut self, time: Duration, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let end = Instant::now() + time;
        loop {
            match attempt(self) {
                Err(_) if Instant::now() < end => self.pause(POLL)?,
                outcome => return outcome,
            }
        }
    }

    pub(super) fn finish(&mut self) {
        self.let_go();
        self.platform.finish();
    }
}

impl Drop for DesktopConnection {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Window {
    pub(super) fn label(&self) -> String {
        format!("window {} {:?}", self.id, head(&self.title, 120))
    }
}

fn listed(windows: &[Window]) -> String {
    let line = |window: &Window| {
        let bounds = window.bounds.map(|bounds| format!(" {bounds}")).unwrap_or_default();
        let state = if window.is_focused {
            " (focused)"
        } else if window.is_hidden {
            " (hidden)"
        } else {
            ""
        };
        format!("{} {:?} {}{bounds}{state}", window.id, head(&window.title, 120), window.app)
    };
    windows.iter().map(line).collect::<Vec<_>>().join("\n")
}
