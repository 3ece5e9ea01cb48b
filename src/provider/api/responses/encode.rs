use serde_json::{Value, json};

use crate::provider::api::json::{Json, object};
use crate::provider::api::{Plan, SystemPlace, has_images, joined_text, stringified};
use crate::provider::history::{Item, Piece, Turn, calls};
use crate::provider::quirks::Quirks;

pub fn options(plan: &Plan) -> Value {
    let Plan { request, quirks, .. } = plan;
    let is_on = plan.reasoning.is_some_and(|reasoning| reasoning.is_on());
    let sends_limit = quirks.output_limit && (quirks.always_send_max_tokens || request.max_tokens.is_some());
    let mut options = json!({
        "model": request.model.id,
        "stream": true,
        "store": false,
        "max_output_tokens": sends_limit.then_some(plan.max_tokens),
        "prompt_cache_key": plan.cache_key(),
        "tool_choice": plan.forbids_calls().then_some("none"),
        "provider": quirks.routing,
        "include": (is_on && quirks.encrypted_reasoning).then_some(["reasoning.encrypted_content"]),
    });
    if let Some(effort) = plan.effort() {
        options["reasoning"]["effort"] = effort.into();
    }
    if is_on && quirks.send_effort {
        options["reasoning"]["summary"] = "auto".into();
    }
    options
}

pub fn prompt<'a>(plan: &'a Plan) -> Vec<(&'a str, Json<'a>)> {
    let mut input = Vec::with_capacity(plan.turns.len() * 3);
    let instructions = plan.system().filter(|_| plan.system_place == SystemPlace::Instructions);
    if let Some(system) = plan.system().filter(|_| instructions.is_none()) {
        let content = vec![object! {"type": "input_text", "text": system}];
        input.push(object! {"role": plan.system_place.name(), "content": content});
    }
    input.extend(plan.native().iter().map(Json::from));
    for turn in &plan.turns {
        match turn {
            Turn::User(pieces) => input.push(object! {"role": "user", "content": parts(pieces)}),
            Turn::Assistant(items) => reply(items, &plan.quirks, &mut input),
        }
    }
    let tools = plan.request.tools.iter().map(|tool| {
        object! {
            "type": "function",
            "name": &tool.name,
            "description": &tool.description,
            "parameters": &tool.parameters,
            // Left out, it means strict, which makes every optional argument required.
            "strict": false,
        }
    });
    let tools = Json::some(tools).map(|tools| match plan.quirks.tool_namespace {
        Some(name) => {
            vec![object! {"type": "namespace", "name": name, "description": "Your tools.", "tools": tools}].into()
        }
        None => tools,
    });
    vec![("tools", tools.into()), ("instructions", instructions.into()), ("input", input.into())]
}

fn parts<'a>(pieces: &'a [Piece]) -> Json<'a> {
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => object! {"type": "input_text", "text": text},
        Piece::Image(image) => object! {"type": "input_image", "detail": "auto", "image_url": Json::DataUrl(image)},
    });
    Json::List(parts.collect())
}

/// An item's id ties it to the reasoning before it, so ids go back only with that reasoning.
fn reply<'a>(items: &'a [Item], quirks: &Quirks<'a>, input: &mut Vec<Json<'a>>) {
    let mut has_reasoning = false;
    for item in items {
        match *item {
            Item::Thinking { signature, .. } => {
                let stored = signature.filter(|_| quirks.encrypted_reasoning).and_then(Json::stored);
                has_reasoning |= stored.is_some();
                input.extend(stored);
            }
            Item::Text { text, signature } => {
                let (id, phase) = signature.map(id_and_phase).unwrap_or_default();
                input.push(object! {
                    "type": "message",
                    "role": "assistant",
                    "id": id.filter(|id| has_reasoning && id.starts_with("msg")),
                    "phase": phase,
                    "status": "completed",
                    "content": vec![object! {"type": "output_text", "text": text, "annotations": Vec::new()}],
                });
            }
            Item::Call(ref call) => {
                let id = call.own_id.and_then(|id| id.split_once('|')).map(|(_, item_id)| item_id);
                input.push(object! {
                    "type": "function_call",
                    "id": id.filter(|id| has_reasoning && id.starts_with("fc")),
                    "call_id": &call.id,
                    "name": &call.name,
                    "namespace": quirks.tool_namespace,
                    "arguments": stringified(call.arguments),
                });
            }
            Item::Redacted(_) => {}
        }
    }
    input.extend(calls(items).map(|call| {
        let output = if has_images(&call.result) { parts(&call.result) } else { joined_text(&call.result).into() };
        object! {"type": "function_call_output", "call_id": &call.id, "output": output}
    }));
}

/// A text's signature is `{"v":1,"id":…,"phase":…}` or, in older journals, the id alone.
fn id_and_phase(signature: &str) -> (Option<String>, Option<String>) {
    match serde_json::from_str::<Value>(signature) {
        Ok(fields) => ["id", "phase"].map(|key| fields[key].as_str().map(String::from)).into(),
        Err(_) => (Some(signature.into()), None),
    }
}
