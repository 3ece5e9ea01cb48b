use serde_json::{Value, json};

use crate::conversation::message::Message;
use crate::conversation::thinking::ThinkingLevel::{Auto, High, Off};
use crate::provider::fault::Outlook;
use crate::provider::fixtures::*;
use crate::provider::{Api, Request};

fn chunk(parts: Value, reason: &str) -> Value {
    json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason}]})
}

#[test]
fn thinking_is_a_budget_before_version_3_and_a_level_after() {
    for (id, thinking, expected) in [
        ("gemini-2.5-flash", Off, json!({"includeThoughts": false, "thinkingBudget": 0})),
        ("gemini-2.5-pro", High, json!({"includeThoughts": true, "thinkingBudget": 16_384})),
        ("gemini-3.5-flash", Off, json!({"includeThoughts": true, "thinkingLevel": "MINIMAL"})),
        ("gemini-3.8-flash", Off, json!({"includeThoughts": true, "thinkingLevel": "LOW"})),
        ("gemini-4-neon", Auto, json!({"includeThoughts": true})),
    ] {
        let body = body(Request { thinking, ..request(&model(Api::Gemini, &format!("google/{id}")), &[]) });
        assert_eq!(body["generationConfig"]["thinkingConfig"], expected, "{id}");
    }
}

#[test]
fn signatures_and_ids_return_to_the_parts_that_carried_them() {
    let author = model(Api::Gemini, "google/gemini-3-pro");
    let other = model(Api::Gemini, "google/gemini-4-neon");
    let calls = json!([
        {"functionCall": {"id": "given", "name": "bash", "args": {}}, "thoughtSignature": "b"},
        {"functionCall": {"name": "bash", "args": {}}},
    ]);
    let text = chunk(json!([{"text": "Hi"}, {"text": "", "thoughtSignature": "a"}]), "");
    let reply = decode(&author, &[text, chunk(calls.clone(), "STOP")]).unwrap();
    let messages = [user("go"), Message::Assistant(reply).into()];
    let parts = |model| body(request(model, &messages))["contents"][1]["parts"].take();
    assert_eq!(parts(&author), json!([{"text": "Hi", "thoughtSignature": "a"}, calls[0], calls[1]]));
    let stand_in =
        json!({"functionCall": calls[1]["functionCall"], "thoughtSignature": "skip_thought_signature_validator"});
    assert_eq!(parts(&other), json!([{"text": "Hi"}, stand_in, calls[1]]));
}

#[test]
fn an_unknown_ending_or_a_blocked_prompt_is_an_error() {
    for event in [chunk(json!([{"text": "Hi"}]), "NEW_REASON"), json!({"promptFeedback": {"blockReason": "SAFETY"}})] {
        assert_eq!(decode(&model(Api::Gemini, "any/m"), &[event]).unwrap_err().outlook, Outlook::Lasting);
    }
}
