//! The one way in which a tool changes files: a plan is shown, or carried out and reported.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::format::Refused;
use super::{generated, marks};
use crate::base::paths::{real_path, real_place};
use crate::base::text::{counted, head};
use crate::base::{files, spelling};
use crate::config::keys;
use crate::conversation::details::{ChangeDetails, set_diagnostics};
use crate::conversation::message::Part;
use crate::interfaces::tool::ToolOutput;
use crate::protocol::dialog::Preview;
use crate::secrets;
use crate::tools::Isolation;
use crate::tools::files::context::FileContext;
use crate::tools::files::context::authors::AuthorsGuard;
use crate::tools::files::output::OUTPUT_LIMIT;
use crate::tools::files::plan::{Change, Echo, Plan};
use crate::tools::files::seen::snapshots::{Snapshot, canonical};
use crate::tools::files::text::diff::Extent;
use crate::tools::files::text::document::{Content, Document, is_binary};
use crate::workspace::changes::Call;
use crate::workspace::syntax;
use crate::workspace::worktree::note_edits;

/// Bytes of diff for the model, and for `details`, over all the files of a call.
const REPORT_LIMIT: usize = 12_000;
const DETAILS_LIMIT: usize = 24_000;

impl FileContext {
    /// For the user to approve.
    pub async fn preview(&self, plan: Plan) -> Result<Preview> {
        let files = self.clone();
        Ok(Preview::Diff(spawn_blocking(move || unified(&files, &plan.changes)).await?))
    }

    /// For the model to judge.
    pub async fn propose(&self, lead: &str, plan: Plan) -> Result<ToolOutput> {
        let files = self.clone();
        let work =
            move || (unified(&files, &plan.changes), [plan.notes, syntax_warnings(&files, &plan.changes)].concat());
        let (diff, notes) = spawn_blocking(work).await?;
        let details = json!({"summary": "preview", "diff": head(&diff, DETAILS_LIMIT), "diffTruncated": diff.len() > DETAILS_LIMIT});
        let diff = self.workspace.within_bounds("preview", diff, REPORT_LIMIT).await?;
        Ok(ToolOutput::text(format!("{lead}\n{diff}\n{}", notes.join("\n")).trim_end()).with_details(details))
    }

    pub async fn carry_out(&self, plan: Plan, diagnoses: bool, cancel: &CancellationToken) -> Result<ToolOutput> {
        // Once writing has begun it is seen through, so that the result is true.
        let files = self.clone();
        let (mut plan, is_error) = spawn_blocking(move || write(&files, plan)).await??;
        let watch = &self.state.diagnostics;
        let pool = &self.workspace.language_servers;
        let formats = self.workspace.settings.get(keys::LSP_FORMAT);
        let is_watched = (diagnoses || formats) && watch.begin(pool, &plan.changes);
        if is_watched && formats && self.format(&mut plan, cancel).await {
            watch.begin(pool, &plan.changes);
            plan.echo = Echo::Rows;
        }
        let files = self.clone();
        let reported = spawn_blocking(move || {
            plan.notes.extend(syntax_warnings(&files, &plan.changes));
            report(&files, &plan.changes, plan.notes, plan.echo)
        });
        let mut output = ToolOutput { is_error, ..reported.await? };
        if is_watched
            && diagnoses
            && let Some(diagnostics) = cancel.run_until_cancelled(watch.after_change(&self.workspace.dirs)).await
            && let Some(Part::Text { text }) = output.content.first_mut()
        {
            *text += &format!("\n\n{}", diagnostics.text());
            set_diagnostics(&mut output.details, head(diagnostics.text(), OUTPUT_LIMIT));
        }
        Ok(output)
    }

    /// Returns whether it changed any file.
    async fn format(&self, Plan { changes, notes, .. }: &mut Plan, cancel: &CancellationToken) -> bool {
        let mut has_changed = false;
        for change in changes {
            let (path, Some(old)) = (PathBuf::from(change.destination()), change.new.clone()) else { continue };
            let name = self.name(&path);
            let pool = &self.workspace.language_servers;
            let Some(formatted) = cancel.run_until_cancelled(self.state.diagnostics.formatted(pool, &path, &old)).await
            else {
                break;
            };
            let written = async {
                let Some(new) = formatted?.filter(|new| new.text != old.text) else { return anyhow::Ok(None) };
                let changes = vec![Change { path, old: Some(old), new: Some(new.clone()), moved_to: None }];
                let files = self.clone();
                let plan = Plan { changes, is_all_or_none: true, ..Plan::default() };
                spawn_blocking(move || write(&files, plan)).await?.map(|_| Some(new))
            };
            match written.await {
                Ok(None) => {}
                Ok(new) => {
                    change.new = new;
                    has_changed = true;
                    notes.push(format!("{name} was formatted, as shown."));
                }
                Err(error) => notes.push(format!("{name} was not formatted: {error:#}")),
            }
        }
        has_changed
    }
}

