//! OpenAI Responses.
//!
//! An item that follows reasoning has an id such as `fc_7_rs_6`, so the pair can be checked without keeping state.

use serde_json::{Value, json};

use super::reply::{Events, Reply, Usage, serial};
use super::rules::*;
use super::{Dialect, Request};

pub struct Responses;

const FIELDS: &str = "model input instructions stream store include tools tool_choice parallel_tool_calls reasoning \
    max_output_tokens temperature top_p text truncation metadata user service_tier context_management \
    prompt_cache_key prompt_cache_retention prompt_cache_options";

impl Dialect for Responses {
    fn authenticate(&self, request: &Request) -> Verdict {
        openai::authenticate(request)
    }

    fn check(&self, request: &Request) -> Verdict {
        let (body, items) = (&request.body, request.messages());
        openai::fields(body, "", FIELDS)?;
        openai::fields(&body["reasoning"], "reasoning.", "effort summary")?;
        if request.path.ends_with("/compact") {
            openai::fields(body, "", "model input instructions tools reasoning prompt_cache_key")?;
        } else {
            openai::options(request, &body["reasoning"]["effort"])?;
        }
        require!(
            body["max_output_tokens"].as_u64().is_none_or(|limit| limit >= 16),
            "Invalid 'max_output_tokens': integer below minimum value. Expected a value >= 16."
        );
        for (index, tool) in list(&body["tools"]).iter().enumerate() {
            let at = format!("tools[{index}].");
            openai::fields(tool, &at, "type name description parameters strict")?;
            require!(tool["type"] == "function", "Missing required parameter: '{at}type'.");
            openai::function(tool, &at, true)?;
        }
        require!(!items.is_empty(), "Missing required parameter: 'input'.");
        for (index, item) in items.iter().enumerate() {
            if index + 1 < items.len() || item["type"] != "compaction_trigger" {
                check_item(request, item, &format!("input[{index}]."))?;
            }
        }
        require!(
            are_unique(items.iter().filter_map(|item| item["id"].as_str())),
            "Duplicate item found. Remove duplicate items from your input."
        );
        check_pairs(items)
    }

    fn overflow(&self, _: u64, _: u64) -> Refusal {
        openai::overflow(
            "Your input exceeds the context window of this model. Please adjust your input and try again.".into(),
        )
    }

    fn error(&self, refusal: &Refusal) -> Value {
        openai::error(refusal)
    }

    fn stream(&self, request: &Request, reply: &Reply, usage: Usage) -> Events {
        let mut response = json!({"id": format!("resp_{}", serial()), "object": "response", "model": request.model(), "status": "in_progress", "output": []});
        let mut events = Events::default();
        events.say(json!({"type": "response.created", "response": response}));
        let output = if request.is_compaction() { vec![compaction(reply)] } else { output(reply) };
        for (index, item) in output.iter().enumerate() {
            stream_item(&mut events, reply, index, item);
        }
        let status = if reply.length { "incomplete" } else { "completed" };
        response["status"] = status.into();
        response["incomplete_details"] = reply.length.then(|| json!({"reason": "max_output_tokens"})).into();
        response["output"] = output.into();
        response["usage"] = json!({
            "input_tokens": usage.input, "input_tokens_details": {"cached_tokens": usage.cached},
            "output_tokens": usage.output, "output_tokens_details": {"reasoning_tokens": usage.thinking},
            "total_tokens": usage.input + usage.output,
        });
        if request.model().starts_with("gpt-6") {
            response["usage"]["input_tokens_details"]["cache_write_tokens"] = usage.written.into();
        }
        events.push(json!({"type": format!("response.{status}"), "response": response}));
        events
    }
}

fn compaction(reply: &Reply) -> Value {
    json!({"type": "compaction", "id": format!("cmp_{}", serial()), "encrypted_content": seal(&reply.text, "compaction")})
}

/// The answer of `/responses/compact`.
pub fn compacted(request: &Request, reply: &Reply) -> Value {
    let said = request.messages().iter().filter(|item| item["role"] == "user").cloned();
    json!({"object": "response.compaction", "output": said.chain([compaction(reply)]).collect::<Vec<_>>()})
}

fn output(reply: &Reply) -> Vec<Value> {
    let mut items = Vec::new();
    let mut suffix = String::new();
    if let Some(thinking) = &reply.thinking {
        let id = format!("rs_{}", serial());
        let summary = json!([{"type": "summary_text", "text": thinking}]);
        items.push(json!({"type": "reasoning", "id": id, "summary": summary, "encrypted_content": seal(&id, ())}));
        suffix = format!("_{id}");
    }
    if !reply.text.is_empty() {
        items.push(json!({
            "type": "message", "id": format!("msg_{}{suffix}", serial()), "role": "assistant", "status": "completed",
            "phase": if reply.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }));
    }
    for call in &reply.calls {
        items.push(json!({
            "type": "function_call", "id": format!("fc_{}{suffix}", serial()), "call_id": format!("call_{}", serial()),
            "name": call.name, "arguments": call.arguments, "status": "completed",
        }));
    }
    if let Some(last) = items.last_mut().filter(|_| reply.length) {
        last["status"] = "incomplete".into();
    }
    items
}

