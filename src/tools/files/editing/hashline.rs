//! `edit` with line-anchored patches: from operations on tagged versions to new files.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::json;

use super::format::EditFormat;
use super::hashline_syntax::{self, Action, Operation, Place, Section};
use crate::base::identity::FileId;
use crate::base::spelling;
use crate::base::text::counted;
use crate::config::keys;
use crate::conversation::message::Arguments;
use crate::interfaces::tool::parse_arguments;
use crate::tools::files::context::FileContext;
use crate::tools::files::plan::{Change, Plan, Registers};
use crate::tools::files::seen::snapshots::Snapshot;
use crate::tools::files::text::diff::clipped;
use crate::tools::files::text::document::Document;
use crate::workspace::syntax;

pub static FORMAT: EditFormat = EditFormat {
    description: include_str!("hashline.md"),
    parameters: || json!({"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}),
    plan,
};

#[derive(Deserialize)]
struct Request {
    input: String,
}

fn plan(files: &FileContext, args: &Arguments) -> Result<Plan> {
    let Request { input } = parse_arguments(args)?;
    let mut patcher = Patcher { files, registers: files.state.registers.lock().clone(), cuts: 0, notes: Vec::new() };
    let sections = hashline_syntax::parse(&input, &mut patcher.notes)?;
    let changes = patcher.changes(&sections).map_err(|error| anyhow!("Nothing was changed. {error:#}"))?;
    Ok(Plan { changes, notes: patcher.notes, registers: Some(patcher.registers.lasting()), ..Plan::default() })
}

struct Patcher<'a> {
    files: &'a FileContext,
    registers: Registers,
    /// Anonymous cuts since the last anonymous paste.
    cuts: usize,
    notes: Vec<String>,
}

/// All that a patch asks of one file, in terms of its present lines.
struct Draft<'a> {
    path: PathBuf,
    document: Document,
    hunks: Vec<(Range<usize>, Arc<str>, &'a str)>,
    moved_to: Option<PathBuf>,
    is_removed: bool,
}

impl Patcher<'_> {
    fn changes(&mut self, sections: &[Section]) -> Result<Vec<Change>> {
        let mut drafts: Vec<Draft> = Vec::new();
        for section in sections {
            let path = self.files.target(&section.path)?;
            let index = drafts.iter().position(|draft| is_same_file(&draft.path, &path)).unwrap_or(drafts.len());
            if index == drafts.len() {
                let document = self.files.open(&path)?;
                drafts.push(Draft { path: path.clone(), document, hunks: vec![], moved_to: None, is_removed: false });
            }
            let draft = &mut drafts[index];
            ensure!(
                draft.path == path,
                "{} and {} are one file. Use one name.",
                self.files.name(&draft.path),
                section.path
            );
            self.add(section, draft)?;
        }
        let mut destinations = BTreeSet::new();
        for (from, path) in drafts.iter().filter_map(|draft| Some((&draft.path, draft.moved_to.as_ref()?))) {
            let is_free = spelling::is_free(from, path) && destinations.insert(path);
            ensure!(
                is_free,
                "{} is taken, and MV never overwrites. Give the file's full new path.",
                self.files.name(path)
            );
        }
        let mut changes = Vec::new();
        for draft in drafts {
            let name = self.files.name(&draft.path);
            let change = draft.finish(&mut self.notes).with_context(|| format!("In {name}"))?;
            if change.alters_bytes() || change.moved_to.is_some() {
                changes.push(change);
            } else {
                self.notes.push(format!("{name} already reads that way."));
            }
        }
        ensure!(!changes.is_empty(), "{} Read it again before another edit.", self.notes.join(" "));
        Ok(changes)
    }

    fn add<'a>(&mut self, section: &'a Section, draft: &mut Draft<'a>) -> Result<()> {
        let files = self.files;
        let name = &section.path;
        let path = &draft.path;
        let text = &draft.document.text;
        let lines = draft.document.lines();
        let refusal = |reason: String| {
            let places = section.operations.iter().filter_map(|operation| operation.action.place());
            let rows = excerpt(&lines, &places.filter_map(Place::anchor).collect::<Vec<_>>());
            anyhow!(
                "{reason} Check the line numbers against the file as it is now:\n{}{rows}",
                files.header(path, text)
            )
        };
        let current = Snapshot::of(text);
        let tag = section.tag.ok_or_else(|| refusal(format!("The header of {name} has no #TAG.")))?;
        // A version in memory is trusted over the hash, since different texts can share sixteen bits.
        let remembered = files.state.snapshots.lock().find(path, tag);
        let tagged = remembered
            .or_else(|| (current.hash == tag).then(|| current.clone()))
            .ok_or_else(|| refusal(format!("#{tag:04X} is not a known version of {name}.")))?;
        let stale = format!("{name} has changed since #{tag:04X}");
        let mut moves = Vec::new();
        let mut blocks = Vec::new();
        let mut locate = |place: &Place, heading: &str| {
            let Some(anchor) = place.anchor() else {
                return Ok(if matches!(place, Place::End) { lines.len()..lines.len() } else { 0..0 });
            };
            if anchor.end > tagged.line_count() {
                let length = counted(tagged.line_count(), "line");
                return Err(refusal(format!("`{heading}` is past the end of {name} ({length}); `PUT >$:` appends.")));
            }
            let must_be_seen = files.workspace.settings.get(keys::EDIT_SEEN_LINES);
            if let Some(line) =
                files.state.shown_lines.lock().first_unseen(tag, anchor.clone()).filter(|_| must_be_seen)
            {
                return Err(refusal(format!(
                    "You have not been shown line {line} of {name}, which `{heading}` names."
                )));
            }
            let start = tagged.relocate(anchor.clone(), &current).ok_or_else(|| {
                refusal(format!("{stale}, and the lines of `{heading}` cannot be found for certain."))
            })?;
            if start != anchor.start {
                moves.push(format!(" `{heading}` was applied at line {}.", start + 1));
            }
            let mut block = || {
                let block = syntax::block(path, text, start).map_err(|error| {
                    refusal(format!("`{heading}` names no block: {error} Give its lines as `N.=M`."))
                })?;
                let seen = anchor.start..anchor.start + block.len();
                if seen.end > tagged.line_count() || tagged.relocate(seen, &current) != Some(start) {
                    return Err(refusal(format!("{stale}, within the block of `{heading}`.")));
                }
                blocks.push(format!("`{heading}` meant lines {}-{}.", block.start + 1, block.end));
                Ok(block)
            };
            Ok(match place {
                Place::Block(_) => block()?,
                Place::AfterBlock(_) => block().map(|block| block.end..block.end)?,
                Place::Before(_) => start..start,
                Place::After(_) => start + 1..start + 1,
                _ => start..start + anchor.len(),
            })
        };
        for Operation { heading, action } in &section.operations {
            match action {
                Action::Put(place, rows) => draft.hunks.push((locate(place, heading)?, rows.as_str().into(), heading)),
                Action::Paste(place, register) => {
                    let is_ambiguous = register.is_empty() && std::mem::take(&mut self.cuts) > 1;
                    ensure!(!is_ambiguous, "`{heading}` follows several CUTs. Name one: `CUT N.=M @a`, `PUT >N @a`.");
                    draft.hunks.push((locate(place, heading)?, self.registers.get(register)?, heading));
                }
                Action::Cut(place, register) => {
                    let range = locate(place, heading)?;
                    self.registers.set(register, (lines[range.clone()].join("\n") + "\n").into());
                    self.cuts += usize::from(register.is_empty());
                    draft.hunks.push((range, "".into(), heading));
                }
                Action::Move(_) if draft.moved_to.is_some() => bail!("{name} is moved twice."),
                Action::Move(_) if path.is_symlink() => bail!("{name} is a link, which moving may break. Use bash."),
                Action::Move(destination) => draft.moved_to = Some(files.move_target(path, destination)?),
                Action::Remove if tagged != current => bail!("{stale}. Read it again before deleting it."),
                Action::Remove => draft.is_removed = true,
            }
        }
        self.notes.append(&mut blocks);
        if tagged != current {
            self.notes.push(format!("{stale}, but not in the lines that you named.{}", moves.concat()));
        }
        Ok(())
    }
}

