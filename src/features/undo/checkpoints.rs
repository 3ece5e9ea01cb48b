//! Telling the record of changes when turns and calls begin and end, and passing what it finds to the contracts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::changes_no_files;
use crate::base::text::first_line;
use crate::config::keys::{self, SandboxMode};
use crate::conversation::message::{Message, ToolCall, ToolResult};
use crate::features::plan::Plan;
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Access, Tier, Tool};
use crate::protocol::event::Level;
use crate::runtime::{Recorder, Services};
use crate::session::{Checkpoint, Entry};
use crate::shell::Line;
use crate::tools::Toolbox;
use crate::workspace::changes::{Call, Listener, Origin, Repository, Running, Step, Tracker};
use crate::workspace::worktree::note_edits;

const WORTH_EXPLAINING: Duration = Duration::from_secs(2);
/// Whoever removes this much may be counting on the space.
const WORTH_MENTIONING: u64 = 100 << 20;
const LONGEST_TITLE: usize = 60;
/// They tell the record themselves, exactly.
const FILE_TOOLS: [&str; 4] = ["edit", "lsp", "resolve", "write"];
/// They run programs that may change any file.
const SHELLS: [&str; 2] = ["bash", "eval"];

/// Ties the record of changes to a session: it opens a record for each turn that may change something, and notes its id
/// in the journal. All of the session's agents share it.
pub struct Checkpoints {
    pub tracker: Arc<Tracker>,
    /// The main agent's.
    recorder: Arc<Recorder>,
    readers: Arc<Readers>,
}

struct Readers {
    evidence: Arc<dyn Listener>,
    events: Events,
    /// The same cause is named once, however many turns it lasts.
    last_gap: Mutex<String>,
}

impl Listener for Readers {
    fn step(&self, repository: &Repository, step: &Step) {
        self.evidence.step(repository, step);
    }

    fn gap(&self, why: &str) {
        self.evidence.gap(why);
        self.warn("What commands change cannot be undone. The workspace has no copy", why);
    }

