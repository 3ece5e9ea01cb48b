//! Finds the work in a worktree that its patch does not carry, and that removing the worktree would destroy.
//!
//! It goes by the files on disk and not by git's status, which is silent about much: an ignored file, anything in a
//! submodule that was never checked out, a repository inside a tracked folder.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use tokio::task::spawn_blocking;

use crate::workspace::git::Git;

/// How a `CACHEDIR.TAG` starts. With it a program declares that it can make the folder again.
const CACHE_SIGNATURE: &[u8] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// A folder with more files is named in place of them.
const NAMED_FILES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A file or folder that git does not record.
    Ignored,
    /// A submodule with changes or commits, or a repository that the agent made.
    Repository,
    /// A file whose staged version is neither committed nor on disk, or of which a git filter drops something.
    Unrecorded,
}

#[derive(Default)]
pub struct Unpatched {
    pub work: BTreeMap<PathBuf, Kind>,
    /// These do not count as work.
    pub caches: Vec<PathBuf>,
}

#[derive(Clone, PartialEq)]
enum Entry {
    File,
    Folder,
    /// With its commit.
    Submodule(String),
}

/// By absolute path.
type Tree = HashMap<PathBuf, Entry>;

impl Unpatched {
    /// The patch leads from the commit `base` to `end`. `written` are the files that the agent's file tools changed,
    /// and `began` is when the worktree was ready.
    pub async fn find(git: &Git, base: &str, end: &str, written: &[String], began: SystemTime) -> Result<Self> {
        let mut found = Self::default();
        let before = tree(git, base).await?;
        let after = tree(git, end).await?;
        for (path, entry) in before.iter().chain(&after) {
            if matches!(entry, Entry::Submodule(_)) && before.get(path) != after.get(path) {
                found.work.insert(path.clone(), Kind::Repository);
            }
        }
        found.search(git, after).await?;
        found.search_stores(git).await?;
        for name in only_staged(git, end).await?.into_iter().chain(filtered(git, end, began).await?) {
            found.work.entry(git.folder.join(name)).or_insert(Kind::Unrecorded);
        }
        for path in written.iter().map(PathBuf::from) {
            if found.caches.iter().any(|cache| path.starts_with(cache)) && path.exists() {
                found.work.insert(path, Kind::Ignored);
            }
        }
        Ok(found)
    }

    /// Looks through a checkout, whose recorded files are `tree`, and through its submodules.
    async fn search(&mut self, git: &Git, tree: Tree) -> Result<()> {
        let top = git.folder.clone();
        let walk = spawn_blocking(move || {
            let mut walk = Walk::default();
            walk.tracked_folder(&top, &top, &tree).map(|()| walk)
        });
        let walk = walk.await??;
        self.work.extend(walk.found.work);
        self.caches.extend(walk.found.caches);
        for path in overlooked(git).await? {
            self.work.insert(path, Kind::Ignored);
        }
        for (folder, commit) in walk.submodules {
            let submodule = git.in_folder(&folder);
            let changes = submodule.run(["status", "--porcelain", "--untracked-files=no"]).await?;
            if changes.is_empty() && submodule.line(["rev-parse", "HEAD"]).await? == commit {
                Box::pin(self.search(&submodule, self::tree(&submodule, &commit).await?)).await?;
            } else {
                self.work.insert(folder, Kind::Repository);
            }
        }
        Ok(())
    }

    /// The repositories of a worktree's submodules go with it, even those that are no longer checked out.
    async fn search_stores(&mut self, git: &Git) -> Result<()> {
        let modules = Path::new(&git.line(["rev-parse", "--absolute-git-dir"]).await?).join("modules");
        for store in spawn_blocking(move || stores(&modules)).await?? {
            // The reflogs include the stash.
            let own_commits =
                ["rev-list", "--max-count=1", "--reflog", "--branches", "HEAD", "--not", "--remotes", "--"];
            let arguments = ["--git-dir=.", "--work-tree=."].into_iter().chain(own_commits);
            if !git.in_folder(&store).run(arguments.collect::<Vec<_>>()).await?.is_empty() {
                self.work.insert(store, Kind::Repository);
            }
        }
        Ok(())
    }
}

async fn names(git: &Git, args: &[&str]) -> Result<Vec<String>> {
    let listing = git.run(args).await?;
    Ok(String::from_utf8_lossy(&listing).split_terminator('\0').map(String::from).collect())
}

async fn only_staged(git: &Git, end: &str) -> Result<Vec<String>> {
    let staged = |commit| ["diff-index", "--cached", "--name-only", "-z", "--diff-filter=AM", commit, "--"];
    let uncommitted: HashSet<_> = names(git, &staged("HEAD")).await?.into_iter().collect();
    Ok(names(git, &staged(end)).await?.into_iter().filter(|name| uncommitted.contains(name)).collect())
}

