//! What is at one path at one moment.

use std::fs::{self, Metadata};
use std::hash::{Hash, Hasher};
use std::io::ErrorKind::{InvalidFilename, NotADirectory, NotFound};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use super::{Id, Repository, mode_of};
use crate::base::files;
use crate::base::spelling::Spelling;

/// The largest file that is copied because a file tool is about to change it. This is far above what `edit` takes.
pub const LARGEST_SINGLE: u64 = 256 << 20;

/// `attributes` is `None` where they are not known: on Windows, and in records of format 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Version {
    File { mode: u32, blob: Id, attributes: Option<Id> },
    Link { target: Id, attributes: Option<Id> },
    Folder { mode: u32, attributes: Option<Id> },
    Uncopied(Uncopied),
}

/// Something of which there is no copy. It can be recognised again, also after a move, and so it can be moved back.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Uncopied {
    pub reason: Reason,
    pub is_folder: bool,
    pub identity: u64,
    /// Of a file's size, time and mode. Nothing is known of what a folder holds.
    pub stamp: u64,
}

impl PartialEq for Uncopied {
    /// The reason depends on where it lies, so it does not count.
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity && self.stamp == other.stamp
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Reason {
    Ignored,
    Large,
    Git,
    /// Only in copies of format 1. What is private is not even listed now.
    Private,
    Unreadable,
    Special,
    Outside,
    NoRoom,
    /// It was kept as a plain file, since a command was about to destroy it.
    Rescued,
}

impl Reason {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Ignored => "it is ignored",
            Self::Large => "it is too large",
            Self::Git => "it is git's own",
            Self::Private => "it is private",
            Self::Unreadable => "it could not be read",
            Self::Special => "it is no regular file",
            Self::Outside => "it is outside the workspace",
            Self::NoRoom => "there was no room for a copy",
            Self::Rescued => "it was changed in place, or what omp kept of it has expired",
        }
    }
}

impl Uncopied {
    /// A file of which nothing is known. It is like no other.
    pub fn unknown(reason: Reason) -> Self {
        Self { reason, is_folder: false, identity: 0, stamp: 0 }
    }

    pub fn of(metadata: &Metadata, reason: Reason) -> Self {
        let is_folder = metadata.is_dir();
        let stamp = if is_folder { 1 } else { hash((metadata.len(), metadata.modified().ok(), mode_of(metadata))) };
        Self { reason, is_folder, identity: identity_of(metadata), stamp }
    }
}

impl Version {
    /// A file's bytes, or where a link leads.
    pub fn content(self) -> Option<Id> {
        match self {
            Self::File { blob: id, .. } | Self::Link { target: id, .. } => Some(id),
            Self::Folder { .. } | Self::Uncopied(_) => None,
        }
    }

    /// The same for the same content at any path. A folder or an empty file has none to lose.
    pub fn content_key(self) -> Option<u64> {
        let content = self.content().filter(|content| *content != Id::of_empty_file());
        content.map(hash).or(self.uncopied().map(|uncopied| uncopied.identity))
    }

    pub fn attributes(self) -> Option<Id> {
        match self {
            Self::File { attributes, .. } | Self::Link { attributes, .. } | Self::Folder { attributes, .. } => {
                attributes
            }
            Self::Uncopied(_) => None,
        }
    }

    pub fn with_attributes(self, attributes: Option<Id>) -> Self {
        match self {
            Self::File { mode, blob, .. } => Self::File { mode, blob, attributes },
            Self::Link { target, .. } => Self::Link { target, attributes },
            Self::Folder { mode, .. } => Self::Folder { mode, attributes },
            Self::Uncopied(_) => self,
        }
    }

    pub fn uncopied(self) -> Option<Uncopied> {
        if let Self::Uncopied(uncopied) = self { Some(uncopied) } else { None }
    }

    pub fn objects(self) -> impl Iterator<Item = Id> {
        self.content().into_iter().chain(self.attributes())
    }
}

/// Whether it is a folder whose contents have versions of their own.
pub fn is_folder(version: Option<Version>) -> bool {
    matches!(version, Some(Version::Folder { .. }))
}

/// Whether they are the same but for their attributes, which some systems add to on their own.
pub fn is_like(one: Option<Version>, other: Option<Version>) -> bool {
    one.map(|version| version.with_attributes(None)) == other.map(|version| version.with_attributes(None))
}

