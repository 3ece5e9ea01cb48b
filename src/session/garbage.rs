//! Finding the blobs and artifacts that no session refers to.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use memchr::memmem;

use super::Store;

/// A session that is running may have stored something that its journal does not name yet.
const GRACE: Duration = Duration::from_hours(24);
const MARK: &[u8] = b"blob:sha256:";
const HASH_LENGTH: usize = 64;

pub struct Garbage {
    pub path: PathBuf,
    pub bytes: u64,
}

impl Store {
    /// Fails if any journal cannot be read, since then nothing is known to be unused.
    pub fn garbage(&self) -> Result<Vec<Garbage>> {
        // Oh My Pi keeps compressed sessions and backups too, in folders of its own.
        let agent = self.blobs.0.parent().expect("the blobs are in the agent folder");
        let outside =
            self.folders_elsewhere()?.into_iter().filter(|folder| folder.exists()).map(|folder| (folder, Some(2)));
        let (mut journals, mut used) = (HashSet::new(), HashSet::new());
        for (top, depth) in [(agent.to_owned(), None)].into_iter().filter(|(agent, _)| agent.exists()).chain(outside) {
            let mut walk = ignore::WalkBuilder::new(top);
            walk.standard_filters(false)
                .follow_links(true)
                .max_depth(depth)
                .filter_entry(|entry| entry.file_name() != "node_modules");
            for entry in walk.build().filter(|entry| !entry.as_ref().is_err_and(leads_nowhere)) {
                let path = entry.context("Cannot list the sessions")?.into_path();
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                if let Some((session, _)) = name.split_once(".jsonl").filter(|_| path.is_file()) {
                    journals.insert(session.to_owned());
                    references(&path, &mut used).with_context(|| format!("Cannot read {}", path.display()))?;
                }
            }
        }
        let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let is_unused_blob = |path: &PathBuf| {
            let name = name(path);
            let hash = name.split('.').next().unwrap_or_default();
            hash.len() == HASH_LENGTH
                && hash.bytes().all(|byte| byte.is_ascii_hexdigit())
                && !used.contains(hash.as_bytes())
        };
        let is_orphan = |path: &PathBuf| {
            let name = name(path);
            let is_a_sessions = name.starts_with(|c: char| c.is_ascii_digit()) && name.contains("Z_");
            is_a_sessions && path.is_dir() && !path.is_symlink() && !journals.contains(&name)
        };
        let folders = children(&self.root).into_iter().flat_map(|project| children(&project)).filter(is_orphan);
        Ok(children(&self.blobs.0).into_iter().filter(is_unused_blob).chain(folders).filter_map(settled).collect())
    }
}

/// A dangling link or a loop of links holds no journal.
fn leads_nowhere(error: &ignore::Error) -> bool {
    error.io_error().is_none_or(|error| error.kind() == io::ErrorKind::NotFound)
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `None` if any of it was written lately.
fn settled(path: PathBuf) -> Option<Garbage> {
    let mut bytes = 0;
    for entry in ignore::WalkBuilder::new(&path).standard_filters(false).build() {
        let metadata = entry.ok()?.metadata().ok()?;
        if metadata.is_file() {
            metadata.modified().ok()?.elapsed().ok().filter(|age| *age > GRACE)?;
            bytes += metadata.len();
        }
    }
    Some(Garbage { path, bytes })
}

/// Searches the bytes, so that a reference on a damaged line counts too.
fn references(journal: &Path, used: &mut HashSet<Vec<u8>>) -> io::Result<()> {
    let file = File::open(journal)?;
    let is_compressed = journal.extension().is_some_and(|extension| extension == "gz");
    let mut reader: Box<dyn Read> =
        if is_compressed { Box::new(flate2::read::MultiGzDecoder::new(file)) } else { Box::new(file) };
    let mut window = Vec::new();
    while reader.by_ref().take(1 << 20).read_to_end(&mut window)? > 0 {
        let hashes = memmem::find_iter(&window, MARK).filter_map(|at| window[at + MARK.len()..].get(..HASH_LENGTH));
        used.extend(hashes.map(<[u8]>::to_vec));
        window.drain(..window.len().saturating_sub(MARK.len() + HASH_LENGTH));
    }
    Ok(())
}
