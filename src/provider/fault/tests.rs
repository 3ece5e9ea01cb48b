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
        // Bedrock
        ("Input is too long for requested model.", None),
        ("Too many input tokens. Max input tokens: 8192, request input token count: 9000", None),
        // LiteLLM and SGLang
        ("Requested token count exceeds the model's maximum context length of 131072 tokens", Some(131_072)),
        ("litellm.ContextWindowExceededError: Max Input Tokens=8192, Got=9000", None),
        ("Input length (265330) exceeds model's maximum context length (262144).", Some(262_144)),
        // Poolside, Together, Copilot, Cerebras
        ("Input length 140000 exceeds the maximum allowed input length of 131072 tokens.", Some(131_072)),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", Some(8192)),
        ("prompt token count of 130000 exceeds the limit of 128000", Some(128_000)),
        ("Current length is 9000 while limit is 8192", Some(8192)),
        ("Input too long: 9000 input tokens, limit is 8192 for this model", Some(8192)),
        // MiniMax, whose number is a code, then Kimi, Z.ai and Alibaba
        ("invalid params, context window exceeds limit (2013)", None),
        ("Your request exceeded model token limit: 262144 (requested: 270000)", Some(262_144)),
        ("Prompt too long", None),
        ("Prompt exceeds max length", None),
        ("tokens in request more than max tokens allowed", None),
        ("Range of input length should be [1, 129024]", Some(129_024)),
        // Ollama, LM Studio, vLLM, TGI and DS4
        ("the input length exceeds the context length", None),
        ("prompt too long; exceeded max context length by 1200 tokens", None),
        ("Cannot truncate prompt with n_keep (5000) >= n_ctx: 4096", Some(4096)),
        ("The decoder prompt (length 9000) is longer than the maximum model length of 8192.", Some(8192)),
        ("You passed 9000 input tokens. However, the model's context length is only 8192 tokens", Some(8192)),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000 `inputs` tokens", Some(4096)),
        ("Prompt has 9,000 tokens, but the configured context size is 8,192 tokens", Some(8192)),
        ("too many tokens: total number of tokens in the prompt cannot exceed the model's", None),
    ] {
        assert_eq!(refused(400, json!({"message": message})).outlook, Outlook::Overflow { window }, "{message}");
    }
    let llama = json!({"type": "exceed_context_size_error", "message": "too much", "n_ctx": 8192});
    assert_eq!(refused(400, llama).outlook, Outlook::Overflow { window: Some(8192) });
    let streamed = Fault::from_stream(&json!({"code": "context_length_exceeded", "message": "too much"}));
    assert_eq!(streamed.outlook, Outlook::Overflow { window: None });
}

#[test]
fn other_limits_are_not_taken_for_an_overflow() {
    for (status, message, outlook) in [
        (429, "Too many tokens, please wait before trying again.", Outlook::Throttled(None)),
        (400, "ThrottlingException: Too many tokens, please wait before trying again.", Outlook::Throttled(None)),
        (429, "Tokens per minute limit exceeded - too many tokens processed.", Outlook::Throttled(None)),
        (503, "Service unavailable: too many tokens", Outlook::Passing(None)),
        (504, "context deadline exceeded", Outlook::Passing(None)),
        (400, "The number of images exceeds the limit of 20", Outlook::Lasting),
        (
            400,
            "Invalid 'input[3].call_id': string too long. Expected a string with maximum length 64",
            Outlook::Lasting,
        ),
        (400, "`max_tokens` must be at most `8192`, which is less than the `context_window`", Outlook::Lasting),
        (413, "Request exceeds the maximum size", Outlook::TooManyBytes),
        (413, "", Outlook::TooManyBytes),
        (400, "Request payload size exceeds the limit: 20971520 bytes.", Outlook::TooManyBytes),
        (400, "Upstream request failed: decoded body exceeds 50331648 bytes", Outlook::TooManyBytes),
    ] {
        assert_eq!(refused(status, json!({"message": message})).outlook, outlook, "{message}");
    }
}

