use std::sync::Arc;

use serde_json::json;

use super::*;
use crate::base::message::{Message, Reply};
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
    let limit = |messages: &[Arc<Message>]| room::max_tokens(&request(&model, messages));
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
