//! Settings: one table that declares them, and the layers that give them values.

pub mod keys;
mod schema;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use schema::Key;

/// The effective value of every setting.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Checked values by dotted key. A setting that is absent has its default.
    values: Map<String, Value>,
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
}
