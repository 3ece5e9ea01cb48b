//! From what a person typed to one model.

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::catalogue::Likeness;
use super::discovery::Kind;
use super::naming::{best_match, maker, newest_relative, split_level, suggestions};
use super::source::Source;
use super::{Commands, Registry, Selection, unsupported};
use crate::conversation::thinking::ThinkingLevel;
use crate::provider::Model;
use crate::provider::services::Standing;

pub const ROLES: [&str; 4] = ["default", "smol", "slow", "plan"];

/// One entry of a pattern, once roles are replaced by what they stand for.
struct Choice<'a> {
    /// `None` for the best model there is.
    name: Option<&'a str>,
    /// The role that this is the value of.
    role: Option<&'a str>,
    /// The level put after that role, which wins over one in `name`.
    level: Option<ThinkingLevel>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Enabled,
    Any,
}

impl Registry {
    /// The model for `pattern`, ready to use. Without one: the default role, or else the best usable model.
    pub async fn select(&self, pattern: Option<&str>) -> Result<Selection> {
        self.select_within(pattern, Reach::Enabled).await
    }

    /// The same for `--model`, which is the user's latest word and so is not held to `enabledModels`.
    pub async fn select_any(&self, pattern: &str) -> Result<Selection> {
        self.select_within(Some(pattern), Reach::Any).await
    }

    async fn select_within(&self, pattern: Option<&str>, reach: Reach) -> Result<Selection> {
        let pattern = pattern.filter(|pattern| entries(pattern).next().is_some()).unwrap_or("@default");
        let mut failures = Vec::new();
        for choice in self.expand(pattern, &[])? {
            match (self.choose(&choice, reach).await, choice.role) {
                (Ok(selection), _) => return Ok(selection),
                (Err(error), Some(role)) => failures.push(format!("modelRoles.{role}: {error:#}")),
                (Err(error), None) => failures.push(format!("{error:#}")),
            }
        }
        bail!(failures.join("\n"))
    }

    pub fn has_role(&self, role: &str) -> bool {
        self.roles.get(role).is_some_and(|pattern| entries(pattern).next().is_some())
    }

    /// What a role stands for now, without its key. `None` if it is not set or matches nothing.
    pub async fn role(&self, role: &str) -> Option<Selection> {
        for choice in self.expand(self.roles.get(role)?, &[role]).ok()? {
            let found = match choice.name {
                Some(name) => self.find(name).await,
                None => self.best().await.map(|model| Selection { model, thinking: None }),
            };
            if let Ok(Selection { model, thinking }) = found {
                return Some(Selection { model, thinking: choice.level.or(thinking) });
            }
        }
        None
    }

