//! Walking a folder without what its project ignores.
//!
//! The rules are applied here and not by the walker's own filters, since those read every folder up to the root of the
//! disk, hide files that git tracks, and do not say what they have left out.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::FileType;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::{DirEntry, WalkBuilder};
use parking_lot::{Mutex, RwLock};

use super::paths::real_path;
use super::repository::Repository;

const MOST_REMEMBERED: usize = 50_000;

/// A walk of the project at `root`. It includes dotfiles and never enters `.git`.
pub fn walker(root: &Path, gitignore: bool) -> WalkBuilder {
    if gitignore {
        return IgnoreRules::new(root, root, &std::env::home_dir().unwrap_or_default()).walker();
    }
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(false).filter_entry(|entry| entry.file_name() != ".git");
    builder
}

/// A file or a folder that the rules kept out of a walk.
pub struct Ignored {
    pub path: PathBuf,
    pub kind: FileType,
}

/// The ignore rules of one walk. It learns those of each folder as the walk comes to it, and remembers what they hid.
pub struct IgnoreRules {
    root: PathBuf,
    /// Rules are matched against paths without links or `..`.
    real_root: PathBuf,
    global: Arc<Gitignore>,
    /// The root's, and those of each folder whose rules differ from its parent's.
    by_folder: RwLock<HashMap<OsString, Arc<FolderRules>>>,
    ignored: Mutex<Vec<Ignored>>,
}

impl IgnoreRules {
    /// Ignore files count from the top of the repository or from `cwd` down. A repository at `home` is no project.
    pub fn new(root: &Path, cwd: &Path, home: &Path) -> Arc<Self> {
        let real_root = real_path(root);
        let cwd = real_path(cwd);
        let home = real_path(home);
        let repository = real_root.ancestors().find_map(Repository::at).map(Arc::new);
        let project = repository.as_deref().map(Repository::top).filter(|top| !home.starts_with(top));
        let is_top = |folder: &&Path| Some(*folder) == project || *folder == cwd;
        let top = real_root.ancestors().filter(is_top).last().unwrap_or(&real_root);

        let global = Arc::new(global_rules(top));
        let mut rules = FolderRules::initial(&global, repository.clone());
        let way_down: Vec<_> = real_root.ancestors().take_while(|folder| folder.starts_with(top)).collect();
        for folder in way_down.into_iter().rev() {
            // Whoever names an ignored folder, or works in one, wants what is in it.
            if folder != top && rules.verdict(folder, true) != Verdict::Included {
                rules = FolderRules::initial(&global, rules.repository);
            }
            rules = rules.inside(folder, Verdict::Included, &global).unwrap_or(rules);
        }
        let by_folder = RwLock::new(HashMap::from([(real_root.clone().into(), Arc::new(rules))]));
        Arc::new(Self { root: root.into(), real_root, global, by_folder, ignored: Mutex::default() })
    }

    pub fn walker(self: &Arc<Self>) -> WalkBuilder {
        let rules = self.clone();
        let mut builder = walker(&self.root, false);
        builder.filter_entry(move |entry| entry.file_name() != ".git" && rules.admit(entry));
        builder
    }

    /// What has been left out so far. Of an ignored folder, that is the folder and not its contents.
    pub fn take_ignored(&self) -> Vec<Ignored> {
        std::mem::take(&mut self.ignored.lock())
    }

    fn admit(&self, entry: &DirEntry) -> bool {
        let Some(kind) = entry.file_type() else { return true };
        let respelled;
        let path = if self.root.as_os_str() == self.real_root.as_os_str() {
            entry.path()
        } else {
            respelled = self.real_root.join(entry.path().strip_prefix(&self.root).unwrap_or(entry.path()));
            &respelled
        };
        let Some(rules) = self.rules_for(path) else { return true };
        let verdict = rules.verdict(path, kind.is_dir());
        let is_admitted = match verdict {
            Verdict::Included => true,
            Verdict::OnlyIfTracked => rules.repository.as_ref().is_some_and(|repository| repository.tracks(path)),
            Verdict::Excluded => false,
        };
        if !is_admitted {
            let mut ignored = self.ignored.lock();
            if ignored.len() < MOST_REMEMBERED {
                ignored.push(Ignored { path: entry.path().into(), kind });
            }
        } else if kind.is_dir()
            && let Some(inner) = rules.inside(path, verdict, &self.global)
        {
            self.by_folder.write().insert(path.into(), Arc::new(inner));
        }
        is_admitted
    }

