//! Gets one reply from a model: retries what may pass, and changes the request where it was refused.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::api::{Sent, ollama};
use super::assembler::Assembler;
use super::draft::Draft;
use super::exchange::exchange;
use super::exchange::record::Completion;
use super::fault::{Fault, Outlook};
use super::preferences::take_slot;
use super::retries::Retries;
use super::{Model, Patience, notices};
use crate::base::text::head;
use crate::conversation::cut_reply::CutReply;
use crate::conversation::message::{Cost, Message, Reply, StopReason, ToolSpec, Usage};
use crate::conversation::repair::Repair;
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::protocol::event::{Delta, Retry};

/// The most bytes of a provider's message that are passed on.
const MESSAGE_LIMIT: usize = 1000;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub model: &'a Model,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Arc<Message>],
    pub thinking: ThinkingLevel,
    /// Lets the provider send a session's requests to the same cache.
    pub session_id: &'a str,
    pub max_tokens: Option<u64>,
    /// False forbids calls but still declares the tools, which keeps the prefix.
    pub allow_calls: bool,
}

#[derive(Debug)]
pub enum Progress {
    Delta(Delta),
    Retry(Retry),
}

#[derive(Debug)]
pub struct Outcome {
    pub reply: Reply,
    /// Set when the reply's stop reason is `Error`.
    pub failure: Option<Failure>,
    /// The reply came only after these repairs, which later requests need too.
    pub repairs: Vec<Repair>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The request does not fit. `window` is the size that the provider named.
    Overflow {
        window: Option<u64>,
    },
    TooManyBytes,
    OutOfQuota,
    /// The provider refused a call that the model wrote, in these words. The model can put that right.
    BadCall(String),
    Other,
}

