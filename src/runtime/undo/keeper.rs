//! Telling the record of changes when turns and calls begin and end, and passing what it finds to the contracts.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::changes_no_files;
use crate::agent::Evidence;
use crate::base::text::first_line;
use crate::config::keys::{self, SandboxMode};
use crate::conversation::message::{Message, ToolCall, ToolResult};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Access, Tier, Tool};
use crate::protocol::event::Level;
use crate::runtime::Host;
use crate::runtime::recorder::Recorder;
use crate::runtime::team::Member;
use crate::session::{Checkpoint, Entry};
use crate::shell::Line;
use crate::tools::Toolbox;
use crate::workspace::changes::{Call, Listener, Origin, Repository, Running, Step, Tracker};

const WORTH_EXPLAINING: Duration = Duration::from_secs(2);
const LONGEST_TITLE: usize = 60;
/// They tell the record themselves, exactly.
const FILE_TOOLS: [&str; 4] = ["edit", "lsp", "resolve", "write"];
/// They run programs that may change any file.
const SHELLS: [&str; 2] = ["bash", "eval"];

/// Ties the record of changes to a session: it opens a record for each turn that may change something, and notes its id
/// in the journal. All of the session's agents share it.
pub struct Keeper {
    pub tracker: Arc<Tracker>,
    /// The main agent's.
    recorder: Arc<Recorder>,
    readers: Arc<Readers>,
}

struct Readers {
    evidence: Arc<Evidence>,
    events: Events,
    /// The same cause is named once, however many turns it lasts.
    last_gap: Mutex<String>,
}

impl Listener for Readers {
    fn step(&self, repository: &Repository, step: &Step) {
        self.evidence.saw_step(repository, step);
    }

    fn gap(&self, why: &str) {
        self.warn("What commands change cannot be undone. The workspace has no copy", why);
    }
}

impl Readers {
    fn warn(&self, lead: &str, why: &str) {
        if std::mem::replace(&mut *self.last_gap.lock(), why.into()) != why {
            self.events.notice(Level::Warning, format!("{lead}: {why}."));
        }
    }

    fn warn_of_no_record(&self, why: &str) {
        self.warn("This turn cannot be undone. It has no checkpoint", why);
    }
}

impl Keeper {
    pub fn new(host: &Host, recorder: Arc<Recorder>, evidence: Arc<Evidence>) -> Arc<Self> {
        let options = &host.options;
        let repository = match options.store.saves && options.settings.get(keys::UNDO_ENABLED) {
            true => super::repository_of(&recorder.session(), &options.dirs, &options.settings),
            false => Repository::in_memory(&options.dirs, &options.settings),
        };
        let repository = repository.without(vec![host.worktrees()]);
        if repository.is_on_disk() && repository.pending().is_some() {
            host.events.notice(Level::Warning, "A restore of files here was cut off. /undo finishes or reverses it.");
        }
        let readers = Arc::new(Readers { evidence, events: host.events.clone(), last_gap: Mutex::default() });
        Arc::new(Self { tracker: Tracker::new(repository, readers.clone(), true), recorder, readers })
    }

    pub fn hook(self: &Arc<Self>, host: &Arc<Host>, member: &Arc<Member>, toolbox: &Toolbox) -> Arc<dyn Hook> {
        let has_shell = SHELLS.iter().any(|name| toolbox.find(name).is_ok());
        Arc::new(CallRecorder {
            keeper: self.clone(),
            host: host.clone(),
            member: member.clone(),
            has_shell,
            running: Mutex::default(),
        })
    }

    async fn open_turn(&self) {
        if self.tracker.is_open() {
            return;
        }
        let tracker = self.tracker.clone();
        let recorder = self.recorder.clone();
        let readers = self.readers.clone();
        let previous = recorder.session().latest_checkpoint().filter(|_| tracker.repository.is_on_disk());
        let open = move || {
            // One that a kill left open is closed while the files still show what happened.
            if let Some(previous) = previous {
                let _ = tracker.repository.record(&previous.id);
            }
            tracker.begin_turn(|id, failure| {
                recorder.session().stage(Entry::Checkpoint(Checkpoint { id: id.into(), failure: failure.clone() }));
                let unstored = recorder.session().flush().err().map(|error| format!("{error:#}"));
                if let Some(why) = failure.or(unstored) {
                    readers.warn_of_no_record(&why);
                }
            });
        };
        self.explaining_delay(open).await;
    }

    pub async fn end_turn(&self) {
        let tracker = self.tracker.clone();
        if tracker.is_open()
            && let Ok(Err(error)) = spawn_blocking(move || tracker.end_turn()).await
        {
            self.readers.warn_of_no_record(&format!("{error:#}"));
        }
    }

