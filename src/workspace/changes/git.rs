//! The state of the user's git repositories: HEAD, the branches, the stashes and the index. Git itself reads it, told to
//! run nothing that a repository's settings name, and only when the files that hold that state have changed.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use gix_object::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::store::{Id, Objects, any_path, changed_at, hash, identity_of};
use crate::base::process::descriptors::in_turn;

pub const FOLDER: &str = ".git";
/// We put this before the tag of an entry that `git add -N` made.
pub const INTENDED: &str = "N";
/// The mode of its entry in the index.
pub const SUBMODULE: &str = " 160000 ";
/// The ids of the empty file and the empty tree, by SHA-1 and by SHA-256.
const EMPTY_OBJECTS: [(&str, &str); 2] = [
    ("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391", "4b825dc642cb6eb9a060e54bf8d69288fbee4904"),
    (
        "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
        "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
    ),
];
/// The files and folders that git keeps while it waits for the user, with what each stands for.
const OPERATIONS: [(&str, &str); 5] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
];

/// One repository as it was last seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct GitView {
    #[serde(with = "any_path")]
    pub top: PathBuf,
    /// Of its `.git`, by which it is known after a move.
    pub identity: u64,
    pub stamp: u64,
    pub refs_changed: SystemTime,
    /// `None` if git cannot read it.
    pub state: Option<GitState>,
}

