//! The tools that look at files and change them: `read`, `write`, `edit`, `grep` and `glob`.

mod apply_patch;
mod ast;
mod authors;
mod change;
mod commit;
mod conversation;
mod diff;
mod directory;
mod document;
mod edit;
mod editor;
mod encoding;
mod filter;
mod formats;
mod generated;
mod glob;
mod grep;
mod hunks;
mod ignored;
mod known;
mod lookalike;
mod lsp;
mod marks;
mod overwrite;
mod patch;
mod read;
mod replace;
mod results;
mod search;
mod seen;
mod selector;
mod snapshots;
#[cfg(test)]
mod tests;
mod walk;
mod web;
mod window;
mod write;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::authors::Authors;
use self::editor::Editor;
use self::formats::Container;
pub use self::formats::extractor::serve as serve_extractor;
pub use self::patch::header as patch_header;
use self::selector::Selector;
use self::snapshots::{Snapshot, Snapshots};
use super::Workspace;
use crate::base::text::counted;
use crate::config::keys::EditMode;
use crate::interfaces::tool::{Access, Tool};
use crate::interfaces::url::Resource;

/// The most text in one result, footers aside. Just under the size at which output becomes an artifact.
const OUTPUT_LIMIT: usize = 48_000;

pub struct FileTools {
    workspace: Arc<Workspace>,
    memory: Arc<Memory>,
}

impl FileTools {
    pub fn new(workspace: Arc<Workspace>) -> Self {
        Self { workspace, memory: Arc::default() }
    }

    fn files(&self, edit_mode: EditMode) -> Files {
        Files { workspace: self.workspace.clone(), memory: self.memory.clone(), edit_mode }
    }

    /// Tags that earlier tools gave out stay valid with these.
    pub fn tools(&self, edit_mode: EditMode) -> Vec<Arc<dyn Tool>> {
        let files = self.files(edit_mode);
        vec![
            Arc::new(read::Read(files.clone())),
            Arc::new(Editor::Write(files.clone())),
            Arc::new(Editor::Edit(files.clone())),
            Arc::new(grep::Grep(files.clone())),
            Arc::new(glob::Glob(files)),
        ]
    }

    /// Those that understand code.
    pub fn code_tools(&self, edit_mode: EditMode) -> Vec<Arc<dyn Tool>> {
        let files = || self.files(edit_mode);
        vec![
            Arc::new(ast::AstGrep(files())),
            Arc::new(ast::AstEdit(files())),
            Arc::new(ast::Resolve(files())),
            Arc::new(lsp::Lsp::new(files())),
        ]
    }

    pub fn late_diagnostics(&self) -> Option<String> {
        self.memory.watch.news(&self.workspace.dirs)
    }

    pub async fn wait_for_diagnostics(&self) {
        self.memory.watch.wait_for_pending().await;
    }
}

/// What lasts from one call to the next.
#[derive(Default)]
struct Memory {
    snapshots: Mutex<Snapshots>,
    registers: Mutex<edit::Registers>,
    /// What `ast_edit` has proposed.
    staged: Mutex<Option<change::Plan>>,
    watch: lsp::Watch,
    seen: Mutex<seen::Seen>,
    known: Mutex<known::KnownFiles>,
    conversation: Mutex<conversation::Conversation>,
    /// The ignored files and folders that a search has told the model of.
    named_as_ignored: Mutex<HashSet<PathBuf>>,
}

/// What a call works with.
#[derive(Clone)]
struct Files {
    workspace: Arc<Workspace>,
    memory: Arc<Memory>,
    edit_mode: EditMode,
}

impl Files {
    /// Where a path leads, for the tools and for the guards alike. It need not have a name's exact spaces or quotes.
    fn locate(&self, written: &str) -> PathBuf {
        lookalike::resolve(self.locate_exactly(written))
    }

    /// The absolute form of a path, or of a `file://` or `local://` URL.
    fn locate_exactly(&self, written: &str) -> PathBuf {
        if let Some(path) = self.workspace.shared.local_path(written) {
            return path;
        }
        let url = reqwest::Url::parse(written).ok().filter(|url| url.scheme() == "file");
        url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| self.workspace.dirs.resolve(written))
    }

    /// What one of our own URLs names; `None` if `written` is none.
    fn resource(&self, written: &str) -> Option<Result<Resource>> {
        Some(self.workspace.urls.resolve(written)?.and_then(|resource| match &resource {
            Resource::File(path) => self.workspace.sandbox.check_read(path).map(|()| resource),
            _ => Ok(resource),
        }))
    }

    /// What a path argument leads to, whatever picks lines or a part of it.
    fn access(&self, written: &str) -> Option<Access> {
        let written = patch::untagged(written.trim());
        let target = Selector::split(self, written).map_or(written, |(target, _)| target);
        match target.split_once("://") {
            _ if selector::is_web(target) => Some(Access::Fetch(target.into())),
            Some(("skill", rest)) => Some(Access::Skill(rest.split('/').next()?.into())),
            Some(("mcp", _)) => Some(Access::Service),
            Some((scheme, _)) if scheme != "file" && !scheme.contains('/') => None,
            _ => Some(Access::Read(Container::split(self, target).map_or_else(|| self.locate(target), |it| it.1))),
        }
    }

    /// The same for each entry of a list separated by semicolons.
    fn accesses(&self, written: &str) -> Vec<Access> {
        walk::entries(self, written)
            .into_iter()
            .take(walk::MOST_ENTRIES)
            .filter_map(|entry| self.access(entry))
            .collect()
    }

    fn name(&self, path: &Path) -> String {
        self.workspace.shared.local_url(path).unwrap_or_else(|| self.workspace.dirs.shorten(path))
    }

    /// `#TAG` for a version of a file that the model is about to see. Empty when its edits need no tags.
    fn tag(&self, path: &Path, snapshot: Snapshot) -> String {
        self.memory.known.lock().meet(path, &snapshot);
        match self.edit_mode {
            EditMode::Hashline => format!("#{:04X}", self.memory.snapshots.lock().record(path, snapshot)),
            EditMode::ApplyPatch | EditMode::Replace => String::new(),
        }
    }

    /// The `[path#TAG]` line above a file's rows.
    fn header(&self, path: &Path, text: &str) -> String {
        format!("[{}{}]", self.name(path), self.tag(path, Snapshot::of(text)))
    }

    /// Does work that changes nothing on another thread, and stops waiting for it on cancellation.
    async fn look<T: Send + 'static>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&Self, &CancellationToken) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (files, token) = (self.clone(), cancel.clone());
        let task = tokio::task::spawn_blocking(move || work(&files, &token));
        cancel.run_until_cancelled(task).await.ok_or_else(cancelled)??
    }
}

fn cancelled() -> anyhow::Error {
    anyhow!("Cancelled.")
}

fn size(bytes: u64) -> String {
    format!("{}B", crate::base::text::short_count(bytes))
}
