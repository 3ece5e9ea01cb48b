use serde_json::{Value, json};

use super::REASONING_FIELDS;
use crate::conversation::message::ToolSpec;
use crate::conversation::thinking::ThinkingLevel;
use crate::provider::api::json::{Json, object};
use crate::provider::api::{Marker, Plan, has_images, joined_text, marked, stringified};
use crate::provider::assembler::think_tags;
use crate::provider::history::{Call, Item, Piece, Turn, calls};
use crate::provider::quirks::{Quirks, ReasoningDemand, Vendor, version};

pub fn options(plan: &Plan) -> Value {
    let Plan { request, quirks, .. } = plan;
    let mut options = json!({
        "model": request.model.id,
        "stream": true,
        "stream_options": quirks.stream_usage.then(|| json!({"include_usage": true})),
        "store": quirks.store.then_some(false),
        "prompt_cache_key": plan.cache_key().filter(|_| quirks.vendor == Vendor::OpenAi),
        "tool_choice": plan.forbids_calls().then_some("none"),
        "provider": quirks.routing,
    });
    if quirks.always_send_max_tokens || request.max_tokens.is_some() {
        options[quirks.max_tokens_field] = plan.max_tokens.into();
    }
    add_reasoning(&mut options, plan);
    options
}

fn add_reasoning(options: &mut Value, plan: &Plan) {
    let (Some(reasoning), Plan { request, quirks, .. }) = (plan.reasoning, plan) else { return };
    if quirks.vendor == Vendor::Groq && !request.model.id.contains("gpt-oss") {
        options["reasoning_format"] = "parsed".into();
    }
    // From this version on, OpenAI combines tools with reasoning only in Responses.
    if quirks.vendor == Vendor::OpenAi && !request.tools.is_empty() && version(&request.model.id, "gpt") >= Some((5, 4))
    {
        options["reasoning_effort"] = "none".into();
        return;
    }
    if reasoning.level == ThinkingLevel::Auto {
        return;
    }
    let is_on = reasoning.is_on();
    let effort = plan.effort();
    // Beside a switch, an effort goes only to a model that is known to take one.
    let is_graded = !request.model.listed_levels.is_empty();
    match quirks.thinking_format {
        "openrouter" => {
            options["reasoning"] =
                effort.filter(|_| is_on).map_or(json!({"enabled": is_on}), |effort| json!({"effort": effort}));
        }
        "zai" => {
            options["thinking"] = json!({"type": if is_on { "enabled" } else { "disabled" }});
            options["reasoning_effort"] =
                effort.filter(|_| is_on && (is_graded || quirks.vendor == Vendor::DeepSeek)).into();
        }
        "qwen" => {
            options["enable_thinking"] = is_on.into();
            options["reasoning_effort"] = effort.filter(|_| is_on && is_graded).into();
        }
        "qwen-chat-template" => {
            options["chat_template_kwargs"] = json!({"enable_thinking": is_on});
            if let Some(effort) = effort.filter(|_| request.model.id.contains("gpt-oss")) {
                options["chat_template_kwargs"]["reasoning_effort"] = effort.into();
            }
        }
        _ => options["reasoning_effort"] = effort.into(),
    }
}

pub fn prompt<'a>(plan: &'a Plan) -> Vec<(&'a str, Json<'a>)> {
    let quirks = &plan.quirks;
    let mut messages = Vec::with_capacity(plan.turns.len() * 2 + 1);
    if let Some(system) = plan.system() {
        let content = if quirks.cache_markers { marked(vec![text_part(system)], plan.marker()) } else { system.into() };
        messages.push(object! {"role": plan.system_place.name(), "content": content});
    }
    let mut after_results = false;
    for (index, turn) in plan.turns.iter().enumerate() {
        let marker = plan.marker_after(index);
        match turn {
            Turn::User(pieces) => {
                if after_results && quirks.reply_after_results {
                    messages.push(object! {"role": "assistant", "content": "I have the results."});
                }
                messages.push(object! {"role": "user", "content": content(pieces, quirks, marker)});
            }
            Turn::Assistant(items) => {
                messages.push(reply(items, quirks));
                let count = calls(items).count();
                messages.extend(calls(items).zip(1..).map(|(call, number)| {
                    object! {
                        "role": "tool",
                        "tool_call_id": &call.id,
                        "name": quirks.result_names.then_some(&call.name),
                        "content": content(&call.result, quirks, marker.filter(|_| number == count)),
                    }
                }));
                after_results = count > 0;
            }
        }
    }
    vec![("tools", Json::some(plan.request.tools.iter().map(tool)).into()), ("messages", messages.into())]
}

