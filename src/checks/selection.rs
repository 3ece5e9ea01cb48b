//! Which tests a run has picked, and so which code and which earlier failures it says nothing about.

use std::path::{Path, PathBuf};

use super::declarations::names_test;
use super::is_among;
use super::programs::Invocation;
use super::reach::{Entry, read};
use super::source::Language;
use crate::base::paths::{lexical, real_path};

const SUBCOMMANDS: &str = "test t tests check run nextest discover --";
const NAME_OPTIONS: &str = "-k -run -t -g --grep --testNamePattern --test-name-pattern -R";
const EXCLUDING_OPTIONS: &str = "--ignore --deselect --skip -skip --exclude --testPathIgnorePatterns -E";
/// Their values pick no test.
const OTHER_VALUED: &str = "-m -n -p -c -o -W -C -j -f --tb --cov --cov-report --rootdir --timeout --junitxml --features \
    --test --bin --target --manifest-path --reporter --test-reporter --config --import --require -timeout -tags --color";
const MANIFESTS: [&str; 4] = ["Cargo.toml", "package.json", "go.mod", "pyproject.toml"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection {
    folder: PathBuf,
    /// The files, folders and packages that it is given, or else its folder.
    places: Vec<PathBuf>,
    /// Whether the folders among them count without those below, as for `go test ./a`.
    is_flat: bool,
    /// Parts of the names of tests, of which a test must have one.
    names: Vec<String>,
    excluded: Vec<String>,
}

impl Selection {
    pub fn all_in(folder: &Path) -> Self {
        Self { folder: folder.into(), places: vec![folder.into()], ..Self::default() }
    }

    /// `script` is the file that it runs, if it is no runner.
    pub(super) fn of(call: &Invocation, script: Option<&Path>) -> Self {
        let mut selection = Self { folder: call.folder.into(), ..Self::default() };
        let is_cargo = call.name() == "cargo";
        let mut option = "";
        for argument in call.arguments.iter().filter(|_| script.is_none()) {
            let attached = argument.split_once('=').filter(|_| argument.starts_with('-'));
            let (name, value) = attached.unwrap_or((std::mem::take(&mut option), argument));
            match name {
                _ if attached.is_none() && value.starts_with(['-', '+']) => option = value,
                "-p" | "--package" if is_cargo => selection.places.push(call.folder.join(value)),
                _ if is_among(NAME_OPTIONS, name) => selection.add_pattern(value),
                _ if is_among(EXCLUDING_OPTIONS, name) => selection.excluded.push(value.into()),
                _ if attached.is_some() || is_among(OTHER_VALUED, name) => {}
                _ if is_among(SUBCOMMANDS, value) || value.contains('=') || value.parse::<f64>().is_ok() => {}
                _ => selection.add_operand(value, is_cargo),
            }
        }
        selection.places.extend(script.map(lexical));
        selection.is_flat = call.name() == "go" && !call.arguments.iter().any(|word| word.ends_with("..."));
        if selection.places.is_empty() {
            selection.places.push(call.folder.into());
        }
        selection
    }

    fn add_pattern(&mut self, pattern: &str) {
        let (wanted, unwanted) = pattern.split_once("not ").unwrap_or((pattern, ""));
        let words = |text: &str| {
            let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            words.filter(|word| !word.is_empty() && !is_among("and or not", word)).map(String::from).collect::<Vec<_>>()
        };
        self.names.extend(words(wanted));
        self.excluded.extend(words(unwanted));
    }

    fn add_operand(&mut self, operand: &str, is_always_name: bool) {
        let (place, name) = operand.split_once("::").unwrap_or((operand, ""));
        let fixed = place.split(['*', '$']).next().unwrap_or(place).trim_end_matches("...");
        let path = lexical(&self.folder.join(if fixed == place {
            place
        } else {
            fixed.rsplit_once('/').map_or("", |it| it.0)
        }));
        if is_always_name || !(path.exists() || place.contains('/')) {
            self.names.push(operand.into());
        } else {
            self.places.push(path);
            self.names.extend(name.rsplit("::").next().filter(|name| !name.is_empty()).map(String::from));
        }
    }

    /// Whether it would run again what failed in `earlier`. `failures` is empty if they have no names.
    pub fn repeats(&self, earlier: &Self, failures: &[String]) -> bool {
        let holds = |one: &Self, path: &Path| one.places.iter().any(|place| path.starts_with(place));
        let is_as_wide = earlier.places.iter().all(|place| holds(self, place));
        let is_within = self.places.iter().all(|place| holds(earlier, place));
        let is_repeated = |failure: &String| {
            let has = |word: &String| failure.to_lowercase().contains(&word.to_lowercase());
            let file = failure.split("::").next().and_then(|start| start.split(' ').next()).map(Path::new);
            let file = file.filter(|file| Language::of(file).is_some());
            let is_its = |file: &Path| {
                holds(self, &earlier.folder.join(file)) || self.places.iter().any(|place| place.ends_with(file))
            };
            let is_whole_file = file.is_some_and(|file| file.as_os_str() == &**failure);
            (is_as_wide || file.map_or(is_within, is_its))
                && (self.names.is_empty() || is_whole_file || self.names.iter().any(has))
                && !self.excluded.iter().any(has)
        };
        if failures.is_empty() { is_as_wide || is_within } else { self == earlier || failures.iter().all(is_repeated) }
    }

    pub fn is_gone(&self) -> bool {
        self.places.iter().all(|place| Language::of(place).is_some() && !place.exists())
    }

    /// Says of a real path in `language` whether the picked tests plainly never come to it. This blocks.
    pub fn leaves_out(&self, language: Language, root: &Path) -> impl Fn(&Path) -> bool {
        let mut files: Vec<_> = self.places.iter().map(|place| real_path(place)).collect();
        let places = files.clone();
        let is_narrow = match language {
            Language::Python => places.iter().all(|place| place.is_file()),
            Language::Go => self.is_flat,
            _ => false,
        };
        for place in places.iter().filter(|_| is_narrow) {
            files.extend(place.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()));
            let folders = place.ancestors().take_while(|folder| folder.starts_with(root));
            files.extend(folders.map(|folder| folder.join("conftest.py")));
        }
        files.retain(|file| is_narrow && file.is_file() && Language::of(file) == Some(language));
        let text: String = files.iter().map(|file| read(file)).collect();
        let reached = Entry { language: Some(language), files, code: String::new(), folder: self.folder.clone() };
        let reached = reached.reached(root, "");
        move |file| {
            let is_named =
                |part: &Path| part.file_stem().is_some_and(|name| names_test(&text, &name.to_string_lossy()));
            let package = package_of(file).map(|(folder, _)| folder);
            let mut parts = file.ancestors().take_while(|part| Some(*part) != package && *part != root);
            let is_used = match language {
                // A package is imported by the name of its folder, and the topmost by that of its module.
                Language::Go => {
                    parts.nth(1).is_none_or(|folder| places.iter().any(|it| it == folder) || is_named(folder))
                }
                _ => reached.contains(file) || parts.any(is_named),
            };
            (is_narrow && !is_used && Language::of(file).is_some()) || places.iter().all(|place| is_apart(file, place))
        }
    }
}

/// The nearest folder with a manifest, and that file.
fn package_of(path: &Path) -> Option<(&Path, PathBuf)> {
    let manifest = |folder: &Path| MANIFESTS.iter().map(|name| folder.join(name)).find(|file| file.exists());
    path.ancestors().find_map(|folder| Some((folder, manifest(folder)?)))
}

/// Whether `file` is of another package than `place`, and the manifest of that does not mention it.
fn is_apart(file: &Path, place: &Path) -> bool {
    let Some(((theirs, _), (ours, manifest))) = package_of(file).zip(package_of(place)) else { return false };
    let is_mentioned = || theirs.file_name().is_some_and(|name| names_test(&read(&manifest), &name.to_string_lossy()));
    !theirs.starts_with(ours) && !ours.starts_with(theirs) && !is_mentioned()
}
