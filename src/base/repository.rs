//! What a git repository tracks, read from its files. No program runs, so nothing that it configures can.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use gix_hash::Kind;

use super::files::read_text;

/// A damaged index must not ask for all the memory that there is.
const LARGEST_ALLOCATION: usize = 512 << 20;

pub struct Repository {
    top: PathBuf,
    /// `.git`, or the folder that it names in a submodule or a linked worktree.
    git_folder: PathBuf,
    /// Read on first use. `None` if there is none, or if it cannot be read.
    index: OnceLock<Option<gix_index::File>>,
}

impl Repository {
    /// The repository whose top is `folder`, if there is one.
    pub fn at(folder: &Path) -> Option<Self> {
        let mut git_folder = folder.join(".git");
        if git_folder.metadata().ok()?.is_file() {
            git_folder = folder.join(text(&git_folder).strip_prefix("gitdir:")?.trim());
        }
        Some(Self { top: folder.into(), git_folder, index: OnceLock::new() })
    }

    pub fn top(&self) -> &Path {
        &self.top
    }

    pub fn exclude_file(&self) -> PathBuf {
        self.common_folder().join("info/exclude")
    }

    /// Whether `path` is a tracked file, a submodule, or a folder that holds either.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(&self.top) else { return false };
        let Some(index) = self.index.get_or_init(|| self.read_index()) else { return false };
        let parts: Vec<_> = inside.iter().map(|part| part.as_encoded_bytes()).collect();
        let name = parts.join(&b'/');
        index.entry_index_by_path(name.as_slice().into()).is_ok() || index.path_is_directory(name.as_slice().into())
    }

    fn read_index(&self) -> Option<gix_index::File> {
        let path = self.git_folder.join("index");
        // Opening a pipe can wait forever.
        if !path.is_file() {
            return None;
        }
        let options = gix_index::decode::Options { alloc_limit_bytes: Some(LARGEST_ALLOCATION), ..Default::default() };
        let skips_checksum = true;
        gix_index::File::at(path, self.hash_kind(), skips_checksum, options).ok()
    }

    /// The index does not say how long its hashes are.
    fn hash_kind(&self) -> Kind {
        let config = text(&self.common_folder().join("config")).to_lowercase();
        let is_sha256 = config.lines().any(|line| line.trim().starts_with("objectformat") && line.contains("sha256"));
        if is_sha256 { Kind::Sha256 } else { Kind::Sha1 }
    }

    /// What all the worktrees share.
    fn common_folder(&self) -> PathBuf {
        self.git_folder.join(text(&self.git_folder.join("commondir")).trim())
    }
}

fn text(path: &Path) -> String {
    read_text(path).ok().flatten().unwrap_or_default()
}
