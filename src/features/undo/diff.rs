//! What turns have changed, as one unified diff.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use similar::TextDiff;

use super::id_of;
use crate::checks::is_in_output_folder;
use crate::session::Checkpoint;
use crate::workspace::changes::{Change, IgnoreRules, Repository, Step, Tracker, Version, net_changes};

/// Past this many bytes, files are only named.
const LONGEST: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_millis(500);

/// `checkpoints` are oldest first. A file that someone else changed between two of our changes has a section for each.
/// This blocks.
pub fn of(tracker: &Tracker, checkpoints: &[Checkpoint]) -> String {
    let mut steps = Vec::new();
    let mut remarks = BTreeSet::new();
    for checkpoint in checkpoints {
        match id_of(checkpoint).and_then(|id| tracker.record_so_far(id)) {
            Ok(record) if record.is_undone => {}
            Ok(record) => {
                remarks.extend(record.gaps.iter().map(|why| format!("What commands changed is not all known: {why}.")));
                steps.extend(record.steps);
            }
            Err(error) => _ = remarks.insert(format!("A turn is left out: {error:#}.")),
        }
    }
    remarks.into_iter().map(|remark| remark + "\n").chain([of_steps(&tracker.repository, steps)]).collect()
}

/// Leaves out what git ignores and what builds have made, which is not for a model's eyes or not worth its tokens.
pub fn keep_to_project(repository: &Repository, steps: &mut [Step]) {
    let mut rules = IgnoreRules::of(&repository.root);
    for step in steps {
        step.changes.retain(|change| {
            let inside = change.path.strip_prefix(&repository.root);
            inside.is_ok_and(|inside| !is_in_output_folder(inside, &repository.root)) && !rules.ignores(&change.path)
        });
    }
}

/// This blocks.
pub fn of_steps(repository: &Repository, mut steps: Vec<Step>) -> String {
    let mut remarks = BTreeSet::new();
    // Only undo needs a move kept apart from the changes around it.
    for change in steps.iter_mut().flat_map(|step| &mut step.changes) {
        change.source = None;
    }
    let mut changes: Vec<_> = net_changes(&steps).into_iter().map(|net| net.change).collect();
    changes.sort_by(|one, other| one.path.cmp(&other.path));
    let mut sections = String::new();
    for change in changes.iter().filter(|change| !change.is_of_folder()) {
        let name = repository.name(&change.path);
        if let Some(uncopied) = [change.from, change.to].into_iter().flatten().find_map(Version::uncopied) {
            remarks.insert(format!("{name} changed, but {}.", uncopied.reason.describe()));
            continue;
        }
        let section = section(repository, change, sections.len() < LONGEST);
        sections += &section.unwrap_or_else(|error| format!("{name}: {error:#}.\n"));
    }
    remarks.into_iter().map(|remark| remark + "\n").chain([sections]).collect()
}

fn section(repository: &Repository, Change { path, from, to, .. }: &Change, has_room: bool) -> Result<String> {
    let name = repository.name(path);
    let mode = match (from, to) {
        (Some(Version::File { mode: old, .. }), Some(Version::File { mode: new, .. })) if old != new => {
            format!("{name}: mode {old:o} to {new:o}\n")
        }
        (None, _) => format!("{name}: created\n"),
        (_, None) => format!("{name}: deleted\n"),
        _ => String::new(),
    };
    let old = repository.content(*from)?;
    let new = repository.content(*to)?;
    if old == new {
        return Ok(mode);
    }
    if !has_room || old.contains(&0) || new.contains(&0) {
        return Ok(format!("{name}: from {} to {} bytes\n", old.len(), new.len()));
    }
    let old = String::from_utf8_lossy(&old);
    let new = String::from_utf8_lossy(&new);
    let [before, after] = [from, to].map(|side| if side.is_some() { &*name } else { "/dev/null" });
    let hunks = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
    let mode = if from.is_some() && to.is_some() { mode } else { String::new() };
    Ok(mode + &hunks.unified_diff().header(before, after).to_string())
}
