//! Builds a reply from what a decoder reads, and reports each step as a delta.

mod first_text;
pub mod think_tags;

use std::collections::HashSet;

use serde_json::Value;

use self::first_text::FirstText;
use super::fault::Fault;
use super::quirks::Vendor;
use super::{Cache, Model};
use crate::conversation::message::{Arguments, Block, Reply, StopReason, ToolCall, Usage, now_ms};
use crate::dialect::json;
use crate::protocol::event::Delta;

/// Starts the ids that we make up for calls that came without a usable one.
pub const MINTED_ID: &str = "call_omp_";

const CUT_SHORT: &str = "the arguments were cut short";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Text,
    Thinking,
    Redacted,
    Call,
}

/// A block in the making.
pub struct Draft {
    pub kind: Kind,
    /// Text, reasoning, redacted data or a call's JSON, according to the kind.
    text: String,
    pub signature: Option<String>,
    pub id: String,
    pub name: String,
    is_open: bool,
    /// Whether its start has been reported.
    is_announced: bool,
}

impl Draft {
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// How the provider says that a reply ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// The stream was closed in good order, but nothing vouches that the model had finished.
    Unconfirmed,
    Length,
}

pub struct Assembler<'a> {
    model: &'a Model,
    report: &'a mut (dyn FnMut(Delta) + Send),
    pub drafts: Vec<Draft>,
    pub usage: Usage,
    pub ending: Option<Ending>,
    first_text: Option<FirstText>,
    /// The first text, if it opened a tag for reasoning and never closed it.
    unclosed: Option<String>,
    response_id: Option<String>,
    timestamp: i64,
    size: usize,
}

impl<'a> Assembler<'a> {
    pub fn new(model: &'a Model, report: &'a mut (dyn FnMut(Delta) + Send)) -> Self {
        Self {
            model,
            report,
            drafts: Vec::new(),
            usage: Usage::default(),
            ending: None,
            first_text: None,
            unclosed: None,
            response_id: None,
            timestamp: now_ms(),
            size: 0,
        }
    }

