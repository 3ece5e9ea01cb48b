//! The state that a repository should get, keeping what others have done in it since.

use anyhow::{Result, bail, ensure};

use super::short;
use crate::workspace::changes::git::{GitState, Head, Index, Refs, differing};
use crate::workspace::changes::store::Objects;

#[derive(Clone, PartialEq)]
pub struct State {
    pub refs: Refs,
    pub index: Index,
}

impl State {
    pub fn load(state: GitState, objects: &Objects) -> Result<Self> {
        Ok(Self { refs: state.refs(objects)?, index: state.index(objects)? })
    }

    /// Makes the changes that lead from `base` to `target`. A part that is at its target already stays.
    pub fn shift(&mut self, base: &Self, target: &Self) -> Result<()> {
        let moves_head = base.refs.head != target.refs.head || base.refs.commit() != target.refs.commit();
        if moves_head || base.refs.operation != target.refs.operation {
            match (&self.refs.operation, &target.refs.operation) {
                (Some(under_way), _) => bail!("{under_way} is under way, which must be finished or aborted first"),
                (None, Some(ended)) => bail!("{ended} was under way, which git cannot take up again"),
                (None, None) => {}
            }
        }
        // What was staged is then part of somebody's commit, and taking it out would stage that commit's reversal.
        let is_committed_since = !moves_head && self.refs.commit() != base.refs.commit();
        if moves_head {
            let ends = [&base.refs, &target.refs];
            let is_known = ends.iter().any(|end| end.head == self.refs.head)
                && ends.iter().any(|end| end.commit() == self.refs.commit());
            ensure!(is_known, "HEAD has moved since");
            if let Head::Branch(name) = &target.refs.head {
                ensure!(
                    !self.refs.elsewhere.contains(name),
                    "branch {} is checked out in another worktree",
                    short(name)
                );
            }
            self.refs.head = target.refs.head.clone();
        }
        self.shift_branches(&base.refs, &target.refs)?;
        // A stash that was made stays, since it may hold what nothing else does.
        for stash in target.refs.stashes.iter().rev() {
            if !base.refs.stashes.contains(stash) && !self.refs.stashes.contains(stash) {
                self.refs.stashes.insert(0, stash.clone());
            }
        }
        for path in differing(&base.index, &target.index).into_iter().filter(|_| !is_committed_since) {
            // Otherwise somebody has staged it since.
            if self.index.get(path) == base.index.get(path) {
                match target.index.get(path) {
                    Some(entries) => self.index.insert(path.clone(), entries.clone()),
                    None => self.index.remove(path),
                };
            }
        }
        Ok(())
    }

    fn shift_branches(&mut self, base: &Refs, target: &Refs) -> Result<()> {
        for name in base.differing_branches(target) {
            let wanted = target.branches.get(name);
            if base.elsewhere.contains(name)
                || target.elsewhere.contains(name)
                || self.refs.branches.get(name) == wanted
            {
                continue;
            }
            ensure!(self.refs.branches.get(name) == base.branches.get(name), "branch {} has moved since", short(name));
            let head = Head::Branch(name.clone());
            let is_in_use = self.refs.elsewhere.contains(name) || (self.refs.head == head && target.head != head);
            ensure!(!is_in_use, "branch {} has been checked out since", short(name));
            match wanted {
                Some(commit) => self.refs.branches.insert(name.clone(), commit.clone()),
                None => self.refs.branches.remove(name),
            };
        }
        Ok(())
    }
}
