//! The checkpoints around a session's turns. All of it blocks, except [`Turns::is_open`].

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::listing::OverCapacity;
use super::objects::Id;
use super::{Change, Record, Repository};
use crate::base::spelling::Spelling;

/// The user may have saved a file since an older snapshot, which would then count as the turn's work.
const FRESH: Duration = Duration::from_secs(10);

pub struct Turns {
    pub repository: Repository,
    state: Mutex<State>,
    is_open: AtomicBool,
}

#[derive(Default)]
struct State {
    early: Option<Early>,
    turn: Option<Record>,
}

struct Early {
    began: Instant,
    ended: Instant,
    snapshot: Result<Id, OverCapacity>,
}

impl Turns {
    pub fn new(repository: Repository) -> Self {
        Self { repository, state: Mutex::default(), is_open: false.into() }
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Acquire)
    }

    /// Takes a snapshot before it is known to be needed. A refusal for size is remembered, since it costs a full walk.
    pub fn look_ahead(&self) {
        if let Ok(mut state) = self.state.try_lock()
            && state.turn.is_none()
        {
            let began = Instant::now();
            let snapshot = match self.repository.snapshot() {
                Ok(snapshot) => Some(Ok(snapshot)),
                Err(error) => error.downcast().ok().map(Err),
            };
            state.early = snapshot.map(|snapshot| Early { began, ended: Instant::now(), snapshot });
        }
    }

    /// Opens the turn that began at `since`, and gives its record to `announce`, unless it is open already.
    pub fn open(&self, since: Instant, announce: impl FnOnce(&Record)) {
        let (mut state, repository) = (self.state(), &self.repository);
        if state.turn.is_some() {
            return;
        }
        let (early, mut record) = (state.early.take(), Record::new());
        let begin = || {
            let _held = repository.hold()?;
            // Only the latest is safe from pruning.
            let is_kept = |snapshot| repository.latest().is_some_and(|(latest, _)| latest == snapshot);
            let early = early.filter(|early| early.began >= since && early.ended.elapsed() < FRESH);
            record.before = Some(match early.map(|early| early.snapshot).transpose()? {
                Some(snapshot) if is_kept(snapshot) => snapshot,
                _ => repository.snapshot()?,
            });
            repository.save(&record)
        };
        record.failure = begin().err().map(|error| format!("{error:#}"));
        announce(&record);
        state.turn = Some(record);
        self.is_open.store(true, Ordering::Release);
    }

    /// Copies files that a tool is about to change, which a snapshot may pass over.
    pub fn cover(&self, paths: impl Iterator<Item = PathBuf>) {
        let (mut state, repository) = (self.state(), &self.repository);
        let Some(record) = state.turn.as_mut().filter(|record| record.is_open()) else { return };
        let copy = || {
            let (_held, known, spelling) = (repository.hold()?, record.files.len(), Spelling::below(&repository.root));
            for path in paths {
                let listed = spelling.of(&path);
                // Writing a file may give it the spelling that the tool used.
                for path in [listed.with_file_name(path.file_name().unwrap_or_default()), listed] {
                    if record.files.iter().all(|change| change.path != path) {
                        record.files.push(Change { from: repository.version_of(&path, &spelling)?, to: None, path });
                    }
                }
            }
            if record.files.len() > known { repository.save(record) } else { Ok(()) }
        };
        record.failure = copy().err().map(|error| format!("{error:#}"));
    }

    /// Fails if a turn that began with a checkpoint has none after all.
    pub fn close(&self) -> Result<()> {
        let mut state = self.state();
        self.is_open.store(false, Ordering::Release);
        let Some(mut record) = state.turn.take().filter(|record| record.before.is_some()) else { return Ok(()) };
        if record.is_open() {
            self.repository.close(&mut record)?
        } else {
            self.repository.save(&record)?
        }
        self.repository.keep_within_capacity();
        record.failure.map_or(Ok(()), |failure| Err(anyhow::Error::msg(failure)))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
