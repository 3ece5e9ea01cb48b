//! Where secrets meet a run: learning them from the files that a call names, and explaining what the model is shown.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use async_trait::async_trait;

use crate::agent::History;
use crate::base::dirs::Dirs;
use crate::base::text::tail;
use crate::conversation::message::{Message, Part, ToolCall, ToolResult, text_of};
use crate::interfaces::hook::Hook;
use crate::interfaces::tool::{Access, Tool};
use crate::permissions::Call;
use crate::runtime::Recorder;
use crate::secrets;
use crate::shell::Line;
use crate::workspace::sandbox::Sandbox;

const KIND: &str = "omp.secrets";
/// A wildcard may name a whole tree.
const MOST_FILES: usize = 200;
/// What programs say, in lower case, when they lack a key.
const SIGNS_OF_NO_KEY: [&str; 7] =
    ["api key", "api_key", "api-key", "apikey", "unauthorized", "authentication", "credential"];
const SIGNS_OF_TROUBLE: [&str; 7] = ["error", "not set", "unset", "missing", "must be set", "required", "skip"];

pub struct SecretsHook {
    pub dirs: Dirs,
    pub sandbox: Arc<Sandbox>,
    pub recorder: Arc<Recorder>,
    /// Whether this run has had the project looked through.
    pub has_looked: AtomicBool,
}

/// Learns the secrets of the project's `.env` files, and of these files, before any of them is shown.
pub async fn learn(dirs: &Dirs, paths: Vec<PathBuf>) -> Result<()> {
    let dirs = dirs.clone();
    let learn = move || {
        secrets::learn_project(&dirs);
        for path in paths.iter().take(MOST_FILES) {
            secrets::learn_file(path);
        }
    };
    Ok(tokio::task::spawn_blocking(learn).await?)
}

impl SecretsHook {
    async fn learn(&self, paths: Vec<PathBuf>) -> Result<()> {
        let has_looked = self.has_looked.swap(true, Ordering::Relaxed);
        if has_looked && paths.is_empty() { Ok(()) } else { learn(&self.dirs, paths).await }
    }

    /// The withheld variables that the call may have gone wrong for.
    fn missed_keys(&self, call: &ToolCall, result: &ToolResult) -> Vec<String> {
        let withheld = self.sandbox.withheld().into_iter().filter_map(|name| name.into_string().ok());
        let withheld: Vec<_> = withheld.collect();
        if withheld.is_empty() {
            return withheld;
        }
        let source = source_of(call);
        let output = text_of(&result.content);
        let ending = tail(&output, 4000).to_lowercase();
        let says = |signs: &[&str]| signs.iter().any(|sign| ending.contains(sign));
        let only_reads = || Line::of_call(call, &self.dirs).is_some_and(|line| line.only_reads());
        let is_named = |name: &&String| {
            let is_used = ["$", "${", "printenv "].iter().any(|lead| source.contains(&format!("{lead}{name}")));
            let is_mentioned =
                source.contains(*name) || (output.contains(*name) && (result.is_error || says(&SIGNS_OF_TROUBLE)));
            is_used || (is_mentioned && !only_reads())
        };
        match withheld.iter().filter(is_named).cloned().collect::<Vec<_>>() {
            named if !named.is_empty() => named,
            _ if (result.is_error || says(&SIGNS_OF_TROUBLE)) && says(&SIGNS_OF_NO_KEY) && !only_reads() => withheld,
            _ => Vec::new(),
        }
    }
}

#[async_trait]
impl Hook for SecretsHook {
    async fn before_request(&self) -> Result<()> {
        // A conversation that is resumed may hold whatever its tools have shown.
        if self.recorder.session().context().messages.iter().any(|message| message.as_reply().is_some()) {
            self.learn(Vec::new()).await?;
        }
        let is_due = {
            let session = self.recorder.session();
            let messages = &session.context().messages;
            let mut latest = messages.iter().rev().take_while(|message| message.as_reply().is_none());
            let is_explanation =
                |message: &Arc<Message>| matches!(&**message, Message::Note(note) if note.kind == KIND);
            latest.any(|message| shows_placeholder(message)) && !messages.iter().any(is_explanation)
        };
        if is_due { self.recorder.record(Arc::new(Message::note(KIND, secrets::EXPLANATION))) } else { Ok(()) }
    }

    async fn before_tool(&self, call: &ToolCall, tool: &dyn Tool) -> Result<()> {
        if !secrets::is_on() {
            return Ok(());
        }
        let Call { accesses, line, .. } = Call::of(call, tool, &self.dirs);
        let mut paths = line.map(|line| line.files_read()).unwrap_or_default();
        let file = |access| if let Access::Read(path) | Access::Change(path) = access { Some(path) } else { None };
        paths.extend(accesses.into_iter().filter_map(file));
        self.learn(paths).await
    }

    async fn revise_result(&self, call: &ToolCall, _: &dyn Tool, result: &mut ToolResult) {
        if !matches!(&*call.name, "bash" | "jobs" | "eval" | "debug") {
            return;
        }
        let missed = self.missed_keys(call, result);
        let Some(Part::Text { text }) = result.content.first_mut() else { return };
        secrets::mask_output_of(source_of(call), text);
        if !missed.is_empty() {
            *text += &format!(
                "\n\nomp keeps the user's provider keys from commands: {}. If this needs one, ask the user to add it \
                 to the setting sandbox.passEnv.",
                missed.join(", ")
            );
        }
    }
}

fn shows_placeholder(message: &Message) -> bool {
    message
        .as_user_turn()
        .unwrap_or(message.parts().into())
        .iter()
        .filter_map(Part::as_text)
        .any(secrets::has_placeholder)
}

fn source_of(call: &ToolCall) -> &str {
    ["command", "code", "text"].iter().find_map(|name| call.arguments.get(*name)?.as_str()).unwrap_or_default()
}
