//! Paths as their folders list them. A disk may find `foo` by the name `Foo`, and `é` however it is composed.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// Whether two absolute paths are the same but for letter case that their disk ignores.
pub fn is_same(a: &Path, b: &Path) -> bool {
    // Asked for each file of a walk, so the cheapest test comes first.
    let may_be_recomposed = || cfg!(target_os = "macos") && !(a.as_os_str().is_ascii() && b.as_os_str().is_ascii());
    let lengths_fit = || a.as_os_str().len() == b.as_os_str().len() || may_be_recomposed();
    let may_be = || lengths_fit() && fold(a.as_os_str()) == fold(b.as_os_str());
    let is_listed_alike = |spelling: Spelling| spelling.of(a) == spelling.of(b);
    a == b || (may_be() && a.ancestors().last().map(Spelling::below).is_some_and(is_listed_alike))
}

/// Whether renaming `from` to `to` would overwrite nothing.
pub fn is_free(from: &Path, to: &Path) -> bool {
    to.symlink_metadata().is_err() || is_respelling(from, to)
}

pub fn is_respelling(from: &Path, to: &Path) -> bool {
    from != to && from.parent() == to.parent() && is_same(from, to)
}

fn fold(name: &OsStr) -> String {
    name.to_string_lossy().nfc().collect::<String>().to_uppercase()
}

/// A folder's names, by their folded form.
type Listing = HashMap<String, Vec<OsString>>;

/// It remembers listings, and so does not notice what is removed meanwhile.
pub struct Spelling<'a> {
    root: &'a Path,
    listings: RefCell<HashMap<PathBuf, Listing>>,
}

impl<'a> Spelling<'a> {
    pub fn below(root: &'a Path) -> Self {
        Self { root, listings: RefCell::default() }
    }

    /// What is not below the root, or does not exist, stays as it is given.
    pub fn of(&self, path: &Path) -> PathBuf {
        let Ok(inside) = path.strip_prefix(self.root) else { return path.into() };
        let descend = |folder: PathBuf, name| folder.join(self.alias(&folder, name).as_deref().unwrap_or(name));
        inside.iter().fold(self.root.into(), descend)
    }

    /// The other name under which `folder` lists what `name` finds.
    fn alias(&self, folder: &Path, name: &OsStr) -> Option<OsString> {
        let text = name.to_str()?;
        let forms = [text.to_lowercase(), text.to_ascii_uppercase(), text.nfd().collect(), text.nfc().collect()];
        let other = forms.into_iter().chain([text.to_uppercase()]).find(|form| form != text)?;
        // If another form finds nothing, this folder tells them apart and need not be listed.
        folder.join(other).symlink_metadata().and_then(|_| folder.join(name).symlink_metadata()).ok()?;
        let mut listings = self.listings.borrow_mut();
        let folded = fold(name);
        let listing = listings.entry(folder.into()).or_default();
        if !listing.contains_key(&folded) {
            *listing = list(folder);
        }
        listing.get(&folded).filter(|alike| alike.iter().all(|listed| listed != name))?.first().cloned()
    }
}

fn list(folder: &Path) -> Listing {
    let mut listing = Listing::new();
    for name in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name()) {
        listing.entry(fold(&name)).or_default().push(name);
    }
    listing
}
