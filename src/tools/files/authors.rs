//! Which of a session's agents know of every change that the others have made to a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::snapshots::canonical;
use super::{Memory, lock};

/// An agent is known by the memory of its file tools. A file that none has changed has no entry.
#[derive(Clone, Default)]
pub struct Authors(Arc<Mutex<HashMap<PathBuf, Vec<Weak<Memory>>>>>);

/// Whoever holds it is the only one writing.
pub(super) struct Pen<'a> {
    informed: MutexGuard<'a, HashMap<PathBuf, Vec<Weak<Memory>>>>,
    agent: Weak<Memory>,
}

impl Authors {
    /// By something other than the file tools.
    pub fn changed_unseen(&self, path: &Path) {
        lock(&self.0).insert(canonical(path), Vec::new());
    }

    pub(super) fn pen(&self, agent: &Arc<Memory>) -> Pen<'_> {
        Pen { informed: lock(&self.0), agent: Arc::downgrade(agent) }
    }
}

impl Pen<'_> {
    pub fn is_informed(&self, path: &Path) -> bool {
        self.informed.get(&canonical(path)).is_none_or(|agents| agents.iter().any(|agent| agent.ptr_eq(&self.agent)))
    }

    pub fn has_read(&mut self, path: &Path) {
        if !self.is_informed(path) {
            self.informed.entry(canonical(path)).or_default().push(self.agent.clone());
        }
    }

    /// Editing some lines tells it nothing of the others.
    pub fn has_changed(&mut self, path: &Path, is_new: bool) {
        let agents = Vec::from_iter((is_new || self.is_informed(path)).then(|| self.agent.clone()));
        self.informed.insert(canonical(path), agents);
    }
}
