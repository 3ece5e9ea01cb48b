//! Keeping what a restore removes or overwrites, as plain files that the user can copy back.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};

use super::Plan;
use super::apply::link;
use crate::base::private;
use crate::workspace::changes::store::{Repository, Uncopied, Version, has_other_names, link_or_copy};

/// Holds files from outside the workspace, under their whole paths.
const OUTSIDE: &str = "_outside";
/// With a number, holds the earlier versions of files that could not be restored.
const EARLIER: &str = "_earlier";

impl Repository {
    /// It is created only once there is something to put in it.
    pub(super) fn new_set_aside_folder(&self) -> PathBuf {
        let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d-%H%M%S").to_string();
        let names = (1..).map(|number| if number == 1 { now.clone() } else { format!("{now}-{number}") });
        let mut folders = names.map(|name| self.set_aside_folder().join(name));
        folders.find(|folder| !folder.exists()).expect("the numbers do not run out")
    }

    pub fn is_set_aside(&self, path: &Path) -> bool {
        path.starts_with(self.set_aside_folder())
    }

    pub(in crate::workspace::changes) fn place_aside(&self, folder: &Path, path: &Path) -> PathBuf {
        match path.strip_prefix(&self.root) {
            Ok(inside) => folder.join(inside),
            Err(_) => {
                let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
                folder.join(OUTSIDE).join(PathBuf::from_iter(names))
            }
        }
    }

    /// Where something without a copy waits between leaving one path and taking another.
    pub(super) fn staging_place(&self, uncopied: Uncopied) -> PathBuf {
        self.root.join(format!(".omp-restore-{:x}", uncopied.identity))
    }

    pub(super) fn set_files_aside(&self, plan: &Plan) -> Result<()> {
        let moving = plan.moving();
        for step in &plan.changes {
            let is_moved = step.from.and_then(Version::uncopied).is_some_and(|it| moving.contains(&it.identity));
            if is_moved || step.from.is_none() || step.path.symlink_metadata().is_ok_and(|it| it.is_dir()) {
                continue;
            }
            let place = self.place_aside(&plan.set_aside, &step.path);
            match keep(&step.path, &place, step.to.is_none()) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                kept => kept.with_context(|| {
                    format!("cannot keep a copy of {} in {}", self.name(&step.path), plan.set_aside.display())
                })?,
            }
        }
        for (path, version) in &plan.unrestored {
            if let Some(rescued) = version.uncopied().and_then(|file| plan.rescued.place_of(file)) {
                link_or_copy(rescued, &self.place_for_earlier(plan, path)?)?;
            // Its copy may have been pruned, which the plan says.
            } else if let (Version::File { .. }, Ok(content)) = (version, self.content(Some(*version))) {
                fs::write(self.place_for_earlier(plan, path)?, content)?;
            }
        }
        Ok(())
    }

    /// A free one, whose folder is there.
    fn place_for_earlier(&self, plan: &Plan, path: &Path) -> io::Result<PathBuf> {
        let folders = (1..).map(|number| plan.set_aside.join(format!("{EARLIER}-{number}")));
        let is_free =
            |place: &PathBuf| place.metadata().is_err_and(|error| error.kind() != io::ErrorKind::NotADirectory);
        let place = folders.map(|folder| self.place_aside(&folder, path)).find(is_free);
        let place = place.expect("the numbers do not run out");
        private::create_folder(place.parent().unwrap_or(&place))?;
        Ok(place)
    }
}

fn keep(path: &Path, place: &Path, is_removed: bool) -> io::Result<()> {
    let metadata = path.symlink_metadata()?;
    private::create_folder(place.parent().unwrap_or(place))?;
    if metadata.is_symlink() {
        return link(&fs::read_link(path)?, place);
    }
    // A second name takes no time or room. But a file that stays, or has other names, could go on changing.
    if is_removed && !has_other_names(&metadata) && fs::hard_link(path, place).is_ok() {
        return Ok(());
    }
    fs::copy(path, place).map(drop)
}
