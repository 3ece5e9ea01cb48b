//! Git's loose objects. Bytes go in and come out unchanged, since no filter or attribute is ever consulted.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use gix_hash::{Kind::Sha1, ObjectId};
use gix_object::{Kind, Write};
use gix_odb::loose::Store;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

/// What a small object really takes on most file systems.
pub const BLOCK: u64 = 4096;
const GONE: &str = "its copy is gone";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Id(pub(super) ObjectId);

impl Id {
    pub fn of_empty_file() -> Self {
        Self(ObjectId::empty_blob(Sha1))
    }
}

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

pub struct Objects {
    place: Place,
    /// Bytes of disk that this process has filled.
    written: AtomicU64,
    /// The part of those that [`Self::take_growth`] has reported.
    reported: AtomicU64,
}

enum Place {
    Disk(Store),
    Memory(Mutex<HashMap<Id, Vec<u8>>>),
}

impl Objects {
    pub fn at(folder: PathBuf) -> Self {
        Self { place: Place::Disk(Store::at(folder, Sha1)), written: 0.into(), reported: 0.into() }
    }

    pub fn in_memory() -> Self {
        Self { place: Place::Memory(Mutex::default()), written: 0.into(), reported: 0.into() }
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(self.place, Place::Disk(_))
    }

    pub fn put_blob(&self, bytes: &[u8]) -> Result<Id> {
        self.put(Kind::Blob, bytes)
    }

    /// On disk.
    pub fn has_blob(&self, bytes: &[u8]) -> bool {
        gix_object::compute_hash(Sha1, Kind::Blob, bytes).is_ok_and(|id| self.size(Id(id)) > 0)
    }

    pub(super) fn put(&self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        let id = Id(gix_object::compute_hash(Sha1, kind, bytes)?);
        match &self.place {
            Place::Memory(objects) => _ = objects.lock().insert(id, bytes.into()),
            // A power cut can leave an empty file under the name.
            Place::Disk(_) if self.size(id) > 0 => {}
            Place::Disk(store) => {
                store.write_buf_with_known_id(kind, bytes, id.0).context("cannot store a copy")?;
                self.count(self.size(id));
            }
        }
        Ok(id)
    }

    pub fn get(&self, id: Id) -> Result<Vec<u8>> {
        match &self.place {
            Place::Memory(objects) => objects.lock().get(&id).cloned().context(GONE),
            Place::Disk(store) => {
                let mut buffer = Vec::new();
                let found = store.try_find(&id.0, &mut buffer).context("its copy is damaged")?;
                Ok(found.context(GONE)?.data.to_vec())
            }
        }
    }

    /// Does nothing to objects on disk.
    pub fn release_memory(&self) {
        if let Place::Memory(objects) = &self.place {
            objects.lock().clear();
        }
    }

    /// On disk. It is 0 for one that is not there.
    pub fn size(&self, id: Id) -> u64 {
        let file = self.path(id).and_then(|path| path.metadata().ok());
        file.map_or(0, |file| file.len().next_multiple_of(BLOCK))
    }

    pub fn path(&self, id: Id) -> Option<PathBuf> {
        self.store().map(|store| store.object_path(&id.0))
    }

    /// Those on disk.
    pub fn all(&self) -> impl Iterator<Item = Id> {
        self.store().into_iter().flat_map(Store::iter).flatten().map(Id)
    }

    fn store(&self) -> Option<&Store> {
        match &self.place {
            Place::Disk(store) => Some(store),
            Place::Memory(_) => None,
        }
    }

    pub fn count(&self, bytes: u64) {
        self.written.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn written(&self) -> u64 {
        self.written.load(Ordering::Relaxed)
    }

    /// The bytes written since this was last asked, once they are at least `least`.
    pub fn take_growth(&self, least: u64) -> u64 {
        let written = self.written();
        if written < self.reported.load(Ordering::Relaxed) + least {
            return 0;
        }
        written.saturating_sub(self.reported.fetch_max(written, Ordering::Relaxed))
    }
}
