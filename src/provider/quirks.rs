//! How an endpoint departs from its API: inferred from provider, host and id, unless `compat` says otherwise.

use reqwest::Url;
use serde_json::{Map, Value};

use super::{Api, Model, hosts};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Anthropic,
    OpenAi,
    OpenRouter,
    DeepSeek,
    Groq,
    Xai,
    Mistral,
    Ollama,
    LmStudio,
    LlamaCpp,
    Other,
}

use Vendor::{Anthropic, DeepSeek, Groq, LlamaCpp, LmStudio, Mistral, Ollama, OpenAi, OpenRouter, Other, Xai};

impl Vendor {
    /// The address decides before the provider's name, which is the user's to choose.
    pub fn of(model: &Model) -> Self {
        const KNOWN: [(Vendor, &str, &str); 10] = [
            (Anthropic, "anthropic", "api.anthropic.com:443"),
            (OpenAi, "openai", "api.openai.com:443"),
            (OpenRouter, "openrouter", "openrouter.ai:443"),
            (DeepSeek, "deepseek", "api.deepseek.com:443"),
            (Groq, "groq", "api.groq.com:443"),
            (Xai, "xai", "api.x.ai:443"),
            (Mistral, "mistral", ".mistral.ai:443"),
            (Ollama, "ollama", ":11434"),
            (LmStudio, "lm-studio", ":1234"),
            // Too many programs listen on its port, 8080, for that to identify it.
            (LlamaCpp, "llama.cpp", ""),
        ];
        let url = Url::parse(&model.base_url).ok();
        let address = url.and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?)));
        let is_at = |known: &str| !known.is_empty() && address.as_ref().is_some_and(|address| address.ends_with(known));
        let by_name = || KNOWN.iter().find(|(_, name, _)| model.provider.eq_ignore_ascii_case(name));
        KNOWN.iter().find(|(.., known)| is_at(known)).or_else(by_name).map_or(Other, |&(vendor, ..)| vendor)
    }

    pub fn is_local_server(self) -> bool {
        matches!(self, Ollama | LmStudio | LlamaCpp)
    }
}

/// The first version number after `family` in a model's id: (4, 5) for `claude` in `claude-opus-4-5-20251101`.
pub fn version(id: &str, family: &str) -> Option<(u8, u8)> {
    let number = |word: &str| word.parse::<u8>().ok().filter(|_| word.len() <= 2);
    let id = id.to_ascii_lowercase();
    let words = id.split_once(family)?.1.split(['-', '.', '_', ':', '@']);
    let mut numbers = words.skip_while(|word| !word.starts_with(|c: char| c.is_ascii_digit())).map(number);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

/// Which of the assistant's turns a server refuses without a reasoning field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReasoningDemand {
    Never,
    WithCalls,
    Always,
}

#[derive(Clone, Copy)]
pub struct ImageLimits {
    pub count: usize,
    /// Of base64, in one request.
    pub bytes: usize,
}

impl ImageLimits {
    /// `None` for a model that sees no images.
    pub fn of(model: &Model) -> Option<Self> {
        Quirks::of(model, false).images
    }
}

pub struct Quirks<'a> {
    pub vendor: Vendor,
    /// `None` for a model that sees no images.
    pub images: Option<ImageLimits>,
    pub images_in_results: bool,
    pub nine_character_ids: bool,
    pub tool_choice: bool,
    pub cache_markers: bool,
    pub extra_body: &'a Value,

    pub send_effort: bool,
    pub effort_names: &'a Value,
    pub thinking_format: &'a str,
    /// Whether reasoning without a signature goes back to the model that wrote it.
    pub replay_reasoning: bool,

    pub eager_arguments: bool,
    pub encrypted_reasoning: bool,
    /// Whether Responses takes `max_output_tokens` at all.
    pub output_limit: bool,
    /// The namespace that Responses wants the tools in, if any.
    pub tool_namespace: Option<&'a str>,
    /// Whether Gemini takes Google's stand-in for the signature of another model's call.
    pub stand_in_signature: bool,
    pub developer_role: bool,

    // The rest concerns Chat Completions alone.
    pub store: bool,
    pub stream_usage: bool,
    pub max_tokens_field: &'a str,
    pub always_send_max_tokens: bool,
    pub routing: &'a Value,
    pub reasoning_field: Option<&'a str>,
    pub reasoning_demand: ReasoningDemand,
    /// Meets the demand in a turn that has no reasoning, such as another model's.
    pub reasoning_filler: &'static str,
    pub thinking_as_text: bool,
    pub text_with_calls: bool,
    pub result_names: bool,
    pub reply_after_results: bool,
}

