//! Why an attempt failed, and whether waiting, repairing or nothing will help.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex::Regex;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::base::repair::Repair;

const MAKE_ROOM: &str = "Make room with /compact, or switch to a model with a larger window";
pub const CHECK_ADDRESS: &str = "Check the provider's baseUrl and api in models.yml";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    /// Worth every retry, after the pause that the provider asked for, if any.
    Passing(Option<Duration>),
    /// Worth a few retries.
    Doubtful,
    Lasting,
    Overflow {
        window: Option<u64>,
    },
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub outlook: Outlook,
    pub status: Option<u16>,
    pub message: String,
    /// What to do next, said once retries have run out.
    pub advice: Option<&'static str>,
    /// What might make the history acceptable, mildest first.
    pub repairs: &'static [Repair],
}

const ADD_CREDIT: &str = "Add credit to the account, or use another model";

impl Fault {
    pub fn is_quota(&self) -> bool {
        self.status == Some(429) || self.advice == Some(ADD_CREDIT)
    }

    pub fn new(outlook: Outlook, message: impl Into<String>) -> Self {
        Self { outlook, status: None, message: message.into(), advice: None, repairs: &[] }
    }

    pub fn passing(message: impl Into<String>) -> Self {
        Self::new(Outlook::Passing(None), message).advise("Try again later, or use another model")
    }

    pub fn doubtful(message: impl Into<String>) -> Self {
        Self::new(Outlook::Doubtful, message)
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self::new(Outlook::Lasting, message)
    }

    pub fn overflow(message: impl Into<String>) -> Self {
        Self::new(Outlook::Overflow { window: None }, message).advise(MAKE_ROOM)
    }

    pub fn declined(reason: &str) -> Self {
        Self::lasting(format!("The provider stopped the reply ({reason})"))
            .advise("Rephrase the request, or use another model")
    }

    pub fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// A response whose status is not a success.
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let error = error_in(&json).unwrap_or(&json);
        let words = message_of(error).unwrap_or_else(|| gist(body));
        let mut fault = classify(status.as_u16(), error, &words, pause_in(headers, Timestamp::now()));
        match headers.get("x-should-retry").map(|value| value.as_bytes()) {
            Some(b"true") if fault.outlook == Outlook::Lasting => {
                fault.outlook = Outlook::Passing(pause_in(headers, Timestamp::now()));
            }
            Some(b"false") if matches!(fault.outlook, Outlook::Passing(_)) => fault.outlook = Outlook::Lasting,
            _ => {}
        }
        let words = if words.is_empty() { status.canonical_reason().unwrap_or("no explanation") } else { &words };
        Self { status: Some(status.as_u16()), message: format!("HTTP {}: {words}", status.as_u16()), ..fault }
    }

    /// An error that follows a 200, judged by the status that it would have had.
    pub fn from_stream(error: &Value) -> Self {
        let words = message_of(error).unwrap_or_else(|| error.to_string());
        let labels = labels(error);
        let stated = error["code"].as_u64().and_then(|code| u16::try_from(code).ok());
        let status = match stated {
            Some(status @ 400..600) => status,
            _ if mentions(&labels, &["rate_limit", "quota"]) => 429,
            _ if mentions(&labels, &["authentication", "permission", "api_key"]) => 401,
            _ if mentions(&labels, &["billing"]) => 402,
            _ if mentions(&labels, &["invalid", "not_found", "policy", "image", "residency"]) => 400,
            _ => 500,
        };
        classify(status, error, &words, None)
    }
}

/// The error in a body or event, which Gemini may wrap in a list.
pub fn error_in(json: &Value) -> Option<&Value> {
    let error = &json.get(0).unwrap_or(json)["error"];
    let is_given = error.as_object().is_some_and(|fields| !fields.is_empty())
        || error.as_str().is_some_and(|text| !text.is_empty());
    is_given.then_some(error)
}

/// A body that is not the API's, on one line; of a web page, its title.
pub fn gist(body: &str) -> String {
    static TITLE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?is)<title[^>]*>(.*?)</title>").expect("a valid pattern"));
    let squeeze = |text: &str| text.split_whitespace().take(60).collect::<Vec<_>>().join(" ");
    match TITLE.captures(body) {
        Some(title) => format!("a web page titled \"{}\"", squeeze(&title[1])),
        None => squeeze(body),
    }
}

fn message_of(error: &Value) -> Option<String> {
    let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str)?.trim();
    // OpenRouter's own message says only that the upstream provider failed.
    Some(match error["metadata"]["raw"].as_str() {
        Some(upstream) => format!("{message}: {upstream}"),
        None => message.into(),
    })
}