fn stream_item(events: &mut Events, reply: &Reply, index: usize, item: &Value) {
    let event = |kind: &str, field: &str, value: Value| {
        let position = if item["type"] == "reasoning" { "summary_index" } else { "content_index" };
        json!({"type": format!("response.{kind}"), "output_index": index, "item_id": item["id"], position: 0, field: value})
    };
    let (stream, field, part) = match string(&item["type"]) {
        "compaction" => {
            return events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
        }
        "reasoning" => ("reasoning_summary_text", "summary", Some("reasoning_summary_part")),
        "message" => ("output_text", "content", Some("content_part")),
        _ => ("function_call_arguments", "arguments", None),
    };
    let (send, whole, empty): (fn(&mut Events, Value), _, _) = match part {
        Some(_) => (Events::say, &item[field][0]["text"], json!([])),
        None => (Events::delta, &item[field], json!("")),
    };
    let mut opening = item.clone();
    opening[field] = empty;
    opening["status"] = "in_progress".into();
    if let Some(encrypted) = opening.get_mut("encrypted_content") {
        *encrypted = "partial".into();
    }
    send(events, json!({"type": "response.output_item.added", "output_index": index, "item": opening}));
    if let Some(part) = part {
        send(events, event(&format!("{part}.added"), "part", json!({"type": item[field][0]["type"], "text": ""})));
    }
    for piece in reply.pieces(string(whole)) {
        send(events, event(&format!("{stream}.delta"), "delta", piece.into()));
    }
    events.push(event(&format!("{stream}.done"), if part.is_some() { "text" } else { field }, whole.clone()));
    if let Some(part) = part {
        events.push(event(&format!("{part}.done"), "part", item[field][0].clone()));
    }
    events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
}

fn check_item(request: &Request, item: &Value, at: &str) -> Verdict {
    let (prefix, known) = match item["type"].as_str().unwrap_or("message") {
        "message" => {
            let role = string(&item["role"]);
            require!(is_one_of(role, "system developer user assistant"), "Invalid value for '{at}role': '{role}'.");
            check_content(request, &item["content"], role == "assistant", at)?;
            ("msg", "type id status role content phase")
        }
        "reasoning" => {
            require!(item["summary"].is_array(), "Missing required parameter: '{at}summary'.");
            let Some(encrypted) = item["encrypted_content"].as_str() else {
                let message = format!(
                    "Item with id {} not found. Items are not persisted when `store` is set to false.",
                    item["id"]
                );
                return Err(Refusal::new(404, message));
            };
            if unseal(encrypted, ()).is_none_or(|id| item["id"].as_str().is_some_and(|given| given != id)) {
                let refusal =
                    Refusal::bad(format!("The encrypted content for item {} could not be verified.", item["id"]));
                return Err(Refusal { code: Some("invalid_encrypted_content"), ..refusal });
            }
            ("rs", "type id status summary content encrypted_content")
        }
        "function_call" => {
            openai::name(&item["name"], at)?;
            require!(item["arguments"].is_string(), "Invalid type for '{at}arguments': expected a string.");
            require!(
                (1..=64).contains(&string(&item["call_id"]).len()),
                "Invalid '{at}call_id': string too long. Expected a string with maximum length 64."
            );
            ("fc", "type id status call_id name arguments")
        }
        "compaction" => {
            require!(
                unseal(string(&item["encrypted_content"]), "compaction").is_some(),
                "The compaction could not be verified."
            );
            ("cmp", "type id encrypted_content")
        }
        "function_call_output" => {
            check_content(request, &item["output"], false, at)?;
            ("fc", "type id status call_id output")
        }
        other => return Err(Refusal::bad(format!("Invalid value for '{at}type': '{other}'."))),
    };
    require!(
        item["id"].as_str().is_none_or(|id| id.starts_with(prefix) && is_name(id, 64)),
        "Invalid '{at}id': {}. Expected an ID that begins with '{prefix}'.",
        item["id"]
    );
    openai::fields(item, at, known)
}

fn check_content(request: &Request, content: &Value, is_output: bool, at: &str) -> Verdict {
    require!(content.is_string() || content.is_array(), "Missing required parameter: '{at}content'.");
    let allowed = if is_output { "output_text refusal" } else { "input_text input_image" };
    for part in list(content) {
        require!(
            is_one_of(string(&part["type"]), allowed),
            "Invalid value: {}. Supported values are: {allowed}.",
            part["type"]
        );
        if part["type"] == "input_image" {
            openai::image(request, &part["image_url"])?;
        }
    }
    Ok(())
}

fn check_pairs(items: &[Value]) -> Verdict {
    let mut waiting: Vec<&str> = Vec::new();
    let mut reasoning = "";
    for (index, item) in items.iter().enumerate() {
        let (id, call, kind) = (string(&item["id"]), string(&item["call_id"]), string(&item["type"]));
        match kind {
            "function_call" => waiting.push(call),
            "function_call_output" => {
                require!(waiting.contains(&call), "No tool call found for function call output with call_id {call}.");
                waiting.retain(|&other| other != call);
            }
            "reasoning" => {
                reasoning = unseal(string(&item["encrypted_content"]), ()).unwrap_or_default();
                let followed = items.get(index + 1).is_some_and(|next| {
                    (next["type"] == "function_call" || next["role"] == "assistant")
                        && next["id"].as_str().is_none_or(|next| next.ends_with(reasoning))
                });
                require!(followed, "Item '{id}' of type 'reasoning' was provided without its required following item.");
            }
            _ => {}
        }
        if let Some(needed) = id.find("_rs_").map(|start| &id[start + 1..]) {
            require!(
                needed == reasoning,
                "Item '{id}' of type '{kind}' was provided without its required 'reasoning' item: '{needed}'."
            );
        }
    }
    require!(waiting.is_empty(), "No tool output found for function call {}.", waiting[0]);
    Ok(())
}
