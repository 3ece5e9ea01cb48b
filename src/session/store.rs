//! Where a project's sessions are kept, and finding one again.

use std::fs;
#[cfg(unix)]
use std::fs::canonicalize;
use std::io::{BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
#[cfg(windows)]
use dunce::canonicalize;
use serde_json::Value;

use super::blobs::Blobs;
use super::record;
use crate::base::dirs::Dirs;
use crate::base::paths::fitting_name;
use crate::protocol::event::SessionHeader;

const HEADER_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct Store {
    pub(super) cwd: PathBuf,
    pub(super) home: PathBuf,
    pub(super) agent: PathBuf,
    /// Holds the agent folder of every profile.
    pub(super) profiles_root: PathBuf,
    /// Holds one folder a project.
    pub(super) root: PathBuf,
    pub(super) folder: PathBuf,
    /// A subagent's journal is named after it.
    file: Option<PathBuf>,
    pub(super) blobs: Blobs,
    /// False under `--no-session`: sessions can be read, and nothing is written.
    pub saves: bool,
    /// The terminal that the session was launched from, if it is not on our own standard input.
    pub terminal: Option<String>,
}

impl Store {
    /// `folder` replaces the project's own folder.
    pub fn new(dirs: &Dirs, folder: Option<PathBuf>, saves: bool) -> Self {
        let root = dirs.agent.join("sessions");
        let own = || root.join(name_for(&dirs.cwd, &dirs.home));
        let folder = folder.unwrap_or_else(own);
        Self {
            cwd: dirs.cwd.clone(),
            home: dirs.home.clone(),
            agent: dirs.agent.clone(),
            profiles_root: dirs.root(),
            root,
            folder,
            file: None,
            blobs: Blobs(dirs.agent.join("blobs")),
            saves,
            terminal: None,
        }
    }

    /// For another working directory. A folder that the user has named stays.
    pub fn moved_to(&self, dirs: &Dirs) -> Self {
        let named = (self.folder != self.root.join(name_for(&self.cwd, &self.home))).then(|| self.folder.clone());
        Self { terminal: self.terminal.clone(), ..Self::new(dirs, named, self.saves) }
    }

    pub fn of_child(&self, journal: PathBuf, cwd: &Path) -> Self {
        Self { cwd: cwd.into(), file: Some(journal), ..self.clone() }
    }

    pub(super) fn is_of_child(&self) -> bool {
        self.file.is_some()
    }

    pub(super) fn path_for(&self, header: &SessionHeader) -> Option<PathBuf> {
        let name = format!("{}_{}.jsonl", header.timestamp.replace([':', '.'], "-"), header.id);
        self.saves.then(|| self.file.clone().unwrap_or_else(|| self.folder.join(name)))
    }

    /// The project's journals, last written first.
    pub fn recent(&self) -> impl Iterator<Item = PathBuf> {
        let mut paths: Vec<_> = journals_in(&self.folder).collect();
        let written =
            |path: &Path| fs::metadata(path).and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH);
        paths.sort_by_cached_key(|path| std::cmp::Reverse((written(path), path.clone())));
        paths.into_iter().filter(|path| began_in(path).is_none_or(|cwd| !self.is_namesake(&cwd)))
    }

    /// Whether `cwd` is another project whose sessions share our folder, as those of `shop-api` and `shop/api` do.
    pub(super) fn is_namesake(&self, cwd: &Path) -> bool {
        cwd != self.cwd && real(cwd) != real(&self.cwd) && name_for(cwd, &self.home) == name_for(&self.cwd, &self.home)
    }

    /// The journals of every project.
    pub(super) fn everywhere(&self) -> impl Iterator<Item = PathBuf> {
        let projects = fs::read_dir(&self.root).into_iter().flatten().flatten().map(|project| project.path());
        projects.filter(|folder| *folder != self.folder).chain([self.folder.clone()]).flat_map(|it| journals_in(&it))
    }

    /// Takes a path, or the start of an id or of a file name. This project's sessions come before others'.
    pub fn find(&self, wanted: &str, dirs: &Dirs) -> Result<PathBuf> {
        if wanted.contains(std::path::is_separator) || (wanted.ends_with(".jsonl") && dirs.resolve(wanted).exists()) {
            return Ok(dirs.resolve(wanted));
        }
        let prefix = wanted.trim().to_lowercase();
        let matches = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            name.starts_with(&prefix) || name.split_once('_').is_some_and(|(_, id)| id.starts_with(&prefix))
        };
        let mut found: Vec<_> = journals_in(&self.folder).filter(matches).collect();
        if found.is_empty() {
            found = self.everywhere().filter(matches).collect();
        }
        found.sort();
        match &found[..] {
            [path] => Ok(path.clone()),
            [] => bail!(
                "No session matches `{wanted}`. Give the start of an id from {}, or a path",
                self.folder.display()
            ),
            many => {
                let names: Vec<_> = many.iter().take(10).map(|path| dirs.shorten(path)).collect();
                bail!("{} sessions match `{wanted}`. Give more of the id:\n{}", many.len(), names.join("\n"))
            }
        }
    }
}

fn journals_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"))
}

/// The header is a journal's first line, or follows its title.
pub(super) fn header_of(journal: &Path) -> Option<Value> {
    let lines = BufReader::new(record::open(journal).ok()?.take(HEADER_BYTES)).split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| record::decode(&line)).take(2).find(|record: &Value| record["type"] == "session")
}

/// The session's id, which is in the name of its journal.
pub fn id_of(journal: &Path) -> Option<String> {
    Some(journal.file_stem()?.to_str()?.split_once('_')?.1.into())
}

pub fn began_in(journal: &Path) -> Option<PathBuf> {
    Some(header_of(journal)?["cwd"].as_str()?.into())
}

/// On Windows the standard form starts with `\\?\`, and no name can hold a `?`.
fn real(path: &Path) -> PathBuf {
    canonicalize(path).unwrap_or_else(|_| path.into())
}

fn name_for(cwd: &Path, home: &Path) -> String {
    folder_name(&real(cwd), &real(home), &real(&std::env::temp_dir()))
}

fn folder_name(cwd: &Path, home: &Path, temp: &Path) -> String {
    let flat = |path: &Path| {
        let names = path.components().filter(|part| *part != Component::RootDir);
        let names: Vec<_> = names.map(|part| part.as_os_str().to_string_lossy()).collect();
        names.join("-").replace(['\\', ':'], "-")
    };
    fitting_name(match (cwd.strip_prefix(home), cwd.strip_prefix(temp)) {
        (Ok(inside), _) => format!("-{}", flat(inside)),
        (_, Ok(inside)) if inside.as_os_str().is_empty() => "-tmp".into(),
        (_, Ok(inside)) => format!("-tmp-{}", flat(inside)),
        _ => format!("--{}--", flat(cwd)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_are_named_as_omp_names_them() {
        let name = |cwd: &str| folder_name(Path::new(cwd), Path::new("/home/a"), Path::new("/tmp"));
        assert_eq!(
            ["/home/a", "/home/a/work/x.y", "/tmp/b/c", "/srv/site", "/home/ab"].map(name),
            ["-", "-work-x.y", "-tmp-b-c", "--srv-site--", "--home-ab--"]
        );
    }
}
