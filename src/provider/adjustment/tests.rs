use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::conversation::thinking::ThinkingLevel;
use crate::provider::draft::Draft;
use crate::provider::fault::Fault;
use crate::provider::fixtures::{model, request, user};
use crate::provider::{Api, Model, Request};

fn refusal(status: u16, error: impl Into<Value>) -> Fault {
    let body = json!({"error": error.into()}).to_string();
    Fault::from_response(status.try_into().unwrap(), &HeaderMap::new(), &body)
}

/// The body that follows these refusals, with the betas among its fields. `None` if the last one changes nothing.
fn after(model: &Model, thinking: ThinkingLevel, faults: &[Fault]) -> Option<Value> {
    let messages = [user("Go.")];
    let mut draft = Draft::new(Request { thinking, ..request(model, &messages) }).unwrap();
    for fault in faults {
        if !draft.adjust(fault) {
            return None;
        }
    }
    let mut body: Value = serde_json::from_slice(draft.prepared.body()).unwrap();
    body["betas"] = draft.prepared.sent.betas.clone().into();
    Some(body)
}

fn after_one(model: &Model, status: u16, error: impl Into<Value>) -> Option<Value> {
    after(model, ThinkingLevel::High, &[refusal(status, error)])
}

#[test]
fn only_the_refused_field_goes() {
    let chat = model(Api::Chat, "openai/gpt-5");
    let responses = model(Api::Responses, "openai/gpt-5");
    let claude = model(Api::Messages, "anthropic/claude-opus-5-5");
    let gemini = model(Api::Gemini, "google/gemini-3.8-flash");
    for (model, message, gone, kept) in [
        (&responses, "Your organization must be verified to generate reasoning summaries.", "summary", "effort"),
        (&responses, "Unknown parameter: 'prompt_cache_key'.", "prompt_cache_key", "store"),
        (&responses, "Encrypted content is not supported with this model.", "include", "summary"),
        (&responses, "Unsupported parameter: max_output_tokens", "max_output_tokens", "summary"),
        (&responses, "Unknown parameter: 'reasoning'.", "effort", "include"),
        (&chat, "Unrecognized request argument supplied: stream_options", "stream_options", "store"),
        (&chat, "Invalid JSON payload received. Unknown name \"store\": Cannot find field.", "store", "stream_options"),
        (&chat, "property 'reasoning_effort' is unsupported", "reasoning_effort", "store"),
        (&chat, "\"tiny\" does not support thinking", "reasoning_effort", "store"),
        (&claude, "system.0.cache_control: Extra inputs are not permitted", "cache_control", "block_binding"),
        (&claude, "thinking.adaptive.block_binding: Extra inputs are not permitted", "binding", "display"),
        (&claude, "invalid beta flag", "binding", "display"),
        (&claude, "output_config.effort: Extra inputs are not permitted", "output_config", "adaptive"),
        (&gemini, "Thinking level is not supported for this model.", "thinkingLevel", "includeThoughts"),
        (&gemini, "Unknown name \"store\": Cannot find field.", "store", "thinkingLevel"),
    ] {
        let body = after_one(model, 400, message).expect(message).to_string();
        assert!(!body.contains(gone) && body.contains(kept), "{message}: {body}");
    }
}