fn labels(error: &Value) -> String {
    let labels = [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
    labels.map(|label| label.as_str().unwrap_or_default()).join(" ").to_lowercase()
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn classify(status: u16, error: &Value, words: &str, pause: Option<Duration>) -> Fault {
    const OUT_OF_CREDIT: &[&str] = &[
        "insufficient_quota",
        "credit balance",
        "insufficient balance",
        "insufficient credits",
        "spend_limit",
        "api usage limits",
    ];
    const RATE_LIMIT: &[&str] = &["rate limit", "rate_limit", "per minute", "per day"];
    const BAD_KEY: &[&str] = &["api key not valid", "api key expired", "incorrect api key"];
    const OVERFLOW: &[&str] = &[
        "context_length_exceeded",
        "exceed_context_size",
        "context length",
        "context window",
        "context limit",
        "context size",
        "prompt is too long",
        "input is too long",
        "maximum prompt length",
        "tokens exceed the configured limit",
        "exceeds the maximum number of tokens",
        "reduce the length of the messages",
    ];

    let text = format!("{} {}", labels(error), words.to_lowercase());
    let is_rate_limit = status == 429 || mentions(&text, RATE_LIMIT);
    let lasting = Fault::lasting(words);
    match status {
        _ if status == 402 || mentions(&text, OUT_OF_CREDIT) => lasting.advise(ADD_CREDIT),
        _ if status == 401 || mentions(&text, BAD_KEY) => {
            lasting.advise("Check the provider's API key, in its environment variable or in models.yml")
        }
        _ if !is_rate_limit && mentions(&text, OVERFLOW) => {
            let window = error["n_ctx"].as_u64().or_else(|| window_in(&text));
            Fault { outlook: Outlook::Overflow { window }, ..Fault::overflow(words) }
        }
        413 if is_rate_limit => lasting.advise("One request is over the account's rate limit. Use another model"),
        413 => Fault { repairs: &[Repair::OldImages, Repair::Images], ..Fault::overflow(words) },
        // llama.cpp answers an image that it cannot use with a 500.
        500 if mentions(&text, &["image input", "load image"]) => Fault { repairs: repairs_for(&text), ..lasting },
        408 | 409 | 429 | 500 | 502..=504 | 506.. => {
            Fault { outlook: Outlook::Passing(pause.or_else(|| retry_delay(error))), ..Fault::passing(words) }
        }
        403 => lasting.advise("Check that the API key may use this model"),
        404 if repairs_for(&text).is_empty() => {
            lasting.advise("Check the model's id, and the provider's baseUrl and api")
        }
        400 | 404 | 415 | 422 => Fault { repairs: repairs_for(&text), ..lasting }
            .advise("If the server refuses or demands a field, set the model's compat in models.yml"),
        _ => lasting.advise(CHECK_ADDRESS),
    }
}

/// A guess costs little: a repair is tried only if it changes the request, and kept only if the request then succeeds.
fn repairs_for(text: &str) -> &'static [Repair] {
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
    match (mentions(text, REASONING), mentions(text, IMAGES), mentions(text, PAIRING)) {
        (true, _, true) => &[Repair::Reasoning, Repair::Calls],
        (true, ..) => &[Repair::Reasoning],
        (_, true, _) => &[Repair::OldImages, Repair::Images],
        (.., true) => &[Repair::Calls],
        _ => &[],
    }
}

fn window_in(text: &str) -> Option<u64> {
    static WINDOW: LazyLock<Regex> = LazyLock::new(|| {
        let before = r"> |length is |length of (?:only )?|limit of |allowed \(?|context size \(|model with ";
        Regex::new(&format!(r"(?:{before})([0-9][0-9,]{{2,}})")).expect("a valid pattern")
    });
    WINDOW.captures(text)?[1].replace(',', "").parse().ok()
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}

fn pause_in(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    const HTTP_DATES: [&str; 3] = ["%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"];
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    if let Some(pause) = header("retry-after-ms").and_then(seconds) {
        return Some(pause / 1000);
    }
    let value = header("retry-after")?;
    seconds(value).or_else(|| {
        let date = HTTP_DATES.iter().find_map(|format| jiff::civil::DateTime::strptime(format, value).ok())?;
        now.duration_until(jiff::tz::Offset::UTC.to_timestamp(date).ok()?).try_into().ok()
    })
}

/// Gemini's `"37s"`.
fn retry_delay(error: &Value) -> Option<Duration> {
    error["details"].as_array()?.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

#[cfg(test)]
mod tests;
