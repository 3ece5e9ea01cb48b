//! A provider's cache of prompts: how long it lasts, what it costs, and how to ask for more or less of it.

use std::time::Duration;

use serde_json::{Value, json};

use super::quirks::{Quirks, Vendor, version};
use super::services::chatgpt;
use super::{Api, Model};
use crate::config::{Settings, keys};

/// What most hosts charge, as multiples of plain input.
const USUAL_RATES: Rates = Rates { read: 0.1, write: 1.25, output: 5.0 };
/// Anthropic's rate for writing an entry that lasts an hour.
const HOUR_WRITE_RATE: f64 = 2.0;
/// Hosts that state no lifetime mostly keep a prompt for minutes. After this long it is taken to be gone.
const UNSTATED_LIFETIME: Duration = Duration::from_hours(1);

/// What `providers.cacheRetention` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Retention {
    None,
    #[default]
    Short,
    Long,
}

impl Retention {
    pub(super) fn of(settings: &Settings) -> Self {
        let mut name = settings.get(keys::CACHE_RETENTION);
        if name == "auto" {
            name = std::env::var("PI_CACHE_RETENTION").unwrap_or_default();
        }
        match name.as_str() {
            "none" => Self::None,
            "long" => Self::Long,
            _ => Self::Short,
        }
    }
}

/// The prices of tokens, as multiples of the price of plain input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rates {
    pub read: f64,
    /// For input that the cache does not hold yet.
    pub write: f64,
    pub output: f64,
}

/// How a model's provider caches prompts, under the user's retention setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cache {
    /// Caching is switched off, and the provider obeys.
    Off,
    /// Anthropic's markers, for five minutes.
    Marked,
    MarkedForAnHour,
    /// GPT-5.6 and later keep a prompt for at least half an hour.
    HalfHour,
    /// OpenAI's extended retention.
    UpToADay,
    /// A local server's memory. Reading it is free, and filling it again can take minutes.
    Local,
    /// The provider caches as it sees fit, if at all.
    Unstated,
}

impl Cache {
    pub fn of(model: &Model) -> Self {
        let quirks = Quirks::of(model, false);
        let takes_markers = model.api == Api::Messages || (model.api == Api::Chat && quirks.cache_markers);
        let speaks_openai = matches!(model.api, Api::Chat | Api::Responses);
        // A plan refuses the options for OpenAI's cache.
        let is_openai = speaks_openai && quirks.vendor == Vendor::OpenAi && model.provider != chatgpt::PROVIDER.id;
        let is_claude = quirks.vendor == Vendor::Anthropic || model.id.contains("claude");
        let gpt = version(&model.id, "gpt");
        let usually_keeps_long = if takes_markers { is_claude } else { is_openai && gpt >= Some((4, 1)) };
        let keeps_long = model.compat["supportsLongPromptCacheRetention"].as_bool().unwrap_or(usually_keeps_long);
        match model.preferences.retention {
            _ if quirks.vendor.is_local_server() => Self::Local,
            Retention::None if takes_markers || (is_openai && gpt >= Some((5, 6))) => Self::Off,
            Retention::Long if takes_markers && keeps_long => Self::MarkedForAnHour,
            _ if takes_markers => Self::Marked,
            Retention::Long if speaks_openai && keeps_long => Self::UpToADay,
            _ if speaks_openai && gpt >= Some((5, 6)) => Self::HalfHour,
            _ => Self::Unstated,
        }
    }

    /// How long after the start of a request its prompt is taken to be gone. `None` if time has no known effect.
    pub fn lifetime(self) -> Option<Duration> {
        match self {
            Self::Off | Self::Local => None,
            Self::Marked => Some(Duration::from_mins(5)),
            Self::MarkedForAnHour => Some(Duration::from_hours(1)),
            Self::HalfHour => Some(Duration::from_mins(30)),
            Self::UpToADay => Some(Duration::from_hours(24)),
            Self::Unstated => Some(UNSTATED_LIFETIME),
        }
    }

    /// The price of a write, given the listed prices of plain input and of a write with the usual lifetime.
    pub(super) fn write_price(self, input: f64, listed: f64) -> f64 {
        if self == Self::MarkedForAnHour { input * HOUR_WRITE_RATE } else { listed }
    }

