//! Gemini's `streamGenerateContent`. A model whose id gives no version behaves as Gemini 3.6 does.

use serde_json::{Value, json};

use super::reply::{Events, Reply, Usage, serial};
use super::request::nodes;
use super::rules::*;
use super::{Dialect, Request};

pub struct Gemini;

const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

impl Dialect for Gemini {
    fn authenticate(&self, request: &Request) -> Verdict {
        let has_key = !request.header("x-goog-api-key").is_empty();
        if has_key {
            Ok(())
        } else {
            Err(Refusal::new(403, "Method doesn't allow unregistered callers. Please use an API key."))
        }
    }

    fn check(&self, request: &Request) -> Verdict {
        let body = &request.body;
        require!(request.path.contains("alt=sse"), "This server only streams events");
        require!(request.raw.len() <= 100_000_000, "Request payload size exceeds the limit: 100000000 bytes.");
        fields(
            body,
            "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent store",
        )?;
        fields(&body["systemInstruction"], "role parts")?;
        check_generation(request)?;
        check_tools(request)?;
        for part in list(&body["systemInstruction"]["parts"]) {
            check_part(request, part)?;
        }
        check_turns(request)
    }

    fn overflow(&self, tokens: u64, window: u64) -> Refusal {
        Refusal::bad(format!(
            "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window})."
        ))
    }

    fn error(&self, refusal: &Refusal) -> Value {
        let status = match refusal.status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            503 => "UNAVAILABLE",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": refusal.status, "message": refusal.message, "status": status}})
    }

    fn stream(&self, request: &Request, reply: &Reply, usage: Usage) -> Events {
        let chunk = |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}, "index": 0}], "modelVersion": request.model()});
        let mut events = Events::default();
        for piece in reply.pieces(reply.thinking.as_deref().unwrap_or("")) {
            events.say(chunk(json!({"text": piece, "thought": true})));
        }
        reply.pieces(&reply.text).into_iter().for_each(|piece| events.say(chunk(json!({"text": piece}))));
        let mut stop = "STOP";
        for (index, call) in reply.calls.iter().enumerate() {
            let Ok(args) = serde_json::from_str::<Value>(&call.arguments) else {
                stop = "MALFORMED_FUNCTION_CALL";
                break;
            };
            let mut part = json!({"functionCall": {"name": call.name, "args": args}});
            if index == 0 && request.model() != PLAIN {
                part["thoughtSignature"] = sign(&part).into();
            }
            events.delta(chunk(part));
        }
        let mut part = json!({"text": ""});
        if reply.thinking.is_some() && reply.calls.is_empty() {
            part["thoughtSignature"] = sign(&part).into();
        }
        let mut last = chunk(part);
        last["candidates"][0]["finishReason"] = if reply.length { "MAX_TOKENS" } else { stop }.into();
        last["usageMetadata"] = json!({
            "promptTokenCount": usage.input, "cachedContentTokenCount": usage.cached,
            "candidatesTokenCount": usage.output - usage.thinking, "thoughtsTokenCount": usage.thinking,
            "totalTokenCount": usage.input + usage.output,
        });
        events.push(last);
        events
    }
}

fn sign(part: &Value) -> String {
    seal(&digest(serial()), &part["functionCall"]["name"])
}

fn release(request: &Request) -> (u32, u32) {
    version(request.model(), "gemini").unwrap_or((3, 6))
}

fn fields(object: &Value, known: &str) -> Verdict {
    let refuse =
        |name| Refusal::bad(format!("Invalid JSON payload received. Unknown name \"{name}\": Cannot find field."));
    unknown_field(object, known).map_or(Ok(()), |name| Err(refuse(name)))
}

fn check_generation(request: &Request) -> Verdict {
    let config = &request.body["generationConfig"];
    let thinking = &config["thinkingConfig"];
    let (budget, level) = (&thinking["thinkingBudget"], &thinking["thinkingLevel"]);
    fields(
        config,
        "maxOutputTokens temperature topP topK stopSequences thinkingConfig mediaResolution responseMimeType",
    )?;
    fields(thinking, "includeThoughts thinkingBudget thinkingLevel")?;
    require!(thinking.is_null() || request.model() != PLAIN, "Thinking is not supported by this model.");
    require!(budget.is_null() || level.is_null(), "You can only set only one of thinking budget and thinking level.");
    require!(budget.is_null() || release(request) < (4, 0), "Thinking budget is not supported for this model.");
    require!(
        level.is_null()
            || (release(request) >= (3, 0)
                && is_one_of(&string(level).to_uppercase(), "MINIMAL LOW MEDIUM HIGH XHIGH")),
        "Thinking level {level} is not supported for this model."
    );
    Ok(())
}