fn unified(files: &FileContext, changes: &[Change]) -> String {
    changes.iter().map(|change| diff_header(files, change) + &change.diff().unified(usize::MAX).0).collect()
}

fn diff_header(files: &FileContext, change: &Change) -> String {
    let [old, new] = [(&change.old, &*change.path), (&change.new, change.destination())]
        .map(|(side, path)| if side.is_some() { files.name(path) } else { "/dev/null".into() });
    format!("--- {old}\n+++ {new}\n")
}

/// Returns the part of the plan that was carried out, and whether the rest failed.
fn write(files: &FileContext, plan: Plan) -> Result<(Plan, bool)> {
    let mut authors = files.workspace.authors.lock(&files.state);
    for change in &plan.changes {
        if plan.is_all_or_none || plan.is_blind || authors.has_other_author(&change.path) {
            check_current(files, change).context("Nothing was changed")?;
        }
        for path in [&change.path, change.destination()] {
            files.check_writable(path).context("Nothing was changed")?;
            check_isolation(files, path)?;
            check_project(files, path)?;
        }
        check_masks(files, change)?;
        marks::check(files, change)?;
        check_generated(files, change)?;
    }
    let paths = plan.changes.iter().flat_map(|change| [&change.path, change.destination()]);
    let paths = paths.filter(|path| !files.is_note(path)).flat_map(|path| [real_place(path), real_path(path)]);
    let call = Call::of_file_tool(paths.collect());
    note_edits(&call.paths, &files.workspace.dirs, &files.workspace.settings);
    let recorded = files.workspace.changes.as_ref().map(|changes| changes.begin(call));
    let written = apply(files, plan, &mut authors);
    if let Some(recorded) = recorded {
        recorded.end();
    }
    written
}

fn apply(files: &FileContext, mut plan: Plan, authors: &mut AuthorsGuard) -> Result<(Plan, bool)> {
    let mut done = 0;
    let apply = |change: &Change| {
        match files.is_note(&change.path) || files.is_note(change.destination()) {
            true => files.workspace.shared.create_folder().and_then(|()| change.apply())?,
            false => files.workspace.sandbox.while_confined(|| change.apply())?,
        }
        let is_whole = plan.is_blind || change.old.is_none();
        authors.record_change(change.destination(), is_whole);
        remember(files, change, is_whole);
        done += 1;
        anyhow::Ok(())
    };
    let Err(error) = plan.changes.iter().try_for_each(apply) else {
        if let Some(registers) = plan.registers.take() {
            *files.state.registers.lock() = registers;
        }
        return Ok((plan, false));
    };
    plan.changes.truncate(done);
    if plan.is_all_or_none {
        plan.changes.retain(|change| change.reversed().apply().is_err());
    }
    if plan.changes.is_empty() {
        return Err(if done > 0 { anyhow!("{error:#}. The other files were put back as they were.") } else { error });
    }
    plan.notes.push(format!("{error:#}. Only the files above were changed."));
    Ok((plan, true))
}

/// The model knows what it has written. `is_whole` if that is all of the file.
fn remember(files: &FileContext, change: &Change, is_whole: bool) {
    let Some(new) = &change.new else { return };
    let path = change.destination();
    let version = if is_binary(&new.bytes()) { Snapshot::of_opaque(path) } else { Snapshot::of(&new.text) };
    let mut known = files.state.known.lock();
    match change.old.as_ref().filter(|_| !is_whole) {
        Some(old) => known.edited(&change.path, &Snapshot::of(&old.text), path, &version),
        None => known.wrote(path, version),
    }
}

fn check_masks(files: &FileContext, change: &Change) -> Result<()> {
    let [old, new] = [&change.old, &change.new].map(|side| side.as_ref().map_or("", |document| &*document.text));
    secrets::check_written(old, new).with_context(|| format!("Nothing was changed in {}", files.name(&change.path)))
}

fn check_generated(files: &FileContext, change: &Change) -> Result<()> {
    let old = change.old.as_ref().filter(|_| files.workspace.settings.get(keys::EDIT_BLOCK_GENERATED));
    let Some(sign) = old.and_then(|old| generated::sign(&change.path, &old.text)) else { return Ok(()) };
    bail!(Refused(format!(
        "{} is generated ({sign}), and the user has set edit.blockAutoGenerated. Change its source, \
         and generate it again.",
        files.name(&change.path)
    )))
}

