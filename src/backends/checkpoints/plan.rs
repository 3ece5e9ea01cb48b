//! Working out how to take changes back, or make them again, without harm to what has happened since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gix_object::Kind;
use similar::TextMerge;

use super::changes::is_folder;
use super::{Change, Record, Repository, Version};
use crate::base::spelling::Spelling;

const CHANGED: &str = "it has changed since";
/// Merging takes time by the square of the lines that differ.
const MOST_MERGED_LINES: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Back,
    Forward,
}

#[derive(Default)]
pub struct Plan {
    /// From what is on disk now. A folder comes before what is in it.
    pub steps: Vec<Change>,
    /// The paths that keep later changes too.
    pub merged: BTreeSet<PathBuf>,
    /// What stays as it is, with the reason.
    pub left: BTreeMap<PathBuf, String>,
    pub was_cut: bool,
    pub(super) flips: Vec<(String, bool)>,
}

impl Plan {
    /// Even with no file to change, its turns must be marked as taken back.
    pub fn is_needed(&self) -> bool {
        !self.flips.is_empty()
    }
}

type Steps = BTreeMap<PathBuf, Change>;
type Left = BTreeMap<PathBuf, String>;

impl Repository {
    /// For the records in the order given. It changes nothing in the workspace.
    pub fn plan(&self, records: &[(Record, Direction)]) -> Result<Plan> {
        let (mut plan, mut steps, mut uncovered) = (Plan::default(), Steps::new(), Vec::new());
        let spelling = Spelling::below(&self.root);
        let _held = (!records.is_empty()).then(|| self.hold()).transpose()?;
        for (record, direction) in records {
            record.check()?;
            let (changes, is_back) = (self.changes(record)?, *direction == Direction::Back);
            plan.was_cut |= record.was_cut;
            plan.flips.push((record.id.clone(), is_back));
            plan.flips.extend(record.flips.iter().map(|(id, is_undone)| (id.clone(), *is_undone != is_back)));
            uncovered.extend(changes.uncovered);
            for Change { path, from, to } in changes.covered {
                let (base, wanted) = if is_back { (to, from) } else { (from, to) };
                if !plan.left.contains_key(&path)
                    && let Err(reason) = self.step(&path, base, wanted, &mut steps, &mut plan.merged, &spelling)
                {
                    // What other turns did to it is still taken back: one of them may have moved it away.
                    let is_partly_done = steps.get(&path).is_some_and(|step| step.from != step.to);
                    let extent = if is_partly_done { ", so it is restored only in part" } else { "" };
                    plan.left.insert(path, format!("{reason:#}{extent}"));
                }
            }
        }
        steps.retain(|_, step| step.from != step.to);
        self.drop_impossible(&mut steps, &mut plan.left, &spelling);
        plan.left.extend(uncovered.into_iter().filter(|(path, _)| !steps.contains_key(path)));
        Ok(Plan { steps: steps.into_values().collect(), ..plan })
    }

    fn step(
        &self,
        path: &Path,
        base: Option<Version>,
        wanted: Option<Version>,
        steps: &mut Steps,
        merged: &mut BTreeSet<PathBuf>,
        spelling: &Spelling,
    ) -> Result<()> {
        if !steps.contains_key(path) {
            let now = self.version_of(path, spelling)?;
            steps.insert(path.into(), Change { path: path.into(), from: now, to: now });
        }
        let step = steps.get_mut(path).expect("it has just been added");
        step.to = match (base, step.to, wanted) {
            (_, now, _) if now == base || now == wanted => wanted,
            (Some(Version::File { .. }), Some(Version::File { .. }), Some(Version::File { .. })) => {
                merged.insert(path.into());
                Some(self.merge([base, step.to, wanted])?)
            }
            // A folder stays for its contents, and keeps a mode that it was given since.
            (_, now, _) if is_folder(now) && is_folder(wanted) => now,
            (_, now, _) if is_folder(now) && is_folder(base) => wanted,
            // A restore was cut off between removing the one kind and making the other.
            (Some(_), None, Some(_)) if is_folder(base) != is_folder(wanted) => wanted,
            (_, None, _) => bail!("it has been deleted since"),
            _ => bail!(CHANGED),
        };
        Ok(())
    }

