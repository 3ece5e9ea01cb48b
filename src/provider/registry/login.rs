//! What `/login` needs to know: which providers there are, and whether one takes a credential.

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::join_all;
use reqwest::StatusCode;
use tokio::time::timeout;

use super::source::{Key, Source};
use super::{Commands, Registry};
use crate::provider::Model;
use crate::provider::api::address_of;
use crate::provider::exchange::get;
use crate::provider::services::{Machine, SignIn, Standing};

const CHECK_LIMIT: Duration = Duration::from_secs(10);

pub struct Provider {
    pub id: String,
    pub base_url: String,
    pub access: Access,
    /// How it signs in without a key, if it can.
    pub sign_in: Option<SignIn>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// It needs no key, or `models.yml` gives one, and has this many models.
    Open(usize),
    HasKey,
    /// It has no key, but a sign-in or a cloud's credentials.
    HasSignIn,
    NeedsKey,
}

pub enum Verdict {
    Accepted,
    Refused(StatusCode),
    /// The provider has no request that costs nothing.
    Untried,
    /// With the reason.
    Unknown(String),
}

impl Registry {
    /// Servers that are ready come first.
    pub async fn providers(&self) -> Vec<Provider> {
        let describe = async |source: &Source| {
            let access = if source.is_key_fixed || matches!(source.key, Key::NotNeeded) {
                Access::Open(self.models_of(source, Commands::Skip).await.0.len())
            } else if source.has_key() || self.given_key_for(&source.id).or(self.inherited.key(&source.id)).is_some() {
                Access::HasKey
            } else if self.standing(source) != Standing::Absent {
                Access::HasSignIn
            } else {
                Access::NeedsKey
            };
            let sign_in = source.service.map(|service| service.sign_in());
            Provider { id: source.id.clone(), base_url: source.base_url.clone(), access, sign_in }
        };
        let mut providers = join_all(self.sources.iter().chain(self.optional(Standing::Absent)).map(describe)).await;
        providers.sort_by_key(|provider| !matches!(provider.access, Access::Open(1..)));
        providers
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Whether a server that was taken to need no key asks for one.
    pub async fn wants_key(&self, provider: &str) -> bool {
        self.sources.iter().any(|source| source.id == provider && !source.is_key_fixed)
            && matches!(self.check(provider, None).await, Verdict::Refused(StatusCode::UNAUTHORIZED))
    }

    /// Tries a key, or else the provider's own credentials, on one request that costs nothing.
    pub async fn check(&self, provider: &str, key: Option<&str>) -> Verdict {
        match self.probe(provider, key).await {
            Ok(None) => Verdict::Untried,
            Ok(Some(status)) if status.is_success() => Verdict::Accepted,
            // Google and xAI answer a bad key with 400. A 403 may only mean that a good key cannot list models.
            Ok(Some(status @ (StatusCode::UNAUTHORIZED | StatusCode::BAD_REQUEST))) => Verdict::Refused(status),
            Ok(Some(status)) => Verdict::Unknown(format!("it answered {status}")),
            Err(error) => Verdict::Unknown(format!("{error:#}")),
        }
    }

    /// Whether the provider's server names any model to this key.
    pub async fn lists_models(&self, provider: &str, key: Option<&str>) -> bool {
        let Ok((Source { discovery: Some(discovery), .. }, access)) = self.access(provider, key).await else {
            return false;
        };
        discovery.run(&access).await.is_ok_and(|models| !models.is_empty())
    }

    /// Whether [`Self::check`] asks its server anything.
    pub fn can_check(&self, provider: &str) -> bool {
        self.source(provider).and_then(|source| source.service).is_none_or(|service| service.lists_models())
    }

    /// Whether its requests would have somewhere to go.
    pub async fn has_address(&self, provider: &str) -> bool {
        self.access(provider, Some("any")).await.is_ok()
    }

    /// Fails unless the provider has an address, and credentials that can be had now.
    pub async fn check_credentials(&self, provider: &str) -> Result<()> {
        self.access(provider, None).await?.1.account.key().await.map(drop)
    }

    pub(super) async fn access(&self, provider: &str, key: Option<&str>) -> Result<(&Source, Model)> {
        let source = self.source(provider).context("it is not known")?;
        let id = source.hosted.filter(|_| source.service.is_some()).map_or("", |hosted| hosted.default);
        let mut access = source.model(id, None);
        self.authorize(source, &mut access, key).await?;
        Ok((source, access))
    }

    async fn probe(&self, provider: &str, key: Option<&str>) -> Result<Option<StatusCode>> {
        let (source, access) = self.access(provider, key).await?;
        access.account.key().await?;
        if source.service.is_some_and(|service| !service.lists_models()) {
            return Ok(None);
        }
        // OpenRouter lists its models to anybody.
        let url = address_of(if provider == "openrouter" { "key" } else { "models" }, &access)?;
        let response = timeout(CHECK_LIMIT, get(url, &access)).await;
        Ok(Some(response.ok().context("no answer came in time")??.status()))
    }
}
