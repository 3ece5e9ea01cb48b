//! What a file has beside its content: an owner, a mode and extended attributes, among them Linux's access list.

use std::fs::File;
use std::io;

/// Makes `copy` like `original`. Whatever `copy` has inherited from its folder is taken away.
pub fn copy(original: &File, copy: &File) -> io::Result<()> {
    let metadata = original.metadata()?;
    // A change of owner clears capabilities and the set-user-id bit, so it comes first.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        fchown(copy, Some(metadata.uid()), Some(metadata.gid()))?;
        extended::copy(original, copy).map_err(|error| {
            io::Error::new(io::ErrorKind::Unsupported, format!("its extended attributes cannot be copied: {error}"))
        })?;
    }
    copy.set_permissions(metadata.permissions())
}

/// The system sets these attributes itself. Linux computes its own from the content, and macOS guards its own.
#[cfg(unix)]
pub fn is_computed(name: &std::ffi::OsStr) -> bool {
    ["security.ima", "security.evm", "com.apple.provenance", "com.apple.macl"].iter().any(|known| name == *known)
}

#[cfg(unix)]
mod extended {
    use std::ffi::OsString;
    use std::fs::File;
    use std::io;

    use xattr::FileExt;

    use super::is_computed;
    use crate::base::disk::is_unsupported;

    pub fn copy(original: &File, copy: &File) -> io::Result<()> {
        let wanted = names(original)?;
        for name in names(copy)? {
            if !wanted.contains(&name) {
                copy.remove_xattr(&name)?;
            }
        }
        for name in wanted {
            let Some(value) = original.get_xattr(&name)? else { continue };
            // Setting a security label can be forbidden even if it is the one that the file has.
            if copy.get_xattr(&name)?.as_ref() != Some(&value) {
                copy.set_xattr(&name, &value)?;
            }
        }
        Ok(())
    }

    fn names(file: &File) -> io::Result<Vec<OsString>> {
        match file.list_xattr() {
            Ok(names) => Ok(names.filter(|name| !is_computed(name)).collect()),
            Err(error) if is_unsupported(&error) => Ok(Vec::new()),
            Err(error) => Err(error),
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::path::Path;

    use crate::base::files::{move_by_copying, replace};

    const ACCESS_LIST: &str = "system.posix_acl_access";
    const DEFAULT_LIST: &str = "system.posix_acl_default";

    /// In the kernel's form: the owner and `user` may read and write, and nobody else.
    fn list_for(user: u32) -> Vec<u8> {
        let entries: [(u16, u16, u32); 5] = [(1, 6, !0), (2, 6, user), (4, 0, !0), (16, 6, !0), (32, 0, !0)];
        let mut bytes = 2_u32.to_le_bytes().to_vec();
        for (kind, rights, id) in entries {
            bytes.extend(kind.to_le_bytes());
            bytes.extend(rights.to_le_bytes());
            bytes.extend(id.to_le_bytes());
        }
        bytes
    }

    fn attribute(path: &Path, name: &str) -> Option<Vec<u8>> {
        xattr::get(path, name).unwrap()
    }

    #[test]
    fn attributes_survive_a_replacement_and_a_move_by_copying() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("private");
        fs::write(&path, "old").unwrap();
        xattr::set(&path, ACCESS_LIST, &list_for(4242)).unwrap();
        xattr::set(&path, "user.origin", b"scanner").unwrap();
        xattr::set(folder.path(), DEFAULT_LIST, &list_for(7)).unwrap();
        let before = path.metadata().unwrap();

        replace(&path, b"new").unwrap();
        assert_ne!(path.metadata().unwrap().ino(), before.ino(), "it is still swapped in whole");
        let moved = folder.path().join("moved");
        move_by_copying(&path, &moved).unwrap();

        assert!(!path.exists());
        assert_eq!(fs::read(&moved).unwrap(), b"new");
        assert_eq!(attribute(&moved, ACCESS_LIST), Some(list_for(4242)));
        assert_eq!(attribute(&moved, "user.origin").unwrap(), b"scanner");
        assert_eq!(moved.metadata().unwrap().mode(), before.mode());
    }

    #[test]
    fn a_folders_default_list_goes_to_new_files_only() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.path().join(name));
        fs::write(&old, "old").unwrap();
        fs::set_permissions(&old, PermissionsExt::from_mode(0o640)).unwrap();
        xattr::set(folder.path(), DEFAULT_LIST, &list_for(7)).unwrap();
        replace(&old, b"x").unwrap();
        replace(&new, b"x").unwrap();
        assert_eq!(attribute(&old, ACCESS_LIST), None);
        assert_eq!(old.metadata().unwrap().mode() & 0o777, 0o640);
        assert_eq!(attribute(&new, ACCESS_LIST), Some(list_for(7)));
    }
}
