//! Planning for what has no copy: large files, ignored folders and repositories. Such a thing can only be moved, so a
//! step that wants one needs another step that gives it up, unless it was rescued from the command that destroyed it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Left;
use super::draft::{Draft, is_output};
use crate::workspace::changes::git;
use crate::workspace::changes::store::{Change, Reason, Uncopied, Version, is_folder, is_on_same_disk};

const IN_ONE_PIECE: &str = "it is a git repository, and not all of it can go back";

impl Draft<'_> {
    pub fn drop_unpaired(&mut self, removable: &HashSet<u64>, set_aside: &Path) {
        let given_up = self.uncopied(|step| step.from);
        for (path, wanted) in self.uncopied_steps(|step| step.to) {
            let source = given_up.get(&wanted.identity).filter(|(_, given)| *given == wanted);
            let is_free_to_move = source.is_some_and(|(source, _)| !self.has_steps_below(source));
            let is_rescued = self.rescued.place_of(wanted).is_some();
            if !is_free_to_move && !is_rescued && self.repository.staging_place(wanted).symlink_metadata().is_err() {
                let step = &self.steps[&path];
                self.leftovers.push(Change::new(&path, step.to, step.from));
                self.leave(
                    &path,
                    Left { reason: format!("there is no copy: {}", wanted.reason.describe()), is_failure: true },
                );
            }
        }
        let wanted = self.uncopied(|step| step.to);
        for (path, given) in self.uncopied_steps(|step| step.from) {
            if wanted.contains_key(&given.identity) {
                continue;
            }
            let is_replaced = self.steps[&path].to.is_some();
            let can_be_moved = is_on_same_disk(&path, set_aside);
            let can_go = match given.reason {
                Reason::Git => removable.contains(&given.identity) && can_be_moved,
                Reason::Unreadable if given.is_folder => is_folder(self.steps[&path].to),
                _ if given.is_folder || given.reason == Reason::Special => false,
                _ => is_replaced || (can_be_moved && !is_output(given)),
            };
            if !can_go {
                let is_failure = is_replaced || !is_output(given);
                self.leave(&path, Left { reason: given.reason.describe().into(), is_failure });
            }
        }
    }

    /// What goes and is wanted nowhere is moved to the folder of things set aside, whence a redo can fetch it.
    pub fn send_aside(&mut self, set_aside: &Path) {
        let wanted = self.uncopied(|step| step.to);
        for (path, given) in self.uncopied_steps(|step| step.from) {
            let stays = given.is_folder && given.reason == Reason::Unreadable;
            if !stays && !wanted.contains_key(&given.identity) && is_on_same_disk(&path, set_aside) {
                let place = self.repository.place_aside(set_aside, &path);
                self.steps.insert(place.clone(), Change::new(&place, None, Some(Version::Uncopied(given))));
            }
        }
    }

    /// A repository's `.git` and its files go together, or the next attempt leaves them all.
    pub fn keep_repositories_whole(&mut self) {
        let is_git = |path: &&PathBuf| path.ends_with(git::FOLDER) && path.symlink_metadata().is_ok();
        let going = self.steps.iter().filter(|(_, step)| step.to.is_none()).map(|(path, _)| path);
        let staying = self.left.iter().filter(|(_, left)| left.is_failure).map(|(path, _)| path);
        let mut split = Vec::new();
        for folder in going.chain(staying).chain(self.moved_repositories.keys()).filter(is_git) {
            let Some(top) = folder.parent().filter(|top| *top != self.repository.root) else { continue };
            let earlier = self.moved_repositories.get(folder).and_then(|earlier| earlier.parent());
            let mut inside = self.left.range(top.to_owned()..).take_while(|(path, _)| path.starts_with(top));
            let is_whole = self.steps.contains_key(folder)
                && !inside
                    .any(|(path, left)| earlier.is_some() || left.is_failure || self.holds.pinned.contains_key(path));
            if !is_whole {
                split.extend([Some(top), earlier].into_iter().flatten().map(PathBuf::from));
            }
        }
        for top in split {
            self.next.pinned.entry(top).or_insert(Left { reason: IN_ONE_PIECE.into(), is_failure: true });
        }
    }

    fn uncopied_steps(&self, side: impl Fn(&Change) -> Option<Version>) -> Vec<(PathBuf, Uncopied)> {
        self.steps.values().filter_map(|step| Some((step.path.clone(), side(step)?.uncopied()?))).collect()
    }

    /// By identity.
    fn uncopied(&self, side: impl Fn(&Change) -> Option<Version>) -> HashMap<u64, (PathBuf, Uncopied)> {
        self.uncopied_steps(side).into_iter().map(|(path, uncopied)| (uncopied.identity, (path, uncopied))).collect()
    }

    fn has_steps_below(&self, folder: &Path) -> bool {
        self.steps.range(folder.to_owned()..).nth(1).is_some_and(|(next, _)| next.starts_with(folder))
    }
}
