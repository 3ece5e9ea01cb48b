//! One provider: what is built in and what `models.yml` says of it.

mod models;
mod pricing;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::{Map, Value};

use super::builtin::{self, ENGINES, Hosted};
use super::catalogue::Catalogue;
use super::discovery::{Discovery, Kind};
use super::file::{ModelSpec, ProviderSpec};
use super::presets::Preset;
use crate::base::http::web_url;
use crate::provider::Api;
use crate::provider::services::{Service, chatgpt};
use crate::secrets::{Secret, Variables};

pub enum Key {
    NotNeeded,
    Set(Secret),
    /// With what to do about it.
    Missing(String),
}

pub struct Source {
    pub id: String,
    pub hosted: Option<&'static Hosted>,
    pub base_url: String,
    pub key: Key,
    /// Whether `models.yml` settles the key, so that a stored one would not be used.
    pub is_key_fixed: bool,
    pub discovery: Option<Discovery>,
    pub declared: Vec<ModelSpec>,
    pub service: Option<&'static dyn Service>,
    /// Whether the key also goes into `Authorization`.
    pub auth_header: bool,
    catalogue: Arc<Catalogue>,
    api: Api,
    headers: BTreeMap<String, String>,
    compat: Map<String, Value>,
    remote_compaction: Map<String, Value>,
    overrides: BTreeMap<String, ModelSpec>,
}

impl Source {
    pub fn new(
        id: &str,
        spec: ProviderSpec,
        variables: &Variables,
        stored: Option<&String>,
        catalogue: &Arc<Catalogue>,
    ) -> Result<Self> {
        let (hosted, spec) = match Preset::behind(id, &spec) {
            Some(preset) => (Some(&preset.hosted), preset.fill(spec, variables)),
            None => (builtin::hosted(id, &spec), spec),
        };
        let engine = ENGINES.iter().find(|engine| engine.id == id);
        // A provider of any name can use a cloud's service, by omp 18's name for its API.
        let cloud = spec.api.as_deref().and_then(builtin::cloud_with_api);
        let service = cloud.or(hosted).and_then(|hosted| hosted.service);
        let api = spec.api.as_deref().map(|name| parse_api(name, id)).transpose()?.flatten();
        let api = api.or(cloud.or(hosted).map(|hosted| hosted.api)).unwrap_or_default();
        let declared = spec.models.unwrap_or_default();
        let overrides = spec.model_overrides.unwrap_or_default();
        let base_url = match (spec.base_url, hosted.or(cloud), engine) {
            (Some(url), _, Some(engine)) => engine.base_url(&url),
            (Some(url), ..) => url,
            (None, Some(hosted), _) => variables.get(hosted.url_variable).unwrap_or_else(|| hosted.base_url.into()),
            (None, _, Some(engine)) => {
                engine.base_url(&engine.url_variables.iter().find_map(|name| variables.get(name)).unwrap_or_default())
            }
            _ => declared
                .iter()
                .find_map(|model| model.base_url.clone())
                .context("it is not built in and has no `baseUrl`")?,
        };
        let local = is_local(&parse_url(&base_url)?);
        ensure!(declared.iter().all(|model| !model.id.trim().is_empty()), "one of its models has no `id`");
        for model in declared.iter().chain(overrides.values()) {
            let api = model.api.as_deref();
            let is_clouds = api.and_then(builtin::cloud_with_api).is_some();
            ensure!(
                !is_clouds || service.is_some(),
                "`api: {}` must be set for the whole provider",
                api.unwrap_or_default()
            );
            api.map(|name| parse_api(name, id)).transpose()?;
            model.base_url.as_deref().map(parse_url).transpose()?;
        }

        // A key that belongs to one address, as Azure's does, is no second provider's.
        let has_own_address = service.is_some_and(|service| service.sign_in().address.is_some());
        let key_variables = hosted
            .or(cloud.filter(|_| !has_own_address))
            .map(|hosted| hosted.key_variables.to_vec())
            .unwrap_or_default();
        let from_environment =
            key_variables.iter().chain(engine.map(|engine| &engine.key_variable)).find_map(|name| variables.get(name));
        let written = spec.api_key.filter(|key| !key.trim().is_empty());
        let is_keyless = spec.auth.is_some_and(|auth| auth.eq_ignore_ascii_case("none"));
        let is_key_fixed = written.is_some() || is_keyless;
        let key = match (written, stored.cloned().or(from_environment)) {
            // Local servers are often given a placeholder such as NO_KEY.
            (Some(written), _) => match variables.unset(&written).filter(|_| !local) {
                Some(name) => Key::Missing(format!("Set {name}, or pass --api-key")),
                None => Key::Set(variables.secret(written.trim())),
            },
            _ if is_keyless => Key::NotNeeded,
            (None, Some(key)) => Key::Set(Secret::Plain(key)),
            _ if let Some(service) = service => Key::Missing(service.sign_in().advice.into()),
            _ if hosted.is_some() => Key::Missing(format!("Set {}, use /login, or pass --api-key", key_variables[0])),
            _ if local || engine.is_some() => Key::NotNeeded,
            _ => Key::Missing("Give it an `apiKey` or `auth: none` in models.yml, or pass --api-key".into()),
        };

        let discovery = match (&spec.discovery, engine) {
            (Some(discovery), _) => Some(Discovery::configured(discovery, variables)?),
            (None, Some(engine)) => Some(Discovery::new(engine.kind, variables)),
            _ => (hosted.or(cloud).is_none() && declared.is_empty()).then(|| Discovery::new(Kind::List, variables)),
        };
        Ok(Self {
            id: id.into(),
            hosted,
            base_url,
            key,
            is_key_fixed,
            discovery,
            declared,
            catalogue: catalogue.clone(),
            api,
            auth_header: spec.auth_header,
            service,
            headers: spec.headers.unwrap_or_default(),
            compat: spec.compat.unwrap_or_default(),
            remote_compaction: spec.remote_compaction.unwrap_or_default(),
            overrides,
        })
    }

    pub fn has_key(&self) -> bool {
        !matches!(self.key, Key::Missing(_))
    }

    pub fn is_custom(&self) -> bool {
        self.hosted.is_none() && ENGINES.iter().all(|engine| engine.id != self.id)
    }
}

fn set_header(headers: &mut BTreeMap<String, String>, name: &str, value: String) {
    headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
    headers.insert(name.into(), value);
}

/// `None` for omp 18's name for a service, which chooses among our four by the model.
fn parse_api(name: &str, provider: &str) -> Result<Option<Api>> {
    if builtin::cloud_with_api(name).is_some() || (name, provider) == ("openai-codex-responses", chatgpt::PROVIDER.id) {
        return Ok(None);
    }
    serde_json::from_value(name.trim().to_lowercase().into()).map_err(|_| {
        anyhow!(
            "the API `{name}` is not supported. Use openai-completions, openai-responses, anthropic-messages or \
             google-generative-ai"
        )
    })
}

fn parse_url(text: &str) -> Result<Url> {
    web_url(text).with_context(|| format!("its base URL `{text}` is not an http:// or https:// address"))
}

fn is_local(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(ip)) => ip.is_loopback() || ip.is_private() || ip.is_link_local() || ip.is_unspecified(),
        Ok(IpAddr::V6(ip)) => ip.is_loopback() || ip.is_unique_local() || ip.is_unicast_link_local(),
        Err(_) => {
            !host.contains('.')
                || [".localhost", ".local", ".lan", ".docker.internal"].iter().any(|end| host.ends_with(end))
        }
    }
}
