//! Anthropic Messages.

use serde_json::{Value, json};

use super::reply::{Events, Reply, Usage, serial};
use super::request::{blocks, nodes};
use super::rules::*;
use super::{Dialect, Request};

pub struct Messages;

const FIELDS: &str = "model messages max_tokens system tools tool_choice stream thinking output_config metadata \
    temperature top_p top_k stop_sequences cache_control service_tier context_management compaction";
const COMPACTION_BETA: &str = "compact-2026-09-04";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

impl Dialect for Messages {
    fn authenticate(&self, request: &Request) -> Verdict {
        let has_key = !request.header("x-api-key").is_empty() || request.header("authorization").starts_with("Bearer ");
        if has_key { Ok(()) } else { Err(Refusal::new(401, "x-api-key header is required")) }
    }

    fn check(&self, request: &Request) -> Verdict {
        let body = &request.body;
        require!(request.header("anthropic-version") == "2023-06-01", "anthropic-version: header is required");
        if request.raw.len() > 32_000_000 {
            return Err(Refusal::new(413, "Request exceeds the maximum size"));
        }
        fields(body, "", FIELDS)?;
        require!(!request.model().is_empty(), "model: Field required");
        require!(body["max_tokens"].is_u64(), "max_tokens: Field required");
        if body["max_tokens"] == 0 {
            require!(body["stream"] != true, "max_tokens: 0 cannot be streamed");
        } else {
            require!(body["stream"] == true, "This server only streams");
        }
        for block in list(&body["system"]) {
            check_block(request, block, "system.")?;
        }
        let betas = request.header("anthropic-beta");
        require!(
            body["compaction"].is_null() || betas.contains(COMPACTION_BETA),
            "compaction: Extra inputs are not permitted"
        );
        require!(
            body["context_management"].is_null()
                || (body["compaction"].is_null() && betas.contains("compact-2026-01-12")),
            "context_management: Extra inputs are not permitted"
        );
        check_tools(request)?;
        check_thinking_mode(request)?;
        check_turns(request)?;
        check_signatures(request)?;
        check_cache_markers(body)
    }

    fn overflow(&self, tokens: u64, window: u64) -> Refusal {
        Refusal::bad(format!("prompt is too long: {tokens} tokens > {window} maximum"))
    }

    fn error(&self, refusal: &Refusal) -> Value {
        let kind = match refusal.status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            529 => "overloaded_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": refusal.message}})
    }

    fn stream(&self, request: &Request, reply: &Reply, usage: Usage) -> Events {
        let mut events = Events::default();
        events.push(json!({"type": "message_start", "message": {
            "id": format!("msg_{}", serial()), "type": "message", "role": "assistant", "model": request.model(),
            "content": [], "stop_reason": null,
            "usage": {
                "input_tokens": usage.input - usage.cached - usage.written, "output_tokens": 1,
                "cache_read_input_tokens": usage.cached, "cache_creation_input_tokens": usage.written,
            },
        }}));
        events.say(json!({"type": "ping"}));
        let deltas = |kind: &str, field: &str, text: &str| -> Vec<Value> {
            reply.pieces(text).into_iter().map(|piece| json!({"type": kind, field: piece})).collect()
        };
        let mut content = Vec::new();
        if let Some(thinking) = &reply.thinking {
            let mut binding = Binding::default();
            request.units().iter().for_each(|unit| binding.advance(unit));
            let signature = seal(&[digest(request.model()), binding.prefix, digest(binding.last)].concat(), thinking);
            let mut pieces = deltas("thinking_delta", "thinking", thinking);
            pieces.push(json!({"type": "signature_delta", "signature": signature}));
            content.push((json!({"type": "thinking", "thinking": "", "signature": ""}), pieces));
        }
        if request.is_compaction() {
            let mut pieces = vec![json!({"type": "compaction_delta", "content": reply.text})];
            pieces.push(json!({"type": "signature_delta", "signature": seal("compaction", &reply.text)}));
            content.push((json!({"type": "compaction", "content": null}), pieces));
        } else if !reply.text.is_empty() {
            content.push((json!({"type": "text", "text": ""}), deltas("text_delta", "text", &reply.text)));
        }
        for call in &reply.calls {
            let start =
                json!({"type": "tool_use", "id": format!("toolu_{}", serial()), "name": call.name, "input": {}});
            let arguments = if call.arguments == "{}" { "" } else { &call.arguments };
            content.push((start, deltas("input_json_delta", "partial_json", arguments)));
        }
        for (index, (start, pieces)) in content.into_iter().enumerate() {
            let send = if start["type"] == "tool_use" { Events::delta } else { Events::say };
            send(&mut events, json!({"type": "content_block_start", "index": index, "content_block": start}));
            for delta in pieces {
                send(&mut events, json!({"type": "content_block_delta", "index": index, "delta": delta}));
            }
            events.push(json!({"type": "content_block_stop", "index": index}));
        }
        let stop = match (reply.length, reply.calls.is_empty()) {
            (true, _) => "max_tokens",
            _ if request.is_compaction() => "compaction",
            (_, true) => "end_turn",
            (_, false) => "tool_use",
        };
        events.push(json!({
            "type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": null},
            "usage": {"input_tokens": null, "cache_read_input_tokens": usage.cached, "output_tokens": usage.output},
        }));
        events.push(json!({"type": "message_stop"}));
        events
    }
}