    /// `within` holds the roles that are being expanded, innermost last.
    fn expand<'a>(&'a self, pattern: &'a str, within: &[&'a str]) -> Result<Vec<Choice<'a>>> {
        let mut choices = Vec::new();
        for entry in entries(pattern) {
            let (name, level) = split_level(entry);
            let Some(role) = self.role_named(name)? else {
                choices.push(Choice { name: Some(entry), role: within.last().copied(), level: None });
                continue;
            };
            ensure!(!within.contains(&role), "modelRoles.{role} leads back to itself. Set it to a model");
            let value = |role| self.roles.get_key_value(role).filter(|(_, value)| entries(value).next().is_some());
            let inner = match value(role).or_else(|| value("default").filter(|_| !within.contains(&"default"))) {
                Some((role, value)) => self.expand(value, &[within, &[role.as_str()]].concat())?,
                None => vec![Choice { name: None, role: None, level: None }],
            };
            choices.extend(inner.into_iter().map(|choice| Choice { level: level.or(choice.level), ..choice }));
        }
        Ok(choices)
    }

    /// The names that an entry of `enabledModels` stands for, which is itself unless it is a role.
    pub(super) fn names_in<'a>(&'a self, entry: &'a str) -> Vec<&'a str> {
        if entry == "*" {
            return vec![entry];
        }
        self.expand(entry, &[]).unwrap_or_default().into_iter().filter_map(|choice| choice.name).collect()
    }

    fn role_named(&self, name: &str) -> Result<Option<&str>> {
        let Some(marked) = name.strip_prefix('@').or(name.strip_prefix("pi/")).filter(|role| !role.contains('/'))
        else {
            return Ok(ROLES
                .into_iter()
                .find(|role| role.eq_ignore_ascii_case(name) || (name, *role) == ("*", "default")));
        };
        let mut roles = ROLES.into_iter().chain(self.roles.keys().map(String::as_str));
        let role = roles.find(|role| role.eq_ignore_ascii_case(marked));
        ensure!(role.is_some(), "There is no role {name}. Use one of {}, or set modelRoles.{marked}", ROLES.join(", "));
        Ok(role)
    }

    async fn choose(&self, choice: &Choice<'_>, reach: Reach) -> Result<Selection> {
        let is_default = choice.name.is_none() || choice.role == Some("default");
        let Selection { mut model, thinking } = match choice.name {
            _ if is_default && reach == Reach::Enabled && !self.shortlist.is_empty() => {
                self.default_in_shortlist(self.role("default").await).await?
            }
            Some(name) if reach == Reach::Enabled && !self.enabled.is_empty() => {
                self.find_enabled(name, choice.role).await?
            }
            Some(name) => self.find(name).await?,
            None => Selection { model: self.best().await?, thinking: None },
        };
        model.preferences = self.preferences.clone();
        model.vision &= !self.preferences.blocks_images;
        let source = self.source(&model.provider).expect("models come from sources");
        self.given_key_owner.get_or_init(|| source.id.clone());
        self.authorize(source, &mut model, None).await?;
        model.account.run_commands().await?;
        self.named().insert(source.id.to_lowercase());
        if source.declared.iter().any(|spec| spec.id == model.id)
            && let Some(window) = self.current_window(&model).await
        {
            model.context_window = window;
            model.max_tokens = model.max_tokens.min(window.div_ceil(2));
        }
        Ok(Selection { model, thinking: choice.level.or(thinking) })
    }

    /// The default role gives way to the first model that is allowed, as it does in omp 18.
    async fn find_enabled(&self, name: &str, role: Option<&str>) -> Result<Selection> {
        let found = self.find(name).await?;
        if self.is_enabled(&found.model) {
            return Ok(found);
        }
        if role == Some("default") {
            return Ok(Selection { model: self.best().await?, thinking: None });
        }
        let allowed = self.allowed().await;
        self.fuzzy(name, &allowed).filter(|_| !name.contains('/')).with_context(|| {
            format!("{} is not among enabledModels. `omp models` lists those that are", found.model.selector())
        })
    }

    async fn best(&self) -> Result<Model> {
        if !self.enabled.is_empty() {
            let patterns = self.enabled.join(", ");
            let first = self.allowed().await.into_iter().next();
            return first.with_context(|| {
                format!("No model that is set up is among enabledModels ({patterns}). Set one up, or change that")
            });
        }
        let obstacle = self.gateway_obstacle();
        let (candidates, others): (Vec<_>, Vec<_>) =
            self.sources.iter().partition(|source| obstacle.is_none() || self.may_stand_beside_gateway(source));
        // A key or a server of the user's own comes before a sign-in, which may be there for other work.
        let usable = || candidates.iter().copied().filter(|source| self.is_usable(source));
        let keyed = || usable().filter(|source| !self.signs_in(source));
        if let Some(model) = keyed().find_map(Source::default_model) {
            return Ok(model);
        }
        if let Some(model) = self.models_of_all(keyed()).await.into_iter().next() {
            return Ok(model);
        }
        if let Some(model) = usable().find_map(Source::default_model) {
            return Ok(model);
        }
        // A provider that is set up but for its key, or whose key takes a command, beats general advice.
        if let Some(model) =
            candidates.iter().filter(|source| !source.declared.is_empty()).find_map(|source| source.default_model())
        {
            return Ok(model);
        }
        if let Some(source) = candidates.iter().find(|source| source.is_custom()) {
            return Ok(self.find_in(source, "").await?.model);
        }
        if let Some(obstacle) = obstacle
            && let Some(other) =
                others.into_iter().find(|it| self.is_usable(it)).or_else(|| self.optional(Standing::Ready).next())
        {
            let id = &other.id;
            bail!(
                "{obstacle}. Your code is not sent to {id} instead unless you choose that, with `--model {id}` or \
                 `omp config set modelRoles.default {id}`"
            );
        }
        for source in self.optional(Standing::Ready) {
            if self.has_address(&source.id).await {
                return Ok(self.find_in(source, "").await?.model);
            }
        }
        ensure!(
            self.given_key.is_none(),
            "--api-key does not say whose key it is. Add --model, as in --model anthropic"
        );
        bail!(self.setup_advice().trim_end().to_owned())
    }

    async fn find(&self, name: &str) -> Result<Selection> {
        if let Some((provider, id)) = name.split_once('/')
            && let Some(source) = self.source_named(provider)?
        {
            return self.find_in(source, id).await;
        }
        let (stem, thinking) = split_level(name);
        let (usable, keyless): (Vec<_>, Vec<_>) = self.sources.iter().partition(|source| self.is_usable(source));
        let listed: Vec<_> = usable.into_iter().flat_map(Source::listed).collect();
        if let Some(selection) = exact(name, &listed) {
            return Ok(self.on_gateway(name, &selection.model).await.unwrap_or(selection));
        }
        if let Some(source) = self.source_named(stem)? {
            return Ok(Selection { thinking, ..self.find_in(source, "").await? });
        }
        let mut models = self.usable().await;
        let withdrawn = || Some(Selection { model: self.withdrawn(stem)?, thinking });
        if let Some(selection) = exact(name, &models).or_else(withdrawn) {
            return Ok(selection);
        }
        if let Some(reason) = stem.split('/').next().and_then(unsupported::explain) {
            bail!(reason);
        }
        let is_own = |model: &&Model| self.source(&model.provider).is_some_and(|source| self.ranks_first(source));
        let own: Vec<_> = models.iter().filter(is_own).cloned().collect();
        if let Some(selection) = self.fuzzy(name, &own).or_else(|| self.fuzzy(name, &models)) {
            return Ok(selection);
        }
        let of_optional = self.models_of_all(self.optional(Standing::Ready)).await;
        if let Some(selection) = exact(name, &of_optional).or_else(|| self.fuzzy(name, &of_optional)) {
            return Ok(selection);
        }
        models.extend(of_optional);
        // Choosing one of these says which key is missing.
        let locked: Vec<_> = keyless.into_iter().flat_map(Source::listed).collect();
        let (provider, id) = stem.split_once('/').unwrap_or((stem, ""));
        if let Some(source) = self.optional_named(provider, Standing::Absent)?
            && (source.known(id).is_some() || locked.iter().all(|model| model.id != stem))
        {
            return Ok(Selection { thinking, ..self.find_in(source, id).await? });
        }
        // An id that only a cloud has, such as `us.anthropic.…`, names that cloud.
        let ambient: Vec<_> = self.optional(Standing::Ambient).flat_map(Source::listed).collect();
        if let Some(selection) =
            exact(name, &locked).or_else(|| exact(name, &ambient)).or_else(|| self.fuzzy(name, &locked))
        {
            return Ok(selection);
        }
        if let Some(maker) = maker(stem).filter(|_| !stem.contains(['/', ':', ' ']))
            && self.catalogue.nearest(&[maker], stem, Likeness::Family, |_| true).is_some()
            && let Ok(Some(source)) = self.source_named(maker)
        {
            return Ok(Selection { model: source.model(stem, None), thinking });
        }
        ensure!(!models.is_empty(), "No model matches `{name}`. {}", self.setup_advice().trim_end());
        if suggestions(stem, &models).is_empty() {
            models = locked;
        }
        Err(unknown(name, &models))
    }

    /// The same model from a gateway that must be asked for its list, if `found` is there only through a found key.
    async fn on_gateway(&self, name: &str, found: &Model) -> Option<Selection> {
        self.source(&found.provider).filter(|source| !self.ranks_first(source))?;
        let gateways = self.sources.iter().filter(|it| it.is_custom() && self.is_own(it) && self.is_usable(it));
        exact(name, &self.models_of_all(gateways).await)
    }

    fn fuzzy(&self, name: &str, models: &[Model]) -> Option<Selection> {
        let default = self.roles.get("default").map_or("", String::as_str);
        let may_guess = |model: &&Model| {
            let service = self.source(&model.provider).and_then(|source| source.service);
            service.is_none_or(|service| service.may_guess(&model.id, default))
        };
        let models: Vec<_> = models.iter().filter(may_guess).cloned().collect();
        let (stem, thinking) = split_level(name);
        Some(Selection { model: best_match(stem, &models).filter(|_| !stem.is_empty())?.clone(), thinking })
    }

    /// The model of this name that a usable provider no longer lists.
    pub(super) fn withdrawn(&self, name: &str) -> Option<Model> {
        let usable = self.sources.iter().filter(|source| self.is_usable(source));
        // With a vendor before it, the name is a gateway's id, which another provider's model must not answer to.
        let is_own = |source: &&Source| !name.contains('/') || source.known(name).is_some();
        usable.filter(is_own).find_map(|source| source.withdrawn(name))
    }

    /// An optional provider that is not ready does not count, since gateways' ids begin with such names as `minimax/`.
    fn source_named(&self, name: &str) -> Result<Option<&Source>> {
        let source = self.sources.iter().find(|source| source.id.eq_ignore_ascii_case(name));
        match self.unusable.iter().find(|(id, _)| source.is_none() && id.eq_ignore_ascii_case(name)) {
            Some((_, reason)) => bail!(reason.clone()),
            None if source.is_some() => Ok(source),
            None => self.optional_named(name, Standing::Ready),
        }
    }

    /// An empty `name` stands for the provider's default model.
    async fn find_in(&self, source: &Source, name: &str) -> Result<Selection> {
        let (stem, thinking) = split_level(name);
        if stem.is_empty()
            && let Some(model) = self.default_of(source).await
        {
            return Ok(Selection { model, thinking });
        }
        // Ollama is asked even about a declared model, since how to send it a request depends on the answer.
        let is_ollama = source.discovery.as_ref().is_some_and(|discovery| discovery.kind == Kind::Ollama);
        for (id, thinking) in [(name, None), (stem, thinking)] {
            if let Some(model) = source.known(id).filter(|_| !is_ollama) {
                return Ok(Selection { model, thinking });
            }
        }
        if let Some(selection) = exact(name, &source.listed()).filter(|_| !is_ollama) {
            return Ok(selection);
        }
        let (models, outcome) = self.models_of(source, Commands::Run).await;
        if let Some(model) = models.first().filter(|_| stem.is_empty()) {
            return Ok(Selection { model: model.clone(), thinking });
        }
        let withdrawn = || Some(Selection { model: source.withdrawn(stem)?, thinking });
        if let Some(selection) = exact(name, &models).or_else(withdrawn).or_else(|| self.fuzzy(name, &models)) {
            return Ok(selection);
        }
        // Providers release models faster than any catalogue is updated.
        if source.hosted.is_some() {
            return Ok(Selection { model: source.model(stem, None), thinking });
        }
        outcome?;
        ensure!(!models.is_empty(), "{} at {} has no models. Load or download one", source.id, source.base_url);
        Err(unknown(&format!("{}/{name}", source.id), &models))
    }

    /// The default of a provider that has no rows in the catalogue is checked against its own list.
    async fn default_of(&self, source: &Source) -> Option<Model> {
        let default = source.default_model()?;
        if source.discovery.is_none() || source.known(&default.id).is_some() {
            return Some(default);
        }
        let (models, _) = self.models_of(source, Commands::Run).await;
        let listed = models.iter().find(|model| model.id == default.id);
        Some(listed.or_else(|| newest_relative(&default.id, &models)).or(models.first()).cloned().unwrap_or(default))
    }
}

fn entries(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// The whole name is tried first, since an id can itself end in `:high`.
fn exact(name: &str, models: &[Model]) -> Option<Selection> {
    [(name, None), split_level(name)].into_iter().find_map(|(id, thinking)| {
        let model =
            models.iter().filter(|model| model.id.eq_ignore_ascii_case(id)).min_by_key(|model| model.id != id)?;
        Some(Selection { model: model.clone(), thinking })
    })
}

fn unknown(name: &str, models: &[Model]) -> anyhow::Error {
    let advice = match (name.rsplit_once(':'), suggestions(split_level(name).0, models)) {
        (Some((stem, level)), _) if models.iter().any(|model| model.id == stem || model.selector() == stem) => {
            level.parse::<ThinkingLevel>().err().map(|error| format!("{error}. ")).unwrap_or_default()
        }
        (_, alike) if alike.is_empty() => String::new(),
        (_, alike) => format!("Did you mean {}? ", alike.join(" or ")),
    };
    anyhow!("No model matches `{name}`. {advice}`omp models` lists the ones you can use")
}
