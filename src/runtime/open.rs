//! Opening the session that the command line asks for.

use std::path::Path;

use anyhow::{Context, Result};

use super::Options;
use crate::hub::Events;
use crate::protocol::dialog::Choice;
use crate::protocol::event::Level;
use crate::session::{InUse, Session};

#[derive(Clone)]
pub enum Start {
    New,
    /// This terminal's session, or else the project's latest.
    Continue,
    /// A new session, with `/resume` open.
    Choose,
    /// By path, or by the start of an id.
    Resume(String),
    Fork(String),
}

pub(super) async fn open(options: &Options, events: &Events) -> Result<Session> {
    let Options { store, dirs, .. } = options;
    let session = match &options.start {
        Start::New | Start::Choose => return Session::new(store),
        Start::Continue => match &store.to_continue() {
            Some(path) => resume(options, events, path).await?,
            None => {
                events.notice(Level::Info, "There is no earlier session here, so this is a new one.");
                return Session::new(store);
            }
        },
        Start::Resume(wanted) => resume(options, events, &store.find(wanted, dirs)?).await?,
        Start::Fork(wanted) => Session::fork(store, &store.find(wanted, dirs)?)?,
    };
    warn_if_moved(&session, options, events);
    Ok(session)
}

pub(super) fn warn_if_moved(session: &Session, Options { dirs, .. }: &Options, events: &Events) {
    let began_in = &session.header().cwd;
    if began_in.is_dir() && began_in.canonicalize().ok() != dirs.cwd.canonicalize().ok() {
        let (there, here) = (began_in.display(), dirs.cwd.display());
        events.notice(Level::Warning, format!("This session began in {there}, and now works in {here}. See --cwd."));
    }
}

pub(super) async fn resume(options: &Options, events: &Events, path: &Path) -> Result<Session> {
    let (store, owned) = (options.store.clone(), path.to_owned());
    match tokio::task::spawn_blocking(move || Session::resume(&store, &owned)).await? {
        Err(error) if error.is::<InUse>() && wants_fork(events).await => {
            Session::fork(&options.store, path).context("The session cannot be forked")
        }
        opened => opened,
    }
}

async fn wants_fork(events: &Events) -> bool {
    let options = [Choice::new("Fork it", "continue in a copy"), Choice::new("Leave it", "")];
    events.confirm("This session is open in another omp.".into(), options, 0).await == Some(true)
}
