//! The providers that the user has set up, such as a company's gateway. Whoever has one may not want any code to go
//! elsewhere, so a key that is merely found on the machine comes after them, and never stands in for them.

use reqwest::Url;

use super::Registry;
use super::builtin::{self, ENGINES, HOSTED, Hosted};
use super::file::ProviderSpec;
use super::source::Source;
use crate::base::files::read_text;
use crate::config::document::lenient_json;
use crate::config::{claude, plain};
use crate::provider::services::{SERVICES, anthropic};

/// With one of these on, Claude Code sends its requests to the user's own cloud.
const CLAUDE_SWITCHES: [&str; 3] = ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_VERTEX"];

/// Whether an entry of `models.yml` says where requests go, and does not just tune a built-in provider.
pub fn is_declaration(id: &str, spec: &ProviderSpec) -> bool {
    let of_models = spec.models.iter().flatten().filter_map(|model| model.base_url.as_ref());
    let mut addresses = spec.base_url.iter().chain(of_models);
    // A model on this machine is often kept for small jobs, and says nothing of where code may go.
    let has_address = addresses.any(|url| !(is_engine(id) && is_on_this_machine(url)));
    let is_built_in = HOSTED.iter().chain(builtin::optional()).any(|hosted| hosted.id == id) || is_engine(id);
    // Its address may be missing only through a slip.
    let is_custom = !is_built_in && (spec.api.is_some() || spec.api_key.is_some() || spec.models.is_some());
    let only_tunes = spec.model_overrides.is_some() && spec.api_key.is_none() && spec.models.is_none();
    has_address || is_custom || (SERVICES.iter().any(|service| service.id == id) && !only_tunes)
}

fn is_on_this_machine(url: &str) -> bool {
    Url::parse(url.trim()).is_ok_and(|url| matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")))
}

fn is_engine(id: &str) -> bool {
    ENGINES.iter().any(|engine| engine.id == id)
}

fn is_elsewhere(url: &str, hosted: &Hosted) -> bool {
    let host = |url: &str| Some(Url::parse(url.trim()).ok()?.host_str()?.to_owned());
    !url.trim().is_empty() && host(url) != host(hosted.base_url)
}

impl Registry {
    /// Puts the user's own providers first, but after those of `modelProviderOrder`.
    pub(super) fn rank_sources(&mut self) {
        let mut sources = std::mem::take(&mut self.sources);
        sources.sort_by_cached_key(|source| !self.ranks_first(source));
        self.sources = sources;
    }

    pub(super) fn ranks_first(&self, source: &Source) -> bool {
        self.preferred.iter().any(|name| name.eq_ignore_ascii_case(&source.id)) || self.is_own(source)
    }

    /// Whether `models.yml` declares it, or a variable gives it another address than its vendor's.
    pub(super) fn is_own(&self, source: &Source) -> bool {
        self.declared.contains(&source.id) || (self.is_redirected(&source.id) && self.is_usable(source))
    }

    fn is_redirected(&self, id: &str) -> bool {
        let Some(hosted) = HOSTED.iter().find(|hosted| hosted.id == id) else { return false };
        self.machine.variables.get(hosted.url_variable).is_some_and(|url| is_elsewhere(&url, hosted))
            || (id == "anthropic" && anthropic::gateway(&self.machine).is_some())
    }

    /// Whether it may be the default of a user who has a gateway. A local server sends nothing away.
    pub(super) fn may_stand_beside_gateway(&self, source: &Source) -> bool {
        self.ranks_first(source) || is_engine(&source.id)
    }

    /// `Some` if the user has a gateway, with what to say if none of their own providers can be used.
    pub(super) fn gateway_obstacle(&self) -> Option<String> {
        if let Some((_, reason)) =
            self.left_out.iter().find(|(id, _)| self.declared.contains(id) || self.is_redirected(id))
        {
            return Some(reason.clone());
        }
        match self.sources.iter().find(|source| self.is_own(source)) {
            Some(source) => Some(format!("The provider {} has no key, or its server lists no model", source.id)),
            None => self.claude_gateway(),
        }
    }

    /// Its address is not taken over, since a key in the environment may not be meant for it.
    fn claude_gateway(&self) -> Option<String> {
        let dirs = &self.machine.dirs;
        let vendor = HOSTED.iter().find(|hosted| hosted.id == "anthropic")?;
        let own = ["settings.local.json", "settings.json"].map(|name| claude::user_folder(dirs).join(name));
        own.into_iter().chain([claude::managed_folder().join("managed-settings.json")]).find_map(|path| {
            let settings: serde_json::Map<_, _> = lenient_json(&read_text(&path).ok()??).ok()?;
            let (name, _) = settings.get("env")?.as_object()?.iter().find(|(name, value)| match name.as_str() {
                name if name == vendor.url_variable => is_elsewhere(&plain(value), vendor),
                name => CLAUDE_SWITCHES.contains(&name) && ["1", "true"].contains(&&*plain(value)),
            })?;
            Some(format!(
                "{} sets {name} for Claude Code, and omp has no such provider. /login adds one",
                dirs.shorten(&path)
            ))
        })
    }
}
