//! `--export SESSION [OUTPUT]`: a saved session as an HTML page or Markdown.

use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::export::{self, Format};
use crate::frontends::stdio::{remark, say};
use crate::protocol::event::Level;
use crate::secrets;
use crate::session::{Session, Store};

pub fn run(wanted: &str, output: &[String], dirs: &Dirs, store: &Store, settings: &Settings) -> Result<ExitCode> {
    ensure!(output.len() <= 1, "--export takes a session and at most one file to write");
    let mut session = Session::peek(store, &store.find(wanted, dirs)?)?;
    for cwd in [&dirs.cwd, &session.header().cwd] {
        let there = Dirs { cwd: cwd.clone(), ..dirs.clone() };
        secrets::gather(&there, settings)?;
        secrets::learn_project(&there);
    }
    for warning in session.take_warnings().iter() {
        remark(Level::Warning, warning);
    }
    let messages = session.positions().into_iter().filter_map(|position| session.shown_at(position));
    let target = output.first().map(String::as_str);
    let path = export::save(target, Format::of(target), dirs, session.header(), messages)?;
    say(&format!("Exported to: {}", path.display()))?;
    Ok(ExitCode::SUCCESS)
}
