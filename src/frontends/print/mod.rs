//! Headless runs: the last answer as text, or every event as JSON.

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::FutureExt;

use super::answer::LastAnswer;
use super::plain;
use super::signal::stop_signal;
use super::stdio::{self, remark};
use crate::base::text::inert;
use crate::conversation::message::{Block, Input, Message, Reply, StopReason, text_of};
use crate::hub::Client;
use crate::protocol::event::{CommandInfo, Decoration, Delivery, Event, Level, RequestError};
use crate::protocol::event_json::EventJson;
use crate::protocol::op::Op;
use crate::protocol::receipt::{Inquiry, Verdict};
use crate::protocol::request::Request;

/// How long output waits for its reader after a signal.
const LAST_CALL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    /// The last reply's reasoning goes ahead of the answer.
    TextWithThoughts,
    Json,
}

/// Sends each prompt once the one before has been answered, and stops at the first failure.
pub async fn run(mut client: Client, prompts: Vec<Input>, first_argument: String, format: Format) -> Result<ExitCode> {
    let mut prompts = prompts.into_iter();
    let first = prompts.next().map(|prompt| Request::SubmitWithArgument(prompt, first_argument));
    let mut prompts = first.into_iter().chain(prompts.map(|prompt| Request::Submit(prompt, Delivery::FollowUp)));
    let mut printer = Printer { json: (format == Format::Json).then(EventJson::default), ..Printer::default() };
    let ops = client.ops.clone();
    let signal = stop_signal()?.inspect(move |_| ops.send(Op::Shutdown)).shared();
    let mut stopped_by = None;
    let mut advance = |go_on: bool| match prompts.next().filter(|_| go_on) {
        Some(prompt) => _ = client.ops.request(prompt),
        None => client.ops.send(Op::Shutdown),
    };
    let mut is_accepted = false;
    advance(true);
    loop {
        let event = tokio::select! {
            event = client.events.recv() => event,
            code = signal.clone(), if stopped_by.is_none() => {
                stopped_by = Some(code);
                continue;
            }
        };
        let Some(event) = event else { break };
        is_accepted |= matches!(event, Event::Reply(..));
        // An earlier idleness is not this prompt's, and agents in the background may yet change the answer.
        let is_idle = matches!(event, Event::Idle { awaits_reports: false }) && std::mem::take(&mut is_accepted);
        if !is_idle {
            printer.show(event);
        }
        if is_idle || client.events.is_empty() || printer.unwritten.len() > stdio::BATCH {
            match send(std::mem::take(&mut printer.unwritten), signal.clone()).await {
                Ok(()) => {}
                // Stderr may lead to the same full pipe, so nothing more is shown.
                Err(Unsent::Signal(code)) => {
                    while client.events.recv().await.is_some() {}
                    return Ok(code.into());
                }
                Err(Unsent::Failure(error)) => {
                    printer.json = None;
                    stopped_by = Some(code_for(&error));
                    advance(false);
                }
            }
        }
        if is_idle {
            advance(!printer.failed && stopped_by.is_none() && signal.peek().is_none());
        }
    }
    if let Some(mut answer) = printer.answer.text.or(printer.card).filter(|_| !printer.failed && format != Format::Json)
    {
        if format == Format::TextWithThoughts {
            answer.insert_str(0, &printer.thoughts);
        }
        // A pipe gets the model's exact text; a terminal must not take orders from it.
        let answer = if io::stdout().is_terminal() { inert(&answer) } else { answer.as_str().into() };
        match send(format!("{answer}\n").into(), signal.clone()).await {
            Err(Unsent::Signal(code)) => return Ok(code.into()),
            Err(Unsent::Failure(error)) if error.kind() != io::ErrorKind::BrokenPipe => {
                return Err(error).context("Cannot write to stdout");
            }
            _ => {}
        }
    }
    Ok(stopped_by.or(signal.peek().copied()).unwrap_or(if printer.failed { 1 } else { printer.code }).into())
}

