use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::conversation::message::{Message, Reply};
use crate::provider::Model;
use crate::provider::fixtures::{self, model, request, text, user};

#[test]
fn an_address_may_come_with_or_without_its_version() {
    for (api, base, expected) in [
        (Api::Chat, "http://box:8080", "http://box:8080/v1/chat/completions"),
        (Api::Chat, " http://box/v1beta/openai/?team=a ", "http://box/v1beta/openai/chat/completions?team=a"),
        (Api::Responses, "http://box/v1/", "http://box/v1/responses"),
        (Api::Messages, "http://box/anthropic", "http://box/anthropic/v1/messages"),
        (Api::Messages, "http://box/v1", "http://box/v1/messages"),
        (Api::Gemini, "http://box", "http://box/v1beta/models/m:streamGenerateContent?alt=sse"),
    ] {
        assert_eq!(endpoint(&Model { base_url: base.into(), ..model(api, "any/m") }).unwrap().as_str(), expected);
    }
    assert!(endpoint(&Model { base_url: "localhost:8080".into(), ..Model::default() }).is_err());
}

#[test]
fn a_header_cannot_add_another_and_is_not_repeated() {
    let headers = [("authorization".into(), "sk-secret\r\nx-more: 1".into())].into();
    let model = Model { headers, ..model(Api::Chat, "any/m") };
    let fault = Prepared::new(request(&model, &[])).err().unwrap();
    assert_eq!(fault.message, "The `authorization` header holds a character that HTTP forbids");
}

#[test]
fn extra_body_is_merged_deeply_and_null_removes() {
    let compat = json!({"extraBody": {"reasoning": {"summary": "concise"}, "store": null, "top_k": 4}});
    let body = fixtures::body(request(&Model { compat, ..model(Api::Responses, "any/m") }, &[]));
    assert_eq!(body["reasoning"], json!({"effort": "high", "summary": "concise"}));
    assert_eq!((body.get("store"), &body["top_k"]), (None, &json!(4)));
}

#[test]
fn forbidding_calls_keeps_the_tools() {
    for api in fixtures::APIS {
        let model = model(api, "any/m");
        let body = fixtures::body(Request { allow_calls: false, ..request(&model, &[]) });
        assert!(body["tools"].is_array() && body.to_string().to_lowercase().contains("\"none\""), "{body}");
    }
}

#[test]
fn the_output_limit_leaves_room_for_the_prompt() {
    let model = Model { context_window: 8192, max_tokens: 8192, ..model(Api::Chat, "any/m") };
    let limit = |messages: &[Arc<Message>]| Prepared::new(request(&model, messages)).unwrap().sent.max_tokens;
    let prompt = user(&"x".repeat(12_000));
    let counted = |total_tokens| {
        let usage = Usage { total_tokens, ..Usage::default() };
        Arc::new(Message::Assistant(Reply { content: vec![text("ok")], usage, ..Reply::default() }))
    };
    assert_eq!(limit(std::slice::from_ref(&prompt)), 4171);
    assert_eq!(limit(&[prompt.clone(), counted(3000)]), 5192);
    assert_eq!(limit(&[prompt.clone(), prompt]), 512);
    // A count from before the history was shortened.
    assert!(limit(&[user("summary"), counted(8000)]) > 8000);
}

#[test]
fn every_host_that_could_store_is_told_not_to() {
    for (api, selector, store) in [
        (Api::Gemini, "google/gemini-3.8-flash", json!(false)),
        (Api::Gemini, "google-vertex/gemini-3.8-flash", json!(null)),
        (Api::Responses, "xai/grok-4", json!(false)),
        (Api::Chat, "azure/my-deployment", json!(false)),
        (Api::Chat, "amazon-bedrock/openai.gpt-oss-120b", json!(false)),
        (Api::Chat, "gateway/openai/gpt-5.5", json!(false)),
        (Api::Chat, "mistral/mistral-large", json!(null)),
    ] {
        assert_eq!(fixtures::body(request(&model(api, selector), &[]))["store"], store, "{selector}");
    }
}

#[test]
fn a_refusal_keeps_its_reason() {
    let details = json!({"category": "cyber", "explanation": "An exploit"});
    let ratings = json!([{"category": "HATE", "probability": "LOW"}, {"category": "DANGER", "blocked": true}]);
    let results = json!({"hate": {"filtered": false}, "violence": {"filtered": true}});
    let response = json!({"status": "incomplete", "incomplete_details": {"reason": "content_filter"},
        "content_filters": [{"content_filter_results": results}]});
    for (api, event, reason) in [
        (
            Api::Messages,
            json!({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}),
            "(refusal): cyber, An exploit",
        ),
        (
            Api::Gemini,
            json!({"candidates": [{"finishReason": "SAFETY", "finishMessage": "No", "safetyRatings": ratings}]}),
            "(SAFETY): DANGER, No",
        ),
        (
            Api::Gemini,
            json!({"promptFeedback": {"blockReason": "OTHER", "blockReasonMessage": "Armor"}}),
            "(OTHER): Armor",
        ),
        (
            Api::Chat,
            json!({"choices": [{"finish_reason": "content_filter", "content_filter_results": results}]}),
            "(content_filter): violence",
        ),
        (Api::Responses, json!({"type": "response.incomplete", "response": response}), "(content_filter): violence"),
    ] {
        let fault = fixtures::decode(&model(api, "any/m"), &[event]).unwrap_err();
        assert_eq!(fault.message, format!("The provider stopped the reply {reason}"));
    }
}

#[test]
fn usage_is_read_in_each_hosts_own_terms() {
    let read = |usage| {
        let usage = openai_usage(&usage, "prompt_tokens", "completion_tokens");
        (usage.input, usage.cache_read, usage.cache_write, usage.cost.total)
    };
    assert_eq!(read(json!({"prompt_tokens": 100, "num_cached_tokens": 60})), (40, 60, 0, 0.0));
    let doubled = json!({"cached_tokens": 90, "cache_write_tokens": 90});
    assert_eq!(read(json!({"prompt_tokens": 100, "prompt_tokens_details": doubled})), (0, 90, 10, 0.0));
    for (is_byok, total) in [(true, 1.25), (false, 0.25)] {
        let usage = json!({"cost": 0.25, "is_byok": is_byok, "cost_details": {"upstream_inference_cost": 1.0}});
        assert_eq!(read(usage), (0, 0, 0, total));
    }
}

#[test]
fn a_reply_that_is_cut_right_after_its_tag_is_text() {
    let chunk = json!({"choices": [{"delta": {"content": "<think>"}, "finish_reason": "length"}]});
    assert_eq!(fixtures::decode(&model(Api::Chat, "any/m"), &[chunk]).unwrap().text().trim(), "<think>");
}
