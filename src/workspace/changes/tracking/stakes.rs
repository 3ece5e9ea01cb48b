//! The files that a command is about to destroy and that have no copy, but for those that are easily made again.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gix_object::bstr::ByteSlice;

use super::scope::repository_around;
use crate::base::paths::{real_path, real_place};
use crate::checks::{is_cache, is_in_output_folder, is_made_by_tools};
use crate::config::keys;
use crate::shell::{Bounds, Fate, GitTarget, Linking, Target, Targets};
use crate::workspace::changes::git::{self, Git};
use crate::workspace::changes::store::{LARGEST_SINGLE, Repository, is_on_same_disk};

/// Of one call. Each takes a link to make and a line of the record.
const MOST_FILES: usize = 20_000;
/// What looks like a file there is the system's.
const SYSTEM_FOLDERS: [&str; 3] = ["/dev", "/proc", "/sys"];

/// What is at stake at one target.
pub struct Stake {
    pub path: PathBuf,
    /// A folder comes before what is in it. The list is cut short once it is too long to keep.
    pub entries: Vec<(PathBuf, Metadata)>,
    /// A second name would not save it, or cannot be made.
    pub needs_copy: bool,
}

/// How much one call may still keep.
pub struct Room {
    files: usize,
    bytes: u64,
    copied_bytes: u64,
    capacity: u64,
}

impl Room {
    pub fn of(repository: &Repository) -> Self {
        let capacity = repository.capacity;
        Self { files: MOST_FILES, bytes: capacity, copied_bytes: LARGEST_SINGLE, capacity }
    }

    /// A target is kept whole or not at all. The error says what there is too much of.
    pub fn take(&mut self, stake: &Stake) -> Result<(), String> {
        let bytes = stake.bytes();
        if stake.entries.len() > self.files {
            return Err(format!("over {MOST_FILES} files"));
        }
        if bytes > self.bytes {
            return Err(format!("over the {} MB of {}", self.capacity >> 20, keys::UNDO_MAX_MB.name));
        }
        if stake.needs_copy && bytes > self.copied_bytes {
            return Err(format!("over {} MB to copy", LARGEST_SINGLE >> 20));
        }
        self.files -= stake.entries.len();
        self.bytes -= bytes;
        Ok(())
    }

    pub fn has_room_to_copy(&self, stake: &Stake) -> bool {
        stake.bytes() <= self.copied_bytes
    }

    /// Whether that many bytes may still be copied.
    pub fn take_copy(&mut self, bytes: u64) -> bool {
        self.copied_bytes.checked_sub(bytes).map(|rest| self.copied_bytes = rest).is_some()
    }
}

/// The targets by their real paths, with those that git names, and without those in the temporary folder.
pub fn resolve(targets: &Targets, repository: &Repository) -> Vec<Target> {
    let mut all = targets.paths.clone();
    for target in &targets.git {
        all.extend(named_by_git(target).unwrap_or_default());
    }
    for Target { path, fate, .. } in &mut all {
        // A write goes through a link, and so does `rm -r link/`.
        let follows_link =
            matches!(fate, Fate::Rewritten | Fate::Overwritten) || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        *path = if follows_link { real_path(path) } else { real_place(path) };
    }
    all.retain(|Target { path, .. }| !repository.is_private(path));
    if all.iter().any(|target| !target.path.starts_with(&repository.root)) {
        let bounds = Bounds::new([&repository.root], &repository.home);
        let is_systems = |path: &Path| SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
        all.retain(|Target { path, .. }| {
            path.starts_with(&repository.root) || !(bounds.is_temporary(path) || is_systems(path))
        });
    }
    // A file that has several fates needs the copy that the worst one takes.
    all.sort_by_key(|target| target.fate != Fate::Overwritten);
    all
}

