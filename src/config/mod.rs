//! Settings: one table that declares them, and the layers that give them values.

mod check;
pub mod claude;
pub mod document;
pub mod keys;
mod load;
pub mod names;
mod project;
mod save;
mod schema;
#[cfg(test)]
mod tests;
pub mod themes;
mod words;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::check::{plain, shown};
pub use self::load::{global_file, overlay_files};
use self::names::Target;
pub use self::project::ProjectValue;
pub use self::save::{project_file, save, save_in_project, set_in_file, set_member};
pub use self::schema::{Key, Kind};
use crate::base::dirs::Dirs;

/// The effective value of every setting. A session's parts share one, so what they read at each use is current.
#[derive(Debug, Default)]
pub struct Settings {
    state: RwLock<State>,
    project_values: Vec<ProjectValue>,
    unused: Vec<Unused>,
    trust_warnings: Vec<String>,
}

/// A key in one of the user's files that has no effect here.
#[derive(Clone, Debug, PartialEq)]
pub struct Unused {
    /// As it is shown.
    pub file: String,
    pub key: String,
}

#[derive(Clone, Debug, Default)]
struct State {
    /// Checked values by dotted key. A setting that is absent has its default.
    values: Map<String, Value>,
    /// The file that gave each setting, and each member of a record, its value.
    origins: BTreeMap<String, PathBuf>,
    /// Values for this process, which win over every file. A key may be that of a record's member.
    pinned: Map<String, Value>,
}

impl<T> From<Key<T>> for Target<'_> {
    fn from(key: Key<T>) -> Self {
        Self { declaration: key.declaration(), member: None }
    }
}

impl Settings {
    pub fn get<T: DeserializeOwned>(&self, key: Key<T>) -> T {
        let value = self.value(key.into());
        T::deserialize(value).expect("values are checked against their declaration when they are read")
    }

    /// Overrides a setting for this process, as a flag does.
    pub fn set<T: serde::Serialize>(&mut self, key: Key<T>, value: T) {
        self.pin(key, value);
    }

    /// [`Self::set`] for settings that are in use.
    pub fn pin<T: serde::Serialize>(&self, key: Key<T>, value: T) {
        self.write().pinned.insert(key.name.into(), serde_json::json!(value));
    }

    /// [`Self::pin`] for some members of a record. Its other members still follow the files.
    pub fn pin_members(&self, key: Key<BTreeMap<String, String>>, members: &BTreeMap<String, String>) {
        for (member, value) in members {
            self.write().pinned.insert(format!("{}.{member}", key.name), value.as_str().into());
        }
    }

    /// [`Self::pin`] for a key and a value that have come from another part of omp as data.
    pub fn pin_value(&self, key: &str, value: &Value) -> anyhow::Result<()> {
        let target = Target::find(key).filter(|target| target.member.is_none());
        let target = target.ok_or_else(|| anyhow::anyhow!("There is no setting {key}"))?;
        let value = if value.is_null() { target.declaration.default() } else { target.kind().check(value)? };
        self.write().pinned.insert(key.into(), value);
        Ok(())
    }

    /// A path, or a bare name to look for on `PATH`.
    pub fn program(&self, key: Key<Option<String>>, dirs: &Dirs) -> Option<PathBuf> {
        let written = self.get(key).filter(|written| !written.trim().is_empty())?;
        Some(if written.contains('/') { dirs.resolve(written) } else { written.into() })
    }

    pub fn is_pinned(&self, target: Target) -> bool {
        let state = self.read();
        state.pinned.contains_key(target.declaration.key) || state.pinned.contains_key(&target.name())
    }

    /// Whether a file or a flag has chosen its value, even if that is the default.
    pub fn is_set(&self, target: Target) -> bool {
        self.is_pinned(target) || self.origin(target).is_some()
    }

    /// `null` if it is not set.
    pub fn value(&self, Target { declaration, member }: Target) -> Value {
        let state = self.read();
        let given = state.pinned.get(declaration.key).or(state.values.get(declaration.key));
        let mut whole = given.cloned().unwrap_or_else(|| declaration.default());
        if let Some(members) = whole.as_object_mut() {
            for (name, value) in &state.pinned {
                if let Some(member) = document::below(name, declaration.key).filter(|member| !member.is_empty()) {
                    members.insert(member.into(), value.clone());
                }
            }
        }
        match member {
            Some(member) => whole[member].clone(),
            None => whole,
        }
    }

    /// A list of paths, made absolute.
    pub fn paths(&self, key: Key<Vec<String>>, dirs: &Dirs) -> Vec<PathBuf> {
        self.get(key)
            .iter()
            .map(|path| path.trim())
            .filter(|path| !path.is_empty())
            .map(|path| dirs.resolve(path))
            .collect()
    }

    pub fn project_values(&self) -> &[ProjectValue] {
        &self.project_values
    }

    /// What each of the project's files asked for and did not get.
    pub fn trust_warnings(&self) -> &[String] {
        &self.trust_warnings
    }

    pub fn unused(&self) -> &[Unused] {
        &self.unused
    }

    pub fn origin(&self, target: Target) -> Option<PathBuf> {
        self.read().origins.get(&target.name()).cloned()
    }

    /// Takes over from `fresh` the settings whose keys are `wanted`, and returns the keys whose values changed.
    pub fn adopt(&self, fresh: &Self, wanted: impl Fn(&str) -> bool) -> Vec<&'static str> {
        let fresh = fresh.read().clone();
        let mut state = self.write();
        let mut changed = Vec::new();
        for key in keys::TABLE.iter().map(|declaration| declaration.key).filter(|key| wanted(key)) {
            let old = match fresh.values.get(key) {
                Some(value) => state.values.insert(key.into(), value.clone()),
                None => state.values.remove(key),
            };
            changed.extend((old.as_ref() != fresh.values.get(key)).then_some(key));
        }
        let is_wanted = |name: &str| Target::find(name).is_some_and(|target| wanted(target.declaration.key));
        state.origins.retain(|name, _| !is_wanted(name));
        state.origins.extend(fresh.origins.into_iter().filter(|(name, _)| is_wanted(name)));
        for (key, value) in fresh.pinned {
            if !state.pinned.contains_key(&key) {
                changed.extend(Target::find(&key).map(|target| target.declaration.key));
                state.pinned.insert(key, value);
            }
        }
        changed
    }

    fn put(&mut self, target: Target, value: Value, origin: &Path) {
        let Target { declaration, member } = target;
        let mut state = self.write();
        let whole = state.values.entry(declaration.key).or_insert_with(|| declaration.default());
        match member {
            Some(member) => whole[member] = value,
            None => *whole = value,
        }
        state.origins.extend([declaration.key.into(), target.name()].map(|name| (name, origin.into())));
    }

    fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    fn write(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write()
    }
}
