//! Carrying out a plan. It is written down first, so that a restore that is cut off can be finished or reversed.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gix_object::bstr::ByteSlice;

use super::{Direction, GitRefusal, Left, Plan, git};
use crate::base::files;
use crate::base::spelling::Spelling;
use crate::workspace::changes::store::{
    Change, LockFile, Origin, Record, Repository, Rescued, Step, Version, is_folder, is_like, link_or_copy, mode_of,
    set_mode,
};
use crate::workspace::changes::tracking::tell_neighbours;

const PENDING: &str = "pending";
const RESTORING: &str = "restoring";
/// One name, so that what a kill leaves behind can be found.
const STAGED: &str = ".omp-restore";
const OWNER_MAY_CHANGE: u32 = 0o700;
const CHANGED_MEANWHILE: &str = "it changed while the list was shown";

/// A restore that has begun. No other can until this is dropped.
pub struct Restoring {
    /// Of the restore's own record, which takes it back.
    pub id: String,
    _lock: LockFile,
}

/// What went otherwise than planned.
#[derive(Default)]
pub struct Outcome {
    /// The paths that could not be changed after all.
    pub failures: BTreeMap<PathBuf, Left>,
    /// The paths that came back without their owner or some attribute, with the reason.
    pub without_attributes: BTreeMap<PathBuf, String>,
}

impl Plan {
    /// What has no copy and goes from one path to another, by identity.
    pub fn moving(&self) -> HashSet<u64> {
        self.changes.iter().filter_map(|step| Some(step.to?.uncopied()?.identity)).collect()
    }
}

impl Outcome {
    fn attempt(&mut self, path: &Path, work: impl FnOnce(&mut Self) -> Result<()>) {
        if !self.failures.contains_key(path)
            && let Err(error) = work(self)
        {
            self.failures.insert(path.into(), Left { reason: format!("{error:#}"), is_failure: true });
        }
    }
}

impl Repository {
    /// Does the part that must succeed as a whole.
    pub fn begin_restore(&self, plan: &Plan) -> Result<Restoring> {
        let _held = self.hold()?;
        let restoring = self.lock_for_restore(Record::new_id())?;
        let step = Step { origin: Origin::Restore, changes: plan.changes.clone(), git: plan.git.clone() };
        self.save(&Record {
            id: restoring.id.clone(),
            steps: vec![step],
            flips: plan.flips.clone(),
            leftovers: plan.leftovers.clone(),
            ..Record::default()
        })?;
        files::replace(&self.folder.join(PENDING), restoring.id.as_bytes())?;
        if let Err(error) = self.prepare(plan) {
            // It holds nothing but second names for files that are still in their places.
            let _ = fs::remove_dir_all(&plan.set_aside);
            fs::remove_file(self.folder.join(PENDING))?;
            return Err(error);
        }
        Ok(restoring)
    }

    /// Of a restore that has begun and not ended.
    pub(in crate::workspace::changes) fn pending_id(&self) -> Option<String> {
        self.note(PENDING)
    }

    /// A restore that was cut off.
    pub fn pending(&self) -> Option<Record> {
        let restoring = self.lock_for_restore(self.pending_id()?).ok()?;
        self.read_record(&restoring.id).ok()
    }

    /// Begins to finish or reverse it. No other restore can be made until then, so git's refusal only leaves git out.
    pub fn resume_restore(&self, pending: Record, direction: Direction) -> Result<(Plan, Restoring)> {
        let restoring = self.lock_for_restore(pending.id.clone())?;
        for change in pending.steps.iter().flat_map(|step| &step.changes) {
            let _ = fs::remove_file(change.path.with_file_name(STAGED));
        }
        let records = [(pending, direction)];
        let mut refused = BTreeMap::new();
        let mut plan = loop {
            let error = match self.plan(&records, &Vec::from_iter(refused.keys().cloned())) {
                Ok(plan) => break plan,
                Err(error) => error.downcast::<GitRefusal>()?,
            };
            let left = Left { reason: error.why.clone(), is_failure: true };
            ensure!(refused.insert(self.root.join(&error.folder), left).is_none(), error);
        };
        plan.left.extend(refused);
        self.prepare(&plan)?;
        Ok((plan, restoring))
    }

