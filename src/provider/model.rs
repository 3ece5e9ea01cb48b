//! One model, with all that is needed to send it a request.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::preferences::Preferences;
use super::prices::Prices;
use crate::base::thinking::ThinkingLevel;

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
    /// The thinking levels that the catalogue knows it to take. Without any, they are inferred from the id.
    pub listed_levels: Vec<ThinkingLevel>,
    pub retirement: Option<Retirement>,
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

    /// What to tell whoever chooses a model that has retired.
    pub fn retirement_warning(&self) -> Option<String> {
        let Retirement { date, successor, .. } = self.retirement.as_ref().filter(|it| it.has_passed)?;
        let advice = match successor {
            Some(id) => format!("Use {}/{id} instead", self.provider),
            None => "`omp models` lists those in service".into(),
        };
        Some(format!("{} was retired on {date}, so requests may fail. {advice}.", self.selector()))
    }

    /// Each word of its key, and of the headers that carry one.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret =
            |name: &str| ["auth", "key", "token", "secret"].iter().any(|word| name.to_lowercase().contains(word));
        let headers = self.headers.iter().filter(move |(name, _)| is_secret(name)).map(|(_, value)| value);
        self.api_key.iter().chain(headers).flat_map(|value| value.split_whitespace())
    }
}

/// The end of a model's service, which may lie ahead.
#[derive(Clone, PartialEq)]
pub struct Retirement {
    pub date: Date,
    pub has_passed: bool,
    /// The id of the model to use instead, which is in service.
    pub successor: Option<String>,
}