/// The answer to `max_tokens: 0`, which only fills or renews the cache.
pub(super) fn without_content(usage: Usage) -> Value {
    json!({
        "id": format!("msg_{}", serial()), "type": "message", "role": "assistant", "content": [],
        "stop_reason": "max_tokens",
        "usage": {
            "input_tokens": usage.input - usage.cached - usage.written, "output_tokens": 0,
            "cache_read_input_tokens": usage.cached, "cache_creation_input_tokens": usage.written,
        },
    })
}

fn fields(object: &Value, at: &str, known: &str) -> Verdict {
    unknown_field(object, known)
        .map_or(Ok(()), |name| Err(Refusal::bad(format!("{at}{name}: Extra inputs are not permitted"))))
}

fn check_tools(request: &Request) -> Verdict {
    for (index, tool) in list(&request.body["tools"]).iter().enumerate() {
        let (at, schema) = (format!("tools.{index}.custom."), &tool["input_schema"]);
        fields(tool, &at, "type name description input_schema cache_control strict eager_input_streaming")?;
        require!(is_name(string(&tool["name"]), 64), "{at}name: String should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'");
        require!(schema["type"] == "object", "{at}input_schema.type: Input should be 'object'");
        require!(
            ["oneOf", "allOf", "anyOf"].iter().all(|name| schema[name].is_null()),
            "{at}input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level"
        );
    }
    require!(are_unique(request.tool_names()), "tools: Tool names must be unique.");
    Ok(())
}

fn check_thinking_mode(request: &Request) -> Verdict {
    let (body, model) = (&request.body, request.model());
    let (thinking, effort) = (&body["thinking"], &body["output_config"]["effort"]);
    let (mode, release) = (string(&thinking["type"]), version(model, "claude"));
    let always_thinks = version(model, "claude-opus") >= Some((5, 5)) || version(model, "claude-fable") >= Some((5, 1));
    let supported = match mode {
        "enabled" => model != PLAIN && release < Some((4, 7)),
        "adaptive" => model != PLAIN && release.is_none_or(|release| release >= (4, 6)),
        "disabled" => !always_thinks,
        "between_tools" => version(model, "claude-sonnet") >= Some((5, 5)),
        _ => thinking.is_null(),
    };
    require!(supported, "\"thinking.type.{mode}\" is not supported for this model.");
    if mode == "enabled" {
        fields(thinking, "thinking.enabled.", "type budget_tokens display block_binding")?;
        let budget = thinking["budget_tokens"].as_u64();
        require!(budget >= Some(1024), "thinking.enabled.budget_tokens: Input should be greater than or equal to 1024");
        require!(budget < body["max_tokens"].as_u64(), "`max_tokens` must be greater than `thinking.budget_tokens`.");
    } else {
        fields(thinking, &format!("thinking.{mode}."), "type display block_binding")?;
    }
    require!(
        thinking["block_binding"].is_null() || request.header("anthropic-beta").contains(BINDING_BETA),
        "thinking.{mode}.block_binding: Extra inputs are not permitted"
    );
    require!(
        effort.is_null() || is_one_of(string(effort), "low medium high xhigh max"),
        "output_config.effort: Input should be 'low', 'medium', 'high', 'xhigh' or 'max'"
    );
    let thinks = always_thinks || matches!(mode, "enabled" | "adaptive");
    for name in ["temperature", "top_p", "top_k"] {
        require!(
            body[name].is_null() || !(thinks || release >= Some((4, 7))),
            "`{name}` is not supported for this model."
        );
    }
    require!(
        !(thinks && is_one_of(string(&body["tool_choice"]["type"]), "any tool")),
        "Thinking may not be enabled when tool_choice forces tool use."
    );
    Ok(())
}

