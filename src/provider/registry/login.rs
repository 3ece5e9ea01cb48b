//! What `/login` needs to know: which providers there are, and whether one takes a key.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{StatusCode, Url};

use super::preset_sources::Standing;
use super::source::{Key, Source};
use super::{Commands, Registry};
use crate::base::http::client_for;
use crate::provider::api::{access_headers, is_versioned};
use crate::provider::{Api, Model};

const CHECK_LIMIT: Duration = Duration::from_secs(10);

pub struct Provider {
    pub id: String,
    pub base_url: String,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It needs no key, or `models.yml` gives one, and has this many models.
    Open(usize),
    HasKey,
    NeedsKey,
}

pub enum Verdict {
    Accepted,
    Refused(StatusCode),
    /// With the reason.
    Unknown(String),
}

impl Registry {
    /// Servers that are ready come first.
    pub async fn providers(&self) -> Vec<Provider> {
        let describe = async |source: &Source| {
            let access = if source.is_key_fixed || matches!(source.key, Key::NotNeeded) {
                Access::Open(self.models_of(source, Commands::Skip).await.0.len())
            } else if self.is_usable(source) {
                Access::HasKey
            } else {
                Access::NeedsKey
            };
            Provider { id: source.id.clone(), base_url: source.base_url.clone(), access }
        };
        let mut providers = join_all(self.sources.iter().chain(self.presets(Standing::Keyless)).map(describe)).await;
        providers.sort_by_key(|provider| !matches!(provider.access, Access::Open(1..)));
        providers
    }

    /// Whether a server that was taken to need no key asks for one.
    pub async fn wants_key(&self, provider: &str) -> bool {
        self.sources.iter().any(|source| source.id == provider && !source.is_key_fixed)
            && matches!(self.check(provider, "").await, Verdict::Refused(StatusCode::UNAUTHORIZED))
    }

    /// Tries a key on one request that costs nothing.
    pub async fn check(&self, provider: &str, key: &str) -> Verdict {
        let status = async {
            let source = self.source(provider).context("it is not known")?;
            let mut access = source.model("", None);
            source.authorize(&mut access, Some(key), Some(&self.dirs.home)).await?;
            ask(&access).await
        };
        match status.await {
            Ok(status) if status.is_success() => Verdict::Accepted,
            // Google and xAI answer a bad key with 400. A 403 may only mean that a good key cannot list models.
            Ok(status @ (StatusCode::UNAUTHORIZED | StatusCode::BAD_REQUEST)) => Verdict::Refused(status),
            Ok(status) => Verdict::Unknown(format!("it answered {status}")),
            Err(error) => Verdict::Unknown(error.root_cause().to_string()),
        }
    }
}

async fn ask(access: &Model) -> Result<StatusCode> {
    let mut url = Url::parse(access.base_url.trim())?;
    let base = url.path().trim_end_matches('/');
    let version = match access.api {
        Api::Gemini if !is_versioned(base) => "/v1beta",
        Api::Messages if !is_versioned(base) => "/v1",
        _ if base.is_empty() => "/v1",
        _ => "",
    };
    // OpenRouter lists its models to anybody.
    let path = format!("{base}{version}/{}", if access.provider == "openrouter" { "key" } else { "models" });
    url.set_path(&path);
    let mut headers = HeaderMap::new();
    let own = access.headers.iter().map(|(name, value)| (name.as_str(), value.into()));
    for (name, value) in access_headers(access).chain(own) {
        headers.insert(HeaderName::try_from(name)?, HeaderValue::try_from(&*value)?);
    }
    Ok(client_for(&url)?.get(url).headers(headers).timeout(CHECK_LIMIT).send().await?.status())
}
