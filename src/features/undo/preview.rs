//! A restore in words: before it, and after.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::base::text::counted;
use crate::workspace::changes::{Change, Left, Origin, Outcome, Plan, Repository, Version};

/// Of what is reported afterwards, and of the files of one folder.
const MOST_NAMED: usize = 10;

/// One path of a plan, as the user is shown it.
pub struct Row<'a> {
    pub path: &'a Path,
    pub verb: &'static str,
    pub name: String,
    remark: String,
    is_empty_folder: bool,
}

/// A folder that comes or goes with its files needs no row, and a move needs only one.
pub fn rows<'a>(repository: &Repository, plan: &'a Plan) -> Vec<Row<'a>> {
    let shown = || plan.changes.iter().filter(|step| !repository.is_set_aside(&step.path));
    let mut new_places: HashMap<_, Vec<&Path>> = HashMap::new();
    for step in shown().rev().filter(|step| step.from.is_none()) {
        new_places.entry(step.to.and_then(Version::content_key)).or_default().push(&step.path);
    }
    let mut moves = HashMap::new();
    for step in shown().filter(|step| step.to.is_none()) {
        let key = step.from.and_then(Version::content_key);
        moves.extend(key.and_then(|_| new_places.get_mut(&key)?.pop()).map(|place| (&*step.path, place)));
    }
    let destinations: HashSet<_> = moves.values().copied().collect();
    let mut rows = Vec::new();
    let mut steps = shown().peekable();
    while let Some(step @ Change { path, from, to, .. }) = steps.next() {
        let has_contents = steps.peek().is_some_and(|next| next.path.starts_with(path));
        let (verb, remark) = match (from, to) {
            _ if destinations.contains(&**path) => continue,
            _ if let Some(place) = moves.get(&**path) => ("move", format!(" to {}", repository.name(place))),
            (None, _) | (_, None) if step.is_of_folder() && has_contents => continue,
            (None, _) => ("recreate", String::new()),
            (_, None) => ("remove", String::new()),
            _ if plan.merged.contains(path) => ("merge", " (later changes stay)".into()),
            _ => ("restore", String::new()),
        };
        let is_folder = step.is_of_folder() || from.or(*to).and_then(Version::uncopied).is_some_and(|it| it.is_folder);
        rows.push(Row {
            path,
            verb,
            name: repository.name(path) + if is_folder { "/" } else { "" },
            remark,
            is_empty_folder: step.is_of_folder(),
        });
    }
    rows
}

/// A folder that comes or goes with many files gets one row in place of theirs.
fn folded<'a>(rows: Vec<Row<'a>>, repository: &Repository, plan: &'a Plan) -> Vec<Row<'a>> {
    let whole = plan.changes.iter().filter(|step| step.is_of_folder() && (step.from.is_none() || step.to.is_none()));
    let whole: HashSet<&Path> = whole.map(|step| &*step.path).collect();
    let outermost = |row: &Row<'a>| row.path.ancestors().filter(|folder| whole.contains(folder)).last();
    let mut folded = Vec::new();
    let mut rows = rows.into_iter().peekable();
    while let Some(first) = rows.next() {
        let folder = outermost(&first);
        let mut run = vec![first];
        while let Some(next) = rows.next_if(|next| folder.is_some() && outermost(next) == folder) {
            run.push(next);
        }
        match folder.filter(|_| run.len() > MOST_NAMED && run.iter().all(|row| row.verb == run[0].verb)) {
            Some(path) => {
                let Row { verb, name, remark, .. } = &run[0];
                let example = if remark.is_empty() { String::new() } else { format!(", such as {name}{remark}") };
                let remark = format!(" ({}{example})", counted(run.len(), "file"));
                folded.push(Row { path, verb, name: repository.name(path) + "/", remark, is_empty_folder: false });
            }
            None => folded.append(&mut run),
        }
    }
    folded
}

