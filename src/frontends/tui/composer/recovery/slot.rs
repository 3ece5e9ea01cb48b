//! One omp's unsent input on disk: a private folder, which that omp holds locked for as long as it runs.
//!
//! `draft.json` is replaced whole with each change. A paste, an image or a queued message is written once, to a file
//! of its own, so that typing beside a large one costs little.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::dirs::Dirs;
use crate::base::lock::Lock;
use crate::base::paths::real_path;
use crate::base::{files, private};
use crate::conversation::message::Input;
use crate::frontends::tui::composer::chips::{Chip, Content, Segment};

const INDEX: &str = "draft.json";
const LOCK: &str = "lock";
/// A slot without an index may be one that another omp is just creating, unless it is older than this.
const CREATION_TIME: Duration = Duration::from_hours(1);

/// The content of `draft.json`. Files are given by their numbers.
#[derive(Serialize, Deserialize)]
struct Index {
    queued: Vec<usize>,
    draft: Vec<StoredSegment>,
    #[serde(default, rename = "sessionId")]
    session_id: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum StoredSegment {
    Typed(String),
    Chip { label: String, file: usize },
}

/// What one numbered file holds. Two are the same if they are one allocation.
#[derive(Clone)]
enum Attachment {
    Queued(Arc<Input>),
    Chip(Arc<Content>),
}

impl Attachment {
    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Queued(one), Self::Queued(other)) => Arc::ptr_eq(one, other),
            (Self::Chip(one), Self::Chip(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

pub struct Slot {
    path: PathBuf,
    lock: File,
    written: Vec<(usize, Attachment)>,
    next_number: usize,
}

/// The folder that holds the slots of the working directory.
pub fn folder_for(dirs: &Dirs) -> PathBuf {
    let hash = Sha256::digest(real_path(&dirs.cwd).as_os_str().as_encoded_bytes());
    dirs.agent.join("drafts").join(&format!("{hash:x}")[..32])
}

impl Slot {
    pub fn create_in(folder: &Path) -> io::Result<Self> {
        // These ids sort by time.
        let path = folder.join(uuid::Uuid::now_v7().to_string());
        let lock = create_locked(&path)?;
        Ok(Self { path, lock, written: Vec::new(), next_number: 0 })
    }

    /// The slots that hold a draft and that no running omp has, newest first. Each is taken as it is reached.
    pub fn abandoned_in(folder: &Path) -> impl Iterator<Item = Self> + use<> {
        let mut paths: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        paths.sort();
        paths.into_iter().rev().filter_map(Self::take_abandoned)
    }

    /// Removes the slot if its omp was killed before it held anything.
    fn take_abandoned(path: PathBuf) -> Option<Self> {
        let has_draft = |slot: &Path| fs::metadata(slot.join(INDEX)).is_ok_and(|index| index.len() > 0);
        let age = fs::metadata(&path).ok()?.modified().ok().and_then(|time| time.elapsed().ok());
        if !has_draft(&path) && age.is_none_or(|age| age < CREATION_TIME) {
            return None;
        }
        let lock = open_lock(&path).ok().filter(|lock| Lock::Exclusive.take(lock))?;
        let slot = Self { path, lock, written: Vec::new(), next_number: 0 };
        // Its owner may also have sent the draft and let go in the meantime.
        if !has_draft(&slot.path) {
            slot.remove();
            return None;
        }
        Some(slot)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The only session that it may come back to.
    pub fn session_id(&self) -> Option<String> {
        read_json::<Index>(&self.path.join(INDEX)).ok()?.session_id
    }

    /// The queued messages and the draft.
    pub fn read(&self) -> Result<(Vec<Arc<Input>>, Vec<Segment>)> {
        let index: Index = read_json(&self.path.join(INDEX))?;
        let mut queued = Vec::new();
        for file in index.queued {
            queued.push(read_json(&self.numbered(file))?);
        }
        let mut draft = Vec::new();
        for segment in index.draft {
            draft.push(match segment {
                StoredSegment::Typed(text) => Segment::Typed(text),
                StoredSegment::Chip { label, file } => {
                    Segment::Chip(Chip { label, content: read_json(&self.numbered(file))? })
                }
            });
        }
        Ok((queued, draft))
    }

    /// A kill at any moment leaves either the earlier draft or this one.
    pub fn write(&mut self, queued: &[Arc<Input>], draft: &[Segment], session_id: Option<String>) -> io::Result<()> {
        if !self.path.join(LOCK).exists() {
            // Somebody has cleared the folder out.
            self.lock = create_locked(&self.path)?;
            self.written.clear();
        }
        let mut index = Index { queued: Vec::new(), draft: Vec::new(), session_id };
        for input in queued {
            index.queued.push(self.attach(Attachment::Queued(input.clone()))?);
        }
        let mut in_use = index.queued.clone();
        for segment in draft {
            index.draft.push(match segment {
                Segment::Typed(text) => StoredSegment::Typed(text.clone()),
                Segment::Chip(chip) => {
                    let file = self.attach(Attachment::Chip(chip.content.clone()))?;
                    in_use.push(file);
                    StoredSegment::Chip { label: chip.label.clone(), file }
                }
            });
        }
        write_json(&self.path.join(INDEX), &index)?;
        let unused: Vec<_> = self.written.extract_if(.., |(number, _)| !in_use.contains(number)).collect();
        for (number, _) in unused {
            // It goes with the slot at the latest.
            let _ = fs::remove_file(self.numbered(number));
        }
        Ok(())
    }

    /// After this nothing in the slot comes back.
    pub fn empty(&self) -> io::Result<()> {
        match fs::remove_file(self.path.join(INDEX)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }

    /// What cannot be removed now is removed by a later start.
    pub fn remove(self) {
        drop(self.lock);
        let _ = fs::remove_dir_all(&self.path);
    }

    /// The number of the file that holds it.
    fn attach(&mut self, attachment: Attachment) -> io::Result<usize> {
        if let Some((number, _)) = self.written.iter().find(|(_, written)| written.is(&attachment)) {
            return Ok(*number);
        }
        let number = self.next_number;
        match &attachment {
            Attachment::Queued(input) => write_json(&self.numbered(number), input)?,
            Attachment::Chip(content) => write_json(&self.numbered(number), content)?,
        }
        self.next_number += 1;
        self.written.push((number, attachment));
        Ok(number)
    }

    fn numbered(&self, number: usize) -> PathBuf {
        self.path.join(format!("{number}.json"))
    }
}

fn create_locked(slot: &Path) -> io::Result<File> {
    private::create_folder(slot)?;
    let lock = open_lock(slot)?;
    Lock::Exclusive.take(&lock);
    Ok(lock)
}

fn open_lock(slot: &Path) -> io::Result<File> {
    private::file_options().write(true).create(true).truncate(false).open(slot.join(LOCK))
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = files::read_bytes(path, u64::MAX)?.with_context(|| format!("{} is missing", path.display()))?;
    serde_json::from_slice(&bytes).with_context(|| format!("{} is damaged", path.display()))
}

fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let mut staged = tempfile::NamedTempFile::new_in(path.parent().expect("it is in a slot"))?;
    let mut writer = BufWriter::new(staged.as_file_mut());
    serde_json::to_writer(&mut writer, value)?;
    writer.flush()?;
    drop(writer);
    staged.persist(path)?;
    Ok(())
}
