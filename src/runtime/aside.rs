//! Small questions to a model beside the conversation.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::recorder::Recorder;
use super::services::Services;
use crate::agent::History;
use crate::conversation::message::{Message, Part, Reply, Usage};
use crate::conversation::thinking::ThinkingLevel;
use crate::provider::{self, Model, Patience, Request};
use crate::session::{Aside, Entry};

/// What `model` makes of a conversation, with its cost put down to the session. Dropping the future cancels it.
pub async fn ask(
    services: &Services,
    recorder: &Recorder,
    model: &Model,
    system: &str,
    conversation: &str,
) -> Result<String> {
    let prompt = format!("<conversation>\n{conversation}\n</conversation>");
    let messages = &[Arc::new(Message::user(vec![Part::text(prompt)]))];
    let session_id = &recorder.session_id();
    let thinking = ThinkingLevel::Off;
    let request =
        Request { model, system, tools: &[], messages, thinking, session_id, max_tokens: None, allow_calls: true };
    let patience = Patience::from_settings(&services.options.settings).brief();
    let reply = complete(services, recorder, request, &patience).await;
    if reply.failed() {
        bail!(reply.error_message.unwrap_or_default());
    }
    ensure!(!reply.text().trim().is_empty(), "the answer came back empty");
    Ok(reply.text().trim().into())
}

pub async fn complete(services: &Services, recorder: &Recorder, request: Request<'_>, patience: &Patience) -> Reply {
    let reply = provider::complete(request, patience, &CancellationToken::new(), &mut |_| {}).await.reply;
    charge(services, recorder, &reply);
    reply
}

/// Puts a reply's cost down to the session, without its words.
pub fn charge(services: &Services, recorder: &Recorder, reply: &Reply) {
    if reply.usage != Usage::default() {
        services.spending.charge(reply.usage.cost.total);
        let receipt = Reply { content: Vec::new(), ..reply.clone() };
        recorder.session().stage(Entry::Aside(Aside::of(receipt)));
    }
}
