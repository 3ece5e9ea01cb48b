//! Which of a session's events go into the log. None of these holds the conversation.

use crate::protocol::event::{Event, Level, RequestError};

pub fn record(event: &Event) {
    match event {
        Event::Notice(Level::Warning, text) => tracing::warn!("{text}"),
        Event::Notice(Level::Error, text) | Event::Reply(_, Err(RequestError::Failed(text))) => {
            tracing::error!("{text}")
        }
        Event::ExtensionFailed(fault) => {
            tracing::warn!(path = fault.extension_path, event = fault.event, reason = fault.error, "extension failed");
        }
        Event::MaintenanceStart(pass) => tracing::info!(method = pass.method, cause = pass.cause, "compaction started"),
        Event::MaintenanceEnd { changed } => tracing::info!(changed, "compaction ended"),
        _ => {}
    }
}
