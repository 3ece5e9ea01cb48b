//! The paths that a call's own text mentions, whatever its language.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Call;
use crate::base::files;
use crate::base::paths::real_place;
use crate::workspace::changes::store::Repository;

const LARGEST_SCRIPT: u64 = 256 << 10;
const LONGEST_PATH: usize = 1024;
const MOST_TRIED: usize = 2000;
/// They end a word in a shell or in code.
const PUNCTUATION: [char; 9] = [';', '|', '&', '<', '>', '(', ')', '=', ','];

/// Those that are there. A pattern or a template stands for the folder that it begins with.
pub fn paths_in(call: &Call, repository: &Repository) -> BTreeSet<PathBuf> {
    let scripts = call.scripts.iter().filter(|script| !repository.is_private(script));
    let scripts = scripts.filter_map(|script| files::read_bytes(script, LARGEST_SCRIPT).ok().flatten());
    let texts: Vec<_> = call.texts.iter().cloned().chain(scripts.map(|bytes| files::decode(&bytes))).collect();
    // A script may put the home folder before a name.
    let folders: BTreeSet<_> = call.folders.iter().chain([&repository.root, &repository.home]).collect();
    let mut tried = HashSet::new();
    let paths = candidates(&texts).map(|word| fixed_part(&word, &repository.home));
    let paths = paths.filter(|path| path.file_name().is_some() && tried.insert(path.clone())).take(MOST_TRIED);
    let places = paths.flat_map(|path| folders.iter().map(move |folder| folder.join(&path)));
    places.filter(|place| place.symlink_metadata().is_ok()).map(|place| real_place(&place)).collect()
}

/// A path is written as a word with a separator in it, or between quotes. The likeliest come first.
fn candidates(texts: &[String]) -> impl Iterator<Item = String> {
    let pieces = texts.iter().flat_map(|text| text.split(['"', '\'', '`', '\n']));
    let pieces = pieces.map(|piece| piece.trim_end_matches('\\'));
    let words = pieces.clone().flat_map(|piece| piece.split(PUNCTUATION)).flat_map(words_of);
    let has_separator = |text: &String| text.contains(std::path::is_separator);
    let quoted = pieces.filter(|piece| !piece.starts_with(' ') && !piece.contains(['=', ';'])).map(str::to_owned);
    let (with_separator, plain): (Vec<_>, Vec<_>) = quoted.partition(has_separator);
    words.filter(has_separator).chain(with_separator).chain(plain).filter(|word| word.len() <= LONGEST_PATH)
}

/// A space after a backslash is part of its word.
fn words_of(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for part in text.split_whitespace() {
        match words.last_mut().filter(|word| word.ends_with('\\')) {
            Some(word) => word.replace_range(word.len() - 1.., &format!(" {part}")),
            None => words.push(part.into()),
        }
    }
    words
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
