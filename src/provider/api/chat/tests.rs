use serde_json::{Value, json};

use crate::conversation::message::{Message, Part, Reply, StopReason};
use crate::conversation::thinking::ThinkingLevel::{High, Off};
use crate::provider::fault::Outlook;
use crate::provider::fixtures::*;
use crate::provider::{Api, Model, Request};

fn chat(selector: &str) -> Model {
    model(Api::Chat, selector)
}

fn delta(delta: Value) -> Value {
    json!({"choices": [{"delta": delta}]})
}

fn finish(reason: &str) -> Value {
    json!({"choices": [{"finish_reason": reason}]})
}

/// Fragments are an index, an id, a name and arguments.
fn called(fragments: &[(Option<u64>, &str, &str, &str)], reasons: &[&str]) -> Reply {
    let chunks = fragments.iter().map(|(index, id, name, arguments)| {
        delta(json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]}))
    });
    decode(&chat("any/m"), &chunks.chain(reasons.iter().map(|reason| finish(reason))).collect::<Vec<_>>()).unwrap()
}

#[test]
fn parallel_calls_are_told_apart_however_they_are_labelled() {
    let zero = Some(0);
    let one = Some(1);
    let start = "{\"n\":";
    let first = "{\"n\":1}";
    let second = "{\"n\":2}";
    for fragments in [
        &[(zero, "a", "f", start), (one, "b", "f", start), (zero, "", "", "1}"), (one, "", "", "2}")][..],
        &[(zero, "a", "f", first), (zero, "b", "f", second)],
        &[(zero, "a", "f", first), (zero, "a", "f", second)],
        &[(zero, "", "f", start), (zero, "", "", "1}"), (zero, "", "f", ""), (zero, "", "", second)],
        &[(None, "", "f", first), (None, "", "f", second)],
        &[(zero, "a", "f", start), (zero, "b", "f", start), (zero, "a", "", "1}"), (zero, "b", "", "2}")],
        &[(zero, "a", "f", start), (zero, "a", "f", "1}"), (zero, "a", "f", ""), (one, "b", "f", second)],
        &[(zero, "a", "", start), (zero, "changed", "f", "1}"), (one, "a", "f", second)],
    ] {
        let reply = called(fragments, &["stop"]);
        assert_eq!(calls_of(&reply), [format!("f {first}"), format!("f {second}")], "{fragments:?}");
        let ids: Vec<_> = reply.calls().map(|call| &call.id).collect();
        assert!(!ids[0].is_empty() && !ids[1].is_empty() && ids[0] != ids[1], "{ids:?}");
        assert_eq!(reply.stop_reason, StopReason::ToolUse);
    }
}

#[test]
fn unusable_arguments_are_flagged_and_never_mended() {
    for (arguments, reasons, error) in [
        ("{\"command\": \"touch part", &["tool_calls"][..], "the arguments were cut short"),
        ("", &["length"], "the arguments were cut short by the output limit"),
        ("", &["length", "stop"], "the arguments were cut short by the output limit"),
        ("[1]", &["stop"], "the arguments are not a JSON object"),
        ("{}{}", &["stop"], "the arguments are not valid JSON (trailing characters at line 1 column 3)"),
    ] {
        assert_eq!(calls_of(&called(&[(None, "a", "f", arguments)], reasons)), [format!("f: {error}")]);
    }
}

#[test]
fn a_reply_that_says_nothing_is_an_error() {
    let outlook = |chunks: &[Value]| decode(&chat("ollama/m"), chunks).unwrap_err().outlook;
    assert_eq!(outlook(&[delta(json!({"content": "\n", "reasoning": "hm"})), finish("stop")]), Outlook::Doubtful);
    assert_eq!(outlook(&[delta(json!({"reasoning": "hm"})), finish("length")]), Outlook::Lasting);
    assert_eq!(outlook(&[finish("length")]), Outlook::Overflow { window: None });
}

#[test]
fn usage_does_not_overlap_and_a_stated_cost_stands() {
    let usage = json!({"usage": {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 112, "cost": 0.25,
        "prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}}});
    let usage = decode(&chat("any/m"), &[delta(json!({"content": "Hi"})), finish("stop"), usage]).unwrap().usage;
    assert_eq!(
        [usage.input, usage.cache_read, usage.cache_write, usage.output, usage.total_tokens],
        [10, 60, 30, 12, 112]
    );
    assert_eq!(usage.cost.total, 0.25);
}

#[test]
fn mistral_streams_thinking_inside_its_content() {
    let parts =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "Hi"}]);
    let reply = decode(&chat("mistral/magistral"), &[delta(json!({"content": parts})), finish("stop")]).unwrap();
    assert_eq!(json!(reply.content), json!([{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "Hi"}]));
}

