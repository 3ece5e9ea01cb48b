//! One provider: what is built in and what `models.yml` says of it, and the models made from that.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::Url;
use serde_json::{Map, Value};

use super::builtin::{self, ENGINES, Hosted};
use super::catalogue::{self, Entry};
use super::discovery::{Discovery, Kind};
use super::file::{ModelSpec, ProviderSpec};
use crate::base::http::web_url;
use crate::provider::quirks::merge;
use crate::provider::services::{Service, chatgpt};
use crate::provider::{Api, Model};
use crate::secrets::{Secret, Variables};

const DEFAULT_WINDOW: u64 = 128_000;
const DEFAULT_MAX_TOKENS: u64 = 16_384;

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
    /// Whether the user has named it: in `models.yml`, in a setting, or by choosing one of its models.
    named: AtomicBool,
    api: Api,
    headers: BTreeMap<String, String>,
    compat: Map<String, Value>,
    remote_compaction: Map<String, Value>,
    overrides: BTreeMap<String, ModelSpec>,
}

impl Source {
    pub fn new(id: &str, spec: ProviderSpec, variables: &Variables, stored: Option<&String>) -> Result<Self> {
        let hosted = builtin::hosted(id, &spec);
        let engine = ENGINES.iter().find(|engine| engine.id == id);
        // A provider of any name can use a cloud's service, by omp 18's name for its API.
        let cloud = spec.api.as_deref().and_then(builtin::cloud_with_api);
        let service = cloud.or(hosted).and_then(|hosted| hosted.service);
        let api = spec.api.as_deref().map(|name| parse_api(name, id)).transpose()?.flatten();
        let api = api.or(cloud.or(hosted).map(|hosted| hosted.api)).unwrap_or_default();
        let (declared, overrides) = (spec.models.unwrap_or_default(), spec.model_overrides.unwrap_or_default());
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

        let key_variables = cloud.or(hosted).map(|hosted| hosted.key_variables.to_vec()).unwrap_or_default();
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
            api,
            auth_header: spec.auth_header,
            service,
            named: AtomicBool::new(false),
            headers: spec.headers.unwrap_or_default(),
            compat: spec.compat.unwrap_or_default(),
            remote_compaction: spec.remote_compaction.unwrap_or_default(),
            overrides,
        })
    }

    pub fn has_key(&self) -> bool {
        !matches!(self.key, Key::Missing(_))
    }

    /// Whether it is a built-in provider that gives way to the user's own servers until the user names it.
    pub fn is_optional(&self) -> bool {
        self.hosted.is_some_and(builtin::is_optional)
    }

    pub fn is_named(&self) -> bool {
        self.named.load(Ordering::Relaxed)
    }

    pub fn mark_as_named(&self) {
        self.named.store(true, Ordering::Relaxed);
    }

    pub fn is_custom(&self) -> bool {
        self.hosted.is_none() && ENGINES.iter().all(|engine| engine.id != self.id)
    }

    /// The models that are known without asking a server.
    pub fn listed(&self) -> Vec<Model> {
        let bundled = self.hosted.into_iter().flat_map(|hosted| catalogue::of_provider(hosted.id));
        let bundled = bundled.filter(|entry| self.declaration(entry.id).is_none());
        let declared = self.declared.iter().map(|spec| self.model(&spec.id, None));
        declared.chain(bundled.map(|entry| self.build(entry.id, Some(entry), None))).collect()
    }

    fn declaration(&self, id: &str) -> Option<&ModelSpec> {
        self.declared.iter().find(|spec| spec.id == id)
    }

    /// Whether the user has set this model's window, which then wins over what a server says.
    pub fn pins_window(&self, id: &str) -> bool {
        self.declaration(id).into_iter().chain(self.overrides.get(id)).any(|spec| spec.context_window.is_some())
    }

    /// The model with this id, whether or not anything lists it. `reported` is what its server says of it.
    pub fn model(&self, id: &str, reported: Option<&ModelSpec>) -> Model {
        // Another host's or another version's price would be a guess.
        let unpriced = |entry| Entry { name: "", prices: Default::default(), ..entry };
        let listed =
            catalogue::find(&self.id, id).map(|entry| if reported.is_some() { unpriced(entry) } else { entry });
        let entry = listed.or_else(|| {
            // OpenRouter's models have nothing in common with its default.
            let flagship = || {
                self.hosted
                    .filter(|hosted| hosted.api != Api::Chat)
                    .and_then(|hosted| catalogue::find(hosted.id, hosted.default))
            };
            catalogue::relative(id).or_else(flagship).map(unpriced)
        });
        self.build(id, entry, reported)
    }

    fn build(&self, id: &str, entry: Option<Entry>, reported: Option<&ModelSpec>) -> Model {
        let mut model = Model {
            provider: self.id.clone(),
            id: id.into(),
            name: entry.map(|entry| entry.name).filter(|name| !name.is_empty()).unwrap_or(id).into(),
            api: self.api,
            base_url: self.base_url.clone(),
            headers: self.headers.clone(),
            context_window: entry.map_or(DEFAULT_WINDOW, |entry| entry.window),
            reasoning: entry.is_some_and(|entry| entry.reasoning),
            vision: entry.is_some_and(|entry| entry.vision),
            prices: entry.map(|entry| entry.prices).unwrap_or_default(),
            ..Model::default()
        };
        if let Some(service) = self.service {
            service.describe(&mut model);
        }
        let mut compat = model.compat.as_object().cloned().unwrap_or_default();
        merge(&mut compat, &self.compat);
        let mut remote_compaction = model.remote_compaction.as_object().cloned().unwrap_or_default();
        merge(&mut remote_compaction, &self.remote_compaction);
        let mut max_tokens = None;
        for spec in [reported, self.declaration(id), self.overrides.get(id)].into_iter().flatten() {
            apply(spec, &mut model);
            merge(&mut compat, spec.compat.iter().flatten());
            merge(&mut remote_compaction, spec.remote_compaction.iter().flatten());
            max_tokens = spec.max_tokens.or(max_tokens);
        }
        let inherited =
            entry.map_or(DEFAULT_MAX_TOKENS, |entry| entry.max_tokens).min(model.context_window.div_ceil(2));
        model.max_tokens = max_tokens.map_or(inherited, NonZeroU64::get);
        model.local = Url::parse(&model.base_url).is_ok_and(|url| is_local(&url));
        (model.compat, model.remote_compaction) = (compat.into(), remote_compaction.into());
        model
    }
}

fn apply(spec: &ModelSpec, model: &mut Model) {
    fn set<T>(field: &mut T, value: Option<T>) {
        if let Some(value) = value {
            *field = value;
        }
    }
    set(&mut model.name, spec.name.clone());
    let api = spec.api.as_deref().and_then(|api| parse_api(api, &model.provider).ok().flatten());
    set(&mut model.api, api);
    set(&mut model.base_url, spec.base_url.clone());
    set(&mut model.reasoning, spec.reasoning);
    set(
        &mut model.vision,
        spec.input.as_ref().map(|kinds| kinds.iter().any(|kind| kind.eq_ignore_ascii_case("image"))),
    );
    set(&mut model.context_window, spec.context_window.map(NonZeroU64::get));
    set(&mut model.thinking, spec.thinking.clone());
    let (cost, prices) = (spec.cost.unwrap_or_default(), &mut model.prices);
    set(&mut prices.input, cost.input);
    set(&mut prices.output, cost.output);
    set(&mut prices.cache_read, cost.cache_read);
    set(&mut prices.cache_write, cost.cache_write);
    for (name, value) in spec.headers.iter().flatten() {
        set_header(&mut model.headers, name, value.clone());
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
