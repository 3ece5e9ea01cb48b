//! Making the registry from the user's files and settings, and making it anew.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::authorize::Caches;
use super::builtin::{self, ENGINES, HOSTED};
use super::catalogue::Catalogue;
use super::file::{self, ProviderSpec};
use super::optional::Optional;
use super::source::Source;
use super::{Inherited, Registry, StoredKeys, gateways};
use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::provider::preferences::Preferences;
use crate::provider::services::{Machine, anthropic};
use crate::secrets::{self, Variables};

type Specs = Vec<(String, ProviderSpec)>;

impl Registry {
    /// Those that it is made from.
    pub const SETTINGS: [&str; 16] = [
        keys::BLOCK_IMAGES.name,
        keys::CACHE_RETENTION.name,
        keys::DISABLED_PROVIDERS.name,
        keys::ENABLED_MODELS.name,
        keys::MAX_COST.name,
        keys::MIN_P.name,
        keys::MODEL_ROLES.name,
        keys::MOST_IN_FLIGHT.name,
        keys::OPENROUTER_VARIANT.name,
        keys::PRESENCE_PENALTY.name,
        keys::PROVIDER_ORDER.name,
        keys::REPETITION_PENALTY.name,
        keys::TEMPERATURE.name,
        keys::TEXT_VERBOSITY.name,
        keys::TOP_K.name,
        keys::TOP_P.name,
    ];

    /// Reads the user's files, and returns warnings about them. `api_key` goes to the provider of the first model that
    /// is selected, and to no other.
    pub fn load(dirs: &Dirs, settings: &Settings, api_key: Option<String>) -> Result<(Self, Vec<String>)> {
        Self::load_with(dirs, settings, api_key, Map::new())
    }

    fn load_with(
        dirs: &Dirs,
        settings: &Settings,
        api_key: Option<String>,
        added: Map<String, Value>,
    ) -> Result<(Self, Vec<String>)> {
        let mut warnings = Vec::new();
        let variables = Variables::load(dirs, &mut warnings);
        let stored = StoredKeys::of(dirs).read().unwrap_or_else(|error| {
            warnings.push(format!("{error:#}"));
            BTreeMap::new()
        });
        let key_variables = HOSTED.iter().flat_map(|hosted| hosted.key_variables).chain(&anthropic::TOKEN_VARIABLES);
        for name in key_variables.chain(ENGINES.iter().map(|engine| &engine.key_variable)) {
            variables.remember_key(name);
        }
        for key in stored.values().chain(&api_key) {
            secrets::remember_key("API_KEY", key);
        }
        let mut specs = file::load(&dirs.agent, &mut warnings)?;
        let declarations = specs.iter().filter(|(id, spec)| gateways::is_declaration(id, spec));
        let declared = declarations.map(|(id, _)| id.clone()).collect();
        for (id, fields) in &added {
            let spec: ProviderSpec =
                serde_path_to_error::deserialize(fields).with_context(|| format!("Cannot use the provider {id}"))?;
            match specs.iter_mut().find(|(written, _)| written == id) {
                Some((_, written)) => *written = spec.over(std::mem::take(written)),
                None => specs.push((id.clone(), spec)),
            }
        }
        let named = named_providers(settings, &specs);
        add_built_in_and_sort(&mut specs, settings);

        let disabled = settings.get(keys::DISABLED_PROVIDERS);
        let catalogue = Arc::new(Catalogue::of(dirs));
        let mut sources = Vec::new();
        let mut unusable = Vec::new();
        let mut left_out = Vec::new();
        for (id, spec) in specs {
            if let Some(written) = &spec.api_key {
                variables.remember_key(written.trim());
            }
            if disabled.iter().any(|name| name.eq_ignore_ascii_case(&id)) {
                let reason = format!("The provider {id} is turned off by the disabledProviders setting");
                unusable.push((id, reason));
                continue;
            }
            match Source::new(&id, spec, &variables, stored.get(&id), &catalogue) {
                Ok(source) => sources.push(source),
                Err(error) => {
                    let reason = format!("The provider {id} is left out: {error}");
                    warnings.push(reason.clone());
                    left_out.push((id, reason));
                }
            }
        }
        unusable.extend(left_out.iter().cloned());
        let taken = sources.iter().map(|source| &*source.id).chain(unusable.iter().map(|(id, _)| &**id));
        let optional = Optional::new(&taken.collect::<Vec<_>>(), &variables, stored);
        let mut registry = Self {
            sources,
            declared,
            preferred: settings.get(keys::PROVIDER_ORDER),
            optional,
            named: Mutex::new(named),
            catalogue,
            unusable,
            left_out,
            roles: settings.get(keys::MODEL_ROLES),
            enabled: settings.get(keys::ENABLED_MODELS),
            shortlist: Vec::new(),
            preferences: Preferences::of(settings, dirs),
            given_key: api_key.filter(|key| !key.trim().is_empty()),
            given_key_owner: OnceLock::new(),
            inherited: Inherited::of(dirs),
            added,
            warnings: warnings.clone(),
            caches: Caches::default(),
            machine: Machine { variables: Arc::new(variables), dirs: dirs.clone() },
        };
        registry.rank_sources();
        Ok((registry, warnings))
    }

