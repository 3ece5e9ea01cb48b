//! Changes to the options of a request that an endpoint has refused.
//!
//! A `Repair` rewrites one session's history. An [`Adjustment`] is a fact about an endpoint and a model, so once a
//! request has succeeded with it, `memory` keeps it for every later request of every session.

mod fields;
mod limits;
pub mod memory;
mod routes;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::{Sent, SystemPlace};
use super::fault::{Fault, Outlook};
use super::{Api, Model};
use crate::base::text::head;

/// Of an error, the bytes in which a field's name counts. Some servers go on to quote the whole request.
const COMPLAINT_LIMIT: usize = 500;

/// A `field` is a path into the options, such as `reasoning.summary`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Adjustment {
    /// Leaves out a field that omp adds of its own accord.
    Omit {
        field: String,
    },
    /// Replaces one value of a field that the user chooses. Null leaves the field out.
    Replace {
        field: String,
        refused: Value,
        instead: Value,
    },
    Rename {
        field: String,
        to: String,
    },
    /// Leaves out a key wherever it stands among the tools and messages.
    OmitMarker {
        key: String,
    },
    OmitBeta {
        name: String,
    },
    MoveSystemPrompt {
        to: SystemPlace,
    },
    LimitOutput {
        tokens: u64,
    },
    /// A limit on output that comes from the account's credit.
    AffordOutput {
        tokens: u64,
    },
    /// A limit on the prompt and the output together.
    LimitTotal {
        tokens: u64,
    },
    /// The largest window that Ollama has the memory to load.
    LimitWindow {
        tokens: u64,
    },
    /// The server has Chat Completions, but not the API that was tried.
    UseChatCompletions,
}

impl Adjustment {
    /// What might satisfy the provider, likeliest first. Some may not concern anything that was sent.
    pub fn candidates(fault: &Fault, sent: &Sent, model: &Model) -> Vec<Self> {
        let param = fault.param.as_deref().unwrap_or_default();
        let words = format!("{param} {}", head(&fault.message, COMPLAINT_LIMIT)).to_lowercase();
        // A list of what the server does take names no fault.
        let lists = ["supported parameters", "allowed parameters", "valid parameters", "supported fields"];
        let end = lists.iter().filter_map(|list| find_word(&words, list)).min().filter(|&at| at > param.len() + 20);
        let words = &words[..end.unwrap_or(words.len())];
        let mut candidates = Vec::from_iter(limits::lowered(fault, words, sent));
        if fault.outlook == Outlook::Lasting && fault.status != Some(401) {
            candidates.extend(routes::other_api(fault, words, sent, model));
            candidates.extend(routes::other_place(words, sent));
            candidates.extend(fields::refused(fault, words, sent, model));
        }
        candidates
    }

    /// Returns whether it changed anything.
    pub fn edit_options(&self, options: &mut Value) -> bool {
        match self {
            Self::Omit { field } | Self::OmitMarker { key: field } => take(options, field).is_some(),
            Self::Replace { field, refused, instead } => {
                let Some(value) = options.pointer_mut(&pointer(field)).filter(|value| *value == refused) else {
                    return false;
                };
                *value = instead.clone();
                if instead.is_null() {
                    take(options, field);
                }
                true
            }
            Self::Rename { field, to } => {
                let Some(value) = take(options, field) else { return false };
                options[to] = value;
                true
            }
            _ => false,
        }
    }

    /// False for a refused value that this request would not have had anyway.
    pub fn bears_on(&self, sent: &Sent) -> bool {
        !matches!(self, Self::Replace { .. }) || sent.edits.contains(self)
    }

