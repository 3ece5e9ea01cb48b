//! `omp gc`: remove what no session refers to, and old checkpoints.

use std::fs;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::base::dirs::Dirs;
use crate::base::text::{counted, short_count};
use crate::config::Settings;
use crate::frontends::stdio::say;
use crate::session::{Doubt, Store, Unreachable};
use crate::workspace::changes::collect_garbage;

#[derive(clap::Args)]
pub struct Args {
    /// Remove it, instead of only listing it
    #[arg(long)]
    apply: bool,
    /// Give up sessions that are missing or damaged, and with them the blobs that only they may need
    #[arg(long)]
    assume_lost: bool,
}

pub fn run(args: Args, dirs: &Dirs, settings: &Settings) -> Result<ExitCode> {
    let unreachable = if args.assume_lost { Unreachable::Lost } else { Unreachable::MayReturn };
    let findings = Store::new(dirs, None, false).garbage(unreachable)?;
    let mut garbage = Vec::new();
    for item in findings.garbage {
        if args.apply && !item.remove().with_context(|| format!("Cannot remove {}", item.path.display()))? {
            continue;
        }
        say(&format!("{:>6}B  {}", short_count(item.bytes), dirs.shorten(&item.path)))?;
        garbage.push(item);
    }
    if args.apply {
        for note in &findings.stale_notes {
            fs::remove_file(note).with_context(|| format!("Cannot remove {}", note.display()))?;
        }
    }
    for journal in &findings.moved {
        say(&format!("Kept what {} needs. Delete that session to free it.", dirs.shorten(journal)))?;
    }
    for doubt in &findings.doubts {
        say(&explain(doubt, dirs))?;
    }
    if findings.foreign_blobs > 0 {
        let blobs = counted(findings.foreign_blobs, "blob");
        say(&format!("Kept {blobs} of Oh My Pi's, whose sessions may be anywhere. Its own gc can remove them."))?;
    }
    let copies = collect_garbage(dirs, settings, args.apply).context("Cannot prune the checkpoints")?;
    for (folder, bytes) in &copies {
        say(&format!("{:>6}B  old checkpoints in {}", short_count(*bytes), dirs.shorten(folder)))?;
    }
    let sizes = garbage.iter().map(|item| item.bytes).chain(copies.iter().map(|(_, bytes)| *bytes));
    let count = garbage.len() + copies.len();
    let size = short_count(sizes.sum());
    say(&match (count, args.apply) {
        (0, _) => "Nothing to remove.".into(),
        (_, true) => format!("Removed {count} ({size}B)."),
        (_, false) if args.assume_lost => format!("With --apply, this removes these {count} ({size}B)."),
        (_, false) => format!("No session refers to these {count} ({size}B). `omp gc --apply` removes them."),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn explain(doubt: &Doubt, dirs: &Dirs) -> String {
    match doubt {
        Doubt::Missing(place) => format!(
            "Kept blobs for sessions that are no longer at {}: they may have moved, or their disk may not be mounted. \
             If they are gone for good, add --assume-lost.",
            dirs.shorten(place)
        ),
        Doubt::Damaged(journal) => format!(
            "Kept all blobs: {} is damaged, so what it needs is not known. Restore it, or add --assume-lost.",
            dirs.shorten(journal)
        ),
        Doubt::Open(journal) => format!(
            "Kept all blobs: {} is gone, but its session is still open. Close it, and run this again.",
            dirs.shorten(journal)
        ),
    }
}
