//! Looking after a session that nobody watches: calling the user, and ending it once it has long been idle.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::listening::Listening;
use super::state::Server;
use crate::commands::Caller;
use crate::config::keys;
use crate::features::notification;
use crate::protocol::event::{Level, Status};
use crate::protocol::greeting::{State, Summary};
use crate::transport::Detachment;

/// Returns when the session should end. It wakes only when something changes, so an idle session uses no processor.
pub async fn tend(server: &Server, caller: &Caller, listening: &mut Listening) {
    let mut clients = server.events.changes();
    let mut activity = caller.services.activity.changes();
    let last_reply = || server.events.with_snapshot(|it| Some(it.last_reply()?.timestamp)).flatten();
    let mut known_reply = last_reply();
    let mut known_question = None;
    let mut remembered = None;
    let mut idle_since = None;
    loop {
        listening.follow(server);
        let summary = server.summary();
        let restrictions = |it: &Status| (it.session_id.clone(), it.approval.clone(), it.sandbox.clone());
        let to_remember = server.events.with_snapshot(|it| it.status().map(restrictions)).flatten();
        if server.is_detached() && remembered != to_remember {
            remembered = to_remember;
            remember(server, caller);
        }
        let is_unattended = server.is_detached() && summary.attached == 0;
        let question = server.events.awaited().map(|(id, _)| id);
        let has_news = match summary.state {
            State::Waiting if is_unattended => known_question.replace(question) != Some(question),
            // A launcher that has yet to detach has not seen the answer.
            State::Idle if is_unattended || summary.attached > 0 => {
                std::mem::replace(&mut known_reply, last_reply()) != known_reply
            }
            _ => false,
        };
        if has_news && is_unattended {
            notification::send(&caller.services, &summary);
        }

        let limit = Duration::from_secs(caller.services.options.settings.get(keys::IDLE_EXIT));
        let may_end = is_unattended
            && summary.state == State::Idle
            && !limit.is_zero()
            && server.events.clients().is_empty()
            && !caller.agent().builtins.shell.has_running_jobs()
            && server.events.unclaimed().is_empty();
        idle_since = may_end.then(|| idle_since.unwrap_or_else(Instant::now));
        let long_idle = async {
            match idle_since {
                Some(since) => sleep_until(since + limit).await,
                None => pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = clients.changed() => {}
            _ = activity.changed() => {}
            () = long_idle => return,
        }
    }
}

/// Notes how a detached session is to be resumed. It must not come back with fewer restrictions than it had.
pub fn remember(server: &Server, caller: &Caller) {
    let options = &caller.services.options;
    let Some(journal) = caller.agent().recorder.file().filter(|_| server.is_detached()) else { return };
    let settings = &options.settings;
    let mut flags = options.flags_to_resume.clone();
    if settings.is_pinned(keys::APPROVAL_MODE.into()) {
        flags.push(format!("--approval-mode={}", settings.get(keys::APPROVAL_MODE).name()));
    }
    if settings.is_pinned(keys::SANDBOX_MODE.into()) {
        flags.push(format!("--sandbox={}", settings.get(keys::SANDBOX_MODE).name()));
    }
    let summary = Summary { state: State::Ended, activity: String::new(), attached: 0, pid: None, ..server.summary() };
    if let Err(error) = (Detachment { journal: journal.into(), flags, summary }).save(&options.dirs) {
        caller
            .events
            .notice(Level::Warning, format!("If this session ends, it is resumed without its flags. {error:#}"));
    }
}
