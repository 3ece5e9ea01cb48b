//! Where a path really leads, and what a file can be called.

use std::fs;
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

/// Of symbolic links. The system gives up sooner.
const LONGEST_CHAIN: usize = 64;

/// An absolute path with every link and `..` resolved, as far as any of it exists. A dangling link is followed too.
pub fn real_path(path: &Path) -> PathBuf {
    let real = without_links(path);
    #[cfg(windows)]
    let real = super::windows_paths::as_on_disk(&real);
    real
}

fn without_links(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    let mut rest = path.to_owned();
    let mut links = 0;
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return real };
        let mut next = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::Prefix(_) | Component::RootDir => real.push(part),
            Component::Normal(name) => match fs::read_link(real.join(name)) {
                Ok(target) if links < LONGEST_CHAIN => (next, links) = (target.join(next), links + 1),
                _ => real.push(name),
            },
        }
        rest = next;
    }
}

/// As [`real_path`], for a path that may itself be a link, which is then meant and not its target.
pub fn real_place(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real_path(folder).join(name),
        _ => real_path(path),
    }
}

/// The path without `.` and `..`, going by its text alone, as a shell's `cd` does.
pub fn lexical(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir => _ = plain.pop(),
            _ => plain.push(part),
        }
    }
    plain
}

/// `name`, or if no file can have one so long, a hash of it and its end.
pub fn fitting_name(name: String) -> String {
    let length = if cfg!(any(target_os = "macos", windows)) { name.encode_utf16().count() } else { name.len() };
    if length <= 255 { name } else { format!("{:.16x}-{}", Sha256::digest(&name), super::text::tail(&name, 200)) }
}

/// Where a chain of symbolic links ends, even if nothing is there yet.
pub(super) fn follow_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(LONGEST_CHAIN).last().expect("it starts with the path")
}
