//! What a worktree holds that is nowhere else.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::Worktree;
use super::edits::can_be_made_again;
use super::record::digest;
use super::status::{self, Status};
use super::unpatched::{Kind, Unpatched};
use crate::base::text::counted;
use crate::workspace::git::Git;

/// How much a worktree has that the branch it came from lacks.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    pub commits: usize,
    /// Those that are not committed, new ones included.
    pub changed_files: usize,
    /// Ignored files and folders, nested repositories and the like, which no commit would carry.
    pub other_paths: usize,
    #[serde(skip)]
    base: String,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.commits + self.changed_files + self.other_paths == 0
    }
}

impl fmt::Display for Work {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let counts =
            [(self.commits, "commit"), (self.changed_files, "changed file"), (self.other_paths, "untracked path")];
        let parts: Vec<_> = counts.iter().filter(|(count, _)| *count > 0).map(|(n, noun)| counted(*n, noun)).collect();
        match &parts[..] {
            [] => write!(out, "nothing")?,
            [only] => write!(out, "{only}")?,
            [first @ .., last] => write!(out, "{} and {last}", first.join(", "))?,
        }
        write!(out, " that {} lacks", self.base)
    }
}

/// The state of a worktree's files at one moment. Taking it changes no file, index or ref.
pub struct Survey {
    pub head: String,
    /// A commit on top of `head`, of all that can be committed.
    pub snapshot: String,
    /// Between those two.
    pub changed: Vec<PathBuf>,
    pub conflicted: Vec<PathBuf>,
    /// The untracked paths that are not in the snapshot.
    pub left_out: Vec<PathBuf>,
    /// What the snapshot does not carry and a removal would destroy, by absolute path.
    pub leftovers: BTreeMap<PathBuf, Kind>,
    /// Folders that a build or an installation makes again, by absolute path.
    pub caches: Vec<PathBuf>,
}

impl Worktree {
    pub async fn work(&self) -> Result<Work> {
        let outside = self.git_outside().await?;
        let mut work = Work { base: self.base().unwrap_or("the original").into(), ..Work::default() };
        let mut tips = Vec::from_iter(status::commit_of(&outside.git, &self.branch_ref()).await);
        if self.folder.exists() {
            self.check_known_to_git()?;
            let survey = self.survey(&outside.git.in_folder(&self.folder)).await?;
            work.changed_files = survey.changed.len();
            work.other_paths = survey.leftovers.len();
            tips.push(survey.head);
        }
        let mut arguments = vec!["rev-list".into(), "--count".into(), "--ignore-missing".into()];
        arguments.extend(tips);
        arguments.push(format!("^{}", self.record.start));
        arguments.extend(self.base().map(|base| format!("^refs/heads/{base}")));
        arguments.push("--".into());
        work.commits = outside.git.line(arguments).await?.parse()?;
        Ok(work)
    }

    /// `own` is git in this worktree.
    pub(super) async fn survey(&self, own: &Git) -> Result<Survey> {
        let head = own.line(["rev-parse", "--verify", "HEAD"]).await?;
        let mut status = Status::of(own).await?;
        // A copied file stays out even if the rule that ignores it was never committed, and so is missing here.
        status.untracked.retain(|path| {
            let full = self.folder.join(path);
            self.record.copied.contains_key(path) || self.confinement.hides(&full) || full.join(".git").exists()
        });
        let snapshot = own.snapshot_without(&status.untracked).await?;
        let changed = status::changed_files(own, &head, &snapshot).await?;
        let mut found = Unpatched::find(own, &snapshot, &snapshot, &[], self.record.began).await?;
        let worktree = self.clone();
        let found = spawn_blocking(move || {
            found.work.retain(|path, kind| *kind != Kind::Ignored || !worktree.can_spare(path, &mut found.caches));
            found.caches.sort();
            found.caches.dedup();
            for path in worktree.edits() {
                if found.caches.iter().any(|cache| path.starts_with(cache)) {
                    found.work.insert(path, Kind::Ignored);
                }
            }
            found
        });
        let Unpatched { work, caches } = found.await?;
        Ok(Survey {
            head,
            snapshot,
            changed,
            conflicted: status.conflicted,
            left_out: status.untracked,
            leftovers: work,
            caches,
        })
    }

    /// Whether all that is at an ignored path can be had again. Adds the caches that it meets to `caches`. This blocks.
    fn can_spare(&self, path: &Path, caches: &mut Vec<PathBuf>) -> bool {
        let Ok(metadata) = path.symlink_metadata() else { return false };
        if !metadata.is_dir() {
            return metadata.is_file() && self.is_copy(path);
        }
        if path.join(".git").exists() {
            return false;
        }
        if can_be_made_again(path) {
            caches.push(path.into());
            return true;
        }
        let Ok(mut entries) = fs::read_dir(path) else { return false };
        entries.all(|entry| entry.is_ok_and(|entry| self.can_spare(&entry.path(), caches)))
    }

    /// Whether a file is as it was copied in, or as the origin has it now.
    fn is_copy(&self, path: &Path) -> bool {
        let inside = self.relative(path);
        let original = self.origin.join(inside);
        let mut known = Vec::from_iter(self.record.copied.get(inside).cloned());
        if let (Ok(own), Ok(other)) = (path.metadata(), original.symlink_metadata())
            && other.is_file()
            && own.len() == other.len()
        {
            known.extend(digest(&original));
        }
        !known.is_empty() && digest(path).is_ok_and(|own| known.contains(&own))
    }

    /// From the top of the worktree, if it is in there.
    pub(super) fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.folder).unwrap_or(path)
    }
}
