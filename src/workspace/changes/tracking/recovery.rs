//! Closing the record of a turn that omp did not survive. The call that was running gets what changed until omp's last
//! sign of life, which the files' own times show. What changed later is someone else's.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::mirror::Mirror;
use super::moves::{self, Clues};
use super::named::Named;
use super::pulse::BEAT;
use super::unwatched::{self, last_change};
use crate::workspace::changes::git::{Git, GitChange};
use crate::workspace::changes::store::{
    Change, Difference, Entry, Origin, Owner, Reason, Record, Repository, Source, Step, UNSETTLED, Uncopied,
    Unfinished, Version, is_folder, is_like,
};

/// A file tool gives no sign of life while it writes, which may take this long.
const LONGEST_WRITE: Duration = Duration::from_secs(2);

impl Repository {
    /// A turn that omp did not survive is closed first.
    pub fn record(self: &Arc<Self>, id: &str) -> Result<Record> {
        let mut record = self.read_record(id)?;
        let Some(unfinished) = record.unfinished.take() else { return Ok(record) };
        ensure!(!self.is_live(id), "it is still under way in another omp");
        let _held = self.hold()?;
        if let Some(owner) = &unfinished.running {
            record.was_cut = true;
            match self.last_step(owner, &unfinished) {
                Ok(step) => record.steps.push(step),
                Err(error) => _ = record.gaps.insert(format!("{error:#}")),
            }
        }
        self.save(&record)?;
        Ok(record)
    }

    fn last_step(self: &Arc<Self>, owner: &Owner, unfinished: &Unfinished) -> Result<Step> {
        let is_exact = owner.origin == Origin::FileTool;
        let alive = if is_exact { unfinished.alive + LONGEST_WRITE } else { unfinished.alive };
        let named = Named::from_changes(owner.named.clone(), is_exact || owner.origin == Origin::WholeTurn);
        let mut differences = named.differences(self)?;
        let mut git = Vec::new();
        if !is_exact {
            let in_workspace = self.changed_since_last_look(unfinished)?.into_iter();
            differences.extend(in_workspace.filter(|difference| !named.contains(&difference.change.path)));
            git = self.git_changed(owner, unfinished)?;
            for change in &git {
                let outside = unwatched::outside(self, change, owner.began)?.into_iter();
                differences.extend(outside.filter(|difference| !named.contains(&difference.change.path)));
            }
        }
        if owner.origin == Origin::WholeTurn {
            // Format 1 has no attributes, and cannot recognise what it did not copy.
            let is_unknown = |change: &Change| change.to.is_some() && change.from.and_then(Version::uncopied).is_some();
            differences.retain(|Difference { change, .. }| !is_like(change.from, change.to) && !is_unknown(change));
        }
        let was_touched = |path: &Path| path.ancestors().any(|path| unfinished.touched.contains(path));
        differences.retain_mut(|Difference { change, .. }| {
            if last_change(&change.path) <= alive || (change.to.is_none() && was_touched(&change.path)) {
                return true;
            }
            // Both changed it, and what the call left is not known. So undo will leave it, and name it.
            let is_shared = unfinished.touched.contains(&change.path) && !is_folder(change.to);
            change.to = Some(Version::Uncopied(Uncopied::unknown(Reason::NoRoom)));
            is_shared
        });
        let clues = Clues::of(owner.began);
        let mut changes = moves::trace(differences, &clues, |_, _| false);
        // Moving a folder leaves the times of its files alone, so only its own shows that they came later.
        let came_later = |path: &Path| {
            let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != self.root);
            folders.any(|folder| last_change(folder) > alive)
        };
        changes.retain(|change| change.source != Some(Source::Unknown) || !came_later(&change.path));
        Ok(Step { origin: owner.origin.clone(), changes, git })
    }

    fn changed_since_last_look(self: &Arc<Self>, unfinished: &Unfinished) -> Result<Vec<Difference>> {
        let Some(base) = unfinished.base else { return Ok(Vec::new()) };
        let mut mirror = Mirror::new(self.clone(), Some(Entry::of_root(base, UNSETTLED)), false);
        let mut since_base = BTreeMap::new();
        for difference in mirror.refresh(true)?.differences {
            if difference.change.path != self.root {
                let to = difference.change.to;
                since_base.entry(difference.change.path.clone()).or_insert(difference).change.to = to;
            }
        }
        for seen in &unfinished.seen {
            let unchanged = || Difference { change: Change::new(&seen.path, None, seen.from), old_identity: 0 };
            since_base.entry(seen.path.clone()).or_insert_with(unchanged).change.from = seen.to;
        }
        Ok(since_base.into_values().filter(|it| it.change.from != it.change.to).collect())
    }

    fn git_changed(&self, owner: &Owner, unfinished: &Unfinished) -> Result<Vec<GitChange>> {
        // Git's own files are not watched, so they may have changed between two beats.
        let alive = unfinished.alive + BEAT;
        let mut changes = Vec::new();
        for view in &unfinished.git {
            let git = Git(&view.top);
            let Some(from) = view.state.filter(|_| git.identity() == Some(view.identity)) else { continue };
            let Some(to) = git.state(&self.objects)?.filter(|now| *now != from) else { continue };
            let stamp = git.stamp();
            let mut change =
                GitChange { top: view.top.clone(), identity: view.identity, from: Some(from), to, obstacle: None };
            if to.refs == from.refs {
                changes.extend((stamp.index_changed <= alive).then_some(change));
            } else if stamp.refs_changed <= alive {
                changes.push(change);
            } else if git
                .moves_of_head()
                .iter()
                .any(|time| (owner.began - Duration::from_secs(1)..alive).contains(time))
            {
                change.obstacle = Some("HEAD may have moved both before omp was stopped and after".into());
                changes.push(change);
            }
        }
        Ok(changes)
    }
}
