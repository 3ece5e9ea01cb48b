//! The files without a copy that a call's own text mentions. A script may copy one in and delete it, which is also what a
//! move between two disks does. Nothing in the workspace shows that, so the file is looked at before the call and after.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::Call;
use crate::backends::changes::store::{Change, Repository, Source, identity_of};
use crate::base::files;
use crate::base::paths::real_place;

const LARGEST_SCRIPT: u64 = 256 << 10;
const LONGEST_PATH: usize = 1024;
/// Of the words that are tried as paths.
const MOST_WORDS: usize = 1000;
const MOST_ORIGINALS: usize = 10_000;

/// As it was before the call. Its content is never read.
#[derive(Clone)]
pub struct Original {
    path: PathBuf,
    identity: u64,
    /// `None` for a folder or an empty file.
    size: Option<u64>,
    /// False if only its folder was mentioned.
    is_named: bool,
    /// Builds replace what is in an ignored folder all the time, so there a likeness means little.
    is_in_workspace: bool,
}

/// `needs_care` says whether a path holds something of the user's of which there is no copy.
pub fn find(call: &Call, repository: &Repository, mut needs_care: impl FnMut(&Path) -> bool) -> Vec<Original> {
    let scripts = call.scripts.iter().filter(|script| !repository.is_private(script));
    let scripts = scripts.filter_map(|script| files::read_bytes(script, LARGEST_SCRIPT).ok().flatten());
    let texts: Vec<_> = call.texts.iter().cloned().chain(scripts.map(|bytes| files::decode(&bytes))).collect();
    let mut named = mentioned_in(&texts, repository);
    // What a command plainly changes is recorded exactly.
    let mut is_wanted = |path: &Path| {
        !repository.is_private(path) && !call.paths.iter().any(|plain| path.starts_with(plain)) && needs_care(path)
    };
    named.retain(|path| is_wanted(path));
    let inside = named.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
    let inside = inside.take(MOST_ORIGINALS).map(|entry| entry.path()).filter(|path| is_wanted(path));
    let describe = |(path, is_named): (PathBuf, bool)| {
        let metadata = path.symlink_metadata().ok()?;
        let is_in_workspace = path.starts_with(&repository.root);
        Some(Original { identity: identity_of(&metadata), size: size_of(&metadata), is_named, is_in_workspace, path })
    };
    named.iter().map(|path| (path.clone(), true)).chain(inside.map(|path| (path, false))).filter_map(describe).collect()
}

/// The paths that are there. Any language writes a path between quotes, or as a word with a separator in it.
fn mentioned_in(texts: &[String], repository: &Repository) -> BTreeSet<PathBuf> {
    let pieces = texts.iter().flat_map(|text| text.split(['"', '\'', '`', '\n']));
    let pieces = pieces.map(|piece| piece.trim_end_matches('\\'));
    let words = pieces.clone().flat_map(|piece| piece.split(|c: char| c.is_whitespace() || ";|&<>()=,".contains(c)));
    let words = words.filter(|word| word.contains(std::path::is_separator));
    let mut tried = HashSet::new();
    let mut found = BTreeSet::new();
    let candidates = words.chain(pieces).filter(|word| (1..=LONGEST_PATH).contains(&word.len()));
    for word in candidates.filter(|word| tried.insert(*word)).take(MOST_WORDS) {
        let path = fixed_part(word, &repository.home);
        // A script may put the home folder before it.
        for place in [repository.root.join(&path), repository.home.join(&path)] {
            if path.file_name().is_some() && place.symlink_metadata().is_ok() {
                found.insert(real_place(&place));
            }
        }
    }
    found
}

/// As far as the first name that a pattern or a variable fills in.
fn fixed_part(word: &str, home: &Path) -> PathBuf {
    let mut names = Path::new(word).iter().map(OsStr::to_string_lossy).peekable();
    let start = names.next_if(|first| first == "~" || first.starts_with('$')).map(|first| {
        match first.trim_matches(['$', '{', '}']) {
            "~" | "HOME" => home.into(),
            variable => std::env::var_os(variable).map(PathBuf::from).unwrap_or_default(),
        }
    });
    let mut path = start.unwrap_or_default();
    path.extend(names.take_while(|name| !name.contains(['*', '?', '{', '$', '%'])).map(|name| name.into_owned()));
    path
}