impl Repository {
    /// What is at `path` now, which is copied. Nothing is behind a link to a folder, or under another spelling.
    pub(in crate::workspace::changes) fn version_at(
        &self,
        path: &Path,
        spelling: &Spelling,
    ) -> Result<Option<Version>> {
        match Self::metadata_at(path, spelling)? {
            Some(metadata) => self.copy(path, &metadata, LARGEST_SINGLE),
            None => Ok(None),
        }
    }

    pub(in crate::workspace::changes) fn metadata_at(path: &Path, spelling: &Spelling) -> Result<Option<Metadata>> {
        match fs::symlink_metadata(path) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
            _ if path.ancestors().skip(1).any(Path::is_symlink) || spelling.of(path) != path => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    /// Of a folder only the folder itself. `None` if it has gone. It fails only if the copy cannot be stored.
    pub(in crate::workspace::changes) fn copy(
        &self,
        path: &Path,
        metadata: &Metadata,
        largest: u64,
    ) -> Result<Option<Version>> {
        let uncopied = |reason| Ok(Some(Version::Uncopied(Uncopied::of(metadata, reason))));
        let mode = mode_of(metadata);
        let version = if metadata.is_dir() {
            Version::Folder { mode, attributes: None }
        } else if metadata.is_symlink() {
            let Ok(target) = fs::read_link(path) else { return uncopied(Reason::Unreadable) };
            Version::Link { target: self.objects.put_blob(target.as_os_str().as_encoded_bytes())?, attributes: None }
        } else if !metadata.is_file() {
            return uncopied(Reason::Special);
        } else if metadata.len() > largest {
            return uncopied(Reason::Large);
        } else {
            match files::read_bytes(path, largest) {
                Ok(Some(bytes)) => Version::File { mode, blob: self.objects.put_blob(&bytes)?, attributes: None },
                Ok(None) => return Ok(None),
                Err(_) => return uncopied(Reason::Unreadable),
            }
        };
        Ok(Some(version.with_attributes(self.objects.put_attributes(path, metadata)?)))
    }

    /// Empty for what has none.
    pub fn content(&self, version: Option<Version>) -> Result<Vec<u8>> {
        version.and_then(Version::content).map_or(Ok(Vec::new()), |id| self.objects.get(id))
    }
}

/// These hashes are stored, so the standard library's hasher, which may change between releases, would not do.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A number for the file itself, which a move keeps. The time of birth tells apart two files that got the same inode.
pub fn identity_of(metadata: &Metadata) -> u64 {
    #[cfg(unix)]
    return hash((std::os::unix::fs::MetadataExt::ino(metadata), metadata.created().ok()));
    #[cfg(windows)]
    hash(metadata.created().ok())
}

/// When anything about it last changed. No program can set this back.
#[cfg(unix)]
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    SystemTime::UNIX_EPOCH + std::time::Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

#[cfg(windows)]
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or_else(|_| SystemTime::now())
}

#[cfg(unix)]
pub fn has_other_names(metadata: &Metadata) -> bool {
    !metadata.is_dir() && std::os::unix::fs::MetadataExt::nlink(metadata) > 1
}

#[cfg(windows)]
pub fn has_other_names(_: &Metadata) -> bool {
    false
}

/// Whether one can be renamed to the other. Neither need exist yet.
pub fn is_on_same_disk(one: &Path, other: &Path) -> bool {
    let disk = |path: &Path| path.ancestors().skip(1).find_map(disk_of);
    disk(one) == disk(other)
}

/// Two mounts of one disk, as a container's volumes may be, count as two disks.
#[cfg(target_os = "linux")]
fn disk_of(folder: &Path) -> Option<impl PartialEq + use<>> {
    use rustix::fs::{AtFlags, CWD, StatxFlags, statx};
    let found = statx(CWD, folder, AtFlags::empty(), StatxFlags::MNT_ID).ok()?;
    Some((found.stx_dev_major, found.stx_dev_minor, found.stx_mnt_id))
}

#[cfg(all(unix, not(target_os = "linux")))]
fn disk_of(folder: &Path) -> Option<impl PartialEq + use<>> {
    folder.metadata().ok().map(|metadata| std::os::unix::fs::MetadataExt::dev(&metadata))
}

#[cfg(windows)]
fn disk_of(folder: &Path) -> Option<impl PartialEq + use<>> {
    folder.components().next().map(|drive| drive.as_os_str().to_owned())
}
