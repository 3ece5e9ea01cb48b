//! Which models can be used here, and choosing among them.

mod authorize;
mod builtin;
mod catalogue;
mod discovery;
mod enabled;
mod file;
mod inherited;
mod login;
mod naming;
mod optional;
mod presets;
mod refresh;
mod select;
mod source;
mod stored;
mod unsupported;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::join_all;
use serde_json::{Map, Value};

use self::authorize::Caches;
pub use self::builtin::Hosted;
use self::builtin::{ENGINES, HOSTED};
use self::catalogue::Catalogue;
use self::discovery::Kind;
pub use self::file::{add_provider, unused_keys};
pub use self::inherited::Inherited;
pub use self::login::{Access, Provider, Verdict};
pub use self::naming::mentions;
use self::optional::Optional;
pub use self::refresh::Refreshed;
pub use self::select::ROLES;
use self::source::Source;
pub use self::stored::StoredKeys;
use super::Model;
use super::preferences::Preferences;
use super::services::{Machine, Standing, anthropic};
use crate::base::dirs::Dirs;
use crate::base::thinking::ThinkingLevel;
use crate::config::{Settings, keys};
use crate::secrets;
use crate::secrets::Variables;

pub struct Registry {
    /// In order of preference: hosted providers, those of `models.yml`, local servers.
    sources: Vec<Source>,
    optional: Optional,
    /// The providers that the user has named: in `models.yml`, in a setting, or by choosing one of their models.
    named: Mutex<BTreeSet<String>>,
    catalogue: Arc<Catalogue>,
    /// Providers that are known but cannot be used, each with the reason.
    unusable: Vec<(String, String)>,
    roles: BTreeMap<String, String>,
    /// `enabledModels`.
    enabled: Vec<String>,
    preferences: Preferences,
    /// `--api-key`, and the provider that it turned out to be for.
    given_key: Option<String>,
    given_key_owner: OnceLock<String>,
    inherited: Inherited,
    /// The providers that extensions have registered.
    added: Map<String, Value>,
    /// What is wrong in the files that it was read from.
    warnings: Vec<String>,
    caches: Caches,
    machine: Machine,
}

pub struct Selection {
    pub model: Model,
    pub thinking: Option<ThinkingLevel>,
}

/// Whether asking a server for its models may run the command that gives its key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Commands {
    Run,
    Skip,
}