    /// Adds what OpenAI's APIs need for this cache to a request. Their defaults need nothing.
    pub(super) fn add_options(self, options: &mut Value, model: &Model) {
        match self {
            Self::UpToADay => options["prompt_cache_retention"] = "24h".into(),
            // With no breakpoint in the prompt, this caches nothing.
            Self::Off if model.api != Api::Messages && Vendor::of(model) == Vendor::OpenAi => {
                options["prompt_cache_options"] = json!({"mode": "explicit"});
            }
            _ => {}
        }
    }
}

impl Rates {
    /// The model's own, with the usual ones for prices that it lacks.
    pub fn of(model: &Model) -> Self {
        let prices = &model.prices;
        let rate = |price: f64| (price > 0.0 && prices.input > 0.0).then(|| price / prices.input);
        let cache = Cache::of(model);
        // A provider that lists a price for reading and none for writing charges a write as plain input.
        let unlisted_write = if rate(prices.cache_read).is_some() { 1.0 } else { USUAL_RATES.write };
        let write = cache.write_price(1.0, rate(prices.cache_write).unwrap_or(unlisted_write).max(1.0));
        let read = rate(prices.cache_read).unwrap_or(USUAL_RATES.read).min(write);
        let output = rate(prices.output).unwrap_or(USUAL_RATES.output);
        match cache {
            Cache::Off => Self { read: 1.0, write: 1.0, output },
            _ => Self { read, write, output },
        }
    }

    /// How much more it costs to write this many tokens than to read them.
    pub fn rewriting(self, tokens: u64) -> f64 {
        tokens as f64 * (self.write - self.read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Prices;
    use crate::provider::fixtures::{body, model, request, user};

    fn with_retention(api: Api, selector: &str, retention: Retention) -> Model {
        let mut model = model(api, selector);
        model.preferences.retention = retention;
        model
    }

    #[test]
    fn each_retention_is_asked_for_in_the_words_of_the_api() {
        let hour = r#""cache_control":{"type":"ephemeral","ttl":"1h"}"#;
        let minutes = r#""cache_control":{"type":"ephemeral"}"#;
        let day = r#""prompt_cache_retention":"24h""#;
        let nothing = r#""prompt_cache_options":{"mode":"explicit"}"#;
        for (api, selector, retention, expected) in [
            (Api::Messages, "anthropic/claude-opus-5", Retention::Short, Some(minutes)),
            (Api::Messages, "anthropic/claude-opus-5", Retention::Long, Some(hour)),
            (Api::Messages, "anthropic/claude-opus-5", Retention::None, None),
            (Api::Messages, "other/glm", Retention::Long, Some(minutes)),
            (Api::Chat, "openrouter/anthropic/claude-opus-5", Retention::Long, Some(hour)),
            (Api::Responses, "openai/gpt-6-sol", Retention::Short, None),
            (Api::Responses, "openai/gpt-6-sol", Retention::Long, Some(day)),
            (Api::Responses, "openai/gpt-6-sol", Retention::None, Some(nothing)),
            (Api::Responses, "openai/gpt-5.4", Retention::None, None),
            (Api::Responses, "other/gpt-6-sol", Retention::Long, None),
        ] {
            let sent = body(request(&with_retention(api, selector, retention), &[user("go")])).to_string();
            let found: Vec<_> = [hour, minutes, day, nothing].into_iter().filter(|it| sent.contains(it)).collect();
            assert_eq!(found, Vec::from_iter(expected), "{selector} with {retention:?}");
        }
    }

    #[test]
    fn rates_come_from_the_prices_and_the_retention() {
        let rates = |retention, prices: Prices| {
            let mut model = with_retention(Api::Messages, "anthropic/claude-opus-5", retention);
            model.prices = prices;
            let Rates { read, write, output } = Rates::of(&model);
            [read, write, output]
        };
        let listed = Prices::flat(4.0, 16.0, 0.2, 5.0);
        assert_eq!(rates(Retention::Short, listed), [0.05, 1.25, 4.0]);
        assert_eq!(rates(Retention::Long, listed), [0.05, 2.0, 4.0]);
        assert_eq!(rates(Retention::None, listed), [1.0, 1.0, 4.0]);
        assert_eq!(rates(Retention::Short, Prices::default()), [0.1, 1.25, 5.0]);
        assert_eq!(rates(Retention::Short, Prices::flat(2.0, 0.0, 2.0, 0.0)), [1.0, 1.0, 5.0]);
    }
}
