//! Which of a session's agents have changed each file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

use super::Memory;
use super::snapshots::canonical;

/// A file that no agent has changed has no entry.
#[derive(Clone, Default)]
pub struct Authors(Arc<Mutex<HashMap<PathBuf, Author>>>);

enum Author {
    /// An agent is known by the memory of its file tools.
    Only(Weak<Memory>),
    Several,
}

/// Whoever holds it is the only one writing.
pub(super) struct Pen<'a> {
    authors: MutexGuard<'a, HashMap<PathBuf, Author>>,
    agent: Weak<Memory>,
}

impl Authors {
    /// By something other than the file tools.
    pub fn changed_unseen(&self, path: &Path) {
        self.0.lock().insert(canonical(path), Author::Several);
    }

    pub(super) fn pen(&self, agent: &Arc<Memory>) -> Pen<'_> {
        Pen { authors: self.0.lock(), agent: Arc::downgrade(agent) }
    }
}

impl Pen<'_> {
    pub fn has_other_author(&self, path: &Path) -> bool {
        match self.authors.get(&canonical(path)) {
            None => false,
            Some(Author::Only(agent)) => !agent.ptr_eq(&self.agent),
            Some(Author::Several) => true,
        }
    }

    /// `is_whole` if nothing is left of what the file held.
    pub fn has_changed(&mut self, path: &Path, is_whole: bool) {
        let is_alone = is_whole || !self.has_other_author(path);
        let author = if is_alone { Author::Only(self.agent.clone()) } else { Author::Several };
        self.authors.insert(canonical(path), author);
    }
}
