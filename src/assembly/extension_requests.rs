//! The calls of the extension API that are requests of the protocol.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantNames;

use super::agent::Agent;
use crate::conversation::message::{Input, Note, UserMessage};
use crate::extensions::{Extensions, adopt};
use crate::protocol::event::{Delivery, RequestError};
use crate::protocol::outcome::Outcome;
use crate::protocol::request::Request;

/// As the sidecar sends it.
#[derive(Deserialize, VariantNames)]
#[serde(tag = "method", content = "params", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Call {
    SendMessage { message: Note, deliver_as: Option<Timing>, trigger_turn: bool },
    SendUserMessage { message: UserMessage, deliver_as: Option<Timing> },
    Abort {},
    Shutdown {},
    Reload {},
    WaitForIdle {},
    Compact { focus: String },
    NewSession {},
    SwitchSession { path: String },
    Branch { entry: String },
    NavigateTree { entry: String, summarises: bool },
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Timing {
    Steer,
    FollowUp,
    NextTurn,
    Aside,
}

impl Call {
    /// `None` if `method` is none of these.
    pub fn parse(method: &str, params: &Value) -> Result<Option<Self>> {
        if !Self::VARIANTS.contains(&method) {
            return Ok(None);
        }
        serde_json::from_value(json!({"method": method, "params": params})).context(method.to_owned())
    }

    /// A request answers whether it was carried out, which it is unless an extension cancels it.
    pub async fn carry_out(self, agent: Arc<Agent>, extensions: Arc<Extensions>) -> Result<Value> {
        let is_main = agent.member.is_main();
        match self {
            Self::SendMessage { message, deliver_as: Some(Timing::NextTurn), trigger_turn: false } => {
                extensions.hold_for_next_prompt(adopt(message));
            }
            // During a run a message needs nothing but its queue, and a subagent has nothing else.
            Self::SendMessage { message, deliver_as, .. } if extensions.is_running() || !is_main => {
                match delivery(deliver_as) {
                    Delivery::Steer => agent.inbox.push_news(adopt(message)),
                    Delivery::FollowUp => agent.inbox.push_follow_up(adopt(message)),
                }
            }
            Self::SendUserMessage { message, deliver_as } if !is_main => {
                agent.inbox.push(Input::of(&message.content), delivery(deliver_as));
            }
            call => {
                ensure!(is_main, "only the main agent's extensions can do that");
                let reply = agent.services.requests.send(call.into_request());
                // The request may end this session.
                drop((agent, extensions));
                return match reply.await {
                    Ok(Ok(outcome)) => Ok((outcome != Outcome::Vetoed).into()),
                    Ok(Err(RequestError::Failed(why))) => bail!(why),
                    Ok(Err(RequestError::Interrupted)) | Err(_) => bail!("it was interrupted"),
                };
            }
        }
        Ok(Value::Null)
    }

    fn into_request(self) -> Request {
        match self {
            Self::SendMessage { message, deliver_as, trigger_turn } => {
                Request::Tell { note: message, wakes: trigger_turn || deliver_as == Some(Timing::Aside) }
            }
            Self::SendUserMessage { message, deliver_as } => {
                Request::Say(Input::of(&message.content), delivery(deliver_as))
            }
            Self::Abort {} => Request::Abort,
            Self::Shutdown {} => Request::ExitAfterWork,
            Self::Reload {} => Request::Reload,
            Self::WaitForIdle {} => Request::WaitForWork,
            Self::Compact { focus } => Request::Compact(focus),
            Self::NewSession {} => Request::New(None),
            Self::SwitchSession { path } => Request::Switch(path),
            Self::Branch { entry } => Request::Branch(entry),
            Self::NavigateTree { entry, summarises } => Request::Navigate { entry, summarises },
        }
    }
}

fn delivery(timing: Option<Timing>) -> Delivery {
    if matches!(timing, Some(Timing::FollowUp | Timing::NextTurn)) { Delivery::FollowUp } else { Delivery::Steer }
}
