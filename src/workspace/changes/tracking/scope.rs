//! Which files are copied: those that git would not ignore, those that it tracks anyway, and small ignored ones.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::base::files;
use crate::workspace::changes::git::{self, Git};

pub const RULES_FILE: &str = ".gitignore";
/// Room for settings, keys and a small database, and not for most of what a build makes.
pub const LARGEST_IGNORED: u64 = 1 << 20;
/// A name that only a rule such as `*` matches.
const ANY_NAME: &str = "omp-any-name";

pub struct Scope {
    root: PathBuf,
    global: Arc<Gitignore>,
    /// The rules that hold where the workspace lies.
    pub around: Rules,
    /// False if the workspace does not fit with its small ignored files.
    pub takes_ignored: bool,
    /// Copied whatever the rules say: what git tracks, and what was copied before a rule hid it.
    pub exceptions: BTreeSet<PathBuf>,
}

/// What is ignored in one folder.
#[derive(Clone, Default)]
pub struct Rules {
    /// The one that wins last.
    files: Vec<Arc<Gitignore>>,
    /// The folder itself is ignored, and is entered only for its exceptions.
    is_ignored: bool,
    /// A rule such as `data/*` ignores whatever is put here.
    ignores_any_name: bool,
}

impl Scope {
    pub fn of(root: &Path) -> Self {
        let global = Arc::new(GitignoreBuilder::new(root).build_global().0);
        let files = [vec![global.clone()], rules_above(root)].concat();
        let around = Rules { files, ..Rules::default() };
        Self { root: root.into(), global, around, takes_ignored: true, exceptions: BTreeSet::new() }
    }

    /// `has` says whether the folder holds a name.
    pub fn rules_in(&self, folder: &Path, outer: &Rules, has: impl Fn(&str) -> bool) -> Rules {
        // A repository inside another has only its own rules.
        let mut rules = match has(git::FOLDER) {
            true => Rules { files: vec![self.global.clone(), excluded_in(folder)], ..Rules::default() },
            false => Rules { is_ignored: folder != self.root && outer.ignores(folder, true), ..outer.clone() },
        };
        if has(RULES_FILE) {
            rules.files.push(read_rules(folder, &folder.join(RULES_FILE)));
        }
        rules.files.retain(|file| !file.is_empty());
        rules.ignores_any_name = folder != self.root && rules.ignores(&folder.join(ANY_NAME), false);
        rules
    }

    /// `rules` are those of the folder that holds `path`.
    pub fn leaves_out(&self, path: &Path, metadata: &Metadata, rules: &Rules) -> bool {
        if path == self.root || !rules.ignores(path, metadata.is_dir()) {
            return false;
        }
        let is_small = !metadata.is_dir() && metadata.len() <= LARGEST_IGNORED;
        let is_exception = self.exceptions.range(path.to_owned()..).next().is_some_and(|next| next.starts_with(path));
        !(is_exception || (is_small && self.takes_ignored && !rules.ignores_any_name))
    }
}

impl Rules {
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.files.iter().rev().map(|file| file.matched(path, is_folder));
        self.is_ignored || verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Says whether git would ignore single files of a workspace. It reads each folder's rules once.
pub struct IgnoreRules {
    root: PathBuf,
    /// `None` until it is first asked.
    scope: Option<Scope>,
    folders: HashMap<PathBuf, Rules>,
}

impl IgnoreRules {
    pub fn of(root: &Path) -> Self {
        Self { root: root.into(), scope: None, folders: HashMap::new() }
    }

    pub fn ignores(&mut self, file: &Path) -> bool {
        let scope = self.scope.get_or_insert_with(|| Scope::of(&self.root));
        let folders: Vec<_> = file.ancestors().skip(1).take_while(|folder| folder.starts_with(&self.root)).collect();
        let mut rules = scope.around.clone();
        for folder in folders.into_iter().rev() {
            let read = || scope.rules_in(folder, &rules, |name| folder.join(name).exists());
            rules = self.folders.entry(folder.into()).or_insert_with(read).clone();
        }
        rules.ignores(file, false)
    }
}

/// The top of the repository that the workspace lies in or is.
pub fn repository_around(root: &Path) -> Option<&Path> {
    root.ancestors().find(|folder| folder.join(git::FOLDER).exists())
}

/// Those of a repository that the workspace lies within, unless they ignore all of it.
fn rules_above(root: &Path) -> Vec<Arc<Gitignore>> {
    let Some(top) = repository_around(root).filter(|top| *top != root) else { return Vec::new() };
    let above: Vec<_> = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).collect();
    let own = above.iter().rev().map(|folder| read_rules(folder, &folder.join(RULES_FILE)));
    let rules: Vec<_> = [excluded_in(top)].into_iter().chain(own).collect();
    let ignores_all = rules.iter().any(|rules| rules.matched_path_or_any_parents(root, true).is_ignore());
    if ignores_all { Vec::new() } else { rules }
}

fn excluded_in(top: &Path) -> Arc<Gitignore> {
    read_rules(top, &Git(top).excludes_file())
}

fn read_rules(folder: &Path, file: &Path) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(folder);
    for line in files::read_text(file).ok().flatten().unwrap_or_default().lines() {
        // As in git, a line that makes no sense costs only itself.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty()).into()
}
