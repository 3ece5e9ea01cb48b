//! Keeping on disk what the user has typed and not yet sent, so that the next omp in this folder can give it back.
//! The interface only hands over snapshots. A thread of its own does all the reading and writing.

mod slot;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use self::slot::Slot;
use super::chips::{Chip, Segment, segments};
use super::{News, Reporter};
use crate::base::dirs::Dirs;
use crate::conversation::message::Input;
use crate::protocol::escape::Escape;

/// How long a change waits for more to follow before it is written.
const DELAY: Duration = Duration::from_millis(500);
const EXIT_WAIT: Duration = Duration::from_secs(5);

/// All that would be lost if omp were killed now.
#[derive(Default)]
pub struct Unsent {
    /// The editor's text, with the labels of its chips.
    pub text: String,
    pub chips: Vec<Chip>,
    /// What waits for the agent, and so is not in the journal yet.
    pub queued: Vec<Arc<Input>>,
    /// Whether the editor has been given the draft of an earlier omp, whose files can then go.
    pub has_recovered: bool,
    /// The only session that it may come back to.
    pub session_id: Option<String>,
}

/// The draft of an omp that ended before it was sent.
pub struct Recovered {
    pub queued: Vec<Arc<Input>>,
    pub draft: Vec<Segment>,
    /// How many more such drafts wait for a later start.
    pub more: usize,
}

enum Request {
    /// For the session with this id.
    Recover(String),
    Save(Arc<Unsent>),
    /// The sender is dropped once all that came before is done.
    Finish(mpsc::Sender<()>),
}

pub struct Recovery {
    /// What the thread needs. `None` once it runs, and under `--no-session`, where it never does.
    unstarted: Option<(Dirs, Reporter)>,
    requests: Option<mpsc::Sender<Request>>,
    last: Arc<Unsent>,
    pub queued: Vec<Arc<Input>>,
    pub has_recovered: bool,
    pub session_id: Option<String>,
    has_looked: bool,
}

impl Recovery {
    pub fn new(dirs: &Dirs, is_on: bool, reporter: Reporter) -> Self {
        let unstarted = is_on.then(|| (dirs.clone(), reporter));
        Self {
            unstarted,
            requests: None,
            last: Arc::default(),
            queued: Vec::new(),
            has_recovered: false,
            session_id: None,
            has_looked: false,
        }
    }

    /// The first call looks for a draft to give back, which comes as [`News::Recovered`].
    pub fn look(&mut self, session_id: &str) {
        self.start();
        if let Some(requests) = self.requests.as_ref().filter(|_| !self.has_looked) {
            let _ = requests.send(Request::Recover(session_id.into()));
        }
        self.has_looked = true;
    }

    pub fn start(&mut self) {
        if let Some((dirs, reporter)) = self.unstarted.take() {
            let (requests, receiver) = mpsc::channel();
            self.requests = Some(requests);
            std::thread::spawn(move || Writer::new(slot::folder_for(&dirs), reporter).serve(&receiver));
        }
    }

    /// Has the draft written soon, if anything has changed.
    pub fn save(&mut self, text: &str, chips: &[Chip]) {
        let Some(requests) = &self.requests else { return };
        let last = &self.last;
        let is_unchanged = last.text == text
            && last.has_recovered == self.has_recovered
            && last.session_id == self.session_id
            && last.queued.iter().map(Arc::as_ptr).eq(self.queued.iter().map(Arc::as_ptr))
            && last.chips.iter().map(Chip::identity).eq(chips.iter().map(Chip::identity));
        if !is_unchanged {
            self.last = Arc::new(Unsent {
                text: text.into(),
                chips: chips.into(),
                queued: self.queued.clone(),
                has_recovered: self.has_recovered,
                session_id: self.session_id.clone(),
            });
            let _ = requests.send(Request::Save(self.last.clone()));
        }
    }
}

impl Drop for Recovery {
    fn drop(&mut self) {
        if let Some(requests) = &self.requests {
            let (sender, finished) = mpsc::channel();
            let _ = requests.send(Request::Finish(sender));
            let _ = finished.recv_timeout(EXIT_WAIT);
        }
    }
}

