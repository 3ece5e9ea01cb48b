//! Telling whether a project's programs are still those that the user trusted.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::finder::Finder;
use super::manifest;

/// Of each program. A larger file is known by this much of it and its size.
const HASHED_BYTES: u64 = 16 << 20;
/// These change by themselves, and nothing is imported from them.
const RESTLESS: [&str; 2] = [".git", ".DS_Store"];

pub fn of_file(path: &Path) -> String {
    let mut hash = Sha256::new();
    add_file(&mut hash, path);
    format!("{:x}", hash.finalize())
}

pub fn add_file(hash: &mut Sha256, path: &Path) {
    let size = fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.len());
    hash.update(format!("{:?}", (path, size)));
    if size.is_some() {
        // One that cannot be read cannot run, and has another fingerprint once it can.
        let _ = File::open(path).and_then(|file| io::copy(&mut file.take(HASHED_BYTES), hash));
    }
}

/// Adds all that lies in `places` at any depth, but for the `known` files, which are in the hash already.
pub fn add_surroundings(hash: &mut Sha256, finder: &Finder, places: Vec<PathBuf>, known: &[&Path]) {
    let real = |path: &Path| fs::canonicalize(path).ok();
    let mut walk = Walk {
        hash,
        project: &finder.real_root,
        cwd: real(&finder.dirs.cwd).unwrap_or_default(),
        seen: known.iter().filter_map(|path| real(path)).filter(|path| path.is_file()).collect(),
    };
    for place in places.iter().filter_map(|place| real(place)) {
        walk.visit(place);
    }
}

struct Walk<'a> {
    hash: &'a mut Sha256,
    project: &'a Path,
    cwd: PathBuf,
    seen: BTreeSet<PathBuf>,
}

impl Walk<'_> {
    /// No folder above `path` is a link.
    fn visit(&mut self, path: PathBuf) {
        // What lies outside did not come with the project.
        if !path.starts_with(self.project) || !self.seen.insert(path.clone()) {
            return;
        }
        let Ok(metadata) = fs::symlink_metadata(&path) else { return };
        if metadata.is_symlink() {
            let target = fs::canonicalize(&path).ok();
            self.hash.update(format!("{:?}", (&path, &target)));
            if let Some(target) = target {
                self.visit(target);
            }
        } else if metadata.is_dir() {
            // All of the project would be slow to read, and would be asked about after every edit.
            let is_whole = !self.cwd.starts_with(&path);
            let is_wanted = |entry: &PathBuf| match is_whole {
                true => !RESTLESS.iter().any(|name| entry.ends_with(name)),
                false => manifest::is_module(entry) || entry.ends_with(manifest::FILE),
            };
            let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
            for entry in entries.filter(is_wanted).collect::<BTreeSet<_>>() {
                self.visit(entry);
            }
        } else if path.strip_prefix(self.project).is_ok_and(|inside| inside.iter().any(|name| name == "node_modules")) {
            // Too many to read at every start.
            let times = (metadata.modified().ok(), metadata.created().ok());
            self.hash.update(format!("{:?}", (&path, metadata.len(), times)));
        } else {
            add_file(self.hash, &path);
        }
    }
}