    fn merge(&self, versions: [Option<Version>; 3]) -> Result<Version> {
        let [
            Some(Version::File { mode: base_mode, blob: base }),
            Some(Version::File { mode, blob: now }),
            Some(Version::File { mode: wanted_mode, blob: wanted }),
        ] = versions
        else {
            bail!(CHANGED)
        };
        let mode = if mode == base_mode { wanted_mode } else { mode };
        if now == base || now == wanted || base == wanted {
            return Ok(Version::File { mode, blob: if base == wanted { now } else { wanted } });
        }
        let text = |blob| {
            let text = String::from_utf8(self.objects.get(blob)?).ok();
            text.filter(|text| !text.contains('\0') && text.lines().count() <= MOST_MERGED_LINES).context(CHANGED)
        };
        let (base, now, wanted) = (text(base)?, text(now)?, text(wanted)?);
        let merge = TextMerge::from_lines(&base, &now, &wanted);
        ensure!(!merge.is_conflicted(), "the same lines have changed since");
        Ok(Version::File { mode, blob: self.objects.put(Kind::Blob, merge.to_string().as_bytes())? })
    }

    fn drop_impossible(&self, steps: &mut Steps, left: &mut Left, spelling: &Spelling) {
        weed(paths_of(steps), steps, left, |step, _| self.content(step.to).map(drop));
        weed(paths_of(steps).into_iter().rev(), steps, left, check_emptied);
        self.respect_spellings(steps, left, spelling);
        weed(paths_of(steps), steps, left, check_reachable);
    }

    /// Nothing is made whose place another spelling keeps. What was to go in such a folder goes in the one that stays.
    fn respect_spellings(&self, steps: &mut Steps, left: &mut Left, spelling: &Spelling) {
        let mut unchecked = paths_of(steps);
        while let Some(path) = unchecked.pop_first() {
            let goes = |other: &Path| steps.get(other).is_some_and(|other| other.to.is_none());
            let Some(Err(reason)) = steps.get(&path).map(|step| self.check_vacant(step, goes, spelling)) else {
                continue;
            };
            let inside = steps.range(path.clone()..).map_while(|(it, _)| it.strip_prefix(&path).ok());
            for rest in Vec::from_iter(inside.skip(1).map(PathBuf::from)) {
                let (to, place) =
                    (steps.remove(&path.join(&rest)).and_then(|step| step.to), spelling.of(&path).join(rest));
                if !left.contains_key(&place) {
                    unchecked.insert(place.clone());
                    steps.entry(place.clone()).or_insert(Change { path: place, from: None, to }).to = to;
                }
            }
            steps.remove(&path);
            left.insert(path, format!("{reason:#}"));
        }
        steps.retain(|_, step| step.from != step.to);
    }

    /// Where letter case is ignored, making `foo` would overwrite a `Foo` that stays.
    pub(super) fn check_vacant(&self, step: &Change, goes: impl Fn(&Path) -> bool, spelling: &Spelling) -> Result<()> {
        let listed = spelling.of(&step.path);
        let is_vacant = step.to.is_none() || listed == step.path || goes(&listed) || listed.symlink_metadata().is_err();
        ensure!(is_vacant, "{} has its place", self.name(&listed));
        Ok(())
    }
}

fn paths_of(steps: &Steps) -> BTreeSet<PathBuf> {
    steps.keys().cloned().collect()
}

fn weed(
    paths: impl IntoIterator<Item = PathBuf>,
    steps: &mut Steps,
    left: &mut Left,
    check: impl Fn(&Change, &Steps) -> Result<()>,
) {
    for path in paths {
        if let Some(Err(reason)) = steps.get(&path).map(|step| check(step, steps)) {
            steps.remove(&path);
            left.insert(path, format!("{reason:#}"));
        }
    }
}

fn check_emptied(step: &Change, steps: &Steps) -> Result<()> {
    if is_folder(step.from) && !is_folder(step.to) {
        let is_removed = |entry: fs::DirEntry| steps.get(&entry.path()).is_some_and(|step| step.to.is_none());
        ensure!(fs::read_dir(&step.path)?.flatten().all(is_removed), "it holds other files");
    }
    Ok(())
}

/// Writing through a link would change something else.
fn check_reachable(step: &Change, steps: &Steps) -> Result<()> {
    let is_in_the_way = |folder: &Path| match steps.get(folder) {
        Some(step) => !is_folder(step.to),
        None => fs::symlink_metadata(folder).is_ok_and(|found| !found.is_dir()),
    };
    let blocked = step.to.is_some() && step.path.ancestors().skip(1).any(is_in_the_way);
    ensure!(!blocked, "its folder has been replaced since");
    Ok(())
}
