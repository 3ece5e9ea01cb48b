//! Clients for scripts: one that hands a session prompts and leaves, and one that waits for its answer.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::answer::LastAnswer;
use super::plain;
use super::stdio::remark;
use crate::base::text::first_line;
use crate::conversation::message::{Input, Message};
use crate::hub::Client;
use crate::protocol::dialog::Asked;
use crate::protocol::event::{Delivery, Event, Farewell, Level, RequestError};
use crate::protocol::op::{Departure, Op};
use crate::protocol::receipt::{Inquiry, Receipt};
use crate::protocol::request::Request;

/// Before a request that was interrupted is made again.
const PAUSE: Duration = Duration::from_millis(50);

pub struct HandedOver {
    pub session_id: String,
    /// What commands among the prompts have printed.
    pub reports: Vec<String>,
}

/// Returns once the session has taken on each prompt, without waiting for the model.
pub async fn hand_over(
    Client { ops, mut events }: Client,
    prompts: Vec<Input>,
    departure: Departure,
) -> Result<HandedOver> {
    let mut prompts = prompts.into_iter().map(|prompt| Request::Submit(prompt, Delivery::FollowUp));
    // With no prompt, any request shows that the session has opened.
    ops.request(prompts.next().unwrap_or(Request::State));
    let mut reports = Vec::new();
    let mut commands = Vec::new();
    let mut failure = None;
    let mut is_catching_up = false;
    while let Some(event) = events.recv().await {
        match event {
            Event::CatchingUp => is_catching_up = true,
            Event::CaughtUp => is_catching_up = false,
            Event::Commands(list) => commands = list,
            Event::Notice(level, text) if !is_catching_up => remark(level, &text),
            Event::Reply(_, Ok(_)) => match prompts.next() {
                Some(next) => _ = ops.request(next),
                None => ops.send(Op::Leave(departure)),
            },
            Event::Reply(_, Err(error)) => {
                failure = Some(error);
                ops.send(Op::Leave(Departure::Quit));
            }
            Event::Farewell(Farewell::Ended { error: Some(error), .. }) => bail!(error),
            Event::Farewell(farewell) => {
                return match (failure, farewell) {
                    (Some(RequestError::Failed(why)), _) => Err(anyhow!(why)),
                    (None, Farewell::Left(session_id)) => Ok(HandedOver { session_id, reports }),
                    _ => break,
                };
            }
            Event::Asked(Asked { is_shared: true, .. }) => {}
            other => reports.extend(plain::report(&other, &commands)),
        }
    }
    bail!("The session has ended. Try again, which resumes it")
}

/// How the last turn of a conversation has come out.
#[derive(Default)]
pub struct LastTurn {
    answer: LastAnswer,
    failure: Option<String>,
    /// Its receipts, and how a goal came out.
    pub reports: Vec<String>,
}

impl LastTurn {
    pub fn follow(&mut self, message: &Message) {
        self.answer.follow(message);
        if let Message::User(_) = message {
            self.answer.text = None;
            self.reports.clear();
            self.failure = Some("The last prompt has no answer".into());
        }
        if let Message::Note(note) = message {
            self.reports.extend(Receipt::of_note(note).map(|receipt| receipt.text()));
        }
        if let Some(reply) = message.as_reply() {
            let why = || reply.error_message.clone().unwrap_or("The last reply was interrupted".into());
            self.failure = reply.failed().then(why);
            // Until another reply follows.
            if self.failure.is_none() && reply.calls().next().is_some() {
                self.failure = Some("The last turn was stopped before its end".into());
            }
        }
    }

    pub fn answer(self) -> Result<Option<String>> {
        self.failure.map_or(Ok(self.answer.text), |why| Err(anyhow!(why)))
    }
}

/// Waits until the session is idle or has ended. A question that holds it up is named on stderr.
pub async fn wait(Client { ops, mut events }: Client, id: &str) -> Result<LastTurn> {
    ops.request(Request::WaitUntilSettled);
    let mut turn = LastTurn::default();
    while let Some(event) = events.recv().await {
        match event {
            Event::Opened { transcript, .. } | Event::Moved { transcript: Some(transcript), .. } => {
                turn = LastTurn::default();
                for message in &transcript {
                    turn.follow(message);
                }
            }
            Event::Message(message) => turn.follow(&message),
            Event::Receipt(receipt) => turn.reports.push(receipt.text()),
            Event::Verdict(verdict) if verdict.of == Inquiry::Goal => turn.reports.push(verdict.text),
            Event::Notice(Level::Error, why) => turn.failure = Some(why),
            Event::Asked(asked) if let Some(headline) = asked.dialog.headline() => {
                let question = first_line(&headline, 200);
                remark(
                    Level::Info,
                    &format!("The session waits for an answer: {question}\n`omp attach {id}` shows it."),
                );
            }
            Event::Farewell(Farewell::Ended { error: Some(error), .. }) => bail!(error),
            Event::Reply(_, Ok(_)) => break,
            // The session is ending, or moving to another folder.
            Event::Reply(_, Err(_)) => {
                tokio::time::sleep(PAUSE).await;
                ops.request(Request::WaitUntilSettled);
            }
            _ => {}
        }
    }
    Ok(turn)
}
