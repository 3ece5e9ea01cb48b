use serde_json::{Value, json};

use crate::conversation::message::StopReason;
use crate::provider::Api;
use crate::provider::fault::Outlook;
use crate::provider::fixtures::*;

fn item(step: &str, call_id: &str, arguments: &str) -> Value {
    let item = json!({"type": "function_call", "call_id": call_id, "name": "bash", "arguments": arguments});
    json!({"type": format!("response.output_item.{step}"), "item": item})
}

fn completed(output_tokens: u64) -> Value {
    json!({"type": "response.completed", "response": {"status": "completed", "usage": {"output_tokens": output_tokens}}})
}

#[test]
fn calls_without_an_index_are_routed_by_their_call_id() {
    let delta = |id, delta| json!({"type": "response.function_call_arguments.delta", "item_id": id, "delta": delta});
    let events = [
        item("added", "a", ""),
        item("added", "b", ""),
        delta("a", "{\"n\":1}"),
        delta("b", "{\"n\":"),
        item("done", "a", ""),
        item("done", "b", "{\"n\":2}"),
        completed(9),
    ];
    let reply = decode(&model(Api::Responses, "llama.cpp/m"), &events).unwrap();
    assert_eq!(calls_of(&reply), ["bash {\"n\":1}", "bash {\"n\":2}"]);
}

#[test]
fn half_a_call_is_not_whole_for_being_reported_as_completed() {
    let model = model(Api::Responses, "llama.cpp/m");
    for arguments in ["", "{\"command\": \"touch part"] {
        let reply = |tokens| {
            decode(&model, &[item("added", "a", ""), item("done", "a", arguments), completed(tokens)]).unwrap()
        };
        assert_eq!(calls_of(&reply(9)), ["bash: the arguments were cut short"]);
        assert_eq!(reply(model.max_tokens).stop_reason, StopReason::Length);
    }
}

#[test]
fn a_failure_can_follow_a_200() {
    let failed = json!({"type": "response.failed", "response": {"error": {"code": "context_length_exceeded", "message": "Long"}}});
    let error = json!({"type": "error", "code": "server_error", "message": "Oops"});
    let outlook = |event| decode(&model(Api::Responses, "any/m"), &[event]).unwrap_err().outlook;
    assert_eq!([failed, error].map(outlook), [Outlook::Overflow { window: None }, Outlook::Passing(None)]);
}

#[test]
fn item_ids_return_only_with_the_reasoning_before_them() {
    let model = model(Api::Responses, "openai/gpt-5");
    let ids = |content| {
        let body = body(request(&model, &[user("go"), reply(&model, content)]));
        json!(
            body["input"].as_array().unwrap()[2..]
                .iter()
                .map(|item| [&item["id"], &item["call_id"]])
                .collect::<Vec<_>>()
        )
    };
    let reasoning = thinking("", r#"{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"x"}"#);
    assert_eq!(ids(vec![reasoning, call("c|fc_1")]), json!([["rs_1", null], ["fc_1", "c"], [null, "c"]]));
    assert_eq!(ids(vec![thinking("lost", "{damaged"), call("c|fc_1")]), json!([[null, "c"], [null, "c"]]));
}
