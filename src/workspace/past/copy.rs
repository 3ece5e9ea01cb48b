//! Copying the workspace whole, with its ignored folders and the times that builds go by.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ignore::WalkBuilder;
use tokio_util::sync::CancellationToken;

use super::scene::set_times;
use crate::workspace::changes::link;

const MOST_FILES: usize = 1_000_000;
const MOST_GIGABYTES: u64 = 20;

pub fn make(top: &Path, copy: &Path, left_out: &[PathBuf], cancel: &CancellationToken) -> Result<()> {
    let walk = || {
        let left_out = left_out.to_vec();
        let is_wanted = move |entry: &ignore::DirEntry| !left_out.iter().any(|path| entry.path() == path);
        WalkBuilder::new(top).standard_filters(false).filter_entry(is_wanted).build()
    };
    let mut bytes = 0;
    for (count, entry) in walk().enumerate() {
        bytes += entry?.metadata()?.len();
        ensure!(count < MOST_FILES, "it has over {MOST_FILES} files");
        ensure!(bytes >> 30 < MOST_GIGABYTES, "it takes over {MOST_GIGABYTES} GB");
        ensure!(!cancel.is_cancelled(), "the user interrupted");
    }
    for entry in walk() {
        ensure!(!cancel.is_cancelled(), "the user interrupted");
        let path = entry?.into_path();
        copy_one(&path, top, copy).with_context(|| path.display().to_string())?;
    }
    Ok(())
}

fn copy_one(path: &Path, top: &Path, copy: &Path) -> Result<()> {
    let place = copy.join(path.strip_prefix(top)?);
    let metadata = path.symlink_metadata()?;
    if metadata.is_dir() {
        fs::create_dir_all(&place)?;
    } else if metadata.is_symlink() {
        let target = fs::read_link(path)?;
        link(&target.strip_prefix(top).map_or(target.clone(), |inside| copy.join(inside)), &place)?;
    } else if metadata.is_file() {
        fs::copy(path, &place)?;
        set_times(&place, metadata.modified()?)?;
    }
    Ok(())
}
