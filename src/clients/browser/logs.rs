//! What a tab has printed and requested, within bounds.

use std::collections::VecDeque;

use serde_json::Value;

use super::connection::Fields;
use super::shorten;

const KEPT: usize = 200;

/// The latest entries that nobody has read.
pub struct Log<T> {
    entries: VecDeque<T>,
    dropped: usize,
}

impl<T> Default for Log<T> {
    fn default() -> Self {
        Self { entries: VecDeque::new(), dropped: 0 }
    }
}

impl<T> Log<T> {
    /// When full, gives up the oldest entry that is not a problem.
    fn push(&mut self, entry: T, is_problem: impl Fn(&T) -> bool) {
        if self.entries.len() == KEPT {
            self.entries.remove(self.entries.iter().position(|entry| !is_problem(entry)).unwrap_or(0));
            self.dropped += 1;
        }
        self.entries.push_back(entry);
    }

    fn report(&mut self, lines: Vec<String>) -> String {
        let dropped = std::mem::take(&mut self.dropped);
        let lines = (dropped > 0).then(|| format!("({dropped} earlier entries were dropped)")).into_iter().chain(lines);
        let text = lines.collect::<Vec<_>>().join("\n");
        if text.is_empty() { "Nothing new.".into() } else { text }
    }
}

pub struct Printed {
    text: String,
    is_error: bool,
    times: usize,
}

impl Log<Printed> {
    /// Returns whether the event was an error.
    pub fn record(&mut self, method: &str, event: &Value) -> bool {
        let (level, text, source) = match method {
            "Runtime.consoleAPICalled" => {
                let words: Vec<_> = event.list("args").iter().map(describe).collect();
                (event.text("type"), words.join(" "), &event["stackTrace"]["callFrames"][0])
            }
            "Runtime.exceptionThrown" => ("error", thrown(&event["exceptionDetails"]), &event["exceptionDetails"]),
            _ => (event["entry"].text("level"), event["entry"].text("text").into(), &event["entry"]),
        };
        let is_error = matches!(level, "error" | "assert");
        let url = source.text("url");
        if url.ends_with("/favicon.ico") || level == "verbose" {
            return false;
        }
        let mut text = format!("{level}: {}", shorten(&text, 2000));
        if (is_error || level == "warning") && !url.is_empty() && !text.contains(url) {
            let line = source["lineNumber"].as_u64().map(|line| format!(":{}", line + 1)).unwrap_or_default();
            text += &format!(" ({}{line})", shorten(url, 200));
        }
        match self.entries.back_mut() {
            Some(last) if last.text == text => last.times += 1,
            _ => self.push(Printed { text, is_error, times: 1 }, |entry| entry.is_error),
        }
        is_error
    }

    pub fn take(&mut self) -> String {
        let line = |Printed { text, times, .. }| if times > 1 { format!("{text} ×{times}") } else { text };
        let lines = self.entries.drain(..).map(line).collect();
        self.report(lines)
    }
}

/// An exception, from its `ExceptionDetails`.
pub fn thrown(details: &Value) -> String {
    details
        .get("exception")
        .map_or_else(|| details.text("text").into(), |error| format!("Uncaught {}", describe(error)))
}

/// A `RemoteObject`, roughly as the console shows it.
pub fn describe(object: &Value) -> String {
    let preview = &object["preview"];
    let is_array = object["subtype"] == "array";
    match &object.get("value") {
        Some(Value::String(text)) => text.clone(),
        Some(value) => value.to_string(),
        None if preview.is_object() && (is_array || object["subtype"].is_null()) => {
            let field = |field: &Value| match field.text("value") {
                value if is_array => value.to_owned(),
                value => format!("{}: {value}", field.text("name")),
            };
            let more = (preview["overflow"] == true).then(|| "…".to_owned());
            let fields = preview.list("properties").iter().map(field).chain(more).collect::<Vec<_>>().join(", ");
            if is_array { format!("[{fields}]") } else { format!("{{{fields}}}") }
        }
        None => object["description"].as_str().unwrap_or("undefined").into(),
    }
}

pub struct Request {
    id: String,
    what: String,
    outcome: Option<String>,
    failed: bool,
    /// A script waits for it, and is likely to change the page then.
    awaited: bool,
}

impl Log<Request> {
    pub fn record(&mut self, method: &str, event: &Value) {
        let id = event.text("requestId");
        if let Some(request) = self.entries.iter_mut().rev().find(|request| request.id == id) {
            let status = event["response"]["status"].as_u64().or(event["redirectResponse"]["status"].as_u64());
            if let Some(status) = status {
                request.outcome = Some(status.to_string());
                request.failed = status >= 400;
            } else if method == "Network.loadingFailed" && request.outcome.is_none() {
                request.outcome = Some(event.text("errorText").into());
                request.failed = true;
            }
            request.awaited &= method == "Network.responseReceived";
        }
        let url = event["request"].text("url");
        let kind = event.text("type").to_lowercase();
        if url.starts_with("http") && !url.ends_with("/favicon.ico") {
            let what = format!("{} {} ({kind})", event["request"].text("method"), shorten(url, 200));
            let awaited = matches!(&*kind, "xhr" | "fetch" | "script");
            self.push(Request { id: id.into(), what, outcome: None, failed: false, awaited }, |entry| entry.failed);
        }
    }

    pub fn is_busy(&self) -> bool {
        self.entries.iter().any(|request| request.awaited)
    }

    /// A long poll must not slow every action down.
    pub fn stop_awaiting(&mut self) {
        for request in &mut self.entries {
            request.awaited = false;
        }
    }

    /// A request without an answer is shown again the next time.
    pub fn take(&mut self) -> String {
        let line = |request: &Request| format!("{} {}", request.outcome.as_deref().unwrap_or("pending"), request.what);
        let lines = self.entries.iter().map(line).collect();
        self.entries.retain(|request| request.outcome.is_none());
        self.report(lines)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flood_is_bounded_and_does_not_push_an_error_out() {
        let mut log = Log::<Printed>::default();
        let mut print = |level: &str, value: Value| {
            log.record("Runtime.consoleAPICalled", &json!({"type": level, "args": [{"value": value}]}))
        };
        assert!(print("error", "broken".into()) && print("error", "broken".into()));
        for number in 0..1000 {
            assert!(!print("log", number.into()));
        }
        let text = log.take();
        assert!(text.starts_with("(801 earlier entries were dropped)\nerror: broken ×2\nlog: 801\n"), "{text}");
        assert_eq!(log.take(), "Nothing new.");
    }
}
