//! Renewing a cached prompt, by repeating its request in the form that generates the least.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::cache::{Cache, Retention};
use super::quirks::{Vendor, merge, version};
use super::reasoning::{Mode, Reasoning};
use super::services::chatgpt;
use super::{Api, Model, Patience, Progress, Request, complete};
use crate::conversation::message::Reply;
use crate::conversation::thinking::ThinkingLevel;

/// The forms of a refresh. Each leaves the tools, `tool_choice` and the thinking settings alone, since the cache
/// depends on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refresh {
    /// Anthropic's `max_tokens: 0`, which cannot be streamed.
    NoTokens,
    /// For other hosts of Claude, which may know only the streaming form.
    OneToken,
    /// A thinking budget needs a limit above it, so the request goes as it was and is dropped at its first word.
    HangUp,
    /// OpenAI's `prompt_cache_options.prewarm`.
    Prewarm,
}

impl Refresh {
    /// Fails with the reason why this model's cache is never refreshed.
    pub fn of(model: &Model, thinking: ThinkingLevel) -> Result<Self, &'static str> {
        let cache = Cache::of(model);
        match model.preferences.retention {
            Retention::None => return Err("providers.cacheRetention is none"),
            Retention::Long => return Err("providers.cacheRetention is long"),
            Retention::Short => {}
        }
        if cache == Cache::Local {
            return Err("the model runs on a local server");
        }
        if model.provider == chatgpt::PROVIDER.id {
            return Err("a plan is not billed by the token");
        }
        if model.prices.input <= 0.0 {
            return Err("the model has no prices");
        }
        let reasoning = Reasoning::of(model, thinking).filter(|reasoning| reasoning.is_on());
        let has_budget = reasoning.is_some_and(|reasoning| match model.api {
            Api::Messages => reasoning.mode != Mode::Effort,
            // A router derives the budget of an older Claude from the output limit.
            _ => version(&model.id, "claude") < Some((4, 6)),
        });
        let is_anthropic = model.api == Api::Messages && Vendor::of(model) == Vendor::Anthropic;
        match cache {
            Cache::Marked if is_anthropic && has_budget => Ok(Self::HangUp),
            Cache::Marked if is_anthropic => Ok(Self::NoTokens),
            // A gateway may let the model think on, at our cost, after we have hung up.
            Cache::Marked if has_budget => Err("this host has no cheap refresh for a model with a thinking budget"),
            Cache::Marked => Ok(Self::OneToken),
            Cache::HalfHour if model.api == Api::Responses => Ok(Self::Prewarm),
            _ => Err("the provider offers no way to renew its cache"),
        }
    }

    /// Makes one attempt, and returns its reply without content. Only the usage tells whether it worked, since a reply
    /// with nothing in it may count as failed.
    ///
    /// `superseded` ends it only where it would hold up other requests. Elsewhere it is left to report its cost.
    pub async fn send(self, request: Request<'_>, patience: &Patience, superseded: &CancellationToken) -> Reply {
        let model = self.applied_to(request.model);
        let is_rationed = model.preferences.limits_requests_to(&model.provider);
        let stop = if is_rationed { superseded.child_token() } else { CancellationToken::new() };
        let mut watch = |progress| {
            if self == Self::HangUp && matches!(progress, Progress::Delta(_)) {
                stop.cancel();
            }
        };
        // A changed request would be another prompt, and paid for in full.
        let reply = complete(Request { model: &model, ..request }, &patience.once(), &stop, &mut watch).await.reply;
        Reply { content: Vec::new(), ..reply }
    }

    /// The model with this form's fields laid over those of its requests. A null removes a field.
    fn applied_to(self, model: &Model) -> Model {
        let fields = match self {
            Self::NoTokens => json!({"max_tokens": 0, "stream": null}),
            Self::OneToken => json!({"max_tokens": 1, "max_completion_tokens": null}),
            Self::HangUp => json!({}),
            // The limit, the lowest allowed, is for a gateway that ignores the option.
            Self::Prewarm => json!({"prompt_cache_options": {"prewarm": true}, "max_output_tokens": 16}),
        };
        let mut overlay = json!({"extraBody": fields});
        if model.compat["whenThinking"].get("extraBody").is_some() {
            overlay["whenThinking"] = overlay.clone();
        }
        let mut compat = model.compat.as_object().cloned().unwrap_or_default();
        merge(&mut compat, overlay.as_object().into_iter().flatten());
        Model { compat: Value::Object(compat), ..model.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::fixtures::{body, model, request, user};

    fn priced(api: Api, selector: &str) -> Model {
        let mut model = model(api, selector);
        model.prices.input = 3.0;
        model
    }

    #[test]
    fn a_refresh_changes_only_what_limits_the_output() {
        for (api, selector, changed) in [
            (Api::Messages, "anthropic/claude-opus-5", &["stream", "max_tokens"][..]),
            (Api::Messages, "anthropic/claude-haiku-4-5", &[]),
            (Api::Messages, "gateway/claude-opus-5", &["max_tokens"]),
            (Api::Chat, "openrouter/anthropic/claude-opus-5", &["max_tokens"]),
            (Api::Responses, "openai/gpt-6-sol", &["max_output_tokens", "prompt_cache_options"]),
        ] {
            let model = priced(api, selector);
            let form = Refresh::of(&model, ThinkingLevel::High).unwrap();
            let mut turn = body(request(&model, &[user("go")]));
            let mut refresh = body(request(&form.applied_to(&model), &[user("go")]));
            for field in changed {
                let remove = |body: &mut Value| body.as_object_mut().unwrap().remove(*field);
                assert_ne!(remove(&mut turn), remove(&mut refresh), "{selector}: {field}");
            }
            assert_eq!(turn, refresh, "{selector}");
        }
    }

    #[test]
    fn local_servers_plans_and_unknown_caches_are_never_refreshed() {
        for model in [
            priced(Api::Messages, "llama.cpp/claude-opus-5"),
            priced(Api::Responses, "openai-codex/gpt-6-sol"),
            priced(Api::Responses, "openai/gpt-5.4"),
            priced(Api::Chat, "deepseek/deepseek-chat"),
            priced(Api::Gemini, "google/gemini-4-neon"),
            priced(Api::Messages, "gateway/claude-haiku-4-5"),
            model(Api::Messages, "anthropic/claude-opus-5"),
        ] {
            assert!(Refresh::of(&model, ThinkingLevel::High).is_err(), "{}", model.selector());
        }
    }
}
