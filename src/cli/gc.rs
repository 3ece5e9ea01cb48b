//! `omp gc`: remove what no session refers to, and old checkpoints.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::backends::checkpoints::collect_garbage;
use crate::base::dirs::Dirs;
use crate::base::text::short_count;
use crate::config::Settings;
use crate::frontends::stdio::say;
use crate::session::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Remove it, instead of only listing it
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<ExitCode> {
    let garbage = Store::new(dirs, None, false).garbage()?;
    for item in &garbage {
        if args.apply {
            let removed = if item.path.is_dir() { fs::remove_dir_all(&item.path) } else { fs::remove_file(&item.path) };
            removed.with_context(|| format!("Cannot remove {}", item.path.display()))?;
        }
        say(&format!("{:>6}B  {}", short_count(item.bytes), dirs.shorten(&item.path)))?;
    }
    let copies = collect_garbage(dirs, settings, args.apply).context("Cannot prune the checkpoints")?;
    for (folder, bytes) in &copies {
        say(&format!("{:>6}B  old checkpoints in {}", short_count(*bytes), dirs.shorten(folder)))?;
    }
    let sizes = garbage.iter().map(|item| item.bytes).chain(copies.iter().map(|(_, bytes)| *bytes));
    let (count, size) = (garbage.len() + copies.len(), short_count(sizes.sum()));
    say(&match (count, args.apply) {
        (0, _) => "Nothing to remove.".into(),
        (_, true) => format!("Removed {count} ({size}B)."),
        (_, false) => format!("No session refers to these {count} ({size}B). `omp gc --apply` removes them."),
    })?;
    Ok(ExitCode::SUCCESS)
}
