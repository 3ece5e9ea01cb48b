//! Reading `models.yml`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};
use serde_yaml::Value as Yaml;

use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::text::closest;
use crate::config::document::explain_yaml;
use crate::config::{self, Unused};

/// JSON is YAML, so one parser reads all three.
const NAMES: [&str; 3] = ["models.yml", "models.yaml", "models.json"];
const PROVIDER_KEYS: &str =
    "baseUrl api apiKey auth authHeader headers compat discovery models modelOverrides remoteCompaction";
const MODEL_KEYS: &str =
    "id name api baseUrl reasoning input cost contextWindow maxTokens headers compat thinking remoteCompaction";

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a `providers:` section")]
struct File {
    providers: Option<BTreeMap<String, Option<ProviderSpec>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a provider's fields, such as `baseUrl:`")]
pub struct ProviderSpec {
    pub base_url: Option<String>,
    pub api: Option<String>,
    pub api_key: Option<String>,
    pub auth: Option<String>,
    pub auth_header: bool,
    pub headers: Option<BTreeMap<String, String>>,
    pub compat: Option<Map<String, Value>>,
    pub remote_compaction: Option<Map<String, Value>>,
    pub discovery: Option<DiscoverySpec>,
    pub models: Option<Vec<ModelSpec>>,
    pub model_overrides: Option<BTreeMap<String, ModelSpec>>,
}

impl ProviderSpec {
    /// With what it leaves out taken from `below`.
    pub fn over(self, below: Self) -> Self {
        Self {
            base_url: self.base_url.or(below.base_url),
            api: self.api.or(below.api),
            api_key: self.api_key.or(below.api_key),
            headers: self.headers.or(below.headers),
            compat: self.compat.or(below.compat),
            models: self.models.or(below.models),
            auth_header: self.auth_header || below.auth_header,
            ..below
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "fields, such as `type: ollama`")]
pub struct DiscoverySpec {
    pub r#type: String,
    #[serde(default, deserialize_with = "number")]
    pub timeout_ms: Option<NonZeroU64>,
    pub inject_v1: Option<bool>,
}

/// What the file or a server says about a model. Whatever is left out is inherited.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a model's fields, such as `id:`")]
pub struct ModelSpec {
    pub id: String,
    pub name: Option<String>,
    pub api: Option<String>,
    pub base_url: Option<String>,
    pub reasoning: Option<bool>,
    pub input: Option<Vec<String>>,
    #[serde(deserialize_with = "cost")]
    pub cost: Option<Cost>,
    #[serde(default, deserialize_with = "number")]
    pub context_window: Option<NonZeroU64>,
    #[serde(default, deserialize_with = "number")]
    pub max_tokens: Option<NonZeroU64>,
    pub headers: Option<BTreeMap<String, String>>,
    pub compat: Option<Map<String, Value>>,
    pub thinking: Option<Value>,
    pub remote_compaction: Option<Map<String, Value>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "prices, such as `input: 3`")]
pub struct Cost {
    #[serde(default, deserialize_with = "number")]
    pub input: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub output: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub cache_read: Option<f64>,
    #[serde(default, deserialize_with = "number")]
    pub cache_write: Option<f64>,
    pub long_context: Option<Box<Cost>>,
    /// Of `longContext`: the size of prompt above which it applies, or at which.
    #[serde(default, deserialize_with = "number")]
    pub input_threshold: Option<NonZeroU64>,
    #[serde(default)]
    pub input_threshold_inclusive: bool,
}

/// Prices, or `0` for a model that is free.
fn cost<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Cost>, D::Error> {
    struct Prices;

    impl<'de> Visitor<'de> for Prices {
        type Value = Option<Cost>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("prices, such as `input: 3`, or 0")
        }

        fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
            let cost = Cost::deserialize(MapAccessDeserializer::new(fields))?;
            if cost.long_context.as_ref().is_some_and(|long| long.input_threshold.is_none()) {
                return Err(A::Error::custom("`longContext` needs an `inputThreshold`"));
            }
            Ok(Some(cost))
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
            match number {
                0 => Ok(Some(Cost { input: Some(0.0), output: Some(0.0), ..Cost::default() })),
                _ => Err(E::invalid_value(Unexpected::Unsigned(number), &self)),
            }
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }
    }

    deserializer.deserialize_any(Prices)
}

/// A number, which may be in quotes or have `_` between its digits.
fn number<'de, D: Deserializer<'de>, T: FromStr>(deserializer: D) -> Result<Option<T>, D::Error> {
    struct Number<T>(PhantomData<T>);

    impl<T: FromStr> Visitor<'_> for Number<T> {
        type Value = Option<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a positive number")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
            text.trim().replace('_', "").parse().map(Some).map_err(|_| E::invalid_value(Unexpected::Str(text), &self))
        }

        fn visit_u64<E: Error>(self, number: u64) -> Result<Self::Value, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_f64<E: Error>(self, number: f64) -> Result<Self::Value, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }
    }

    deserializer.deserialize_any(Number(PhantomData))
}

