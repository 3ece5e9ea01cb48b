//! A copy of the repository for one subagent, and the way back for its changes.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::sync::Mutex;

use crate::agent::Evidence;
use crate::backends::git::Git;
use crate::base::dirs::Dirs;
use crate::base::text::head;

pub struct Worktree {
    parent: Git,
    own: Git,
    /// What it started from, the parent's uncommitted changes included.
    base: String,
    /// The parent's working directory, as it is in the copy.
    pub cwd: PathBuf,
}

impl Worktree {
    /// `turn` keeps a patch from landing while the files are copied.
    pub async fn create(dirs: &Dirs, name: &str, turn: &Mutex<()>) -> Result<Self> {
        let make = async {
            let (_turn, parent) = (turn.lock().await, Git::above(&dirs.cwd).await?);
            let (base, inside) =
                (parent.snapshot().await?, Git::at(&dirs.cwd).line(["rev-parse", "--show-prefix"]).await?);
            let folder = dirs.agent.join("worktrees").join(format!("{name}-{:08x}", fastrand::u32(..)));
            parent
                .run([OsStr::new("worktree"), "add".as_ref(), "--detach".as_ref(), folder.as_ref(), base.as_ref()])
                .await?;
            let cwd: PathBuf = folder.join(inside).components().collect();
            tokio::fs::create_dir_all(&cwd).await?;
            anyhow::Ok(Self { parent, own: Git::at(&folder), base, cwd })
        };
        make.await.context("it could not be isolated")
    }

    /// Says what became of the changes. Nothing is removed until they are in the parent's files or in a patch.
    pub async fn conclude(self, may_apply: bool, turn: &Mutex<()>, evidence: &Evidence) -> String {
        let (folder, patch) = (&self.own.folder, self.own.folder.with_added_extension("patch"));
        let save = async {
            let changes = self.own.diff(&self.base, &self.own.snapshot().await?, true).await?;
            if !changes.is_empty() {
                tokio::fs::write(&patch, &changes).await?;
            }
            anyhow::Ok(changes)
        };
        let changes = match save.await {
            Ok(changes) => changes,
            Err(error) => {
                return format!("Its changes were not applied ({error:#}). They are in {}.", folder.display());
            }
        };
        let _turn = turn.lock().await;
        self.parent.run([OsStr::new("worktree"), "remove".as_ref(), "--force".as_ref(), folder.as_ref()]).await.ok();
        let kept = |why: &str| format!("Its changes were NOT applied: {why}. They are kept as {}.", patch.display());
        if changes.is_empty() {
            return "It changed no file.".into();
        } else if !may_apply {
            return kept("it did not finish");
        }
        let apply = ["apply", "--whitespace=nowarn", "--numstat", "--apply"].map(OsStr::new);
        match self.parent.line(apply.into_iter().chain([patch.as_ref()]).collect::<Vec<_>>()).await {
            Ok(counts) => {
                tokio::fs::remove_file(&patch).await.ok();
                evidence.saw_patch(&String::from_utf8_lossy(&changes));
                let files: Vec<_> = counts.lines().filter_map(|line| line.rsplit('\t').next()).collect();
                format!("Its changes were applied: {}.", head(&files.join(", "), 1000))
            }
            Err(error) => kept(&format!("they conflict ({})", head(&error.to_string().replace('\n', "; "), 400))),
        }
    }
}
