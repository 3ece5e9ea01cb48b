use serde_json::json;

use crate::conversation::message::{Block, Message, Part};
use crate::conversation::thinking::ThinkingLevel::{Auto, High, Off};
use crate::provider::fixtures::*;
use crate::provider::{Api, Request};

#[test]
fn thinking_suits_the_generation_and_the_output_limit() {
    let binding = json!({"prefix_mismatch_behavior": "drop_block"});
    let bound = json!({"type": "adaptive", "display": "summarized", "block_binding": binding});
    for (id, thinking, max_tokens, expected) in [
        ("claude-haiku-4-5", High, None, json!([{"type": "enabled", "budget_tokens": 16_384}, null])),
        ("claude-haiku-4-5", High, Some(4000), json!([{"type": "enabled", "budget_tokens": 3000}, null])),
        ("claude-haiku-4-5", High, Some(1024), json!([null, null])),
        ("claude-opus-4-6", Auto, None, json!([{"type": "adaptive"}, null])),
        ("claude-opus-5", Off, None, json!([{"type": "disabled"}, null])),
        ("claude-opus-5-5", Off, None, json!([bound, {"effort": "low"}])),
    ] {
        let body =
            body(Request { thinking, max_tokens, ..request(&model(Api::Messages, &format!("anthropic/{id}")), &[]) });
        assert_eq!(json!([body["thinking"], body["output_config"]]), expected, "{id}");
    }
}

#[test]
fn hidden_and_redacted_reasoning_return_unchanged_and_calls_come_last() {
    let model = model(Api::Messages, "anthropic/claude-opus-5");
    let content = vec![
        thinking("", "sig"),
        Block::RedactedThinking { data: "x".into() },
        thinking("unsigned", ""),
        call("a"),
        text("Hi"),
    ];
    assert_eq!(
        body(request(&model, &[user("go"), reply(&model, content)]))["messages"][1]["content"],
        json!([
            {"type": "thinking", "thinking": "", "signature": "sig"},
            {"type": "redacted_thinking", "data": "x"},
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "a", "name": "bash", "input": {}},
        ])
    );
}

#[test]
fn the_cache_is_marked_where_this_request_and_the_last_one_end() {
    let model = model(Api::Messages, "anthropic/claude-opus-5");
    let step = |id| [reply(&model, vec![call(id)]), result(id, vec![Part::text("ok")])];
    let body = body(request(&model, &[&[user("go")][..], &step("a"), &step("b"), &step("c")].concat()));
    let messages = body["messages"].as_array().unwrap().iter().enumerate();
    let marked: Vec<_> =
        messages.filter(|(_, message)| message.to_string().contains("cache_control")).map(|(index, _)| index).collect();
    assert_eq!(marked, [4, 6]);
    assert!(body["system"][0]["cache_control"].is_object());
}

#[test]
fn blocks_may_overlap_and_unknown_ones_are_skipped() {
    let model = model(Api::Messages, "llama.cpp/m");
    let start = |index, block| json!({"type": "content_block_start", "index": index, "content_block": block});
    let delta = |index, delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    let events = [
        start(0, json!({"type": "thinking", "thinking": ""})),
        start(1, json!({"type": "tool_use", "id": "a", "name": "bash"})),
        start(2, json!({"type": "server_tool_use"})),
        delta(1, json!({"partial_json": "{\"n\":1}"})),
        delta(2, json!({"partial_json": "ignored"})),
        delta(0, json!({"thinking": "hm", "signature": ""})),
        json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}}),
    ];
    let reply = decode(&model, &events).unwrap();
    assert_eq!(calls_of(&reply), ["bash {\"n\":1}"]);
    let body = body(request(&model, &[user("go"), Message::Assistant(reply).into()]));
    assert_eq!(body["messages"][1]["content"][0], json!({"type": "thinking", "thinking": "hm", "signature": ""}));
}
