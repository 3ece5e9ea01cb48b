//! Why an attempt failed, and what may help: waiting, a repair, another model, or nothing.

mod classify;
mod filter;
mod overflow;
mod pause;
mod quota;
mod report;

use std::time::Duration;

use jiff::Timestamp;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;

use self::classify::classify;
pub use self::filter::flagged_categories;
use self::report::Report;
pub use self::report::{error_in, gist, mentions};
use crate::conversation::repair::Repair;

const MAKE_ROOM: &str = "Make room with /compact, or switch to a model with a larger window";
const REPHRASE: &str = "Rephrase the request, or use another model";
pub const CHECK_ADDRESS: &str = "Check the provider's baseUrl and api in models.yml";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    /// Worth every retry, after the pause that the provider asked for, if any.
    Passing(Option<Duration>),
    /// A rate limit. It is retried in the same way, and counts as a spent quota if it outlasts the retries.
    Throttled(Option<Duration>),
    /// Worth a few retries.
    Doubtful,
    Lasting,
    /// A limit of the account that no reasonable wait lifts.
    OutOfQuota,
    /// The provider could not accept a call that the model wrote. The request itself was sound.
    BadCall,
    Overflow {
        window: Option<u64>,
    },
    TooManyBytes,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub outlook: Outlook,
    /// `None` unless the response itself had this status.
    pub status: Option<u16>,
    pub message: String,
    /// The field of the request that the provider blames.
    pub param: Option<String>,
    /// What to do next, said once retries have run out.
    pub advice: Option<&'static str>,
    /// What might make the history acceptable, mildest first.
    pub repairs: &'static [Repair],
}

impl Fault {
    pub fn new(outlook: Outlook, message: impl Into<String>) -> Self {
        Self { outlook, status: None, message: message.into(), param: None, advice: None, repairs: &[] }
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

    pub fn bad_call(message: impl Into<String>) -> Self {
        Self::new(Outlook::BadCall, message).advise("Try again, or use a model that is better at calling tools")
    }

    /// A reply that the provider stopped for `reason`. `details` are its categories and explanation, of which any may
    /// be empty.
    pub fn declined<'a>(reason: &str, details: impl IntoIterator<Item = &'a str>) -> Self {
        let details: Vec<_> = details.into_iter().filter(|detail| !detail.is_empty()).collect();
        let mut message = format!("The provider stopped the reply ({reason})");
        if !details.is_empty() {
            message = format!("{message}: {}", details.join(", "));
        }
        Self::lasting(message).advise(REPHRASE)
    }

    pub fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// A response whose status is not a success.
    pub fn from_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let pause = pause::in_headers(headers, Timestamp::now());
        let mut fault = classify(&Report::of_response(status.as_u16(), headers, &json, body), pause);
        let wish = headers.get("x-should-retry").map(|value| value.as_bytes());
        fault.outlook = match (wish, fault.outlook) {
            (Some(b"true"), Outlook::Lasting) => Outlook::Passing(pause),
            (Some(b"false"), Outlook::Passing(_)) => Outlook::Lasting,
            (Some(b"false"), Outlook::Throttled(_)) => Outlook::OutOfQuota,
            (_, outlook) => outlook,
        };
        let words = match &*fault.message {
            "" => status.canonical_reason().unwrap_or("no explanation"),
            words => words,
        };
        Self { status: Some(status.as_u16()), message: format!("HTTP {}: {words}", status.as_u16()), ..fault }
    }

    /// An error that follows a 200, judged by the status that it would have had.
    pub fn from_stream(error: &Value) -> Self {
        classify(&Report::of_stream(error), None)
    }
}

#[cfg(test)]
mod tests;
