//! The changes of a session's branch in order, and the state of the files between any two of them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use crate::base::paths::real_path;
use crate::checks::{Role, is_in_output_folder};
use crate::conversation::message::text_of;
use crate::runtime::Recorder;
use crate::session::{Checkpoint, Kind, Position, own_words};
use crate::workspace::changes::{Change, Origin, Repository, Step, Tracker, Version};
use crate::workspace::past::{Scene, Wanted};

/// It holds only what this session changed. A file that the session never touched is as it is today at every point.
pub struct Timeline {
    pub repository: Arc<Repository>,
    pub calls: Vec<Call>,
    /// What a verdict should mention, since the earlier states are not exact in it.
    pub remarks: Vec<String>,
}

/// What one call changed, without the output of builds.
pub struct Call {
    /// Counted from 1 along the branch.
    pub turn: usize,
    prompt: Option<Position>,
    pub step: Step,
}

impl Call {
    /// The user's message that began its turn.
    pub fn prompt(&self, recorder: &Recorder) -> String {
        let message = self.prompt.and_then(|position| recorder.session().message_at(position));
        message.map(|stored| own_words(&text_of(stored.message.parts())).to_owned()).unwrap_or_default()
    }
}

impl Timeline {
    /// Fails if the earlier states cannot be rebuilt. `top` is the folder in which files can be put back. This blocks.
    pub fn read(recorder: &Recorder, tracker: &Tracker, top: &Path) -> Result<Self> {
        let repository = tracker.repository.clone();
        ensure!(repository.is_on_disk(), "no checkpoints are kept under --no-session, or with undo.enabled off");
        let mut timeline = Self { repository, calls: Vec::new(), remarks: Vec::new() };
        for (turn, prompt, checkpoint) in checkpoints(recorder) {
            let record = match checkpoint.failure {
                Some(why) => Err(anyhow::anyhow!("its checkpoint failed: {why}")),
                None => tracker.record_so_far(&checkpoint.id),
            };
            match record {
                Ok(record) if record.is_undone => {}
                Ok(record) => {
                    if let Some(why) = record.gaps.first() {
                        bail!("what the commands of turn {turn} changed is not known, since {why}");
                    }
                    for step in record.steps {
                        timeline.add(Call { turn, prompt, step }, top)?;
                    }
                }
                Err(error) => {
                    timeline.calls.clear();
                    timeline.remarks = vec![format!("It goes back only to the end of turn {turn}: {error:#}.")];
                }
            }
        }
        ensure!(!timeline.calls.is_empty(), "no change of this session is recorded");
        timeline.remarks.sort();
        timeline.remarks.dedup();
        Ok(timeline)
    }

    fn add(&mut self, mut call: Call, top: &Path) -> Result<()> {
        call.step.git.clear();
        for change in std::mem::take(&mut call.step.changes) {
            let name = self.repository.name(&change.path);
            let is_code = Role::of(&change.path, false) != Role::Other;
            let uncopied = [change.from, change.to].into_iter().flatten().find_map(Version::uncopied);
            let Ok(inside) = change.path.strip_prefix(top) else {
                // A scratch file is never part of the project, and a script may have made it first.
                let is_scratch = change.path.starts_with(real_path(&std::env::temp_dir())) && change.from.is_none();
                if is_code && !is_scratch {
                    self.remarks.push(format!("{name} stays as it is today, since it lies outside the project."));
                }
                continue;
            };
            match uncopied {
                _ if call.step.origin != Origin::FileTool && is_in_output_folder(inside, top) => {}
                Some(uncopied) if uncopied.is_folder => {}
                Some(uncopied) if is_code => bail!("{name} cannot be put back, since {}", uncopied.reason.describe()),
                Some(uncopied) => {
                    self.remarks.push(format!("{name} stays as it is today, since {}.", uncopied.reason.describe()));
                }
                None => call.step.changes.push(change),
            }
        }
        let is_same = |last: &&mut Call| last.step.origin == call.step.origin && call.step.origin != Origin::FileTool;
        match self.calls.last_mut().filter(|last| last.turn == call.turn).filter(is_same) {
            Some(last) => last.step.changes.append(&mut call.step.changes),
            None if call.step.changes.is_empty() => {}
            None => self.calls.push(call),
        }
        Ok(())
    }

    fn changes_from(&self, index: usize) -> impl DoubleEndedIterator<Item = &Change> {
        self.calls[index..].iter().flat_map(|call| &call.step.changes)
    }

    /// The files just before the call at `index`. Past the last call, that is today.
    pub fn scene_before(&self, index: usize) -> Scene {
        let mut paths: BTreeMap<PathBuf, _> =
            self.changes_from(0).map(|it| (it.path.clone(), Wanted::Present)).collect();
        for change in self.changes_from(index).rev() {
            paths.insert(change.path.clone(), change.from.map_or(Wanted::Absent, Wanted::Stored));
        }
        Scene(paths)
    }

    /// The files just after it, if someone else has since changed one that it changed. `None` if nobody has.
    pub fn scene_right_after(&self, index: usize) -> Option<Scene> {
        let next = self.scene_before(index + 1);
        let mut scene = next.clone();
        for change in &self.calls[index].step.changes {
            scene.0.insert(change.path.clone(), change.to.map_or(Wanted::Absent, Wanted::Stored));
        }
        let differs =
            |(path, wanted): (&PathBuf, &Wanted)| self.content(path, wanted) != self.content(path, &next.0[path]);
        scene.0.iter().filter(|(path, wanted)| next.0[*path] != **wanted).any(differs).then_some(scene)
    }

    pub fn today(&self) -> Scene {
        self.scene_before(self.calls.len())
    }

    /// `None` unless that is a file.
    pub fn content(&self, path: &Path, wanted: &Wanted) -> Option<Vec<u8>> {
        match wanted {
            Wanted::Present => crate::base::files::read_bytes(path, self.repository.largest_file).ok().flatten(),
            Wanted::Stored(version @ Version::File { .. }) => self.repository.content(Some(*version)).ok(),
            Wanted::Text(text) => Some(text.clone().into_bytes()),
            Wanted::Absent | Wanted::Stored(_) => None,
        }
    }
}

/// Each with the number and the prompt of its turn.
fn checkpoints(recorder: &Recorder) -> Vec<(usize, Option<Position>, Checkpoint)> {
    let session = recorder.session();
    let mut found = Vec::new();
    let mut turn = 0;
    let mut prompt = None;
    for position in session.branch() {
        if session.kind_at(position) == Kind::User {
            turn += 1;
            prompt = Some(position);
        }
        found.extend(session.checkpoint_at(position).map(|checkpoint| (turn, prompt, checkpoint)));
    }
    found
}
