//! What `edit` and `write` share: a call becomes a checked plan, which is then shown or carried out.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::diff::Diff;
use super::document::Document;
use super::edit::Registers;
use super::{Files, cancelled, counted, lock, walk};
use crate::base::files;
use crate::base::message::Arguments;
use crate::base::tool::{Preview, Tier, Tool, ToolContext, ToolOutput};

/// Bytes of diff for the model, and for `details`, over all the files of a call.
const REPORT_LIMIT: usize = 12_000;
const DETAILS_LIMIT: usize = 24_000;

/// One way of asking for changes.
pub struct Kind {
    pub name: &'static str,
    pub description: &'static str,
    pub parameters: fn() -> Value,
    pub plan: fn(&Files, &Arguments) -> Result<Plan>,
}

#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// What the model should know about how its request was taken.
    pub notes: Vec<String>,
    /// The named registers once the changes have been made.
    pub registers: Option<Registers>,
}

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

    fn diff(&self) -> Diff<'_> {
        let [old, new] = [&self.old, &self.new].map(|side| side.as_ref().map_or("", |document| &document.text));
        Diff::new(old, new)
    }

    fn diff_header(&self, files: &Files) -> String {
        let [old, new] = [(&self.old, &*self.path), (&self.new, self.destination())]
            .map(|(side, path)| if side.is_some() { files.name(path) } else { "/dev/null".into() });
        format!("--- {old}\n+++ {new}\n")
    }

    fn apply(&self) -> Result<()> {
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
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            fs::copy(from, to).and_then(|_| fs::remove_file(from))
        }
        other => other,
    }
}

impl Files {
    /// Where a path that is to be changed leads.
    pub(super) fn target(&self, written: &str) -> Result<PathBuf> {
        ensure!(!written.trim().is_empty(), "The path is empty. Name a file.");
        let is_url = written.split_once("://").is_some_and(|(scheme, _)| scheme != "file" && !scheme.contains('/'));
        ensure!(!is_url, "{written} cannot be changed. Give the path of a file.");
        Ok(self.locate(written))
    }

    pub(super) fn open(&self, path: &Path) -> Result<Document> {
        walk::require(self, path)?;
        Document::open(path)
    }
}

#[derive(Clone)]
pub struct Editor {
    pub files: Files,
    pub kind: &'static Kind,
}

impl Editor {
    async fn plan(&self, args: &Arguments) -> Result<Plan> {
        let (Self { files, kind }, args) = (self.clone(), args.clone());
        let work = move || {
            let plan = (kind.plan)(&files, &args)?;
            for change in plan.changes.iter().filter(|change| change.alters_bytes()) {
                files::check_replaceable(&change.path)?;
            }
            Ok(plan)
        };
        tokio::task::spawn_blocking(work).await?
    }
}

#[async_trait]
impl Tool for Editor {
    fn name(&self) -> &str {
        self.kind.name
    }

    fn description(&self) -> &str {
        self.kind.description
    }

    fn parameters(&self) -> Value {
        (self.kind.parameters)()
    }

    fn tier(&self, _: &Arguments) -> Tier {
        Tier::Write
    }

    async fn preview(&self, args: &Arguments) -> Result<Preview> {
        let (plan, files) = (self.plan(args).await?, self.files.clone());
        let whole = move |change: &Change| change.diff_header(&files) + &change.diff().unified(usize::MAX).0;
        Ok(Preview::Diff(tokio::task::spawn_blocking(move || plan.changes.iter().map(whole).collect()).await?))
    }

    async fn run(&self, args: &Arguments, context: &ToolContext) -> Result<ToolOutput> {
        let plan = context.cancel.run_until_cancelled(self.plan(args)).await.ok_or_else(cancelled)??;
        // Once writing has begun it is seen through, so that the result is true.
        let files = self.files.clone();
        tokio::task::spawn_blocking(move || carry_out(&files, plan)).await?
    }
}

fn carry_out(files: &Files, plan: Plan) -> Result<ToolOutput> {
    let mut done = 0;
    let outcome = plan.changes.iter().try_for_each(|change| change.apply().map(|()| done += 1));
    let mut notes = plan.notes;
    let is_error = outcome.is_err();
    match (outcome, plan.registers) {
        (Err(error), _) if done == 0 => return Err(error),
        (Err(error), _) => notes.push(format!("{error:#}. Only the files above were changed.")),
        (Ok(()), Some(registers)) => *lock(&files.memory.registers) = registers,
        (Ok(()), None) => {}
    }
    Ok(ToolOutput { is_error, ..report(files, &plan.changes[..done], notes) })
}

fn report(files: &Files, changes: &[Change], notes: Vec<String>) -> ToolOutput {
    let (mut sections, mut unified, mut is_whole) = (Vec::new(), String::new(), true);
    let (mut added, mut removed) = (0, 0);
    for change in changes {
        let diff = change.diff();
        let (hunks, fits) = diff.unified(DETAILS_LIMIT / changes.len());
        unified += &(change.diff_header(files) + &hunks);
        is_whole &= fits;
        added += diff.count('+');
        removed += diff.count('-');
        let name = files.name(&change.path);
        let Some(new) = &change.new else {
            sections.push(format!("Deleted {name}."));
            continue;
        };
        let (remark, added_rows) = match (&change.old, &change.moved_to) {
            (None, _) => (format!("\nWrote {}.", counted(new.bytes().len(), "byte")), 6),
            (_, Some(_)) => (format!("\nMoved from {name}."), 60),
            _ => (String::new(), 60),
        };
        let rows = diff.numbered(added_rows, REPORT_LIMIT / changes.len());
        sections.push(format!("{}{remark}{rows}", files.header(change.destination(), &new.text)));
    }
    let summary = match changes {
        [Change { old: None, .. }] => format!("created, {}", counted(added, "line")),
        [Change { new: None, .. }] => format!("deleted, {}", counted(removed, "line")),
        [Change { moved_to: Some(path), .. }] => format!("moved to {}, +{added} -{removed}", files.name(path)),
        [_] => format!("+{added} -{removed}"),
        _ => format!("+{added} -{removed} in {} files", changes.len()),
    };
    let mut details = json!({"summary": summary, "path": changes[0].destination().to_string_lossy(), "diff": unified});
    if changes.len() > 1 {
        details["paths"] = changes.iter().map(|change| change.destination().to_string_lossy()).collect();
    }
    if !is_whole {
        details["diffTruncated"] = true.into();
    }
    sections.extend((!notes.is_empty()).then(|| notes.join("\n")));
    ToolOutput::text(sections.join("\n\n")).with_details(details)
}
