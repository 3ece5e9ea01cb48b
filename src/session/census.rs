//! Finding every session that uses the blob store, and noticing when some cannot be found or read.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::claims::notes_in;
use super::journal::is_open;
use super::references::References;
use super::store::header_of;
use super::{Store, partial};
use crate::base::paths::real_path;

/// The folders of journals in the agent folder. The second is omp 18's.
const SESSION_FOLDERS: [&str; 2] = ["sessions", "archive"];
/// Far enough into a folder of sessions to reach the journals of their subagents.
const DEPTH_ELSEWHERE: usize = 2;
/// These are large, and nobody keeps a session in them.
const NOT_SEARCHED: [&str; 3] = [".cache", ".git", "node_modules"];

/// A reason why sessions may need more than the journals that were read show.
#[derive(Debug, PartialEq)]
pub enum Doubt {
    /// Sessions were kept here, and are not now. They may have been moved, or their disk may not be mounted.
    Missing(PathBuf),
    /// Part of this journal is not a journal's text.
    Damaged(PathBuf),
    /// This journal is gone, but an omp still has its session open.
    Open(PathBuf),
}

#[derive(Default)]
pub(super) struct Census {
    /// The journals that were read, by their names without any extension.
    pub sessions: HashSet<String>,
    /// The hashes of the blobs that they name.
    pub used: HashSet<String>,
    /// While there is one of these, any blob may be in use.
    pub doubts: Vec<Doubt>,
}

impl Census {
    /// Fails if a journal or a folder cannot be read.
    pub fn take(store: &Store, elsewhere: &[&Path]) -> Result<Self> {
        let mut census = Self::default();
        let mut folders: HashSet<_> = elsewhere.iter().map(|folder| folder.to_path_buf()).collect();
        for agent in store.agents_sharing_blobs() {
            // All of it, since omp 18 keeps compressed sessions and backups in folders of its own.
            census.read_folder(&agent, None)?;
            folders.extend(folders_of_terminals(&agent)?.into_iter().filter(|folder| !folder.starts_with(&agent)));
        }
        for folder in folders {
            census.read_folder(&folder, Some(DEPTH_ELSEWHERE))?;
        }
        for (mark, journal) in store.open_marks()? {
            if is_open(&mark) && !journal.exists() {
                census.sessions.insert(session_name(&journal));
                census.doubts.push(Doubt::Open(journal));
            }
        }
        Ok(census)
    }

    fn read_folder(&mut self, top: &Path, depth: Option<usize>) -> Result<()> {
        if !top.try_exists().with_context(|| cannot_read(top))? {
            return Ok(());
        }
        let mut walk = ignore::WalkBuilder::new(top);
        walk.standard_filters(false).follow_links(true).max_depth(depth);
        // These hold copies of the user's own files, whose links may lead anywhere.
        let copies = ["checkpoints", "worktrees"].map(|name| top.join(name));
        walk.filter_entry(move |entry| {
            entry.file_name() != "node_modules" && !copies.iter().any(|it| it == entry.path())
        });
        for entry in walk.build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => self.read_file(entry.path())?,
                Ok(_) => {}
                Err(error) => match error.io_error().map(std::io::Error::kind) {
                    // A loop of links leads only to what has been read.
                    None => {}
                    Some(ErrorKind::NotFound) => self.note_dangling_link(top, &error),
                    Some(_) => return Err(error).context("Cannot list the sessions, so nothing is removed"),
                },
            }
        }
        Ok(())
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_a_sessions = starts_with_time(&name);
        let is_partial_reply = path.extension().is_some_and(|extension| extension == partial::EXTENSION);
        if is_partial_reply || !(is_a_sessions || name.contains(".jsonl")) {
            return Ok(());
        }
        let references = References::of(path).with_context(|| cannot_read(path))?;
        self.sessions.insert(session_name(path));
        self.used.extend(references.hashes);
        // Other files of JSON lines, such as logs, need not look like journals.
        if is_a_sessions && !references.is_complete {
            self.doubts.push(Doubt::Damaged(path.into()));
        }
        Ok(())
    }

    /// A link that stands for a journal or a folder of them may lead to a disk that is not mounted.
    fn note_dangling_link(&mut self, top: &Path, error: &ignore::Error) {
        let Some(link) = path_in(error).filter(|path| path.is_symlink()) else { return };
        let holds_journals = |name: &&str| link == top.join(name) || link.parent() == Some(&top.join(name));
        if SESSION_FOLDERS.iter().any(holds_journals) || starts_with_time(&session_name(link)) {
            self.sessions.insert(session_name(link));
            self.doubts.push(Doubt::Missing(link.into()));
        }
    }
}