    fn lock_for_restore(&self, id: String) -> Result<Restoring> {
        let lock = self.lock_file(RESTORING)?;
        let is_taken = matches!(lock.0.try_lock(), Err(fs::TryLockError::WouldBlock));
        ensure!(!is_taken, "another omp is restoring files here. Try again once it has ended");
        Ok(Restoring { id, _lock: lock })
    }

    pub fn carry_out(&self, plan: &Plan, _restoring: Restoring) -> Result<Outcome> {
        let held = self.hold()?;
        tell_neighbours(self, None, &plan.changes, false);
        let outcome = self.apply(plan);
        tell_neighbours(self, None, &plan.changes, true);
        git::repair_worktrees(&plan.changes);
        for (id, is_undone) in &plan.flips {
            if let Ok(record) = self.read_record(id) {
                self.save(&Record { is_undone: *is_undone, ..record })?;
            }
        }
        fs::remove_file(self.folder.join(PENDING))?;
        drop(held);
        // `omp gc` says why, should this fail.
        let _ = self.expire_set_aside(true);
        self.keep_within_capacity();
        Ok(outcome)
    }

    /// If it fails, the files and git are as they were.
    fn prepare(&self, plan: &Plan) -> Result<()> {
        self.set_files_aside(plan)?;
        git::apply(&self.objects, &plan.git)?;
        let moving = plan.moving();
        let mut staged: Vec<(&Path, PathBuf)> = Vec::new();
        for Change { path, from, .. } in &plan.changes {
            let Some(uncopied) = from.and_then(Version::uncopied).filter(|it| moving.contains(&it.identity)) else {
                continue;
            };
            let place = self.staging_place(uncopied);
            let stage = || {
                ensure!(self.version_like(path, *from, &Spelling::below(&self.root))? == *from, CHANGED_MEANWHILE);
                Ok(fs::rename(path, &place)?)
            };
            if let Err(error) = stage().with_context(|| format!("cannot move {}", self.name(path))) {
                for (path, place) in staged {
                    fs::rename(place, path)?;
                }
                git::revert(&self.objects, &plan.git);
                return Err(error);
            }
            staged.push((path, place));
        }
        Ok(())
    }

    fn apply(&self, plan: &Plan) -> Outcome {
        let mut outcome = Outcome::default();
        let mut modes = open_folders(&plan.changes);
        let moving = plan.moving();
        let spelling = Spelling::below(&self.root);
        // New paths are checked first: a disk may go on finding `foo` for a moment after `Foo` has gone.
        let (new, old): (Vec<_>, Vec<_>) = plan.changes.iter().rev().partition(|step| step.from.is_none());
        for step in new.into_iter().chain(old) {
            if !step.from.and_then(Version::uncopied).is_some_and(|it| moving.contains(&it.identity)) {
                outcome.attempt(&step.path, |_| self.make_room(step, &spelling));
            }
        }
        // The removals have made its listings stale.
        let spelling = Spelling::below(&self.root);
        for step in &plan.changes {
            outcome.attempt(&step.path, |outcome| {
                self.check_vacant(step, |_| false, &spelling)?;
                self.create(step, &plan.rescued, outcome)
            });
            match step.to {
                Some(Version::Folder { mode, .. }) => modes.insert(&step.path, mode),
                _ => modes.remove(&*step.path),
            };
            if let Some((uncopied, left)) =
                step.to.and_then(Version::uncopied).zip(outcome.failures.get_mut(&step.path))
            {
                let place = plan.rescued.place_of(uncopied).filter(|place| place.exists());
                let place = place.map_or_else(|| self.staging_place(uncopied), PathBuf::from);
                left.reason += &format!(". What belongs there is now {}", self.name(&place));
            }
        }
        // Only now, since one file may have come back under several names.
        for step in plan.changes.iter().filter(|step| !outcome.failures.contains_key(&step.path)) {
            let place = step.to.and_then(Version::uncopied).and_then(|file| plan.rescued.place_of(file));
            if let Some(place) = place.filter(|place| *place != step.path) {
                let _ = fs::remove_file(place);
            }
        }
        for (folder, mode) in modes.into_iter().rev() {
            outcome.attempt(folder, |_| Ok(set_mode(folder, mode)?));
        }
        outcome
    }