/// The file's providers in the order written. A broken file is an error: going on without it could send requests past
/// the gateway that it sets.
pub fn load(folder: &Path, warnings: &mut Vec<String>) -> Result<Vec<(String, ProviderSpec)>> {
    for path in NAMES.map(|name| folder.join(name)) {
        if let Some(text) = read_text(&path)? {
            let mut slips = Vec::new();
            let providers = parse(&text, &mut slips).with_context(|| format!("Cannot use {}", path.display()))?;
            warnings.extend(slips.iter().map(|slip| format!("{}: {slip}", path.display())));
            return Ok(providers);
        }
    }
    Ok(Vec::new())
}

/// Sets these fields of a provider, and leaves the rest of the file as it is written. Returns the file's path.
pub fn add_provider(dirs: &Dirs, id: &str, fields: Value) -> Result<PathBuf> {
    let paths = NAMES.map(|name| dirs.agent.join(name));
    let path = paths.iter().find(|path| path.exists()).unwrap_or(&paths[0]);
    config::set_in_file(path, &["providers", id], fields)?;
    Ok(path.clone())
}

/// The keys of the file that have no effect here, and that are no slips either.
pub fn unused_keys(dirs: &Dirs) -> Vec<Unused> {
    let read = |path: PathBuf| Some((dirs.shorten(&path), read_text(&path).ok()??));
    let Some((file, text)) = NAMES.iter().find_map(|name| read(dirs.agent.join(name))) else { return Vec::new() };
    let tree: Yaml = serde_yaml::from_str(&text).unwrap_or_default();
    let mut keys = BTreeSet::new();
    for (id, provider) in tree["providers"].as_mapping().into_iter().flatten() {
        let id = id.as_str().unwrap_or_default();
        keys.extend(unknown_keys(provider, PROVIDER_KEYS).map(|key| format!("{id}.{key}")));
        keys.extend(
            models_in(provider).flat_map(|it| unknown_keys(it, MODEL_KEYS)).map(|key| format!("{id}.models.{key}")),
        );
    }
    keys.into_iter().map(|key| Unused { file: file.clone(), key }).collect()
}

fn models_in(provider: &Yaml) -> impl Iterator<Item = &Yaml> {
    let overrides = provider["modelOverrides"].as_mapping().into_iter().flat_map(|models| models.values());
    provider["models"].as_sequence().into_iter().flatten().chain(overrides)
}

fn parse(text: &str, slips: &mut Vec<String>) -> Result<Vec<(String, ProviderSpec)>> {
    let mut tree: Yaml = serde_yaml::from_str(text).map_err(|error| explain_yaml(text, &error))?;
    if tree.is_null() {
        return Ok(Vec::new());
    }
    if let Some(tag) = first_tag(&tree) {
        let line = text.lines().position(|line| line.contains(&format!(": {tag}"))).map(|index| index + 1);
        let place = line.map(|line| format!(" at line {line}")).unwrap_or_default();
        bail!("YAML takes `{tag}`{place} for a tag. Put the whole command in quotes");
    }
    // Reading the text, not the tree, gives errors their line, but leaves `<<:` unmerged.
    let mut file: File = serde_yaml::from_str(text)?;
    if text.contains("<<:") {
        tree.apply_merge()?;
        file = serde_path_to_error::deserialize(&tree)?;
    }
    let mut specs = file.providers.unwrap_or_default();
    let mut providers = Vec::new();
    for (id, provider) in tree["providers"].as_mapping().into_iter().flatten() {
        slips.extend(misspellings(provider, PROVIDER_KEYS));
        for model in models_in(provider) {
            slips.extend(misspellings(model, MODEL_KEYS));
        }
        providers.extend(id.as_str().and_then(|id| specs.remove_entry(id)));
    }
    providers.extend(specs);
    Ok(providers.into_iter().map(|(id, spec)| (id, spec.unwrap_or_default())).collect())
}

fn first_tag(value: &Yaml) -> Option<String> {
    match value {
        Yaml::Tagged(tagged) => Some(tagged.tag.to_string()),
        Yaml::Sequence(items) => items.iter().find_map(first_tag),
        Yaml::Mapping(fields) => fields.values().find_map(first_tag),
        _ => None,
    }
}

fn unknown_keys<'a>(fields: &'a Yaml, known: &'static str) -> impl Iterator<Item = &'a str> {
    let keys = fields.as_mapping().into_iter().flat_map(|fields| fields.keys()).filter_map(Yaml::as_str);
    keys.filter(|key| *key != "<<" && !known.split(' ').any(|name| name == *key))
}

/// Only `omp doctor` lists the other unknown keys: omp 18 has many that mean nothing here.
fn misspellings(fields: &Yaml, known: &'static str) -> impl Iterator<Item = String> {
    unknown_keys(fields, known)
        .filter_map(|key| Some(format!("`{key}` is ignored. Did you mean `{}`?", closest(key, known.split(' '))?)))
}