#[test]
fn an_error_about_something_else_changes_no_option() {
    let responses = model(Api::Responses, "openai/gpt-5");
    let claude = model(Api::Messages, "anthropic/claude-opus-5-5");
    for (model, status, message) in [
        (&responses, 404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false."),
        (&responses, 400, "Unsupported value: 'store' must be true for this model."),
        (&responses, 400, "Invalid request: it must include at least one message."),
        (&responses, 400, "Thinking mode does not support this tool_choice"),
        (&responses, 400, "Unknown parameter: 'input[3].summary'."),
        (&responses, 429, "Request too large for m on tokens per min (TPM): Limit 30000, Requested 71000."),
        (&responses, 402, "You requested up to 32000 tokens, but can only afford 12."),
        (&responses, 400, "This model's maximum context length is 8192 tokens. Your messages have 9000."),
        (&claude, 400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (&claude, 400, "A maximum of 4 blocks with cache_control may be provided."),
        (&claude, 400, "`temperature` may only be set to 1 when thinking is enabled."),
        (&claude, 400, "This model does not support effort level 'xhigh'. Supported levels: high, low, max, medium."),
    ] {
        assert_eq!(after_one(model, status, message), None, "{message}");
    }
}

#[test]
fn a_host_that_would_then_store_keeps_the_field() {
    for (api, address) in [
        (Api::Responses, "https://api.openai.com/v1"),
        (Api::Chat, "https://api.openai.com/v1"),
        (Api::Responses, "https://api.x.ai/v1"),
        (Api::Responses, "https://gateway.example/v1"),
        (Api::Responses, "https://team.openai.azure.com/openai/v1"),
        (Api::Responses, "https://bedrock-mantle.us-east-1.api.aws/openai/v1"),
        (Api::Gemini, "https://generativelanguage.googleapis.com"),
    ] {
        let model = Model { base_url: address.into(), ..model(api, "any/m") };
        assert_eq!(after(&model, ThinkingLevel::High, &[]).unwrap()["store"], false, "{address}");
        assert_eq!(after_one(&model, 400, "Unknown parameter: 'store'."), None, "{address}");
    }
}

#[test]
fn the_users_extra_body_is_never_dropped() {
    let model = Model { compat: json!({"extraBody": {"top_k": 4}}), ..model(Api::Chat, "any/m") };
    assert_eq!(after_one(&model, 400, "Unknown parameter: 'top_k'."), None);
}

#[test]
fn the_output_limit_falls_to_what_the_error_names() {
    let model = model(Api::Chat, "any/m");
    for (status, message, limit) in [
        (400, "max_tokens must be <= 8192", 8192),
        (400, "max_tokens must be less than 4096", 4095),
        (400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m-20240", 8192),
        (400, "max_tokens is too large: 32000. This model supports at most 16,384 completion tokens", 16_384),
        (400, "`max_completion_tokens` must be less than or equal to `8192`", 8192),
        (400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        (400, "it has a maxOutputTokens value of 32000 but the range is from 1 (inclusive) to 8193 (exclusive)", 8192),
        (400, "The maximum tokens you requested exceeds the model limit of 10000.", 10_000),
        (402, "You requested up to 32000 tokens, but can only afford 5000.", 4500),
        (413, "Request too large on tokens per minute (TPM): Limit 8000, Requested 35000, please reduce it", 5000),
    ] {
        assert_eq!(after_one(&model, status, message).expect(message)["max_completion_tokens"], limit, "{message}");
    }
    let overflow = "This model's maximum context length is 8192 tokens. However, you requested 32020 tokens (20 in the \
                    messages, 32000 in the completion).";
    let limit = after_one(&model, 400, overflow).unwrap()["max_completion_tokens"].as_u64().unwrap();
    assert!((8000..8192).contains(&limit), "{limit}");
}

#[test]
fn the_limits_other_name_is_tried_and_then_none() {
    let model = model(Api::Chat, "any/m");
    let faults = ["max_completion_tokens", "max_tokens"].map(|name| refusal(400, format!("Unknown parameter: {name}")));
    let limits = |faults| {
        let body = after(&model, ThinkingLevel::High, faults).unwrap();
        json!([body["max_completion_tokens"], body["max_tokens"]])
    };
    assert_eq!(limits(&faults[..1]), json!([null, 32_000]));
    assert_eq!(limits(&faults), json!([null, null]));
}

#[test]
fn a_refused_effort_becomes_the_nearest_that_is_offered() {
    let thinking = json!({"efforts": ["minimal", "low", "high", "xhigh"]});
    let model = Model { thinking, ..model(Api::Responses, "any/m") };
    for (level, message, effort) in [
        (
            ThinkingLevel::Xhigh,
            "'xhigh' is not supported. Supported values are: 'none', 'low', and 'medium'.",
            "medium",
        ),
        (ThinkingLevel::Minimal, "'minimal' is not supported. Supported values are: 'none', 'low', and 'high'.", "low"),
        (ThinkingLevel::Xhigh, "Invalid value: xhigh", "high"),
    ] {
        let fault = refusal(400, json!({"message": message, "param": "reasoning.effort"}));
        assert_eq!(after(&model, level, &[fault]).expect(message)["reasoning"]["effort"], effort);
    }
}

#[test]
fn the_system_prompt_moves_to_where_the_host_takes_it() {
    let place = |body: Option<Value>| {
        let body = body.unwrap();
        json!([body["instructions"], body["input"][0]["role"]])
    };
    let openai = model(Api::Responses, "gateway/gpt-6.2-sol");
    let other = model(Api::Responses, "gateway/qwen3");
    assert_eq!(place(after(&openai, ThinkingLevel::High, &[])), json!([null, "developer"]));
    assert_eq!(place(after(&other, ThinkingLevel::High, &[])), json!([null, "system"]));
    assert_eq!(place(after_one(&openai, 400, "Unexpected message role.")), json!([null, "system"]));
    assert_eq!(place(after_one(&other, 400, "System messages are not allowed")), json!([null, "developer"]));
    assert_eq!(place(after_one(&openai, 400, "Instructions are required")), json!(["Be brief.", "user"]));
}

#[test]
fn a_named_beta_goes_alone() {
    let headers = [("anthropic-beta".into(), "one-2026, two-2026".into())].into();
    let model = Model { headers, ..model(Api::Messages, "any/m") };
    let body = after_one(&model, 400, "Unexpected value(s) `one-2026` for the `anthropic-beta` header.");
    assert_eq!(body.unwrap()["betas"], json!(["two-2026"]));
}

#[test]
fn ollamas_window_is_halved_while_it_is_worth_loading() {
    let model = Model { compat: json!({"nativeOllama": true}), context_window: 32_768, ..model(Api::Chat, "ollama/m") };
    let faults = vec![refusal(500, "model requires more system memory (9 GiB) than is available (8 GiB)"); 3];
    let window =
        |count| after(&model, ThinkingLevel::High, &faults[..count]).map(|body| body["options"]["num_ctx"].clone());
    assert_eq!([1, 2, 3].map(window), [Some(json!(16_384)), Some(json!(8192)), None]);
}

#[test]
fn a_guess_that_did_not_help_is_taken_back() {
    let chat = model(Api::Chat, "openai/gpt-5");
    let both = refusal(400, "Unsupported: reasoning_effort, in a request with stream_options");
    let sent = |count| {
        let body = after(&chat, ThinkingLevel::High, &vec![both.clone(); count]).unwrap();
        ["stream_options", "reasoning_effort"].map(|field| body.get(field).is_some())
    };
    assert_eq!([sent(1), sent(2), sent(3)], [[false, true], [true, false], [false, false]]);

    let listed = "Unsupported parameter: reasoning_effort. Supported parameters: messages, stream_options, tools";
    let body = after_one(&chat, 400, listed).unwrap();
    assert!(body.get("reasoning_effort").is_none() && body.get("stream_options").is_some());
}

#[test]
fn only_a_maximum_becomes_the_output_limit() {
    let chat = Model { max_tokens: 16_384, ..model(Api::Chat, "openai/gpt-5") };
    for (message, limit) in [
        ("Unsupported parameter: 'max_completion_tokens'. Use 'max_tokens'. (Thu, 31 Dec 2026 17:58:01 GMT)", 16_384),
        ("max_tokens (16384) plus prompt tokens (2900) must not exceed 18000", 16_384),
        ("too many tokens: max tokens must be less than or equal to 8192, the maximum output for this model", 8192),
    ] {
        let body = after_one(&chat, 400, message).unwrap_or(json!({"max_tokens": 16_384}));
        assert_eq!(body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64()), Some(limit), "{message}");
    }
}

#[test]
fn a_model_that_must_think_is_not_told_to_stop() {
    for (model, message, field) in [
        (
            model(Api::Chat, "openrouter/z-ai/glm"),
            "Reasoning is mandatory for this endpoint and cannot be disabled.",
            "reasoning",
        ),
        (
            model(Api::Gemini, "google/gemini-2.5-flash"),
            "Budget 0 is invalid. This model only works in thinking mode.",
            "Budget",
        ),
    ] {
        let body = after(&model, ThinkingLevel::Off, &[refusal(400, message)]).expect(message).to_string();
        assert!(!body.contains(field), "{body}");
    }
}
