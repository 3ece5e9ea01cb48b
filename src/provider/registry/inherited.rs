//! The API keys that omp 18 has stored.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::base::dirs::Dirs;
use crate::secrets::{self, inherited};

pub struct Inherited {
    path: PathBuf,
    keys: OnceLock<HashMap<String, String>>,
}

impl Inherited {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("agent.db"), keys: OnceLock::new() }
    }

    pub fn key(&self, provider: &str) -> Option<&str> {
        self.keys.get_or_init(|| self.read()).get(provider).map(String::as_str)
    }

    /// A provider's newest key wins.
    fn read(&self) -> HashMap<String, String> {
        let mut keys = HashMap::new();
        for credential in inherited::credentials(&self.path).into_iter().filter(|it| it.is_usable_key) {
            if let Some(key) = credential.data["key"].as_str().map(str::trim).filter(|key| !key.is_empty()) {
                secrets::remember_key(&format!("{}_key", credential.provider), key);
                keys.insert(credential.provider, key.into());
            }
        }
        keys
    }
}
