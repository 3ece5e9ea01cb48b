//! A restore in words: before it, and after.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::backends::checkpoints::{Change, Plan, Repository};
use crate::base::text::counted;

/// Of what is reported afterwards.
const MOST_NAMED: usize = 10;

/// One line for each path. A folder that comes or goes with its files needs none.
pub fn lines(repository: &Repository, plan: &Plan) -> Vec<String> {
    let steps = plan.steps.iter().enumerate().filter_map(|(index, step @ Change { path, from, to })| {
        let has_contents = plan.steps.get(index + 1).is_some_and(|next| next.path.starts_with(path));
        let (verb, remark) = match (from, to) {
            (None, _) | (_, None) if step.is_of_folder() && has_contents => return None,
            (None, _) => ("recreate", ""),
            (_, None) => ("remove", ""),
            _ if plan.merged.contains(path) => ("merge", " (later changes stay)"),
            _ => ("restore", ""),
        };
        Some(format!("{verb:<8}  {}{}{remark}", repository.name(path), if step.is_of_folder() { "/" } else { "" }))
    });
    let left = plan.left.iter().map(|(path, reason)| format!("{:<8}  {} ({reason})", "leave", repository.name(path)));
    steps.chain(left).collect()
}

pub fn text(repository: &Repository, plan: &Plan, conversation: &str) -> String {
    let lines = lines(repository, plan);
    let files = if lines.is_empty() { "No changes to files are recorded for it.".into() } else { lines.join("\n") };
    format!("{conversation}\n\n{files}\n\n{}", limits(repository, plan))
}

pub fn limits(repository: &Repository, plan: &Plan) -> String {
    let cut = "omp was stopped during that turn, so this may include changes made after it.\n";
    let moved = " A file that a command moved here from such a place is removed, not moved back.";
    format!(
        "{}Not covered: ignored files, files over {} MB and those outside this folder, unless edit or write changed \
         them; and git's commits, branches and index.{}",
        if plan.was_cut { cut } else { "" },
        repository.largest_file >> 20,
        if plan.steps.iter().any(|step| step.to.is_none()) { moved } else { "" }
    )
}

pub(super) fn outcome(repository: &Repository, plan: &Plan, failures: &BTreeMap<PathBuf, String>) -> String {
    let done = plan.steps.iter().filter(|step| !step.is_of_folder() && !failures.contains_key(&step.path)).count();
    let left = failures.iter().chain(&plan.left);
    let left = left.map(|(path, reason)| format!("Left {}: {reason}.", repository.name(path))).collect();
    let files = format!("{} changed.", counted(done, "file"));
    [vec![files], abridged(left)].concat().join("\n")
}

pub fn abridged(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_NAMED);
    lines.truncate(MOST_NAMED);
    lines.extend((more > 0).then(|| format!("… and {more} more")));
    lines
}
