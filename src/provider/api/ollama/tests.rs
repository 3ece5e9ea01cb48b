use serde_json::json;

use crate::conversation::message::{Part, StopReason};
use crate::provider::api::Prepared;
use crate::provider::fixtures::*;
use crate::provider::{Api, Model};

fn ollama() -> Model {
    Model { compat: json!({"nativeOllama": true, "extraBody": {"seed": 7}}), ..model(Api::Chat, "ollama/qwen3") }
}

#[test]
fn a_request_sets_the_window_and_forbids_cuts() {
    let model = ollama();
    let step = reply(&model, vec![thinking("hm", "reasoning"), call("a")]);
    let body = body(request(&model, &[user("go"), step, result("a", vec![Part::text("ok"), image("AAAA")])]));
    assert_eq!(body["options"], json!({"num_ctx": 200_000, "num_predict": 32_000, "seed": 7}));
    assert_eq!(json!([body["truncate"], body["shift"], body["think"]]), json!([false, false, "high"]));
    let calls = json!([{"id": "a", "function": {"name": "bash", "arguments": {}}}]);
    assert_eq!(body["messages"][2], json!({"role": "assistant", "thinking": "hm", "tool_calls": calls}));
    assert_eq!(body["messages"][3]["tool_name"], "bash");
    assert_eq!(body["messages"][4]["images"], json!(["AAAA"]));
}

#[test]
fn a_server_that_is_known_only_by_its_port_keeps_its_own_window() {
    let model = Model { base_url: "http://box:11434/v1".into(), ..model(Api::Chat, "box/qwen3") };
    let prepared = Prepared::new(request(&model, &[])).unwrap();
    assert_eq!(prepared.http().url().as_str(), "http://box:11434/api/chat");
    assert_eq!(prepared.sent.window, None);
}

#[test]
fn a_reply_comes_in_lines() {
    let function = |name| json!({"function": {"name": name, "arguments": {"n": 1}}});
    let lines = [
        json!({"message": {"content": "", "thinking": "hm"}, "done": false}),
        json!({"message": {"content": "Hi", "tool_calls": [function("f"), function("g")]}, "done": false}),
        json!({"message": {}, "done": true, "done_reason": "stop", "prompt_eval_count": 9, "eval_count": 4}),
    ];
    let reply = decode(&ollama(), &lines).unwrap();
    assert_eq!(reply.content[..2], [thinking("hm", "reasoning"), text("Hi")]);
    assert_eq!(calls_of(&reply), [r#"f {"n":1}"#, r#"g {"n":1}"#]);
    assert_eq!((reply.stop_reason, reply.usage.total_tokens), (StopReason::ToolUse, 13));
    assert!(decode(&ollama(), &lines[..2]).is_err());
}