enum Unsent {
    /// With the code to exit with.
    Signal(u8),
    Failure(io::Error),
}

/// Waits for the reader as long as it takes, but after a signal only for [`LAST_CALL`].
async fn send(bytes: Vec<u8>, signal: impl Future<Output = u8>) -> Result<(), Unsent> {
    let last_call = signal.then(async |code| tokio::time::sleep(LAST_CALL).map(|()| code).await);
    tokio::select! {
        biased;
        sent = stdio::send(bytes) => sent.map_err(Unsent::Failure),
        code = last_call => Err(Unsent::Signal(code)),
    }
}

/// It is no fault that nobody reads any more, as after `| head`.
fn code_for(unwritten: &io::Error) -> u8 {
    if unwritten.kind() == io::ErrorKind::BrokenPipe {
        return 141;
    }
    remark(Level::Error, &format!("Cannot write to stdout: {unwritten}"));
    1
}

#[derive(Default)]
struct Printer {
    json: Option<EventJson>,
    unwritten: Vec<u8>,
    commands: Vec<CommandInfo>,
    answer: LastAnswer,
    /// The last message that an extension has shown. It stands in for an answer, as after a command that asks no model.
    card: Option<String>,
    /// The reasoning that led to the answer, with a line break after each block.
    thoughts: String,
    failed: bool,
    /// To exit with if nothing has failed.
    code: u8,
}

impl Printer {
    fn show(&mut self, event: Event) {
        if let Event::Reply(_, Err(RequestError::Failed(why))) = event {
            return self.show(Event::Notice(Level::Error, why));
        }
        for line in self.json.iter_mut().flat_map(|json| json.translate(&event)) {
            self.unwritten.extend(format!("{line}\n").as_bytes());
        }
        if matches!(&event, Event::ContractUnmet | Event::Verdict(Verdict { success: false, .. })) {
            self.code = 3;
        }
        match event {
            Event::Message(message) => {
                self.answer.follow(&message);
                if let Message::Note(note) = &*message
                    && note.display
                    && !note.kind.starts_with("omp.")
                {
                    self.card = Some(text_of(&note.content));
                }
                if let Some(reply) = message.as_reply() {
                    self.failed = reply.failed();
                    self.thoughts = thoughts_of(reply);
                    if reply.stop_reason == StopReason::Error {
                        remark(Level::Error, reply.error_message.as_deref().unwrap_or("The request failed."));
                    }
                }
            }
            Event::Notice(level, text) => {
                self.failed |= level == Level::Error;
                remark(level, &text);
            }
            Event::Decorate(Decoration::Notice(level, text)) => remark(level, &text),
            Event::Interrupted => remark(Level::Warning, "Interrupted"),
            Event::Retry(retry) => {
                let attempt = retry.attempt;
                let most = retry.max_attempts;
                let seconds = retry.delay.as_secs_f32();
                remark(Level::Info, &format!("Retrying ({attempt}/{most}) in {seconds:.1}s: {}", retry.reason));
            }
            Event::Compacted(summary) => {
                if let Message::Note(note) = &*summary {
                    remark(Level::Info, note.label().unwrap_or_default());
                }
            }
            Event::Receipt(receipt) => remark(Level::Info, &receipt.text()),
            Event::Progress(Some(text)) | Event::Verdict(Verdict { of: Inquiry::Goal, text, .. }) => {
                remark(Level::Info, &text);
            }
            Event::Commands(commands) => self.commands = commands,
            other => {
                if let Some(report) = plain::report(&other, &self.commands) {
                    self.answer.text = Some(report);
                    self.thoughts.clear();
                }
            }
        }
    }
}

fn thoughts_of(reply: &Reply) -> String {
    let thoughts = reply.content.iter().filter_map(|block| match block {
        Block::Thinking { thinking, .. } if !thinking.trim().is_empty() => Some(format!("{thinking}\n")),
        _ => None,
    });
    thoughts.collect()
}
