//! Copies the ignored files that the user has listed, such as `.env`, into a new worktree.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::Glob;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::confinement::Confinement;
use super::listed;
use super::record::digest;
use crate::base::paths::real_path;
use crate::base::{files, private};

const LIST_FILE: &str = ".worktreeinclude";
const MOST_FILES: usize = 1000;
const MOST_BYTES: u64 = 100 << 20;

#[derive(Default)]
pub struct Copied {
    /// From the top of the checkout, each with its digest.
    pub files: BTreeMap<PathBuf, String>,
    /// Sentences for the user.
    pub report: Vec<String>,
}

/// `ignored` is what git ignores in the checkout `from`. A file that cannot be copied is only reported. This blocks.
pub fn copy(from: &Path, to: &Path, ignored: &[PathBuf], patterns: &[String], confinement: &Confinement) -> Copied {
    let mut problems = Vec::new();
    let patterns = Patterns::load(from, patterns, &mut problems);
    let mut copier = Copier { from, to, patterns, confinement, files: BTreeMap::new(), bytes: 0, skipped: Vec::new() };
    let mut pending: Vec<_> = ignored.iter().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        if copier.files.len() == MOST_FILES {
            problems.push(format!("Copying stopped at the limit of {MOST_FILES} files. List fewer in {LIST_FILE}."));
            break;
        }
        if let Err(error) = copier.visit(&path, &mut pending) {
            copier.skipped.push(format!("{} ({error})", path.display()));
        }
    }
    let mut report = Vec::new();
    if !copier.files.is_empty() {
        report.push(format!("Copied: {}.", listed(copier.files.keys().map(|path| path.display()))));
    }
    if !copier.skipped.is_empty() {
        report.push(format!("Not copied: {}.", listed(&copier.skipped)));
    }
    report.extend(problems);
    Copied { files: copier.files, report }
}

struct Copier<'a> {
    from: &'a Path,
    to: &'a Path,
    patterns: Patterns,
    confinement: &'a Confinement,
    files: BTreeMap<PathBuf, String>,
    bytes: u64,
    skipped: Vec<String>,
}

impl Copier<'_> {
    /// Copies a file, or adds what a folder holds to `pending`.
    fn visit(&mut self, path: &Path, pending: &mut Vec<PathBuf>) -> Result<()> {
        let source = self.from.join(path);
        if !source.symlink_metadata()?.is_dir() {
            return if self.patterns.matches(path, false) { self.copy_file(path) } else { Ok(()) };
        }
        if !self.patterns.leads_into(path) {
            return Ok(());
        }
        ensure!(!self.confinement.hides(&source), "sandbox.denyRead hides it");
        ensure!(!source.join(".git").exists(), "it is another repository");
        // People call these `.env` too, and a copy would go on using the original's packages.
        ensure!(!source.join("pyvenv.cfg").exists(), "it is a Python environment");
        let mut inside = Vec::new();
        for entry in fs::read_dir(source)? {
            inside.push(path.join(entry?.file_name()));
        }
        inside.sort();
        pending.extend(inside.into_iter().rev());
        Ok(())
    }

    fn copy_file(&mut self, path: &Path) -> Result<()> {
        let named = self.from.join(path);
        let source = real_path(&named);
        ensure!(!self.confinement.hides(&named) && !self.confinement.hides(&source), "sandbox.denyRead hides it");
        ensure!(source.starts_with(self.from), "it is a link out of the repository");
        let metadata = source.metadata()?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(self.bytes + metadata.len() <= MOST_BYTES, "it is over the limit of {} MiB in all", MOST_BYTES >> 20);
        ensure!(path.to_str().is_some(), "its name is not UTF-8");
        let target = self.to.join(path);
        ensure!(real_path(&target) == target, "the worktree has a link in its way");

        let mut original = File::open(source)?;
        fs::create_dir_all(target.parent().unwrap_or(self.to))?;
        let mut copy = private::file_options().write(true).create_new(true).open(&target)?;
        if let Err(error) = io::copy(&mut original, &mut copy) {
            let _ = fs::remove_file(&target);
            return Err(error.into());
        }
        self.bytes += metadata.len();
        self.files.insert(path.into(), digest(&target)?);
        // Some file systems have no modes.
        let _ = copy.set_permissions(metadata.permissions());
        Ok(())
    }
}

struct Patterns {
    rules: Gitignore,
    /// The folders that patterns with a path spell out, as `config` and `local` in `config/local/*.yml`.
    paths: Vec<Vec<String>>,
}

impl Patterns {
    /// The file comes after the setting, so its `!` can take back a pattern of that.
    fn load(top: &Path, configured: &[String], problems: &mut Vec<String>) -> Self {
        let text = files::read_text(&top.join(LIST_FILE)).unwrap_or_else(|error| {
            problems.push(format!("{error:#}."));
            None
        });
        let text = text.unwrap_or_default();
        let mut builder = GitignoreBuilder::new(".");
        let mut paths = Vec::new();
        for line in configured.iter().map(String::as_str).chain(text.lines()) {
            if let Err(error) = builder.add_line(None, line) {
                problems.push(format!("A pattern of files to copy is ignored: {error}."));
            } else if !line.starts_with(['#', '!'])
                && let Some((folders, _)) = line.trim_end().trim_matches('/').rsplit_once('/')
            {
                paths.push(folders.split('/').map(String::from).collect());
            }
        }
        let rules = builder.build().unwrap_or_else(|error| {
            problems.push(format!("The patterns of files to copy are ignored: {error}."));
            Gitignore::empty()
        });
        Self { rules, paths }
    }

    fn matches(&self, path: &Path, is_folder: bool) -> bool {
        self.rules.matched_path_or_any_parents(path, is_folder).is_ignore()
    }

    /// An ignored folder is entered only if a pattern names it, or `.env` would be looked for in all of `node_modules`.
    fn leads_into(&self, folder: &Path) -> bool {
        self.matches(folder, true) || self.paths.iter().any(|parts| spells_out(parts, folder))
    }
}

fn spells_out(parts: &[String], folder: &Path) -> bool {
    let fits = |part: &str, name| Glob::new(part).is_ok_and(|glob| glob.compile_matcher().is_match(name));
    if let [first, rest @ ..] = parts
        && first == "**"
    {
        return rest.first().is_some_and(|part| folder.iter().any(|name| fits(part, name)));
    }
    for (index, name) in folder.iter().enumerate() {
        match parts.get(index) {
            Some(part) if part == "**" => return true,
            Some(part) if fits(part, name) => {}
            _ => return false,
        }
    }
    true
}
