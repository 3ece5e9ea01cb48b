//! Output too long for the model, kept whole beside the journal and read as `artifact://N`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use parking_lot::{Mutex, MutexGuard};
use tempfile::TempDir;

use crate::base::{private, text};
use crate::interfaces::url::{Resource, UrlResolver};
use crate::secrets;

pub struct Artifacts(Mutex<Folder>);

struct Folder {
    path: PathBuf,
    /// Removes the folder of a session that is not saved.
    _temporary: Option<TempDir>,
    /// Found by listing the folder when the first artifact is made.
    next_id: Option<u64>,
}

impl Folder {
    fn beside(journal: Option<&Path>) -> Result<Self> {
        if let Some(journal) = journal {
            let is_usual = journal.extension().is_some_and(|extension| extension == "jsonl");
            let path = if is_usual { journal.with_extension("") } else { journal.with_added_extension("artifacts") };
            return Ok(Self { path, _temporary: None, next_id: None });
        }
        let folder = private::temporary_folder().context("Cannot create a temporary folder. Check TMPDIR")?;
        Ok(Self { path: folder.path().into(), _temporary: Some(folder), next_id: None })
    }

    fn list(&self) -> impl Iterator<Item = (u64, PathBuf)> {
        fs::read_dir(&self.path).into_iter().flatten().flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(".log")?.split('.').next()?.parse().ok()?;
            Some((id, entry.path()))
        })
    }
}

impl Artifacts {
    /// The folder is named after the journal and created with the first artifact. With no journal it is temporary.
    pub fn beside(journal: Option<&Path>) -> Result<Self> {
        Ok(Self(Mutex::new(Folder::beside(journal)?)))
    }

    /// Follows a session into its copy, taking along the artifacts that its history refers to.
    pub(super) fn copy_beside(&self, journal: Option<&Path>) -> Result<()> {
        let mut folder = self.folder();
        let copy = Folder::beside(journal)?;
        for (_, from) in folder.list() {
            let to = copy.path.join(from.file_name().expect("listed files have names"));
            private::create_folder(&copy.path)
                .and_then(|()| fs::hard_link(&from, &to).or_else(|_| fs::copy(&from, &to).map(drop)))
                .with_context(|| format!("Cannot copy {}", from.display()))?;
        }
        // Plans and agents' records. These can still change, so they are not linked.
        for entry in ignore::WalkBuilder::new(&folder.path).standard_filters(false).build().flatten() {
            let to = copy.path.join(entry.path().strip_prefix(&folder.path)?);
            if entry.path().is_file() && !to.exists() {
                private::create_folder(to.parent().unwrap_or(&to))
                    .and_then(|()| fs::copy(entry.path(), &to))
                    .with_context(|| format!("Cannot copy {}", entry.path().display()))?;
            }
        }
        *folder = copy;
        Ok(())
    }

    /// A new, empty artifact and its URL.
    pub fn create(&self, tool: &str) -> Result<(String, File)> {
        let mut folder = self.folder();
        let id = folder.next_id.unwrap_or_else(|| folder.list().map(|(id, _)| id + 1).max().unwrap_or(0));
        let path = folder.path.join(format!("{id}.{tool}.log"));
        let file = private::create_folder(&folder.path).and_then(|()| File::create_new(&path));
        folder.next_id = Some(id + 1);
        Ok((format!("artifact://{id}"), file.with_context(|| format!("Cannot create {}", path.display()))?))
    }

    /// The first `limit` bytes of a tool's text, and the artifact that holds the whole if there is more.
    pub async fn within_bounds(
        self: &Arc<Self>,
        tool: &'static str,
        mut whole: String,
        limit: usize,
    ) -> Result<String> {
        secrets::mask(&mut whole);
        if whole.len() <= limit {
            return Ok(whole);
        }
        let artifacts = self.clone();
        let spill = move || {
            let (url, mut file) = artifacts.create(tool)?;
            file.write_all(whole.as_bytes()).context("Cannot save the result")?;
            let start = text::head(&whole, limit);
            let start = &start[..start.rfind('\n').filter(|end| *end > limit / 2).unwrap_or(start.len())];
            let shown = start.lines().count();
            let all = whole.lines().count();
            Ok(format!("{start}\n[Cut at line {shown} of {all}. `grep` or `read` the whole in {url}]"))
        };
        tokio::task::spawn_blocking(spill).await?
    }

    pub fn path(&self) -> PathBuf {
        self.folder().path.clone()
    }

    /// Before anything is written into it, since `--session-dir` may name a place that others can read.
    pub fn create_folder(&self) -> Result<()> {
        let path = self.path();
        private::create_folder(&path).with_context(|| format!("Cannot create {}", path.display()))
    }

    /// The folder behind `local://`, for files of the model's that are no part of the workspace.
    pub fn local(&self) -> PathBuf {
        self.path().join("local")
    }

    /// `None` unless it is a `local://` URL. None leads out of that folder.
    pub fn local_path(&self, url: &str) -> Option<PathBuf> {
        let parts = Path::new(url.strip_prefix("local://")?).components();
        Some(self.local().join(parts.filter(|part| matches!(part, Component::Normal(_))).collect::<PathBuf>()))
    }

    pub fn local_url(&self, path: &Path) -> Option<String> {
        Some(format!("local://{}", path.strip_prefix(self.local()).ok()?.display()))
    }

    /// Saves a file for the user, which has no number.
    pub fn save_as(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder().path.join(name);
        self.create_folder()?;
        crate::base::files::replace(&path, text.as_bytes()).map(|()| path)
    }

    fn folder(&self) -> MutexGuard<'_, Folder> {
        self.0.lock()
    }
}

impl UrlResolver for Artifacts {
    fn scheme(&self) -> &str {
        "artifact"
    }

    fn resolve(&self, target: &str) -> Result<Resource> {
        let wanted = target.trim_end_matches('/').parse().ok();
        let folder = self.folder();
        let found = folder.list().find(|(id, _)| Some(*id) == wanted);
        found.map(|(_, path)| Resource::File(path)).ok_or_else(|| match folder.list().map(|(id, _)| id).max() {
            Some(last) => anyhow!("There is no artifact://{target}. This session's run from 0 to {last}."),
            None => anyhow!("There is no artifact://{target}. This session has no artifacts."),
        })
    }
}
