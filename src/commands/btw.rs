//! `/btw`: a question on the side. It extends the request that the provider has cached, and only its cost is kept.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::caller::Caller;
use super::panel;
use crate::agent::History;
use crate::conversation::message::{Message, ToolResult};
use crate::protocol::dialog::{Dialog, Document, Feed, Form};
use crate::protocol::event::Delta;
use crate::provider::{self, Patience, Progress, Request};
use crate::runtime::aside;

const INSTRUCTION: &str = include_str!("btw.md");
const WAITING: &str = "*Thinking…*";

pub(super) async fn run(caller: &Caller, question: &str) -> Result<()> {
    ensure!(!question.is_empty(), "Put a question after /btw.");
    let (so_far, mut changes) = watch::channel(String::new());
    // A task of its own, so that what has been paid for is counted even if nobody waits for it.
    let cancel = caller.control.closing.child_token();
    let mut answering = tokio::spawn(answer(caller.clone(), question.into(), so_far, cancel.clone()));
    let _stops_it = cancel.drop_guard();
    if !caller.client.has_terminal {
        panel::show(caller, answering.await??);
        return Ok(());
    }
    let title = format!("By the way: {question}");
    let document = Document { title, text: WAITING.into(), form: Form::Markdown, ..Document::default() };
    let mut panel = caller.events.open(Dialog::Read(document));
    loop {
        tokio::select! {
            _ = panel.next() => return Ok(()),
            Ok(()) = changes.changed() => panel.feed(Feed::Text(changes.borrow_and_update().clone())),
            answer = &mut answering => break panel.feed(Feed::Text(answer??)),
        }
    }
    panel.next().await;
    Ok(())
}

async fn answer(
    caller: Caller,
    question: String,
    so_far: watch::Sender<String>,
    cancel: CancellationToken,
) -> Result<String> {
    let agent = caller.agent();
    let setup = agent.ready().await?;
    let mut messages = with_running_calls(agent.recorder.messages());
    messages.push(Arc::new(Message::note("omp.btw", format!("{INSTRUCTION}\n{question}"))));
    let session_id = agent.recorder.session_id();
    let patience = Patience::from_settings(&caller.services.options.settings).brief();
    let mut show = |progress| match progress {
        Progress::Delta(Delta::Text { delta, .. }) => so_far.send_modify(|text| text.push_str(&delta)),
        Progress::Delta(_) => {}
        Progress::Retry(_) => so_far.send_modify(String::clear),
    };
    // Forbidding calls costs some providers' caches, so it is kept for a model that makes one anyway.
    for allow_calls in [true, false] {
        let request = Request {
            model: &setup.model,
            system: &setup.system,
            tools: setup.toolbox.declared(),
            messages: &messages,
            thinking: setup.thinking,
            session_id: &session_id,
            max_tokens: None,
            allow_calls,
        };
        let reply = provider::complete(request, &patience, &cancel, &mut show).await.reply;
        aside::charge(&caller.services, &agent.recorder, &reply);
        agent.recorder.show_totals();
        ensure!(!reply.failed(), "/btw got no answer: {}", reply.error_message.unwrap_or_default());
        if reply.calls().next().is_none() && !reply.text().trim().is_empty() {
            return Ok(reply.text());
        }
        so_far.send_modify(String::clear);
    }
    bail!("/btw got no answer: the model only wants to use its tools. Ask it as a prompt.")
}

/// A call without a result would be taken for one that was interrupted.
fn with_running_calls(mut messages: Vec<Arc<Message>>) -> Vec<Arc<Message>> {
    let results = || messages.iter().rev().map_while(|message| message.as_result());
    let answered: HashSet<_> = results().map(|result| &result.tool_call_id).collect();
    let reply = messages.iter().rev().nth(results().count()).and_then(|message| message.as_reply());
    let calls = reply.filter(|reply| !reply.failed()).into_iter().flat_map(|reply| reply.calls());
    let running = calls.filter(|call| !answered.contains(&call.id));
    let stand_in = |call| ToolResult { is_error: false, ..ToolResult::error(call, "Still running.") };
    let stand_ins: Vec<_> = running.map(|call| Arc::new(Message::ToolResult(stand_in(call)))).collect();
    messages.extend(stand_ins);
    messages
}
