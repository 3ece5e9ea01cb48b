//! What turns have changed, as one unified diff.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use similar::TextDiff;

use super::record_of;
use crate::backends::checkpoints::{Change, Repository, Version};
use crate::session::Checkpoint;

/// Past this many bytes, files are only named.
const LONGEST: usize = 4 << 20;
const PATIENCE: Duration = Duration::from_millis(500);

/// `checkpoints` are oldest first. This blocks.
pub fn of(repository: &Repository, checkpoints: &[Checkpoint]) -> String {
    let (mut net, mut remarks) = (BTreeMap::<_, Change>::new(), Vec::new());
    for checkpoint in checkpoints {
        let changes = record_of(checkpoint, repository).and_then(|record| {
            record.check()?;
            if record.is_undone { Ok(Default::default()) } else { repository.changes(&record) }
        });
        let changes = changes.inspect_err(|error| remarks.push(format!("A turn is left out: {error:#}.")));
        let changes = changes.unwrap_or_default();
        for change in changes.covered {
            net.entry(change.path.clone()).and_modify(|known| known.to = change.to).or_insert(change);
        }
        let unseen = changes.uncovered.iter();
        remarks.extend(unseen.map(|(path, reason)| format!("{} changed, but {reason}.", repository.name(path))));
    }
    remarks.sort();
    remarks.dedup();
    let mut text: String = remarks.into_iter().map(|remark| remark + "\n").collect();
    for change in net.values().filter(|change| change.from != change.to && !change.is_of_folder()) {
        let section = section(repository, change, text.len() < LONGEST);
        text += &section.unwrap_or_else(|error| format!("{}: {error:#}.\n", repository.name(&change.path)));
    }
    text
}

fn section(repository: &Repository, Change { path, from, to }: &Change, has_room: bool) -> Result<String> {
    let name = repository.name(path);
    let mode = match (from, to) {
        (Some(Version::File { mode: old, .. }), Some(Version::File { mode: new, .. })) if old != new => {
            format!("{name}: mode {old:o} to {new:o}\n")
        }
        (None, _) => format!("{name}: created\n"),
        (_, None) => format!("{name}: deleted\n"),
        _ => String::new(),
    };
    let (old, new) = (repository.content(*from)?, repository.content(*to)?);
    if old == new {
        return Ok(mode);
    }
    if !has_room || old.contains(&0) || new.contains(&0) {
        return Ok(format!("{name}: from {} to {} bytes\n", old.len(), new.len()));
    }
    let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&new));
    let [before, after] = [from, to].map(|side| if side.is_some() { &*name } else { "/dev/null" });
    let hunks = TextDiff::configure().timeout(PATIENCE).diff_lines(&*old, &*new);
    let mode = if from.is_some() && to.is_some() { mode } else { String::new() };
    Ok(mode + &hunks.unified_diff().header(before, after).to_string())
}
