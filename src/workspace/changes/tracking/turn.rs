//! One turn's part of the record: putting each change down to whoever was running.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::Result;

use super::mirror::{Found, Mirror};
use super::moves::{self, Clues};
use super::named::Named;
use super::neighbours::Mailbox;
use super::originals::Originals;
use super::rescue::Rescue;
use super::stakes::{self, Room, Stake};
use super::{Call, Listener, mentions, pulse, saves, unwatched};
use crate::shell::{Fate, Linking, Target};
use crate::workspace::changes::git;
use crate::workspace::changes::store::{
    Change, Difference, Entry, Held, Log, LogLine, Origin, Owner, Reason, Repository, Source, Step, Uncopied, Version,
};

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
    /// What the copies of named paths take so far.
    pub named_bytes: u64,
    pub mailbox: Option<Mailbox>,
    pub gaps: BTreeSet<String>,
    /// The paths of its steps so far.
    pub changed: HashSet<PathBuf>,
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

/// Git makes and deletes files there as it works.
fn is_gits_own(path: &Path) -> bool {
    path.iter().any(|name| name == git::FOLDER)
}

impl Turn {
    /// Starts to follow the whole workspace. What changed until now is someone else's.
    pub fn follow(&mut self, mut mirror: Box<Mirror>) -> Result<()> {
        let Some(log) = self.log.clone() else { return Ok(()) };
        self.mailbox = Some(Mailbox::open(&self.repository, &log.id)?);
        let base = mirror.catch_up()?;
        let lines: Vec<_> =
            base.map(LogLine::Base).into_iter().chain([LogLine::Git(mirror.repositories.views())]).collect();
        log.append(&lines)?;
        pulse::start(Arc::downgrade(&log), mirror.watcher.as_ref());
        self.coverage = Coverage::Whole(mirror);
        Ok(())
    }

    pub fn mirror(&mut self) -> Option<&mut Mirror> {
        if let Coverage::Whole(mirror) = &mut self.coverage { Some(mirror) } else { None }
    }

    /// Copies what a call names and the copy of the workspace does not cover. Of what the call may make copies of, it is
    /// left with only such paths too.
    pub fn copy_named(&mut self, call: &mut Call) -> Result<Named> {
        let named = if call.origin == Origin::FileTool {
            Named::exactly(&self.repository, &call.paths)?
        } else {
            let mut paths = Vec::new();
            let mut inside = Vec::new();
            for path in &call.paths {
                let is_moved = call.moved.contains(path);
                let is_covered = self.mirror().map_or(Ok(false), |mirror| mirror.covers(path, is_moved))?;
                if !is_covered && (is_moved || !self.is_scratch(path)) {
                    paths.push(path.clone());
                } else if is_covered && call.removed.contains(path) {
                    inside.extend(self.uncopied_in(path)?);
                }
            }
            let targets =
                if self.log.is_some() { stakes::resolve(&call.targets, &self.repository) } else { Vec::new() };
            paths.extend(targets.iter().filter(|it| self.is_file_outside(it)).map(|target| target.path.clone()));
            // These are mostly caches, so they get only the room that the named paths leave.
            paths.append(&mut inside);
            let mut named = Named::as_far_as_small(&self.repository, &paths)?;
            self.rescue(&targets, call.targets.linking, &mut named)?;
            named
        };
        for path in std::mem::take(&mut call.copied) {
            let has_copy = self.mirror().map_or(Ok(false), |mirror| mirror.has_copy(&path))?;
            let is_data = path.metadata().is_ok_and(|found| found.is_file() || found.is_dir());
            if is_data && !has_copy && !is_gits_own(&path) && !self.is_scratch(&path) {
                call.copied.push(path);
            } else if has_copy {
                call.copied.extend(self.uncopied_in(&path)?);
            }
        }
        let blobs: Vec<_> = named.to_changes().iter().flat_map(Change::objects).collect();
        if !blobs.is_empty() {
            self.named_bytes += blobs.iter().map(|&blob| self.repository.objects.size(blob)).sum::<u64>();
            self.write(&[LogLine::Held(Held { blobs, trees: Vec::new() })])?;
        }
        Ok(named)
    }

    /// Whether it is a single file outside the workspace that the command gives other content.
    fn is_file_outside(&self, Target { path, fate, is_certain }: &Target) -> bool {
        let is_replaced =
            matches!(fate, Fate::Rewritten | Fate::Overwritten) || (*fate == Fate::Unlinked && !is_certain);
        is_replaced && !path.starts_with(&self.repository.root) && path.is_file()
    }

    /// Keeps what is at stake and still has no copy. The command runs even if that fails, as it must on a full disk.
    fn rescue(&mut self, targets: &[Target], linking: Linking, named: &mut Named) -> Result<()> {
        let repository = self.repository.clone();
        let began = self.began;
        let mut room = Room::of(&repository);
        let mut rescue = None;
        for target in targets {
            let has_copy = |path: &Path, _: &_| {
                named.has_kept(path) || self.mirror().is_some_and(|mirror| mirror.has_copy(path).unwrap_or(false))
            };
            let stake = Stake::at(target, linking, &repository, began, has_copy);
            let Some(stake) = stake.filter(|stake| room.take(stake).is_ok()) else { continue };
            rescue = rescue.or_else(|| Rescue::new(repository.clone(), self.listener.clone(), began).ok());
            let Some(rescue) = &mut rescue else { break };
            let copies = stake.needs_copy || (linking == Linking::Doubtful && room.has_room_to_copy(&stake));
            for (path, metadata) in &stake.entries {
                let version = match metadata.is_file().then(|| rescue.keep(path, metadata, copies, &mut room)) {
                    Some(Ok(kept)) => Some(Version::Uncopied(kept)),
                    Some(Err(_)) => Some(Version::Uncopied(Uncopied::of(metadata, Reason::NoRoom))),
                    None => repository.copy(path, metadata, 0)?,
                };
                named.set(path, metadata, version);
            }
        }
        named.rescue = rescue.map(Arc::new);
        Ok(())
    }

