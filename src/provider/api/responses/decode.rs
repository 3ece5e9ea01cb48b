use serde_json::{Value, json};

use crate::provider::api::json::{Lenient, arguments_text};
use crate::provider::api::{Decoder, openai_usage};
use crate::provider::assembler::{Assembler, Ending, Kind};
use crate::provider::fault::{Fault, error_in, flagged_categories};

pub struct Events {
    items: Vec<Slot>,
    max_tokens: u64,
}

/// An output item and the ways in which events refer to it: llama.cpp has no index, and names a call by its `call_id`.
struct Slot {
    kind: Kind,
    index: Option<u64>,
    id: String,
    call_id: String,
    block: usize,
    is_done: bool,
}

impl Decoder for Events {
    fn event(&mut self, event: &Value, reply: &mut Assembler) -> Result<bool, Fault> {
        let index = event["output_index"].as_u64();
        let name = event["type"].text();
        let kind = match name.strip_prefix("response.").unwrap_or(name) {
            "output_text.delta" | "refusal.delta" => Kind::Text,
            "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning_summary_part.added" => Kind::Thinking,
            "function_call_arguments.delta" => Kind::Call,
            step @ ("output_item.added" | "output_item.done") => {
                self.item(&event["item"], index, step == "output_item.done", reply);
                return Ok(false);
            }
            "completed" | "incomplete" | "failed" | "done" => {
                let status = event["response"]["status"].as_str().unwrap_or(name.trim_start_matches("response."));
                return self.end(&event["response"], status, reply).map(|()| true);
            }
            "error" => return Err(Fault::from_stream(event)),
            _ => return Ok(false),
        };
        let id = event["item_id"].text();
        let block = match self.find(kind, index, id, "") {
            Some(slot) => slot.block,
            None if kind == Kind::Call => return Err(Fault::doubtful("The stream held arguments for no known call")),
            None => self.add(kind, index, id, "", reply.open(kind)).block,
        };
        if name.ends_with("part.added") && !reply.drafts[block].text().is_empty() {
            reply.append(block, "\n\n");
        }
        reply.append(block, event["delta"].text());
        Ok(false)
    }

    fn whole(&mut self, response: &Value, reply: &mut Assembler) -> Result<(), Fault> {
        if response["output"].is_array() { self.end(response, response["status"].text(), reply) } else { Ok(()) }
    }
}

impl Events {
    pub fn new(max_tokens: u64) -> Self {
        Self { items: Vec::new(), max_tokens }
    }

    /// Ids decide before the index, which some servers leave at 0 for every item; others change ids in mid-item.
    fn find(&mut self, kind: Kind, index: Option<u64>, id: &str, call_id: &str) -> Option<&mut Slot> {
        let names = |slot: &Slot, name: &str| !name.is_empty() && (slot.id == name || slot.call_id == name);
        let open = || self.items.iter().enumerate().rev().filter(|(_, slot)| slot.kind == kind && !slot.is_done);
        let named = || open().filter(|(_, slot)| names(slot, id) || names(slot, call_id));
        let is_other_call = |slot: &Slot| !call_id.is_empty() && !slot.call_id.is_empty();
        let (position, _) = (named().find(|(_, slot)| slot.index == index).or_else(|| named().next()))
            .or_else(|| open().find(|(_, slot)| slot.index == index && !is_other_call(slot)))?;
        self.items.get_mut(position)
    }

    fn add(&mut self, kind: Kind, index: Option<u64>, id: &str, call_id: &str, block: usize) -> &mut Slot {
        self.items.push_mut(Slot { kind, index, id: id.into(), call_id: call_id.into(), block, is_done: false })
    }

    fn item(&mut self, item: &Value, index: Option<u64>, is_done: bool, reply: &mut Assembler) {
        let kind = match item["type"].text() {
            "message" => Kind::Text,
            "reasoning" => Kind::Thinking,
            "function_call" => Kind::Call,
            _ => return,
        };
        let id = item["id"].text();
        let call_id = item["call_id"].text();
        let name = item["name"].text();
        let slot = match self.find(kind, index, id, call_id).filter(|_| is_done) {
            Some(slot) => slot,
            None => {
                let block = if kind == Kind::Call { reply.open_call(call_id, name) } else { reply.open(kind) };
                self.add(kind, index, id, call_id, block)
            }
        };
        slot.is_done = is_done;
        let block = slot.block;
        if !is_done {
            return;
        }
        let texts = |key: &str, separator| {
            let texts = item[key].items().iter().filter_map(|part| part["text"].as_str().or(part["refusal"].as_str()));
            texts.collect::<Vec<_>>().join(separator)
        };
        match kind {
            Kind::Call => {
                reply.settle(block, &arguments_text(&item["arguments"]));
                let draft = &mut reply.drafts[block];
                if !name.is_empty() {
                    draft.name = name.into();
                }
                if !call_id.is_empty() {
                    draft.id = if id.is_empty() { call_id.into() } else { format!("{call_id}|{id}") };
                }
            }
            Kind::Text => {
                reply.settle(block, &texts("content", ""));
                let mut signature = json!({"v": 1, "id": id});
                if item["phase"].is_string() {
                    signature["phase"] = item["phase"].clone();
                }
                reply.drafts[block].signature = Some(signature.to_string());
            }
            Kind::Thinking | Kind::Redacted => {
                let content = texts("content", "\n\n");
                reply.settle(block, &if content.is_empty() { texts("summary", "\n\n") } else { content.clone() });
                // With nothing stored on the server, an item that carries no reasoning itself cannot be replayed.
                if !content.is_empty() || !item["encrypted_content"].text().is_empty() {
                    reply.drafts[block].signature = Some(item.to_string());
                }
            }
        }
        reply.close(block);
    }

    fn end(&mut self, response: &Value, status: &str, reply: &mut Assembler) -> Result<(), Fault> {
        reply.identify(&response["id"]);
        reply.usage = openai_usage(&response["usage"], "input_tokens", "output_tokens");
        if let Some(error) = error_in(response) {
            return Err(Fault::from_stream(error));
        }
        if self.items.is_empty() {
            for item in response["output"].items().iter() {
                self.item(item, None, true, reply);
            }
        }
        reply.ending = Some(match (status, response["incomplete_details"]["reason"].text()) {
            ("failed" | "cancelled", _) => return Err(Fault::passing("The provider broke off the reply")),
            ("incomplete", "max_output_tokens" | "") => Ending::Length,
            ("incomplete", reason) => return Err(Fault::declined(reason, flagged_categories(response))),
            // llama.cpp reports even half a call as completed, so "completed" vouches for nothing.
            _ if reply.usage.output == self.max_tokens => Ending::Length,
            _ => Ending::Unconfirmed,
        });
        Ok(())
    }
}
