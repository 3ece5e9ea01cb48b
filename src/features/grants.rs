//! What the user has allowed in answer to a question, for the session or for the project.

use std::collections::BTreeSet;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};

use crate::agent::{GrantStore, Scope};
use crate::base::dirs::Dirs;
use crate::permissions::{CommandPattern, SavedPrefixes};

/// All the agents of a session share one.
pub struct Grants {
    session: Mutex<BTreeSet<Scope>>,
    saved: SavedPrefixes,
}

impl Grants {
    pub fn new(dirs: &Dirs) -> Self {
        Self { session: Mutex::default(), saved: SavedPrefixes::of(dirs) }
    }

    /// Takes back everything, the project's saved prefixes too.
    pub fn forget(&self) -> Result<()> {
        self.session().clear();
        self.saved.update(BTreeSet::clear)
    }

    pub fn saved(&self) -> Result<BTreeSet<String>> {
        self.saved.read()
    }

    fn session(&self) -> MutexGuard<'_, BTreeSet<Scope>> {
        self.session.lock()
    }
}

#[async_trait]
impl GrantStore for Grants {
    fn has(&self, scope: &Scope) -> bool {
        self.session().contains(scope)
    }

    fn add(&self, scope: Scope) {
        self.session().insert(scope);
    }

    async fn save(&self, scope: Scope) -> Result<()> {
        self.add(scope.clone());
        let Scope::Prefixes(prefixes) = scope else { return Ok(()) };
        let saved = self.saved.clone();
        tokio::task::spawn_blocking(move || saved.update(|all| all.extend(prefixes))).await?
    }

    /// A file that cannot be read allows nothing, and says why when more is to be saved in it.
    fn patterns(&self) -> Vec<CommandPattern> {
        let mut prefixes = self.saved().unwrap_or_default();
        for scope in self.session().iter() {
            if let Scope::Prefixes(granted) = scope {
                prefixes.extend(granted.iter().cloned());
            }
        }
        prefixes.iter().map(|prefix| CommandPattern::new(&format!("{prefix} *"))).collect()
    }
}
