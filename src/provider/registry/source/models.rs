//! A provider's models, made from the catalogue, from what its server reports and from `models.yml`.

use std::num::NonZeroU64;

use reqwest::Url;

use super::pricing::overridden;
use super::{Source, is_local, parse_api, set_header};
use crate::provider::model::Retirement;
use crate::provider::quirks::merge;
use crate::provider::registry::builtin::ENGINES;
use crate::provider::registry::catalogue::{Entry, Likeness};
use crate::provider::registry::discovery::Kind;
use crate::provider::registry::file::ModelSpec;
use crate::provider::registry::naming::{is_proprietary, maker};
use crate::provider::registry::presets::Preset;
use crate::provider::{Api, Model};

const DEFAULT_WINDOW: u64 = 128_000;
const DEFAULT_MAX_TOKENS: u64 = 16_384;

impl Source {
    /// The models that are known without asking a server, and are in service.
    pub fn listed(&self) -> Vec<Model> {
        let declared = self.declared.iter().map(|spec| self.model(&spec.id, None));
        declared.chain(self.offered().map(|entry| self.build(self.completed(entry), None))).collect()
    }

    /// The ids of those, for less work.
    pub fn listed_ids(&self) -> impl Iterator<Item = String> {
        self.declared.iter().map(|spec| spec.id.clone()).chain(self.offered().map(|entry| entry.id))
    }

    /// The model with this id, whether or not anything lists it. `reported` is what its server says of it.
    pub fn model(&self, id: &str, reported: Option<&ModelSpec>) -> Model {
        let entry = self.own_entry(id).unwrap_or_else(|| self.unlisted_entry(id));
        self.build(self.completed(entry), reported)
    }

    /// The model that `models.yml` or the catalogue has under this very id, in service or not.
    pub fn known(&self, id: &str) -> Option<Model> {
        (self.declaration(id).is_some() || self.own_entry(id).is_some()).then(|| self.model(id, None))
    }

    /// The model of this name, if it is no longer listed. Its name must not be taken for a part of another's.
    pub fn withdrawn(&self, name: &str) -> Option<Model> {
        let entry = self.same_entry(name).filter(|entry| !entry.is_offered(self.catalogue.today))?;
        // A longer name adds a date, which is part of the id.
        Some(self.model(if name.len() > entry.id.len() { name } else { &entry.id }, None))
    }

    /// The model that is used when only the provider is known.
    pub fn default_model(&self) -> Option<Model> {
        let id = match self.declared.first() {
            Some(spec) => spec.id.clone(),
            None => self.catalogue.living_default(&self.id, self.hosted?.default),
        };
        Some(self.model(&id, None))
    }

    /// Whether the user has set this model's window, which then wins over what a server says.
    pub fn pins_window(&self, id: &str) -> bool {
        self.declaration(id).into_iter().chain(self.overrides.get(id)).any(|spec| spec.context_window.is_some())
    }

    pub(super) fn declaration(&self, id: &str) -> Option<&ModelSpec> {
        self.declared.iter().find(|spec| spec.id == id)
    }

    /// Whether it is a program that runs models on the user's own machines.
    pub(super) fn is_engine(&self) -> bool {
        let is_engines = |kind| matches!(kind, Kind::Ollama | Kind::LlamaCpp | Kind::LmStudio);
        ENGINES.iter().any(|engine| engine.id == self.id)
            || self.discovery.as_ref().is_some_and(|it| is_engines(it.kind))
    }

    pub(super) fn flagship(&self) -> Option<Entry> {
        self.own_entry(self.hosted?.default)
    }

    fn offered(&self) -> impl Iterator<Item = Entry> {
        let entries = self.hosted.map(|hosted| self.catalogue.offered(hosted.id)).unwrap_or_default();
        entries.into_iter().filter(|entry| self.declaration(&entry.id).is_none())
    }

    fn own_entry(&self, id: &str) -> Option<Entry> {
        self.catalogue.get(self.hosted?.id, id)
    }

    /// The provider's row for this model, under any spelling of its id.
    fn same_entry(&self, id: &str) -> Option<Entry> {
        self.catalogue.nearest(&[self.hosted?.id], id, Likeness::Same, |_| true)
    }

    /// An id without a row is spoken to as the provider's nearest model is, and retires with its other spellings.
    fn unlisted_entry(&self, id: &str) -> Entry {
        let Some(hosted) = self.hosted else { return Entry::new(&self.id, id) };
        let Entry { api, compat, .. } =
            self.catalogue.nearest(&[hosted.id], id, Likeness::Brand, |_| true).unwrap_or_default();
        let Entry { retires, successor, .. } = self.same_entry(id).unwrap_or_default();
        Entry { api, compat, retires, successor, ..Entry::new(&self.id, id) }
    }

