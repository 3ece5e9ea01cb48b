//! Which models can be used here, and choosing among them.

mod authorize;
mod builtin;
mod catalogue;
mod discovery;
mod enabled;
mod file;
mod gateways;
mod inherited;
mod load;
mod login;
mod naming;
mod optional;
mod presets;
mod refresh;
mod select;
mod shortlist;
mod source;
mod stored;
mod unsupported;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow, ensure};
use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use self::authorize::Caches;
use self::builtin::HOSTED;
pub use self::builtin::{Hosted, key_variables};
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
pub use self::unsupported::explain as why_unsupported;
use super::Model;
use super::preferences::Preferences;
use super::services::{Machine, Standing};
use crate::conversation::thinking::ThinkingLevel;

/// The providers that this process knows, and their models.
///
/// It is made from the user's files and replaced whole when they are read again. A model that it lists only describes
/// itself; one that it selects also has an account and an address, and is ready for requests.
pub struct Registry {
    /// In order of preference: the user's own providers, other hosted ones, local servers.
    sources: Vec<Source>,
    /// The providers for which `models.yml` says where requests go.
    declared: BTreeSet<String>,
    /// `modelProviderOrder`.
    preferred: Vec<String>,
    optional: Optional,
    /// The providers that the user has named: in `models.yml`, in a setting, or by choosing one of their models.
    named: Mutex<BTreeSet<String>>,
    catalogue: Arc<Catalogue>,
    /// Providers that are known but cannot be used, each with the reason.
    unusable: Vec<(String, String)>,
    /// Those of them that the user has not turned off.
    left_out: Vec<(String, String)>,
    roles: BTreeMap<String, String>,
    /// `enabledModels`.
    enabled: Vec<String>,
    /// `--models`.
    shortlist: Vec<String>,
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
            let id = &source.id;
            let url = &source.base_url;
            let cause = error.root_cause();
            anyhow!("Cannot list the models of {id} at {url}: {cause}. Check that the server is running there")
        })?;
        Ok(reported.iter().map(|spec| source.model(&spec.id, Some(spec))).collect())
    }
}
