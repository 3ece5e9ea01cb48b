//! Changes to files that have been worked out, and are yet to be made.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::diff::Diff;
use super::document::Document;
use super::edit::Registers;
use super::{Files, walk};
use crate::base::paths::{real_path, real_place};
use crate::base::{files, spelling};

#[derive(Clone, Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// What the model should know about how its request was taken.
    pub notes: Vec<String>,
    /// The named registers once the changes have been made.
    pub registers: Option<Registers>,
    /// For a plan that was made earlier: if a file has changed since, or cannot be written, none is changed.
    pub is_all_or_none: bool,
    /// It replaces whole files, whatever they hold.
    pub is_blind: bool,
    pub echo: Echo,
}

/// How much of a change its report repeats to the model.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Echo {
    /// The rows, for a change that a program has made.
    #[default]
    Rows,
    /// The first and last row of each change and their neighbours, from which to count lines for the next patch.
    Edges,
    /// Only which lines are new.
    Places,
}

#[derive(Clone)]
pub struct Change {
    pub path: PathBuf,
    /// `None` for a file that is created.
    pub old: Option<Document>,
    /// `None` for a file that is deleted.
    pub new: Option<Document>,
    pub moved_to: Option<PathBuf>,
}

impl Change {
    pub fn destination(&self) -> &Path {
        self.moved_to.as_ref().unwrap_or(&self.path)
    }

    pub fn alters_bytes(&self) -> bool {
        self.old.as_ref().map(Document::bytes) != self.new.as_ref().map(Document::bytes)
    }

    pub fn diff(&self) -> Diff<'_> {
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref().map_or("", |document| &document.text));
        Diff::new(old, new)
    }

    pub fn diff_header(&self, files: &Files) -> String {
        let [old, new] = [(&self.old, &*self.path), (&self.new, self.destination())]
            .map(|(side, path)| if side.is_some() { files.name(path) } else { "/dev/null".into() });
        format!("--- {old}\n+++ {new}\n")
    }

    pub fn reversed(&self) -> Self {
        let moved_to = self.moved_to.as_ref().map(|_| self.path.clone());
        Self { path: self.destination().into(), old: self.new.clone(), new: self.old.clone(), moved_to }
    }

    pub fn apply(&self) -> Result<()> {
        let Some(new) = &self.new else {
            return fs::remove_file(&self.path).with_context(|| format!("Cannot delete {}", self.path.display()));
        };
        let write = || if self.alters_bytes() { files::replace(self.destination(), &new.bytes()) } else { Ok(()) };
        let Some(destination) = &self.moved_to else { return write() };
        // Moving is the likelier step to fail, and until it has succeeded the file is untouched.
        rename(&self.path, destination)
            .with_context(|| format!("Cannot move {} to {}", self.path.display(), destination.display()))?;
        write().with_context(|| format!("{} was moved but not edited", self.path.display()))
    }
}

fn rename(from: &Path, to: &Path) -> std::io::Result<()> {
    // An earlier move of the same plan may have taken it under another spelling.
    if !spelling::is_free(from, to) {
        return Err(std::io::Error::new(ErrorKind::AlreadyExists, "that name is taken"));
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => files::move_by_copying(from, to),
        other => other,
    }
}

impl Files {
    /// Where a path that is to be changed leads.
    pub(super) fn target(&self, written: &str) -> Result<PathBuf> {
        ensure!(!written.trim().is_empty(), "The path is empty. Name a file.");
        let is_url = written
            .split_once("://")
            .is_some_and(|(scheme, _)| !matches!(scheme, "file" | "local") && !scheme.contains('/'));
        ensure!(!is_url, "{written} cannot be changed. Give the path of a file.");
        let path = self.locate(written);
        self.check_writable(&path).map(|()| path)
    }

    /// The session's own notes are the agent's in any sandbox.
    pub(super) fn check_writable(&self, path: &Path) -> Result<()> {
        if self.is_note(path) {
            return Ok(());
        }
        self.workspace.rules.check_changing(path)?;
        self.workspace.sandbox.check_write(path)
    }

    pub(super) fn is_note(&self, path: &Path) -> bool {
        let notes = real_place(&self.workspace.shared.local());
        [real_place(path), real_path(path)].iter().all(|real| real.starts_with(&notes))
    }

    pub(super) fn open(&self, path: &Path) -> Result<Document> {
        walk::require(self, path)?;
        Document::open(path)
    }
}