/// The objects that hold a [`Refs`] and an [`Index`].
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct GitState {
    pub refs: Id,
    pub index: Id,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct GitChange {
    #[serde(with = "any_path")]
    pub top: PathBuf,
    pub identity: u64,
    /// `None` for a repository that is new here.
    pub from: Option<GitState>,
    pub to: GitState,
    /// Why it can never be taken back.
    pub obstacle: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Refs {
    pub head: Head,
    /// Each full name with its commit.
    pub branches: BTreeMap<String, String>,
    /// The branches that other worktrees have checked out. What happens to those is their business.
    pub elsewhere: BTreeSet<String>,
    /// Each commit with its message, newest first.
    pub stashes: Vec<(String, String)>,
    pub operation: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Head {
    Branch(String),
    Detached(String),
}

/// Each path with its entries, of which a conflict has several. An entry is `TAG MODE OBJECT STAGE`, with a tag of
/// `git ls-files -v`, perhaps after [`INTENDED`].
pub type Index = BTreeMap<Vec<u8>, Vec<String>>;

/// Of the files that hold a repository's state.
pub struct Stamp {
    /// Differs once the state may.
    pub hash: u64,
    pub refs_changed: SystemTime,
    /// Even `git status` may write it.
    pub index_changed: SystemTime,
}

/// The user's git, in the repository whose top folder this is.
pub struct Git<'a>(pub &'a Path);

impl GitView {
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.state.into_iter().flat_map(|state| [state.refs, state.index])
    }
}

impl GitChange {
    pub fn objects(&self) -> impl Iterator<Item = Id> {
        self.from.into_iter().chain([self.to]).flat_map(|state| [state.refs, state.index])
    }
}

impl GitState {
    pub fn put(objects: &Objects, refs: &Refs, index: &Index) -> Result<Self> {
        let mut listing = Vec::new();
        for (path, entries) in index {
            for entry in entries {
                listing.extend([entry.as_bytes(), b"\t", path, b"\0"].concat());
            }
        }
        Ok(Self { refs: objects.put_blob(&serde_json::to_vec(refs)?)?, index: objects.put_blob(&listing)? })
    }

    pub fn refs(self, objects: &Objects) -> Result<Refs> {
        Ok(serde_json::from_slice(&objects.get(self.refs)?)?)
    }

    pub fn index(self, objects: &Objects) -> Result<Index> {
        let mut index = Index::new();
        for (entry, path) in objects.get(self.index)?.split_str("\0").filter_map(|line| line.split_once_str("\t")) {
            index.entry(path.into()).or_default().push(entry.to_str_lossy().into());
        }
        Ok(index)
    }
}

impl Refs {
    /// `None` before the first commit of a branch.
    pub fn commit(&self) -> Option<&String> {
        match &self.head {
            Head::Branch(name) => self.branches.get(name),
            Head::Detached(commit) => Some(commit),
        }
    }

    pub fn differing_branches<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a String> {
        let names = self.branches.keys().chain(other.branches.keys());
        names.filter(|name| self.branches.get(*name) != other.branches.get(*name)).collect()
    }
}

/// The paths whose entries differ.
pub fn differing<'a>(one: &'a Index, other: &'a Index) -> BTreeSet<&'a Vec<u8>> {
    one.keys().chain(other.keys()).filter(|path| one.get(*path) != other.get(*path)).collect()
}

impl Git<'_> {
    pub fn run(&self, args: &[&str]) -> Result<Vec<u8>> {
        let mut command = self.command(args)?;
        command.stdin(Stdio::null());
        self.output(command)
    }

    pub fn text(&self, args: &[&str]) -> Result<String> {
        Ok(self.run(args)?.to_str_lossy().trim_end_matches('\n').into())
    }

    pub fn feed(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        // Unlike a pipe, a file cannot fill up while git waits for us to read.
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind()?;
        let mut command = self.command(args)?;
        command.stdin(file);
        self.output(command)
    }

    /// Git with no hooks, no monitor and no network.
    pub fn command(&self, args: &[&str]) -> Result<Command> {
        // This runs unasked and outside the sandbox, so a `git` that the project brings along will not do.
        let here = std::env::current_dir().ok().filter(|here| self.0.starts_with(here) && here.parent().is_some());
        let project = here.as_deref().unwrap_or(self.0);
        let mut programs = which::which_all_global("git").into_iter().flatten();
        let program = programs.find(|program| program.is_absolute() && !program.starts_with(project));
        let mut command = Command::new(program.context("git is not installed")?);
        command.args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", "-c", "protocol.allow=never"]);
        command.args(["-c", "log.showSignature=false"]).args(args).current_dir(self.0);
        for inherited in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"] {
            command.env_remove(inherited);
        }
        // A partial clone would fetch, and a damaged repository would be taken for the one around it.
        command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "");
        command.envs(self.0.parent().map(|parent| ("GIT_CEILING_DIRECTORIES", parent)));
        Ok(command)
    }

    fn output(&self, mut command: Command) -> Result<Vec<u8>> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let output = in_turn(|| command.spawn()).context("git cannot be started")?.wait_with_output()?;
        let complaint = output.stderr.to_str_lossy();
        ensure!(output.status.success(), "git says: {}", complaint.lines().next().unwrap_or("nothing"));
        Ok(output.stdout)
    }

    /// Its own folder, and the one that it shares with other worktrees.
    fn folders(&self) -> (PathBuf, PathBuf) {
        let pointed_to = |file: PathBuf| {
            let text = crate::base::files::read_text(&file).ok()??;
            Some(file.with_file_name(text.trim_start_matches("gitdir:").trim()))
        };
        let own = pointed_to(self.0.join(FOLDER)).unwrap_or_else(|| self.0.join(FOLDER));
        let common = pointed_to(own.join("commondir")).unwrap_or_else(|| own.clone());
        (own, common)
    }

    pub fn excludes_file(&self) -> PathBuf {
        self.folders().1.join("info/exclude")
    }

    /// They outlast `git sparse-checkout disable`.
    pub fn has_sparse_patterns(&self) -> bool {
        self.folders().0.join("info/sparse-checkout").exists()
    }

    /// `None` if there is no repository.
    pub fn identity(&self) -> Option<u64> {
        self.0.join(FOLDER).symlink_metadata().ok().map(|metadata| identity_of(&metadata))
    }

    /// Git replaces these files, so each change gives one a new inode.
    pub fn stamp(&self) -> Stamp {
        let (own, common) = self.folders();
        let own_files = ["HEAD", "index", "logs/HEAD", "reftable/tables.list"].into_iter();
        let mut waiting: Vec<_> =
            own_files.chain(OPERATIONS.map(|(name, _)| name)).map(|name| own.join(name)).collect();
        let shared = ["packed-refs", "refs/heads", "refs/stash", "logs/refs/stash", "reftable/tables.list"];
        waiting.extend(shared.map(|name| common.join(name)));
        let mut stamp = Stamp { hash: 0, refs_changed: UNIX_EPOCH, index_changed: UNIX_EPOCH };
        while let Some(path) = waiting.pop() {
            let Ok(metadata) = path.symlink_metadata() else { continue };
            let changed = changed_at(&metadata);
            stamp.hash = stamp.hash.wrapping_add(hash((&path, identity_of(&metadata), changed, metadata.len())));
            let latest = if path == own.join("index") { &mut stamp.index_changed } else { &mut stamp.refs_changed };
            *latest = changed.max(*latest);
            if metadata.is_dir() {
                waiting.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
        }
        stamp
    }

    /// `None` if git cannot read the repository.
    pub fn state(&self, objects: &Objects) -> Result<Option<GitState>> {
        if !self.folders().1.join("objects").is_dir() {
            return Ok(None);
        }
        let Ok(refs) = self.refs() else { return Ok(None) };
        let Ok(listing) = self.index_listing() else { return Ok(None) };
        Ok(Some(GitState { refs: objects.put_blob(&serde_json::to_vec(&refs)?)?, index: objects.put_blob(&listing)? }))
    }

    fn index_listing(&self) -> Result<Vec<u8>> {
        let listing = self.run(&["ls-files", "--stage", "-v", "-z"])?;
        // Git lists what `add -N` made as an empty file. Only a comparison of the index leaves it out.
        let Some((empty_file, empty_tree)) = EMPTY_OBJECTS.into_iter().find(|(file, _)| listing.contains_str(file))
        else {
            return Ok(listing);
        };
        let staged =
            self.run(&["diff-index", "--cached", "--ita-invisible-in-index", "--name-only", "-z", empty_tree])?;
        let staged: HashSet<_> = staged.split_str("\0").collect();
        let mut tagged = Vec::with_capacity(listing.len());
        for line in listing.split_inclusive(|byte| *byte == 0) {
            let (entry, path) = line.split_once_str("\t").context("git's list of the index is cut")?;
            let is_intended = entry.contains_str(empty_file) && !staged.contains(&path[..path.len() - 1]);
            // Git can note the intent to add a repository only while that is there, so it counts as not added.
            if !(is_intended && entry.contains_str(SUBMODULE)) {
                tagged.extend(if is_intended { INTENDED.bytes() } else { "".bytes() });
                tagged.extend(line);
            }
        }
        Ok(tagged)
    }

    fn refs(&self) -> Result<Refs> {
        let format = "--format=%(HEAD)%(refname) %(objectname) %(if)%(worktreepath)%(then)used%(end)";
        let listing = self.text(&["for-each-ref", format, "refs/heads", "refs/stash"])?;
        let mut branches = BTreeMap::new();
        let mut elsewhere = BTreeSet::new();
        let mut head = None;
        for line in listing.lines() {
            let words: Vec<_> = line.get(1..).unwrap_or_default().split(' ').collect();
            let [name, commit, used] = words[..] else { continue };
            branches.insert(name.to_owned(), commit.to_owned());
            if line.starts_with('*') {
                head = Some(Head::Branch(name.into()));
            } else if !used.is_empty() {
                elsewhere.insert(name.into());
            }
        }
        let head = match head {
            Some(head) => head,
            None => match self.text(&["symbolic-ref", "--quiet", "HEAD"]) {
                Ok(unborn) => Head::Branch(unborn),
                Err(_) => Head::Detached(self.text(&["rev-parse", "--verify", "HEAD"])?),
            },
        };
        let stashes = if branches.remove("refs/stash").is_some() { self.reflog("refs/stash") } else { Vec::new() };
        let (own, _) = self.folders();
        let operation = OPERATIONS.iter().find(|(name, _)| own.join(name).exists()).map(|&(_, what)| what.into());
        Ok(Refs { head, branches, elsewhere, stashes, operation })
    }

    /// Each commit with its message, newest first. Empty if there is none.
    pub fn reflog(&self, name: &str) -> Vec<(String, String)> {
        let log = self.text(&["log", "--walk-reflogs", "--format=%H %gs", name, "--"]).unwrap_or_default();
        log.lines().filter_map(|line| line.split_once(' ')).map(|(commit, why)| (commit.into(), why.into())).collect()
    }

    /// When HEAD has moved, to the second.
    pub fn moves_of_head(&self) -> Vec<SystemTime> {
        let log =
            self.text(&["log", "--walk-reflogs", "--date=unix", "--format=%gd", "HEAD", "--"]).unwrap_or_default();
        let seconds = log.lines().filter_map(|line| line.strip_prefix("HEAD@{")?.strip_suffix('}')?.parse().ok());
        seconds.map(|seconds| UNIX_EPOCH + Duration::from_secs(seconds)).collect()
    }

    /// What `git clean` with these arguments would remove, if it ran in `folder`.
    pub fn to_be_cleaned(&self, folder: &Path, arguments: &[String]) -> Result<Vec<PathBuf>> {
        let mut command = self.command(&["-c", "core.quotePath=false", "clean", "--dry-run"])?;
        command.args(arguments).current_dir(folder).env("LC_ALL", "C");
        let unquoted = |name: &[u8]| match name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")) {
            Some(quoted) => {
                let unescaped = |part: &[u8]| part.replace(r"\t", "\t").replace(r"\n", "\n").replace(r#"\""#, "\"");
                quoted.split_str(r"\\").map(unescaped).collect::<Vec<_>>().join(&b'\\')
            }
            None => name.to_vec(),
        };
        let listing = self.output(command)?;
        let names = listing.lines().filter_map(|line| line.strip_prefix(b"Would remove "));
        Ok(names.map(|name| folder.join(unquoted(name).to_path_lossy())).collect())
    }

    pub fn change_index(&self, args: &[&str], input: &[u8]) -> Result<()> {
        self.without_filters(args, input).map(drop)
    }

    /// Reading or writing the index can make git compare files, which would run their filters.
    pub fn without_filters(&self, args: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let keys = self.text(&["config", "--name-only", "--get-regexp", r"^filter\."]).unwrap_or_default();
        let blanks: Vec<_> = keys.lines().map(|key| format!("{key}=")).collect();
        let mut all: Vec<_> = blanks.iter().flat_map(|blank| ["-c", blank]).collect();
        // With this, git would mark each entry as unchanged.
        all.extend(["-c", "core.ignoreStat=false"]);
        all.extend(args);
        self.feed(&all, input)
    }

    /// The files that git tracks although a rule would ignore them.
    pub fn tracked_ignored(&self) -> BTreeSet<PathBuf> {
        let listing = self.run(&["ls-files", "--cached", "--ignored", "--exclude-standard", "-z"]).unwrap_or_default();
        listing.split_str("\0").filter(|path| !path.is_empty()).map(|path| self.0.join(path.to_path_lossy())).collect()
    }
}