#[test]
fn quotas_that_waiting_cannot_cure_are_known() {
    let daily = json!([{"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]},
        {"retryDelay": "37s"}]);
    for (status, error) in [
        (429, json!({"code": "insufficient_quota", "message": "No"})),
        (429, json!({"code": "billing_hard_limit_reached", "message": "No"})),
        (429, json!({"code": "credit_balance_exhausted", "message": "No"})),
        (429, json!({"code": "project_spend_limit_exceeded", "message": "No"})),
        (429, json!({"code": "organization_usage_limit_exceeded", "message": "No"})),
        (429, json!({"type": "usage_limit_reached", "message": "No"})),
        (429, json!({"code": "subscription_sharing_usage_limit_exceeded", "message": "No"})),
        (429, json!({"code": "subscription_sharing_workplace_individual_usage_limit_exceeded", "message": "No"})),
        (403, json!({"code": "subscription_sharing_user_not_eligible", "message": "No"})),
        (429, json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}})),
        (400, json!({"message": "You have reached your specified API usage limits."})),
        (429, json!({"message": "Quota exceeded for metric: free_tier_requests, limit: 0, model: m"})),
        (429, json!({"message": "Quota exceeded", "details": [{"metadata": {"quota_limit_value": "0"}}]})),
        (429, json!({"message": "You exceeded your current quota", "details": daily})),
        (429, json!({"message": "Rate limit exceeded: free-models-per-day"})),
        (429, json!({"message": "Too many tokens per day, please wait before trying again."})),
        (429, json!({"message": "Request too large for m on tokens per min (TPM): Limit 30000, Requested 41000."})),
        (413, json!({"message": "Request too large on tokens per minute (TPM)"})),
        (403, json!({"message": "This API method requires billing to be enabled."})),
        (403, json!("Your team has either used all available credits or reached its monthly spending limit.")),
    ] {
        assert_eq!(refused(status, error.clone()).outlook, Outlook::OutOfQuota, "{error}");
        if error["code"].is_string() {
            assert_eq!(Fault::from_stream(&error).outlook, Outlook::OutOfQuota, "{error}");
        }
    }
    assert_eq!(Fault::from_stream(&json!({"type": "billing_error", "message": "No"})).outlook, Outlook::OutOfQuota);
    let plan = json!({"type": "usage_limit_reached", "message": "It is used up.", "resets_in_seconds": 5399});
    assert_eq!(refused(429, plan).message, "HTTP 429: It is used up. It resets in 1h 30m");
}

#[test]
fn a_day_that_rolls_is_waited_for() {
    let body = json!({"error": {"message": "Rate limit reached on tokens per day (TPD). Please try again in 9s."}});
    let fault =
        Fault::from_response(StatusCode::TOO_MANY_REQUESTS, &headers(&[("retry-after", "9")]), &body.to_string());
    assert_eq!(fault.outlook, Outlook::Throttled(Some(Duration::from_secs(9))));
}

#[test]
fn aws_names_its_error_in_a_header() {
    let fault = |name| {
        Fault::from_response(StatusCode::BAD_REQUEST, &headers(&[("x-amzn-errortype", name)]), r#"{"Message": "No"}"#)
    };
    assert_eq!(fault("ServiceQuotaExceededException").outlook, Outlook::OutOfQuota);
    assert_eq!(fault("ThrottlingException:http://internal.amazon.com/").outlook, Outlook::Throttled(None));
    assert_eq!(fault("ValidationException").message, "HTTP 400: No");
}

#[test]
fn a_refused_call_asks_for_no_repair_whatever_it_quotes() {
    for (status, error) in [
        (400, json!({"code": "tool_use_failed", "message": "Tool call validation failed"})),
        (500, json!("error parsing tool call: raw='{\"text\": \"the context window, the credit balance', err=EOF")),
        (500, json!({"message": "Failed to parse tool call arguments as JSON: parse error"})),
        (500, json!({"message": "Failed to parse input at pos 12: <tool_call>"})),
    ] {
        let fault = refused(status, error.clone());
        assert!(fault.outlook == Outlook::BadCall && fault.repairs.is_empty(), "{error}");
    }
}

#[test]
fn a_filtered_prompt_keeps_its_categories() {
    let results = json!({"hate": {"filtered": false}, "jailbreak": {"filtered": true, "detected": true}});
    let error =
        json!({"code": "content_filter", "message": "Filtered", "innererror": {"content_filter_result": results}});
    let fault = refused(400, error);
    assert_eq!(fault.message, "HTTP 400: Filtered (flagged: jailbreak)");
    assert_eq!(fault.advice, Some(REPHRASE));
}

#[test]
fn waiting_is_kept_for_what_may_pass() {
    let passing = Outlook::Passing(None);
    let throttled = Outlook::Throttled(None);
    let gemini = json!({"message": "Check your plan and billing details", "details": [{}, {"retryDelay": "1.5s"}]});
    for (status, error, outlook) in [
        (529, json!({"type": "overloaded_error", "message": "Overloaded"}), passing),
        (429, json!("Too many tokens for your context window tier"), throttled),
        (429, gemini, Outlook::Throttled(Some(Duration::from_millis(1500)))),
        (429, json!("Quota exceeded for metric: requests, limit: 10, model: m"), throttled),
        (429, json!({"code": "insufficient_quota", "message": "See /error-code#token-limit"}), throttled),
        (429, json!("Please retry after 86400 seconds."), Outlook::Throttled(Some(Duration::from_hours(24)))),
        (503, json!({"code": "subscription_sharing_usage_unavailable", "message": "Later"}), passing),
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
    let pause = |fields: &[_]| pause::in_headers(&headers(fields), now).map(|pause| pause.as_millis());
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
fn a_bad_image_is_not_waited_out() {
    let image = Fault::from_stream(&json!({"code": "image_parse_error", "message": "An unsupported image."}));
    assert!(image.outlook == Outlook::Lasting && !image.repairs.is_empty());
}
