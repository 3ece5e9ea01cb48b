//! The file that a call opens or changes, and whether it may.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::walk;
use crate::base::paths::{real_path, real_place};
use crate::tools::files::context::FileContext;
use crate::tools::files::context::lookalike::{self, DIFFERENCES};
use crate::tools::files::text::document::Document;

impl FileContext {
    /// Where a path that is to be changed leads.
    pub fn target(&self, written: &str) -> Result<PathBuf> {
        ensure!(!written.trim().is_empty(), "The path is empty. Name a file.");
        let is_url = written
            .split_once("://")
            .is_some_and(|(scheme, _)| !matches!(scheme, "file" | "local") && !scheme.contains('/'));
        ensure!(!is_url, "{written} cannot be changed. Give the path of a file.");
        let path = self.locate(written);
        self.check_writable(&path)?;
        Ok(path)
    }

    /// The session's own notes are the agent's in any sandbox.
    pub fn check_writable(&self, path: &Path) -> Result<()> {
        if self.is_note(path) {
            return Ok(());
        }
        self.workspace.rules.check_changing(path)?;
        self.workspace.sandbox.check_write(path)
    }

    pub fn is_note(&self, path: &Path) -> bool {
        let notes = real_place(&self.workspace.shared.local());
        [real_place(path), real_path(path)].iter().all(|real| real.starts_with(&notes))
    }

    pub fn open(&self, path: &Path) -> Result<Document> {
        walk::require(self, path)?;
        Document::open(path)
    }

    /// The file that `written` leads to, if that is not its exact name.
    pub fn lookalike(&self, written: &str) -> Option<PathBuf> {
        let path = self.locate(written);
        (path != self.locate_exactly(written) && lookalike::exists(&path)).then_some(path)
    }

    /// Tells the model which name was opened, with escapes for what it could not see.
    pub fn note_on_name(&self, written: &str) -> Option<String> {
        let name = self.name(&self.lookalike(written)?);
        Some(format!("[Opened {name:?}, which differs only in {DIFFERENCES}. Commands need that exact name.]"))
    }

    /// Where the file at `from` is to be moved. A move may be meant to change just the spelling of its name.
    pub fn move_target(&self, from: &Path, written: &str) -> Result<PathBuf> {
        let mut path = self.target(written)?;
        if path == from {
            path.set_file_name(self.locate_exactly(written).file_name().unwrap_or_default());
            self.check_writable(&path)?;
        }
        Ok(path)
    }
}
