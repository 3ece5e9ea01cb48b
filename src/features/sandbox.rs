//! Where the sandbox meets a session: putting it into force, and telling the model of it.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use crate::agent::History;
use crate::base::text::tail;
use crate::conversation::message::{Message, Part, ToolResult, text_of};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::Tier;
use crate::runtime::{Recorder, Services};
use crate::workspace::sandbox::{Fixtures, Sandbox};

const KIND: &str = "omp.sandbox";
const WAY_OUT: &str = "If a command needs more, call bash with `unsandboxed: true`, which asks the user.";
/// What programs say, in lower case, when the system stops them.
const SIGNS: [&str; 14] = [
    "read-only file system",
    "permission denied",
    "operation not permitted",
    "resource busy",
    "network is unreachable",
    "connection refused",
    "not resolve",
    "name resolution",
    "failed to connect",
    "unable to connect",
    "econnrefused",
    "enetunreach",
    "eai_again",
    "enotfound",
];

/// Follows the settings as they are now. After a failure the earlier sandbox stays.
pub async fn confine(services: &Services) -> Result<Fixtures> {
    let options = &services.options;
    let dirs = options.dirs.clone();
    let settings = options.settings.clone();
    let overlays = options.overlays.clone();
    let (sandbox, fixtures) =
        tokio::task::spawn_blocking(move || Sandbox::set_up(&dirs, &settings, &overlays)).await??;
    services.set_sandbox(sandbox);
    Ok(fixtures)
}

pub struct SandboxHook {
    pub sandbox: Arc<Sandbox>,
    pub recorder: Arc<Recorder>,
}

#[async_trait]
impl Hook for SandboxHook {
    async fn accompany(&self, _: &[Arc<Message>]) -> Vec<Message> {
        let told = self.recorder.messages().iter().rev().find_map(|message| match &**message {
            Message::Note(note) if note.kind == KIND => Some(text_of(&note.content)),
            _ => None,
        });
        let news = match self.sandbox.is_active() {
            true => Some(format!("{} {WAY_OUT}", self.sandbox.summary)),
            false => told.as_ref().map(|_| "The sandbox is off.".into()),
        };
        news.filter(|news| told.as_ref() != Some(news)).map(|news| Message::note(KIND, news)).into_iter().collect()
    }

    fn after_tool(&self, result: &mut ToolResult, ran_as: Option<Tier>) {
        let is_confined = self.sandbox.is_active() && ran_as.is_some() && !result.is_unsandboxed();
        if is_confined
            && matches!(&*result.tool_name, "bash" | "jobs" | "eval" | "debug")
            && let Some(Part::Text { text }) = result.content.first_mut()
        {
            let ending = tail(text, 4000).to_lowercase();
            if SIGNS.iter().any(|sign| ending.contains(sign)) {
                *text += &format!("\n\nThis may be the sandbox's doing. {} {WAY_OUT}", self.sandbox.summary);
            }
        }
    }
}
