//! The presets as providers: made when they are first needed, and tried only after all others.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, anyhow};

use super::Registry;
use super::catalogue::Catalogue;
use super::presets::{PRESETS, Preset, SHARED_VARIABLES};
use super::source::Source;
use crate::secrets::Variables;

/// The presets that neither `models.yml` nor a setting names. Those that are named are among the registry's sources.
pub struct PresetSources {
    slots: Vec<Slot>,
    pub variables: Variables,
    stored: BTreeMap<String, String>,
    pub catalogue: Arc<Catalogue>,
}

struct Slot {
    preset: &'static Preset,
    /// By the environment and by `/login`.
    standing: Standing,
    source: OnceLock<Result<Box<Source>>>,
}

/// How far the user has shown that they want a preset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Keyless,
    /// Its key is in one of [`SHARED_VARIABLES`]. It is listed, but used only when its name is given.
    SharedKey,
    OwnKey,
}

impl PresetSources {
    pub fn new(
        taken: &[&str],
        variables: Variables,
        stored: BTreeMap<String, String>,
        catalogue: Arc<Catalogue>,
    ) -> Self {
        let mut slots = Vec::with_capacity(PRESETS.len());
        for preset in PRESETS {
            let mut standing = if stored.contains_key(preset.hosted.id) { Standing::OwnKey } else { Standing::Keyless };
            for name in preset.hosted.key_variables {
                let is_shared = SHARED_VARIABLES.contains(name);
                if variables.get(name).is_none() {
                    continue;
                }
                standing = standing.max(if is_shared { Standing::SharedKey } else { Standing::OwnKey });
                if !is_shared {
                    variables.remember_key(name);
                }
            }
            if !taken.iter().any(|id| id.eq_ignore_ascii_case(preset.hosted.id)) {
                slots.push(Slot { preset, standing, source: OnceLock::new() });
            }
        }
        Self { slots, variables, stored, catalogue }
    }

    fn source<'a>(&'a self, slot: &'a Slot) -> Result<&'a Source> {
        let id = slot.preset.hosted.id;
        let make = || Source::new(id, Default::default(), &self.variables, self.stored.get(id), &self.catalogue);
        match slot.source.get_or_init(|| make().map(Box::new)) {
            Ok(source) => Ok(source),
            Err(error) => Err(anyhow!("The provider {id} is left out: {error}")),
        }
    }
}

impl Registry {
    /// The presets of at least this standing.
    pub(super) fn presets(&self, least: Standing) -> impl Iterator<Item = &Source> {
        let slots = self.presets.slots.iter().filter(move |slot| self.has_standing(slot, least));
        slots.filter_map(|slot| self.presets.source(slot).ok())
    }

    pub(super) fn preset_named(&self, name: &str, least: Standing) -> Result<Option<&Source>> {
        let slot = self.presets.slots.iter().find(|slot| slot.preset.hosted.id.eq_ignore_ascii_case(name));
        slot.filter(|slot| self.has_standing(slot, least)).map(|slot| self.presets.source(slot)).transpose()
    }

    /// `None` for a provider that is no preset.
    pub(super) fn standing_of(&self, provider: &str) -> Option<Standing> {
        let slot = self.presets.slots.iter().find(|slot| slot.preset.hosted.id == provider)?;
        Some(if self.has_standing(slot, Standing::OwnKey) { Standing::OwnKey } else { slot.standing })
    }

    /// Any provider, by its exact id.
    pub(super) fn source(&self, id: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.id == id).or_else(|| self.preset_named(id, Standing::Keyless).ok()?)
    }

    /// Every provider that has a key or needs none, in order of preference.
    pub(super) fn usable_sources(&self) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(|source| self.is_usable(source)).chain(self.presets(Standing::SharedKey))
    }

    fn has_standing(&self, slot: &Slot, least: Standing) -> bool {
        let id = slot.preset.hosted.id;
        let has_given_key = self.given_key.is_some() && self.given_key_owner.get().is_some_and(|owner| owner == id);
        slot.standing >= least || has_given_key || self.inherited.key(id).is_some()
    }
}
