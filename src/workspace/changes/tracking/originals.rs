//! The files without a copy that a call mentions. A script may copy one in and delete it, which is also what a move
//! between two disks does. Nothing in the workspace shows that, so such a file is looked for before the call and after.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use crate::workspace::changes::store::{Change, Repository, Source, identity_of, is_folder};

/// Of the entries of all the folders that one call mentions.
const MOST_LISTED: usize = 3000;
/// Files come and go here by themselves, as they do in the temporary folder.
const SYSTEM_FOLDERS: [&str; 6] = ["/private", "/proc", "/run/user", "/sys", "/tmp", "/var"];
/// Enough to tell a copy of a folder from another folder.
const SAMPLED_NAMES: usize = 20;

/// What one call mentions, as it was before the call. No content is read.
#[derive(Clone, Default)]
pub struct Originals {
    files: Vec<Original>,
    /// Those that hold no documents, each with some of the names in it.
    folders: Vec<(PathBuf, Vec<OsString>)>,
}

#[derive(Clone)]
struct Original {
    path: PathBuf,
    /// `None` if only a folder above it was mentioned.
    named: Option<NamedFile>,
    /// It lies among the user's own documents. Few calls delete those, while builds and caches lose files all the time.
    is_document: bool,
}

#[derive(Clone, Copy)]
struct NamedFile {
    identity: u64,
    size: u64,
}

impl Originals {
    pub fn find(mentioned: BTreeSet<PathBuf>, repository: &Repository) -> Self {
        let mut found = Self::default();
        let mut with_documents = VecDeque::new();
        for path in mentioned {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let is_document = holds_documents(&path, repository);
            if metadata.is_file() && metadata.len() > 0 {
                let named = Some(NamedFile { identity: identity_of(&metadata), size: metadata.len() });
                found.files.push(Original { path, named, is_document });
            } else if metadata.is_dir() && is_document {
                with_documents.push_back(path);
            } else if metadata.is_dir() {
                let names = entries_in(&path).take(SAMPLED_NAMES).map(|entry| entry.file_name()).collect();
                found.folders.push((path, names));
            }
        }
        found.add_documents_in(with_documents, repository);
        found
    }

    fn add_documents_in(&mut self, mut folders: VecDeque<PathBuf>, repository: &Repository) {
        let named: HashSet<_> = self.files.iter().map(|original| original.path.clone()).collect();
        let mut room = MOST_LISTED;
        while let Some(folder) = folders.pop_front().filter(|_| room > 0) {
            for entry in entries_in(&folder).take(room) {
                room -= 1;
                let path = entry.path();
                if is_hidden(&entry.file_name()) || named.contains(&path) || repository.is_private(&path) {
                    continue;
                }
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => folders.push_back(path),
                    Ok(kind) if kind.is_file() => self.files.push(Original { path, named: None, is_document: true }),
                    _ => {}
                }
            }
        }
    }

    /// Gives a source to each change that may have been made from an original. `arrived` are the identities of all that
    /// was moved in as it is, which needs no guess.
    pub fn trace(&self, changes: &mut [Change], arrived: &HashSet<u64>) {
        for (original, names) in self.folders.iter().filter(|(_, names)| !names.is_empty()) {
            trace_folder(original, names, changes);
        }
        trace_files(&self.files, changes, arrived);
    }
}

fn entries_in(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn holds_documents(path: &Path, repository: &Repository) -> bool {
    let Repository { root, home, .. } = repository;
    if path.starts_with(root) || root.starts_with(path) || home.starts_with(path) {
        return false;
    }
    match path.strip_prefix(home) {
        Ok(inside) => !inside.iter().any(is_hidden),
        Err(_) => !path.starts_with(std::env::temp_dir()) && !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it)),
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}

/// A new folder with the same names in it is a copy. A folder comes before what it holds.
fn trace_folder(original: &Path, names: &[OsString], changes: &mut [Change]) {
    let mut copy: Option<PathBuf> = None;
    for change in changes.iter_mut().filter(|change| change.from.is_none() && change.source.is_none()) {
        let is_inside = copy.as_ref().is_some_and(|copy| change.path.starts_with(copy));
        let has_the_names = || names.iter().all(|name| change.path.join(name).symlink_metadata().is_ok());
        if !is_inside && is_folder(change.to) && has_the_names() {
            copy = Some(change.path.clone());
        } else if !is_inside {
            continue;
        }
        change.source = Some(Source::CopyOf(original.into()));
    }
}

fn trace_files(originals: &[Original], changes: &mut [Change], arrived: &HashSet<u64>) {
    if originals.is_empty() {
        return;
    }
    let moved_in = changes.iter().filter(|change| change.source == Some(Source::Unknown));
    let moved_in: HashSet<_> = moved_in.filter_map(|change| change.path.file_name().map(OsStr::to_owned)).collect();
    let has_arrived = |original: &Original| match original.named {
        Some(file) => arrived.contains(&file.identity),
        None => original.path.file_name().is_some_and(|name| moved_in.contains(name)),
    };
    let mut files = Vec::new();
    for change in changes.iter_mut().filter(|change| change.source.is_none() && change.to.is_some()) {
        if let Some(now) = change.path.symlink_metadata().ok().filter(fs::Metadata::is_file) {
            files.push((change, now.len()));
        }
    }
    if files.is_empty() {
        return;
    }
    let originals = originals.iter().filter(|original| !has_arrived(original));
    let (present, vanished): (Vec<_>, Vec<_>) = originals.partition(|original| original.path.exists());
    // Any file that the call made may be what became of a document, and so may any that it changed if it made none.
    let has_lost_document = vanished.iter().any(|original| original.is_document);
    let has_new_files = files.iter().any(|(change, _)| change.from.is_none());
    let present = Likenesses::of(present);
    let vanished = Likenesses::of(vanished);
    for (change, size) in files {
        let is_new = change.from.is_none();
        if vanished.find(&change.path, size).is_some() || (has_lost_document && (is_new || !has_new_files)) {
            change.source = Some(Source::Unknown);
        } else if let Some(original) = present.find(&change.path, size).filter(|_| is_new) {
            change.source = Some(Source::CopyOf(original.path.clone()));
        }
    }
}

/// Originals, by what a copy may have in common with them: the name without its extension, or the size.
struct Likenesses<'a> {
    by_stem: HashMap<&'a OsStr, &'a Original>,
    by_size: HashMap<u64, &'a Original>,
}

impl<'a> Likenesses<'a> {
    fn of(originals: Vec<&'a Original>) -> Self {
        // Those that were named come first, and are to win.
        let originals = originals.into_iter().rev();
        Self {
            by_stem: originals.clone().filter_map(|original| Some((original.path.file_stem()?, original))).collect(),
            by_size: originals.filter_map(|original| Some((original.named?.size, original))).collect(),
        }
    }

    fn find(&self, path: &Path, size: u64) -> Option<&'a Original> {
        self.by_stem.get(path.file_stem()?).or_else(|| self.by_size.get(&size)).copied()
    }
}
