//! The keys that `/login` has stored.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use crate::base::dirs::Dirs;
use crate::base::files::read_text;
use crate::base::private;

pub struct StoredKeys {
    pub path: PathBuf,
}

impl StoredKeys {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("keys.json") }
    }

    /// By provider.
    pub fn read(&self) -> Result<BTreeMap<String, String>> {
        let Some(text) = read_text(&self.path)?.filter(|text| !text.trim().is_empty()) else {
            return Ok(BTreeMap::new());
        };
        // The parser's own message may quote a key.
        serde_json::from_str(&text).map_err(|error| {
            let path = self.path.display();
            let line = error.line();
            anyhow!("{path}, line {line}: it is not a JSON object of providers and keys. Correct or delete it")
        })
    }

    /// `None` deletes the provider's key.
    pub fn write(&self, provider: &str, key: Option<&str>) -> Result<()> {
        let cannot = || format!("Cannot write {}", self.path.display());
        let _lock = private::lock_beside(&self.path).with_context(cannot)?;
        let mut keys = self.read()?;
        match key {
            Some(key) => keys.insert(provider.into(), key.into()),
            None => keys.remove(provider),
        };
        private::replace(&self.path, &(serde_json::to_string_pretty(&keys)? + "\n")).with_context(cannot)
    }
}
