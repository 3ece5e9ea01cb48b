//! Settings: one table that declares them, and the layers that give them values.

mod check;
mod document;
pub mod keys;
mod load;
pub mod names;
mod project;
mod save;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::check::plain;
use self::names::Target;
pub use self::save::{save, set_member};
pub use self::schema::{Key, Kind};

/// The effective value of every setting.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Checked values by dotted key. A setting that is absent has its default.
    values: Map<String, Value>,
    /// The file that gave each setting, and each member of a record, its value.
    origins: BTreeMap<String, PathBuf>,
    /// What the project wanted and did not get, for lack of trust.
    withheld: Vec<(String, Value)>,
}

impl Settings {
    pub fn get<T: DeserializeOwned>(&self, key: Key<T>) -> T {
        let value = self.values.get(key.name).cloned().unwrap_or_else(|| key.declaration().default());
        T::deserialize(value).expect("values are checked against their declaration when they are read")
    }

    /// Overrides a setting for this process, as a flag does.
    pub fn set<T: serde::Serialize>(&mut self, key: Key<T>, value: T) {
        self.values.insert(key.name.into(), serde_json::json!(value));
    }

    /// `null` if it is not set.
    pub fn value(&self, Target { declaration, member }: Target) -> Value {
        let default = declaration.default();
        let whole = self.values.get(declaration.key).unwrap_or(&default);
        member.map_or(whole, |member| &whole[member]).clone()
    }

    pub fn withheld(&self) -> &[(String, Value)] {
        &self.withheld
    }

    pub fn origin(&self, target: Target) -> Option<&Path> {
        self.origins.get(&target.name()).map(PathBuf::as_path)
    }

    fn put(&mut self, target: Target, value: Value, origin: &Path) {
        let Target { declaration, member } = target;
        let whole = self.values.entry(declaration.key).or_insert_with(|| declaration.default());
        match member {
            Some(member) => whole[member] = value,
            None => *whole = value,
        }
        self.origins.extend([declaration.key.into(), target.name()].map(|name| (name, origin.into())));
    }
}
