//! What the server is scripted to answer.

use std::borrow::Borrow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde_json::Value;

use super::rules::Refusal;

#[derive(Clone, Default)]
pub struct Reply {
    pub(super) thinking: Option<String>,
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
    pub(super) cut: bool,
    pub(super) length: bool,
    pub(super) gate: Option<Gate>,
    pub(super) chunk: Option<usize>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) failure: Option<Failure>,
}

#[derive(Clone)]
pub(super) struct Call {
    pub name: String,
    pub arguments: String,
}

#[derive(Clone)]
pub(super) enum Failure {
    Error(Refusal),
    Raw { status: u16, content_type: String, bytes: Vec<u8> },
    Unscripted,
}

impl Reply {
    /// A well-formed stream with nothing in it.
    pub fn empty() -> Self {
        Self::default()
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn call(name: &str, arguments: Value) -> Self {
        Self::empty().and_call(name, arguments)
    }

    /// An error in the API's own envelope.
    pub fn error(status: u16, message: impl Into<String>) -> Self {
        Self::failing(Failure::Error(Refusal::new(status, message)))
    }

    pub fn raw(status: u16, content_type: &str, bytes: impl AsRef<[u8]>) -> Self {
        Self::failing(Failure::Raw { status, content_type: content_type.into(), bytes: bytes.as_ref().into() })
    }

    pub(super) fn failing(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }

    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.raw_call(name, &arguments.to_string())
    }

    /// Adds a call whose arguments need not be JSON. Gemini, which sends arguments whole, reports it as malformed.
    pub fn raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.calls.push(Call { name: name.into(), arguments: arguments.into() });
        self
    }

    pub fn thinking(self, text: impl Into<String>) -> Self {
        Self { thinking: Some(text.into()), ..self }
    }

    /// Ends the response after the last delta.
    pub fn cut(self) -> Self {
        Self { cut: true, ..self }
    }

    /// Stops for having reached the limit of output tokens.
    pub fn length(self) -> Self {
        Self { length: true, ..self }
    }

    /// Stalls after the text until `gate` opens.
    pub fn held(self, gate: impl Borrow<Gate>) -> Self {
        Self { gate: Some(gate.borrow().clone()), ..self }
    }

    /// Sends deltas of `size` characters, and writes them `size` bytes at a time.
    pub fn chunked(self, size: usize) -> Self {
        Self { chunk: Some(size), ..self }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// `text` as deltas: two halves, unless a size was set.
    pub(super) fn pieces(&self, text: &str) -> Vec<String> {
        let characters: Vec<char> = text.chars().collect();
        characters.chunks(self.chunk.unwrap_or(characters.len() / 2 + 1)).map(String::from_iter).collect()
    }
}

#[derive(Clone, Default)]
pub struct Gate(Arc<AtomicBool>);

impl Gate {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn open(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_open(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// `input` includes `cached` and `written`; `output` includes `thinking`.
#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub input: u64,
    pub cached: u64,
    pub written: u64,
    pub output: u64,
    pub thinking: u64,
}

/// Server-sent events, and the two places where a script can interrupt them.
#[derive(Default)]
pub(super) struct Events {
    pub frames: Vec<String>,
    pub text_end: usize,
    pub content_end: usize,
}

impl Events {
    pub fn push(&mut self, data: Value) {
        let name = data["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        self.frames.push(format!("{name}data: {data}\n\n"));
    }

    /// A piece of thinking or text.
    pub fn say(&mut self, data: Value) {
        self.delta(data);
        self.text_end = self.frames.len();
    }

    /// A piece of a call.
    pub fn delta(&mut self, data: Value) {
        self.push(data);
        self.content_end = self.frames.len();
    }
}

/// A number for an id, never repeated by any server.
pub(super) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