    async fn explaining_delay<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let mut work = spawn_blocking(work);
        if let Ok(done) = tokio::time::timeout(WORTH_EXPLAINING, &mut work).await {
            return done.ok();
        }
        let news = "Copying the workspace for /undo. Later turns copy only what has changed.";
        self.readers.events.notice(Level::Info, news);
        work.await.ok()
    }
}

/// Lives for one run of one agent.
struct CallRecorder {
    keeper: Arc<Keeper>,
    host: Arc<Host>,
    member: Arc<Member>,
    has_shell: bool,
    /// By the id of the call.
    running: Mutex<HashMap<String, Running>>,
}

impl CallRecorder {
    fn is_confined_to_reading(&self) -> bool {
        self.host.sandbox().mode == SandboxMode::ReadOnly
    }

    /// Without a user, the first command is soon enough, and a run that only answers copies nothing.
    fn expects_commands(&self) -> bool {
        let may_change = self.has_shell && !self.member.team.plan.is_on() && !self.is_confined_to_reading();
        may_change && self.host.options.interactive && self.keeper.tracker.repository.is_on_disk()
    }

    /// `None` unless it runs a program that may change files.
    fn describe(&self, call: &ToolCall, tool: &dyn Tool) -> Option<Call> {
        let host = &self.host;
        let is_confined = SHELLS.contains(&&*call.name) && self.is_confined_to_reading();
        if tool.tier(&call.arguments) == Tier::Read
            || FILE_TOOLS.contains(&&*call.name)
            || changes_no_files(&call.name)
            || (is_confined && !tool.leaves_sandbox(&call.arguments))
        {
            return None;
        }
        // An isolated child's commands work in its own copy, unless they name the original.
        if let Some(isolation) = host.isolation.as_ref().filter(|_| SHELLS.contains(&&*call.name)) {
            let original = isolation.original.to_string_lossy();
            call.arguments.values().filter_map(Value::as_str).find(|text| text.contains(&*original))?;
        }
        let Some(line) = Line::of_call(call, &host.options.dirs) else {
            let origin = Origin::Call { id: call.id.clone(), title: call.name.clone() };
            let mut described = Call::of_tool(origin, &call.arguments);
            described.needs_scan = call.name == "eval";
            return Some(described);
        };
        let title = first_line(call.arguments["command"].as_str().unwrap_or_default(), LONGEST_TITLE);
        let origin = Origin::Call { id: call.id.clone(), title };
        // A program that only reads may still be told to write, as `less` can.
        let is_typed = matches!(tool.accesses(&call.arguments)[..], [Access::Typing { program: Some(_), .. }]);
        (is_typed || !line.only_reads()).then(|| Call::of_command(origin, &line, &self.keeper.tracker.repository.root))
    }

    async fn begin(&self, id: &str, call: Call) {
        let tracker = self.keeper.tracker.clone();
        if let Some(running) = self.keeper.explaining_delay(move || tracker.begin(call)).await {
            self.running.lock().insert(id.into(), running);
        }
    }

    async fn end(&self, id: &str) {
        let running = self.running.lock().remove(id);
        if let Some(running) = running {
            running.finish().await;
        }
    }
}

#[async_trait]
impl Hook for CallRecorder {
    async fn accompany(&self, input: &[Arc<Message>]) -> Vec<Message> {
        if self.member.is_main() && input.iter().any(|message| matches!(**message, Message::User(_))) {
            self.keeper.end_turn().await;
            let tracker = self.keeper.tracker.clone();
            if tracker.is_busy() || self.member.team.owes_reports() {
                self.keeper.open_turn().await;
            } else if self.expects_commands() {
                spawn_blocking(move || tracker.look_ahead());
            }
        }
        Vec::new()
    }

    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        if tool.tier(&call.arguments) > Tier::Read || !changes_no_files(&call.name) {
            self.keeper.open_turn().await;
        }
        if let Some(described) = self.describe(call, tool) {
            self.begin(&call.id, described).await;
        }
        Ok(())
    }

    async fn after_run(&self, call: &ToolCall, tool: &dyn Tool) {
        self.end(&call.id).await;
        // Such a handler is where an extension formats the file that was written.
        let is_heard = self.host.guest().is_some_and(|guest| guest.handles("tool_result"));
        if is_heard && tool.tier(&call.arguments) > Tier::Read && self.keeper.tracker.is_open() {
            self.begin(&call.id, Call::titled("an extension")).await;
        }
    }

    /// This hook is the last, so the extensions have had their say.
    async fn revise_result(&self, call: &ToolCall, _: &dyn Tool, _: &mut ToolResult) {
        self.end(&call.id).await;
    }
}
