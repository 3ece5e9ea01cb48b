//! `irc`: messages between live agents.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::exchange::Presence;
use super::member::Member;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::{BadArguments, Tier, Tool, ToolContext, ToolOutput, parse_arguments};

const DEFAULT_WAIT: f64 = 120.0;
const LONGEST_WAIT: f64 = 3600.0;

pub struct Irc(pub Arc<Member>);

#[derive(Deserialize)]
struct Request {
    op: Op,
    to: Option<String>,
    #[serde(default)]
    message: String,
    timeout: Option<f64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Op {
    Send,
    Broadcast,
    Wait,
    Inbox,
    List,
}

#[async_trait]
impl Tool for Irc {
    fn name(&self) -> &str {
        "irc"
    }

    fn description(&self) -> &str {
        include_str!("irc.md")
    }

    fn parameters(&self) -> Value {
        json!({
            "type": "object",
            "properties": {
                "op": {"type": "string", "enum": ["send", "broadcast", "wait", "inbox", "list"]},
                "to": {"type": "string"}, "message": {"type": "string"}, "timeout": {"type": "number"},
            },
            "required": ["op"],
        })
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Read
    }

    fn is_parallel(&self, _: &Arguments) -> bool {
        false
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let Request { op, to, message, timeout } = parse_arguments(args)?;
        let exchange = &self.0.team.exchange;
        let name = &self.0.name;
        Ok(ToolOutput::text(match op {
            Op::List => exchange.list(name),
            Op::Inbox => exchange.take(name).unwrap_or_else(|| "No messages.".into()),
            Op::Send | Op::Broadcast => {
                let is_addressed = op == Op::Broadcast || to.is_some();
                ensure!(is_addressed && !message.trim().is_empty(), BadArguments("give `to` and `message`".into()));
                exchange.send(name, to.as_deref().filter(|to| op == Op::Send && *to != "all"), &message)?
            }
            Op::Wait => {
                let time = Duration::from_secs_f64(
                    timeout.filter(|time| *time > 0.0).unwrap_or(DEFAULT_WAIT).min(LONGEST_WAIT),
                );
                let wait = context.cancel.run_until_cancelled(tokio::time::timeout(time, exchange.wait(name)));
                match self.0.waiting(Presence::Listening, &context.cancel, wait).await {
                    Some(Ok(Some(mail))) => mail,
                    Some(Ok(None)) => {
                        "No message can come: every other agent is waiting too, or has ended. Go on without one.".into()
                    }
                    Some(Err(_)) => format!("No message in {} s.", time.as_secs_f64()),
                    None => "Cancelled.".into(),
                }
            }
        }))
    }
}