    fn rescued(&self, folder: &Path, bytes: u64) {
        if bytes >= WORTH_MENTIONING {
            let kept = format!("What the command removed or replaced ({} MB) is kept for /undo", bytes >> 20);
            self.events.notice(Level::Info, format!("{kept}. To free the space, delete {}.", folder.display()));
        }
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

impl Checkpoints {
    pub fn new(services: &Services, recorder: Arc<Recorder>, evidence: Arc<dyn Listener>) -> Arc<Self> {
        let options = &services.options;
        let repository = match options.store.saves && options.settings.get(keys::UNDO_ENABLED) {
            true => super::repository_of(&recorder.session(), &options.dirs, &options.settings),
            false => Repository::in_memory(&options.dirs, &options.settings),
        };
        let repository = repository.without(vec![services.worktrees()]);
        if repository.is_on_disk() && repository.pending().is_some() {
            services
                .events
                .notice(Level::Warning, "A restore of files here was cut off. /undo finishes or reverses it.");
        }
        let readers = Arc::new(Readers { evidence, events: services.events.clone(), last_gap: Mutex::default() });
        Arc::new(Self { tracker: Tracker::new(repository, readers.clone(), true), recorder, readers })
    }

    pub fn hook(self: &Arc<Self>, agent: RecordedAgent, toolbox: &Toolbox) -> Arc<dyn Hook> {
        let has_shell = SHELLS.iter().any(|name| toolbox.find(name).is_ok());
        Arc::new(CallRecorder { checkpoints: self.clone(), agent, has_shell, running: Mutex::default() })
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

/// What the record must know of the agent whose calls it is told of.
pub struct RecordedAgent {
    pub services: Arc<Services>,
    pub plan: Arc<Plan>,
    pub is_main: bool,
    /// Whether agents in the background may still change files.
    pub awaits_reports: Box<dyn Fn() -> bool + Send + Sync>,
}

/// Lives for one run of one agent.
struct CallRecorder {
    checkpoints: Arc<Checkpoints>,
    agent: RecordedAgent,
    has_shell: bool,
    /// By the id of the call.
    running: Mutex<HashMap<String, Running>>,
}

impl CallRecorder {
    fn is_confined_to_reading(&self) -> bool {
        self.agent.services.sandbox().mode == SandboxMode::ReadOnly
    }

    /// Without a user, the first command is soon enough, and a run that only answers copies nothing.
    fn expects_commands(&self) -> bool {
        let may_change = self.has_shell && !self.agent.plan.is_on() && !self.is_confined_to_reading();
        may_change && self.agent.services.options.interactive && self.checkpoints.tracker.repository.is_on_disk()
    }

    /// `None` unless it runs a program that may change files.
    fn describe(&self, call: &ToolCall, tool: &dyn Tool) -> Option<Call> {
        let services = &self.agent.services;
        let is_confined = SHELLS.contains(&&*call.name) && self.is_confined_to_reading();
        if tool.tier(&call.arguments) == Tier::Read
            || FILE_TOOLS.contains(&&*call.name)
            || changes_no_files(&call.name)
            || (is_confined && !tool.leaves_sandbox(&call.arguments))
        {
            return None;
        }
        // An isolated child's commands work in its own copy, unless they name the original.
        if let Some(isolation) = services.isolation.as_ref().filter(|_| SHELLS.contains(&&*call.name)) {
            let original = isolation.original.to_string_lossy();
            call.arguments.values().filter_map(Value::as_str).find(|text| text.contains(&*original))?;
        }
        let Some(line) = Line::of_call(call, &services.options.dirs) else {
            let origin = Origin::Call { id: call.id.clone(), title: call.name.clone() };
            let mut described = Call::of_tool(origin, &call.arguments);
            described.needs_scan = call.name == "eval";
            return Some(described);
        };
        let text = call.arguments["command"].as_str().unwrap_or_default();
        let title = first_line(text, LONGEST_TITLE);
        let origin = Origin::Call { id: call.id.clone(), title };
        // A program that only reads may still be told to write, as `less` can.
        let is_typed = matches!(tool.accesses(&call.arguments)[..], [Access::Typing { program: Some(_), .. }]);
        if !is_typed && line.only_reads() {
            return None;
        }
        let dirs = &services.options.dirs;
        let folder = dirs.resolve(call.arguments.get("cwd").and_then(Value::as_str).unwrap_or("."));
        let mut described = Call::of_command(origin, &line, &self.checkpoints.tracker.repository.root);
        described.targets = line.targets(|_| false);
        note_edits(&line.files_edited_in_place(), dirs, &services.options.settings);
        Some(described.running(text, folder, dirs))
    }

    async fn begin(&self, id: &str, call: Call) {
        let tracker = self.checkpoints.tracker.clone();
        if let Some(running) = self.checkpoints.explaining_delay(move || tracker.begin(call)).await {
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
        if self.agent.is_main && input.iter().any(|message| matches!(**message, Message::User(_))) {
            self.checkpoints.end_turn().await;
            let tracker = self.checkpoints.tracker.clone();
            if tracker.is_busy() || (self.agent.awaits_reports)() {
                self.checkpoints.open_turn().await;
            } else if self.expects_commands() {
                spawn_blocking(move || tracker.look_ahead());
            }
        }
        Vec::new()
    }

    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        if tool.tier(&call.arguments) > Tier::Read || !changes_no_files(&call.name) {
            self.checkpoints.open_turn().await;
        }
        if let Some(described) = self.describe(call, tool) {
            self.begin(&call.id, described).await;
        }
        Ok(())
    }

    async fn after_run(&self, call: &ToolCall, tool: &dyn Tool) {
        self.end(&call.id).await;
        // Such a handler is where an extension formats the file that was written.
        let is_heard = self.agent.services.extensions().is_some_and(|extensions| extensions.handles("tool_result"));
        if is_heard && tool.tier(&call.arguments) > Tier::Read && self.checkpoints.tracker.is_open() {
            self.begin(&call.id, Call::titled("an extension")).await;
        }
    }

    /// This hook is the last, so the extensions have had their say.
    async fn revise_result(&self, call: &ToolCall, _: &dyn Tool, _: &mut ToolResult) {
        self.end(&call.id).await;
    }
}
