use serde_json::{Value, json};

use crate::provider::api::json::{Json, object};
use crate::provider::api::{Plan, chat, joined_text};
use crate::provider::history::{Call, Item, Piece, Turn, calls};

/// Options of Chat Completions that go into `options` here, each with its name there.
const MODEL_OPTIONS: [(&str, &str); 12] = [
    ("max_tokens", "num_predict"),
    ("max_completion_tokens", "num_predict"),
    ("temperature", "temperature"),
    ("top_p", "top_p"),
    ("top_k", "top_k"),
    ("min_p", "min_p"),
    ("seed", "seed"),
    ("stop", "stop"),
    ("presence_penalty", "presence_penalty"),
    ("frequency_penalty", "frequency_penalty"),
    ("repeat_penalty", "repeat_penalty"),
    ("repetition_penalty", "repeat_penalty"),
];

/// Translates the finished options of Chat Completions, so that settings and `extraBody` mean the same on both APIs.
pub fn options(chat_options: &Value, window: Option<u64>) -> Value {
    let mut options = json!({"truncate": false, "shift": false, "options": {}});
    if let Some(window) = window {
        options["options"]["num_ctx"] = window.into();
    }
    for (name, value) in chat_options.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        match (name.as_str(), MODEL_OPTIONS.iter().find(|(known, _)| known == name)) {
            (_, Some((_, own_name))) => options["options"][own_name] = value.clone(),
            ("options", _) => {
                for (name, value) in value.as_object().into_iter().flatten() {
                    options["options"][name] = value.clone();
                }
            }
            ("reasoning_effort", _) => options["think"] = if value == "none" { false.into() } else { value.clone() },
            ("stream_options" | "tool_choice", _) => {}
            _ => options[name] = value.clone(),
        }
    }
    options
}

pub fn prompt<'a>(plan: &'a Plan) -> Vec<(&'a str, Json<'a>)> {
    let mut messages = Vec::with_capacity(plan.turns.len() * 2 + 1);
    messages.extend(plan.system().map(|system| object! {"role": "system", "content": system}));
    for turn in &plan.turns {
        match turn {
            Turn::User(pieces) => {
                let images = pieces.iter().filter_map(Piece::as_image).map(|image| Json::from(&image.data));
                messages.push(object! {"role": "user", "content": joined_text(pieces), "images": Json::some(images)});
            }
            Turn::Assistant(items) => {
                messages.push(reply(items, plan.quirks.replay_reasoning));
                messages.extend(calls(items).map(result));
            }
        }
    }
    vec![("tools", Json::some(plan.request.tools.iter().map(chat::tool)).into()), ("messages", messages.into())]
}

fn reply<'a>(items: &'a [Item], replays_reasoning: bool) -> Json<'a> {
    let mut texts = Vec::new();
    let mut thoughts = Vec::new();
    for item in items {
        match *item {
            Item::Text { text, .. } => texts.push(text),
            Item::Thinking { text, .. } if replays_reasoning => thoughts.push(text),
            Item::Thinking { .. } | Item::Redacted(_) | Item::Call(_) => {}
        }
    }
    object! {
        "role": "assistant",
        "content": Json::joined(texts),
        "thinking": Json::joined(thoughts),
        "tool_calls": Json::some(calls(items).map(call)),
    }
}

fn call<'a>(call: &'a Call) -> Json<'a> {
    object! {"id": &call.id, "function": object! {"name": &call.name, "arguments": call.arguments}}
}

fn result<'a>(call: &'a Call) -> Json<'a> {
    object! {"role": "tool", "tool_call_id": &call.id, "tool_name": &call.name, "content": joined_text(&call.result)}
}
