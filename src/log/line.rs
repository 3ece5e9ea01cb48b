//! An event as one line without secrets.

use std::collections::VecDeque;
use std::fmt::{self, Write};

use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

use crate::base::text::{head, inert};
use crate::secrets;

const MASK: &str = "[masked]";
const VALUE_LIMIT: usize = 2000;
const DEBUG_VALUE_LIMIT: usize = 1 << 20;
/// Anything shorter is a word such as `Bearer`, or a placeholder such as `ollama`.
const SHORTEST_CREDENTIAL: usize = 8;
/// Signatures differ from one request to the next, so only the latest are kept.
const MOST_CREDENTIALS: usize = 128;

static CREDENTIALS: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// Keeps what was sent to a server out of the log, where its answer might bring it.
pub fn conceal(credential: &str) {
    if credential.len() < SHORTEST_CREDENTIAL {
        return;
    }
    let mut credentials = CREDENTIALS.lock();
    credentials.retain(|known| known != credential);
    credentials.push_front(credential.into());
    credentials.truncate(MOST_CREDENTIALS);
}

/// `text` without secrets. Every value passes through this, but text within JSON must do so before it is escaped.
pub fn scrubbed(text: &str) -> String {
    let mut text = without_url_secrets(text);
    for credential in CREDENTIALS.lock().iter() {
        if text.contains(credential) {
            text = text.replace(credential, MASK);
        }
    }
    secrets::erased(&text, MASK)
}

/// A URL's user, password and query may each be a key of any form.
fn without_url_secrets(text: &str) -> String {
    let mut result = String::new();
    let mut rest = text;
    while let Some(scheme_end) = rest.find("://") {
        let (before, after) = rest.split_at(scheme_end + "://".len());
        let length = after.find(|letter: char| letter.is_whitespace() || "\"<>\\`".contains(letter));
        let (url, after) = after.split_at(length.unwrap_or(after.len()));
        result.push_str(before);
        let authority = url.split(['/', '?']).next().unwrap_or_default();
        let host_start = authority.rfind('@').unwrap_or(0);
        if host_start > 0 {
            result.push_str(MASK);
        }
        match url[host_start..].split_once('?') {
            Some((address, _)) => result.extend([address, "?", MASK]),
            None => result.push_str(&url[host_start..]),
        }
        rest = after;
    }
    result + rest
}

/// The message, and then `name=value` for each field.
pub fn of(event: &Event) -> String {
    let limit = if *event.metadata().level() <= Level::INFO { VALUE_LIMIT } else { DEBUG_VALUE_LIMIT };
    let mut line = Line { text: String::new(), limit };
    event.record(&mut line);
    line.text
}

struct Line {
    text: String,
    limit: usize,
}

impl Line {
    fn begin(&mut self, field: &Field) {
        if field.name() != "message" {
            self.text.extend([" ", field.name(), "="]);
        }
    }

    fn number(&mut self, field: &Field, number: impl fmt::Display) {
        self.begin(field);
        let _ = write!(self.text, "{number}");
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        // It is cut only afterwards, since a part of a secret would not be recognised.
        let whole = scrubbed(value);
        let kept = head(&whole, self.limit);
        self.begin(field);
        self.text.push_str(&inert(kept).replace('\n', "\\n"));
        if kept.len() < whole.len() {
            let _ = write!(self.text, "… ({} bytes more)", whole.len() - kept.len());
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.number(field, value);
    }

    fn record_u128(&mut self, field: &Field, value: u128) {
        self.number(field, value);
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.number(field, format_args!("{value:.6}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_keeps_only_its_host_and_path() {
        assert_eq!(
            without_url_secrets("at https://me:p@ss@a.test/v1/@x?code=1&b=2 and \"socks5://tok@b:1\", or ://"),
            "at https://[masked]@a.test/v1/@x?[masked] and \"socks5://[masked]@b:1\", or ://"
        );
    }
}
