//! What the model can do: one file or folder a tool.

mod ask;
mod browser;
mod builtin;
mod computer;
mod files;
mod manual;
mod shell;
mod todo;
mod toolbox;
mod web_search;

use std::sync::Arc;

pub use self::builtin::Builtins;
pub use self::computer::NAME as COMPUTER;
pub use self::files::{patch_header, serve_extractor};
pub use self::manual::Manual;
pub use self::toolbox::{Toolbox, canonical_name, meant_by};
use crate::base::dirs::Dirs;
use crate::base::url::InternalUrls;
use crate::config::Settings;
use crate::session::Artifacts;

/// What the tools of one session work in.
pub struct Workspace {
    pub dirs: Dirs,
    pub settings: Arc<Settings>,
    pub artifacts: Arc<Artifacts>,
    pub urls: InternalUrls,
}

#[cfg(test)]
impl Workspace {
    /// A workspace whose working directory and home are `folder`.
    pub fn scratch(folder: &std::path::Path, settings: Settings) -> Arc<Self> {
        let dirs = Dirs { cwd: folder.into(), home: folder.into(), agent: folder.join(".omp/agent") };
        let artifacts = Arc::new(Artifacts::beside(None).unwrap());
        Arc::new(Self { dirs, settings: settings.into(), urls: InternalUrls(vec![artifacts.clone()]), artifacts })
    }
}
