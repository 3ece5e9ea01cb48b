//! Which of a session's agents have changed each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::state::FileToolState;
use crate::tools::files::seen::snapshots::canonical;

/// The author of each changed file, shared by all agents of a session. A file that no agent has changed has no entry.
#[derive(Clone, Default)]
pub struct Authors(Arc<Mutex<HashMap<PathBuf, Author>>>);

enum Author {
    /// An agent is known by the state of its file tools.
    Only(Weak<FileToolState>),
    Several,
}

/// One agent's lock on the authors. While it is held, no other agent's file tools write.
pub struct AuthorsGuard<'a> {
    authors: MutexGuard<'a, HashMap<PathBuf, Author>>,
    agent: Weak<FileToolState>,
}

impl Authors {
    /// Records that something other than the file tools has changed the file.
    pub fn changed_unseen(&self, path: &Path) {
        self.0.lock().insert(canonical(path), Author::Several);
    }

    pub fn lock(&self, agent: &Arc<FileToolState>) -> AuthorsGuard<'_> {
        AuthorsGuard { authors: self.0.lock(), agent: Arc::downgrade(agent) }
    }
}

impl AuthorsGuard<'_> {
    pub fn has_other_author(&self, path: &Path) -> bool {
        match self.authors.get(&canonical(path)) {
            None => false,
            Some(Author::Only(agent)) => !agent.ptr_eq(&self.agent),
            Some(Author::Several) => true,
        }
    }

    /// `is_whole` if nothing is left of what the file held.
    pub fn record_change(&mut self, path: &Path, is_whole: bool) {
        let is_alone = is_whole || !self.has_other_author(path);
        let author = if is_alone { Author::Only(self.agent.clone()) } else { Author::Several };
        self.authors.insert(canonical(path), author);
    }
}