/// The changed files that a checkout of `end` would not give back as they are, as when a notebook's outputs are stripped.
async fn filtered(git: &Git, end: &str, began: SystemTime) -> Result<Vec<String>> {
    let listing = ["ls-files", "--cached", "--others", "--exclude-standard", "-z", "--", ":(exclude,attr:!filter)"];
    let mut found = Vec::new();
    for name in names(git, &listing).await? {
        let path = git.folder.join(&name);
        if path.symlink_metadata().is_ok_and(|file| file.is_file() && file.modified().is_ok_and(|time| time >= began))
            && git.run(["cat-file", "--filters", &format!("{end}:{name}")]).await? != tokio::fs::read(path).await?
        {
            found.push(name);
        }
    }
    Ok(found)
}

async fn tree(git: &Git, commit: &str) -> Result<Tree> {
    let listing = git.run(["ls-tree", "-r", "-t", "-z", "--full-tree", commit]).await?;
    let mut tree = Tree::new();
    // A name that is not UTF-8 matches no file, which then counts as work.
    for record in String::from_utf8_lossy(&listing).split('\0') {
        let Some((about, name)) = record.split_once('\t') else { continue };
        let entry = match about.split(' ').collect::<Vec<_>>()[..] {
            [_, "tree", _] => Entry::Folder,
            [_, "commit", id] => Entry::Submodule(id.into()),
            _ => Entry::File,
        };
        tree.insert(git.folder.join(name), entry);
    }
    Ok(tree)
}

/// Tracked files whose changes git has been told not to notice, with `assume-unchanged` or `skip-worktree`.
async fn overlooked(git: &Git) -> Result<Vec<PathBuf>> {
    let listing = git.run(["ls-files", "-v", "-z"]).await?;
    let listing = String::from_utf8_lossy(&listing);
    let records = listing.split('\0').filter_map(|record| record.split_once(' '));
    let flagged = records.filter(|(flag, _)| ["h", "s", "S"].contains(flag));
    let paths: Vec<_> = flagged.map(|(_, name)| git.folder.join(name)).collect();
    Ok(spawn_blocking(move || paths.into_iter().filter(|path| path.is_file()).collect()).await?)
}

/// The repositories in a `modules` folder, at any depth.
fn stores(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if folder.join("HEAD").is_file() {
        found.push(folder.into());
        found.extend(stores(&folder.join("modules"))?);
    } else if folder.is_dir() {
        for entry in fs::read_dir(folder)? {
            found.extend(stores(&entry?.path())?);
        }
    }
    Ok(found)
}

/// One checkout's files, without those of its submodules. All of it blocks.
#[derive(Default)]
struct Walk {
    found: Unpatched,
    /// Those that are checked out, each with the commit that it should be at.
    submodules: Vec<(PathBuf, String)>,
}

impl Walk {
    fn tracked_folder(&mut self, top: &Path, folder: &Path, tree: &Tree) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let is_folder = entry.file_type()?.is_dir();
            match tree.get(&path) {
                Some(Entry::File) if !is_folder => {}
                Some(Entry::Folder) if is_folder => self.tracked_folder(top, &path, tree)?,
                Some(Entry::Submodule(commit)) if path.join(".git").is_file() => {
                    self.submodules.push((path, commit.clone()));
                }
                None if entry.file_name() == ".git" => {
                    if folder != top || is_folder {
                        self.found.work.insert(folder.into(), Kind::Repository);
                    }
                }
                _ => self.untracked(path)?,
            }
        }
        Ok(())
    }

    fn untracked(&mut self, path: PathBuf) -> io::Result<()> {
        if path.join(".git").exists() {
            self.found.work.insert(path, Kind::Repository);
            return Ok(());
        }
        let mut files = Vec::new();
        self.first_files(&path, &mut files)?;
        if files.len() > NAMED_FILES {
            files = vec![path];
        }
        self.found.work.extend(files.into_iter().map(|file| (file, Kind::Ignored)));
        Ok(())
    }

    /// Collects the files at or below `path` that are in no cache, until there are too many to name.
    fn first_files(&mut self, path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
        if !path.symlink_metadata()?.is_dir() {
            files.push(path.into());
        } else if is_cache(path) {
            self.found.caches.push(path.into());
        } else {
            for entry in fs::read_dir(path)? {
                if files.len() > NAMED_FILES {
                    break;
                }
                self.first_files(&entry?.path(), files)?;
            }
        }
        Ok(())
    }
}

pub(super) fn is_cache(folder: &Path) -> bool {
    let tag = folder.join("CACHEDIR.TAG");
    let mut start = [0; CACHE_SIGNATURE.len()];
    let is_tagged = tag.is_file() && File::open(tag).and_then(|mut tag| tag.read_exact(&mut start)).is_ok();
    (is_tagged && start == CACHE_SIGNATURE) || is_python_cache(folder)
}

fn is_python_cache(folder: &Path) -> bool {
    let is_compiled = |entry: fs::DirEntry| entry.path().extension().is_some_and(|extension| extension == "pyc");
    folder.ends_with("__pycache__")
        && fs::read_dir(folder).is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_compiled)))
}
