//! What earlier undos had to leave, since there was no copy of what a turn had changed. It is still omp's own work, so
//! it is no reason to withhold the copy that a turn before that one has.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::Result;

use crate::backends::changes::store::{Change, Origin, Repository, Version, is_like, net_changes};
use crate::base::spelling::Spelling;

pub struct Leftovers<'a> {
    repository: &'a Repository,
    /// Oldest first. This takes reading every record, and few plans need it.
    changes: OnceCell<Vec<Change>>,
}

impl<'a> Leftovers<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        Self { repository, changes: OnceCell::new() }
    }

    /// What is at `path` now, if turns that have been undone made that of `base`. Otherwise `base`.
    pub fn follow(&self, path: &Path, base: Option<Version>, spelling: &Spelling) -> Result<Option<Version>> {
        let is_there = |version| anyhow::Ok(is_like(self.repository.version_like(path, version, spelling)?, version));
        if base.and_then(Version::uncopied).is_none() || is_there(base)? {
            return Ok(base);
        }
        let mut version = base;
        for change in self.changes.get_or_init(|| self.read()).iter().filter(|change| change.path == path) {
            if change.from == version {
                version = change.to;
                if is_there(version)? {
                    return Ok(version);
                }
            }
        }
        Ok(base)
    }

    fn read(&self) -> Vec<Change> {
        let ids = self.repository.record_ids().unwrap_or_default();
        let mut changes = Vec::new();
        for record in ids.iter().filter_map(|id| self.repository.read_record(id).ok()).filter(|it| it.is_undone) {
            let made = net_changes(&record.steps).into_iter().filter(|net| *net.origin != Origin::Restore);
            let is_left =
                |change: &Change| change.source.is_none() && change.from.and_then(Version::uncopied).is_some();
            changes.extend(made.map(|net| net.change).filter(is_left));
        }
        changes
    }
}
