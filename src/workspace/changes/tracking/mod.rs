//! Finding out what each call changes, as it happens.

mod call;
mod hidden;
mod listing;
mod mentions;
mod mirror;
mod moves;
mod named;
mod neighbours;
mod originals;
mod pulse;
mod recovery;
mod repositories;
mod rescue;
mod saves;
mod scan;
mod scope;
mod snapshot;
mod stakes;
mod turn;
mod unwatched;
mod watch;

use std::fs::Metadata;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};
use parking_lot::{Mutex, MutexGuard};
use tokio::task::spawn_blocking;

pub use self::call::Call;
#[cfg(all(test, unix))]
pub use self::listing::LARGE;
use self::mirror::Mirror;
use self::named::Named;
pub(super) use self::neighbours::tell as tell_neighbours;
pub use self::scope::IgnoreRules;
use self::stakes::{Room, Stake};
use self::turn::{Coverage, Turn, Window, owner_among};
use super::store::{LARGEST_SINGLE, Origin, Record, Repository, Step};
use crate::config::keys;
use crate::shell::Targets;

/// The times of files lag behind the system's clock by less than this.
const CLOCK_LAG: Duration = Duration::from_millis(20);

/// Writes one session's record of changes. All of the session's agents share it.
///
/// It looks at the workspace whenever a call begins or ends. What has changed since the last look belongs to the call
/// that was running, else to a background job, else to someone else. A file tool's changes are taken exactly, from the
/// paths that it names. The methods block, unless they are async or say otherwise.
pub struct Tracker {
    pub repository: Arc<Repository>,
    listener: Arc<dyn Listener>,
    /// False to scan even where the system could watch.
    watches: bool,
    state: Mutex<State>,
    /// Apart from the state, which is locked for as long as a scan takes.
    running: Mutex<Vec<Arc<Window>>>,
    is_open: AtomicBool,
    next_number: AtomicU64,
}

#[derive(Default)]
struct State {
    turn: Option<Turn>,
    /// The copy of the workspace, while no turn is using it.
    idle: Option<Box<Mirror>>,
    /// Why it could not be made ahead of this turn. Finding out again would cost another scan.
    failure: Option<String>,
}

/// Hears of the record as it grows. It is called on the thread that blocks.
pub trait Listener: Send + Sync {
    fn step(&self, repository: &Repository, step: &Step);

    /// Some of this turn's changes will be missing from the record.
    fn gap(&self, why: &str);

    /// What a command has destroyed still takes this many bytes, in this folder.
    fn rescued(&self, _folder: &Path, _bytes: u64) {}
}

/// A call that has begun. If it is dropped, the call ends in the background.
pub struct Running {
    /// `None` once it has ended.
    tracker: Option<Arc<Tracker>>,
    number: u64,
}

impl Tracker {
    pub fn new(repository: Repository, listener: Arc<dyn Listener>, watches: bool) -> Arc<Self> {
        let (state, running, is_open, next_number) = Default::default();
        Arc::new(Self { repository: repository.into(), listener, watches, state, running, is_open, next_number })
    }