    /// The ignored things in a folder that has a copy, but for those that the turn made.
    fn uncopied_in(&mut self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = self.mirror().map_or(Ok(Vec::new()), |mirror| mirror.ignored_in(folder))?;
        paths.retain(|path| !self.is_scratch(path));
        Ok(paths)
    }

    pub fn originals_of(&mut self, call: &Call) -> Originals {
        if self.mirror().is_none() {
            return Originals::default();
        }
        let mut mentioned = mentions::paths_in(call, &self.repository);
        mentioned.retain(|path| {
            // What a command plainly changes is recorded exactly.
            let is_plain = call.paths.iter().any(|plain| path.starts_with(plain));
            let has_copy = self.mirror().is_some_and(|mirror| mirror.has_copy(path).unwrap_or(false));
            !(is_plain || has_copy || self.repository.is_private(path) || is_gits_own(path) || self.is_scratch(path))
        });
        Originals::find(mentioned, &self.repository)
    }

    /// Undo should not bring back a cache or a scratch file that the turn made and then removed.
    fn is_scratch(&mut self, path: &Path) -> bool {
        let is_out_of_the_way = self.mirror().is_some() || !path.starts_with(&self.repository.root);
        is_out_of_the_way && path.symlink_metadata().and_then(|file| file.created()).is_ok_and(|born| born > self.began)
    }

    /// Looks at the whole workspace, or `only` at some paths. `ending` is a call that ends here, which gets what is found.
    pub fn look(&mut self, only: Option<Vec<PathBuf>>, running: &[Arc<Window>], ending: Option<&Window>) -> Result<()> {
        let is_whole = only.is_none();
        if let Some(mailbox) = self.mailbox.as_mut().filter(|_| is_whole) {
            mailbox.before_look();
        }
        let mut found = match (self.mirror(), only) {
            (None, _) => Found::default(),
            (Some(mirror), None) => mirror.refresh(ending.is_some_and(|window| window.call.needs_scan))?,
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
            for path in found.newly_tracked.iter().filter(|path| !owner.named.contains(path)) {
                differences.extend(unwatched::newly_tracked(&self.repository, path, owner.began)?);
            }
            for change in &found.git {
                let outside = unwatched::outside(&self.repository, change, owner.began)?.into_iter();
                differences.extend(outside.filter(|difference| !owner.named.contains(&difference.change.path)));
            }
            unwatched::follow_moves(&self.repository, &owner.call.destinations, &mut differences)?;
            let mut step = self.step_of(owner, differences, &mut found);
            step.git = found.git.drain(..).filter(|change| change.from != Some(change.to)).collect();
            // Files that change along with git's state must go back with it.
            if step.git.is_empty() {
                saves::mark(&mut step.changes, &owner.call, &self.changed, &self.repository);
            }
            lines.extend(self.announce(step));
        }
        if let Some(writer) = ending.filter(is_file_tool) {
            let step = self.step_of(writer, writer.named.differences(&self.repository)?, &mut found);
            lines.extend(self.announce(step));
        }
        if !seen.is_empty() {
            lines.push(LogLine::Seen(seen));
        }
        if !(found.held.trees.is_empty() && found.held.blobs.is_empty()) {
            lines.push(LogLine::Held(found.held));
        }
        if let Some(mirror) = self.mirror().filter(|_| has_git_news) {
            lines.push(LogLine::Git(mirror.repositories.views()));
        }
        self.write(&lines)
    }

    fn step_of(&mut self, window: &Window, differences: Vec<Difference>, found: &mut Found) -> Step {
        let Call { origin, moved, copied, originals, keeps_times, .. } = &window.call;
        let rewritten_arrivals = std::mem::take(&mut found.rewritten_arrivals);
        let originals = Some(originals);
        let clues =
            Clues { began: window.began, keeps_times: *keeps_times, moved, copied, originals, rewritten_arrivals };
        let changes = moves::trace(differences, &clues, |suspects, mut contents| {
            let Some(mirror) = self.mirror() else { return false };
            let mut strike = |path: &Path, entry: &Entry| {
                if let Some(content) = entry.version.content().filter(|_| !suspects.contains(path)) {
                    contents.remove(&content);
                }
            };
            mirror.walk(&mut strike, &mut found.held).is_ok() && contents.is_empty()
        });
        Step { origin: origin.clone(), changes, git: Vec::new() }
    }

    fn announce(&mut self, step: Step) -> Option<LogLine> {
        if step.changes.is_empty() && step.git.is_empty() {
            return None;
        }
        let own = step.changes.iter().filter(|change| change.source != Some(Source::Saved));
        self.changed.extend(own.map(|change| change.path.clone()));
        self.listener.step(&self.repository, &step);
        Some(LogLine::Step(step))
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
        self.write(&[LogLine::Running(owner)])
    }

    /// From here on only named paths are seen. What was copied for nothing is given back.
    pub fn give_up(&mut self, why: String) {
        self.coverage = Coverage::Named;
        self.mailbox = None;
        if self.log.is_some() && self.gaps.insert(why.clone()) {
            self.listener.gap(&why);
            let _ = self.write(&[LogLine::Gap(why)]);
        }
    }

    fn write(&self, lines: &[LogLine]) -> Result<()> {
        self.log.as_ref().map_or(Ok(()), |log| log.append(lines))
    }
}
