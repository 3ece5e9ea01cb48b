//! One turn's part of the record: putting each change down to whoever was running.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::mirror::{Found, Mirror};
use super::moves::{self, Clues};
use super::named::Named;
use super::neighbours::Mailbox;
use super::{Call, Listener, pulse, repositories};
use crate::backends::changes::store::{Difference, Entry, Held, Line, Log, Origin, Owner, Repository, Step};

/// A call or a job, for as long as it runs.
pub struct Window {
    pub number: u64,
    pub call: Call,
    pub began: SystemTime,
    pub named: Named,
}

pub struct Turn {
    pub repository: Arc<Repository>,
    pub listener: Arc<dyn Listener>,
    /// `None` if nothing is kept, or the record cannot be written.
    pub log: Option<Arc<Log>>,
    pub coverage: Coverage,
    pub began: SystemTime,
    pub mailbox: Option<Mailbox>,
    pub gaps: BTreeSet<String>,
}

/// How much is seen of what commands change.
pub enum Coverage {
    /// None has run yet.
    NotNeeded,
    Whole(Box<Mirror>),
    /// Only the paths that they name.
    Named,
}

/// Who gets the changes that no file tool made: the newest call, or else the newest job.
pub fn owner_among(windows: &[Arc<Window>]) -> Option<&Window> {
    let newest = |is_wanted: fn(&Origin) -> bool| windows.iter().rfind(|window| is_wanted(&window.call.origin));
    let owner =
        newest(|it| matches!(it, Origin::Call { .. })).or_else(|| newest(|it| matches!(it, Origin::Job { .. })));
    owner.map(|window| &**window)
}

impl Turn {
    /// Starts to follow the whole workspace. What changed until now is someone else's.
    pub fn follow(&mut self, mut mirror: Box<Mirror>) -> Result<()> {
        let Some(log) = self.log.clone() else { return Ok(()) };
        self.mailbox = Some(Mailbox::open(&self.repository, &log.id)?);
        let base = mirror.catch_up()?;
        let lines: Vec<_> = base.map(Line::Base).into_iter().chain([Line::Git(mirror.repositories.views())]).collect();
        log.append(&lines)?;
        pulse::start(Arc::downgrade(&log), mirror.watcher.as_ref());
        self.coverage = Coverage::Whole(mirror);
        Ok(())
    }

    pub fn mirror(&mut self) -> Option<&mut Mirror> {
        if let Coverage::Whole(mirror) = &mut self.coverage { Some(mirror) } else { None }
    }

    /// Copies those of a command's paths of which the copy of the workspace says nothing.
    pub fn copy_named(&mut self, call: &Call) -> Result<Named> {
        let began = self.began;
        let mut paths = Vec::new();
        for path in &call.paths {
            let is_moved = call.moved.contains(path);
            let is_covered = self.mirror().map_or(Ok(false), |mirror| mirror.covers(path, is_moved))?;
            // Undo should not bring back a cache or a scratch file that the turn made and then removed.
            let is_scratch = (self.mirror().is_some() || !path.starts_with(&self.repository.root))
                && !is_moved
                && path.symlink_metadata().and_then(|file| file.created()).is_ok_and(|born| born > began);
            if !is_covered && !is_scratch {
                paths.push(path.clone());
            }
        }
        Named::as_far_as_small(&self.repository, &paths)
    }

