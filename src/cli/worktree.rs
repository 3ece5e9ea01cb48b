//! `omp worktree`: list, make, merge and discard the worktrees of sessions.

use anyhow::Result;
use serde_json::json;

use crate::base::dirs::Dirs;
use crate::config::Settings;
use crate::frontends::stdio::{print, say};
use crate::workspace::worktree::{Worktree, Worktrees};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show each worktree and the work in it (the default)
    List {
        /// Print the list as JSON
        #[arg(long)]
        json: bool,
    },
    /// Make a worktree without starting a session in it
    Add { name: Option<String> },
    /// Commit its changes, merge it into the branch that it came from, and remove it
    Merge {
        name: String,
        /// The message for the commit of its uncommitted changes
        #[arg(short, long, value_name = "TEXT")]
        message: Option<String>,
    },
    /// Remove it, and keep its work under a ref
    Discard { name: String },
}

pub async fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<()> {
    let worktrees = Worktrees::of(dirs, settings).await?;
    match args.action.unwrap_or(Action::List { json: false }) {
        Action::List { json } if json || args.json => list_as_json(&worktrees, dirs, settings).await,
        Action::List { .. } => list(&worktrees, dirs).await,
        Action::Add { name } => say(&worktrees.enter(name.as_deref()).await?.report),
        Action::Merge { name, message } => {
            say(&worktrees.find(&name).await?.merge(&message.unwrap_or_default()).await?)
        }
        Action::Discard { name } => say(&worktrees.find(&name).await?.discard().await?),
    }
}

async fn list(worktrees: &Worktrees, dirs: &Dirs) -> Result<()> {
    let all = worktrees.list().await?;
    if all.is_empty() {
        return say("This repository has no worktrees of omp's. `omp --worktree` starts a session in a new one.");
    }
    let width = all.iter().map(|worktree| worktree.name.len()).max().unwrap_or(0);
    for worktree in &all {
        let work = match worktree.work().await {
            Ok(work) if work.is_empty() => "no work".into(),
            Ok(work) => work.to_string(),
            Err(error) => format!("{error:#}"),
        };
        let note = if !worktree.folder.exists() {
            " (its folder was deleted)"
        } else if worktree.is_in_use() {
            " (in use)"
        } else {
            ""
        };
        say(&format!("{:width$}  {work}{note}\n{:width$}  {}", worktree.name, "", dirs.shorten(&worktree.folder)))?;
    }
    Ok(())
}

async fn list_as_json(worktrees: &Worktrees, dirs: &Dirs, settings: &Settings) -> Result<()> {
    let current = Worktree::around(dirs, settings);
    let mut rows = Vec::new();
    for worktree in worktrees.list().await? {
        let work = worktree.work().await;
        rows.push(json!({
            "name": worktree.name,
            "folder": worktree.folder.to_string_lossy(),
            "branch": worktree.branch,
            "origin": worktree.origin.to_string_lossy(),
            "base": worktree.base(),
            "exists": worktree.folder.exists(),
            "current": current.as_ref().is_some_and(|current| current.folder == worktree.folder),
            "inUse": worktree.is_in_use(),
            "work": work.as_ref().ok(),
            "error": work.as_ref().err().map(|error| format!("{error:#}")),
        }));
    }
    print(format!("{}\n", serde_json::to_string_pretty(&rows)?))
}
