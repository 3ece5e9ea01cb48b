//! When checkpoints are taken: before the first call of a turn that can change anything, and at the turn's end.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use async_trait::async_trait;
use tokio::task::spawn_blocking;

use crate::backends::checkpoints::{Record, Repository, Turns};
use crate::base::event::{Events, Level};
use crate::base::hook::Hook;
use crate::base::message::{Message, ToolCall};
use crate::base::tool::{Tier, Tool};
use crate::config::keys;
use crate::runtime::Host;
use crate::runtime::recorder::Recorder;
use crate::runtime::team::Member;
use crate::session::{Checkpoint, Entry};

const WORTH_EXPLAINING: Duration = Duration::from_secs(2);

/// All of a session's agents share it.
pub struct Keeper {
    pub turns: Arc<Turns>,
    /// The main agent's.
    recorder: Arc<Recorder>,
    events: Events,
    turn_began: Mutex<Instant>,
    last_failure: Arc<Mutex<Option<String>>>,
}

impl Keeper {
    /// `None` if no checkpoints are kept.
    pub fn new(host: &Host, recorder: Arc<Recorder>) -> Option<Arc<Self>> {
        let options = &host.options;
        (options.store.saves && options.settings.get(keys::UNDO_ENABLED)).then(|| {
            let (turns, events) = (Turns::new(Repository::of(&options.dirs, &options.settings)), host.events.clone());
            if turns.repository.pending().is_some() {
                events.notice(Level::Warning, "A restore of files here was cut off. /undo finishes or reverses it.");
            }
            let (turn_began, last_failure) = (Instant::now().into(), Arc::default());
            Arc::new(Self { turns: turns.into(), recorder, events, turn_began, last_failure })
        })
    }

    pub fn hook(self: &Arc<Self>, member: &Arc<Member>) -> Arc<dyn Hook> {
        Arc::new(Watch { keeper: self.clone(), member: member.clone() })
    }

    /// The snapshot is taken while the model replies, unless agents are changing files already.
    async fn begin_turn(&self, is_at_work: bool) {
        self.end_turn().await;
        *self.turn_began.lock().expect("never poisoned") = Instant::now();
        if is_at_work {
            return self.open().await;
        }
        let turns = self.turns.clone();
        spawn_blocking(move || turns.look_ahead());
    }

    async fn open(&self) {
        if self.turns.is_open() {
            return;
        }
        let (turns, recorder, events) = (self.turns.clone(), self.recorder.clone(), self.events.clone());
        let (since, last_failure) = (*self.turn_began.lock().expect("never poisoned"), self.last_failure.clone());
        let previous = recorder.session().latest_checkpoint();
        let mut opening = spawn_blocking(move || {
            turns.open(since, |Record { id, failure, .. }| {
                // One that a kill left open must not take in this turn too.
                previous.inspect(|previous| drop(turns.repository.closed_record(&previous.id)));
                recorder.session().stage(Entry::Checkpoint(Checkpoint { id: id.clone(), failure: failure.clone() }));
                let stored = recorder.session().flush().err().map(|error| format!("{error:#}"));
                let failure = failure.clone().or(stored);
                if failure != std::mem::replace(&mut *last_failure.lock().expect("never poisoned"), failure.clone()) {
                    failure.inspect(|failure| warn(&events, failure));
                }
            });
        });
        if tokio::time::timeout(WORTH_EXPLAINING, &mut opening).await.is_err() {
            self.events.notice(Level::Info, "Copying the workspace for /undo. Later turns copy only what has changed.");
            let _ = opening.await;
        }
    }

    pub async fn end_turn(&self) {
        let turns = self.turns.clone();
        if turns.is_open()
            && let Ok(Err(error)) = spawn_blocking(move || turns.close()).await
        {
            warn(&self.events, &format!("{error:#}"));
        }
    }
}

fn warn(events: &Events, failure: &str) {
    events.notice(Level::Warning, format!("This turn cannot be undone. The workspace has no checkpoint: {failure}."));
}

struct Watch {
    keeper: Arc<Keeper>,
    member: Arc<Member>,
}

#[async_trait]
impl Hook for Watch {
    async fn accompany(&self, input: &[Arc<Message>]) -> Vec<Message> {
        if self.member.is_main() && input.iter().any(|message| matches!(**message, Message::User(_))) {
            self.keeper.begin_turn(self.member.team.owes_reports()).await;
        }
        Vec::new()
    }

    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        if tool.tier(&call.arguments) > Tier::Read {
            self.keeper.open().await;
        }
        Ok(())
    }
}
