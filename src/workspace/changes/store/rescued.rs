//! Files that a command destroyed, and that were too large or too many to copy into the repository. Each was given a
//! second name beforehand, or failing that a plain copy. They lie in one folder for each call, under their own paths.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Reason, Repository, Uncopied};
use crate::base::private;

const FOLDER: &str = "removed";

/// Where each such file is now, by its identity and its stamp.
#[derive(Default)]
pub struct Rescued(HashMap<(u64, u64), PathBuf>);

impl Rescued {
    pub fn place_of(&self, file: Uncopied) -> Option<&Path> {
        self.0.get(&(file.identity, file.stamp)).map(PathBuf::as_path)
    }
}

impl Repository {
    pub(in crate::workspace::changes) fn rescue_folder(&self) -> PathBuf {
        self.folder.join(FOLDER)
    }

    pub(in crate::workspace::changes) fn new_rescue_folder(&self) -> io::Result<PathBuf> {
        private::create_folder(&self.rescue_folder())?;
        let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S-").to_string();
        Ok(tempfile::Builder::new().prefix(&now).tempdir_in(self.rescue_folder())?.keep())
    }

    /// One that was brought back and then removed by a redo lies among what is set aside.
    pub(in crate::workspace::changes) fn rescued(&self) -> Rescued {
        let files = files_in(&self.set_aside_folder()).chain(files_in(&self.rescue_folder()));
        let keyed = files.map(|(path, metadata)| {
            let Uncopied { identity, stamp, .. } = Uncopied::of(&metadata, Reason::Rescued);
            ((identity, stamp), path)
        });
        Rescued(keyed.collect())
    }

    /// Removes the oldest folders until the rest fit, but none that has changed `since`.
    pub(in crate::workspace::changes) fn trim_rescued(&self, since: SystemTime) {
        let entries = fs::read_dir(self.rescue_folder()).into_iter().flatten().flatten();
        let dated = entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())));
        let mut folders: Vec<_> = dated.collect();
        folders.sort();
        let mut bytes = 0;
        for (time, folder) in folders.into_iter().rev() {
            bytes += files_in(&folder).map(|(_, metadata)| metadata.len()).sum::<u64>();
            if bytes > self.capacity && time < since {
                // The next rescue tries again.
                let _ = fs::remove_dir_all(folder);
            }
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> + use<> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    let described = entries.filter_map(|entry| Some((entry.path().to_owned(), entry.metadata().ok()?)));
    described.filter(|(_, metadata)| metadata.is_file())
}

/// With its mode and its time. `place` must be free, and nothing is left there if it fails.
pub fn copy_file(path: &Path, place: &Path) -> io::Result<()> {
    let mut original = File::open(path)?;
    let metadata = original.metadata()?;
    let mut copy = private::file_options().write(true).create_new(true).open(place)?;
    let copied = io::copy(&mut original, &mut copy)
        .and_then(|_| copy.set_modified(metadata.modified()?))
        .and_then(|()| copy.set_permissions(metadata.permissions()));
    if copied.is_err() {
        let _ = fs::remove_file(place);
    }
    copied
}

/// Gives the file a second name, or between two disks a copy.
pub fn link_or_copy(path: &Path, place: &Path) -> io::Result<()> {
    fs::hard_link(path, place).or_else(|_| copy_file(path, place))
}