/// A journal that lies where omp does not keep any.
pub(super) struct Stray {
    pub path: PathBuf,
    /// The name of its artifacts ends in this.
    pub id: String,
    /// `None` if it cannot be read.
    pub blobs: Option<HashSet<String>>,
}

impl Stray {
    /// `None` if it is no journal.
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy();
        let id = match name.contains(".jsonl") {
            true if starts_with_time(&name) => session_name(&path),
            true => header_of(&path)?["id"].as_str()?.into(),
            false => return None,
        };
        let blobs = References::of(&path).ok().map(|references| references.hashes);
        Some(Self { path, id, blobs })
    }
}

impl Store {
    /// Whoever moves a journal by hand leaves no trace, so the home folder and the project are searched. What cannot be
    /// read is passed over, since nearly all of it has nothing to do with omp.
    pub(super) fn strays(&self) -> impl Iterator<Item = Stray> {
        let mut walk = ignore::WalkBuilder::new(&self.home);
        if !self.home.starts_with(&self.cwd) {
            walk.add(&self.cwd);
        }
        // Another disk may be on the network, and never answer.
        walk.standard_filters(false).same_file_system(true);
        let read_apart = [self.agent.clone(), self.cwd.clone()];
        walk.filter_entry(move |entry| {
            !read_apart.iter().any(|it| entry.path() == it) && !NOT_SEARCHED.iter().any(|it| entry.file_name() == *it)
        });
        let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
        files.filter_map(|entry| Stray::at(entry.into_path()))
    }

    /// This agent folder, and those of the profiles whose `blobs` is the same folder through a link.
    fn agents_sharing_blobs(&self) -> Vec<PathBuf> {
        let profiles = fs::read_dir(self.profiles_root.join("profiles")).into_iter().flatten().flatten();
        let mut agents: Vec<_> = profiles.map(|profile| profile.path().join("agent")).collect();
        agents.push(self.profiles_root.join("agent"));
        let blobs = real_path(&self.blobs.0);
        agents.retain(|agent| *agent != self.agent && real_path(&agent.join("blobs")) == blobs);
        agents.push(self.agent.clone());
        agents
    }
}

/// Where each terminal's last session is. This is the only trace of a `--session-dir` that omp 18 was given.
fn folders_of_terminals(agent: &Path) -> Result<Vec<PathBuf>> {
    let breadcrumbs = notes_in(&agent.join("terminal-sessions"))?;
    let journals = breadcrumbs.iter().filter_map(|(_, text)| text.lines().nth(1));
    Ok(journals.filter_map(|journal| Path::new(journal).parent()).map(PathBuf::from).collect())
}

/// As the name of a session's files does, which is `<time>_<id>`.
pub(super) fn starts_with_time(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_digit()) && name.contains("Z_")
}

/// The name that a session's journal, its archive and its folder of artifacts have in common.
pub(super) fn session_name(path: &Path) -> String {
    path.file_prefix().unwrap_or_default().to_string_lossy().into_owned()
}

fn path_in(error: &ignore::Error) -> Option<&Path> {
    match error {
        ignore::Error::WithPath { path, .. } => Some(path),
        ignore::Error::WithDepth { err, .. } => path_in(err),
        _ => None,
    }
}

fn cannot_read(path: &Path) -> String {
    format!("Cannot read {}, so nothing is removed. Mend it or move it away", path.display())
}
