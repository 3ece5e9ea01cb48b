//! Changes that a look at the workspace does not find, and that the command or git gives away.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use gix_object::bstr::ByteSlice;

use crate::workspace::changes::git::{GitChange, differing};
use crate::workspace::changes::store::{
    Change, Difference, Reason, Repository, Uncopied, Version, changed_at, identity_of,
};

/// Follows what was moved out of the workspace or into an ignored folder, so that undo can move it back whole.
pub fn follow_moves(
    repository: &Repository,
    destinations: &[(PathBuf, PathBuf)],
    differences: &mut Vec<Difference>,
) -> Result<()> {
    if destinations.is_empty() {
        return Ok(());
    }
    let gone = differences.iter().filter(|it| it.change.to.is_none());
    let gone: BTreeMap<&Path, &Difference> = gone.map(|it| (&*it.change.path, it)).collect();
    let seen = differences.iter().filter(|it| it.change.to.is_some_and(|to| to.uncopied().is_none()));
    let seen: HashSet<&Path> = seen.map(|it| &*it.change.path).collect();
    let mut arrivals = BTreeMap::new();
    for (source, destination) in destinations {
        let is_there =
            |it: &&Difference| destination.symlink_metadata().is_ok_and(|now| identity_of(&now) == it.old_identity);
        if seen.contains(&**destination)
            || repository.is_private(destination)
            || !gone.get(&**source).is_some_and(is_there)
        {
            continue;
        }
        for (path, difference) in gone.range(&**source..).take_while(|(path, _)| path.starts_with(source)) {
            let place = destination.components().chain(path.strip_prefix(source)?.components()).collect::<PathBuf>();
            let Ok(now) = place.symlink_metadata() else { continue };
            let to = match difference.change.from.and_then(Version::uncopied) {
                Some(uncopied) => Some(Version::Uncopied(Uncopied::of(&now, uncopied.reason))),
                None => repository.copy(&place, &now, repository.largest_file)?,
            };
            arrivals.insert(place, to);
        }
    }
    differences.retain(|it| !arrivals.contains_key(&it.change.path));
    let arrival = |(path, to): (PathBuf, _)| Difference { change: Change::new(&path, None, to), old_identity: 0 };
    differences.extend(arrivals.into_iter().map(arrival));
    Ok(())
}

/// Git puts a branch's files in an ignored folder whatever is there, and nothing says whether anything was.
pub fn newly_tracked(repository: &Repository, path: &Path, since: SystemTime) -> Result<Option<Difference>> {
    let Some(now) = path.symlink_metadata().ok().filter(|now| changed_at(now) >= since) else { return Ok(None) };
    let from = Some(Version::Uncopied(Uncopied::unknown(Reason::Ignored)));
    let to = repository.copy(path, &now, repository.largest_file)?;
    Ok(Some(Difference { change: Change::new(path, from, to), old_identity: identity_of(&now) }))
}

/// The tracked files outside the workspace that have changed since then, in a repository around it.
pub fn outside(repository: &Repository, change: &GitChange, since: SystemTime) -> Result<Vec<Difference>> {
    let objects = &repository.objects;
    let Some(from) = change.from.filter(|_| !change.top.starts_with(&repository.root)) else { return Ok(Vec::new()) };
    let old = from.index(objects)?;
    let new = change.to.index(objects)?;
    let differing = differing(&old, &new);
    let mut found = Vec::new();
    for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
        let path = change.top.join(name.to_path_lossy());
        let now = path.symlink_metadata().ok();
        let is_touched = match &now {
            Some(now) => !now.is_dir() && changed_at(now) >= since,
            None => differing.contains(name) && last_change(&path) >= since,
        };
        if is_touched && !path.starts_with(&repository.root) {
            let from = Some(Version::Uncopied(Uncopied::unknown(Reason::Outside)));
            let old_identity = now.as_ref().map_or(0, identity_of);
            let to = now.map(|now| Version::Uncopied(Uncopied::of(&now, Reason::Outside)));
            found.push(Difference { change: Change::new(&path, from, to), old_identity });
        }
    }
    Ok(found)
}

/// For what has gone, that of the folder that held it.
pub fn last_change(path: &Path) -> SystemTime {
    let nearest = path.ancestors().find_map(|path| path.symlink_metadata().ok());
    nearest.map_or_else(SystemTime::now, |metadata| changed_at(&metadata))
}
