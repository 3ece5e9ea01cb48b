//! What belongs to a file besides its content: its mode, its owner and its extended attributes. On Linux, access lists
//! are such attributes.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Id, Objects};

/// Stored as an object of its own, which nearly all files of a workspace share.
#[derive(Serialize, Deserialize)]
#[cfg_attr(windows, expect(dead_code))]
struct Attributes {
    user: u32,
    group: u32,
    extended: Vec<(OsString, Vec<u8>)>,
}

#[cfg(unix)]
impl Objects {
    pub fn put_attributes(&self, path: &Path, metadata: &Metadata) -> Result<Option<Id>> {
        use std::os::unix::fs::MetadataExt;

        let mut extended: Vec<_> =
            names_at(path).filter_map(|name| Some((name.clone(), xattr::get(path, name).ok()??))).collect();
        extended.sort();
        let attributes = Attributes { user: metadata.uid(), group: metadata.gid(), extended };
        self.put_blob(&serde_json::to_vec(&attributes)?).map(Some)
    }

    /// Sets as many of them as it may, and then gives the first refusal. The mode must be set afterwards.
    pub fn restore_attributes(&self, path: &Path, attributes: Id) -> Result<()> {
        use std::os::unix::fs::{MetadataExt, lchown};

        let Attributes { user, group, extended } = serde_json::from_slice(&self.get(attributes)?)?;
        let mut results = Vec::new();
        let now = fs::symlink_metadata(path)?;
        if now.uid() != user {
            results.push(lchown(path, Some(user), None));
        }
        if now.gid() != group {
            results.push(lchown(path, None, Some(group)));
        }
        // A new file inherits its folder's access list, which it may not have had.
        for name in names_at(path) {
            if extended.iter().all(|(wanted, _)| *wanted != name) {
                // The system's own labels cannot be removed, and need not be.
                let _ = xattr::remove(path, name);
            }
        }
        // An access list may forbid setting the others, and sorts before them.
        for (name, value) in extended.iter().rev() {
            if xattr::get(path, name).ok().flatten().as_ref() != Some(value) {
                results.push(xattr::set(path, name, value));
            }
        }
        Ok(results.into_iter().collect::<io::Result<()>>()?)
    }
}

/// Many file systems have none, and say so with an error.
#[cfg(unix)]
fn names_at(path: &Path) -> impl Iterator<Item = OsString> {
    xattr::list(path).into_iter().flatten().filter(|name| !crate::base::attributes::is_computed(name))
}

#[cfg(windows)]
impl Objects {
    pub fn put_attributes(&self, _: &Path, _: &Metadata) -> Result<Option<Id>> {
        Ok(None)
    }

    pub fn restore_attributes(&self, _: &Path, _: Id) -> Result<()> {
        Ok(())
    }
}

#[cfg(unix)]
pub fn mode_of(metadata: &Metadata) -> u32 {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o7777
}

#[cfg(windows)]
pub fn mode_of(metadata: &Metadata) -> u32 {
    if metadata.permissions().readonly() { 0o555 } else { 0o755 }
}

#[cfg(unix)]
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(windows)]
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}