fn named_by_git(target: &GitTarget) -> Option<Vec<Target>> {
    let (GitTarget::Untracked { folder, .. } | GitTarget::Uncommitted { folder, .. }) = target;
    let folder = real_path(folder);
    let git = Git(repository_around(&folder)?);
    Some(match target {
        GitTarget::Untracked { arguments, .. } => {
            let paths = git.to_be_cleaned(&folder, arguments).ok()?.into_iter();
            paths.map(|path| Target { path, fate: Fate::Removed, is_certain: true }).collect()
        }
        GitTarget::Uncommitted { paths: named, .. } => {
            let named: Vec<_> = named.iter().map(|path| real_place(path)).collect();
            let listing =
                git.without_filters(&["diff-index", "--name-only", "--ignore-submodules", "-z", "HEAD", "--"], b"");
            let listing = listing.ok()?;
            let paths =
                listing.split_str("\0").filter(|name| !name.is_empty()).map(|name| git.0.join(name.to_path_lossy()));
            let paths = paths.filter(|path| named.is_empty() || named.iter().any(|named| path.starts_with(named)));
            paths.map(|path| Target { path, fate: Fate::Unlinked, is_certain: false }).collect()
        }
    })
}

impl Stake {
    pub fn bytes(&self) -> u64 {
        self.entries.iter().filter(|(_, it)| it.is_file()).map(|(_, it)| it.len()).sum()
    }

    /// What was made `since` is the turn's own, which undo should not bring back. `None` if nothing is at stake.
    pub fn at(
        Target { path, fate, .. }: &Target,
        linking: Linking,
        repository: &Repository,
        since: SystemTime,
        mut has_copy: impl FnMut(&Path, &Metadata) -> bool,
    ) -> Option<Self> {
        let metadata = path.symlink_metadata().ok()?;
        let is_out_of_reach = metadata.is_dir() && !matches!(fate, Fate::Removed | Fate::Swept(_));
        let top = [&repository.root, &repository.home].into_iter().find(|top| path.starts_with(top));
        let top = top.map(PathBuf::as_path).or(path.parent())?;
        let is_output = |path: &Path| path.strip_prefix(top).is_ok_and(|inside| is_in_output_folder(inside, top));
        // As many keep the results of a long job in `out` as a build's.
        let is_rebuilt = is_output(path) && !path.ends_with("out");
        if is_out_of_reach || is_rebuilt || path.ancestors().take_while(|it| *it != top).any(is_made_by_tools) {
            return None;
        }
        let is_chosen = |path: &Path| match fate {
            Fate::Swept(names) => {
                names.iter().any(|name| name.matches(&path.file_name().unwrap_or_default().to_string_lossy()))
            }
            _ => true,
        };
        let mut entries = Vec::new();
        let mut is_whole = true;
        let mut waiting = vec![(path.clone(), metadata, false)];
        while let Some((place, metadata, is_in_chosen)) = waiting.pop().filter(|_| entries.len() <= MOST_FILES) {
            let is_doomed = is_in_chosen || is_chosen(&place);
            // The history of a repository within is no cache, though a search for names has nothing to find in it.
            let is_history = place.iter().any(|name| name == git::FOLDER);
            let is_skipped = match metadata.is_dir() {
                true if is_history => !is_doomed || place == repository.root.join(git::FOLDER),
                true if place == *path => false,
                // In a folder that is kept, a common name such as `build` says too little.
                true if is_doomed => is_cache(&place) || is_made_by_tools(&place),
                true => is_output(&place) || is_made_by_tools(&place),
                // A database's folder may have its latest data in a file that is named like a log.
                false => !is_doomed || (is_log(&place) && (!is_in_chosen || is_among_logs(&place))),
            };
            if is_skipped || repository.is_private(&place) {
                is_whole = false;
                continue;
            }
            for entry in metadata.is_dir().then(|| fs::read_dir(&place)).into_iter().flatten().flatten().flatten() {
                waiting.extend(entry.metadata().map(|metadata| (entry.path(), metadata, is_doomed)));
            }
            let is_new = metadata.created().is_ok_and(|born| born > since);
            if is_doomed && !is_new && !has_copy(&place, &metadata) {
                entries.push((place, metadata));
            }
        }
        // The empty frame of a folder that held only caches is not worth bringing back.
        entries.iter().any(|(_, metadata)| is_whole || !metadata.is_dir()).then(|| Self {
            path: path.clone(),
            entries,
            needs_copy: *fate == Fate::Overwritten
                || linking == Linking::Harmful
                || !is_on_same_disk(path, &repository.rescue_folder()),
        })
    }
}

fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name == "nohup.out" || name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.').ends_with(".log")
}

fn is_among_logs(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("log") || folder.ends_with("logs"))
}