pub fn tool(tool: &ToolSpec) -> Json<'_> {
    let function = object! {"name": &tool.name, "description": &tool.description, "parameters": &tool.parameters};
    object! {"type": "function", "function": function}
}

/// A plain string where that will do, since some servers take nothing else. Where the cache is marked it is always a
/// list, so that a marker moving on changes nothing else.
fn content<'a>(pieces: &'a [Piece], quirks: &Quirks, marker: Option<Marker>) -> Json<'a> {
    if !quirks.cache_markers && !has_images(pieces) {
        return joined_text(pieces).into();
    }
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) => text_part(text),
        Piece::Image(image) => object! {"type": "image_url", "image_url": object! {"url": Json::DataUrl(image)}},
    });
    marked(parts.collect(), marker.filter(|_| quirks.cache_markers))
}

fn text_part(text: &str) -> Json<'_> {
    object! {"type": "text", "text": text}
}

fn reply<'a>(items: &'a [Item], quirks: &Quirks<'a>) -> Json<'a> {
    let mut texts = Vec::new();
    let mut thoughts = Vec::new();
    let mut field = quirks.reasoning_field;
    let mut details = None;
    for item in items {
        match *item {
            Item::Text { text, .. } => texts.push(text),
            // A model needs its reasoning back until it answers, and this server knows no field for it.
            Item::Thinking { text, signature: Some(think_tags::OPENING) } => {
                if calls(items).next().is_some() {
                    texts.extend([think_tags::OPENING, text, think_tags::CLOSING]);
                }
            }
            Item::Thinking { text, .. } if quirks.thinking_as_text => texts.extend(["<thinking>", text, "</thinking>"]),
            Item::Thinking { text, signature } if quirks.replay_reasoning => {
                thoughts.push(text);
                field = field.or(signature.filter(|name| REASONING_FIELDS.contains(name)));
            }
            Item::Redacted(data) => details = Json::stored(data),
            Item::Thinking { .. } | Item::Call(_) => {}
        }
    }
    let tool_calls = Json::some(calls(items).map(call));
    let is_demanded = match quirks.reasoning_demand {
        ReasoningDemand::Never => false,
        ReasoningDemand::WithCalls => tool_calls.is_some(),
        ReasoningDemand::Always => true,
    };
    let mut message = object! {
        "role": "assistant",
        "content": Json::joined(texts).unwrap_or(if quirks.text_with_calls { "." } else { "" }.into()),
        "reasoning_details": details,
        "tool_calls": tool_calls,
    };
    let reasoning = Json::joined(thoughts).or(is_demanded.then(|| quirks.reasoning_filler.into()));
    message.add(field.unwrap_or(REASONING_FIELDS[0]), reasoning);
    message
}

fn call<'a>(call: &'a Call) -> Json<'a> {
    // omp 18 stores OpenRouter's reasoning here as JSON, which is no signature of Google's.
    let signature = call.signature.filter(|signature| !signature.starts_with('{'));
    object! {
        "id": &call.id,
        "type": "function",
        "function": object! {"name": &call.name, "arguments": stringified(call.arguments)},
        "extra_content": signature.map(|signature| object! {"google": object! {"thought_signature": signature}}),
    }
}
