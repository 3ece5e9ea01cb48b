//! The user's `git`, run so that their hooks and their settings for diffs have no say.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::sandbox::Sandbox;
use crate::base::process::pipes::{Pipes, converse};

const OUTPUT_LIMIT: u64 = 256 << 20;

pub struct Git {
    pub folder: PathBuf,
    index: Option<PathBuf>,
    sandbox: Arc<Sandbox>,
}

/// How a command ended, for those that report on stdout even when they fail.
pub struct Outcome {
    pub succeeded: bool,
    pub output: Vec<u8>,
    pub complaint: String,
}

/// The pathspec that leaves out exactly this file or folder.
pub fn excluding(path: &Path) -> OsString {
    let mut pathspec = OsString::from(":(exclude,literal)");
    pathspec.push(path);
    pathspec
}

impl Git {
    pub fn at(folder: &Path, sandbox: Arc<Sandbox>) -> Self {
        Self { folder: folder.into(), index: None, sandbox }
    }

    /// For another repository, in the same sandbox.
    pub fn in_folder(&self, folder: &Path) -> Self {
        Self::at(folder, self.sandbox.clone())
    }

    /// At the top of its repository.
    pub async fn top(&self) -> Result<Self> {
        let top = self.line(["rev-parse", "--show-toplevel"]).await.context("This needs a git repository")?;
        Ok(Self::at(top.as_ref(), self.sandbox.clone()))
    }

    pub async fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
        let outcome = self.attempt(args).await?;
        ensure!(outcome.succeeded, "git: {}", outcome.complaint);
        Ok(outcome.output)
    }

    pub async fn attempt(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Outcome> {
        let mut command = self.sandbox.command("git")?;
        command.args([
            "-c",
            "core.hooksPath=/dev/null",
            "-c",
            "core.quotePath=false",
            "-c",
            "user.name=omp",
            "-c",
            "user.email=omp@localhost",
        ]);
        command.args(args);
        self.complete(command).await
    }

    /// Runs a hook as `git commit` would after `git add --all`, but for the untracked paths that are `left_out`.
    /// Programs are also looked for in `tools`.
    pub async fn run_hook(&self, hook: &Path, tools: &Path, left_out: &[PathBuf]) -> Result<Outcome> {
        let (apart, _scratch) = self.with_all_staged(left_out).await?;
        // Like git, a shell runs a script that has no `#!` line.
        let mut command = self.sandbox.command("sh")?;
        command.args(["-c", r#"PATH=$PATH:$1; "$0""#]).arg(hook).arg(tools);
        apart.complete(command).await
    }

    /// The id of the tree that such a commit would have.
    pub async fn snapshot_tree(&self, left_out: &[PathBuf]) -> Result<String> {
        let (apart, _scratch) = self.with_all_staged(left_out).await?;
        apart.line(["write-tree"]).await
    }

    async fn complete(&self, mut command: Command) -> Result<Outcome> {
        command.current_dir(&self.folder).envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        let Pipes { mut process, input, output, mut errors } = converse(command).context("Cannot start git")?;
        drop(input);
        let mut said = Vec::new();
        let mut complaint = Vec::new();
        let mut output = output.take(OUTPUT_LIMIT);
        let read = async {
            output.read_to_end(&mut said).await?;
            ensure!(output.limit() > 0, "git's output is over {} MiB", OUTPUT_LIMIT >> 20);
            Ok(())
        };
        tokio::try_join!(read, async { Ok(errors.read_to_end(&mut complaint).await?) })?;
        let succeeded = process.exited().await?.code() == 0;
        Ok(Outcome { succeeded, output: said, complaint: String::from_utf8_lossy(&complaint).trim().into() })
    }

    pub async fn line(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run(args).await?).trim_end_matches('\n').into())
    }

    /// A commit of all files as they are now, but for the ignored. No index, ref or file of the user's changes.
    pub async fn snapshot(&self) -> Result<String> {
        self.snapshot_without(&[]).await
    }

    /// The same, but for these untracked files and folders too.
    pub async fn snapshot_without(&self, left_out: &[PathBuf]) -> Result<String> {
        let (apart, _scratch) = self.with_all_staged(left_out).await?;
        let tree = apart.line(["write-tree"]).await?;
        let head = self.line(["rev-parse", "--verify", "HEAD"]).await.ok();
        let parent = head.iter().flat_map(|head| ["-p", head]);
        self.line(
            ["commit-tree", "--no-gpg-sign", "-m", "Work in progress", &tree]
                .into_iter()
                .chain(parent)
                .collect::<Vec<_>>(),
        )
        .await
    }

    /// Git with an index of its own, which lasts as long as the folder.
    async fn with_all_staged(&self, left_out: &[PathBuf]) -> Result<(Self, TempDir)> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        let own = self.folder.join(self.line(["rev-parse", "--git-path", "index"]).await?);
        // git trusts the index about files that are older than it, so the copy must be no newer.
        if let Ok(written) = own.metadata().and_then(|file| file.modified()) {
            tokio::fs::copy(own, &index).await?;
            std::fs::File::options().write(true).open(&index)?.set_modified(written)?;
        }
        let apart = Self { index: Some(index), ..Self::at(&self.folder, self.sandbox.clone()) };
        let mut add = Vec::from(["add", "--all", "--"].map(OsString::from));
        add.extend(left_out.iter().map(|path| excluding(path)));
        apart.run(add).await?;
        Ok((apart, scratch))
    }

    /// As `git apply` takes it, if `binary`.
    pub async fn diff(&self, from: &str, to: &str, binary: bool) -> Result<Vec<u8>> {
        self.run(["diff-tree", "-r", if binary { "--binary" } else { "--patch" }, "--end-of-options", from, to]).await
    }
}