#[test]
fn openrouter_gets_its_reasoning_details_back_joined_and_cache_markers_for_claude() {
    let model = chat("openrouter/anthropic/claude-opus-5");
    let detail = |text, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    let chunks = [
        delta(json!({"reasoning": "h", "reasoning_details": [detail("h", None)]})),
        delta(json!({"reasoning": "m", "reasoning_details": [detail("m", Some("sig"))]})),
        delta(json!({"content": "Hi"})),
        finish("stop"),
        finish("stop"),
    ];
    let body =
        body(request(&model, &[user("one"), Message::Assistant(decode(&model, &chunks).unwrap()).into(), user("two")]));
    let messages = body["messages"].as_array().unwrap();
    assert_eq!(
        messages[2],
        json!({"role": "assistant", "content": "Hi", "reasoning_details": [detail("hm", Some("sig"))]})
    );
    assert_eq!([0, 1, 3].map(|index| messages[index]["content"][0]["cache_control"].is_object()), [true; 3]);
}

#[test]
fn each_vendor_is_asked_to_think_in_its_own_way() {
    for (selector, thinking, expected) in [
        ("any/m", High, json!({"reasoning_effort": "high"})),
        ("any/m", Off, json!({})),
        ("openai/gpt-5.5", High, json!({"reasoning_effort": "none"})),
        ("openrouter/qwen/qwen3", High, json!({"reasoning": {"effort": "high"}})),
        ("openrouter/qwen/qwen3", Off, json!({"reasoning": {"enabled": false}})),
        ("deepseek/deepseek-v4", High, json!({"thinking": {"type": "enabled"}, "reasoning_effort": "high"})),
        ("deepseek/deepseek-v4", Off, json!({"thinking": {"type": "disabled"}})),
        ("groq/qwen/qwen3-32b", High, json!({"reasoning_format": "parsed"})),
        ("xai/grok-4", High, json!({})),
        ("mistral/magistral", High, json!({})),
        ("mistral/mistral-medium-3-5", Off, json!({"reasoning_effort": "none"})),
        ("ollama/qwen3", Off, json!({"reasoning_effort": "none"})),
        ("llama.cpp/qwen3", Off, json!({"chat_template_kwargs": {"enable_thinking": false}})),
    ] {
        let mut body = body(Request { thinking, ..request(&chat(selector), &[]) });
        body.as_object_mut()
            .unwrap()
            .retain(|key, _| ["reason", "think", "chat_"].iter().any(|start| key.starts_with(start)));
        assert_eq!(body, expected, "{selector} {thinking}");
    }
}

#[test]
fn the_reasoning_field_is_replayed_filled_in_or_withheld() {
    let replayed = |model: Model| {
        let step = |author: &Model| reply(author, vec![thinking("hm", "reasoning"), call("a")]);
        let body = body(request(&model, &[user("go"), step(&model), step(&chat("other/m"))]));
        [2, 4].map(|index| {
            ["reasoning", "reasoning_content"].map(|key| body["messages"][index][key].as_str().unwrap_or("-")).join(" ")
        })
    };
    assert_eq!(replayed(chat("groq/m")), ["- -", "- -"]);
    assert_eq!(replayed(chat("lm-studio/m")), ["hm -", "- -"]);
    assert_eq!(replayed(chat("deepseek/m")), ["hm -", "- "]);
    let compat = json!({"reasoningContentField": "reasoning_content", "supportsStore": "wrong type",
        "whenThinking": {"requiresReasoningContentForToolCalls": true}});
    assert_eq!(replayed(Model { compat, ..chat("any/m") }), ["- hm", "- ."]);
}

#[test]
fn mistral_gets_named_results_and_a_reply_before_the_next_prompt() {
    let model = chat("mistral/devstral");
    let messages =
        [user("go"), reply(&model, vec![call("abcdefghi")]), result("abcdefghi", vec![Part::text("ok")]), user("more")];
    let body = body(request(&model, &messages));
    assert_eq!(
        body["messages"][3],
        json!({"role": "tool", "tool_call_id": "abcdefghi", "name": "bash", "content": "ok"})
    );
    assert_eq!([&body["messages"][4]["role"], &body["messages"][5]["role"]], ["assistant", "user"]);
    assert_eq!((&body["max_tokens"], body.get("stream_options")), (&json!(32_000), None));
}
