//! The many names that one file has on Windows, brought to one form, so that comparing paths means something.

use std::path::{Component, Path, PathBuf, Prefix};

/// Git's bash, in which the model's commands run, writes `C:\work` as `/c/work`, and the temporary folder as `/tmp`.
pub fn from_bash(path: &Path) -> PathBuf {
    let mut parts = path.components();
    let (Some(Component::RootDir), Some(Component::Normal(first))) = (parts.next(), parts.next()) else {
        return path.into();
    };
    match first.as_encoded_bytes() {
        b"tmp" => std::env::temp_dir().join(parts),
        &[drive] if drive.is_ascii_alphabetic() => {
            PathBuf::from(format!(r"{}:\", char::from(drive.to_ascii_uppercase()))).join(parts)
        }
        _ => path.into(),
    }
}

/// `C:\work` as `/c/work`.
pub fn to_bash(path: &Path) -> PathBuf {
    let mut parts = path.components();
    match (drive_of(path), parts.nth(1)) {
        (Some(drive), Some(Component::RootDir)) => {
            PathBuf::from(format!("/{}", char::from(drive.to_ascii_lowercase()))).join(parts)
        }
        _ => path.into(),
    }
}

/// An absolute path as Windows reads it: without `\\?\`, `..`, or dots and spaces at the end of a name. If it begins
/// with one of `folders` in other letter case, it gets that folder's spelling. The disk is not asked.
pub fn plain(path: &Path, folders: [&Path; 2]) -> PathBuf {
    let path = dunce::simplified(path);
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let respelled = folders.into_iter().find_map(|folder| {
        let mut parts = path.components();
        let folded = |part: Component| part.as_os_str().to_string_lossy().to_uppercase();
        let is_inside = folder.components().all(|known| parts.next().map(folded) == Some(folded(known)));
        is_inside.then(|| folder.components().chain(parts).collect())
    });
    respelled.unwrap_or(path)
}

/// As far as the path exists, the disk's own spelling, which has no short names such as `PROGRA~1`.
pub fn as_on_disk(path: &Path) -> PathBuf {
    let found = path.ancestors().find_map(|existing| {
        let real = dunce::canonicalize(existing).ok()?;
        Some(real.components().chain(path.strip_prefix(existing).ok()?.components()).collect::<PathBuf>())
    });
    // A mapped drive keeps its letter, since many programs cannot work in `\\server\share`.
    found.filter(|real| drive_of(real).is_some() || drive_of(path).is_none()).unwrap_or_else(|| path.into())
}

fn drive_of(path: &Path) -> Option<u8> {
    match path.components().next()? {
        Component::Prefix(prefix) if let Prefix::Disk(drive) | Prefix::VerbatimDisk(drive) = prefix.kind() => {
            Some(drive)
        }
        _ => None,
    }
}