impl<'a> Quirks<'a> {
    /// A key of the wrong type counts as absent.
    pub fn of(model: &'a Model, thinking: bool) -> Self {
        let value = |key: &str| match model.compat["whenThinking"].get(key) {
            Some(value) if thinking => value,
            _ => &model.compat[key],
        };
        let flag = |key, inferred| value(key).as_bool().unwrap_or(inferred);
        let text = |key, inferred| value(key).as_str().unwrap_or(inferred);

        let vendor = Vendor::of(model);
        let id = model.id.to_ascii_lowercase();
        let deepseek = model.reasoning && (vendor == DeepSeek || vendor == Other && id.contains("deepseek"));
        let kimi = model.reasoning && vendor == Other && id.contains("kimi");
        let reasoning_demand = if flag("requiresReasoningContentForAllAssistantTurns", deepseek && vendor == DeepSeek) {
            ReasoningDemand::Always
        } else if flag("requiresReasoningContentForToolCalls", deepseek || kimi) {
            ReasoningDemand::WithCalls
        } else {
            ReasoningDemand::Never
        };
        let send_effort = match vendor {
            // Grok 4.20 came before 4.3, and refuses an effort.
            Xai if id.contains("4.20") => false,
            Xai => !model.listed_levels.is_empty() || id.contains("mini") || version(&id, "grok") >= Some((4, 3)),
            // The dated Magistral models always reason, and refuse an effort too.
            Mistral => !id.contains("magistral") || id.ends_with("-latest"),
            Groq => !model.listed_levels.is_empty() || id.contains("gpt-oss"),
            _ => true,
        };
        let thinking_format = match vendor {
            OpenRouter => "openrouter",
            DeepSeek => "zai",
            LlamaCpp => "qwen-chat-template",
            _ => "openai",
        };
        let old_max_tokens = vendor.is_local_server() || matches!(vendor, DeepSeek | Mistral | OpenRouter);
        let marks_cache = vendor == OpenRouter && id.starts_with("anthropic/");

        Self {
            vendor,
            images: (model.vision && !flag("stripImageInput", false)).then(|| {
                let usual = image_limits(model.api, vendor);
                ImageLimits { count: value("maxImages").as_u64().map_or(usual.count, |most| most as usize), ..usual }
            }),
            images_in_results: match model.api {
                Api::Chat => false,
                Api::Gemini => version(&id, "gemini").is_none_or(|(major, _)| major >= 3),
                Api::Messages | Api::Responses => !vendor.is_local_server(),
            },
            nine_character_ids: flag("requiresMistralToolIds", vendor == Mistral),
            tool_choice: flag("supportsToolChoice", !(deepseek && vendor == DeepSeek)),
            cache_markers: text("cacheControlFormat", if marks_cache { "anthropic" } else { "" }) == "anthropic",
            extra_body: value("extraBody"),

            send_effort: flag("supportsReasoningEffort", send_effort) && !flag("omitReasoningEffort", false),
            effort_names: value("reasoningEffortMap"),
            thinking_format: text("thinkingFormat", thinking_format),
            replay_reasoning: match model.api {
                Api::Messages => flag("replayUnsignedThinking", vendor.is_local_server() || vendor == DeepSeek),
                // A local server keeps its cache only if the template can rebuild what the model wrote.
                _ => flag(
                    "replayReasoningContent",
                    vendor.is_local_server()
                        || vendor == Other && model.local
                        || reasoning_demand != ReasoningDemand::Never,
                ),
            },

            eager_arguments: flag("supportsEagerToolInputStreaming", model.base_url.contains("api.anthropic.com")),
            encrypted_reasoning: flag("includeEncryptedReasoning", true),
            output_limit: flag("supportsOutputLimit", true),
            tool_namespace: value("toolNamespace").as_str(),
            stand_in_signature: flag("requiresSkipThoughtSignature", true),
            developer_role: match model.api {
                // Other servers hand the role to a chat template, which may skip one that it does not know.
                Api::Responses => flag("supportsDeveloperRole", hosts::runs_openai_stack(model)),
                _ => model.reasoning && flag("supportsDeveloperRole", vendor == OpenAi),
            },

            store: flag("supportsStore", hosts::runs_openai_stack(model)),
            stream_usage: flag("supportsUsageInStreaming", vendor != Mistral),
            max_tokens_field: text(
                "maxTokensField",
                if old_max_tokens { "max_tokens" } else { "max_completion_tokens" },
            ),
            // OpenRouter routes by the limit and refuses one that the account's credit could not pay for.
            always_send_max_tokens: flag("alwaysSendMaxTokens", vendor != OpenRouter),
            routing: if vendor == OpenRouter { value("openRouterRouting") } else { &Value::Null },
            reasoning_field: value("reasoningContentField").as_str(),
            reasoning_demand,
            reasoning_filler: if flag("allowsSyntheticReasoningContentForToolCalls", !deepseek) { "." } else { "" },
            thinking_as_text: flag("requiresThinkingAsText", vendor == Mistral),
            text_with_calls: flag("requiresAssistantContentForToolCalls", kimi),
            result_names: flag("requiresToolResultName", vendor == Mistral),
            reply_after_results: flag("requiresAssistantAfterToolResult", vendor == Mistral),
        }
    }
}

