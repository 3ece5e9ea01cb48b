//! `enabledModels`: the models that the user allows.

use globset::GlobBuilder;

use super::Registry;
use super::naming::{best_match, split_level};
use super::source::Source;
use crate::provider::Model;

impl Registry {
    /// Those of `models` that are allowed, in the order of the setting.
    pub(super) fn enabled_among(&self, models: Vec<Model>) -> Vec<Model> {
        if self.enabled.is_empty() {
            return models;
        }
        let mut enabled: Vec<Model> = Vec::new();
        for pattern in self.enabled.iter().flat_map(|entry| self.names_in(entry)) {
            for model in matching(pattern, &models) {
                if !enabled.contains(&model) {
                    enabled.push(model);
                }
            }
        }
        enabled
    }

    pub fn is_enabled(&self, model: &Model) -> bool {
        if self.enabled.is_empty() {
            return true;
        }
        let usable = self.sources.iter().filter(|source| self.is_usable(source));
        let rivals = usable.flat_map(Source::listed).chain([model.clone()]).collect();
        self.enabled_among(rivals).iter().any(|enabled| enabled.selector() == model.selector())
    }
}

/// A pattern takes every model that fits it, and a name the one that it would select.
fn matching(pattern: &str, models: &[Model]) -> Vec<Model> {
    let (name, _) = split_level(pattern);
    let is_named = |model: &&Model| [pattern, name].iter().any(|it| model.selector().eq_ignore_ascii_case(it));
    if let Some(model) = models.iter().find(is_named) {
        return vec![model.clone()];
    }
    if name.contains(['*', '?', '[']) {
        let Ok(glob) = GlobBuilder::new(name).case_insensitive(true).build() else { return Vec::new() };
        let glob = glob.compile_matcher();
        return models
            .iter()
            .filter(|model| glob.is_match(model.selector()) || glob.is_match(&model.id))
            .cloned()
            .collect();
    }
    // `openai/gpt-5` must not allow a gateway's model of that id.
    let best = match name.split_once('/') {
        Some((provider, id)) => {
            let own: Vec<_> =
                models.iter().filter(|model| model.provider.eq_ignore_ascii_case(provider)).cloned().collect();
            best_match(id, &own).cloned()
        }
        None => best_match(name, models).cloned(),
    };
    Vec::from_iter(best)
}
