//! Where the project's memory meets a session: the opening note, and digesting in the background.

use std::sync::Arc;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use crate::config::keys;
use crate::conversation::message::Message;
use crate::memory::{Digest, Memory};
use crate::protocol::event::Level;
use crate::provider::Patience;
use crate::runtime::{Options, Services};

pub fn opening_note(services: &Services, messages: &[Arc<Message>]) -> Option<Message> {
    let note = services.memory()?.opening_note(messages);
    note.inspect_err(|error| services.events.notice(Level::Warning, format!("{error:#}"))).ok()?
}

/// Dropping the handle abandons the work, which the next start takes up again.
pub fn digest_in_background(services: &Arc<Services>) -> Option<AbortOnDropHandle<()>> {
    let memory = services.memory().filter(|_| services.options.store.saves)?;
    let services = services.clone();
    Some(AbortOnDropHandle::new(tokio::spawn(async move {
        if let Err(error) = digest(&services, memory).await {
            services.events.notice(Level::Warning, format!("Memory is not up to date. {error:#}"));
        }
    })))
}

async fn digest(services: &Services, memory: Arc<Memory>) -> Result<()> {
    let Options { store, settings, model, .. } = &services.options;
    let store = store.clone();
    let own_settings = settings.clone();
    let Some(digest) = tokio::task::spawn_blocking(move || Digest::claim(memory, &store, &own_settings)).await?? else {
        return Ok(());
    };
    // Without the role, transcripts go where this run's prompts go, and not to some other provider that has a key.
    let has_role = settings.get(keys::MODEL_ROLES).contains_key("smol");
    let writer = services.registry().select(if has_role { Some("@smol") } else { model.as_deref() }).await?;
    digest.run(&writer, &Patience::from_settings(settings).brief()).await
}
