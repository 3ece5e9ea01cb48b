//! How a state of the workspace differs from today's, and writing that into a view of it.

use std::collections::BTreeMap;
use std::fs::{self, File, FileTimes};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use gix_object::bstr::ByteSlice;

use crate::checks::is_built;
use crate::workspace::changes::{Repository, Version, link, set_mode};

/// Older than any source, and late enough for every file system.
const LONG_AGO: Duration = Duration::from_secs(1_000_000_000);

/// What is wanted at each path that the session has changed. Paths are real ones.
#[derive(Clone, Default)]
pub struct Scene(pub BTreeMap<PathBuf, Wanted>);

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// What is there today. It still gets a new time, since a cache may hold a build of another version.
    Present,
    Absent,
    Stored(Version),
    Text(String),
}

/// The files of a view that differ from today's. Their times of access show whether a run has used them.
pub(super) struct OldFiles(Vec<PathBuf>);

impl OldFiles {
    pub fn were_read(&self) -> Option<bool> {
        (!self.0.is_empty()).then(|| self.0.iter().any(|path| was_read(path)))
    }
}

fn was_read(path: &Path) -> bool {
    path.metadata().and_then(|file| file.accessed()).is_ok_and(|time| time > UNIX_EPOCH + LONG_AGO)
}

/// It also forgets that the file was ever read.
pub(super) fn set_times(path: &Path, modified: SystemTime) -> io::Result<()> {
    let file = File::options().read(true).write(cfg!(windows)).open(path)?;
    file.set_times(FileTimes::new().set_modified(modified).set_accessed(UNIX_EPOCH + LONG_AGO))
}

impl Scene {
    /// Whether it is anything but today's state.
    pub fn differs(&self) -> bool {
        self.0.values().any(|wanted| *wanted != Wanted::Present)
    }

    /// `view` is where we reach `top` in the view.
    pub(super) fn write(&self, repository: &Repository, top: &Path, view: &Path) -> Result<OldFiles> {
        let now = self.next_second();
        let inside = || self.0.iter().filter_map(|(path, wanted)| Some((path.strip_prefix(top).ok()?, wanted)));
        let failed = |inside: &Path| format!("{} cannot be put back", repository.name(&top.join(inside)));
        for (inside, wanted) in inside().rev().filter(|(_, wanted)| **wanted != Wanted::Present) {
            make_room(view, inside, wanted).with_context(|| failed(inside))?;
        }
        let mut old_files = Vec::new();
        for (inside, wanted) in inside() {
            let is_source = put(repository, view, inside, wanted, now).with_context(|| failed(inside))?;
            old_files.extend((is_source && *wanted != Wanted::Present).then(|| view.join(inside)));
        }
        // A disk may be mounted not to note reads.
        if let Some(first) = old_files.first() {
            fs::read(first)?;
            let notes_reads = was_read(first);
            set_times(first, now)?;
            old_files.retain(|_| notes_reads);
        }
        Ok(OldFiles(old_files))
    }

    /// Python takes a file for unchanged if its size and the second of its time are, so ours must have a later second.
    fn next_second(&self) -> SystemTime {
        let newest = self.0.keys().filter_map(|path| path.metadata().ok()?.modified().ok()).max();
        let age = newest.and_then(|time| time.elapsed().ok()).unwrap_or(Duration::MAX);
        std::thread::sleep(Duration::from_secs(1).saturating_sub(age));
        SystemTime::now()
    }
}

/// Whether the way there leads through a link, and so perhaps into the real workspace.
fn is_behind_link(view: &Path, inside: &Path) -> bool {
    inside.ancestors().skip(1).any(|folder| !folder.as_os_str().is_empty() && view.join(folder).is_symlink())
}

fn make_room(view: &Path, inside: &Path, wanted: &Wanted) -> io::Result<()> {
    let place = view.join(inside);
    let Some(found) = place.symlink_metadata().ok().filter(|_| !is_behind_link(view, inside)) else { return Ok(()) };
    match wanted {
        _ if !found.is_dir() => fs::remove_file(&place),
        Wanted::Stored(Version::Folder { .. }) => Ok(()),
        Wanted::Absent => {
            // Python would take a package's folder for the package, even with nothing but its cache in it.
            let _ = fs::remove_dir_all(place.join("__pycache__"));
            // It stays for whatever else is in it.
            let _ = fs::remove_dir(&place);
            Ok(())
        }
        _ => fs::remove_dir_all(&place),
    }
}

/// Returns whether a file is there now that a build would read, as against one that it would make.
fn put(repository: &Repository, view: &Path, inside: &Path, wanted: &Wanted, now: SystemTime) -> Result<bool> {
    let place = view.join(inside);
    let (content, mode) = match wanted {
        Wanted::Absent | Wanted::Stored(Version::Uncopied(_)) => return Ok(false),
        Wanted::Present => {
            let is_file = !is_behind_link(view, inside) && place.symlink_metadata().is_ok_and(|it| it.is_file());
            if is_file && !is_built(inside, &start_of(&place)?) {
                set_times(&place, now)?;
            }
            return Ok(false);
        }
        _ if is_behind_link(view, inside) => bail!("one of its folders has become a link"),
        Wanted::Stored(Version::Folder { .. }) => return Ok(fs::create_dir_all(&place).map(|()| false)?),
        Wanted::Stored(version @ Version::Link { .. }) => (repository.content(Some(*version))?, None),
        Wanted::Stored(version @ Version::File { mode, .. }) => (repository.content(Some(*version))?, Some(*mode)),
        Wanted::Text(text) => (text.clone().into_bytes(), Some(0o644)),
    };
    fs::create_dir_all(place.parent().unwrap_or(view))?;
    let Some(mode) = mode else { return Ok(link(content.to_path()?, &place).map(|()| false)?) };
    fs::write(&place, &content)?;
    // An old build is there for a command that only runs it. One that builds must find it out of date.
    let is_output = is_built(inside, &content);
    set_times(&place, if is_output { UNIX_EPOCH + LONG_AGO } else { now })?;
    set_mode(&place, mode)?;
    Ok(!is_output)
}

fn start_of(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(File::open(path)?, 8), &mut start)?;
    Ok(start)
}