    /// Whether trying it after `earlier` in one request would go round in a circle, or haggle.
    pub fn repeats(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Rename { .. }, Self::Rename { .. }) | (Self::AffordOutput { .. }, Self::AffordOutput { .. }) => true,
            (Self::LimitTotal { .. }, Self::LimitTotal { .. }) => true,
            _ => self == earlier,
        }
    }

    /// The most output that it allows after a prompt of this many tokens.
    pub fn output_limit(&self, prompt_tokens: u64) -> Option<u64> {
        match *self {
            Self::LimitOutput { tokens } | Self::AffordOutput { tokens } => Some(tokens),
            Self::LimitTotal { tokens } | Self::LimitWindow { tokens } => {
                Some(super::api::room_within(tokens, prompt_tokens))
            }
            _ => None,
        }
    }

    /// Whether it overrides a choice of the user's, or costs them money or output. Those are told in every run, and the
    /// others only when they are learned.
    fn is_told_again(&self, model: &Model) -> bool {
        match self {
            Self::Replace { .. } | Self::AffordOutput { .. } | Self::LimitTotal { .. } => true,
            Self::OmitMarker { key } => fields::CACHE_KEYS.contains(&&**key),
            Self::OmitBeta { name } => model.headers.values().any(|value| value.contains(name)),
            Self::UseChatCompletions => model.api == Api::Responses && model.reasoning,
            _ => false,
        }
    }

    /// What the provider does and what omp does about it, to follow the model's name.
    fn describe(&self, model: &Model) -> String {
        match self {
            Self::Omit { field } | Self::OmitMarker { key: field } => format!("refuses `{field}`, so it is left out"),
            Self::Replace { field, refused, instead: Value::Null } => {
                format!("refuses `{field}: {refused}`, so it is left out")
            }
            Self::Replace { field, refused, instead } => format!("refuses `{field}: {refused}`, so {instead} is sent"),
            Self::Rename { field, to } => format!("refuses `{field}`, so `{to}` is sent"),
            Self::OmitBeta { name } => format!("refuses the beta `{name}`, so it is left out"),
            Self::MoveSystemPrompt { to } => format!("takes the system prompt only as `{}`", to.name()),
            Self::LimitOutput { tokens } => format!("allows replies of {tokens} tokens, so no more are asked for"),
            Self::AffordOutput { tokens } => {
                format!("is low on credit, so replies are limited to {tokens} tokens")
            }
            Self::LimitTotal { tokens } => {
                format!("allows {tokens} tokens for a request and its reply, so replies are limited to fit")
            }
            Self::LimitWindow { tokens } => {
                format!("does not fit in memory with its window, so it is loaded with {tokens} tokens")
            }
            Self::UseChatCompletions if model.api == Api::Chat => {
                "is served without Ollama's own API, so omp cannot set its window. Set OLLAMA_CONTEXT_LENGTH on the \
                 server"
                    .into()
            }
            Self::UseChatCompletions if model.reasoning => {
                "is served only through Chat Completions, where GPT-5.4 and later do not think while they have tools"
                    .into()
            }
            Self::UseChatCompletions => "is served only through Chat Completions, so that API is used".into(),
        }
    }
}

fn pointer(field: &str) -> String {
    format!("/{}", field.replace('.', "/"))
}

/// Removes a field, and with it any object that it leaves empty.
fn take(options: &mut Value, field: &str) -> Option<Value> {
    let fields = options.as_object_mut()?;
    let Some((outer, rest)) = field.split_once('.') else {
        return fields.shift_remove(field).filter(|value| !value.is_null());
    };
    let inner = fields.get_mut(outer)?;
    let taken = take(inner, rest);
    if inner.as_object().is_some_and(|inner| inner.is_empty()) {
        fields.shift_remove(outer);
    }
    taken
}

/// Where `name` stands in `text` as a whole word.
fn find_word(text: &str, name: &str) -> Option<usize> {
    let is_part = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut places = text.match_indices(name).map(|(at, _)| at);
    places.find(|&at| !text[..at].ends_with(is_part) && !text[at + name.len()..].starts_with(is_part))
}

fn names_any(text: &str, names: &[&str]) -> bool {
    names.iter().any(|name| find_word(text, name).is_some())
}
