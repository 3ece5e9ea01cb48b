//! Git's loose objects. Bytes go in and come out unchanged, since no filter or attribute is ever consulted.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use gix_hash::{Kind::Sha1, ObjectId};
use gix_object::{Kind, Write};
use gix_odb::loose::Store;
use serde::{Deserialize, Serialize};

/// What a small object really takes on most file systems.
const BLOCK: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub(super) ObjectId);

impl From<Id> for String {
    fn from(id: Id) -> Self {
        id.0.to_string()
    }
}

impl TryFrom<String> for Id {
    type Error = anyhow::Error;

    fn try_from(hex: String) -> Result<Self> {
        Ok(Self(hex.parse()?))
    }
}

pub(super) struct Objects {
    store: Store,
    /// Bytes of disk since [`Self::take_growth`].
    growth: AtomicU64,
}

impl Objects {
    pub fn at(folder: PathBuf) -> Self {
        Self { store: Store::at(folder, Sha1), growth: AtomicU64::new(0) }
    }

    pub fn put(&self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        let id = Id(gix_object::compute_hash(Sha1, kind, bytes)?);
        // A power cut can leave an empty file under the name.
        if self.size(id) == 0 {
            self.store.write_buf_with_known_id(kind, bytes, id.0).context("cannot store a copy")?;
            self.growth.fetch_add(self.size(id), Ordering::Relaxed);
        }
        Ok(id)
    }

    pub fn get(&self, id: Id) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        let found = self.store.try_find(&id.0, &mut buffer).context("its copy is damaged")?;
        Ok(found.context("its copy is gone")?.data.to_vec())
    }

    pub fn size(&self, id: Id) -> u64 {
        self.path(id).metadata().map_or(0, |file| file.len().next_multiple_of(BLOCK))
    }

    pub fn path(&self, id: Id) -> PathBuf {
        self.store.object_path(&id.0)
    }

    pub fn all(&self) -> impl Iterator<Item = Id> {
        self.store.iter().flatten().map(Id)
    }

    pub fn take_growth(&self) -> u64 {
        self.growth.swap(0, Ordering::Relaxed)
    }
}
