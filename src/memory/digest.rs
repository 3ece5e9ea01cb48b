//! Folding finished sessions into the summary, one request each.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::redact::redact;
use super::{Memory, SUMMARY};
use crate::base::files::replace;
use crate::config::{Settings, keys};
use crate::conversation::message::{Message, Part, StopReason, text_of};
use crate::conversation::thinking::ThinkingLevel;
use crate::conversation::tokens;
use crate::dialect::real_call;
use crate::provider::registry::Selection;
use crate::provider::{self, Patience, Request};
use crate::session::{Session, Store};

const TRANSCRIPT_TOKENS: u64 = 12_000;
/// So that one pasted log does not crowd out the rest of a session.
const MESSAGE_TOKENS: u64 = 1500;
const NOTHING_NEW: &str = "UNCHANGED";

/// The sessions that this process has taken on.
pub struct Digest {
    memory: Arc<Memory>,
    /// Journals and their transcripts, oldest first, so that the newest has the last word.
    sessions: Vec<(PathBuf, String)>,
    _claim: File,
}

pub(super) fn name_of(journal: &Path) -> String {
    journal.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Digest {
    /// `None` if there is nothing to do, or another process is doing it. This blocks.
    pub fn claim(memory: Arc<Memory>, store: &Store, settings: &Settings) -> Result<Option<Self>> {
        let oldest = Duration::from_hours(settings.get(keys::MEMORY_OLDEST_DAYS) * 24);
        let ages = Duration::from_hours(settings.get(keys::MEMORY_IDLE_HOURS))..oldest;
        let age = |path: &PathBuf| Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default());
        let journals: Vec<_> = store.recent().filter(|path| age(path).is_some_and(|age| ages.contains(&age))).collect();
        if journals.is_empty() {
            return Ok(None);
        }
        let claim = memory.lock_file(".digest.lock")?;
        if matches!(claim.try_lock(), Err(TryLockError::WouldBlock)) {
            return Ok(None);
        }
        let digested = memory.digested()?;
        let new = journals.into_iter().filter(|path| !digested.contains(&name_of(path)));
        let readable = new.filter_map(|path| {
            let transcript = transcript(&Session::read_closed(store, &path).ok()?.messages)?;
            Some((path, transcript))
        });
        let mut sessions: Vec<_> = readable.take(settings.get(keys::MEMORY_SESSIONS_A_START)).collect();
        sessions.reverse();
        Ok((!sessions.is_empty()).then_some(Self { memory, sessions, _claim: claim }))
    }

    /// A session that fails is left for the next start, and does not hold up the others.
    pub async fn run(&self, writer: &Selection, patience: &Patience) -> Result<()> {
        let mut outcome = Ok(());
        for (journal, transcript) in &self.sessions {
            outcome = outcome.and(self.fold(journal, transcript, writer, patience).await);
        }
        outcome
    }

    async fn fold(&self, journal: &Path, transcript: &str, writer: &Selection, patience: &Patience) -> Result<()> {
        let memory = self.memory.clone();
        let journal = journal.to_owned();
        let before = memory.read(SUMMARY)?;
        let path = memory.path(SUMMARY);
        let most = SUMMARY.budget;
        ensure!(before.trim().len() <= most, "{} is over {most} bytes. Shorten it with /memory edit", path.display());
        let summary = rewrite(&before, transcript, writer, patience).await?;
        spawn_blocking(move || {
            let _writing = memory.writing()?;
            // The memory was edited or cleared while the model wrote.
            if memory.read(SUMMARY)? != before || memory.digested()?.contains(&name_of(&journal)) {
                return Ok(());
            }
            if let Some(summary) = summary {
                replace(&memory.backup(SUMMARY), before.as_bytes())?;
                replace(&path, (summary + "\n").as_bytes())?;
            }
            memory.mark_digested(&[journal])
        })
        .await?
    }
}

/// `None` if the session adds nothing.
async fn rewrite(summary: &str, transcript: &str, writer: &Selection, patience: &Patience) -> Result<Option<String>> {
    let Selection { model, thinking } = writer;
    let transcript = tokens::excerpt(transcript, model.context_window / 3, "\n[…]\n");
    let prompt = format!("<memory>\n{}\n</memory>\n<transcript>\n{transcript}</transcript>", summary.trim());
    let request = Request {
        model,
        system: include_str!("digest.md"),
        tools: &[],
        messages: &[Arc::new(Message::user(vec![Part::text(prompt)]))],
        thinking: thinking.unwrap_or(ThinkingLevel::Low),
        session_id: "memory",
        max_tokens: None,
        allow_calls: true,
    };
    let reply = provider::complete(request, patience, &CancellationToken::new(), &mut |_| {}).await.reply;
    if let Some(error) = &reply.error_message {
        bail!("{error}");
    }
    let text = redact(reply.text().trim());
    let text = text.trim_start_matches("<memory>").trim_end_matches("</memory>").trim();
    let is_whole = reply.stop_reason == StopReason::Stop && (1..=SUMMARY.budget).contains(&text.len());
    ensure!(is_whole, "The summary that {} wrote was empty, cut short or too long", model.selector());
    let says_nothing_new = text.trim_start_matches(|c: char| !c.is_alphabetic()).starts_with(NOTHING_NEW)
        || text.trim_end_matches(|c: char| !c.is_alphabetic()).ends_with(NOTHING_NEW);
    Ok((!says_nothing_new).then(|| text.into()))
}

/// What was said and which commands ran. Tool results stay out: they are bulky, and anybody may have written them.
/// `None` if the model never answered.
fn transcript(messages: &[Arc<Message>]) -> Option<String> {
    messages.iter().filter_map(|message| message.as_reply()).find(|reply| !reply.failed())?;
    let mut turns = Vec::new();
    for message in messages {
        match &**message {
            Message::User(user) => turns.push(("user", text_of(&user.content))),
            Message::Note(note) if note.kind == "compactionSummary" => turns.push(("earlier", text_of(&note.content))),
            Message::Assistant(reply) => {
                turns.push(("agent", reply.text()));
                let calls: Vec<_> = reply.calls().map(real_call).collect();
                let commands = calls.iter().filter_map(|call| call.arguments.get("command")?.as_str());
                turns.extend(commands.map(|command| ("command", command.into())));
            }
            Message::ToolResult(result) if result.is_error => turns.push(("failed", result.tool_name.clone())),
            _ => {}
        }
    }
    let line = |(speaker, text): (&str, String)| {
        format!("[{speaker}] {}\n", tokens::excerpt(redact(&text).trim(), MESSAGE_TOKENS, " […] "))
    };
    let whole: String = turns.into_iter().filter(|(_, text)| !text.trim().is_empty()).map(line).collect();
    Some(tokens::excerpt(&whole, TRANSCRIPT_TOKENS, "\n[…]\n").into())
}
