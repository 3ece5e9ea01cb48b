//! The choices that went into a request, against which a provider's objection is read.

use reqwest::header::{HeaderMap, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{BINDING_BETA, Plan, add_beta, has_images, ollama};
use crate::provider::adjustment::Adjustment;
use crate::provider::history::Turn;
use crate::provider::quirks::{Quirks, merge};
use crate::provider::{Api, Model};

/// The format on the wire. It is the model's API, unless the server turned out to have a better one or to lack it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wire {
    Chat,
    Responses,
    Messages,
    Gemini,
    Ollama,
}

impl Wire {
    pub fn of(model: &Model, adjustments: &[Adjustment]) -> Self {
        match model.api {
            _ if adjustments.contains(&Adjustment::UseChatCompletions) => Self::Chat,
            Api::Chat if ollama::is_native(model) => Self::Ollama,
            Api::Chat => Self::Chat,
            Api::Responses => Self::Responses,
            Api::Messages => Self::Messages,
            Api::Gemini => Self::Gemini,
        }
    }

    /// The API whose rules the history follows, and that the journal names.
    pub fn api(self) -> Api {
        match self {
            Self::Chat | Self::Ollama => Api::Chat,
            Self::Responses => Api::Responses,
            Self::Messages => Api::Messages,
            Self::Gemini => Api::Gemini,
        }
    }
}

/// Where the two OpenAI APIs get the system prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SystemPlace {
    Developer,
    System,
    /// A field of Responses. The newer GPT models put it after the history, where it is never cached.
    Instructions,
}

impl SystemPlace {
    pub(super) fn of(quirks: &Quirks, adjustments: &[Adjustment]) -> Self {
        let learned = adjustments.iter().rev().find_map(|adjustment| match adjustment {
            Adjustment::MoveSystemPrompt { to } => Some(*to),
            _ => None,
        });
        learned.unwrap_or(if quirks.developer_role { Self::Developer } else { Self::System })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Developer => "developer",
            Self::System => "system",
            Self::Instructions => "instructions",
        }
    }
}

pub struct Sent {
    pub wire: Wire,
    /// The body without the prompt. For Ollama, in the names of Chat Completions.
    pub options: Value,
    /// The adjustments that changed `options`.
    pub edits: Vec<Adjustment>,
    pub betas: Vec<String>,
    pub system_place: SystemPlace,
    pub max_tokens: u64,
    /// Our estimate, which is meant to err on the high side.
    pub prompt_tokens: u64,
    pub has_images: bool,
    /// The window that Ollama is asked to load.
    pub window: Option<u64>,
    pub prefix_digest: Option<String>,
}

impl Sent {
    pub(super) fn of(
        plan: &Plan,
        wire: Wire,
        prompt_tokens: u64,
        prefix_digest: Option<String>,
        adjustments: &[Adjustment],
    ) -> Self {
        let mut options = super::options(plan);
        let mut edits = Vec::new();
        for adjustment in adjustments {
            if adjustment.edit_options(&mut options) {
                edits.push(adjustment.clone());
            }
        }
        // It comes last, so that nothing which the user has written there is ever dropped.
        let extra_body = plan.quirks.extra_body.as_object().into_iter().flatten();
        merge(options.as_object_mut().expect("options are an object"), extra_body);

        let window = ollama::window(plan.request.model).filter(|_| wire == Wire::Ollama);
        let loadable = adjustments.iter().filter_map(|adjustment| match adjustment {
            Adjustment::LimitWindow { tokens } => Some(*tokens),
            _ => None,
        });
        Self {
            wire,
            options,
            edits,
            betas: Vec::new(),
            system_place: plan.system_place,
            max_tokens: plan.max_tokens,
            prompt_tokens,
            has_images: plan.turns.iter().any(|turn| matches!(turn, Turn::User(pieces) if has_images(pieces))),
            window: window.map(|window| loadable.fold(window, u64::min)),
            prefix_digest,
        }
    }

    /// Adds the beta that the options need, removes those that were refused, and notes the rest.
    pub(super) fn settle_betas(&mut self, headers: &mut HeaderMap, adjustments: &[Adjustment]) {
        if self.options["thinking"]["block_binding"].is_object() {
            add_beta(headers, BINDING_BETA);
        }
        let Some(header) = headers.remove("anthropic-beta") else { return };
        let names = header.to_str().unwrap_or_default().split(',').map(|name| name.trim().to_owned());
        let is_refused = |name: &String| adjustments.contains(&Adjustment::OmitBeta { name: name.clone() });
        self.betas = names.filter(|name| !name.is_empty() && !is_refused(name)).collect();
        if !self.betas.is_empty() {
            let header = HeaderValue::try_from(self.betas.join(",")).expect("the parts were valid");
            headers.insert("anthropic-beta", header);
        }
    }
}
