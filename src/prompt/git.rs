//! Asking git what is changed, without running any program that the repository names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::io::AsyncReadExt;

use crate::base::process::descriptors;
use crate::workspace::changes::Git;

/// Some thousands of paths.
const LONGEST_OUTPUT: u64 = 256 << 10;

pub struct Status {
    /// `None` if `HEAD` is detached.
    pub branch: Option<String>,
    /// Each with git's short code, such as `M` or `??`.
    pub changes: Vec<(String, PathBuf)>,
    /// Whether there are more changes than these.
    pub is_cut: bool,
}

/// `None` if git is missing, or fails. Dropping the future ends git.
pub async fn status(root: &Path) -> Option<Status> {
    // Git takes such a folder for no repository, so it is not worth starting.
    if root.join(".git").is_dir() && !root.join(".git/objects").exists() {
        return None;
    }
    let overrides = filters_off(root).await?;
    let mut args: Vec<_> = overrides.iter().flat_map(|setting| ["-c", setting]).collect();
    // Without locks git writes no index. It would look into a submodule with that submodule's own settings.
    args.extend(["--no-optional-locks", "status", "--porcelain", "-z", "--branch", "--no-ahead-behind"]);
    args.extend(["--no-renames", "--untracked-files=normal", "--ignore-submodules=dirty"]);
    let output = output_of(root, &args).await?;
    let text = String::from_utf8_lossy(&output);
    let (whole_entries, _) = text.rsplit_once('\0')?;
    let mut entries = whole_entries.split('\0');
    let heading = entries.next()?.strip_prefix("## ")?;
    let branch = heading.trim_start_matches("No commits yet on ").split("...").next();
    let change = |entry: &str| Some((entry.get(..2)?.trim().to_owned(), root.join(entry.get(3..)?)));
    Some(Status {
        branch: branch.filter(|name| *name != "HEAD (no branch)").map(String::from),
        changes: entries.filter_map(change).collect(),
        is_cut: output.len() as u64 == LONGEST_OUTPUT,
    })
}

/// To compare a file with the index, git passes it through its filter. Only a setting for each turns that off.
async fn filters_off(root: &Path) -> Option<Vec<String>> {
    let names = output_of(root, &["config", "--list", "--name-only", "-z"]).await?;
    let names = String::from_utf8(names).ok().filter(|names| (names.len() as u64) < LONGEST_OUTPUT)?;
    let settings = names.split('\0').filter(|name| name.starts_with("filter."));
    let filters: BTreeSet<_> = settings.filter_map(|name| Some(name.rsplit_once('.')?.0)).collect();
    // `-c` takes the first `=` for the end of the name.
    if filters.iter().any(|filter| filter.contains('=')) {
        return None;
    }
    let off = |filter| ["clean=", "process=", "required=false"].map(|setting| format!("{filter}.{setting}"));
    Some(filters.into_iter().flat_map(off).collect())
}

/// At most [`LONGEST_OUTPUT`] bytes of it.
async fn output_of(root: &Path, args: &[&str]) -> Option<Vec<u8>> {
    let mut command = tokio::process::Command::from(Git(root).command(args).ok()?);
    // `core.worktree` could name any folder, and with GIT_CONFIG `git config` would read another file than `git status`.
    command.env("GIT_WORK_TREE", root).env_remove("GIT_CONFIG");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut git = descriptors::in_turn(|| command.spawn()).ok()?;
    let mut output = Vec::new();
    git.stdout.take()?.take(LONGEST_OUTPUT).read_to_end(&mut output).await.ok()?;
    let is_cut = output.len() as u64 == LONGEST_OUTPUT;
    (is_cut || git.wait().await.ok()?.success()).then_some(output)
}