    /// Looks at the whole workspace, or `only` at some paths. `ending` is a call that ends here, which gets what is found.
    pub fn look(&mut self, only: Option<Vec<PathBuf>>, running: &[Arc<Window>], ending: Option<&Window>) -> Result<()> {
        let is_whole = only.is_none();
        if let Some(mailbox) = self.mailbox.as_mut().filter(|_| is_whole) {
            mailbox.before_look();
        }
        let mut found = match (self.mirror(), only) {
            (None, _) => Found::default(),
            (Some(mirror), None) => mirror.refresh()?,
            (Some(mirror), Some(paths)) => mirror.refresh_paths(paths)?,
        };
        let mut differences = std::mem::take(&mut found.differences);
        let seen: Vec<_> = differences.iter().map(|difference| difference.change.clone()).collect();
        let is_file_tool = |window: &&Window| window.call.origin == Origin::FileTool;
        for writer in running.iter().map(|window| &**window).chain(ending).filter(is_file_tool) {
            differences.retain(|difference| !writer.named.contains(&difference.change.path));
        }
        let mut lines = Vec::new();
        let owner = ending.filter(|window| !is_file_tool(window)).or_else(|| owner_among(running));
        if let Some(ending) = ending.filter(|window| !is_file_tool(window)) {
            differences.retain(|difference| !ending.named.contains(&difference.change.path));
            differences.extend(ending.named.differences(&self.repository)?);
        }
        if let Some(mailbox) = &mut self.mailbox {
            mailbox.after_look(&mut differences);
        }
        let has_git_news = !found.git.is_empty();
        if let Some(owner) = owner {
            let mut step = self.step_of(owner, differences, &mut found.held);
            step.git = std::mem::take(&mut found.git);
            for change in &mut step.git {
                repositories::note_outside(&self.repository, change, owner.began)?;
            }
            lines.extend(self.announce(step));
        }
        if let Some(writer) = ending.filter(is_file_tool) {
            let step = self.step_of(writer, writer.named.differences(&self.repository)?, &mut found.held);
            lines.extend(self.announce(step));
        }
        if !seen.is_empty() {
            lines.push(Line::Seen(seen));
        }
        if !(found.held.trees.is_empty() && found.held.blobs.is_empty()) {
            lines.push(Line::Held(found.held));
        }
        if let Some(mirror) = self.mirror().filter(|_| has_git_news) {
            lines.push(Line::Git(mirror.repositories.views()));
        }
        self.write(&lines)
    }

    fn step_of(&mut self, window: &Window, differences: Vec<Difference>, held: &mut Held) -> Step {
        let Call { origin, moved, keeps_times, .. } = &window.call;
        let clues = Clues { began: window.began, keeps_times: *keeps_times, moved };
        let changes = moves::trace(differences, &clues, |suspects, mut contents| {
            let Some(mirror) = self.mirror() else { return false };
            let mut strike = |path: &Path, entry: &Entry| {
                if let Some(content) = entry.version.content().filter(|_| !suspects.contains(path)) {
                    contents.remove(&content);
                }
            };
            mirror.walk(&mut strike, held).is_ok() && contents.is_empty()
        });
        Step { origin: origin.clone(), changes, git: Vec::new() }
    }

    fn announce(&self, step: Step) -> Option<Line> {
        if step.changes.is_empty() && step.git.is_empty() {
            return None;
        }
        self.listener.step(&self.repository, &step);
        Some(Line::Step(step))
    }

    /// Notes who would get the changes if omp were killed now.
    pub fn note_running(&self, running: &[Arc<Window>]) -> Result<()> {
        let writer = running.last().filter(|window| window.call.origin == Origin::FileTool);
        let owner = writer.map(|window| &**window).or_else(|| owner_among(running));
        let owner = owner.map(|Window { call, began, named, .. }| Owner {
            origin: call.origin.clone(),
            began: *began,
            named: named.to_changes(),
        });
        self.write(&[Line::Running(owner)])
    }

    /// From here on only named paths are seen. What was copied for nothing is given back.
    pub fn give_up(&mut self, why: String) {
        self.coverage = Coverage::Named;
        self.mailbox = None;
        if self.log.is_some() && self.gaps.insert(why.clone()) {
            self.listener.gap(&why);
            let _ = self.write(&[Line::Gap(why)]);
        }
    }

    fn write(&self, lines: &[Line]) -> Result<()> {
        self.log.as_ref().map_or(Ok(()), |log| log.append(lines))
    }
}