    fn rules_for(&self, path: &Path) -> Option<Arc<FolderRules>> {
        let by_folder = self.by_folder.read();
        path.ancestors().skip(1).find_map(|folder| by_folder.get(folder.as_os_str())).cloned()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Included,
    /// Git's rules ignore it, and they have no say over what git tracks.
    OnlyIfTracked,
    Excluded,
}

/// The rules for the entries of one folder. In each list, a later file overrules an earlier one.
#[derive(Clone, Default)]
struct FolderRules {
    /// The `.ignore` files, which are written for searches, and so overrule git's and hide tracked files too.
    for_searches: Vec<Arc<Gitignore>>,
    for_git: Vec<Arc<Gitignore>>,
    repository: Option<Arc<Repository>>,
    /// Whether the folder is ignored, and was entered only for the tracked files in it.
    is_ignored: bool,
}

impl FolderRules {
    fn initial(global: &Arc<Gitignore>, repository: Option<Arc<Repository>>) -> Self {
        Self { for_git: vec![global.clone()], repository, ..Self::default() }
    }

    fn verdict(&self, path: &Path, is_folder: bool) -> Verdict {
        let ignores = |files: &[Arc<Gitignore>]| {
            let mut matches = files.iter().rev().map(|file| file.matched(path, is_folder));
            matches.find(|found| !found.is_none()).map(|found| found.is_ignore())
        };
        match ignores(&self.for_searches) {
            Some(true) => Verdict::Excluded,
            Some(false) => Verdict::Included,
            None if self.is_ignored || ignores(&self.for_git) == Some(true) => Verdict::OnlyIfTracked,
            None => Verdict::Included,
        }
    }

    /// The rules within `folder`, which got `verdict` from these. `None` if they are the same.
    fn inside(&self, folder: &Path, verdict: Verdict, global: &Arc<Gitignore>) -> Option<Self> {
        let for_searches = read_rules(folder, &folder.join(".ignore"));
        let for_git = read_rules(folder, &folder.join(".gitignore"));
        let repository = Repository::at(folder);
        let is_ignored = verdict == Verdict::OnlyIfTracked && repository.is_none();
        if for_searches.is_none() && for_git.is_none() && repository.is_none() && is_ignored == self.is_ignored {
            return None;
        }
        let mut rules = Self { is_ignored, ..self.clone() };
        if let Some(repository) = repository {
            rules.for_git = vec![global.clone()];
            rules.for_git.extend(read_rules(folder, &repository.exclude_file()));
            rules.repository = Some(Arc::new(repository));
        }
        rules.for_searches.extend(for_searches);
        rules.for_git.extend(for_git);
        Some(rules)
    }
}

/// `None` if `file` has no rules. As in git, a line that is no pattern is passed over.
fn read_rules(folder: &Path, file: &Path) -> Option<Arc<Gitignore>> {
    // Opening a pipe can wait forever.
    if !file.is_file() {
        return None;
    }
    let mut builder = GitignoreBuilder::new(folder);
    builder.add(file);
    builder.build().ok().filter(|rules| !rules.is_empty()).map(Arc::new)
}

/// The user's `core.excludesFile`, unless it ignores everything, as one that is meant for a home folder does.
fn global_rules(top: &Path) -> Gitignore {
    let (rules, _) = GitignoreBuilder::new(top).build_global();
    if rules.matched(top.join("any-name"), false).is_ignore() { Gitignore::empty() } else { rules }
}