fn check_tools(request: &Request) -> Verdict {
    for tool in list(&request.body["tools"]) {
        fields(tool, "functionDeclarations")?;
        require!(
            !list(&tool["functionDeclarations"]).is_empty(),
            "tools[0].tool_type: required one_of 'tool_type' must have one initialized field"
        );
        for function in list(&tool["functionDeclarations"]) {
            let name = string(&function["name"]);
            fields(function, "name description parameters parametersJsonSchema")?;
            require!(
                name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && is_name(&name.replace(['.', ':'], "_"), 128),
                "Invalid function name. Must start with a letter or an underscore."
            );
            require!(
                function["parameters"].is_null() || function["parametersJsonSchema"].is_null(),
                "parameters_json_schema must not be set when parameters is set."
            );
            for name in ["$ref", "$schema", "const", "oneOf", "additionalProperties"] {
                require!(
                    nodes(&function["parameters"]).iter().all(|node| node[name].is_null()),
                    "Invalid JSON payload received. Unknown name \"{name}\" at 'parameters': Cannot find field."
                );
            }
        }
    }
    require!(are_unique(request.tool_names()), "Duplicate function declaration found.");
    Ok(())
}

fn check_turns(request: &Request) -> Verdict {
    let turns = request.messages();
    let having = |turn: &'_ Value, field: &str| {
        list(&turn["parts"]).iter().filter(|part| part[field].is_object()).cloned().collect::<Vec<_>>()
    };
    let is_prompt = |turn: &Value| turn["role"] == "user" && having(turn, "functionResponse").is_empty();
    let current = turns.iter().rposition(is_prompt).unwrap_or(0);
    let mut calls: Vec<Value> = Vec::new();
    require!(!turns.is_empty(), "contents is not specified");
    for (index, turn) in turns.iter().enumerate() {
        fields(turn, "role parts")?;
        require!(is_one_of(string(&turn["role"]), "user model"), "Please use a valid role: user, model.");
        require!(!list(&turn["parts"]).is_empty(), "contents[{index}].parts: contents.parts must not be empty.");
        list(&turn["parts"]).iter().try_for_each(|part| check_part(request, part))?;
        let answers = having(turn, "functionResponse");
        require!(
            answers.is_empty() || !calls.is_empty(),
            "Please ensure that function response turn comes immediately after a function call turn."
        );
        let names = |parts: &[Value], field: &str| -> Vec<Value> {
            parts.iter().map(|part| part[field]["name"].clone()).collect()
        };
        require!(
            names(&answers, "functionResponse") == names(&calls, "functionCall"),
            "Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn."
        );
        calls = having(turn, "functionCall");
        if let Some(first) = calls.first() {
            require!(
                turn["role"] == "model" && index > 0 && turns[index - 1]["role"] == "user",
                "Please ensure that function call turn comes immediately after a user turn or after a function response turn."
            );
            require!(
                first["thoughtSignature"].is_string()
                    || index < current
                    || request.model() == PLAIN
                    || release(request) < (3, 0),
                "Function call is missing a thought_signature in functionCall parts. This is required for tools to work correctly."
            );
        }
    }
    require!(turns[turns.len() - 1]["role"] == "user", "Requests ending with a model turn are not supported.");
    Ok(())
}

fn check_part(request: &Request, part: &Value) -> Verdict {
    fields(part, "text thought thoughtSignature functionCall functionResponse inlineData mediaResolution")?;
    let kinds = ["text", "functionCall", "functionResponse", "inlineData"].iter().filter(|name| !part[name].is_null());
    require!(kinds.count() == 1, "parts.data: required oneof field 'data' must have one initialized field");
    if let Some(signature) = part["thoughtSignature"].as_str() {
        require!(
            signature == FOREIGN_SIGNATURE || unseal(signature, &part["functionCall"]["name"]).is_some(),
            "Corrupted thought signature."
        );
    } else {
        require!(part["text"] != "", "Unable to submit request because it must have a text parameter.");
    }
    if let Some(call) = part.get("functionCall") {
        fields(call, "id name args")?;
        require!(
            call["args"].is_object(),
            "Invalid value at 'function_call.args' (type.googleapis.com/google.protobuf.Struct)"
        );
    }
    if let Some(answer) = part.get("functionResponse") {
        fields(answer, "id name response parts")?;
        require!(
            answer["response"].is_object(),
            "Invalid value at 'function_response.response' (type.googleapis.com/google.protobuf.Struct)"
        );
        require!(
            answer["parts"].is_null() || release(request) >= (3, 0),
            "Multimodal function responses are not supported for this model."
        );
        list(&answer["parts"]).iter().try_for_each(|inner| check_part(request, inner))?;
    }
    if let Some(image) = part.get("inlineData") {
        fields(image, "mimeType data")?;
        require!(request.model() != PLAIN, "Image input modality is not enabled for this model.");
        require!(inspect_image(string(&image["data"])).is_some(), "Unable to process input image.");
    }
    Ok(())
}