impl Registry {
    /// Those that it is made from.
    pub const SETTINGS: [&str; 15] = [
        keys::BLOCK_IMAGES.name,
        keys::CACHE_RETENTION.name,
        keys::DISABLED_PROVIDERS.name,
        keys::ENABLED_MODELS.name,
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
        for (id, fields) in &added {
            let spec: file::ProviderSpec =
                serde_path_to_error::deserialize(fields).with_context(|| format!("Cannot use the provider {id}"))?;
            match specs.iter_mut().find(|(written, _)| written == id) {
                Some((_, written)) => *written = spec.over(std::mem::take(written)),
                None => specs.push((id.clone(), spec)),
            }
        }
        let preferred = settings.get(keys::PROVIDER_ORDER);
        let disabled = settings.get(keys::DISABLED_PROVIDERS);
        let roles = settings.get(keys::MODEL_ROLES);
        let enabled = settings.get(keys::ENABLED_MODELS);
        let patterns = roles.values().chain(&enabled).chain(&preferred).flat_map(|patterns| patterns.split(','));
        let named = patterns.filter_map(|pattern| pattern.trim().split(['/', ':']).next());
        let named = named.chain(specs.iter().map(|(id, _)| &**id)).map(str::to_lowercase).collect();

        let is_placed = |id: &&str| preferred.iter().chain(&disabled).any(|name| name.eq_ignore_ascii_case(id));
        let built_in = HOSTED.iter().map(|hosted| hosted.id).chain(ENGINES.iter().map(|engine| engine.id));
        for id in built_in.chain(builtin::optional().map(|hosted| hosted.id).filter(is_placed)) {
            if !specs.iter().any(|(written, _)| written == id) {
                specs.push((id.into(), Default::default()));
            }
        }
        specs.sort_by_key(|(id, _)| HOSTED.iter().position(|hosted| hosted.id == id).unwrap_or(usize::MAX));
        specs.sort_by_key(|(id, _)| {
            preferred.iter().position(|name| name.eq_ignore_ascii_case(id)).unwrap_or(usize::MAX)
        });

        let catalogue = Arc::new(Catalogue::of(dirs));
        let (mut sources, mut unusable) = (Vec::new(), Vec::new());
        for (id, spec) in specs {
            spec.api_key.iter().for_each(|written| variables.remember_key(written.trim()));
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
                    unusable.push((id, reason));
                }
            }
        }
        let taken = sources.iter().map(|source| &*source.id).chain(unusable.iter().map(|(id, _)| &**id));
        let optional = Optional::new(&taken.collect::<Vec<_>>(), &variables, stored);
        let registry = Self {
            sources,
            optional,
            named: Mutex::new(named),
            catalogue,
            unusable,
            roles,
            enabled,
            preferences: Preferences::of(settings, dirs),
            given_key: api_key.filter(|key| !key.trim().is_empty()),
            given_key_owner: OnceLock::new(),
            inherited: Inherited::of(dirs),
            added,
            warnings: warnings.clone(),
            caches: Caches::default(),
            machine: Machine { variables: Arc::new(variables), dirs: dirs.clone() },
        };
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

    /// The allowed models that have credentials or need none, for listing: they have no account, and their headers are
    /// not resolved.
    pub async fn available(&self) -> Vec<Model> {
        self.enabled_among(self.models_of_all(self.sources_from(Standing::Ambient)).await)
    }

    /// Those of them that may be chosen for the user.
    async fn allowed(&self) -> Vec<Model> {
        self.enabled_among(self.models_of_all(self.sources_from(Standing::Ready)).await)
    }

    /// Leaves out the optional providers, which are a last resort.
    async fn usable(&self) -> Vec<Model> {
        self.models_of_all(self.sources.iter().filter(|source| self.is_usable(source))).await
    }

    async fn models_of_all(&self, sources: impl Iterator<Item = &Source>) -> Vec<Model> {
        join_all(sources.map(async |source| self.models_of(source, Commands::Skip).await.0)).await.concat()
    }

    /// The usable models that are known without asking a server, and the roles.
    pub fn known_names(&self) -> Vec<String> {
        let mut names = Vec::new();
        if self.enabled.is_empty() {
            for source in self.sources_from(Standing::Ambient) {
                names.extend(source.listed_ids().map(|id| format!("{}/{id}", source.id)));
            }
        } else {
            let models = self.enabled_among(self.sources_from(Standing::Ambient).flat_map(Source::listed).collect());
            names.extend(models.iter().map(Model::selector));
        }
        names.extend(self.roles.keys().map(|role| format!("@{role}")));
        names
    }

    /// Asks a local server again, since it may have restarted, or only now loaded the model, with another window.
    pub async fn current_window(&self, model: &Model) -> Option<u64> {
        let source =
            self.sources.iter().find(|source| source.id == model.provider && !source.pins_window(&model.id))?;
        let discovery = source.discovery.as_ref()?;
        discovery.load(model).await;
        let reported = discovery.run(model).await.ok()?;
        // A llama.cpp server with one model answers to any name.
        let is_alone = discovery.kind == Kind::LlamaCpp && reported.len() == 1;
        Some(reported.iter().find(|spec| is_alone || spec.id == model.id)?.context_window?.get())
    }

    /// How to get a first model.
    pub fn setup_advice(&self) -> String {
        let keys: Vec<_> = HOSTED.iter().map(|hosted| hosted.key_variables[0]).collect();
        let path = |name| self.machine.dirs.shorten(&self.machine.dirs.agent.join(name));
        format!(
            include_str!("setup.md"),
            first_keys = keys[..4].join(", "),
            other_keys = keys[4..].join(", "),
            env = path(".env"),
            file = path("models.yml")
        )
    }

    /// A provider's models, with the reason if its server could not be asked for more.
    async fn models_of(&self, source: &Source, commands: Commands) -> (Vec<Model>, Result<()>) {
        let mut models = source.listed();
        let outcome = self.discover(source, commands).await.map(|found| {
            for model in found {
                match models.iter_mut().find(|listed| listed.id == model.id) {
                    Some(listed) if source.hosted.is_none() => *listed = model,
                    Some(_) => {}
                    None => models.push(model),
                }
            }
        });
        (models, outcome)
    }

    async fn discover(&self, source: &Source, commands: Commands) -> Result<Vec<Model>> {
        let Some(discovery) = &source.discovery else { return Ok(Vec::new()) };
        let chosen = commands == Commands::Run;
        let unclaimed = self.given_key.as_deref().filter(|_| chosen && self.given_key_owner.get().is_none());
        let mut access = source.model("", None);
        self.authorize(source, &mut access, unclaimed).await?;
        ensure!(chosen || access.account.is_at_hand(), "The command that gives the key of {} has not run", source.id);
        access.account.run_commands().await?;
        let reported = discovery.run(&access).await.map_err(|error| {
            let (id, url, cause) = (&source.id, &source.base_url, error.root_cause());
            anyhow!("Cannot list the models of {id} at {url}: {cause}. Check that the server is running there")
        })?;
        Ok(reported.iter().map(|spec| source.model(&spec.id, Some(spec))).collect())
    }
}
