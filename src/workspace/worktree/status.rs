//! Questions to git about a checkout. None of them changes anything.

use std::path::{Path, PathBuf};

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use crate::workspace::git::Git;

/// The files that git leaves in its folder while something is unfinished, with what that is.
const OPERATIONS: [(&str, &str); 6] = [
    ("rebase-merge", "a rebase"),
    ("rebase-apply", "a rebase"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("BISECT_LOG", "a bisection"),
];

/// Paths are from the top of the checkout.
#[derive(Default)]
pub struct Status {
    pub changed: Vec<PathBuf>,
    /// Files, and repositories inside this one.
    pub untracked: Vec<PathBuf>,
    /// A folder that is ignored as a whole is not looked into.
    pub ignored: Vec<PathBuf>,
    pub conflicted: Vec<PathBuf>,
}

impl Status {
    pub async fn of(git: &Git) -> Result<Self> {
        let options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching"];
        let listing = git.run([&["--no-optional-locks", "status"], &options[..]].concat()).await?;
        let mut status = Self::default();
        for line in listing.split_str("\0") {
            let Some((code, name)) = line.split_at_checked(3) else { continue };
            let paths = match code {
                b"?? " => &mut status.untracked,
                b"!! " => &mut status.ignored,
                b"AA " | b"DD " | [b'U', ..] | [_, b'U', _] => &mut status.conflicted,
                _ => &mut status.changed,
            };
            paths.push(name.strip_suffix(b"/").unwrap_or(name).to_path_lossy().into_owned());
        }
        Ok(status)
    }

    pub fn uncommitted(&self) -> impl Iterator<Item = &PathBuf> {
        self.changed.iter().chain(&self.untracked).chain(&self.conflicted)
    }
}

/// `None` if HEAD is detached.
pub async fn current_branch(git: &Git) -> Option<String> {
    let head = git.line(["symbolic-ref", "--quiet", "HEAD"]).await.ok()?;
    head.strip_prefix("refs/heads/").map(String::from)
}

/// The commit that a full ref or `HEAD` names, if it exists.
pub async fn commit_of(git: &Git, name: &str) -> Option<String> {
    git.line(["rev-parse", "--verify", "--quiet", &format!("{name}^{{commit}}")]).await.ok()
}

pub async fn is_ancestor(git: &Git, earlier: &str, later: &str) -> bool {
    git.run(["merge-base", "--is-ancestor", earlier, later]).await.is_ok()
}

/// Such as "a rebase".
pub async fn unfinished_operation(git: &Git) -> Result<Option<&'static str>> {
    let own = PathBuf::from(git.line(["rev-parse", "--absolute-git-dir"]).await?);
    Ok(OPERATIONS.iter().find(|(file, _)| own.join(file).exists()).map(|(_, operation)| *operation))
}

/// The files that differ between two commits.
pub async fn changed_files(git: &Git, from: &str, to: &str) -> Result<Vec<PathBuf>> {
    let listing = git.run(["diff-tree", "-r", "--name-only", "-z", from, to]).await?;
    let names = listing.split_str("\0").filter(|name| !name.is_empty());
    Ok(names.map(|name| name.to_path_lossy().into_owned()).collect())
}

pub struct Checkout {
    pub folder: PathBuf,
    pub branch: Option<String>,
}

/// Those of the repository that are on disk, the main one first.
pub async fn checkouts(git: &Git) -> Result<Vec<Checkout>> {
    let listing = git.line(["worktree", "list", "--porcelain"]).await?;
    let mut found = Vec::new();
    for paragraph in listing.split("\n\n") {
        let field = |lead| paragraph.lines().find_map(|line| line.strip_prefix(lead));
        if let Some(folder) = field("worktree ").map(Path::new).filter(|folder| folder.is_dir()) {
            found.push(Checkout { folder: folder.into(), branch: field("branch refs/heads/").map(String::from) });
        }
    }
    Ok(found)
}