pub fn check_isolation(files: &FileContext, path: &Path) -> Result<()> {
    let Some(Isolation { original, copy }) = &files.workspace.isolation else { return Ok(()) };
    let is_own = path.starts_with(copy) || files.workspace.shared.local_url(path).is_some();
    match [path.into(), canonical(path)]
        .iter()
        .find_map(|path: &PathBuf| path.strip_prefix(original).ok())
        .filter(|_| !is_own)
    {
        Some(inside) => {
            bail!(Refused(format!("you work in a copy, where that file is {}.", copy.join(inside).display())))
        }
        None => Ok(()),
    }
}

/// Writing would create the folder anew, and split the work between two places.
fn check_project(files: &FileContext, path: &Path) -> Result<()> {
    let project = &files.workspace.dirs.cwd;
    ensure!(
        !path.starts_with(project) || project.is_dir(),
        Refused(format!("the working directory, {}, has been moved or deleted. Tell the user.", project.display()))
    );
    Ok(())
}

fn check_current(files: &FileContext, change: &Change) -> Result<()> {
    let content = change.path.exists().then(|| Content::of(&change.path)).transpose();
    let now = content.with_context(|| format!("Cannot edit {}", change.path.display()))?.map(|content| match content {
        Content::Text(document) => document,
        Content::Stream | Content::Binary(_) => Document::opaque(),
    });
    let is_current = now.as_ref().map(Document::bytes) == change.old.as_ref().map(Document::bytes);
    let is_free = change.moved_to.as_ref().is_none_or(|path| spelling::is_free(&change.path, path));
    ensure!(
        is_current && is_free,
        "{} has changed since this was worked out. Ask for it again.",
        files.name(&change.path)
    );
    files::check_replaceable(&change.path)
}

/// A warning for each file that parsed before the change, and does not after it.
fn syntax_warnings(files: &FileContext, changes: &[Change]) -> Vec<String> {
    let warning = |change: &Change| {
        let (old, new) = change.old.as_ref().zip(change.new.as_ref())?;
        let (line, what) = syntax::first_error(change.destination(), &new.text).ok()??;
        let parsed_before = matches!(syntax::first_error(&change.path, &old.text), Ok(None));
        parsed_before.then(|| {
            format!("Warning: {} no longer parses: {what} at line {}.", files.name(change.destination()), line + 1)
        })
    };
    changes.iter().filter_map(warning).take(10).collect()
}

fn report(files: &FileContext, changes: &[Change], notes: Vec<String>, echo: Echo) -> ToolOutput {
    // With that setting, a line can be edited only after it has been shown under its new tag.
    let echo = if files.workspace.settings.get(keys::EDIT_SEEN_LINES) { Echo::Rows } else { echo };
    let mut sections = Vec::new();
    let mut unified = String::new();
    let mut is_whole = true;
    let mut added = 0;
    let mut removed = 0;
    for change in changes {
        let diff = change.diff();
        let (hunks, fits) = diff.unified(DETAILS_LIMIT / changes.len());
        unified += &(diff_header(files, change) + &hunks);
        is_whole &= fits;
        added += diff.count('+');
        removed += diff.count('-');
        let name = files.name(&change.path);
        let Some(new) = &change.new else {
            sections.push(format!("Deleted {name}."));
            continue;
        };
        let remark = match (&change.old, &change.moved_to) {
            (None, _) => format!("\nWrote {}.", counted(new.bytes().len(), "byte")),
            (_, Some(_)) => format!("\nMoved from {name}."),
            _ => String::new(),
        };
        let rows = match echo {
            Echo::Places => diff.places(),
            Echo::Rows if change.old.is_some() => diff.numbered(Extent::AMPLE, REPORT_LIMIT / changes.len()),
            Echo::Rows | Echo::Edges => diff.numbered(Extent::EDGES, REPORT_LIMIT / changes.len()),
        };
        // Binary content has no lines to edit, and so no tag.
        let header = match is_binary(&new.bytes()) {
            true => format!("[{}]", files.name(change.destination())),
            false => files.header(change.destination(), &new.text),
        };
        sections.push(format!("{header}{remark}{rows}"));
    }
    let summary = match changes {
        [Change { old: None, .. }] => format!("created, {}", counted(added, "line")),
        [Change { new: None, .. }] => format!("deleted, {}", counted(removed, "line")),
        [Change { moved_to: Some(path), .. }] => format!("moved to {}, +{added} -{removed}", files.name(path)),
        [_] => format!("+{added} -{removed}"),
        _ => format!("+{added} -{removed} in {} files", changes.len()),
    };
    let path_of = |change: &Change| change.destination().to_string_lossy().into_owned();
    let details = json!(ChangeDetails {
        summary,
        path: path_of(&changes[0]),
        diff: unified,
        paths: (changes.len() > 1).then(|| changes.iter().map(path_of).collect()),
        diff_truncated: !is_whole,
    });
    sections.extend((!notes.is_empty()).then(|| notes.join("\n")));
    ToolOutput::text(sections.join("\n\n")).with_details(details)
}