/// The byte limits leave room for text within each API's limit on a whole request.
fn image_limits(api: Api, vendor: Vendor) -> ImageLimits {
    let (count, megabytes) = match (vendor, api) {
        (Groq, _) => (5, 16),
        (Mistral, _) => (8, 16),
        (OpenAi, _) => (500, 40),
        (_, Api::Gemini) => (500, 16),
        _ => (100, 24),
    };
    ImageLimits { count, bytes: megabytes * 1_000_000 }
}

/// Lays fields over others, at any depth.
pub fn merge<'a>(base: &mut Map<String, Value>, over: impl IntoIterator<Item = (&'a String, &'a Value)>) {
    for (name, value) in over {
        match (base.entry(name).or_insert(Value::Null), value) {
            (Value::Object(base), Value::Object(over)) => merge(base, over),
            (slot, _) => *slot = value.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_ids() {
        for (id, family, expected) in [
            ("claude-opus-4-5-20251101", "claude", Some((4, 5))),
            ("claude-sonnet-4-20250514", "claude", Some((4, 0))),
            ("anthropic/Claude-3.7-sonnet", "claude", Some((3, 7))),
            ("gpt-6.3-astra", "gpt", Some((6, 3))),
            ("gpt-5-2025-08-07", "gpt", Some((5, 0))),
            ("gpt-4o-2024-08-06", "gpt", None),
            ("gpt-oss-120b", "gpt", None),
            ("gemini-flash-latest", "gemini", None),
        ] {
            assert_eq!(version(id, family), expected, "{id}");
        }
    }

    #[test]
    fn the_address_names_the_vendor_before_the_provider_does() {
        let vendor = |provider: &str, url: &str| {
            Vendor::of(&Model { provider: provider.into(), base_url: url.into(), ..Model::default() })
        };
        assert_eq!(vendor("openai", "https://API.deepseek.com/v1"), DeepSeek);
        assert_eq!(vendor("box", "http://10.0.0.2:11434"), Ollama);
        assert_eq!(vendor("Groq", "https://gateway.example/v1"), Groq);
        assert_eq!(vendor("mine", "https://gateway.example:8080/openrouter.ai"), Other);
    }
}