/// Gives a source to each change that may have been made from an original. `arrived` are the identities of all that was
/// moved in as it is, which needs no guess.
pub fn trace(originals: &[Original], changes: &mut [Change], arrived: &HashSet<u64>) {
    let mut files = Vec::new();
    for change in changes.iter_mut().filter(|change| !originals.is_empty() && change.source.is_none()) {
        if let Some(now) = change.path.symlink_metadata().ok().filter(|now| change.to.is_some() && now.is_file()) {
            files.push((change, size_of(&now)));
        }
    }
    if files.is_empty() {
        return;
    }
    let originals = originals.iter().filter(|original| !arrived.contains(&original.identity));
    let (staying, vanished): (Vec<_>, Vec<_>) = originals.partition(|original| original.path.exists());
    let staying = Likenesses::of(staying);
    let mut unexplained: HashSet<_> =
        vanished.iter().filter(|original| original.is_named && original.size.is_some()).map(|it| &it.path).collect();
    let vanished = Likenesses::of(vanished);
    for (change, size) in &mut files {
        let is_new = change.from.is_none();
        if let Some(original) = vanished.twin_of(&change.path, *size) {
            unexplained.remove(&original.path);
            change.source = Some(Source::Unknown);
        } else if let Some(original) = vanished.relative_of(&change.path).filter(|_| is_new) {
            unexplained.remove(&original.path);
            change.source = Some(Source::Unknown);
        } else if let Some(original) = staying.twin_of(&change.path, *size).filter(|_| is_new) {
            change.source = Some(Source::CopyOf(original.path.clone()));
        }
    }
    // A file has gone, and any of the new ones may be what became of it.
    if !unexplained.is_empty() {
        for (change, _) in files.into_iter().filter(|(change, _)| change.from.is_none()) {
            change.source = Some(Source::Unknown);
        }
    }
}

/// Originals, by each thing that a copy may have in common with them.
#[derive(Default)]
struct Likenesses<'a> {
    by_name: HashMap<&'a OsStr, &'a Original>,
    by_size: HashMap<u64, &'a Original>,
    by_stem: HashMap<&'a OsStr, &'a Original>,
    by_extension: HashMap<&'a OsStr, &'a Original>,
}

impl<'a> Likenesses<'a> {
    fn of(originals: Vec<&'a Original>) -> Self {
        let mut found = Self::default();
        // Those that were named come first, and are to win.
        for original in originals.into_iter().rev() {
            found.by_name.extend(original.path.file_name().map(|name| (name, original)));
            if original.is_named {
                found.by_size.extend(original.size.map(|size| (size, original)));
            }
            if original.is_named || !original.is_in_workspace {
                found.by_stem.extend(original.path.file_stem().map(|stem| (stem, original)));
                found.by_extension.extend(original.path.extension().map(|extension| (extension, original)));
            }
        }
        found
    }

    /// One with the same name or the same size.
    fn twin_of(&self, path: &Path, size: Option<u64>) -> Option<&'a Original> {
        self.by_name.get(path.file_name()?).or_else(|| self.by_size.get(&size?)).copied()
    }

    /// One with a part of its name, or with the name of a folder that it is in.
    fn relative_of(&self, path: &Path) -> Option<&'a Original> {
        let by_stem = || self.by_stem.get(path.file_stem()?);
        let by_extension = || self.by_extension.get(path.extension()?);
        let by_folder = || path.iter().find_map(|name| self.by_name.get(name));
        by_stem().or_else(by_extension).or_else(by_folder).copied()
    }
}

fn size_of(metadata: &Metadata) -> Option<u64> {
    Some(metadata.len()).filter(|size| metadata.is_file() && *size > 0)
}
