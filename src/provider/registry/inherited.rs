//! The API keys that omp 18 has stored.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::base::dirs::Dirs;
use crate::secrets::{self, inherited};

pub struct Inherited {
    path: PathBuf,
    stored: OnceLock<Stored>,
}

#[derive(Default)]
struct Stored {
    keys: HashMap<String, String>,
    /// The providers that it is signed in to.
    sign_ins: HashSet<String>,
}

impl Inherited {
    pub fn of(dirs: &Dirs) -> Self {
        Self { path: dirs.agent.join("agent.db"), stored: OnceLock::new() }
    }

    pub fn key(&self, provider: &str) -> Option<&str> {
        self.stored().keys.get(provider).map(String::as_str)
    }

    /// Its sign-ins were made under other clients' names, so they are only ever mentioned.
    pub(super) fn has_sign_in(&self, provider: &str) -> bool {
        self.stored().sign_ins.contains(provider)
    }

    /// A provider's newest key wins.
    fn stored(&self) -> &Stored {
        self.stored.get_or_init(|| {
            let mut stored = Stored::default();
            for credential in inherited::credentials(&self.path) {
                let key = credential.data["key"].as_str().map(str::trim).filter(|key| !key.is_empty());
                if let Some(key) = key.filter(|_| credential.is_usable_key) {
                    secrets::remember_key(&format!("{}_key", credential.provider), key);
                    stored.keys.insert(credential.provider, key.into());
                } else if credential.data["refresh"].is_string() {
                    stored.sign_ins.insert(credential.provider);
                }
            }
            stored
        })
    }
}
