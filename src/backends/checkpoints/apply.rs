//! Carrying out a plan. It is written down first, so that a restore that is cut off can be finished or reversed.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use gix_object::bstr::ByteSlice;

use super::changes::is_folder;
use super::listing::mode_of;
use super::{Change, Direction, Plan, Record, Repository, Version};
use crate::base::files;
use crate::base::spelling::Spelling;

const PENDING: &str = "pending";
/// One name, so that what a kill leaves behind can be found.
const STAGED: &str = ".omp-restore";
const OWNER_MAY_CHANGE: u32 = 0o700;

type Failures = BTreeMap<PathBuf, String>;

impl Repository {
    /// Returns the id of the restore's own record, which takes it back.
    pub fn begin(&self, plan: &Plan) -> Result<String> {
        let _held = self.hold()?;
        let record = Record { files: plan.steps.clone(), flips: plan.flips.clone(), ..Record::new() };
        self.save(&record)?;
        files::replace(&self.folder.join(PENDING), record.id.as_bytes())?;
        Ok(record.id)
    }

    /// A restore that has begun and not ended.
    pub fn pending(&self) -> Option<Record> {
        self.record(&self.note(PENDING)?).ok()
    }

    /// What finishes or reverses it.
    pub fn recovery(&self, pending: &Record, direction: Direction) -> Result<Plan> {
        pending.files.iter().for_each(|change| drop(fs::remove_file(change.path.with_file_name(STAGED))));
        self.plan(&[(pending.clone(), direction)])
    }

    /// Returns the paths that could not be changed after all.
    pub fn carry_out(&self, plan: &Plan) -> Result<Failures> {
        let _held = self.hold()?;
        let failures = self.apply(&plan.steps);
        for (id, is_undone) in &plan.flips {
            if let Ok(record) = self.record(id) {
                self.save(&Record { is_undone: *is_undone, ..record })?;
            }
        }
        fs::remove_file(self.folder.join(PENDING))?;
        Ok(failures)
    }

    fn apply(&self, steps: &[Change]) -> Failures {
        let (mut failures, mut modes) = (Failures::new(), BTreeMap::new());
        for folder in steps.iter().filter_map(|step| step.path.parent()) {
            let mode = fs::symlink_metadata(folder).ok().filter(fs::Metadata::is_dir).map(|found| mode_of(&found));
            if let Some(mode) = mode.filter(|mode| mode & OWNER_MAY_CHANGE != OWNER_MAY_CHANGE)
                && set_mode(folder, mode | OWNER_MAY_CHANGE).is_ok()
            {
                modes.insert(folder, mode);
            }
        }
        let mut attempt = |path: &Path, work: &dyn Fn() -> Result<()>| {
            if !failures.contains_key(path)
                && let Err(error) = work()
            {
                failures.insert(path.into(), format!("{error:#}"));
            }
        };
        let spelling = Spelling::below(&self.root);
        // New paths are checked first: a disk may go on finding `foo` for a moment after `Foo` has gone.
        let (new, old): (Vec<_>, Vec<_>) = steps.iter().rev().partition(|step| step.from.is_none());
        new.into_iter().chain(old).for_each(|step| attempt(&step.path, &|| self.make_room(step, &spelling)));
        // The removals have made its listings stale.
        let spelling = Spelling::below(&self.root);
        for step in steps {
            attempt(&step.path, &|| self.check_vacant(step, |_| false, &spelling).and_then(|()| self.create(step)));
            match step.to {
                Some(Version::Folder { mode }) => modes.insert(&step.path, mode),
                _ => modes.remove(&*step.path),
            };
        }
        modes.into_iter().rev().for_each(|(folder, mode)| attempt(folder, &|| Ok(set_mode(folder, mode)?)));
        failures
    }

    /// A file or a link that another replaces stays until then.
    fn make_room(&self, Change { path, from, to }: &Change, spelling: &Spelling) -> Result<()> {
        let now = self.version_of(path, spelling)?;
        ensure!(now == *from || (is_folder(now) && is_folder(*from)), "it changed while the list was shown");
        match (from, to) {
            (None, _) => {}
            (Some(_), Some(_)) if is_folder(*from) == is_folder(*to) => {}
            _ if is_folder(*from) => fs::remove_dir(path)?,
            _ => fs::remove_file(path)?,
        }
        Ok(())
    }

    fn create(&self, Change { path, to, .. }: &Change) -> Result<()> {
        let (Some(version), Some(folder)) = (to, path.parent()) else { return Ok(()) };
        ensure!(!folder.ancestors().any(Path::is_symlink), "its folder has become a link");
        fs::create_dir_all(folder)?;
        let (staged, content) = (path.with_file_name(STAGED), self.content(*to)?);
        let made = match *version {
            Version::Folder { mode } => {
                return Ok(fs::create_dir_all(path).and_then(|()| set_mode(path, mode | OWNER_MAY_CHANGE))?);
            }
            Version::Link { .. } => link(&content.to_path_lossy(), &staged),
            Version::File { mode, .. } => write(&staged, &content, mode, path),
        };
        // A new file, so that another name for the old one keeps its content.
        Ok(made.and_then(|()| fs::rename(&staged, path)).inspect_err(|_| drop(fs::remove_file(&staged)))?)
    }
}

#[cfg(unix)]
fn write(staged: &Path, content: &[u8], mode: u32, replaced: &Path) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};

    let mut file = fs::File::options().write(true).create_new(true).mode(0o600).open(staged)?;
    file.write_all(content)?;
    if let Ok(old) = fs::symlink_metadata(replaced) {
        // Only the superuser can, and only the superuser needs to.
        let _ = fchown(&file, Some(old.uid()), Some(old.gid()));
    }
    set_mode(staged, mode)
}

#[cfg(windows)]
fn write(staged: &Path, content: &[u8], mode: u32, _: &Path) -> io::Result<()> {
    fs::File::create_new(staged)?.write_all(content)?;
    set_mode(staged, mode)
}

#[cfg(unix)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode))
}

#[cfg(windows)]
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = path.metadata()?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, place);
    #[cfg(windows)]
    match place.with_file_name(target).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, place),
        false => std::os::windows::fs::symlink_file(target, place),
    }
}