struct Writer {
    folder: PathBuf,
    reporter: Reporter,
    own: Option<Slot>,
    /// The files of the draft that was given back. They stay until `own` has the same.
    recovered: Option<Slot>,
    has_warned: bool,
}

impl Writer {
    fn new(folder: PathBuf, reporter: Reporter) -> Self {
        Self { folder, reporter, own: None, recovered: None, has_warned: false }
    }

    fn serve(mut self, requests: &mpsc::Receiver<Request>) {
        let mut latest = Arc::new(Unsent::default());
        let mut due = None::<Instant>;
        loop {
            let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(Instant::now()));
            match requests.recv_timeout(wait) {
                Ok(Request::Recover(session_id)) => self.recover(&session_id),
                Ok(Request::Save(unsent)) => {
                    let delay = if is_urgent(&latest, &unsent) { Duration::ZERO } else { DELAY };
                    let wanted = Instant::now() + delay;
                    due = Some(due.map_or(wanted, |due| due.min(wanted)));
                    latest = unsent;
                }
                Ok(Request::Finish(sender)) => {
                    if due.is_some() {
                        self.write_or_warn(&latest);
                    }
                    // The locks go first, so that the next omp finds the draft free.
                    drop(self);
                    return drop(sender);
                }
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    let is_written = self.write_or_warn(&latest);
                    due = (!is_written).then(|| Instant::now() + 4 * DELAY);
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    /// Gives back the session's own draft, or else the newest that is meant for no session and that no running omp holds.
    fn recover(&mut self, session_id: &str) {
        let (meant, free): (Vec<_>, Vec<_>) =
            Slot::abandoned_in(&self.folder).partition(|slot| slot.session_id().is_some());
        let own = meant.into_iter().filter(|slot| slot.session_id().as_deref() == Some(session_id));
        let mut abandoned = own.chain(free);
        while let Some(slot) = abandoned.next() {
            match slot.read() {
                Ok((queued, draft)) => {
                    let more = abandoned.count();
                    self.recovered = Some(slot);
                    let _ = self.reporter.send(News::Recovered(Recovered { queued, draft, more }));
                    return;
                }
                Err(error) => {
                    let advice = format!("Take what you need from {}, and remove it", slot.path().display());
                    let warning = format!("A draft that was left here cannot be brought back: {error:#}. {advice}.");
                    let _ = self.reporter.send(News::Trouble(warning));
                }
            }
        }
    }

    /// False if it failed.
    fn write_or_warn(&mut self, unsent: &Unsent) -> bool {
        let Err(error) = self.write(unsent) else { return true };
        if !std::mem::replace(&mut self.has_warned, true) {
            let advice = "Until there is room and permission to write there, a crash would lose it";
            let warning = format!("Cannot keep your draft in {}: {error}. {advice}.", self.folder.display());
            let _ = self.reporter.send(News::Trouble(warning));
        }
        false
    }

    fn write(&mut self, unsent: &Unsent) -> std::io::Result<()> {
        // As in the history, a private command is never stored.
        let is_private = Escape::parse(&unsent.text).is_some_and(|escape| escape.is_private);
        let is_worth_keeping = !is_private && !unsent.text.trim().is_empty();
        let draft = if is_worth_keeping { segments(&unsent.text, &unsent.chips) } else { Vec::new() };
        if draft.is_empty() && unsent.queued.is_empty() {
            remove(&mut self.own)?;
        } else {
            let slot = match &mut self.own {
                Some(slot) => slot,
                absent => absent.insert(Slot::create_in(&self.folder)?),
            };
            slot.write(&unsent.queued, &draft, unsent.session_id.clone())?;
        }
        if unsent.has_recovered { remove(&mut self.recovered) } else { Ok(()) }
    }
}

/// What has been sent or cleared must not come back, and what has been given back must not be on disk twice.
fn is_urgent(before: &Unsent, after: &Unsent) -> bool {
    after.text.is_empty() || before.queued.len() != after.queued.len() || before.has_recovered != after.has_recovered
}

fn remove(slot: &mut Option<Slot>) -> std::io::Result<()> {
    if let Some(held) = slot {
        held.empty()?;
    }
    if let Some(emptied) = slot.take() {
        emptied.remove();
    }
    Ok(())
}