fn check_turns(request: &Request) -> Verdict {
    // Neighbouring messages of one role count as one turn.
    let mut turns: Vec<(usize, &str, Vec<Value>)> = Vec::new();
    for (index, message) in request.messages().iter().enumerate() {
        let (role, content) = (string(&message["role"]), blocks(&message["content"]));
        fields(message, &format!("messages.{index}."), "role content")?;
        require!(is_one_of(role, "user assistant"), "messages: Unexpected role \"{role}\".");
        require!(!content.is_empty(), "messages.{index}: all messages must have non-empty content");
        for (position, block) in content.iter().enumerate() {
            let (at, kind) = (format!("messages.{index}.content.{position}."), string(&block["type"]));
            if (index, position, role, kind) == (0, 0, "assistant", "compaction") {
                require!(
                    request.header("anthropic-beta").contains(COMPACTION_BETA),
                    "{at}type: unknown block `compaction`"
                );
                require!(
                    unseal(string(&block["signature"]), string(&block["content"])).is_some(),
                    "{at}: The compaction was altered"
                );
                continue;
            }
            let allowed =
                if role == "user" { "text image tool_result" } else { "text thinking redacted_thinking tool_use" };
            require!(is_one_of(kind, allowed), "{at}type: `{kind}` blocks are not permitted in `{role}` messages");
            check_block(request, block, &at)?;
        }
        match turns.last_mut() {
            Some((_, last, blocks)) if *last == role => blocks.extend(content),
            _ => turns.push((index, role, content)),
        }
    }
    require!(!turns.is_empty(), "messages: at least one message is required");
    let mut waiting: Vec<&str> = Vec::new();
    let mut ids = Vec::new();
    for (index, _, content) in &turns {
        let leading = content.iter().take_while(|block| block["type"] == "tool_result").count();
        for (position, block) in content.iter().enumerate().filter(|(_, block)| block["type"] == "tool_result") {
            let id = string(&block["tool_use_id"]);
            require!(
                waiting.contains(&id),
                "messages.{index}.content.{position}: unexpected `tool_use_id` found in `tool_result` blocks: {id}. \
                 Each `tool_result` block must have a corresponding `tool_use` block in the previous message."
            );
            waiting.retain(|&call| call != id || position >= leading);
        }
        require!(
            waiting.is_empty(),
            "messages.{}: `tool_use` ids were found without `tool_result` blocks immediately after: {}.",
            index - 1,
            waiting.join(", ")
        );
        waiting =
            content.iter().filter(|block| block["type"] == "tool_use").map(|block| string(&block["id"])).collect();
        ids.extend(waiting.iter().copied());
        require!(
            !content.last().is_some_and(is_thinking),
            "messages.{index}: The final block in an assistant message cannot be `thinking`."
        );
    }
    require!(are_unique(ids), "messages: `tool_use` ids must be unique");
    require!(
        turns.last().is_some_and(|(_, role, _)| *role == "user"),
        "This model does not support assistant message prefill. The conversation must end with a user message."
    );
    Ok(())
}