/// The paths under headings that say who changed them, then git's part, then what stays.
pub fn lines(repository: &Repository, plan: &Plan) -> Vec<String> {
    let mut groups: Vec<(Option<String>, Vec<String>)> = Vec::new();
    let mut rows = folded(rows(repository, plan), repository, plan);
    rows.sort_by_key(|row| plan.origins.get(row.path) != Some(&Origin::FileTool));
    for Row { path, verb, name, remark, .. } in rows {
        let heading = plan.origins.get(path).and_then(heading);
        let line = format!("{verb:<8}  {name}{remark}");
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, lines)) => lines.push(line),
            None => groups.push((heading, vec![line])),
        }
    }
    groups.push((Some("In git:".into()), plan.git_lines.clone()));
    let left = plan.left.iter().map(|(path, left)| {
        let verb = if is_missing(path, left) { "missing" } else { "leave" };
        format!("{verb:<8}  {} ({})", repository.name(path), left.reason)
    });
    groups.push((Some("Left as it is:".into()), left.collect()));
    groups.retain(|(_, lines)| !lines.is_empty());
    let indented = |lines: Vec<String>| lines.into_iter().map(|line| format!("  {line}"));
    groups.into_iter().flat_map(|(heading, lines)| heading.into_iter().chain(indented(lines))).collect()
}

fn is_missing(path: &Path, left: &Left) -> bool {
    left.is_failure && path.symlink_metadata().is_err()
}

fn heading(origin: &Origin) -> Option<String> {
    Some(match origin {
        Origin::FileTool => "Changed by a file tool:".into(),
        Origin::Call { title, .. } => format!("Changed while a command ran ({title}):"),
        Origin::Job { title } => format!("Changed while a background job ran ({title}):"),
        Origin::WholeTurn => "Changed during the turn, by anyone:".into(),
        Origin::Restore => return None,
    })
}

pub fn text(repository: &Repository, plan: &Plan, conversation: &str) -> String {
    let lines = lines(repository, plan);
    let files = if lines.is_empty() { "No changes to files are recorded for it.".into() } else { lines.join("\n") };
    format!("{conversation}\n\n{files}\n\n{}", cautions(plan))
}

pub fn cautions(plan: &Plan) -> String {
    let mut lines: Vec<_> = plan.gaps.iter().map(|why| gap(why)).collect();
    if plan.was_cut {
        lines.push("omp was stopped during a call. What changed after that is left alone.".into());
    }
    lines.push("Not seen: what programs changed unnamed, deep in ignored folders or outside this folder.".into());
    if plan.changes.iter().any(|step| step.from.is_some() && !step.is_of_folder()) {
        lines.push("Whatever this removes or overwrites is kept for 30 days.".into());
    }
    lines.join("\n")
}

fn gap(why: &str) -> String {
    format!("What commands changed is not all known, and stays: {why}.")
}

/// What a restore has done.
pub struct Report {
    pub text: String,
    /// Whether all that should have gone back has.
    pub is_whole: bool,
}

impl Report {
    pub(super) fn of(repository: &Repository, plan: &Plan, outcome: &Outcome) -> Self {
        let rows = rows(repository, plan).into_iter().filter(|row| !outcome.failures.contains_key(row.path));
        let done = rows.filter(|row| !row.is_empty_folder).count();
        let mut lines = vec![format!("{} changed.", counted(done, "file"))];
        if !plan.git_lines.is_empty() {
            lines.push("Git's state came back with them.".into());
        }
        let mut left: Vec<_> = outcome.failures.iter().chain(&plan.left).collect();
        left.sort_by_key(|(_, left)| !left.is_failure);
        let is_whole = plan.gaps.is_empty() && left.iter().all(|(_, left)| !left.is_failure);
        let left = left.iter().map(|(path, left)| {
            let lead = if is_missing(path, left) { "Could not bring back" } else { "Left" };
            format!("{lead} {}: {}.", repository.name(path), left.reason)
        });
        let bare = outcome.without_attributes.iter();
        let bare = bare.map(|(path, why)| format!("{} lacks its owner or an attribute: {why}.", repository.name(path)));
        lines.extend(abridged(left.chain(bare).collect()));
        lines.extend(plan.gaps.iter().map(|why| gap(why)));
        if plan.set_aside.exists() {
            lines.push(format!(
                "What it removed, overwrote or could not put back is in {} for 30 days.",
                repository.name(&plan.set_aside)
            ));
        }
        Self { text: lines.join("\n"), is_whole }
    }
}

pub fn abridged(mut lines: Vec<String>) -> Vec<String> {
    let more = lines.len().saturating_sub(MOST_NAMED);
    lines.truncate(MOST_NAMED);
    lines.extend((more > 0).then(|| format!("… and {more} more")));
    lines
}
