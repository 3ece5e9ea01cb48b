//! Looking after a session that nobody watches: calling the user, and ending it once it has long been idle.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::listening::Listening;
use super::resumption::Resumption;
use super::state::Server;
use crate::commands::Caller;
use crate::config::keys;
use crate::features::notification;
use crate::protocol::greeting::State;

/// Returns when the session should end. It wakes only when something changes, so an idle session uses no processor.
pub async fn watch_until_long_idle(
    server: &Server,
    caller: &Caller,
    listening: &mut Listening,
    resumption: &mut Resumption,
) {
    let mut clients = server.events.changes();
    let mut activity = caller.services.activity.changes();
    let last_reply = || server.events.with_snapshot(|it| Some(it.last_reply()?.timestamp)).flatten();
    let mut known_reply = last_reply();
    let mut known_question = None;

    let mut idle_since = None;
    loop {
        listening.follow(server);
        resumption.update(server, caller).await;
        let summary = server.summary();
        let is_unattended = server.is_detached() && summary.attached == 0;
        let question = server.events.awaited().map(|(id, _)| id);
        let has_news = match summary.state {
            State::Waiting if is_unattended => known_question.replace(question) != Some(question),
            // A launcher that has yet to detach has not seen the answer.
            State::Idle if is_unattended || summary.attached > 0 => {
                std::mem::replace(&mut known_reply, last_reply()) != known_reply && known_reply.is_some()
            }
            _ => false,
        };
        if has_news && is_unattended {
            notification::send(&caller.services, &summary);
        }

        let limit = Duration::from_secs(caller.services.options.settings.get(keys::IDLE_EXIT));
        let may_end =
            is_unattended && !limit.is_zero() && server.events.clients().is_empty() && server.has_nothing_to_do();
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
