//! Plan mode. Its state is the journal's latest plan note, so it follows the branch and outlasts a compaction.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::agent::ReadOnly;
use crate::base::dirs::Dirs;
use crate::config::keys;
use crate::conversation::details::PlanState;
use crate::conversation::message::{Message, Note, Part, ToolCall, ToolResult, now_ms};
use crate::hub::Events;
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Tier, Tool};
use crate::protocol::event::Level;
use crate::runtime::{Options, Recorder};
use crate::session::{Entry, PLAN};

/// All the agents of a session share one, so that none can change the workspace while the main agent plans.
pub struct Plan {
    recorder: Arc<Recorder>,
    is_on: AtomicBool,
    /// The file last written while planning, and whether the user has yet to see it.
    draft: Mutex<Option<(PathBuf, bool)>>,
    /// Dropping it withdraws the review that is open.
    review: Mutex<Option<DropGuard>>,
}

impl Plan {
    pub fn new(recorder: Arc<Recorder>) -> Self {
        let plan = Self { recorder, is_on: AtomicBool::new(false), draft: Mutex::default(), review: Mutex::default() };
        plan.follow_branch();
        plan
    }

    pub fn follow_branch(&self) {
        self.review.lock().take();
        let is_planning = |note: Arc<Message>| matches!(&*note, Message::Note(note) if note.details().plan_state() == Some(PlanState::Planning));
        self.is_on.store(self.recorder.session().plan_note().is_some_and(is_planning), Ordering::Relaxed);
    }

    pub fn is_on(&self) -> bool {
        self.is_on.load(Ordering::Relaxed)
    }

    /// `plan.defaultOnStartup`, for a session in which nothing has been said.
    pub fn begin_if_wanted(&self, options: &Options, events: &Events) {
        let is_wanted = options.settings.get(keys::PLAN_AT_START) && options.settings.get(keys::PLAN_ENABLED);
        let is_new = !self.recorder.session().has_begun() && self.recorder.session().plan_note().is_none();
        if is_wanted && is_new && options.interactive {
            let note = Arc::new(self.begin());
            self.recorder.session().stage(Entry::Message(note));
        } else if is_wanted && is_new {
            let news = "plan.defaultOnStartup does not apply: in a headless run nobody could approve a plan.";
            events.notice(Level::Info, news);
        }
    }

    /// Each of these three returns what the model must be told.
    pub fn begin(&self) -> Message {
        self.change(PlanState::Planning, include_str!("plan.md").trim())
    }

    pub fn abandon(&self) -> Message {
        self.change(PlanState::Off, "Plan mode is off, and no plan is in force. You may change the workspace again.")
    }

    pub fn approve(&self, url: &str, text: &str) -> Message {
        self.change(
            PlanState::Approved,
            &format!(
                "Plan mode is off. The user has approved this plan, which is at {url}:\n<plan>\n{}\n</plan>",
                text.trim()
            ),
        )
    }

    fn change(&self, state: PlanState, text: &str) -> Message {
        self.review.lock().take();
        self.is_on.store(state == PlanState::Planning, Ordering::Relaxed);
        let content = vec![Part::text(text)];
        let details = json!(state);
        Message::Note(Note { kind: PLAN.into(), content, details, timestamp: now_ms(), ..Note::default() })
    }

    /// The token fires when another review begins, or the mode changes.
    pub fn begin_review(&self) -> CancellationToken {
        let withdrawn = CancellationToken::new();
        *self.review.lock() = Some(withdrawn.clone().drop_guard());
        withdrawn
    }

    /// Whether a plan has been written since this was last asked.
    pub fn is_due(&self) -> bool {
        let is_new = self.draft.lock().as_mut().is_some_and(|(_, is_new)| std::mem::take(is_new));
        is_new && self.is_on()
    }

    /// After a resume, the newest Markdown file under `local://`.
    pub fn draft(&self) -> Option<PathBuf> {
        let newest = || {
            let files = self.recorder.session().artifacts().local().read_dir().ok()?.flatten().map(|file| file.path());
            files
                .filter(|path| is_markdown(path))
                .max_by_key(|path| path.metadata().and_then(|file| file.modified()).ok())
        };
        self.draft.lock().clone().map(|(path, _)| path).or_else(newest)
    }

    pub fn guard(self: &Arc<Self>, is_main: bool, dirs: &Dirs) -> Arc<dyn Hook> {
        let reason = if is_main { "plan mode is on (write only to local://<name>.md)" } else { "plan mode is on" };
        Arc::new(Guard(self.clone(), ReadOnly { reason, dirs: dirs.clone() }))
    }
}

fn is_markdown(path: &std::path::Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"))
}

#[async_trait]
impl Hook for Plan {
    fn after_tool(&self, result: &mut ToolResult, _: Option<Tier>) {
        if self.is_on() && result.diff().is_some() {
            let local = self.recorder.session().artifacts().local();
            if let Some(path) =
                result.paths().map(PathBuf::from).find(|path| path.starts_with(&local) && is_markdown(path))
            {
                *self.draft.lock() = Some((path, true));
            }
        }
    }
}

struct Guard(Arc<Plan>, ReadOnly);

#[async_trait]
impl Hook for Guard {
    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        if self.0.is_on() { self.1.before_tool(call, tool).await } else { Ok(()) }
    }
}
