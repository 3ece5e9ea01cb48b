//! Decides what kind of fault a provider has reported.

use std::time::Duration;

use super::filter::flagged_categories;
use super::report::Report;
use super::{CHECK_ADDRESS, Fault, Outlook, REPHRASE, overflow, pause, quota};
use crate::conversation::repair::Repair;

/// The codes and words of servers that parse or validate the model's calls themselves.
const BAD_CALL: &[&str] = &[
    // Groq
    "tool_use_failed",
    "output_parse_failed",
    "tool call validation failed",
    // Ollama
    "error parsing tool call",
    "xml syntax error",
    // llama.cpp
    "failed to parse tool call",
    "failed to parse input at pos",
    // Gemini behind a gateway
    "malformed_function_call",
    // Bedrock
    "invalid sequence as part of tooluse",
];
const BAD_KEY: &[&str] = &["api key not valid", "api key expired", "incorrect api key"];
const FILTERED: &[&str] =
    &["content_filter", "content_policy", "cyber_policy", "invalid_prompt", "data_inspection_failed", "was flagged"];

/// `pause` is the wait that the response's headers ask for.
pub fn classify(report: &Report, pause: Option<Duration>) -> Fault {
    let param = report.error["param"].as_str().map(String::from);
    Fault { param, ..kind_of(report, pause) }
}

fn kind_of(report: &Report, pause: Option<Duration>) -> Fault {
    let message = &report.message;
    // These quote what the model wrote, which may hold any of the phrases that are looked for below.
    if report.mentions(BAD_CALL) {
        return match report.error["failed_generation"].as_str().filter(|call| !call.is_empty()) {
            Some(call) => Fault::bad_call(format!("{}. The call was: {call}", message.trim_end_matches('.'))),
            None => Fault::bad_call(message),
        };
    }
    if let Some(fault) = quota::spent(report, pause) {
        return fault;
    }
    if report.status == 401 || report.mentions(BAD_KEY) {
        return Fault::lasting(message)
            .advise("Check the provider's API key, in its environment variable or in models.yml");
    }
    if report.mentions(FILTERED) && !report.is_about_rate() {
        return filtered(report);
    }
    overflow::recognize(report).unwrap_or_else(|| by_status(report, pause))
}

fn filtered(report: &Report) -> Fault {
    let categories = flagged_categories(report.error);
    let message = if categories.is_empty() {
        report.message.clone()
    } else {
        format!("{} (flagged: {})", report.message, categories.join(", "))
    };
    Fault::lasting(message).advise(REPHRASE)
}

fn by_status(report: &Report, pause: Option<Duration>) -> Fault {
    let lasting = Fault::lasting(&report.message);
    let passing = Fault::passing(&report.message);
    let pause = pause.or_else(|| pause::in_body(report));
    let repairs = repairs_for(report);
    match report.status {
        429 => Fault { outlook: Outlook::Throttled(pause), ..passing },
        _ if report.mentions(&["throttlingexception"]) => Fault { outlook: Outlook::Throttled(pause), ..passing },
        // llama.cpp answers an image that it cannot use with a 500.
        500 if report.mentions(&["image input", "load image"]) => Fault { repairs, ..lasting },
        500 if report.mentions(&["requires more system memory"]) => {
            lasting.advise("Use a smaller model, or a smaller OLLAMA_CONTEXT_LENGTH")
        }
        408 | 409 | 500 | 502..=504 | 506.. => Fault { outlook: Outlook::Passing(pause), ..passing },
        403 => lasting.advise("Check that the API key may use this model"),
        404 if repairs.is_empty() => lasting.advise("Check the model's id, and the provider's baseUrl and api"),
        400 | 422 if repairs.is_empty() && report.mentions(&["'store'", "`store`", "\"store\""]) => lasting.advise(
            "omp sends `store: false` so that requests are not kept. To go without, set the model's \
             compat.extraBody.store to null in models.yml",
        ),
        400 | 404 | 415 | 422 => Fault { repairs, ..lasting }
            .advise("If the server refuses or demands a field, set the model's compat in models.yml"),
        _ => lasting.advise(CHECK_ADDRESS),
    }
}

/// A guess costs little: a repair is tried only if it changes the request, and kept only if the request then succeeds.
fn repairs_for(report: &Report) -> &'static [Repair] {
    const REASONING: &[&str] = &[
        "signature",
        "different conversation",
        "encrypted",
        "`thinking`",
        "thinking block",
        "_thinking",
        "reasoning_content",
        "reasoning_details",
        "'reasoning'",
        "reasoning item",
        "items are not persisted",
    ];
    const IMAGES: &[&str] = &["image", "media_type", "media type", "inline_data", "inlinedata", "multimodal"];
    const PAIRING: &[&str] = &[
        "tool_use",
        "tool_result",
        "tool_call",
        "tool call",
        "tool output",
        "call_id",
        "function call",
        "function_call",
        "function response",
        "role 'tool'",
    ];
    match (report.mentions(REASONING), report.mentions(IMAGES), report.mentions(PAIRING)) {
        (true, _, true) => &[Repair::Reasoning, Repair::Calls],
        (true, ..) => &[Repair::Reasoning],
        (_, true, _) => &[Repair::OldImages, Repair::Images],
        (.., true) => &[Repair::Calls],
        _ => &[],
    }
}