/// A failure or a cancellation is a reply too, with whatever text had arrived, also in an earlier attempt.
pub async fn complete(
    request: Request<'_>,
    patience: &Patience,
    cancel: &CancellationToken,
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Outcome {
    let mut cut = CutReply::default();
    let mut record = Completion::begin(request);
    let mut outcome =
        try_until_settled(request, patience, cancel, &mut |step| progress(record.note(step)), &mut cut).await;
    record.end(&outcome.reply);
    if outcome.reply.failed() {
        outcome.reply.content = cut.followed_by(outcome.reply.content);
    }
    outcome
}

/// Returns the last attempt, and offers the others to `cut`.
async fn try_until_settled(
    request: Request<'_>,
    patience: &Patience,
    cancel: &CancellationToken,
    progress: &mut (dyn FnMut(Progress) + Send),
    cut: &mut CutReply,
) -> Outcome {
    let model = request.model;
    let nothing = || Assembler::new(model, &mut |_| {}).abandon();
    let cancelled = || Fault::new(Outlook::Cancelled, "");
    let mut draft = match Draft::new(request) {
        Ok(draft) => draft,
        Err(fault) => return failed(nothing(), &fault, model, 0),
    };
    let mut retries = Retries::new(patience);
    loop {
        let prepared = &draft.prepared;
        let mut report = |delta| progress(Progress::Delta(delta));
        let mut reply = Assembler::new(model, &mut report);
        let attempt = async {
            let _slot = take_slot(model).await.map_err(|error| Fault::lasting(format!("{error:#}")))?;
            exchange(prepared.http(), prepared.decoder(), patience.timeouts(model), &mut reply).await
        };
        let mut fault = match cancel.run_until_cancelled(attempt).await {
            Some(Ok(())) => return succeeded(reply.finish(), draft, model).await,
            Some(Err(fault)) => ollama::explain(fault, &prepared.sent, model),
            None => cancelled(),
        };
        let has_begun = reply.size() > 0;
        let reply = reply.abandon();
        // Where no call may run, there is no turn in which the model could be told of a bad one.
        if fault.outlook == Outlook::BadCall && (request.tools.is_empty() || !request.allow_calls) {
            fault.outlook = Outlook::Doubtful;
        }

        let reason = safe_to_show(&fault.message, model);
        if !patience.mends {
            return failed(reply, &fault, model, 0);
        }
        let retry = if draft.adjust(&fault) {
            tracing::warn!(model = model.selector(), reason, "adjusted a refused request");
            // The user hears of an adjustment once it has worked. A retry is shown only to withdraw what has streamed.
            if !has_begun {
                continue;
            }
            at_once(reason)
        } else if let Some(repair) = draft.repair(&fault) {
            at_once(format!("{}; retrying {}", reason.trim_end_matches('.'), repair.describe()))
        } else if let Some(retry) = retries.after(&mut fault, reason) {
            retry
        } else {
            return failed(reply, &draft.with_earlier_error(fault), model, retries.made);
        };
        cut.offer(&reply.content);
        let delay = retry.delay;
        progress(Progress::Retry(retry));
        if cancel.run_until_cancelled(tokio::time::sleep(delay)).await.is_none() {
            return failed(nothing(), &cancelled(), model, retries.made);
        }
    }
}

fn at_once(reason: String) -> Retry {
    Retry { attempt: 1, max_attempts: 1, delay: Duration::ZERO, reason }
}

async fn succeeded(reply: Reply, draft: Draft<'_>, model: &Model) -> Outcome {
    let sent = &draft.prepared.sent;
    ollama::warn_if_cut(&reply.usage, sent, model);
    let reply = if model.preferences.has_cost_limit { with_binding_cost(reply, sent, model) } else { reply };
    let reply = Reply { api: sent.wire.api().name().into(), prefix_digest: sent.prefix_digest.clone(), ..reply };
    Outcome { reply, failure: None, repairs: draft.accept().await }
}

/// A limit on cost must bind even where a server reports no usage. The counts stay zero, since they are only guesses.
fn with_binding_cost(mut reply: Reply, sent: &Sent, model: &Model) -> Reply {
    if reply.usage.total_tokens == 0 {
        let output = reply.content.iter().map(tokens::of_block).sum();
        let guess = Usage { input: sent.prompt_tokens, output, ..reply.usage };
        let cost = model.prices.cost_of(&guess);
        reply.usage.cost = Cost { estimated: cost.total > 0.0, ..cost };
    }
    if reply.usage.cost.total <= 0.0 && model.local && !model.account.secrets().is_empty() {
        let selector = model.selector();
        notices::post(format!(
            "{selector} counts as free, so maxCost does not limit it. Give it a `cost` in models.yml."
        ));
    }
    reply
}

fn failed(reply: Reply, fault: &Fault, model: &Model, retries: u32) -> Outcome {
    let reason = safe_to_show(&fault.message, model);
    let failure = match fault.outlook {
        Outlook::Cancelled => {
            let reply = Reply { stop_reason: StopReason::Aborted, error_message: Some("Cancelled.".into()), ..reply };
            return Outcome { reply, failure: None, repairs: Vec::new() };
        }
        Outlook::Overflow { window } => Failure::Overflow { window },
        Outlook::TooManyBytes => Failure::TooManyBytes,
        Outlook::OutOfQuota | Outlook::Throttled(_) => Failure::OutOfQuota,
        Outlook::BadCall => Failure::BadCall(reason.clone()),
        Outlook::Passing(_) | Outlook::Doubtful | Outlook::Lasting => Failure::Other,
    };
    let tries = if retries > 0 { format!(" (tried {} times)", retries + 1) } else { String::new() };
    let advice = fault.status.and_then(|status| model.account.advice(status)).or(fault.advice);
    let advice = advice.map(|advice| format!(" {advice}.")).unwrap_or_default();
    let message = format!("{}: {}{tries}.{advice}", model.selector(), reason.trim_end_matches('.'));
    let reply = Reply { error_status: fault.status, error_message: Some(message), ..reply };
    Outcome { reply, failure: Some(failure), repairs: Vec::new() }
}

/// Servers quote the credentials that they refuse. Short ones are placeholders, such as `ollama`.
pub(super) fn safe_to_show(message: &str, model: &Model) -> String {
    let message = model
        .secrets()
        .iter()
        .filter(|secret| secret.len() >= 8)
        .fold(message.to_owned(), |text, secret| text.replace(secret, "[key]"));
    if message.len() > MESSAGE_LIMIT { format!("{}…", head(&message, MESSAGE_LIMIT)) } else { message }
}
