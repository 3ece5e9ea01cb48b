//! One provider: what is built in and what `models.yml` says of it.

mod models;
mod pricing;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::builtin::{ENGINES, HOSTED, Hosted};
use super::catalogue::Catalogue;
use super::discovery::{Discovery, Kind};
use super::file::{ModelSpec, ProviderSpec};
use super::presets::Preset;
use crate::base::http::web_url;
use crate::provider::{Api, Model};
use crate::secrets;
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
    catalogue: Arc<Catalogue>,
    api: Api,
    auth_header: bool,
    headers: BTreeMap<String, String>,
    /// The values of the provider's and its models' headers, by how they are written.
    header_values: BTreeMap<String, Secret>,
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
            None => (HOSTED.iter().find(|hosted| hosted.id == id), spec),
        };
        let engine = ENGINES.iter().find(|engine| engine.id == id);
        let api =
            spec.api.as_deref().map(parse_api).transpose()?.or(hosted.map(|hosted| hosted.api)).unwrap_or_default();
        let (declared, overrides) = (spec.models.unwrap_or_default(), spec.model_overrides.unwrap_or_default());
        let base_url = match (spec.base_url, hosted, engine) {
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
        let specs = || declared.iter().chain(overrides.values());
        for model in specs() {
            model.api.as_deref().map(parse_api).transpose()?;
            model.base_url.as_deref().map(parse_url).transpose()?;
        }

        let key_variables = hosted.map(|hosted| hosted.key_variables.to_vec()).unwrap_or_default();
        let from_environment =
            key_variables.iter().chain(engine.map(|engine| &engine.key_variable)).find_map(|name| variables.get(name));
        let written = spec.api_key.filter(|key| !key.trim().is_empty());
        let is_keyless = spec.auth.is_some_and(|auth| auth.eq_ignore_ascii_case("none"));
        let is_key_fixed = written.is_some() || is_keyless;
        let key = match (written, stored.cloned().or(from_environment)) {
            // Local servers are often given a placeholder such as NO_KEY.
            (Some(written), _) => match variables.unset(&written).filter(|_| !local) {
                Some(name) => Key::Missing(format!("Set {name}")),
                None => Key::Set(variables.secret(written.trim())),
            },
            _ if is_keyless => Key::NotNeeded,
            (None, Some(key)) => Key::Set(Secret::Plain(key)),
            _ if hosted.is_some() => Key::Missing(format!("Set {}, use /login", key_variables[0])),
            _ if local || engine.is_some() => Key::NotNeeded,
            _ => Key::Missing("Give it an `apiKey` or `auth: none` in models.yml".into()),
        };

        let discovery = match (&spec.discovery, engine) {
            (Some(discovery), _) => Some(Discovery::configured(discovery, variables)?),
            (None, Some(engine)) => Some(Discovery::new(engine.kind, variables)),
            _ => (hosted.is_none() && declared.is_empty()).then(|| Discovery::new(Kind::List, variables)),
        };
        let headers = spec.headers.unwrap_or_default();
        let written = headers.values().chain(specs().flat_map(|model| model.headers.iter().flat_map(BTreeMap::values)));
        let header_values = written.map(|value| (value.clone(), variables.secret(value))).collect();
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
            headers,
            header_values,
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

    /// Gives `model` its key and the values of its headers. Commands run in `folder`, or not at all without one.
    pub async fn authorize(&self, model: &mut Model, given_key: Option<&str>, folder: Option<&Path>) -> Result<()> {
        let reveal = async |secret: &Secret, what: &str| -> Result<String> {
            let value = match folder {
                Some(folder) => secret.reveal(folder).await,
                None => secret.known().context("its command has not run"),
            };
            let value = value.with_context(|| format!("Cannot get the {what} of {}", self.id))?;
            let fits = HeaderValue::from_str(value).is_ok();
            ensure!(fits, "The {what} of {} holds a line break or a control character. It must be one line", self.id);
            Ok(value.clone())
        };
        model.api_key = match (given_key, &self.key) {
            (Some(key), _) => Some(reveal(&Secret::Plain(key.trim().into()), "key").await?),
            (None, Key::Set(secret)) => Some(reveal(secret, "key").await?),
            (None, Key::NotNeeded) => None,
            (None, Key::Missing(advice)) => bail!("There is no key for {}. {advice}, or pass --api-key", self.id),
        };
        for (name, value) in &mut model.headers {
            ensure!(
                HeaderName::try_from(name).is_ok(),
                "`{name}` cannot name a header of {}. Fix it in models.yml",
                self.id
            );
            *value = reveal(&self.header_values[value], &format!("{name} header")).await?;
        }
        for key in model.secrets() {
            secrets::remember_key(&format!("{}_key", self.id), key);
        }
        if let Some(key) = model.api_key.as_ref().filter(|_| self.auth_header) {
            set_header(&mut model.headers, "Authorization", format!("Bearer {key}"));
        }
        Ok(())
    }
}

fn set_header(headers: &mut BTreeMap<String, String>, name: &str, value: String) {
    headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
    headers.insert(name.into(), value);
}

fn parse_api(name: &str) -> Result<Api> {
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
