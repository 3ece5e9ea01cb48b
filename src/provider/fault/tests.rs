use reqwest::header::HeaderName;
use serde_json::json;

use super::*;

fn headers(fields: &[(&'static str, &str)]) -> HeaderMap {
    fields.iter().map(|&(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}

fn refused(status: u16, error: Value) -> Fault {
    Fault::from_response(status.try_into().unwrap(), &HeaderMap::new(), &json!({"error": error}).to_string())
}

#[test]
fn overflows_are_recognised_with_their_window() {
    for (message, window) in [
        ("prompt is too long: 210000 tokens > 200000 maximum", Some(200_000)),
        ("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000", Some(200_000)),
        ("This model's maximum context length is 128,000 tokens. However, you requested 130000", Some(128_000)),
        ("Input tokens exceed the configured limit of 272000 tokens.", Some(272_000)),
        ("The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).", Some(1_048_576)),
        ("The input token count exceeds the maximum number of tokens allowed 1048576.", Some(1_048_576)),
        ("This model's maximum prompt length is 131072 but the request contains 140000 tokens.", Some(131_072)),
        ("Prompt contains 40000 tokens, too large for model with 32768 maximum context length", Some(32_768)),
        ("the model is loaded with context length of only 4096 tokens", Some(4096)),
        ("Your input exceeds the context window of this model.", None),
    ] {
        assert_eq!(refused(400, json!({"message": message})).outlook, Outlook::Overflow { window }, "{message}");
    }
    let llama = json!({"type": "exceed_context_size_error", "message": "too much", "n_ctx": 8192});
    assert_eq!(refused(400, llama).outlook, Outlook::Overflow { window: Some(8192) });
    let streamed = Fault::from_stream(&json!({"code": "context_length_exceeded", "message": "too much"}));
    assert_eq!(streamed.outlook, Outlook::Overflow { window: None });
}

#[test]
fn waiting_is_kept_for_what_may_pass() {
    let passing = Outlook::Passing(None);
    let gemini = json!({"message": "Check your plan and billing details", "details": [{}, {"retryDelay": "1.5s"}]});
    for (status, error, outlook) in [
        (529, json!({"type": "overloaded_error", "message": "Overloaded"}), passing),
        (429, json!("Too many tokens for your context window tier"), passing),
        (429, gemini, Outlook::Passing(Some(Duration::from_millis(1500)))),
        (429, json!({"code": "insufficient_quota", "message": "Over quota"}), Outlook::Lasting),
        (413, json!({"message": "Request too large on tokens per minute (TPM)"}), Outlook::Lasting),
        (400, json!({"message": "API key not valid."}), Outlook::Lasting),
        (501, json!({"message": "Unsupported method"}), Outlook::Lasting),
    ] {
        assert_eq!(refused(status, error.clone()).outlook, outlook, "{error}");
    }
    assert_eq!(Fault::from_stream(&json!({"type": "overloaded_error"})).outlook, passing);
    assert_eq!(Fault::from_stream(&json!({"type": "invalid_request_error"})).outlook, Outlook::Lasting);
}

#[test]
fn the_server_may_overrule_its_status() {
    let outlook = |status, wish| Fault::from_response(status, &headers(&[("x-should-retry", wish)]), "").outlook;
    assert_eq!(outlook(StatusCode::BAD_REQUEST, "true"), Outlook::Passing(None));
    assert_eq!(outlook(StatusCode::SERVICE_UNAVAILABLE, "false"), Outlook::Lasting);
}

#[test]
fn a_pause_is_read_in_every_form() {
    let now = "2026-11-06T08:49:00Z".parse().unwrap();
    let pause = |fields: &[_]| pause_in(&headers(fields), now).map(|pause| pause.as_millis());
    assert_eq!(pause(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250));
    for (value, expected) in [
        ("2", Some(2000)),
        ("0.5", Some(500)),
        ("Fri, 06 Nov 2026 08:49:37 GMT", Some(37_000)),
        ("Friday, 06-Nov-26 08:49:37 GMT", Some(37_000)),
        ("Fri Nov  6 08:49:37 2026", Some(37_000)),
        ("Fri, 06 Nov 2026 08:00:00 GMT", None),
        ("-1", None),
        ("NaN", None),
        ("soon", None),
    ] {
        assert_eq!(pause(&[("retry-after", value)]), expected, "{value}");
    }
}

#[test]
fn a_rejected_history_names_its_repairs() {
    use Repair::{Calls, Images, OldImages, Reasoning};
    for (status, message, repairs) in [
        (400, "The block is bound to a different conversation", &[Reasoning][..]),
        (404, "Item with id 'rs_1' not found. Items are not persisted when `store` is set to false.", &[Reasoning]),
        (400, "Function call is missing a thought_signature", &[Reasoning, Calls]),
        (400, "messages.3.content.0.tool_result.content.1.image: dimensions exceed 2000 pixels", &[OldImages, Images]),
        (500, "image input is not supported", &[OldImages, Images]),
        (400, "No tool output found for function call call_1.", &[Calls]),
        (400, "Unknown parameter: 'store'", &[]),
    ] {
        assert_eq!(refused(status, json!({"message": message})).repairs, repairs, "{message}");
    }
}

#[test]
fn the_message_is_the_providers_own() {
    let message = |body| Fault::from_response(StatusCode::BAD_GATEWAY, &HeaderMap::new(), body).message;
    assert_eq!(message(r#"[{"error": {"message": "Busy"}}]"#), "HTTP 502: Busy");
    assert_eq!(message(r#"{"detail": "Busy"}"#), "HTTP 502: Busy");
    assert_eq!(message(r#"{"error": {"message": "Failed", "metadata": {"raw": "Busy"}}}"#), "HTTP 502: Failed: Busy");
    assert_eq!(message("<html><TITLE>Sign\n in</TITLE>"), "HTTP 502: a web page titled \"Sign in\"");
    assert_eq!(message(""), "HTTP 502: Bad Gateway");
}

#[test]
fn a_spent_limit_or_a_bad_image_is_not_waited_out() {
    let limit = json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    assert!(refused(429, limit).is_quota());
    assert!(refused(400, json!({"message": "You have reached your specified API usage limits."})).is_quota());
    assert!(Fault::from_stream(&json!({"type": "billing_error", "message": "No"})).is_quota());
    let image = Fault::from_stream(&json!({"code": "image_parse_error", "message": "An unsupported image."}));
    assert!(image.outlook == Outlook::Lasting && !image.repairs.is_empty());
}
