//! Finding the blobs and artifacts that no session can need. What cannot be shown to be unused stays.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Store;
use super::blobs::is_hash;
use super::census::{Census, Doubt, session_name, starts_with_time};
use super::claims::Claim;
use super::journal::is_open;

/// A session that is running may have stored something that its journal does not name yet.
const GRACE: Duration = Duration::from_hours(24);

/// What to make of sessions that are missing or damaged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreachable {
    MayReturn,
    /// The user has said so.
    Lost,
}

pub struct Garbage {
    pub path: PathBuf,
    pub bytes: u64,
}

impl Garbage {
    /// False if a session has used it again since it was found, so that it stays.
    pub fn remove(&self) -> io::Result<bool> {
        if settled(self.path.clone()).is_none() {
            return Ok(false);
        }
        if self.path.is_dir() { fs::remove_dir_all(&self.path) } else { fs::remove_file(&self.path) }?;
        Ok(true)
    }
}

#[derive(Default)]
pub struct Findings {
    pub garbage: Vec<Garbage>,
    /// Why files stay that no journal was seen to need.
    pub doubts: Vec<Doubt>,
    /// The journals that were moved by hand, and need files that no other does.
    pub moved: Vec<PathBuf>,
    /// How many blobs stay because they are omp 18's.
    pub foreign_blobs: usize,
    /// omp's own notes about sessions that have ended or are lost.
    pub stale_notes: Vec<PathBuf>,
}

impl Store {
    /// Fails if any journal cannot be read, since then nothing is known to be unused.
    pub fn garbage(&self, unreachable: Unreachable) -> Result<Findings> {
        let claims = self.claims()?;
        let mut census = Census::take(self, &Vec::from_iter(claims.iter().map(|claim| claim.folder.as_path())))?;
        let mut findings = Findings::default();
        let mut blobs = self.blobs_other_than(&census.used);
        findings.foreign_blobs = leave_out_foreign(&mut blobs);
        let mut orphans = self.orphans(&census.sessions);
        // The search takes a while, so it is made only if there is something to lose.
        if !blobs.is_empty() || !orphans.is_empty() {
            for stray in self.strays() {
                let count = blobs.len() + orphans.len();
                match &stray.blobs {
                    Some(used) => blobs.retain(|blob| !used.contains(&hash_of(&blob.path))),
                    None => census.doubts.push(Doubt::Damaged(stray.path.clone())),
                }
                orphans.retain(|orphan| !session_name(&orphan.path).ends_with(&stray.id));
                findings.moved.extend((blobs.len() + orphans.len() < count).then_some(stray.path));
            }
        }

        for Claim { note, folder, blobs: claimed } in claims {
            let is_gone = !children(&folder).iter().any(|path| path.to_string_lossy().ends_with(".jsonl"));
            match (unreachable, claimed) {
                (Unreachable::Lost, _) => findings.stale_notes.extend(is_gone.then_some(note)),
                (Unreachable::MayReturn, None) => census.doubts.extend(is_gone.then_some(Doubt::Missing(folder))),
                (Unreachable::MayReturn, Some(claimed)) => {
                    if blobs.extract_if(.., |blob| claimed.contains(&hash_of(&blob.path))).count() > 0 {
                        findings.doubts.push(Doubt::Missing(folder));
                    }
                }
            }
        }
        if unreachable == Unreachable::Lost {
            census.doubts.retain(|doubt| matches!(doubt, Doubt::Open(_)));
        }
        if !census.doubts.is_empty() && !blobs.is_empty() {
            blobs.clear();
            findings.doubts.append(&mut census.doubts);
        }
        findings.garbage.append(&mut blobs);
        findings.garbage.append(&mut orphans);

        let marks = self.open_marks()?.into_iter().filter_map(|(mark, _)| settled(mark));
        findings.stale_notes.extend(marks.map(|mark| mark.path).filter(|mark| !is_open(mark)));
        Ok(findings)
    }

    fn blobs_other_than(&self, used: &HashSet<String>) -> Vec<Garbage> {
        let is_unused = |path: &PathBuf| is_hash(&hash_of(path)) && !used.contains(&hash_of(path));
        children(&self.blobs.0).into_iter().filter(is_unused).filter_map(settled).collect()
    }

    /// The folders of artifacts, and the partial replies, whose journal is gone. A fork has copies of its own.
    fn orphans(&self, sessions: &HashSet<String>) -> Vec<Garbage> {
        let is_orphan = |path: &PathBuf| {
            let name = session_name(path);
            let is_partial_reply = path.extension().is_some_and(|extension| extension == super::partial::EXTENSION);
            let is_artifacts = path.is_dir() && path.extension().is_none();
            let is_beside_a_journal = starts_with_time(&name) && (is_artifacts || is_partial_reply);
            // A subagent's journal can be resumed by its path.
            let is_in_use = || children(path).iter().any(|file| file.is_file() && is_open(file));
            is_beside_a_journal && !path.is_symlink() && !sessions.contains(&name) && !is_in_use()
        };
        let beside_journals = children(&self.root).into_iter().flat_map(|project| children(&project));
        beside_journals.filter(is_orphan).filter_map(settled).collect()
    }
}

/// omp 18 leaves no record of where it keeps sessions, so nothing can show that a blob of its own is unused.
/// Returns how many there were.
fn leave_out_foreign(blobs: &mut Vec<Garbage>) -> usize {
    let foreign: HashSet<_> = blobs.iter().filter(|it| is_foreign(&it.path)).map(|it| hash_of(&it.path)).collect();
    blobs.retain(|blob| !foreign.contains(&hash_of(&blob.path)));
    foreign.len()
}

/// omp 18 gives an image a second name with an extension, or stores it as a `data:` address. We do neither.
fn is_foreign(blob: &Path) -> bool {
    const ADDRESS: &[u8] = b"data:image/";
    let mut start = [0; ADDRESS.len()];
    let has_start = File::open(blob).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    blob.extension().is_some() || (has_start && start == ADDRESS)
}

fn hash_of(blob: &Path) -> String {
    blob.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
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
