//! The providers that need no `models.yml`, in order of preference.

use super::discovery::Kind;
use super::file::ProviderSpec;
use super::presets::PRESETS;
use crate::provider::Api;
use crate::provider::services::anthropic::Anthropic;
use crate::provider::services::{SERVICES, Service};

pub struct Hosted {
    pub id: &'static str,
    pub api: Api,
    pub base_url: &'static str,
    pub key_variables: &'static [&'static str],
    pub url_variable: &'static str,
    /// The model used when only the provider is known.
    pub default: &'static str,
    /// For a provider that takes more than this address and a key.
    pub service: Option<&'static dyn Service>,
}

pub const HOSTED: &[Hosted] = &[
    Hosted {
        id: "anthropic",
        api: Api::Messages,
        base_url: "https://api.anthropic.com",
        key_variables: &["ANTHROPIC_API_KEY"],
        url_variable: "ANTHROPIC_BASE_URL",
        default: "claude-opus-5-6",
        service: Some(&Anthropic),
    },
    Hosted {
        id: "openai",
        api: Api::Responses,
        base_url: "https://api.openai.com/v1",
        key_variables: &["OPENAI_API_KEY"],
        url_variable: "OPENAI_BASE_URL",
        default: "gpt-6.2-sol",
        service: None,
    },
    Hosted {
        id: "google",
        api: Api::Gemini,
        base_url: "https://generativelanguage.googleapis.com/v1beta",
        key_variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        url_variable: "GOOGLE_GEMINI_BASE_URL",
        default: "gemini-4-carbon",
        service: None,
    },
    Hosted {
        id: "xai",
        api: Api::Chat,
        base_url: "https://api.x.ai/v1",
        key_variables: &["XAI_API_KEY"],
        url_variable: "XAI_BASE_URL",
        default: "grok-4.7",
        service: None,
    },
    Hosted {
        id: "deepseek",
        api: Api::Chat,
        base_url: "https://api.deepseek.com/v1",
        key_variables: &["DEEPSEEK_API_KEY"],
        url_variable: "DEEPSEEK_BASE_URL",
        default: "deepseek-flash",
        service: None,
    },
    Hosted {
        id: "mistral",
        api: Api::Chat,
        base_url: "https://api.mistral.ai/v1",
        key_variables: &["MISTRAL_API_KEY"],
        url_variable: "MISTRAL_BASE_URL",
        default: "mistral-large-latest",
        service: None,
    },
    Hosted {
        id: "openrouter",
        api: Api::Chat,
        base_url: "https://openrouter.ai/api/v1",
        key_variables: &["OPENROUTER_API_KEY"],
        url_variable: "OPENROUTER_BASE_URL",
        default: "anthropic/claude-opus-5.6",
        service: None,
    },
    Hosted {
        id: "groq",
        api: Api::Chat,
        base_url: "https://api.groq.com/openai/v1",
        key_variables: &["GROQ_API_KEY"],
        url_variable: "GROQ_BASE_URL",
        default: "openai/gpt-oss-120b",
        service: None,
    },
];

/// The hosted providers that give way to those above and to the user's own servers.
pub fn optional() -> impl Iterator<Item = &'static Hosted> {
    SERVICES.into_iter().chain(PRESETS.iter().map(|preset| &preset.hosted))
}

/// The variables from which each hosted provider takes its key, in order.
pub fn key_variables() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    HOSTED.iter().chain(optional()).map(|hosted| (hosted.id, hosted.key_variables))
}

/// The provider, other than a preset, that an entry of `models.yml` changes. An entry that describes a server in full is
/// the user's own, though it may have a service's name.
pub fn hosted(id: &str, spec: &ProviderSpec) -> Option<&'static Hosted> {
    let has_plain_api = match &spec.api {
        Some(name) => serde_json::from_value::<Api>(name.trim().to_lowercase().into()).is_ok(),
        None => spec.models.is_some() && (spec.api_key.is_some() || spec.auth.is_some()),
    };
    let is_own = spec.base_url.is_some() && has_plain_api;
    HOSTED.iter().chain(SERVICES.into_iter().filter(|_| !is_own)).find(|hosted| hosted.id == id)
}

pub fn cloud_with_api(name: &str) -> Option<&'static Hosted> {
    let has_it = |service: &dyn Service| service.api_name().is_some_and(|own| own.eq_ignore_ascii_case(name.trim()));
    SERVICES.into_iter().find(|hosted| hosted.service.is_some_and(has_it))
}

/// A local server. All are spoken to over Chat Completions: llama.cpp's Responses calls a truncated reply complete.
pub struct Engine {
    pub id: &'static str,
    pub kind: Kind,
    pub port: u16,
    pub key_variable: &'static str,
    pub url_variables: &'static [&'static str],
}

pub const ENGINES: &[Engine] = &[
    Engine {
        id: "llama.cpp",
        kind: Kind::LlamaCpp,
        port: 8080,
        key_variable: "LLAMA_CPP_API_KEY",
        url_variables: &["LLAMA_CPP_BASE_URL"],
    },
    Engine {
        id: "ollama",
        kind: Kind::Ollama,
        port: 11434,
        key_variable: "OLLAMA_API_KEY",
        url_variables: &["OLLAMA_BASE_URL", "OLLAMA_HOST"],
    },
    Engine {
        id: "lm-studio",
        kind: Kind::LmStudio,
        port: 1234,
        key_variable: "LM_STUDIO_API_KEY",
        url_variables: &["LM_STUDIO_BASE_URL"],
    },
];

impl Engine {
    /// The base URL for an address as `OLLAMA_HOST` takes it, where the scheme, the host or the port may be left out.
    pub fn base_url(&self, address: &str) -> String {
        let url = if address.contains("://") {
            address.to_owned()
        } else {
            let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
            let (host, port) = match host.rsplit_once(':').filter(|_| !host.ends_with(']')) {
                Some((host, port)) => (host, port.to_owned()),
                None => (host, self.port.to_string()),
            };
            format!("http://{}:{port}{path}", if host.is_empty() { "127.0.0.1" } else { host })
        };
        // A server listens on 0.0.0.0, but not every system lets a client connect to it.
        let url = url.replacen("://0.0.0.0", "://127.0.0.1", 1);
        format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_may_be_partial() {
        for (address, url) in [
            ("", "http://127.0.0.1:11434/v1"),
            ("0.0.0.0", "http://127.0.0.1:11434/v1"),
            (":9000", "http://127.0.0.1:9000/v1"),
            ("[::1]", "http://[::1]:11434/v1"),
            ("box:1/llm/", "http://box:1/llm/v1"),
            ("https://box/v1/", "https://box/v1"),
        ] {
            assert_eq!(ENGINES[1].base_url(address), url);
        }
    }
}
