//! The plugins that are in the binary. They cost nothing until `omp plugin install omp:NAME` unpacks one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use super::marketplaces::Offer;
use crate::discovery::manifest;
use crate::discovery::plugins::{Origin, Plugin};

/// What sets their names apart from those on npm.
pub const PREFIX: &str = "omp:";
/// Holds the unpacked copies, within the user's folder of plugins.
const COPIES: &str = "built-in";

#[derive(Debug, PartialEq)]
pub struct BuiltIn {
    pub name: &'static str,
    pub files: Dir<'static>,
}

static ALL: [BuiltIn; 1] = [BuiltIn { name: "pom", files: include_dir!("$CARGO_MANIFEST_DIR/examples/pom") }];

impl BuiltIn {
    pub fn named(name: &str) -> Result<&'static Self> {
        ALL.iter().find(|it| it.name.eq_ignore_ascii_case(name)).with_context(|| {
            let ids: Vec<_> = ALL.iter().map(Self::id).collect();
            format!("There is no {PREFIX}{name}. Built in are: {}", ids.join(", "))
        })
    }

    /// The one that `plugin` is a copy of. A copy is installed as a link, which Oh My Pi follows too.
    pub fn behind(plugin: &Plugin) -> Option<&'static Self> {
        let target = plugin.root.read_link().ok().filter(|_| plugin.origin == Origin::Link)?;
        // By its end alone, since the home folder may have moved.
        ALL.iter().find(|it| target.ends_with(it.copy_in(Path::new("plugins"))))
    }

    pub fn id(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub fn copy_in(&self, plugins: &Path) -> PathBuf {
        plugins.join(COPIES).join(self.name)
    }

    /// Whether the copy at `root` has what this binary has.
    pub fn is_current_in(&self, root: &Path) -> bool {
        fn is_same(folder: &Dir, root: &Path) -> bool {
            folder.files().all(|file| std::fs::read(root.join(file.path())).is_ok_and(|it| it == file.contents()))
                && folder.dirs().all(|inner| is_same(inner, root))
        }
        is_same(&self.files, root)
    }

    fn offer(&self) -> Option<Offer> {
        let manifest: serde_json::Value =
            serde_json::from_slice(self.files.get_file(manifest::FILE)?.contents()).ok()?;
        let text = |key: &str| manifest[key].as_str().map(str::to_owned);
        Some(Offer { id: self.id(), version: text("version")?, description: text("description")? })
    }
}

/// Those that are not among `installed`.
pub fn offers<'a>(installed: impl Iterator<Item = &'a Plugin>) -> Vec<Offer> {
    let present: Vec<_> = installed.filter_map(BuiltIn::behind).map(|it| it.name).collect();
    ALL.iter().filter(|it| !present.contains(&it.name)).filter_map(BuiltIn::offer).collect()
}
