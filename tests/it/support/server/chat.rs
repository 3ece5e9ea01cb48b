//! OpenAI Chat Completions, with the reasoning fields of compatible hosts.

use serde_json::{Value, json};

use super::reply::{Events, Reply, Usage, serial};
use super::rules::*;
use super::{Dialect, Request};

pub struct Chat;

const FIELDS: &str = "model messages stream stream_options tools tool_choice parallel_tool_calls max_tokens \
    max_completion_tokens reasoning_effort temperature top_p stop store user metadata response_format seed \
    prompt_cache_key prompt_cache_retention service_tier verbosity";
/// Hosts that are not OpenAI's take these too.
const COMPATIBLE_FIELDS: &str = "reasoning thinking enable_thinking chat_template_kwargs provider usage cache_control";

impl Dialect for Chat {
    fn authenticate(&self, request: &Request) -> Verdict {
        openai::authenticate(request)
    }

    fn check(&self, request: &Request) -> Verdict {
        let (body, release) = (&request.body, version(request.model(), "gpt"));
        let tools = list(&body["tools"]);
        openai::fields(body, "", &format!("{FIELDS} {}", if release.is_some() { "" } else { COMPATIBLE_FIELDS }))?;
        openai::options(request, &body["reasoning_effort"])?;
        require!(
            release < Some((5, 0)) || body["max_tokens"].is_null(),
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        );
        require!(
            release < Some((5, 4))
                || tools.is_empty()
                || body["reasoning_effort"].as_str().is_none_or(|effort| effort == "none"),
            "Function tools with reasoning_effort are not supported in /v1/chat/completions. Use /v1/responses."
        );
        require!(body["tools"] != json!([]), "Invalid 'tools': empty array. Expected an array with minimum length 1.");
        for (index, tool) in tools.iter().enumerate() {
            let at = format!("tools[{index}].function.");
            require!(tool["type"] == "function", "Missing required parameter: 'tools[{index}].type'.");
            openai::fields(&tool["function"], &at, "name description parameters strict")?;
            openai::function(&tool["function"], &at, false)?;
        }
        require!(!request.messages().is_empty(), "Invalid 'messages': empty array.");
        let mut waiting: Vec<&str> = Vec::new();
        for (index, message) in request.messages().iter().enumerate() {
            check_message(request, message, &format!("messages[{index}]."))?;
            if message["role"] == "tool" {
                let id = string(&message["tool_call_id"]);
                require!(
                    waiting.contains(&id),
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding message with 'tool_calls'."
                );
                waiting.retain(|&call| call != id);
            } else {
                check_answered(&waiting)?;
                waiting = list(&message["tool_calls"]).iter().map(|call| string(&call["id"])).collect();
                require!(are_unique(&waiting), "Invalid 'messages[{index}].tool_calls': duplicate tool call id.");
            }
        }
        check_answered(&waiting)
    }

    fn overflow(&self, tokens: u64, window: u64) -> Refusal {
        openai::overflow(format!(
            "This model's maximum context length is {window} tokens. However, your messages resulted in {tokens} tokens."
        ))
    }

    fn error(&self, refusal: &Refusal) -> Value {
        openai::error(refusal)
    }

    fn stream(&self, request: &Request, reply: &Reply, usage: Usage) -> Events {
        let id = format!("chatcmpl-{}", serial());
        let chunk = |choices: Value| json!({"id": id, "object": "chat.completion.chunk", "model": request.model(), "choices": choices});
        let delta = |delta: Value| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}]));
        let mut events = Events::default();
        events.say(delta(json!({"role": "assistant", "content": null})));
        for (field, text) in [("reasoning_content", reply.thinking.as_deref().unwrap_or("")), ("content", &reply.text)]
        {
            reply.pieces(text).into_iter().for_each(|piece| events.say(delta(json!({field: piece}))));
        }
        for (index, call) in reply.calls.iter().enumerate() {
            let (id, function) = (format!("call_{}", serial()), json!({"name": call.name, "arguments": ""}));
            events.delta(delta(
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]}),
            ));
            for piece in reply.pieces(&call.arguments) {
                events.delta(delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})));
            }
        }
        let stop = match (reply.length, reply.calls.is_empty()) {
            (true, _) => "length",
            (_, true) => "stop",
            (_, false) => "tool_calls",
        };
        events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": stop}])));
        if request.body["stream_options"]["include_usage"] == true {
            let mut last = chunk(json!([]));
            last["usage"] = json!({
                "prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.input + usage.output,
                "prompt_tokens_details": {"cached_tokens": usage.cached},
                "completion_tokens_details": {"reasoning_tokens": usage.thinking},
            });
            events.push(last);
        }
        events.frames.push("data: [DONE]\n\n".into());
        events
    }
}

fn check_answered(waiting: &[&str]) -> Verdict {
    require!(
        waiting.is_empty(),
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. \
         The following tool_call_ids did not have response messages: {}",
        waiting.join(", ")
    );
    Ok(())
}

fn check_message(request: &Request, message: &Value, at: &str) -> Verdict {
    let (role, content, calls) = (string(&message["role"]), &message["content"], list(&message["tool_calls"]));
    let known = match role {
        "system" | "developer" | "user" => "role content name",
        "assistant" => "role content name tool_calls reasoning_content reasoning reasoning_text reasoning_details",
        "tool" => "role content name tool_call_id",
        _ => return Err(Refusal::bad(format!("Invalid value for '{at}role': '{role}'."))),
    };
    openai::fields(message, at, known)?;
    require!(
        message["tool_calls"] != json!([]),
        "Invalid '{at}tool_calls': empty array. Expected an array with minimum length 1."
    );
    require!(
        content.is_string() || !list(content).is_empty() || (content.is_null() && !calls.is_empty()),
        "Invalid value for '{at}content': expected a string, got {content}."
    );
    for part in list(content) {
        if part["type"] == "image_url" {
            require!(
                role == "user",
                "Invalid '{at}content'. Image URLs are only allowed for messages with role 'user'."
            );
            openai::image(request, &part["image_url"]["url"])?;
        } else {
            require!(
                part["type"] == "text" && part["text"].is_string(),
                "Invalid value for '{at}content': {}.",
                part["type"]
            );
        }
    }
    for (index, call) in calls.iter().enumerate() {
        let at = format!("{at}tool_calls[{index}].");
        openai::fields(call, &at, "id type function")?;
        require!(call["type"] == "function", "Missing required parameter: '{at}type'.");
        require!(
            (1..=40).contains(&string(&call["id"]).len()),
            "Invalid '{at}id': string too long. Expected a string with maximum length 40."
        );
        openai::name(&call["function"]["name"], &format!("{at}function."))?;
        require!(
            call["function"]["arguments"].is_string(),
            "Invalid type for '{at}function.arguments': expected a string."
        );
    }
    Ok(())
}
