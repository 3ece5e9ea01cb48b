//! Names that a model cannot tell apart, such as a macOS screenshot's, whose last space is a narrow one.

use std::path::{Component, Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

pub const DIFFERENCES: &str = "Unicode form, kind of space or kind of quote";
/// No system opens a longer path, so it is not worth listing folders for.
const LONGEST_PATH: usize = 4096;

/// `path` if it exists, else the only existing path that looks like it. Failing that, the same goes for its folder.
pub fn resolve(path: PathBuf) -> PathBuf {
    if !path.to_str().is_some_and(may_have_lookalikes) || exists(&path) {
        return path;
    }
    let mut typed = PathBuf::new();
    let mut resolved = PathBuf::new();
    let mut candidates = vec![PathBuf::new()];
    for part in path.components() {
        typed.push(part);
        resolved.push(part);
        candidates = step(&candidates, part);
        if candidates.contains(&typed) {
            resolved.clone_from(&typed);
        } else if let [only] = &candidates[..] {
            resolved.clone_from(only);
        }
    }
    resolved
}

/// Every existing path that looks like `path`.
pub fn all(path: &Path) -> Vec<PathBuf> {
    path.components().fold(vec![PathBuf::new()], |folders, part| step(&folders, part))
}

/// The entries of these folders that look like `part`.
fn step(folders: &[PathBuf], part: Component) -> Vec<PathBuf> {
    let Some(name) = part.as_os_str().to_str().filter(|name| may_have_lookalikes(name)) else {
        let is_there = |path: &PathBuf| matches!(part, Component::Prefix(_)) || exists(path);
        return folders.iter().map(|folder| folder.join(part)).filter(is_there).collect();
    };
    let wanted = fold(name);
    let mut found = Vec::new();
    for folder in folders {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let alike = entries.filter(|entry| entry.file_name().to_str().is_some_and(|other| fold(other) == wanted));
        let before = found.len();
        found.extend(alike.map(|entry| entry.path()));
        // A folder may forbid listing, and a disk may ignore letter case.
        if found.len() == before && exists(&folder.join(name)) {
            found.push(folder.join(name));
        }
    }
    found.sort();
    found
}

fn may_have_lookalikes(name: &str) -> bool {
    name.len() <= LONGEST_PATH && (!name.is_ascii() || name.contains([' ', '\'', '"']))
}

fn fold(name: &str) -> String {
    let plain = |character| match character {
        '‘' | '’' | '‚' | '‛' | 'ʼ' | '′' | '＇' => '\'',
        '“' | '”' | '„' | '‟' | '″' | '＂' => '"',
        space if char::is_whitespace(space) && !space.is_control() => ' ',
        other => other,
    };
    name.nfc().map(plain).collect()
}

pub fn exists(path: &Path) -> bool {
    path.symlink_metadata().is_ok()
}