    /// A row without limits takes them, and what the model can do, from its nearest relative.
    fn completed(&self, entry: Entry) -> Entry {
        if entry.window > 0 {
            return entry;
        }
        let Some(relative) = self.relative(&entry.id) else { return entry };
        let Entry { window, max_tokens, reasoning, vision, .. } = relative;
        // Hosts of open weights differ in the levels that they take.
        let is_own = self.hosted.is_some() && relative.provider == self.id;
        let is_makers = is_proprietary(&entry.id) && maker(&entry.id) == Some(relative.provider.as_str());
        let levels = if is_own || is_makers { relative.levels } else { Vec::new() };
        let name = if relative.id == entry.id { relative.name } else { String::new() };
        entry.over(Entry { name, window, max_tokens, reasoning, vision, levels, ..Entry::default() })
    }

    fn relative(&self, id: &str) -> Option<Entry> {
        let nearest = |providers: &[&str]| self.catalogue.nearest(providers, id, Likeness::Family, |it| it.window > 0);
        let Some(hosted) = self.hosted else {
            return self.catalogue.with_id(id).or_else(|| nearest(&[maker(id)?]));
        };
        let providers: Vec<_> = [hosted.id].into_iter().chain(maker(id)).chain(["openrouter"]).collect();
        // The models of a host of open weights have nothing in common with its default.
        let has_one_maker = hosted.api != Api::Chat && Preset::named(hosted.id).is_none();
        nearest(&providers).or_else(|| self.flagship().filter(|_| has_one_maker))
    }

    fn build(&self, entry: Entry, reported: Option<&ModelSpec>) -> Model {
        let specs = [reported, self.declaration(&entry.id), self.overrides.get(&entry.id)];
        let specs = || specs.iter().flatten();
        let preset = self.hosted.and_then(|hosted| Preset::named(hosted.id));
        // The catalogue's API gives way to one that the user has set for the whole provider.
        let has_usual_api = self.hosted.is_some_and(|hosted| hosted.api == self.api);
        let listed_api = entry.api.or_else(|| preset?.api_for(&entry.id)).filter(|_| has_usual_api);
        let api = listed_api.unwrap_or(self.api);
        let base_url = preset.and_then(|preset| preset.other_url(api, &self.base_url)).unwrap_or(&self.base_url);
        let mut model = Model {
            provider: self.id.clone(),
            retirement: self.retirement(&entry),
            name: if entry.name.is_empty() { entry.id.clone() } else { entry.name },
            id: entry.id,
            api,
            base_url: base_url.into(),
            headers: self.headers.clone(),
            context_window: if entry.window > 0 { entry.window } else { DEFAULT_WINDOW },
            reasoning: entry.reasoning,
            vision: entry.vision,
            listed_levels: entry.levels,
            ..Model::default()
        };
        if !entry.compat.is_empty() {
            model.compat = serde_json::from_str(&entry.compat).unwrap_or_default();
        }
        if let Some(service) = self.service {
            service.describe(&mut model);
        }
        let mut compat = model.compat.as_object().cloned().unwrap_or_default();
        merge(&mut compat, &self.compat);
        let mut remote_compaction = model.remote_compaction.as_object().cloned().unwrap_or_default();
        merge(&mut remote_compaction, &self.remote_compaction);
        let mut max_tokens = None;
        for spec in specs() {
            apply(spec, &mut model);
            merge(&mut compat, spec.compat.iter().flatten());
            merge(&mut remote_compaction, spec.remote_compaction.iter().flatten());
            max_tokens = spec.max_tokens.or(max_tokens);
        }
        let usual = if entry.max_tokens > 0 { entry.max_tokens } else { DEFAULT_MAX_TOKENS };
        model.max_tokens = max_tokens.map_or(usual.min(model.context_window.div_ceil(2)), NonZeroU64::get);
        model.local = Url::parse(&model.base_url).is_ok_and(|url| is_local(&url));
        model.compat = compat.into();
        model.remote_compaction = remote_compaction.into();
        let prices = entry.prices.unwrap_or_else(|| self.estimate(&model));
        model.prices = specs().filter_map(|spec| spec.cost.as_ref()).fold(prices, overridden);
        model
    }

    fn retirement(&self, entry: &Entry) -> Option<Retirement> {
        Some(Retirement {
            date: entry.retires?,
            has_passed: entry.is_retired(self.catalogue.today),
            successor: self.catalogue.replacement(entry).map(|entry| entry.id).filter(|id| *id != entry.id),
        })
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
    for (name, value) in spec.headers.iter().flatten() {
        set_header(&mut model.headers, name, value.clone());
    }
}
