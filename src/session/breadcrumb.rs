//! Which session a terminal last had, so that `-c` in each of several terminals continues its own.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Session, Store};
use crate::base::dirs::variable;
use crate::base::files;

/// Follows the folder and the journal's path if the session was begun on purpose and has no file yet.
const FRESH: &str = "fresh";

impl Store {
    /// What `-c` continues: this terminal's session if it was in this folder, else the latest.
    pub fn to_continue(&self) -> Option<PathBuf> {
        let crumb = self.breadcrumb().and_then(|path| files::read_text(&path).ok()?).unwrap_or_default();
        let is_here = |cwd: &str| Path::new(cwd).canonicalize().ok() == self.cwd.canonicalize().ok();
        let is_in_store = |path: &str| {
            Path::new(path).starts_with(if self.folder.starts_with(&self.root) { &self.root } else { &self.folder })
        };
        if let [cwd, path, rest @ ..] = &crumb.lines().collect::<Vec<_>>()[..]
            && is_here(cwd)
            && is_in_store(path)
        {
            if Path::new(path).is_file() {
                return Some(path.into());
            } else if rest.contains(&FRESH) {
                return None;
            }
        }
        self.recent().next()
    }

    fn breadcrumb(&self) -> Option<PathBuf> {
        let name = self.terminal.clone().or_else(own_terminal)?;
        Some(self.agent.join("terminal-sessions").join(name.replace(std::path::is_separator, "-")))
    }
}

impl Session {
    /// A failure only sends `-c` to the latest session, so it is not reported.
    pub fn leave_breadcrumb(&self) {
        let (Some(crumb), Some(path)) = (self.store.breadcrumb(), self.path().filter(|_| self.store.saves)) else {
            return;
        };
        let fresh = if self.has_begun() { String::new() } else { format!("{FRESH}\n") };
        let content = format!("{}\n{}\n{fresh}", self.store.cwd.display(), path.display());
        let _ =
            fs::create_dir_all(crumb.parent().expect("it is in a folder")).and_then(|()| fs::write(&crumb, content));
    }
}

/// The name of the terminal that this process runs in.
pub fn own_terminal() -> Option<String> {
    let device = device().map(|path| path.trim_start_matches("/dev/").to_owned());
    device.or_else(|| Some(format!("tmux-{}", variable("TMUX_PANE")?)))
}

/// The path of the terminal on standard input.
#[cfg(unix)]
fn device() -> Option<String> {
    let mut name = [0u8; 256];
    // SAFETY: the pointer and the length are those of one live buffer.
    let status = unsafe { libc::ttyname_r(libc::STDIN_FILENO, name.as_mut_ptr().cast(), name.len()) };
    let name = std::ffi::CStr::from_bytes_until_nul(&name).ok().filter(|_| status == 0)?;
    Some(name.to_str().ok()?.into())
}

#[cfg(not(unix))]
fn device() -> Option<String> {
    None
}
