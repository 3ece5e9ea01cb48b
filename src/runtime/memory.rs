//! Where the project's memory meets a session: the opening note, and digesting in the background.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use super::{Host, Options};
use crate::config::keys;
use crate::conversation::message::Message;
use crate::memory::{Digest, Memory};
use crate::protocol::event::Level;
use crate::provider::Patience;

pub(super) fn opening_note(host: &Host, messages: &[Arc<Message>]) -> Option<Message> {
    let note = host.memory()?.opening_note(messages);
    note.inspect_err(|error| host.events.notice(Level::Warning, format!("{error:#}"))).ok()?
}

/// Dropping the handle abandons the work, which the next start takes up again.
pub(super) fn digest_in_background(host: &Arc<Host>) -> Option<AbortOnDropHandle<()>> {
    let (memory, host) = (host.memory().filter(|_| host.options.store.saves)?, host.clone());
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        if let Err(error) = digest(&host, memory).await {
            host.events.notice(Level::Warning, format!("Memory is not up to date. {error:#}"));
        }
    })))
}

async fn digest(host: &Host, memory: Arc<Memory>) -> Result<()> {
    let Options { store, settings, model, .. } = &host.options;
    let (store, own_settings) = (store.clone(), settings.clone());
    let Some(digest) = tokio::task::spawn_blocking(move || Digest::claim(memory, &store, &own_settings)).await?? else {
        return Ok(());
    };
    // Without the role, transcripts go where this run's prompts go, and not to some other provider that has a key.
    let has_role = settings.get(keys::MODEL_ROLES).contains_key("smol");
    let writer = host.registry().select(if has_role { Some("@smol") } else { model.as_deref() }).await?;
    digest.run(&writer, &Patience::from_settings(settings).brief()).await
}
