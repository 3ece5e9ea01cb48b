//! The workspace as it was at some point of the record, for a command to run in. The real one is not touched.
//!
//! On Linux it is an overlay at the workspace's own path, so that absolute paths, editable installs and ignored folders
//! all work as they do today. Elsewhere, and where overlays are refused, it is a copy at another path.

mod caches;
mod copy;
mod scene;
mod scratch;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

pub use self::caches::{CACHE_VARIABLES, caches_outside, top_of};
use self::scene::OldFiles;
pub use self::scene::{Scene, Wanted};
use self::scratch::Scratch;
use super::changes::Repository;
use super::sandbox::Sandbox;
use crate::base::dirs::Dirs;

/// What a command in the past must not share with the present.
pub struct Extent {
    /// The workspace, or the project that it is part of.
    pub top: PathBuf,
    /// Build caches that lie outside that.
    pub caches: Vec<PathBuf>,
}

/// One state of the workspace, made for one run. Dropping it removes all that the run wrote, and blocks.
pub struct Past {
    /// A program that starts through it sees that state.
    pub sandbox: Sandbox,
    top: PathBuf,
    /// Where `top` is for such a program, and why that is not its own path.
    copy: Option<(PathBuf, String)>,
    old_files: OldFiles,
    /// Last, since the overlays rest on it.
    _scratch: Scratch,
}

impl Past {
    /// This blocks.
    pub fn new(
        scene: &Scene,
        repository: &Repository,
        Extent { top, caches }: &Extent,
        sandbox: &Sandbox,
        dirs: &Dirs,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let scratch = Scratch::new(dirs).context("its folder cannot be made")?;
        let folders = [std::slice::from_ref(top), caches].concat();
        let (sandbox, view, copy) = match sandbox.with_overlays(&folders, scratch.path()) {
            Ok(sandbox) => {
                let view = sandbox.reach(top);
                (sandbox, view, None)
            }
            Err(refusal) => {
                let shared = caches.first().map(|cache| dirs.shorten(cache)).unwrap_or_default();
                ensure!(
                    caches.is_empty(),
                    "no overlay can be mounted ({refusal}), and a copy would share the build cache {shared} with the present"
                );
                let place = scratch.path().join(top.file_name().unwrap_or("workspace".as_ref()));
                let left_out: Vec<_> = sandbox.hidden().cloned().chain([dirs.agent.clone()]).collect();
                copy::make(top, &place, &left_out, cancel).context("the workspace cannot be copied")?;
                (sandbox.in_copy(top, &place), place.clone(), Some((place, refusal.to_string())))
            }
        };
        let old_files = scene.write(repository, top, &view)?;
        Ok(Self { sandbox, top: top.clone(), copy, old_files, _scratch: scratch })
    }

    /// Why it is a copy, if it is.
    pub fn why_a_copy(&self) -> Option<&str> {
        self.copy.as_ref().map(|(_, why)| &**why)
    }

    /// Where a program there finds what is at `path` in the present.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        let moved = self.copy.as_ref().and_then(|(copy, _)| Some(copy.join(path.strip_prefix(&self.top).ok()?)));
        moved.unwrap_or_else(|| path.into())
    }

    /// Whether anything has read a file that differs from today's. `None` if there is none, or the disk does not say.
    pub fn has_read_old_files(&self) -> Option<bool> {
        self.old_files.were_read()
    }
}