    /// Reads the files again, and returns the warnings that are new. `--api-key` stays with the provider that has it.
    pub fn reload(&self, settings: &Settings) -> Result<(Self, Vec<String>)> {
        let (fresh, _) = self.adding(settings, self.added.clone())?;
        let news = fresh.warnings.iter().filter(|warning| !self.warnings.contains(warning)).cloned().collect();
        Ok((fresh, news))
    }

    /// Reloads with these providers of extensions in place of the earlier ones, and says why any is left out.
    pub fn adding(&self, settings: &Settings, added: Map<String, Value>) -> Result<(Self, Vec<String>)> {
        let (fresh, _) = Self::load_with(&self.machine.dirs, settings, self.given_key.clone(), added)?;
        let fresh = fresh.with_shortlist(self.shortlist.clone());
        let left_out = fresh.unusable.iter().filter(|(id, _)| fresh.added.contains_key(id));
        let reasons = left_out.map(|(_, reason)| reason.clone()).collect();
        fresh.named().extend(self.named().iter().cloned());
        Ok((
            Self { given_key_owner: self.given_key_owner.clone(), caches: self.caches.of_commands(), ..fresh },
            reasons,
        ))
    }

    pub fn added(&self) -> &Map<String, Value> {
        &self.added
    }
}

/// In lower case: those that have an entry, or that a setting names.
fn named_providers(settings: &Settings, specs: &Specs) -> BTreeSet<String> {
    let mut patterns: Vec<_> = settings.get(keys::MODEL_ROLES).into_values().collect();
    patterns.extend(settings.get(keys::ENABLED_MODELS));
    patterns.extend(settings.get(keys::PROVIDER_ORDER));
    providers_in(&patterns).chain(specs.iter().map(|(id, _)| &**id)).map(str::to_lowercase).collect()
}

/// The first part of each entry, which may name a provider.
pub(super) fn providers_in(patterns: &[String]) -> impl Iterator<Item = &str> {
    let entries = patterns.iter().flat_map(|pattern| pattern.split(','));
    entries.filter_map(|entry| entry.trim().split(['/', ':']).next())
}

/// An optional provider is added only if a setting gives it a place in the order, or turns it off.
fn add_built_in_and_sort(specs: &mut Specs, settings: &Settings) {
    let preferred = settings.get(keys::PROVIDER_ORDER);
    let disabled = settings.get(keys::DISABLED_PROVIDERS);
    let is_placed = |id: &&str| preferred.iter().chain(&disabled).any(|name| name.eq_ignore_ascii_case(id));
    let built_in = HOSTED.iter().map(|hosted| hosted.id).chain(ENGINES.iter().map(|engine| engine.id));
    for id in built_in.chain(builtin::optional().map(|hosted| hosted.id).filter(is_placed)) {
        if !specs.iter().any(|(written, _)| written == id) {
            specs.push((id.into(), ProviderSpec::default()));
        }
    }
    specs.sort_by_key(|(id, _)| HOSTED.iter().position(|hosted| hosted.id == id).unwrap_or(usize::MAX));
    specs.sort_by_key(|(id, _)| preferred.iter().position(|name| name.eq_ignore_ascii_case(id)).unwrap_or(usize::MAX));
}