    /// A file or a link that another replaces stays until then.
    fn make_room(&self, Change { path, from, to, .. }: &Change, spelling: &Spelling) -> Result<()> {
        let now = self.version_like(path, *from, spelling)?;
        ensure!(is_like(now, *from) || (is_folder(now) && is_folder(*from)), CHANGED_MEANWHILE);
        let is_moved_in = to.and_then(Version::uncopied).is_some();
        match (from, to) {
            (None, _) => {}
            (Some(_), Some(_)) if is_folder(*from) == is_folder(*to) && !is_moved_in => {}
            _ if is_folder(*from) => fs::remove_dir(path)?,
            // A folder that could not be read gets its mode back.
            _ if from.and_then(Version::uncopied).is_some_and(|it| it.is_folder) => {}
            _ => fs::remove_file(path)?,
        }
        Ok(())
    }

    fn create(&self, Change { path, from, to, .. }: &Change, rescued: &Rescued, outcome: &mut Outcome) -> Result<()> {
        let (Some(version), Some(folder)) = (*to, path.parent()) else { return Ok(()) };
        ensure!(!folder.ancestors().any(Path::is_symlink), "its folder has become a link");
        fs::create_dir_all(folder)?;
        let mut restore_attributes = |made: &Path| {
            if let Some(Err(error)) = version.attributes().map(|it| self.objects.restore_attributes(made, it)) {
                outcome.without_attributes.insert(path.clone(), format!("{error:#}"));
            }
        };
        let staged = path.with_file_name(STAGED);
        let content = self.content(*to)?;
        let made = match version {
            Version::Uncopied(uncopied) => {
                let moving = self.staging_place(uncopied);
                match rescued.place_of(uncopied).filter(|_| moving.symlink_metadata().is_err()) {
                    Some(place) => link_or_copy(place, &staged),
                    None => return Ok(fs::rename(moving, path)?),
                }
            }
            Version::Folder { mode, .. } => {
                fs::create_dir_all(path)?;
                restore_attributes(path);
                return Ok(set_mode(path, mode | OWNER_MAY_CHANGE)?);
            }
            Version::Link { .. } => link(&content.to_path_lossy(), &staged).map(|()| restore_attributes(&staged)),
            Version::File { mode, .. } => write_private(&staged, &content).and_then(|()| {
                restore_attributes(&staged);
                set_mode(&staged, mode)
            }),
        };
        // A new file, so that another name for the old one keeps its content.
        let is_denied = made.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied);
        // But in somebody else's folder or file, only the content may be ours to change.
        if (is_denied || outcome.without_attributes.contains_key(path)) && differ_only_in_content(*from, *to) {
            let _ = fs::remove_file(&staged);
            outcome.without_attributes.remove(path);
            return files::replace(path, &content);
        }
        let placed = made.and_then(|()| fs::rename(&staged, path));
        if placed.is_err() {
            let _ = fs::remove_file(&staged);
        }
        Ok(placed?)
    }
}

fn differ_only_in_content(one: Option<Version>, other: Option<Version>) -> bool {
    let rest = |version| match version {
        Some(Version::File { mode, attributes, .. }) => Some((mode, attributes)),
        _ => None,
    };
    rest(one).is_some() && rest(one) == rest(other)
}

/// Makes the steps' folders writable, and returns the modes that they had.
fn open_folders(steps: &[Change]) -> BTreeMap<&Path, u32> {
    let mut modes = BTreeMap::new();
    for folder in steps.iter().filter_map(|step| step.path.parent()) {
        let mode = fs::symlink_metadata(folder).ok().filter(fs::Metadata::is_dir).map(|found| mode_of(&found));
        if let Some(mode) = mode.filter(|mode| mode & OWNER_MAY_CHANGE != OWNER_MAY_CHANGE)
            && set_mode(folder, mode | OWNER_MAY_CHANGE).is_ok()
        {
            modes.insert(folder, mode);
        }
    }
    modes
}

/// Nobody else can open it before it has its own mode.
fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)?.write_all(content)
}

pub fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    match place.with_file_name(target).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, place),
        false => std::os::windows::fs::symlink_file(target, place),
    }
}
