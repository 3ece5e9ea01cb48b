//! Opening the session that the command line asks for.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

use super::options::{Options, Start};
use crate::hub::Events;
use crate::protocol::choice::Choice;
use crate::protocol::dialog::{Answer, Question};
use crate::protocol::event::Level;
use crate::protocol::greeting::State;
use crate::session::{InUse, Session};
use crate::transport;

/// How long a session that is closing may keep its journal from the next.
const TIME_TO_END: Duration = Duration::from_secs(15);
/// The same for an omp that does not say what it is doing, which may be one that has just been killed.
const TIME_TO_DIE: Duration = Duration::from_millis(300);

/// Not a failure: the user has chosen to join the running session with this id.
#[derive(Debug, thiserror::Error)]
#[error("The session {0} is running. `omp attach {0}` joins it")]
pub struct AttachInstead(pub String);

pub async fn open(options: &Options, events: &Events) -> Result<Session> {
    let Options { store, dirs, .. } = options;
    let session = match &options.start {
        Start::New => return Session::new(store),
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

pub fn warn_if_moved(session: &Session, Options { dirs, .. }: &Options, events: &Events) {
    let began_in = &session.header().cwd;
    if began_in.is_dir() && began_in.canonicalize().ok() != dirs.cwd.canonicalize().ok() {
        let there = began_in.display();
        let here = dirs.cwd.display();
        events
            .for_everyone()
            .notice(Level::Warning, format!("This session began in {there}, and now works in {here}. See --cwd."));
    }
}

/// `events` leads to whoever asked for it. They are offered a choice if another omp has the session.
pub async fn resume(options: &Options, events: &Events, path: &Path) -> Result<Session> {
    let began = Instant::now();
    let mut patience = TIME_TO_DIE;
    let (in_use, running) = loop {
        let store = options.store.clone();
        let owned = path.to_owned();
        let in_use = match tokio::task::spawn_blocking(move || Session::resume(&store, &owned)).await? {
            Err(error) if error.is::<InUse>() => error,
            opened => return opened,
        };
        match transport::holder_of(&options.dirs, path).await {
            Some(summary) if summary.state == State::Ended => patience = TIME_TO_END,
            Some(summary) => break (in_use, Some(summary.id)),
            None => {}
        }
        if began.elapsed() > patience {
            break (in_use, None);
        }
        sleep(Duration::from_millis(20)).await;
    };
    let attachable = running.clone().filter(|_| options.has_own_process);
    let mut choices = vec![Choice::new("Fork it", "continue in a copy"), Choice::new("Leave it", "")];
    if attachable.is_some() {
        choices.insert(0, Choice::new("Attach to it", "join it where it runs"));
    }
    let fork = choices.len() - 2;
    let text = "This session is open in another omp.".into();
    let question = Question { text, options: choices, multi: false, open: false, recommended: Some(0) };
    match (events.ask(question).await, attachable, running) {
        (Some(Answer::Chosen(chosen)), _, _) if chosen == [fork] => {
            Session::fork(&options.store, path).context("The session cannot be forked")
        }
        (Some(Answer::Chosen(chosen)), Some(id), _) if chosen == [0] => Err(AttachInstead(id).into()),
        (_, _, Some(id)) => bail!("{in_use}. `omp attach {id}` joins it, and `omp sessions send` gives it a prompt"),
        (_, _, None) => Err(in_use),
    }
}