impl Draft<'_> {
    fn finish(mut self, notes: &mut Vec<String>) -> Result<Change> {
        // Insertions at one place stay in the order written, and come before a range that starts there.
        self.hunks.sort_by_key(|(lines, ..)| (lines.start, lines.end));
        for [(earlier, _, first), (later, _, second)] in self.hunks.array_windows() {
            ensure!(earlier.end <= later.start, "`{first}` and `{second}` overlap. Make them one operation.");
        }
        let new = if self.is_removed {
            let only_cuts = self.hunks.iter().all(|(_, rows, _)| rows.is_empty());
            ensure!(only_cuts && self.moved_to.is_none(), "REM deletes the file, so it cannot go with PUT or MV.");
            None
        } else {
            let lines = self.document.lines();
            for (range, rows, heading) in &self.hunks {
                notes.extend(check_tabs(&self.path, &lines, range.clone(), rows, &format!("`{heading}`"))?);
            }
            let edits: Vec<_> = self.hunks.iter().map(|(lines, rows, _)| (lines.clone(), &**rows)).collect();
            Some(self.document.splice_lines(&edits)?)
        };
        Ok(Change { path: self.path, old: Some(self.document), new, moved_to: self.moved_to })
    }
}

/// Rows are never repaired, but spaces in place of tabs are hard to see, and they break a Makefile.
pub fn check_tabs(
    path: &Path,
    lines: &[&str],
    range: Range<usize>,
    rows: &str,
    heading: &str,
) -> Result<Option<String>> {
    let had_tabs = lines[range.clone()].iter().any(|line| line.starts_with('\t'));
    if !had_tabs || rows.contains('\t') || !rows.lines().any(|row| row.starts_with("  ")) {
        return Ok(None);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let slip = format!("{heading} indents with spaces where the old lines had tabs.");
    ensure!(
        !name.ends_with("makefile") && !name.ends_with(".mk"),
        "{slip} Make needs the tabs (shown as →); if spaces are right, use write.{}",
        excerpt(lines, &[range]).replace('\t', "→")
    );
    Ok(Some(slip))
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    FileId::at(a).is_ok_and(|known| Some(known) == FileId::at(b).ok())
}

/// Numbered rows in and around these ranges of lines, each after a line break.
pub fn excerpt(lines: &[&str], ranges: &[Range<usize>]) -> String {
    const MARGIN: usize = 4;
    const ROWS: usize = 80;
    let around =
        |range: &Range<usize>| range.start.min(lines.len()).saturating_sub(MARGIN)..lines.len().min(range.end + MARGIN);
    let shown: BTreeSet<_> = ranges.iter().flat_map(|range| around(range).take(ROWS)).collect();
    let mut text = String::new();
    for &index in shown.iter().take(ROWS) {
        if !text.is_empty() && !shown.contains(&(index - 1)) {
            text += "\n…";
        }
        text += &format!("\n{}:{}", index + 1, clipped(lines[index]));
    }
    text
}