fn check_block(request: &Request, block: &Value, at: &str) -> Verdict {
    let known = match string(&block["type"]) {
        "text" => {
            let text = string(&block["text"]);
            require!(!text.is_empty(), "messages: text content blocks must be non-empty");
            require!(!text.trim().is_empty(), "messages: text content blocks must contain non-whitespace text");
            "type text citations cache_control"
        }
        "image" => {
            check_image(request, &block["source"], at)?;
            "type source transformations cache_control"
        }
        "tool_use" => {
            require!(
                is_name(string(&block["id"]), usize::MAX),
                "{at}tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'"
            );
            require!(
                is_name(string(&block["name"]), 64),
                "{at}tool_use.name: String should match pattern '^[a-zA-Z0-9_-]{{1,64}}$'"
            );
            require!(block["input"].is_object(), "{at}tool_use.input: Input should be a valid dictionary");
            "type id name input cache_control"
        }
        "tool_result" => {
            let content = if block["content"] == "" { Vec::new() } else { blocks(&block["content"]) };
            let failed = block["is_error"] == true;
            require!(!(failed && content.is_empty()), "{at}tool_result: content cannot be empty if `is_error` is true");
            for inner in &content {
                require!(
                    !failed || inner["type"] == "text",
                    "{at}tool_result: all content must be type `text` if `is_error` is true"
                );
                require!(
                    inner["cache_control"].is_null(),
                    "{at}tool_result: cache_control may not be specified within `tool_result.content`"
                );
                check_block(request, inner, at)?;
            }
            "type tool_use_id content is_error cache_control"
        }
        "thinking" => "type thinking signature",
        "redacted_thinking" => return Err(Refusal::bad(format!("{at} Invalid `data` in `redacted_thinking` block"))),
        other => {
            return Err(Refusal::bad(format!("{at}type: Input tag '{other}' does not match any of the expected tags")));
        }
    };
    fields(block, at, known)
}

fn check_image(request: &Request, source: &Value, at: &str) -> Verdict {
    let (data, at, count) = (string(&source["data"]), format!("{at}image.source.base64"), request.images());
    require!(request.model() != PLAIN, "{at}: This model does not support image input.");
    require!(count <= 100, "too much media: {count} images > 100");
    require!(data.len() <= 10 << 20, "{at}: image exceeds 10 MB maximum: {} bytes > 10485760 bytes", data.len());
    let (media_type, side) = inspect_image(data).ok_or_else(|| Refusal::bad("Could not process image"))?;
    require!(
        source["media_type"] == media_type,
        "{at}.data: Image does not match the provided media type {}",
        string(&source["media_type"])
    );
    let (limit, scope) = if count > 20 { (2000, " for many-image requests") } else { (8000, "") };
    require!(
        side <= limit,
        "{at}.data: At least one of the image dimensions exceed max allowed size{scope}: {limit} pixels"
    );
    Ok(())
}

fn is_thinking(block: &Value) -> bool {
    block["type"] == "thinking"
}

/// What a signature is bound to: everything before it but thinking, and the signature just before it.
#[derive(Default)]
struct Binding {
    prefix: String,
    last: Option<String>,
}

impl Binding {
    fn advance(&mut self, unit: &Value) {
        if is_thinking(&unit[1]) {
            self.last = Some(string(&unit[1]["signature"]).into());
        } else {
            self.prefix = digest((&self.prefix, unit));
        }
    }
}

fn check_signatures(request: &Request) -> Verdict {
    let drops = request.body["thinking"]["block_binding"]["prefix_mismatch_behavior"] == "drop_block";
    let binds = !drops && version(request.model(), "claude").is_none_or(|release| release >= (5, 1));
    let mut binding = Binding::default();
    for unit in request.units() {
        if is_thinking(&unit[1]) {
            let signed = unseal(string(&unit[1]["signature"]), string(&unit[1]["thinking"]))
                .ok_or_else(|| Refusal::bad("messages: Invalid `signature` in `thinking` block"))?;
            let (model, prefix, last) = (&signed[..16], &signed[16..32], &signed[32..]);
            let intact = prefix == binding.prefix && (binding.last.is_none() || last == digest(&binding.last));
            require!(
                intact || !binds || model != digest(request.model()),
                "messages: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            );
        }
        binding.advance(unit);
    }
    Ok(())
}

fn check_cache_markers(body: &Value) -> Verdict {
    let marked = ["tools", "system", "messages"].into_iter().flat_map(|name| nodes(&body[name])).chain([body]);
    let markers: Vec<_> = marked.filter_map(|node| node.get("cache_control")).collect();
    require!(markers.len() <= 4, "A maximum of 4 blocks with cache_control may be provided. Found {}.", markers.len());
    require!(
        markers.iter().all(|marker| marker["type"] == "ephemeral"),
        "cache_control.type: Input should be 'ephemeral'"
    );
    require!(
        markers.is_sorted_by_key(|marker| marker["ttl"] != "1h"),
        "a ttl='1h' cache_control block must not come after a ttl='5m' cache_control block."
    );
    Ok(())
}
