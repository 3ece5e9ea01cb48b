//! Small questions to a model beside the conversation.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Host;
use super::recorder::Recorder;
use crate::agent::History;
use crate::base::text;
use crate::config::keys;
use crate::conversation::message::{Message, Part, Reply, Usage};
use crate::conversation::thinking::ThinkingLevel;
use crate::provider::{self, Model, Patience, Request};
use crate::session::{Aside, Entry, Title};

const TITLER: &str = include_str!("title.md");
/// Of the first prompt, to write a title from.
const OPENING_BYTES: usize = 4000;

/// What `model` makes of a conversation, with its cost put down to the session. Dropping the future cancels it.
pub(super) async fn ask(
    host: &Host,
    recorder: &Recorder,
    model: &Model,
    system: &str,
    conversation: &str,
) -> Result<String> {
    let prompt = format!("<conversation>\n{conversation}\n</conversation>");
    let (messages, session_id) = (&[Arc::new(Message::user(vec![Part::text(prompt)]))], &recorder.session_id());
    let thinking = ThinkingLevel::Off;
    let request =
        Request { model, system, tools: &[], messages, thinking, session_id, max_tokens: None, allow_calls: true };
    let patience = Patience::from_settings(&host.options.settings).brief();
    let reply = complete(host, recorder, request, &patience).await;
    if reply.failed() {
        bail!(reply.error_message.unwrap_or_default());
    }
    ensure!(!reply.text().trim().is_empty(), "the answer came back empty");
    Ok(reply.text().trim().into())
}

pub(super) async fn complete(host: &Host, recorder: &Recorder, request: Request<'_>, patience: &Patience) -> Reply {
    let reply = provider::complete(request, patience, &CancellationToken::new(), &mut |_| {}).await.reply;
    if reply.usage != Usage::default() {
        host.budget.charge(reply.usage.cost.total);
        let receipt = Reply { content: Vec::new(), ..reply.clone() };
        recorder.session().stage(Entry::Aside(Aside::of(receipt)));
    }
    reply
}

/// Has the smol role improve on a title made from the first line. If it fails, that title stays.
pub(super) fn retitle(
    host: &Arc<Host>,
    recorder: &Arc<Recorder>,
    opening: &str,
) -> Option<AbortOnDropHandle<Result<()>>> {
    let has_role = host.options.settings.get(keys::MODEL_ROLES).get("smol").is_some_and(|it| !it.trim().is_empty());
    let (host, recorder, opening) = (host.clone(), recorder.clone(), text::head(opening, OPENING_BYTES).to_owned());
    // Whoever chose a model on this machine for titles meant the prompt not to travel for one.
    let may_travel = host.options.settings.get(keys::TITLE_MODEL) == "online";
    (has_role && may_travel && host.options.interactive).then(|| {
        AbortOnDropHandle::new(tokio::spawn(async move {
            let model = host.registry().select(Some("@smol")).await?.model;
            let answer = ask(&host, &recorder, &model, TITLER, &opening).await?;
            let line = answer.lines().next().unwrap_or_default();
            let title = Title::new(line.trim_matches(['"', '*', '#', '.', ' ']), false);
            if title.text.is_empty() || recorder.session().title().is_users {
                return Ok(());
            }
            recorder.append(Entry::Title(title))
        }))
    })
}
