//! One model, with all that is needed to send it a request.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::preferences::Preferences;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Api {
    #[serde(rename = "anthropic-messages")]
    Messages,
    #[serde(rename = "openai-responses")]
    Responses,
    #[default]
    #[serde(rename = "openai-completions")]
    Chat,
    #[serde(rename = "google-generative-ai")]
    Gemini,
}

impl Api {
    /// As in `models.yml` and the journal.
    pub fn name(self) -> &'static str {
        match self {
            Self::Messages => "anthropic-messages",
            Self::Responses => "openai-responses",
            Self::Chat => "openai-completions",
            Self::Gemini => "google-generative-ai",
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct Model {
    pub provider: String,
    pub id: String,
    pub name: String,
    pub api: Api,
    /// As in `models.yml`: with or without the API's version segment.
    pub base_url: String,
    /// The key itself. Variables and commands are resolved when a model is selected.
    pub api_key: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub context_window: u64,
    pub max_tokens: u64,
    pub reasoning: bool,
    pub vision: bool,
    /// Served from this machine or its network, where the first token can take minutes.
    pub local: bool,
    pub prices: Prices,
    /// The `compat` and `thinking` objects of `models.yml`, which override what the id and host imply.
    pub compat: Value,
    pub thinking: Value,
    /// The `remoteCompaction` object of `models.yml`.
    pub remote_compaction: Value,
    /// Given when it is selected.
    pub preferences: Preferences,
}

impl Model {
    /// `provider/id`.
    pub fn selector(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }

    /// Each word of its key, and of the headers that carry one.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret =
            |name: &str| ["auth", "key", "token", "secret"].iter().any(|word| name.to_lowercase().contains(word));
        let headers = self.headers.iter().filter(move |(name, _)| is_secret(name)).map(|(_, value)| value);
        self.api_key.iter().chain(headers).flat_map(|value| value.split_whitespace())
    }
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cache_read: f64,
    pub cache_write: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dearer_from: Option<u64>,
}

impl Prices {
    /// The size of prompt, in tokens, from which a dearer tier applies.
    pub fn dearer_from(&self) -> Option<u64> {
        self.dearer_from
    }
}
