//! What is known of one turn, or of one restore. The journal holds only its id.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{Id, Version, is_folder, is_like};
use crate::workspace::changes::git::{GitChange, GitView};

/// The steps of one turn, in order. It holds this session's changes alone.
#[derive(Default)]
pub struct Record {
    /// Later ones sort later.
    pub id: String,
    pub steps: Vec<Step>,
    /// Why some of the turn's changes are missing from it.
    pub gaps: BTreeSet<String>,
    /// Whether omp was killed while a call ran, so that the last step was worked out afterwards.
    pub was_cut: bool,
    pub is_undone: bool,
    /// For a restore: the records that it took back (true) or brought back.
    pub flips: Vec<(String, bool)>,
    /// For a restore: the changes that it had to leave, since there was no copy of what they replaced.
    pub leftovers: Vec<Change>,
    /// `Some` while the turn lasts, and if omp was killed during it.
    pub(in crate::workspace::changes) unfinished: Option<Unfinished>,
}

/// What it takes to work out the changes of a call whose end omp did not live to see.
pub struct Unfinished {
    /// The whole workspace at the turn's first command.
    pub base: Option<Id>,
    /// Every change since then, whoever made it.
    pub seen: Vec<Change>,
    pub held: Held,
    pub git: Vec<GitView>,
    pub running: Option<Owner>,
    /// What was seen to change while that call ran.
    pub touched: BTreeSet<PathBuf>,
    /// The last sign of life.
    pub alive: SystemTime,
}

impl Unfinished {
    pub fn new(alive: SystemTime) -> Self {
        Self {
            base: None,
            seen: Vec::new(),
            held: Held::default(),
            git: Vec::new(),
            running: None,
            touched: BTreeSet::new(),
            alive,
        }
    }
}

/// Objects that the copy of the workspace has gained since the base. Another session's pruning must spare them.
#[derive(Default, Serialize, Deserialize)]
pub struct Held {
    pub trees: Vec<Id>,
    pub blobs: Vec<Id>,
}

/// The call to which changes are put down for the time being.
#[derive(Clone, Serialize, Deserialize)]
pub struct Owner {
    pub origin: Origin,
    pub began: SystemTime,
    /// What was at the paths that it names, where the copy of the workspace does not say. `to` is not set.
    pub named: Vec<Change>,
}

/// What one call changed. A long call has several steps if others begin or end meanwhile.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub origin: Origin,
    pub changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitChange>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    /// It is known exactly what was written.
    FileTool,
    /// A command, a kernel, a hook, or a tool of a server or an extension. It gets what changed while it ran.
    Call {
        id: String,
        title: String,
    },
    /// A background job. It gets what changed while it ran within the turn, and no call did.
    Job {
        title: String,
    },
    /// Format 1 knows only what changed between the start of a turn and its end.
    WholeTurn,
    Restore,
}

/// `None` is for nothing at that path.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    pub from: Option<Version>,
    pub to: Option<Version>,
    /// Set if what is there now was not made by the call, but moved, copied or saved there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    /// The same step has the change that took it from there.
    Path(#[serde(with = "any_path")] PathBuf),
    /// It was perhaps made from what was there, and so must stay if that is gone for good.
    CopyOf(#[serde(with = "any_path")] PathBuf),
    /// A place of which there is no copy, so this may be the only one.
    Unknown,
    /// Somebody probably saved it while a test or a build ran.
    Saved,
}

impl Change {
    pub fn new(path: &Path, from: Option<Version>, to: Option<Version>) -> Self {
        Self { path: path.into(), from, to, source: None }
    }

    pub fn is_of_folder(&self) -> bool {
        [self.from, self.to].into_iter().all(|version| version.is_none() || is_folder(version))
    }

    pub fn objects(&self) -> impl Iterator<Item = Id> {
        [self.from, self.to].into_iter().flatten().flat_map(Version::objects)
    }
}

impl Record {
    pub(in crate::workspace::changes) fn new_id() -> String {
        uuid::Uuid::now_v7().simple().to_string()
    }
}

/// Several steps' changes to one path, with nobody else's between them.
pub struct NetChange<'a> {
    pub change: Change,
    /// The least certain of those steps' origins.
    pub origin: &'a Origin,
    /// The index of the last of them.
    pub last_step: usize,
}

/// Joins the changes to each path wherever one takes up from the last. They stay in order, and a move stays apart.
pub fn net_changes<'a>(steps: impl IntoIterator<Item = &'a Step>) -> Vec<NetChange<'a>> {
    let mut joined: Vec<NetChange> = Vec::new();
    let mut latest: HashMap<&Path, usize> = HashMap::new();
    for (last_step, step) in steps.into_iter().enumerate() {
        for change in &step.changes {
            let earlier = latest.get(&*change.path).map(|&index| &mut joined[index]);
            match earlier {
                Some(earlier) if continues(&earlier.change, change) => {
                    earlier.change.to = change.to;
                    earlier.last_step = last_step;
                    if *earlier.origin == Origin::FileTool || matches!(step.origin, Origin::Job { .. }) {
                        earlier.origin = &step.origin;
                    }
                }
                _ => {
                    latest.insert(&change.path, joined.len());
                    joined.push(NetChange { change: change.clone(), origin: &step.origin, last_step });
                }
            }
        }
    }
    joined.retain(|net| net.change.from != net.change.to);
    joined
}

fn continues(earlier: &Change, later: &Change) -> bool {
    earlier.source.is_none() && later.source.is_none() && is_like(earlier.to, later.from)
}

/// JSON cannot hold a path that is not Unicode as a string.
pub mod any_path {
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