    /// This does not block.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Acquire)
    }

    /// Whether a call or a job is running. This does not block.
    pub fn is_busy(&self) -> bool {
        !self.running().is_empty()
    }

    /// Whether undo could bring back what is at `path`, were a file tool to replace it now.
    pub fn can_restore(&self, path: &Path) -> bool {
        let state = self.state();
        let turn = state.turn.as_ref();
        let is_recorded = turn.map_or(self.repository.is_on_disk(), |turn| turn.log.is_some());
        // The rest of the room is for what the turn's commands replace.
        let room = (self.repository.capacity / 2).saturating_sub(turn.map_or(0, |turn| turn.named_bytes));
        is_recorded && path.metadata().is_ok_and(|file| file.len() <= room.min(LARGEST_SINGLE))
    }

    /// What a command would destroy that is too much to keep for undo, to follow "it". `None` too if undo is off.
    pub fn beyond_keeping(&self, targets: &Targets) -> Option<String> {
        let repository = Some(&*self.repository).filter(|repository| repository.is_on_disk())?;
        let linking = targets.linking;
        let targets = stakes::resolve(targets, repository);
        let excess = |since, has_copy: &mut dyn FnMut(&Path, &Metadata) -> bool| {
            let mut room = Room::of(repository);
            let mut stakes =
                targets.iter().filter_map(|target| Stake::at(target, linking, repository, since, &mut *has_copy));
            stakes.find_map(|stake| {
                let excess = room.take(&stake).err();
                if excess.is_none() && stake.needs_copy {
                    room.take_copy(stake.bytes());
                }
                Some(format!("destroys {}, which is too much to keep ({})", repository.name(&stake.path), excess?))
            })
        };
        // Nearly always it fits even if nothing has a copy, which spares reading the rules.
        excess(SystemTime::now(), &mut |_, _| false)?;
        let since = self.state().turn.as_ref().map_or_else(SystemTime::now, |turn| turn.began);
        let mut rules = IgnoreRules::of(&repository.root);
        excess(since, &mut |path, metadata| {
            path.starts_with(&repository.root) && metadata.len() <= repository.largest_file && !rules.ignores(path)
        })
    }

    /// A record of this session's, even that of the turn which is under way.
    pub fn record_so_far(&self, id: &str) -> Result<Record> {
        let is_open = self.state().turn.as_ref().and_then(|turn| turn.log.as_ref()).is_some_and(|log| log.id == id);
        if is_open { self.repository.read_record(id) } else { self.repository.record(id) }
    }

    /// Copies the workspace before that is known to be needed, so that the turn's first command need not wait.
    pub fn look_ahead(&self) {
        let Some(mut state) = self.state.try_lock().filter(|state| state.turn.is_none()) else { return };
        let mut mirror = self.take_mirror(&mut state);
        let written = self.repository.objects.written();
        let caught_up = self.repository.hold().and_then(|_held| mirror.catch_up());
        state.failure = caught_up.err().map(|error| format!("{error:#}"));
        state.idle = state.failure.is_none().then_some(mirror);
        if state.failure.is_some() {
            self.give_space_back(written);
        }
        self.repository.keep_within_capacity();
    }

    /// Opens a turn, unless one is open. `announce` gets the id of its record, and why there is none if that is so.
    pub fn begin_turn(&self, announce: impl FnOnce(&str, Option<String>)) {
        let mut state = self.state();
        if state.turn.is_some() {
            return;
        }
        let mut log = None;
        if self.repository.is_on_disk() {
            let id = Record::new_id();
            let created = self.repository.create_log(&id);
            announce(&id, created.as_ref().err().map(|error| format!("{error:#}")));
            log = created.ok().map(Arc::new);
        }
        state.turn = Some(Turn {
            repository: self.repository.clone(),
            listener: self.listener.clone(),
            coverage: if log.is_some() { Coverage::NotNeeded } else { Coverage::Named },
            log,
            began: SystemTime::now(),
            named_bytes: 0,
            mailbox: None,
            gaps: Default::default(),
            changed: Default::default(),
        });
        self.is_open.store(true, Ordering::Release);
        let running = self.running().clone();
        if owner_among(&running).is_some() {
            self.follow(&mut state);
            self.attempt(&mut state, |turn| turn.note_running(&running));
        }
    }

    pub fn end_turn(&self) -> Result<()> {
        let mut state = self.state();
        let running = self.running().clone();
        if owner_among(&running).is_some() {
            self.attempt(&mut state, |turn| turn.look(None, &running, None));
        }
        self.is_open.store(false, Ordering::Release);
        state.failure = None;
        let Some(Turn { log: Some(log), coverage, gaps, .. }) = state.turn.take() else { return Ok(()) };
        let held = self.repository.hold()?;
        if let Coverage::Whole(mut mirror) = coverage {
            state.idle = mirror.store().is_ok().then_some(mirror);
        }
        let mut record = self.repository.read_record(&log.id)?;
        record.gaps.extend(gaps);
        drop(log);
        self.repository.save(&record)?;
        drop(held);
        self.repository.keep_within_capacity();
        let setting = keys::UNDO_MAX_MB.name;
        ensure!(self.repository.has_record(&record.id), "what it replaced takes more room than {setting} allows");
        Ok(())
    }

    /// Outside a turn, only other sessions hear of it.
    pub fn begin(self: &Arc<Self>, mut call: Call) -> Running {
        let mut state = self.state();
        let running = self.running().clone();
        let is_file_tool = call.origin == Origin::FileTool;
        let mut named = Named::default();
        if !is_file_tool && !self.follow(&mut state) {
            self.attempt(&mut state, |turn| turn.look(None, &running, None));
        }
        self.attempt(&mut state, |turn| {
            // No watch reports a write through a hard link that was made after the last scan.
            let files: Vec<_> = call.paths.iter().filter(|path| is_file_tool || path.is_file()).cloned().collect();
            if !files.is_empty() {
                turn.look(Some(files), &running, None)?;
            }
            named = turn.copy_named(&mut call)?;
            call.originals = turn.originals_of(&call);
            Ok(())
        });
        let mailbox = state.turn.as_ref().and_then(|turn| turn.mailbox.as_ref());
        if is_file_tool {
            neighbours::tell(&self.repository, mailbox, &named.to_changes(), false);
        }
        let log = state.turn.as_ref().and_then(|turn| turn.log.as_ref());
        let began = log.and_then(|log| log.now()).unwrap_or_else(|| SystemTime::now() - CLOCK_LAG);
        let guard = self.add(call, began, named);
        let running = self.running().clone();
        self.attempt(&mut state, |turn| turn.note_running(&running));
        guard
    }

    /// The running command goes on in the background. `None` if it is not being recorded. This does not block.
    pub fn begin_job(self: &Arc<Self>, title: &str) -> Option<Running> {
        let running = self.running().clone();
        let command = owner_among(&running)?;
        let job = Call {
            paths: command.call.paths.clone(),
            originals: command.call.originals.clone(),
            command: command.call.command.clone(),
            ..Call::of(Origin::Job { title: title.into() })
        };
        Some(self.add(job, command.began, command.named.for_job()))
    }

    /// Records what changes while `work` runs.
    pub async fn during<T>(self: &Arc<Self>, call: Call, work: impl Future<Output = T>) -> T {
        if !self.is_open() {
            return work.await;
        }
        let tracker = self.clone();
        let running = spawn_blocking(move || tracker.begin(call)).await;
        let output = work.await;
        if let Ok(running) = running {
            running.finish().await;
        }
        output
    }

    fn add(self: &Arc<Self>, call: Call, began: SystemTime, named: Named) -> Running {
        let number = self.next_number.fetch_add(1, Ordering::Relaxed);
        self.running().push(Arc::new(Window { number, call, began, named }));
        Running { tracker: Some(self.clone()), number }
    }

    fn end(&self, number: u64) {
        let mut state = self.state();
        let Some(window) = self.running().extract_if(.., |window| window.number == number).next() else { return };
        let running = self.running().clone();
        let is_file_tool = window.call.origin == Origin::FileTool;
        // A job that ends during a call leaves the changes to that call.
        let yields = matches!(window.call.origin, Origin::Job { .. })
            && owner_among(&running).is_some_and(|owner| matches!(owner.call.origin, Origin::Call { .. }));
        self.attempt(&mut state, |turn| {
            let only = is_file_tool.then(|| window.named.paths().cloned().collect());
            if !yields {
                turn.look(only, &running, Some(&window))?;
            }
            turn.note_running(&running)
        });
        if is_file_tool && let Ok(after) = window.named.after(&self.repository) {
            let mailbox = state.turn.as_ref().and_then(|turn| turn.mailbox.as_ref());
            neighbours::tell(&self.repository, mailbox, &after, true);
        }
        if running.iter().all(|window| window.named.paths().next().is_none()) {
            self.repository.objects.release_memory();
        }
    }

    /// Has the turn follow the whole workspace from now on. Returns whether this call made it do so.
    fn follow(&self, state: &mut State) -> bool {
        if !state.turn.as_ref().is_some_and(|turn| matches!(turn.coverage, Coverage::NotNeeded)) {
            return false;
        }
        let mirror = self.take_mirror(state);
        let failure = state.failure.take();
        self.attempt(state, |turn| failure.map_or_else(|| turn.follow(mirror), |why| Err(anyhow::Error::msg(why))));
        self.repository.keep_within_capacity();
        true
    }

    fn take_mirror(&self, state: &mut State) -> Box<Mirror> {
        let fresh = || Box::new(Mirror::new(self.repository.clone(), self.repository.latest(), self.watches));
        state.idle.take().unwrap_or_else(fresh)
    }

    /// Does nothing outside a turn. A failure leaves a gap in the record, and the turn goes on.
    fn attempt(&self, state: &mut State, work: impl FnOnce(&mut Turn) -> Result<()>) {
        let Some(turn) = &mut state.turn else { return };
        let written = self.repository.objects.written();
        if let Err(error) = self.repository.hold().and_then(|_held| work(turn)) {
            self.give_space_back(written);
            turn.give_up(format!("{error:#}"));
        }
    }

    /// What a failed copy has stored is of no use, and may be what filled the disk.
    fn give_space_back(&self, written_before: u64) {
        if self.repository.objects.written() > written_before {
            let _ = self.repository.prune(true);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    fn running(&self) -> MutexGuard<'_, Vec<Arc<Window>>> {
        self.running.lock()
    }
}

impl Running {
    /// This blocks.
    pub fn end(mut self) {
        if let Some(tracker) = self.tracker.take() {
            tracker.end(self.number);
        }
    }

    pub async fn finish(self) {
        let _ = spawn_blocking(move || self.end()).await;
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let number = self.number;
        if let Some((tracker, runtime)) = self.tracker.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn_blocking(move || tracker.end(number));
        }
    }
}
