//! Changes to files that have been worked out, and are yet to be made.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::text::diff::Diff;
use super::text::document::Document;
use crate::base::{files, spelling};

/// The changes that one call asks for. A tool works it out without writing anything, and `editing::commit` then shows
/// it or carries it out.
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

/// What happens to one file: it is created, edited, moved or deleted.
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

/// Lines that were cut, by name, oldest first.
#[derive(Clone, Default)]
pub struct Registers(Vec<(String, Arc<str>)>);

impl Registers {
    const KEPT: usize = 16;

    pub fn get(&self, name: &str) -> Result<Arc<str>> {
        let found = self.0.iter().find(|(known, _)| known == name).map(|(_, lines)| lines.clone());
        found.with_context(|| match name {
            "" => "There is nothing to paste. CUT lines first, or end the PUT with a colon and add `+` rows.".into(),
            _ => format!("There is no register @{name}. Fill it first with `CUT N.=M @{name}`."),
        })
    }

    pub fn set(&mut self, name: &str, lines: Arc<str>) {
        self.0.retain(|(known, _)| known != name);
        self.0.push((name.into(), lines));
    }

    /// What later calls can still paste.
    pub fn lasting(mut self) -> Self {
        self.0.retain(|(name, _)| !name.is_empty());
        self.0.drain(..self.0.len().saturating_sub(Self::KEPT));
        self
    }
}
