use serde::de::IgnoredAny;
use serde_json::Value;

use super::REASONING_FIELDS;
use crate::provider::api::json::{Lenient, arguments_text};
use crate::provider::api::{Decoder, openai_usage};
use crate::provider::assembler::{Assembler, Draft, Ending, Kind};
use crate::provider::fault::{Fault, error_in, flagged_categories};

#[derive(Default)]
pub struct Chunks {
    /// Each call's `index` on the wire, and its block.
    calls: Vec<(Option<u64>, usize)>,
    /// OpenRouter's `reasoning_details`, which carry the signatures of the model behind it, and their block.
    details: Vec<Value>,
    details_block: Option<usize>,
}

impl Decoder for Chunks {
    fn event(&mut self, chunk: &Value, reply: &mut Assembler) -> Result<bool, Fault> {
        self.read(chunk, "delta", reply)?;
        Ok(false)
    }

    fn whole(&mut self, body: &Value, reply: &mut Assembler) -> Result<(), Fault> {
        if body["choices"][0]["message"].is_object() {
            self.read(body, "message", reply)?;
            self.done(reply);
        }
        Ok(())
    }

    fn done(&mut self, reply: &mut Assembler) {
        reply.ending.get_or_insert(Ending::Unconfirmed);
        self.store_details(reply);
    }
}

impl Chunks {
    fn read(&mut self, chunk: &Value, key: &str, reply: &mut Assembler) -> Result<(), Fault> {
        let choice = &chunk["choices"][0];
        if let Some(error) = error_in(choice) {
            return Err(Fault::from_stream(error));
        }
        reply.identify(&chunk["id"]);
        let mut usages = [&chunk["usage"], &chunk["x_groq"]["usage"], &choice["usage"]].into_iter();
        if let Some(usage) = usages.find(|usage| usage["prompt_tokens"].is_number()) {
            reply.usage = openai_usage(usage, "prompt_tokens", "completion_tokens");
        }

        let delta = &choice[key];
        // Some servers send the same reasoning under two names.
        if let Some(field) = REASONING_FIELDS.iter().find(|&&field| !delta[field].text().is_empty()) {
            let block = reply.extend(Kind::Thinking, delta[field].text());
            reply.drafts[block].signature.get_or_insert_with(|| (*field).into());
        }
        for detail in delta["reasoning_details"].items().iter() {
            self.detail(detail);
        }
        content(&delta["content"], Kind::Text, reply);
        content(&delta["refusal"], Kind::Text, reply);
        for fragment in delta["tool_calls"].items().iter() {
            self.call(fragment, reply);
        }

        // OpenRouter passes on the reason that the provider behind it gave.
        let native_reason = choice["native_finish_reason"].text();
        let reason = choice["finish_reason"].text().to_ascii_lowercase();
        if reason.contains("malformed_function_call") || native_reason == "MALFORMED_FUNCTION_CALL" {
            return Err(Fault::bad_call("The call could not be parsed (MALFORMED_FUNCTION_CALL)"));
        }
        match reason.as_str() {
            "" => return Ok(()),
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => {
                reply.ending = Some(Ending::Length);
            }
            reason @ ("content_filter" | "sensitive") => {
                let native_reason = Some(native_reason).filter(|native| *native != reason);
                return Err(Fault::declined(reason, flagged_categories(choice).into_iter().chain(native_reason)));
            }
            reason @ ("error" | "network_error" | "abort" | "insufficient_system_resource") => {
                return Err(Fault::passing(format!("The provider broke off the reply ({reason})")));
            }
            // A second reason never undoes a cut.
            _ => _ = reply.ending.get_or_insert(Ending::Finished),
        }
        self.store_details(reply);
        Ok(())
    }

    fn call(&mut self, fragment: &Value, reply: &mut Assembler) {
        let index = fragment["index"].as_u64();
        let id = fragment["id"].text();
        let name = fragment["function"]["name"].text();
        let arguments = arguments_text(&fragment["function"]["arguments"]);
        let at_index = self.calls.iter().rev().filter(|call| index.is_none() || call.0 == index).map(|call| call.1);
        let by_id = at_index.clone().find(|&block| !id.is_empty() && reply.drafts[block].id == id);
        let block = match by_id.or(at_index.clone().next()) {
            Some(block) if !starts_another(&reply.drafts[block], id, name, &arguments) => block,
            _ => {
                reply.close_last();
                let block = reply.open_call(id, name);
                self.calls.push((index, block));
                block
            }
        };
        let draft = &mut reply.drafts[block];
        for (field, value) in [(&mut draft.id, id), (&mut draft.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        if let Some(signature) = fragment["extra_content"]["google"]["thought_signature"].as_str() {
            draft.signature = Some(signature.into());
        }
        reply.append(block, &arguments);
    }

    /// Text and summaries are streamed in fragments that must go back joined.
    fn detail(&mut self, detail: &Value) {
        let continues = |last: &&mut Value| {
            last["type"] == detail["type"]
                && last["index"] == detail["index"]
                && detail["type"] != "reasoning.encrypted"
        };
        match (self.details.last_mut().filter(continues), detail.as_object()) {
            (_, None) => {}
            (None, _) => self.details.push(detail.clone()),
            (Some(last), Some(fields)) => {
                for (key, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
                    match &mut last[key] {
                        Value::String(text) if matches!(key.as_str(), "text" | "summary") => {
                            text.push_str(value.text())
                        }
                        field => *field = value.clone(),
                    }
                }
            }
        }
    }

    fn store_details(&mut self, reply: &mut Assembler) {
        if !self.details.is_empty() {
            let block = *self.details_block.get_or_insert_with(|| reply.open(Kind::Redacted));
            reply.settle(block, &Value::from(self.details.as_slice()).to_string());
        }
    }
}

/// Servers give parallel calls one index, or no ids, or repeat the name or change the id in every fragment.
fn starts_another(call: &Draft, id: &str, name: &str, arguments: &str) -> bool {
    let differs = |known: &str, given: &str| !known.is_empty() && !given.is_empty() && known != given;
    if name.is_empty() || call.name.is_empty() {
        return false;
    }
    let is_echo = !id.is_empty() && arguments.trim().is_empty();
    let is_whole = || call.text().trim_end().ends_with('}') && serde_json::from_str::<IgnoredAny>(call.text()).is_ok();
    differs(&call.name, name) || differs(&call.id, id) || !is_echo && is_whole()
}

/// A string, or Mistral's list of text and thinking parts.
fn content(value: &Value, kind: Kind, reply: &mut Assembler) {
    match value {
        Value::String(text) if !text.is_empty() => _ = reply.extend(kind, text),
        Value::Array(parts) => {
            for part in parts {
                content(&part["thinking"], Kind::Thinking, reply);
                content(&part["text"], kind, reply);
            }
        }
        _ => {}
    }
}
