//! Keeping the files that a command is about to destroy, and letting go of those that it has spared.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Listener;
use super::stakes::Room;
use crate::base::private;
use crate::workspace::changes::store::{Reason, Repository, Uncopied, copy_file};

/// The files that are kept for one call. It is dropped once the call and any job that it became have ended, which blocks.
pub struct Rescue {
    repository: Arc<Repository>,
    listener: Arc<dyn Listener>,
    turn_began: SystemTime,
    folder: PathBuf,
    files: Vec<KeptFile>,
}

struct KeptFile {
    path: PathBuf,
    original: Uncopied,
    bytes: u64,
    is_link: bool,
    /// How many it had before.
    names: u64,
}

impl Rescue {
    pub fn new(repository: Arc<Repository>, listener: Arc<dyn Listener>, turn_began: SystemTime) -> io::Result<Self> {
        Ok(Self { folder: repository.new_rescue_folder()?, repository, listener, turn_began, files: Vec::new() })
    }

    /// Returns that by which undo will know the kept file.
    pub fn keep(
        &mut self,
        path: &Path,
        metadata: &Metadata,
        needs_copy: bool,
        room: &mut Room,
    ) -> io::Result<Uncopied> {
        let place = self.repository.place_aside(&self.folder, path);
        private::create_folder(place.parent().unwrap_or(&self.folder))?;
        let is_link = !needs_copy && fs::hard_link(path, &place).is_ok();
        if !is_link {
            if !room.take_copy(metadata.len()) {
                return Err(io::ErrorKind::FileTooLarge.into());
            }
            copy_file(path, &place)?;
        }
        let original = Uncopied::of(metadata, Reason::Rescued);
        self.files.push(KeptFile {
            path: path.into(),
            original,
            bytes: metadata.len(),
            is_link,
            names: names_of(metadata),
        });
        Ok(Uncopied::of(&place.symlink_metadata()?, Reason::Rescued))
    }
}

impl KeptFile {
    /// A second name is of no use while the first is there or has only moved, whatever has been written through that.
    fn is_needed(&self, place: &Path) -> bool {
        if self.is_link && place.symlink_metadata().is_ok_and(|kept| names_of(&kept) > self.names) {
            return false;
        }
        let Ok(now) = self.path.symlink_metadata() else { return true };
        let now = Uncopied::of(&now, Reason::Rescued);
        if self.is_link { now.identity != self.original.identity } else { now != self.original }
    }
}

#[cfg(unix)]
fn names_of(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::nlink(metadata)
}

/// The standard library does not say, so a moved file keeps its second name.
#[cfg(windows)]
fn names_of(_: &Metadata) -> u64 {
    1
}

impl Drop for Rescue {
    fn drop(&mut self) {
        let place_of = |file: &KeptFile| self.repository.place_aside(&self.folder, &file.path);
        let (needed, spared): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| file.is_needed(&place_of(file)));
        // Whatever cannot be removed here expires with the rest.
        if needed.is_empty() {
            let _ = fs::remove_dir_all(&self.folder);
            return;
        }
        for file in spared {
            let _ = fs::remove_file(place_of(file));
        }
        self.repository.trim_rescued(self.turn_began);
        self.listener.rescued(&self.folder, needed.iter().map(|file| file.bytes).sum());
    }
}
