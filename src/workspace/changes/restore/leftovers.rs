//! What earlier undos had to leave, since there was no copy of what a turn had changed. It is still omp's own work, so
//! it is no reason to withhold the copy that a turn before that one has.

use std::cell::OnceCell;
use std::path::Path;

use anyhow::Result;

use crate::base::spelling::Spelling;
use crate::workspace::changes::store::{Change, Repository, Version, is_like};

pub struct Leftovers<'a> {
    repository: &'a Repository,
    /// This takes reading every record, and few plans need it.
    changes: OnceCell<Vec<Change>>,
}

impl<'a> Leftovers<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        Self { repository, changes: OnceCell::new() }
    }

    /// What is at `path` now, if an undo left it there in place of `base`. Otherwise `base`.
    pub fn follow(&self, path: &Path, base: Option<Version>, spelling: &Spelling) -> Result<Option<Version>> {
        let is_there = |version| anyhow::Ok(is_like(self.repository.version_like(path, version, spelling)?, version));
        if base.and_then(Version::uncopied).is_none() || is_there(base)? {
            return Ok(base);
        }
        for change in self.changes.get_or_init(|| self.read()) {
            if change.path == path && change.from == base && is_there(change.to)? {
                return Ok(change.to);
            }
        }
        Ok(base)
    }

    fn read(&self) -> Vec<Change> {
        let ids = self.repository.record_ids().unwrap_or_default();
        let records = ids.iter().filter_map(|id| self.repository.read_record(id).ok());
        records.filter(|record| !record.is_undone).flat_map(|record| record.leftovers).collect()
    }
}
