//! Paths as their folders list them. A disk that ignores letter case finds `foo` by the name `Foo` too.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Whether two absolute paths are the same but for letter case that their disk ignores.
pub fn is_same(a: &Path, b: &Path) -> bool {
    let lower = |path: &Path| path.to_string_lossy().to_lowercase();
    let is_listed_alike = |root| {
        let mut spelling = Spelling::default();
        spelling.of(root, a) == spelling.of(root, b)
    };
    a == b
        || (a.as_os_str().len() == b.as_os_str().len()
            && lower(a) == lower(b)
            && a.ancestors().last().is_some_and(is_listed_alike))
}

/// Lists each folder once, so it is for one pass over a set of paths.
#[derive(Default)]
pub struct Spelling {
    /// The names in each, by their lower case.
    folders: HashMap<PathBuf, HashMap<String, Vec<OsString>>>,
}

impl Spelling {
    /// What is not below `root`, or does not exist, stays as it is given.
    pub fn of(&mut self, root: &Path, path: &Path) -> PathBuf {
        let Ok(inside) = path.strip_prefix(root) else { return path.into() };
        inside.iter().fold(root.into(), |folder: PathBuf, name| folder.join(self.listed(&folder, name).unwrap_or(name)))
    }

    /// The other name under which `folder` lists what `name` finds.
    fn listed(&mut self, folder: &Path, name: &OsStr) -> Option<&OsStr> {
        let text = name.to_str()?;
        let other =
            [text.to_lowercase(), text.to_ascii_uppercase(), text.to_uppercase()].into_iter().find(|it| it != text)?;
        // Spares the listing where letter case counts.
        folder.join(other).symlink_metadata().and_then(|_| folder.join(name).symlink_metadata()).ok()?;
        let names = self.folders.entry(folder.into()).or_insert_with(|| {
            let mut names = HashMap::<_, Vec<_>>::new();
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                names.entry(entry.file_name().to_string_lossy().to_lowercase()).or_default().push(entry.file_name());
            }
            names
        });
        let alike = names.get(&text.to_lowercase())?;
        alike.iter().all(|listed| listed != name).then(|| &*alike[0])
    }
}
