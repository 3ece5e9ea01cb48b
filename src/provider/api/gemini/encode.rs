use serde_json::{Value, json};

use crate::conversation::message::Image;
use crate::provider::api::json::{Json, object};
use crate::provider::api::{Plan, joined_text};
use crate::provider::assembler::MINTED_ID;
use crate::provider::history::{Call, Item, Piece, Turn, calls};
use crate::provider::hosts;
use crate::provider::quirks::version;
use crate::provider::reasoning::Mode;

/// Google's documented stand-in for the signature of a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub fn options(plan: &Plan) -> Value {
    let mut options = json!({
        // It overrules the project's own setting for logs. Vertex has no such field.
        "store": (!hosts::is_vertex(plan.request.model)).then_some(false),
        "generationConfig": {"maxOutputTokens": plan.max_tokens},
        "toolConfig": plan.forbids_calls().then(|| json!({"functionCallingConfig": {"mode": "NONE"}})),
    });
    if let Some(reasoning) = plan.reasoning {
        let config = &mut options["generationConfig"]["thinkingConfig"];
        config["includeThoughts"] = reasoning.is_on().into();
        match (plan.effort(), plan.budget()) {
            (Some(effort), _) if reasoning.is_on() && reasoning.mode == Mode::Effort => {
                config["thinkingLevel"] = effort.to_uppercase().into();
            }
            (_, Some(budget)) => config["thinkingBudget"] = budget.into(),
            _ => {}
        }
    }
    options
}

pub fn prompt<'a>(plan: &'a Plan) -> Vec<(&'a str, Json<'a>)> {
    let demands_signature =
        plan.quirks.stand_in_signature && version(&plan.request.model.id, "gemini").is_none_or(|(major, _)| major >= 3);
    let mut contents = Vec::with_capacity(plan.turns.len() * 2);
    for turn in &plan.turns {
        let input = match turn {
            Turn::User(pieces) => Json::some(pieces.iter().map(part)),
            Turn::Assistant(items) => {
                contents.push(object! {"role": "model", "parts": reply(items, demands_signature)});
                Json::some(calls(items).map(result))
            }
        };
        contents.extend(input.map(|parts| object! {"role": "user", "parts": parts}));
    }
    let declarations = plan.request.tools.iter().map(|tool| {
        object! {"name": &tool.name, "description": &tool.description, "parametersJsonSchema": &tool.parameters}
    });
    let tools = Json::some(declarations).map(|declarations| vec![object! {"functionDeclarations": declarations}]);
    let system = plan.system().map(|system| object! {"parts": vec![object! {"text": system}]});
    vec![("tools", tools.into()), ("systemInstruction", system.into()), ("contents", contents.into())]
}

fn part<'a>(piece: &'a Piece) -> Json<'a> {
    match piece {
        Piece::Text(text) => object! {"text": text},
        Piece::Image(image) => inline(image),
    }
}

fn inline(image: &Image) -> Json<'_> {
    object! {"inlineData": object! {"mimeType": &image.mime_type, "data": &image.data}}
}

/// Calls pair with results by order. An id is sent only where Gemini gave one.
fn id<'a>(call: &'a Call) -> Option<&'a str> {
    call.own_id.filter(|id| !id.starts_with(MINTED_ID)).map(|_| &*call.id)
}

fn reply<'a>(items: &'a [Item], demands_signature: bool) -> Vec<Json<'a>> {
    // Only the first call of a step is signed.
    let mut stand_in = demands_signature.then_some(NO_SIGNATURE);
    let parts = items.iter().filter_map(|item| match *item {
        Item::Text { text, signature } => Some(object! {"text": text, "thoughtSignature": signature}),
        Item::Thinking { text, signature } => {
            signature.map(|signature| object! {"text": text, "thought": true, "thoughtSignature": signature})
        }
        Item::Call(ref call) => Some(object! {
            "functionCall": object! {"id": id(call), "name": &call.name, "args": call.arguments},
            "thoughtSignature": call.signature.or(stand_in.take()),
        }),
        Item::Redacted(_) => None,
    });
    parts.collect()
}

fn result<'a>(call: &'a Call) -> Json<'a> {
    let text = joined_text(&call.result).unwrap_or("".into());
    let response = object! {
        "id": id(call),
        "name": &call.name,
        "response": if call.is_error { object! {"error": text} } else { object! {"output": text} },
        "parts": Json::some(call.result.iter().filter_map(Piece::as_image).map(inline)),
    };
    object! {"functionResponse": response}
}
