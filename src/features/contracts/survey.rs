//! Seeing what commands change where no copy of the workspace is kept, as under `--no-session`.

use std::collections::BTreeMap;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::base::walk::walker;
use crate::checks::{Outline, Role, is_in_output_folder};

const MOST_FILES: usize = 50_000;
const LARGEST_KEPT: u64 = 512 << 10;
const MOST_KEPT: u64 = 16 << 20;

/// The files that git would not ignore, by their paths within the workspace. It holds the text of the code among them.
#[derive(Default)]
pub(super) struct Survey(BTreeMap<PathBuf, Seen>);

struct Seen {
    /// A hash of its size and time.
    stamp: u64,
    content: Option<Vec<u8>>,
}

impl Seen {
    fn outline(&self, path: &Path) -> Outline {
        self.content.as_ref().map_or_else(|| Outline::unread(path, self.stamp), |content| Outline::of(path, content))
    }
}

/// A file that is not as it was at the last look. `None` is for no file.
pub(super) struct Difference {
    pub inside: PathBuf,
    pub before: Option<Outline>,
    pub after: Option<Outline>,
}

impl Survey {
    /// Looks again. Without `compares`, it only takes note of how the files are. This blocks.
    pub fn update(&mut self, root: &Path, hidden: &[PathBuf], compares: bool) -> Result<Vec<Difference>> {
        let mut differences = Vec::new();
        let mut earlier = std::mem::take(&mut self.0);
        let hidden = hidden.to_vec();
        let top = root.to_owned();
        let is_wanted = move |entry: &ignore::DirEntry| {
            let is_output = |inside| entry.path().is_dir() && is_in_output_folder(inside, &top);
            !hidden.iter().any(|path| entry.path() == path) && !entry.path().strip_prefix(&top).is_ok_and(is_output)
        };
        let mut kept = 0;
        for (count, entry) in walker(root, true).filter_entry(is_wanted).build().flatten().enumerate() {
            ensure!(count < MOST_FILES, "no copy of the workspace is kept, and it has over {MOST_FILES} files");
            let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.is_file()) else { continue };
            let inside = entry.path().strip_prefix(root)?;
            let mut hasher = DefaultHasher::new();
            (metadata.len(), metadata.modified().ok()).hash(&mut hasher);
            let stamp = hasher.finish();
            let seen = match earlier.remove(inside) {
                Some(old) if old.stamp == stamp => old,
                old => {
                    let is_wanted = compares || Role::of(inside, true) != Role::Other;
                    let fits = metadata.len() <= LARGEST_KEPT && kept < MOST_KEPT;
                    let new =
                        Seen { stamp, content: (is_wanted && fits).then(|| fs::read(entry.path()).ok()).flatten() };
                    differences.extend(compares.then(|| Difference {
                        inside: inside.into(),
                        before: old.map(|old| old.outline(inside)),
                        after: Some(new.outline(inside)),
                    }));
                    new
                }
            };
            kept += seen.content.as_ref().map_or(0, |content| content.len() as u64);
            self.0.insert(inside.into(), seen);
        }
        for (inside, old) in earlier.into_iter().filter(|(inside, _)| compares && !root.join(inside).exists()) {
            differences.push(Difference { before: Some(old.outline(&inside)), after: None, inside });
        }
        Ok(differences)
    }
}
