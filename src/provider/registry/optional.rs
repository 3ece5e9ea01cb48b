//! The optional providers: the services and the presets. They are made when first needed, and tried after all others.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};

use super::Registry;
use super::builtin::{self, Hosted};
use super::presets::SHARED_VARIABLES;
use super::source::Source;
use crate::provider::services::Standing;
use crate::secrets::Variables;

/// The optional providers that `models.yml` and the order of providers leave out. The others are among the registry's
/// sources.
pub struct Optional {
    slots: Vec<Slot>,
    stored: BTreeMap<String, String>,
}

struct Slot {
    hosted: &'static Hosted,
    /// By its keys, in the environment and from `/login`.
    standing: Standing,
    source: OnceLock<Result<Box<Source>>>,
}

impl Optional {
    pub fn new(taken: &[&str], variables: &Variables, stored: BTreeMap<String, String>) -> Self {
        let mut slots = Vec::new();
        for hosted in builtin::optional() {
            let mut standing = if stored.contains_key(hosted.id) { Standing::Ready } else { Standing::Absent };
            for name in hosted.key_variables.iter().filter(|name| variables.get(name).is_some()) {
                if SHARED_VARIABLES.contains(name) {
                    standing = standing.max(Standing::Ambient);
                } else {
                    standing = Standing::Ready;
                    variables.remember_key(name);
                }
            }
            if !taken.iter().any(|id| id.eq_ignore_ascii_case(hosted.id)) {
                slots.push(Slot { hosted, standing, source: OnceLock::new() });
            }
        }
        Self { slots, stored }
    }
}

impl Registry {
    /// The optional providers of at least this standing.
    pub(super) fn optional(&self, least: Standing) -> impl Iterator<Item = &Source> {
        let slots = self.optional.slots.iter().filter(move |slot| self.has_standing(slot, least));
        slots.filter_map(|slot| self.source_of(slot).ok())
    }

    pub(super) fn optional_named(&self, name: &str, least: Standing) -> Result<Option<&Source>> {
        let slot = self.optional.slots.iter().find(|slot| slot.hosted.id.eq_ignore_ascii_case(name));
        slot.filter(|slot| self.has_standing(slot, least)).map(|slot| self.source_of(slot)).transpose()
    }

    /// `None` for a provider that is not optional.
    pub(super) fn standing_of(&self, provider: &str) -> Option<Standing> {
        let slot = self.optional.slots.iter().find(|slot| slot.hosted.id == provider)?;
        Some(self.standing_with(provider, slot.standing, slot.hosted.service, slot.hosted.base_url))
    }

    /// Any provider, by its exact id.
    pub(super) fn source(&self, id: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.id == id).or_else(|| self.optional_named(id, Standing::Absent).ok()?)
    }

    /// Every provider of at least this standing, in order of preference.
    pub(super) fn sources_from(&self, least: Standing) -> impl Iterator<Item = &Source> {
        self.sources.iter().filter(move |source| self.standing(source) >= least).chain(self.optional(least))
    }

    fn source_of<'a>(&'a self, slot: &'a Slot) -> Result<&'a Source> {
        let id = slot.hosted.id;
        let stored = self.optional.stored.get(id);
        let make = || Source::new(id, Default::default(), &self.machine.variables, stored, &self.catalogue);
        match slot.source.get_or_init(|| make().map(Box::new)) {
            Ok(source) => Ok(source),
            Err(error) => Err(anyhow!("The provider {id} is left out: {error}")),
        }
    }

    fn has_standing(&self, slot: &Slot, least: Standing) -> bool {
        let Hosted { id, base_url, service, .. } = slot.hosted;
        slot.standing >= least || self.standing_with(id, slot.standing, *service, base_url) >= least
    }
}
