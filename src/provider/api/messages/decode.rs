use std::collections::HashMap;

use serde_json::Value;

use crate::provider::api::json::Lenient;
use crate::provider::api::{Decoder, anthropic_usage};
use crate::provider::assembler::{Assembler, Ending, Kind};
use crate::provider::fault::Fault;

#[derive(Default)]
pub struct Events {
    /// Our block for each `index` on the wire. llama.cpp starts one before it stops the last.
    blocks: HashMap<u64, usize>,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, reply: &mut Assembler) -> Result<bool, Fault> {
        let index = event["index"].count();
        match (event["type"].text(), self.blocks.get(&index).copied()) {
            ("message_start", _) => {
                reply.identify(&event["message"]["id"]);
                anthropic_usage(&event["message"]["usage"], &mut reply.usage);
            }
            ("content_block_start", _) => match start(&event["content_block"], reply) {
                Some(block) => _ = self.blocks.insert(index, block),
                None => _ = self.blocks.remove(&index),
            },
            ("content_block_delta", Some(block)) => {
                let delta = &event["delta"];
                for key in ["text", "thinking", "partial_json"] {
                    reply.append(block, delta[key].text());
                }
                sign(block, &delta["signature"], reply);
            }
            ("content_block_stop", Some(block)) => reply.close(block),
            ("message_delta", _) => {
                anthropic_usage(&event["usage"], &mut reply.usage);
                stop(&event["delta"], reply)?;
            }
            ("message_stop", _) => {
                reply.ending.get_or_insert(Ending::Unconfirmed);
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    }

    fn whole(&mut self, message: &Value, reply: &mut Assembler) -> Result<(), Fault> {
        if message["type"] != "message" {
            return Ok(());
        }
        reply.identify(&message["id"]);
        anthropic_usage(&message["usage"], &mut reply.usage);
        for block in message["content"].items().iter() {
            let _ = start(block, reply);
        }
        reply.ending = Some(Ending::Unconfirmed);
        stop(message, reply)
    }
}

/// `None` for a kind of block that we never asked for.
fn start(content: &Value, reply: &mut Assembler) -> Option<usize> {
    let (kind, key) = match content["type"].text() {
        "text" => (Kind::Text, "text"),
        "thinking" => (Kind::Thinking, "thinking"),
        "redacted_thinking" => (Kind::Redacted, "data"),
        "tool_use" => {
            let block = reply.open_call(content["id"].text(), content["name"].text());
            // An empty object only holds the place of the arguments that follow.
            let input = &content["input"];
            if !input.is_null() && input.as_object().is_none_or(|input| !input.is_empty()) {
                reply.append(block, &input.to_string());
            }
            return Some(block);
        }
        _ => return None,
    };
    let block = reply.open(kind);
    reply.append(block, content[key].text());
    sign(block, &content["signature"], reply);
    Some(block)
}

fn sign(block: usize, signature: &Value, reply: &mut Assembler) {
    if !signature.text().is_empty() {
        reply.drafts[block].signature.get_or_insert_default().push_str(signature.text());
    }
}

fn stop(message: &Value, reply: &mut Assembler) -> Result<(), Fault> {
    reply.ending = Some(match message["stop_reason"].text() {
        "" => return Ok(()),
        "max_tokens" | "model_context_window_exceeded" => Ending::Length,
        reason @ ("refusal" | "schema_enforcement_failed") => {
            let details = ["category", "explanation"].map(|key| message["stop_details"][key].text());
            return Err(Fault::declined(reason, details));
        }
        "server_timeout" => return Err(Fault::passing("The provider broke off the reply (server_timeout)")),
        _ => reply.ending.filter(|&ending| ending == Ending::Length).unwrap_or(Ending::Finished),
    });
    Ok(())
}
