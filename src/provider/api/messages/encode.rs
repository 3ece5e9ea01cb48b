use serde_json::{Value, json};

use crate::provider::api::json::{Json, object};
use crate::provider::api::{Plan, marked};
use crate::provider::history::{Call, Item, Piece, Turn, calls};
use crate::provider::quirks::{Quirks, version};
use crate::provider::reasoning::Mode;

const SMALLEST_BUDGET: u64 = 1024;

pub fn options(plan: &Plan) -> Value {
    let model = plan.request.model;
    let mut options = json!({
        "model": model.id,
        "stream": true,
        "max_tokens": plan.max_tokens,
        "tool_choice": plan.forbids_calls().then(|| json!({"type": "none"})),
    });
    let Some(reasoning) = plan.reasoning else { return options };
    options["thinking"] = match reasoning.mode {
        _ if !reasoning.is_on() => json!({"type": "disabled"}),
        // From 4.7 on, the text of the reasoning is withheld unless asked for.
        Mode::Effort if version(&model.id, "claude") >= Some((4, 7)) => {
            json!({"type": "adaptive", "display": "summarized"})
        }
        Mode::Effort => json!({"type": "adaptive"}),
        Mode::Budget | Mode::BudgetAndEffort => {
            let budget = plan.budget().filter(|&budget| budget >= SMALLEST_BUDGET);
            budget.map(|budget| json!({"type": "enabled", "budget_tokens": budget})).into()
        }
    };
    if reasoning.is_on() && reasoning.mode != Mode::Budget {
        let effort = plan.effort().map(|effort| if effort == "minimal" { "low" } else { effort });
        options["output_config"] = effort.map(|effort| json!({"effort": effort})).into();
    }
    options
}

pub fn prompt<'a>(plan: &'a Plan) -> Vec<(&'a str, Json<'a>)> {
    let message = |role, content| object! {"role": role, "content": content};
    let mut messages = Vec::with_capacity(plan.turns.len() * 2);
    messages.extend(Json::some(plan.native().iter().map(Json::from)).map(|blocks| message("assistant", blocks)));
    for (index, turn) in plan.turns.iter().enumerate() {
        let input = match turn {
            Turn::User(pieces) => blocks(pieces),
            Turn::Assistant(items) => {
                messages.push(message("assistant", reply(items, &plan.quirks)));
                calls(items).map(result).collect()
            }
        };
        if !input.is_empty() {
            messages.push(message("user", marked(input, plan.marker_after(index))));
        }
    }
    let tools = plan.request.tools.iter().map(|tool| {
        object! {
            "name": &tool.name,
            "description": &tool.description,
            "input_schema": &tool.parameters,
            "eager_input_streaming": plan.quirks.eager_arguments.then_some(true),
        }
    });
    // The marker after the system prompt covers the tools too, and is shared between sessions.
    let system = plan.system().map(|system| marked(vec![text_block(system)], plan.marker()));
    vec![("tools", Json::some(tools).into()), ("system", system.into()), ("messages", messages.into())]
}

fn text_block(text: &str) -> Json<'_> {
    object! {"type": "text", "text": text}
}

fn blocks<'a>(pieces: &'a [Piece]) -> Vec<Json<'a>> {
    let block = |piece: &'a Piece| match piece {
        Piece::Text(text) => text_block(text),
        Piece::Image(image) => object! {
            "type": "image",
            "source": object! {"type": "base64", "media_type": &image.mime_type, "data": &image.data},
        },
    };
    pieces.iter().map(block).collect()
}

fn result<'a>(call: &'a Call) -> Json<'a> {
    object! {
        "type": "tool_result",
        "tool_use_id": &call.id,
        "content": blocks(&call.result),
        "is_error": call.is_error.then_some(true),
    }
}

fn reply<'a>(items: &'a [Item], quirks: &Quirks) -> Json<'a> {
    let mut items: Vec<_> = items.iter().collect();
    // Text after a call would part it from its result.
    if matches!(items.last(), Some(Item::Text { .. })) {
        items.sort_by_key(|item| matches!(item, Item::Call(_)));
    }
    let blocks = items.into_iter().filter_map(|item| {
        Some(match *item {
            Item::Text { text, .. } => text_block(text),
            Item::Thinking { signature: None, .. } if !quirks.replay_reasoning => return None,
            Item::Thinking { text, signature } => {
                object! {"type": "thinking", "thinking": text, "signature": signature.unwrap_or_default()}
            }
            Item::Redacted(data) => object! {"type": "redacted_thinking", "data": data},
            Item::Call(ref call) => {
                object! {"type": "tool_use", "id": &call.id, "name": &call.name, "input": call.arguments}
            }
        })
    });
    Json::List(blocks.collect())
}