    pub fn model(&self) -> &'a Model {
        self.model
    }

    /// Roughly the bytes held. It grows with each step of real progress, and never with a keep-alive.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn identify(&mut self, id: &Value) {
        if self.response_id.is_none() {
            self.response_id = id.as_str().filter(|id| !id.is_empty()).map(String::from);
        }
    }

    /// Starts a block of any kind but a call, and returns its index.
    pub fn open(&mut self, kind: Kind) -> usize {
        if kind == Kind::Text && self.awaits_first_text() { self.open_first_text() } else { self.start(kind, "", "") }
    }

    pub fn open_call(&mut self, id: &str, name: &str) -> usize {
        self.start(Kind::Call, id, name)
    }

    /// For APIs without block boundaries: adds to the last block if it is of this kind, or else to a new one.
    pub fn extend(&mut self, kind: Kind, text: &str) -> usize {
        let open = match self.first_text_index() {
            Some(first) => (kind == Kind::Text).then_some(first),
            None => self.drafts.last().filter(|last| last.kind == kind && last.is_open).map(|_| self.drafts.len() - 1),
        };
        let index = open.unwrap_or_else(|| {
            self.close_last();
            self.open(kind)
        });
        self.append(index, text);
        index
    }

    pub fn append(&mut self, index: usize, text: &str) {
        self.size += text.len();
        if self.first_text_index() == Some(index) { self.feed_first_text(text) } else { self.push(index, text) }
    }

    fn push(&mut self, content_index: usize, text: &str) {
        if text.is_empty() {
            return;
        }
        self.announce(content_index);
        let draft = &mut self.drafts[content_index];
        draft.text.push_str(text);
        let delta = text.to_owned();
        (self.report)(match draft.kind {
            Kind::Text => Delta::Text { content_index, delta },
            Kind::Thinking => Delta::Thinking { content_index, delta },
            Kind::Call => Delta::Toolcall { content_index, delta },
            Kind::Redacted => return,
        });
    }

    /// Takes the provider's final word on a block's text, of which some or none has been streamed.
    pub fn settle(&mut self, index: usize, whole: &str) {
        if self.first_text_index() == Some(index) {
            return self.settle_first_text(whole);
        }
        match whole.strip_prefix(&self.drafts[index].text) {
            Some(rest) => self.append(index, rest),
            None if whole.is_empty() => {}
            None => self.drafts[index].text = whole.into(),
        }
    }

    pub fn close(&mut self, index: usize) {
        if self.first_text.as_ref().is_some_and(|first| first.has_block(index)) {
            self.close_first_text();
        }
        self.end_block(index);
    }

    /// Calls stay open until the reply ends, since only its ending tells whether they are whole.
    fn end_block(&mut self, content_index: usize) {
        self.announce(content_index);
        let draft = &mut self.drafts[content_index];
        if std::mem::take(&mut draft.is_open) {
            match draft.kind {
                Kind::Text => (self.report)(Delta::TextEnd { content_index, content: draft.text.clone() }),
                Kind::Thinking => (self.report)(Delta::ThinkingEnd { content_index, content: draft.text.clone() }),
                Kind::Call | Kind::Redacted => {}
            }
        }
    }

    pub fn close_last(&mut self) {
        if let Some(last) = self.drafts.len().checked_sub(1) {
            self.close(last);
        }
    }

    /// Whether what has arrived is a reply at all.
    pub fn verdict(&mut self) -> Result<(), Fault> {
        if self.ending.is_some() {
            self.end_first_text();
        }
        let says = |kind| self.drafts.iter().any(|draft| draft.kind == kind && !draft.text.trim().is_empty());
        match self.ending {
            None => Err(Fault::passing("The stream ended before the reply was complete")),
            _ if says(Kind::Text) || self.drafts.iter().any(|draft| draft.kind == Kind::Call) => Ok(()),
            Some(Ending::Length) if self.drafts.is_empty() && self.has_prompt_filled_window() => {
                Err(Fault::overflow("The prompt left no room for a reply"))
            }
            Some(Ending::Length) => Err(Fault::lasting("The model reached its output limit before it began to answer")
                .advise("Lower the thinking level, or raise the model's maxTokens in models.yml")),
            Some(_) => Err(Fault::doubtful("The model sent an empty reply").advise("Try again, or use another model")),
        }
    }

    /// For a reply that was cut before its first token. Ollama, and hosts that cut the prompt to fit, say no more.
    fn has_prompt_filled_window(&self) -> bool {
        Vendor::of(self.model) == Vendor::Ollama || self.usage.prompt() >= self.model.context_window / 100 * 99
    }

    /// The reply, once [`Self::verdict`] has accepted it.
    pub fn finish(mut self) -> Reply {
        for index in 0..self.drafts.len() {
            self.close(index);
        }
        let mut ids = HashSet::new();
        let mut content = Vec::with_capacity(self.drafts.len());
        for (content_index, mut draft) in std::mem::take(&mut self.drafts).into_iter().enumerate() {
            let is_call = draft.kind == Kind::Call;
            if is_call && (draft.id.is_empty() || !ids.insert(draft.id.clone())) {
                draft.id = format!("{MINTED_ID}{:016x}", fastrand::u64(..));
            }
            content.push(block(draft, self.ending));
            if is_call {
                (self.report)(Delta::ToolcallEnd { content_index, tool_call: content[content_index].clone() });
            }
        }
        let stop_reason = match self.ending {
            Some(Ending::Length) => StopReason::Length,
            _ if content.iter().any(|block| matches!(block, Block::ToolCall(_))) => StopReason::ToolUse,
            _ => StopReason::Stop,
        };
        self.into_reply(content, stop_reason)
    }

    /// The text and reasoning of a reply that failed.
    pub fn abandon(mut self) -> Reply {
        self.flush_first_text();
        let drafts = std::mem::take(&mut self.drafts).into_iter();
        let kept = drafts.filter(|draft| matches!(draft.kind, Kind::Text | Kind::Thinking) && !draft.text.is_empty());
        self.into_reply(kept.map(|draft| block(draft, None)).collect(), StopReason::Error)
    }

    fn start(&mut self, kind: Kind, id: &str, name: &str) -> usize {
        // Blocks are reported in order.
        if self.first_text_index().is_some_and(|first| !self.drafts[first].is_announced) {
            self.close_first_text();
        }
        let index = self.add_draft(kind, id, name);
        self.announce(index);
        index
    }

    fn add_draft(&mut self, kind: Kind, id: &str, name: &str) -> usize {
        self.size += size_of::<Draft>() + id.len() + name.len();
        self.drafts.push(Draft {
            kind,
            text: String::new(),
            signature: None,
            id: id.into(),
            name: name.into(),
            is_open: true,
            is_announced: false,
        });
        self.drafts.len() - 1
    }

    fn announce(&mut self, content_index: usize) {
        let draft = &mut self.drafts[content_index];
        if std::mem::replace(&mut draft.is_announced, true) {
            return;
        }
        match draft.kind {
            Kind::Text => (self.report)(Delta::TextStart { content_index }),
            Kind::Thinking => (self.report)(Delta::ThinkingStart { content_index }),
            Kind::Call => (self.report)(Delta::ToolcallStart { content_index, name: draft.name.clone() }),
            Kind::Redacted => {}
        }
    }

    fn into_reply(self, content: Vec<Block>, stop_reason: StopReason) -> Reply {
        Reply {
            content,
            api: self.model.api.name().into(),
            provider: self.model.provider.clone(),
            model: self.model.id.clone(),
            usage: priced(self.usage, self.model),
            stop_reason,
            response_id: self.response_id,
            timestamp: self.timestamp,
            ..Reply::default()
        }
    }
}

fn block(Draft { kind, text, signature, id, name, .. }: Draft, ending: Option<Ending>) -> Block {
    match kind {
        Kind::Text => Block::Text { text, signature },
        Kind::Thinking => Block::Thinking { thinking: text, signature },
        Kind::Redacted => Block::RedactedThinking { data: text },
        Kind::Call => {
            let (arguments, arguments_error) = match arguments(&text, ending) {
                Ok(arguments) => (arguments, None),
                Err(error) => (Arguments::new(), Some(error)),
            };
            Block::ToolCall(ToolCall { id, name, arguments, signature, arguments_error })
        }
    }
}

/// `{"command": "touch part` must not run as if it were whole.
fn arguments(text: &str, ending: Option<Ending>) -> Result<Arguments, String> {
    match json::arguments(text) {
        Ok(arguments) => Ok(arguments),
        Err(_) if text.trim().is_empty() && ending == Some(Ending::Finished) => Ok(Arguments::new()),
        Err(error) if error.is_eof() && ending == Some(Ending::Length) => {
            Err(format!("{CUT_SHORT} by the output limit"))
        }
        Err(error) if error.is_eof() => Err(CUT_SHORT.into()),
        Err(error) if error.is_data() => Err(error.to_string()),
        Err(error) => Err(format!("the arguments are not valid JSON ({error})")),
    }
}

pub fn priced(usage: Usage, model: &Model) -> Usage {
    let mut prices = model.prices.at(usage.prompt());
    prices.cache_write = Cache::of(model).write_price(prices.input, prices.cache_write);
    let cost = prices.cost_of(&usage);
    Usage { total_tokens: usage.input + usage.output + usage.cache_read + usage.cache_write, cost, ..usage }
}
