//! What the adapter's events have told of the program.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::protocol::{Stop, Verdict, lenient};

const KEPT_OUTPUT: usize = 1 << 20;

#[derive(Clone, Debug, Default)]
pub enum Phase {
    #[default]
    Running,
    Stopped(Stop),
    Ended,
    /// The adapter has gone while the program ran, for this reason.
    Lost(String),
}

#[derive(Default)]
pub struct State {
    pub phase: Phase,
    /// Whether the present stop has yet to be reported.
    pub is_news: bool,
    pub is_initialized: bool,
    pub exit_code: Option<i64>,
    pub capabilities: serde_json::Map<String, Value>,
    /// Later word on breakpoints, by their ids.
    pub verdicts: HashMap<i64, Verdict>,
    pub output: Output,
    /// The pipe of the adapter's own output has not been read to its end.
    pub may_print: bool,
}

impl State {
    pub fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Ended | Phase::Lost(_))
    }

    pub fn lose(&mut self, why: &str) {
        if !self.is_over() {
            self.phase = if self.exit_code.is_some() { Phase::Ended } else { Phase::Lost(why.into()) };
        }
    }

    pub fn apply(&mut self, event: &str, mut body: Value) {
        match (event, &self.phase) {
            ("initialized", _) => self.is_initialized = true,
            ("capabilities", _) => {
                self.capabilities.extend(body["capabilities"].as_object().cloned().unwrap_or_default())
            }
            ("output", _) if body["category"] != "telemetry" => {
                self.output.push(body["output"].as_str().unwrap_or_default().as_bytes());
            }
            ("breakpoint", _) => {
                let verdict: Verdict = lenient(body.get_mut("breakpoint").map(Value::take).unwrap_or_default());
                self.verdicts.extend(verdict.id.map(|id| (id, verdict)));
            }
            ("exited", _) => self.exit_code = body["exitCode"].as_i64(),
            ("terminated", _) => self.phase = Phase::Ended,
            // Of several threads that stop together, the first that asks for attention keeps it.
            ("stopped", Phase::Running | Phase::Stopped(Stop { preserve_focus_hint: true, .. })) => {
                self.phase = Phase::Stopped(lenient(body));
                self.is_news = true;
            }
            ("continued", Phase::Stopped(stop))
                if body["allThreadsContinued"] != false || body["threadId"].as_i64() == stop.thread_id =>
            {
                self.phase = Phase::Running;
            }
            _ => {}
        }
    }
}

/// The end of what the program and the adapter have printed.
#[derive(Default)]
pub struct Output {
    kept: VecDeque<u8>,
    has_lost_its_start: bool,
    unread: usize,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.kept.extend(bytes);
        let excess = self.kept.len().saturating_sub(KEPT_OUTPUT);
        self.kept.drain(..excess);
        self.has_lost_its_start |= excess > 0;
        self.unread = self.unread.saturating_add(bytes.len());
    }

    /// The last `limit` bytes of what is new.
    pub fn take_new(&mut self, limit: usize) -> String {
        let unread = std::mem::take(&mut self.unread);
        let shown = unread.min(limit).min(self.kept.len());
        match unread - shown {
            0 => self.last(shown),
            skipped => format!("[{skipped} earlier bytes: see `output`]\n{}", self.last(shown)),
        }
    }

    pub fn take_all(&mut self) -> String {
        self.unread = 0;
        let note = if self.has_lost_its_start { "[Only the last MiB is kept]\n" } else { "" };
        format!("{note}{}", self.last(self.kept.len()))
    }

    fn last(&self, count: usize) -> String {
        let bytes: Vec<_> = self.kept.range(self.kept.len() - count..).copied().collect();
        String::from_utf8_lossy(&bytes).replace("\r\n", "\n").trim_end().into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_flood_of_output_keeps_its_end() {
        let mut output = Output::default();
        output.push(&vec![b'x'; KEPT_OUTPUT]);
        output.push(b"end\r\n");
        assert_eq!(output.take_new(6), format!("[{} earlier bytes: see `output`]\nxend", KEPT_OUTPUT - 1));
        assert_eq!((&*output.take_new(6), output.kept.len()), ("", KEPT_OUTPUT));
    }

    #[test]
    fn a_stop_stays_with_the_thread_that_caused_it() {
        let mut state = State::default();
        state.apply("stopped", json!({"threadId": 1, "preserveFocusHint": true}));
        state.apply("stopped", json!({"threadId": 2, "text": null}));
        state.apply("stopped", json!({"threadId": 3}));
        state.apply("continued", json!({"threadId": 3, "allThreadsContinued": false}));
        assert!(matches!(state.phase, Phase::Stopped(Stop { thread_id: Some(2), .. })), "{:?}", state.phase);
    }
}
