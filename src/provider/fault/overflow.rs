//! The ways in which providers say that a request is too large for the model, or for the server.

use std::sync::LazyLock;

use regex::Regex;

use super::report::Report;
use super::{Fault, Outlook};
use crate::conversation::repair::Repair;

/// The tests give each provider's whole sentence.
const TOO_MANY_TOKENS: &[&str] = &[
    "context_length_exceeded",
    "context_window_exceeded",
    "contextwindowexceeded",
    "exceed_context_size",
    "context length",
    "context window",
    "context limit",
    "context size",
    "n_ctx",
    "prompt is too long",
    "prompt too long",
    "prompt exceeds max length",
    "input is too long",
    "input too long",
    "maximum prompt length",
    "maximum input length",
    "maximum allowed input length",
    "maximum model length",
    "range of input length",
    "tokens exceed the configured limit",
    "exceeds the maximum number of tokens",
    "more than max tokens allowed",
    "model token limit",
    "token limit exceeded",
    "too many tokens",
    "too many input tokens",
    "too many total text bytes",
    "`inputs` tokens + `max_new_tokens`",
    "reduce the length of the messages",
    "chat history exceeds",
    "max_seq_len",
    "exceed max message tokens",
];
/// Words that mean an overflow only together, since limits on images and on single fields are put in the same way.
const PAIRS: &[[&str; 2]] = &[
    ["token count", "exceeds the"],
    ["tokens", "exceeds the limit of"],
    ["tokens", "request_too_large"],
    ["current length is", "while limit is"],
];
const TOO_MANY_BYTES: &[&str] = &[
    "request_too_large",
    "entity too large",
    "payload too large",
    "payload size exceeds",
    "request exceeds the maximum size",
    "decoded body exceeds",
];

pub fn recognize(report: &Report) -> Option<Fault> {
    if report.is_about_rate() || report.status == 503 {
        return None;
    }
    let has_pair = PAIRS.iter().any(|pair| pair.iter().all(|words| report.text.contains(words)));
    let fault = Fault::overflow(&report.message);
    if has_pair || report.mentions(TOO_MANY_TOKENS) {
        let window = report.error["n_ctx"].as_u64().or_else(|| window_in(&report.text));
        Some(Fault { outlook: Outlook::Overflow { window }, ..fault })
    } else if report.status == 413 || report.mentions(TOO_MANY_BYTES) {
        Some(Fault { outlook: Outlook::TooManyBytes, repairs: &[Repair::OldImages, Repair::Images], ..fault })
    } else {
        None
    }
}

fn window_in(text: &str) -> Option<u64> {
    /// What comes just before the window's size, and never before the request's.
    const LEAD_INS: &[&str] = &[
        "> ",
        "must be <= ",
        "n_ctx: ",
        r"should be \[1, ?",
        "model with ",
        r"allowed \(?",
        "limit (?:of|is) ",
        "token limit: ",
        r"(?:context|model|maximum prompt|(?:maximum|allowed) input) (?:length|size|window) (?:is |of |\()(?:only )?",
    ];
    static WINDOW: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = format!(r"(?:{})([0-9]{{1,3}}(?:,[0-9]{{3}})+|[0-9]{{3,}})", LEAD_INS.join("|"));
        Regex::new(&pattern).expect("a valid pattern")
    });
    WINDOW.captures(text)?[1].replace(',', "").parse().ok()
}
