//! Which files a script uses, going by what it imports and what those import in turn.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::Regex;

use super::declarations::tests_in;
use super::regex;
use super::source::Language;
use crate::base::files;
use crate::base::paths::real_path;

/// What has not been reached by then counts as unused.
const PATIENCE: Duration = Duration::from_millis(500);
const MOST_NAMES: usize = 500;
const LARGEST_SCRIPT: u64 = 1 << 20;
const SOURCE_FOLDERS: [&str; 4] = ["", "src", "lib", "include"];

/// Where a program begins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// `None` for a shell, whose every word may name a file.
    pub language: Option<Language>,
    pub files: Vec<PathBuf>,
    /// What it is given to run besides.
    pub code: String,
    pub folder: PathBuf,
}

/// Real paths. A folder stands for all that is in it, as a package does.
#[derive(Debug, Default)]
pub struct Reached(BTreeSet<PathBuf>);

impl Reached {
    pub fn contains(&self, file: &Path) -> bool {
        file.ancestors().any(|path| self.0.contains(path))
    }
}

impl Entry {
    /// `line` is the command line, which stands in for a script that it wrote and then removed. This blocks.
    pub fn reached(&self, root: &Path, line: &str) -> Reached {
        let deadline = Instant::now() + PATIENCE;
        let mut reached = BTreeSet::new();
        let mut pending: Vec<_> = self.files.iter().map(|file| real_path(file)).collect();
        let code =
            if pending.iter().all(|file| file.exists() || Language::of(file).is_none()) { &self.code } else { line };
        pending.extend(used_by(code, self.language, &[&self.folder, root]));
        while let Some(path) = pending.pop() {
            if !reached.insert(path.clone()) || Instant::now() > deadline {
                continue;
            }
            let file = if path.is_dir() { path.join("__init__.py") } else { path };
            let text = read(&file);
            let language = Language::of(&file).or_else(|| language_of_script(&text));
            pending.extend(used_by(&text, language, &[file.parent().unwrap_or(root), &self.folder, root]));
        }
        Reached(reached)
    }

    /// Whether it is a Python file that defines tests for a runner, and has nothing that would run them by itself.
    pub fn only_defines_tests(&self) -> bool {
        static RUNS: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(if|for|try|with|assert)\b|^[\w.]+\("));
        let ([file], Some(Language::Python)) = (&self.files[..], self.language) else { return false };
        let text = read(file);
        let statements: Vec<_> = text.lines().filter(|line| !line.starts_with("sys.path")).collect();
        !tests_in(file, &text).is_empty() && !RUNS.is_match(&statements.join("\n"))
    }
}

/// Empty unless it is a text file of a script's size.
pub(super) fn read(file: &Path) -> String {
    let bytes = files::read_bytes(file, LARGEST_SCRIPT).ok().flatten().filter(|bytes| !bytes.contains(&0));
    files::decode(&bytes.unwrap_or_default())
}

pub(super) fn language_of_script(text: &str) -> Option<Language> {
    let first = text.lines().next().filter(|line| line.starts_with("#!"))?;
    let known = [("python", Language::Python), ("node", Language::JavaScript), ("ruby", Language::Ruby)];
    known.into_iter().find(|(name, _)| first.contains(name)).map(|(_, language)| language)
}

pub(super) fn is_module_of_project(name: &str, folder: &Path) -> bool {
    let is_package = ["pyproject.toml", "setup.py"].iter().any(|file| folder.join(file).exists());
    let module = name.replace('-', "_");
    let places = ["", "src"].map(|source| folder.join(source).join(&module));
    let exists = |place: &PathBuf| place.join("__init__.py").exists() || place.with_extension("py").exists();
    is_package && name != "test" && !name.starts_with('.') && places.iter().any(exists)
}

/// The files and packages that `code` names, as seen from any of `folders`.
fn used_by(code: &str, language: Option<Language>, folders: &[&Path]) -> Vec<PathBuf> {
    static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?:\b(?:import|from|require|require_relative|require_once|include|mod)\b|import_module|__import__)[^;\n]*",
        )
    });
    static STARTS_OTHERS: LazyLock<Regex> =
        LazyLock::new(|| regex(r"subprocess|child_process|runpy|os\.system|spec_from"));
    static NAME: LazyLock<Regex> = LazyLock::new(|| regex(r"[\w./-]+"));
    let is_comment = |line: &str| line.starts_with("//") || (line.starts_with('#') && language != Some(Language::C));
    let lines = code.lines().map(str::trim).filter(|line| !is_comment(line));
    let passages: Vec<_> = match language.is_none() || STARTS_OTHERS.is_match(code) {
        true => lines.collect(),
        false => lines.flat_map(|line| IMPORT.find_iter(line)).map(|found| found.as_str()).collect(),
    };
    let names: BTreeSet<_> = passages.iter().flat_map(|text| NAME.find_iter(text)).map(|name| name.as_str()).collect();
    let endings: &[&str] = match language {
        Some(Language::Python) => &["", ".py"],
        Some(Language::JavaScript) => &["", ".js", ".ts", ".mjs", ".cjs", ".tsx", ".jsx"],
        Some(Language::Ruby) => &["", ".rb"],
        Some(Language::Rust) => &["", ".rs"],
        _ => &[""],
    };
    let mut used = Vec::new();
    let bases: BTreeSet<_> = folders.iter().flat_map(|folder| SOURCE_FOLDERS.map(|it| folder.join(it))).collect();
    let bases: Vec<_> = bases.into_iter().filter(|base| base.is_dir()).collect();
    for name in names.into_iter().take(MOST_NAMES) {
        for spelling in spellings(name, language) {
            let paths = bases.iter().flat_map(|base| endings.iter().map(|end| base.join(format!("{spelling}{end}"))));
            used.extend(paths.filter(|path| is_code_at(path, language, name)).map(|path| real_path(&path)));
        }
    }
    used
}

fn spellings(name: &str, language: Option<Language>) -> Vec<String> {
    let mut spellings = vec![name.to_owned()];
    if language == Some(Language::Python) && !name.contains('/') {
        // Importing `a.b` runs `a` too.
        let parts: Vec<_> = name.split('.').filter(|part| !part.is_empty()).collect();
        spellings = (1..=parts.len()).map(|count| parts[..count].join("/")).collect();
    }
    // TypeScript imports a file by the name that it will have.
    spellings.extend(name.strip_suffix(".js").map(String::from));
    spellings
}

fn is_code_at(path: &Path, language: Option<Language>, name: &str) -> bool {
    match language {
        _ if path.is_file() => true,
        Some(Language::Python) => path.join("__init__.py").exists(),
        Some(Language::JavaScript) => name.starts_with('.') && path.is_dir(),
        _ => false,
    }
}
