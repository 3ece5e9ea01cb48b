//! What is known of one turn, or of one restore. The journal holds only its id.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::objects::Id;
use super::{Change, Repository};
use crate::base::files;
use crate::base::spelling::Spelling;

pub(super) const FOLDER: &str = "records";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// Later ones sort later.
    pub id: String,
    pub before: Option<Id>,
    /// `None` while the turn lasts, and if omp was killed during it.
    pub after: Option<Id>,
    /// A turn's are those that the file tools changed, wherever they lie. A restore has only these.
    pub files: Vec<Change>,
    /// Why it cannot be restored.
    pub failure: Option<String>,
    /// Its end was recorded only later, so it may hold changes that are not the turn's.
    pub was_cut: bool,
    pub is_undone: bool,
    /// For a restore: the records that it took back (true) or brought back.
    pub flips: Vec<(String, bool)>,
}

impl Record {
    pub(super) fn new() -> Self {
        Self { id: uuid::Uuid::now_v7().simple().to_string(), ..Self::default() }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.as_ref().map_or(Ok(()), |failure| bail!("its checkpoint failed: {failure}"))
    }

    pub(super) fn is_open(&self) -> bool {
        self.before.is_some() && self.after.is_none() && self.failure.is_none()
    }
}

impl Repository {
    pub fn record(&self, id: &str) -> Result<Record> {
        ensure!(id.bytes().all(|byte| byte.is_ascii_hexdigit()), "its checkpoint has a damaged name");
        let gone = "its checkpoint has been pruned, or was taken in another folder";
        let text = self.note(&format!("{FOLDER}/{id}")).context(gone)?;
        serde_json::from_str(&text).context("its checkpoint is damaged")
    }

    pub(super) fn save(&self, record: &Record) -> Result<()> {
        self.count_growth();
        files::replace(&self.folder.join(FOLDER).join(&record.id), &serde_json::to_vec(record)?)
    }

    /// Notes how things stand at the end of a turn.
    pub(super) fn close(&self, record: &mut Record) -> Result<()> {
        let _held = self.hold()?;
        let mut finish = || {
            let spelling = Spelling::below(&self.root);
            for change in &mut record.files {
                change.to = self.version_of(&change.path, &spelling)?;
            }
            self.snapshot()
        };
        match finish() {
            Ok(after) => record.after = Some(after),
            Err(error) => record.failure = Some(format!("{error:#}")),
        }
        self.save(record)
    }

    /// A record as it is once a turn that omp did not survive has been closed.
    pub fn closed_record(&self, id: &str) -> Result<Record> {
        let mut record = self.record(id)?;
        if record.is_open() {
            record.was_cut = true;
            self.close(&mut record)?;
        }
        Ok(record)
    }
}

/// JSON cannot hold a path that is not Unicode as a string.
pub(super) mod any_path {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Stored {
        Text(String),
        Raw(OsString),
    }

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.to_str().map_or_else(|| Stored::Raw(path.into()), |text| Stored::Text(text.into())).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        Ok(match Stored::deserialize(deserializer)? {
            Stored::Text(text) => text.into(),
            Stored::Raw(raw) => raw.into(),
        })
    }
}
