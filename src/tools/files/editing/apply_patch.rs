//! `edit` with a patch in the format of `apply_patch`: from its sections to new files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::format::{EditFormat, Refused};
use super::{hashline, hunks, overwrite, write};
use crate::base::identity::FileId;
use crate::base::spelling;
use crate::conversation::message::Arguments;
use crate::dialect::patch::{self, Action, Section};
use crate::interfaces::tool::parse_arguments;
use crate::tools::files::context::FileContext;
use crate::tools::files::paths::walk;
use crate::tools::files::plan::{Change, Plan};
use crate::tools::files::text::document::{Content, Document};

pub static FORMAT: EditFormat =
    EditFormat { description: include_str!("apply_patch.md"), parameters: hashline::FORMAT.parameters, plan };

#[derive(Deserialize)]
struct Request {
    input: String,
    /// The folder that a command entered before it gave the patch. The paths already start with it.
    within: Option<String>,
}

/// The files that a patch names. One that cannot be parsed changes none.
pub fn paths(input: &str) -> Vec<String> {
    patch::parse(input).unwrap_or_default().iter().flat_map(Section::paths).map(String::from).collect()
}

fn plan(files: &FileContext, args: &Arguments) -> Result<Plan> {
    let Request { input, within } = parse_arguments(args)?;
    if let Some(folder) = within {
        ensure!(files.locate(&folder).is_dir(), "Nothing was changed: there is no folder {folder}.");
    }
    let mut patcher =
        Patcher { files, changes: Vec::new(), by_path: HashMap::new(), by_file: HashMap::new(), notes: Vec::new() };
    let applied = patch::parse(&input).and_then(|all| all.into_iter().try_for_each(|section| patcher.add(section)));
    applied.map_err(|error| if error.is::<Refused>() { error } else { anyhow!("Nothing was changed. {error:#}") })?;
    let Patcher { mut changes, notes, .. } = patcher;
    changes.retain(|change| change.alters_bytes() || change.moved_to.is_some());
    ensure!(!changes.is_empty(), "Nothing was changed: the files already read that way.");
    Ok(Plan { changes, notes, ..Plan::default() })
}

/// Each section works on what those before it have left, and a file ends up with one change.
struct Patcher<'a> {
    files: &'a FileContext,
    changes: Vec<Change>,
    /// The index of the change for each name that a file has or has had, and for each file that exists.
    by_path: HashMap<PathBuf, usize>,
    by_file: HashMap<FileId, usize>,
    notes: Vec<String>,
}

impl Patcher<'_> {
    fn add(&mut self, Section { path: written, action }: Section) -> Result<()> {
        let files = self.files;
        let path = files.target(written)?;
        let name = files.name(&path);
        match (action, self.earlier(&path)?) {
            (Action::Add(content), None) => _ = self.push(write::whole_file(files, written, content)?),
            (Action::Add(content), Some(index)) => {
                let change = &mut self.changes[index];
                change.new = Some(write::rewritten(change.old.as_ref().unwrap_or(&Document::default()), content)?);
            }
            (Action::Delete, None) => _ = self.push(deletion(files, &path)?),
            (Action::Delete, Some(index)) => {
                ensure!(self.changes[index].old.is_none(), "{name} is deleted after another section for it. Keep one.");
                self.changes[index].new = None;
            }
            (Action::Update { moved_to, hunks }, earlier) => {
                let index = match earlier {
                    Some(index) => index,
                    None => {
                        let old = files.open(&path)?;
                        self.push(Change { path: path.clone(), new: Some(old.clone()), old: Some(old), moved_to: None })
                    }
                };
                let document =
                    self.changes[index].new.as_ref().with_context(|| format!("{name} has just been deleted."))?;
                let new = hunks::apply(&path, &name, document, &hunks, &mut self.notes)?;
                self.changes[index].new = Some(new);
                if let Some(destination) = moved_to {
                    self.rename(index, destination)?;
                }
            }
        }
        Ok(())
    }

    fn push(&mut self, change: Change) -> usize {
        let index = self.changes.len();
        self.by_path.insert(change.path.clone(), index);
        self.by_file.extend(FileId::at(&change.path).map(|file| (file, index)));
        self.changes.push(change);
        index
    }

    /// The change that an earlier section has made to the file which is now at `path`.
    fn earlier(&self, path: &Path) -> Result<Option<usize>> {
        let found = self.by_path.get(path).or_else(|| self.by_file.get(&FileId::at(path).ok()?));
        let Some(&index) = found else { return Ok(None) };
        let name = self.files.name(path);
        match &self.changes[index] {
            change if change.destination() == path => Ok(Some(index)),
            _ if self.by_path.contains_key(path) => bail!("{name} is moved away. Use its name again in the next call."),
            change => bail!("{} and {name} are one file. Use one name.", self.files.name(&change.path)),
        }
    }

    fn rename(&mut self, index: usize, destination: &str) -> Result<()> {
        let from = self.changes[index].destination();
        let to = self.files.move_target(from, destination)?;
        if from == to {
            return Ok(());
        }
        ensure!(!from.is_symlink(), "{} is a link, which moving may break. Use bash.", self.files.name(from));
        let is_free = spelling::is_free(from, &to) && !self.by_path.contains_key(&to);
        ensure!(is_free, "{destination} is taken, and a move never overwrites. Delete it in an earlier call.");
        self.by_path.insert(to.clone(), index);
        let change = &mut self.changes[index];
        match change.old {
            Some(_) => change.moved_to = Some(to),
            None => change.path = to,
        }
        Ok(())
    }
}

/// The patch quotes nothing of the file, so this is as blind as `write`, and has the same guard.
fn deletion(files: &FileContext, path: &Path) -> Result<Change> {
    walk::require(files, path)?;
    let old = match Content::of(path).with_context(|| format!("Cannot delete {}", files.name(path)))? {
        Content::Text(old) => old,
        Content::Stream | Content::Binary(_) => {
            ensure!(files.can_be_restored(path), "{} is binary or very large. Delete it with bash.", files.name(path));
            return Ok(Change { path: path.into(), old: Some(Document::opaque()), new: None, moved_to: None });
        }
    };
    overwrite::check_text(files, path, &old, &Document::default())?;
    Ok(Change { path: path.into(), old: Some(old), new: None, moved_to: None })
}
