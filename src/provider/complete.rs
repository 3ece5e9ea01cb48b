//! Gets one reply from a model, retrying what may pass and repairing what was rejected.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::api::Prepared;
use super::assembler::Assembler;
use super::exchange::exchange;
use super::exchange::record::Completion;
use super::fault::{Fault, Outlook};
use super::preferences::take_slot;
use super::{Model, Patience};
use crate::base::cut_reply::CutReply;
use crate::base::event::{Delta, Retry};
use crate::base::message::{Message, Reply, StopReason};
use crate::base::repair::Repair;
use crate::base::text::head;
use crate::base::thinking::ThinkingLevel;
use crate::base::tool::ToolSpec;

/// Retries for a fault that will most likely recur.
const FEW_RETRIES: u32 = 2;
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The request does not fit. `window` is the size that the provider named.
    Overflow {
        window: Option<u64>,
    },
    OutOfQuota,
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
    let mut draft = match Prepared::new(request) {
        Ok(prepared) => Mended { request, messages: request.messages.into(), repairs: Vec::new(), prepared },
        Err(fault) => return failed(nothing(), &fault, model, 0),
    };
    let (mut retries, mut doubts) = (0, 0);
    loop {
        let mut report = |delta| progress(Progress::Delta(delta));
        let mut reply = Assembler::new(model, &mut report);
        let attempt = async {
            let _slot = take_slot(model).await.map_err(|error| Fault::lasting(format!("{error:#}")))?;
            exchange(draft.prepared.http(), draft.prepared.decoder(), patience.timeouts(model), &mut reply).await
        };
        let mut fault = match cancel.run_until_cancelled(attempt).await {
            Some(Ok(())) => return Outcome { reply: reply.finish(), failure: None, repairs: draft.repairs },
            Some(Err(fault)) => fault,
            None => cancelled(),
        };
        let reply = reply.abandon();
        let reason = safe_to_show(&fault.message, model);

        if let Some(repair) = draft.mend(fault.repairs) {
            cut.offer(&reply.content);
            let reason = format!("{}; retrying {}", reason.trim_end_matches('.'), repair.describe());
            progress(Progress::Retry(Retry { attempt: 1, max_attempts: 1, delay: Duration::ZERO, reason }));
            continue;
        }
        let (max_attempts, pause) = match fault.outlook {
            Outlook::Passing(Some(pause)) if pause > patience.longest_pause => {
                let pause = jiff::SignedDuration::from_secs(pause.as_secs().min(u32::MAX.into()) as i64);
                fault.message = format!("The provider asks for a wait of {pause:#}, over retry.maxDelayMs. {reason}");
                (0, None)
            }
            Outlook::Passing(pause) => (patience.retries, pause),
            Outlook::Doubtful => {
                let allowed = retries + FEW_RETRIES - doubts;
                doubts += 1;
                (allowed.min(patience.retries), None)
            }
            Outlook::Lasting | Outlook::Overflow { .. } | Outlook::Cancelled => (0, None),
        };
        if retries >= max_attempts {
            return failed(reply, &fault, model, retries);
        }
        cut.offer(&reply.content);
        retries += 1;
        let delay = pause.unwrap_or_else(|| patience.back_off(retries));
        progress(Progress::Retry(Retry { attempt: retries, max_attempts, delay, reason }));
        if cancel.run_until_cancelled(tokio::time::sleep(delay)).await.is_none() {
            return failed(nothing(), &cancelled(), model, retries);
        }
    }
}

/// A request with the repairs made to it so far.
struct Mended<'a> {
    request: Request<'a>,
    messages: Cow<'a, [Arc<Message>]>,
    repairs: Vec<Repair>,
    prepared: Prepared,
}

impl Mended<'_> {
    /// Makes the first of `candidates` that changes what is sent. None does so twice.
    fn mend(&mut self, candidates: &[Repair]) -> Option<Repair> {
        let (repair, messages, prepared) = candidates.iter().find_map(|&repair| {
            let mut messages = self.messages.to_vec();
            repair.apply(&mut messages);
            let prepared = Prepared::new(Request { messages: &messages, ..self.request }).ok()?;
            (prepared.body() != self.prepared.body()).then_some((repair, messages, prepared))
        })?;
        self.repairs.push(repair);
        self.messages = messages.into();
        self.prepared = prepared;
        Some(repair)
    }
}

fn failed(reply: Reply, fault: &Fault, model: &Model, retries: u32) -> Outcome {
    let failure = match fault.outlook {
        Outlook::Cancelled => {
            let reply = Reply { stop_reason: StopReason::Aborted, error_message: Some("Cancelled.".into()), ..reply };
            return Outcome { reply, failure: None, repairs: Vec::new() };
        }
        Outlook::Overflow { window } => Failure::Overflow { window },
        _ if fault.is_quota() => Failure::OutOfQuota,
        _ => Failure::Other,
    };
    let reason = safe_to_show(&fault.message, model);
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
