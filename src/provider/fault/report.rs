//! Reads a provider's error out of the many envelopes that it comes in.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

pub struct Report<'a> {
    /// For an error inside a stream, the status that its labels imply.
    pub status: u16,
    pub error: &'a Value,
    /// The provider's own words.
    pub message: String,
    /// The error's codes and its message in lower case, to look for phrases in.
    pub text: String,
}

impl<'a> Report<'a> {
    /// `json` is `body` parsed, or null.
    pub fn of_response(status: u16, headers: &HeaderMap, json: &'a Value, body: &str) -> Self {
        let error = error_in(json).unwrap_or(json);
        let message = message_of(error).unwrap_or_else(|| gist(body));
        let aws_type = headers.get("x-amzn-errortype").and_then(|name| name.to_str().ok()).unwrap_or_default();
        let text = format!("{aws_type} {} {message}", labels(error)).to_lowercase();
        Self { status, error, message, text }
    }

    pub fn of_stream(error: &'a Value) -> Self {
        let message = message_of(error).unwrap_or_else(|| error.to_string());
        let labels = labels(error).to_lowercase();
        let stated = ["code", "status_code"].into_iter().find_map(|key| u16::try_from(error[key].as_u64()?).ok());
        let status = match stated {
            Some(status @ 400..600) => status,
            _ if mentions(&labels, &["rate_limit", "quota", "too_many_requests", "throttling"]) => 429,
            _ if mentions(&labels, &["authentication", "permission", "api_key", "invalid_user"]) => 401,
            _ if mentions(&labels, &["billing"]) => 402,
            _ if mentions(&labels, &["not_authorized", "route_not_supported"]) => 403,
            _ if mentions(&labels, &["invalid", "unsupported", "not_found", "policy", "image", "residency"]) => 400,
            _ => 500,
        };
        let text = format!("{labels} {}", message.to_lowercase());
        Self { status, error, message, text }
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        mentions(&self.text, phrases)
    }

    /// Whether it is about a rate or a quota. Such errors speak of too many tokens just as overflows do.
    pub fn is_about_rate(&self) -> bool {
        const RATE: &[&str] = &[
            "rate limit",
            "rate_limit",
            "per min",
            "per hour",
            "per day",
            "throttling",
            "too many requests",
            "please wait",
        ];
        self.status == 429 || self.mentions(RATE)
    }
}

pub fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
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
    let places = [error, &error["message"], &error["Message"], &error["detail"]];
    let message = places.into_iter().find_map(Value::as_str)?.trim();
    // OpenRouter's own message says only that the upstream provider failed.
    Some(match error["metadata"]["raw"].as_str() {
        Some(upstream) => format!("{message}: {upstream}"),
        None => message.into(),
    })
}

fn labels(error: &Value) -> String {
    let labels = [&error["type"], &error["code"], &error["status"], &error["details"]["error_code"]];
    labels.map(|label| label.as_str().unwrap_or_default()).join(" ")
}
